"""Selective filtering (Wan and Kuo, section 3.2): prune by cheap features, then refine."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import CbirError
from ..features.base import Measure, Rows, Scores
from ..features.layers import LAYER_DISTANCE
from ..features.methods import Index, Method, Ranking, Search, Stage
from ..features.overlap import UNMATCHED_SHARE
from ..features.scalars import AVERAGE_DIST, DIFFERENCE, DOMINANT_DIST
from ..hookspecs import hookimpl
from .select import best_rows

FILTERS: dict[str, Measure[Any]] = {
    "average": AVERAGE_DIST,
    "dominant": DOMINANT_DIST,
    "color_width": DIFFERENCE,
}
"""Stages that keep the rows within a distance of the query."""

REFINEMENTS = {
    "unmatched": ("layer1", UNMATCHED_SHARE, 1.0, 1.0),
    "layer3": ("layer3", LAYER_DISTANCE, 0.02, 0.7),
    "layer2": ("layer2", LAYER_DISTANCE, 0.04, 0.5),
}
"""Stages that keep a number of rows: (column, measure, weight, part of the short list kept).

Each adds its weighted score to a running estimate. Coarse layers alone predict `layer1` too
poorly to prune by, so a lower bound on it comes first and counts for most.
"""

OPTIONS = (*FILTERS, *REFINEMENTS)
CLEAR_DOMINANT_SHARE, DOMINANT_LIMIT = 0.7, 70.0
UNUSUAL_WIDTHS = 0.05  # At each end of the catalog's widths.
SAMPLE_ROWS = 1024
ROWS_PER_MATCH = 8


def _short_list(candidates: int, k: int) -> int:
    return max(round(30 * candidates ** (1 / 3)), ROWS_PER_MATCH * k)


def _average_limit(distances: Scores, k: int) -> float | None:
    """The distance that keeps 80% of 1,000 candidates, and 25% of 100,000."""
    share = max(4.5 * len(distances) ** -0.25, 2 * _short_list(len(distances), k) / len(distances))
    if share >= 1:
        return None
    sample = np.sort(distances[:: math.ceil(len(distances) / SAMPLE_ROWS)])
    return math.ceil(10 * sample[int(share * len(sample))]) / 10


def _usual_widths(index: Index) -> NDArray[np.float64]:
    return np.quantile(index.scores(0), [UNUSUAL_WIDTHS, 1 - UNUSUAL_WIDTHS])


def _prominent_limit(search: Search, column: str, value: Any) -> float | None:
    """A threshold where the query has a clear dominant color or an unusual width."""
    if column == "dominant":
        share = search.value("dominant_share")
        return (
            DOMINANT_LIMIT if isinstance(share, float) and share >= CLEAR_DOMINANT_SHARE else None
        )
    fewest, most = search.index(column, DIFFERENCE).derived(_usual_widths)
    return None if fewest <= value <= most else 12 + value // 2


def _identity(index: Index) -> int:
    keys = index.keys
    return hash(tuple(keys) if keys.dtype == object else keys.tobytes())


def _scores(search: Search, final: Index, column: str, measure: Measure[Any], rows: Rows) -> Scores:
    """One column's scores for some rows of the final index; infinite where a row has none."""
    index, value = search.index(column, measure), search.value(column)
    if index.derived(_identity) == final.derived(_identity):
        dense = 2 * len(rows) > len(index.keys) and column in FILTERS
        return index.scores(value)[rows] if dense else index.scores(value, rows)
    own, scores = index.positions(final.keys[rows]), np.full(len(rows), np.inf)
    scores[own >= 0] = index.scores(value, own[own >= 0])
    return scores


def _candidates(search: Search, final: Index) -> Rows:
    allowed = np.zeros(len(final.keys) + 1, bool)  # The spare one takes the keys that are absent.
    allowed[slice(None) if search.among is None else final.positions(search.among)] = True
    allowed[final.positions(search.exclude)] = False
    return np.flatnonzero(allowed[:-1])


def _filter(search: Search, final: Index, column: str, rows: Rows) -> tuple[Rows, float | None]:
    value, limit = search.value(column), search.options.get(column)
    if value is None or not len(rows):
        return rows, None
    chosen = limit is not None
    if not chosen and column != "average":
        limit = _prominent_limit(search, column, value)
        if limit is None:
            return rows, None
    distances = _scores(search, final, column, FILTERS[column], rows)
    if limit is None and (limit := _average_limit(distances, search.k)) is None:
        return rows, None
    kept = rows.compress(distances <= limit)
    # Only a threshold that the user chose may leave too few rows for a full page.
    return (kept, limit) if chosen or len(kept) >= 2 * search.k else (rows, None)


def cascade(search: Search) -> Ranking:
    """Rank by `layer1` the few rows that survive the cheaper stages."""
    for name, limit in search.options.items():
        if name not in OPTIONS or not 0 <= limit < math.inf:
            raise CbirError(f"The cascade takes a limit of 0 or more for {', '.join(OPTIONS)}")
    final = search.index("layer1", LAYER_DISTANCE)
    rows = _candidates(search, final)
    stages, short_list = [Stage("all", None, len(rows))], _short_list(len(rows), search.k)
    for column in FILTERS:
        rows, threshold = _filter(search, final, column, rows)
        stages.append(Stage(column, threshold, len(rows)))

    estimates = np.zeros(len(rows))
    for name, (column, measure, weight, part) in REFINEMENTS.items():
        count = None
        if search.value(column) is not None:
            count = int(min(search.options.get(name, short_list * part), len(final.keys)))
            estimates += weight * _scores(search, final, column, measure, rows)
            kept = _lowest(estimates, count)
            rows, estimates = rows[kept], estimates[kept]
        stages.append(Stage(name, count, len(rows)))

    distances = final.scores(search.value("layer1"), rows)
    best = best_rows(distances, search.k, higher_is_better=False)
    stages.append(Stage("layer1", search.k, len(best)))
    return Ranking(final.keys[rows[best]], distances[best], tuple(stages))


def _lowest(estimates: Scores, count: int) -> Rows:
    """The ascending positions of the `count` lowest estimates, the earliest where they tie."""
    if not 0 < count < len(estimates):
        return np.arange(min(count, len(estimates)))
    highest = np.partition(estimates, count - 1)[count - 1]
    rows = np.flatnonzero(estimates <= highest)
    ties = np.flatnonzero(estimates[rows] == highest)
    return np.delete(rows, ties[len(ties) - (len(rows) - count) :])


@hookimpl
def register_methods() -> list[Method]:
    summary = "selective filtering, ending in layer1"
    return [Method("cascade", "layer1", LAYER_DISTANCE, summary, cascade)]
