"""Features that run a model. They run in the writing process, so each is in memory once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..catalog.writer import Description, Entry, Failure, batches
from ..errors import CbirError
from ..features.base import Feature, Model, Values
from ..features.pixels import Pixels
from .describe import Described, blaming, typed_values

BATCH_PICTURES = 16


def with_models(
    outcomes: Iterable[tuple[Entry, Described | Failure]], models: Sequence[tuple[Feature, Model]]
) -> Iterator[tuple[Entry, Description | Failure]]:
    """The workers' outcomes, with the models' values filled in."""
    for batch in batches(outcomes, BATCH_PICTURES if models else 1):
        results = [outcome for _, outcome in batch]
        for feature, model in models:
            _apply(feature, model, results)
        for (entry, _), result in zip(batch, results, strict=True):
            yield entry, result.description if isinstance(result, Described) else result


def _apply(feature: Feature, model: Model, results: list[Described | Failure]) -> None:
    wanted = {
        position: (result, Pixels(result.image))
        for position, result in enumerate(results)
        if isinstance(result, Described)
        and result.image
        and feature.columns.keys() <= result.description.values.keys()
    }
    found = _describe(feature, model, [pixels for _, pixels in wanted.values()]) if wanted else []
    for (position, (result, _)), values in zip(wanted.items(), found, strict=True):
        if isinstance(values, Failure):
            results[position] = values
        else:
            merged = replace(result.description, values={**result.description.values, **values})
            results[position] = replace(result, description=merged)


def _describe(feature: Feature, model: Model, batch: list[Pixels]) -> list[Values | Failure]:
    """A batch that fails is tried a picture at a time, so that one cannot fail the others."""
    try:
        with blaming(feature):
            described = zip(batch, model.describe(batch), strict=True)
            return [typed_values(feature, values) for _, values in described]
    except CbirError as error:
        if len(batch) == 1:
            return [Failure(str(error), passing=True)]
    return [values for pixels in batch for values in _describe(feature, model, [pixels])]
