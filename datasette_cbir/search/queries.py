"""The things that a catalog can be searched by."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .. import plugins
from ..catalog.record import Catalog
from ..errors import CbirError
from ..features.base import Feature, Value, Values
from ..features.color_search import ColorQuery, parse_spec
from ..features.methods import Key
from ..features.pixels import Pixels

MAX_TEXT_LENGTH = 1000


@dataclass(frozen=True)
class ByRow:
    """A picture of the catalog, which is left out of its own results."""

    key: Key


@dataclass(frozen=True)
class ByValue:
    """A feature blob, from this catalog or any other."""

    blob: bytes


@dataclass(frozen=True)
class ByText:
    """Words, for a catalog that a model with a text side has described."""

    words: str
    model: str | None = None
    """Where the catalog's model is, if its recorded name is not enough to find it."""

    def values(self, catalog: Catalog) -> Values:
        """The words as values of the catalog's model."""
        if not 0 < len(self.words.strip()) <= MAX_TEXT_LENGTH:
            raise CbirError(f"Give from 1 to {MAX_TEXT_LENGTH:,} characters to search for")
        for name, feature in plugins.features().items():
            if feature.load_model and name in catalog.features:
                model = feature.load_model(self.model or catalog.features[name].model)
                return model.describe_text(self.words)
        raise CbirError("Search by words needs a model's vectors: ingest again with --with neural")


@dataclass(frozen=True)
class ByPicture:
    """Any picture. Only the features that a method asks for are computed."""

    pixels: Pixels
    run_models: bool = True
    model: str | None = None
    leave_out: Key | None = None
    """The row that the picture was cut from."""
    _described: dict[str, Values] = field(default_factory=dict)

    def value(self, column: str, models: Mapping[str, str | None]) -> Value | None:
        """One column's value. `models` has the model's name for each feature that has one."""
        feature = plugins.feature_of(column)
        if feature.name not in self._described:
            self._described[feature.name] = self._describe(feature, models.get(feature.name))
        return self._described[feature.name].get(column)

    def _describe(self, feature: Feature, model: str | None) -> Values:
        if not len(self.pixels.colors):
            return {}
        if feature.load_model is None:
            assert feature.describe
            return feature.describe(self.pixels)
        if not self.run_models:
            raise CbirError(f"The feature {feature.name} runs a model, which served SQL may not do")
        return feature.load_model(self.model or model).describe([self.pixels])[0]


def by_color(
    spec: str, tolerance: float | None = None, ignore_backdrop: bool = False
) -> ColorQuery:
    """A color search, with options that were given beside its spec."""
    query = parse_spec(spec)
    return replace(
        query,
        tolerance=query.tolerance if tolerance is None else tolerance,
        ignore_backdrop=query.ignore_backdrop or ignore_backdrop,
    )
