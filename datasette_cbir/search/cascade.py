"""Selective filtering (Wan and Kuo, section 3.2): prune by cheap features, then refine."""

import math
from typing import Any

import numpy as np

from ..errors import CbirError
from ..features.base import Measure, Rows, Scores
from ..features.layers import LAYER_DISTANCE
from ..features.methods import Index, Method, Ranking, Search, Stage
from ..features.overlap import UNMATCHED_SHARE
from ..features.scalars import AVERAGE_DIST, DIFFERENCE, DOMINANT_DIST
from ..hookspecs import hookimpl
from .select import best_rows

STAGES: dict[str, tuple[str, Measure[Any]]] = {
    "average": ("average", AVERAGE_DIST),
    "dominant": ("dominant", DOMINANT_DIST),
    "color_width": ("color_width", DIFFERENCE),
    # Ours. The coarse layers alone predict `layer1` too poorly to prune much; this bounds it.
    "unmatched": ("layer1", UNMATCHED_SHARE),
    "layer3": ("layer3", LAYER_DISTANCE),
    "layer2": ("layer2", LAYER_DISTANCE),
}
"""Each stage's column and measure. It keeps the rows within a limit of the query."""

CLEAR_DOMINANT_SHARE, DOMINANT_LIMIT = 0.7, 70.0
UNUSUAL_WIDTHS = 0.05  # At each end of the catalog's widths.
WIDTH_SLACK = 12
COARSE_SLACK = 0.55  # How far apart in a coarse layer two pictures can be that agree in `layer1`.
SAMPLE_ROWS = 1024
PROBES_PER_MATCH, FEWEST_PER_MATCH = 6, 30


def _round_up(limit: float) -> float:
    return math.ceil(1000 * limit) / 1000


def _usual_widths(index: Index) -> Scores:
    return np.quantile(index.scores(0), [UNUSUAL_WIDTHS, 1 - UNUSUAL_WIDTHS])


def _identity(index: Index) -> int:
    return hash(tuple(index.keys) if index.keys.dtype == object else index.keys.tobytes())


class _Cascade:
    """The rows that are left, as positions in the index of `layer1`, and how to narrow them."""

    def __init__(self, search: Search) -> None:
        self.search, self.final = search, search.index("layer1", LAYER_DISTANCE)
        allowed = np.zeros(len(self.final.keys) + 1, bool)  # The spare takes absent keys.
        allowed[slice(None) if search.among is None else self.final.positions(search.among)] = True
        allowed[self.final.positions(search.exclude)] = False
        self.rows: Rows = np.flatnonzero(allowed[:-1])
        self.to_beat: float | None = None
        """A `layer1` distance that `k` rows are known to be within."""

    def narrow(self, stage: str) -> float | None:
        """Run one stage. Returns its limit, or None if it was skipped."""
        chosen = self.search.options.get(stage)
        if not len(self.rows) or self.search.value(STAGES[stage][0]) is None:
            return None
        if chosen is None and not self._is_telling(stage):
            return None
        distances = self._distances(*STAGES[stage])
        limit = self._limit(stage, distances) if chosen is None else chosen
        kept = self.rows.compress(distances <= limit)
        if chosen is None and len(kept) < self.search.k:
            return None  # Only a limit that the user chose may leave a short page.
        self.rows = kept
        return limit

    def _is_telling(self, stage: str) -> bool:
        """Whether the query has this feature prominently enough to prune by."""
        value: Any = self.search.value("dominant_share" if stage == "dominant" else stage)
        match stage:
            case "average":
                return self._average_share() < 1
            case "dominant":
                return value is not None and value >= CLEAR_DOMINANT_SHARE
            case "color_width":
                fewest, most = self.search.index(stage, DIFFERENCE).derived(_usual_widths)
                return not fewest <= value <= most
            case "unmatched":
                return len(self.rows) > self.search.k
        return self.to_beat is not None

    def _average_share(self) -> float:
        """How many candidates the average color keeps: 85% of 1,000, and 27% of 100,000."""
        count = len(self.rows)
        return max(4.8 * count**-0.25, FEWEST_PER_MATCH * self.search.k / count)

    def _limit(self, stage: str, distances: Scores) -> float:
        match stage:
            case "average":
                sample = np.sort(distances[:: math.ceil(len(distances) / SAMPLE_ROWS)])
                return _round_up(min(sample[int(self._average_share() * len(sample))], 1000))
            case "dominant":
                return DOMINANT_LIMIT
            case "color_width":
                width: Any = self.search.value(stage)
                return WIDTH_SLACK + width // 2
            case "unmatched":
                probes = np.sort(best_rows(distances, PROBES_PER_MATCH * self.search.k, False))
                found = self.final.scores(self.search.value("layer1"), self.rows[probes])
                self.to_beat = _round_up(np.sort(found)[self.search.k - 1])
                return self.to_beat
        return round(COARSE_SLACK + 2 * (self.to_beat or 0), 3)

    def _distances(self, column: str, measure: Measure[Any]) -> Scores:
        """One column's distances for the rows that are left; infinite where a row has none."""
        index, value, rows = (
            self.search.index(column, measure),
            self.search.value(column),
            self.rows,
        )
        if index.derived(_identity) == self.final.derived(_identity):
            return index.scores(value, rows)
        own, distances = index.positions(self.final.keys[rows]), np.full(len(rows), np.inf)
        distances[own >= 0] = index.scores(value, own[own >= 0])
        return distances


def cascade(search: Search) -> Ranking:
    """Rank by `layer1` the few rows that survive the cheaper stages."""
    for name, limit in search.options.items():
        if name not in STAGES or not 0 <= limit < math.inf:
            raise CbirError(f"The cascade takes a limit of 0 or more for {', '.join(STAGES)}")
    left = _Cascade(search)
    stages = [Stage("all", None, len(left.rows))]
    stages += [Stage(name, left.narrow(name), len(left.rows)) for name in STAGES]
    distances = left.final.scores(search.value("layer1"), left.rows)
    best = best_rows(distances, search.k, higher_is_better=False)
    stages.append(Stage("layer1", None, len(best)))
    return Ranking(left.final.keys[left.rows[best]], distances[best], tuple(stages))


@hookimpl
def register_methods() -> list[Method]:
    summary = "selective filtering, ending in layer1"
    return [Method("cascade", "layer1", LAYER_DISTANCE, summary, cascade)]
