"""A column's values in memory, in chunks that are loaded, scanned and replaced on their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..features.base import Measure, Rows, Scores
from ..features.methods import NO_MATCHES, Index, Keys, Ranking, Result
from .select import best_rows
from .threads import spread

CHUNK_ROWS = 32768
ROWS_PER_THREAD = 6000  # Fewer picked rows are scored sooner than a thread wakes.
# Picking rows out of a chunk costs more than scanning it, once they are this share of it.
DENSE_SHARE = 0.7


@dataclass(frozen=True)
class Chunk:
    """The rows of one range of keys."""

    keys: Keys
    block: Any


def locate(haystack: Keys, keys: Keys) -> Rows:
    """Where each key is in an ascending array, or -1."""
    if not len(haystack):
        return np.full(len(keys), -1)
    if haystack.dtype != object and int(haystack[-1]) - int(haystack[0]) == len(haystack) - 1:
        inside = (keys >= haystack[0]) & (keys <= haystack[-1])  # No gaps, as is usual for ids.
        return np.where(inside, keys - haystack[0], -1)
    rows = np.minimum(haystack.searchsorted(keys), len(haystack) - 1)
    return np.where(haystack[rows] == keys, rows, -1)


class ColumnIndex:
    """An `Index`. It never changes, so any number of threads can search it."""

    def __init__(self, chunks: Sequence[Chunk], measure: Measure[Any]) -> None:
        self.measure = measure
        self.keys = np.concatenate([chunk.keys for chunk in chunks] or [NO_MATCHES.keys])
        self._starts = np.cumsum([0, *(len(chunk.keys) for chunk in chunks)])
        self.chunks = [  # Views of `keys`, so that each key is held once.
            Chunk(self.keys[start : start + len(chunk.keys)], chunk.block)
            for start, chunk in zip(self._starts, chunks, strict=False)
        ]
        self._derived: dict[Callable[[Index], Any], Any] = {}

    @classmethod
    def of(cls, keys: Keys, values: Sequence[Any], measure: Measure[Any]) -> "ColumnIndex":
        """An index of values that are already in memory, with ascending keys."""
        spans = [slice(start, start + CHUNK_ROWS) for start in range(0, len(keys), CHUNK_ROWS)]
        return cls([Chunk(keys[span], measure.pack(values[span])) for span in spans], measure)

    def positions(self, keys: Keys) -> Rows:
        return locate(self.keys, keys)

    def top(
        self, query: Any, k: int, among: Keys | None = None, exclude: Keys | None = None
    ) -> Ranking:
        step, leading = -1 if self.measure.higher_is_better else 1, NO_MATCHES.scores

        def top_of(chunk: Chunk) -> Ranking:
            nonlocal leading  # Threads may overwrite one another's, which only loosens the bar.
            bar = leading[-1] if len(leading) == k else None
            found = self._top_of(chunk, query, k, among, exclude, bar)
            if len(found.keys) and len(self.chunks) > 1:
                leading = np.sort(np.concatenate([leading, found.scores]))[::step][:k]
            return found

        rows = len(self.keys if among is None else among)
        found = spread(top_of, self.chunks, rows // CHUNK_ROWS)
        return self._merge([ranking for ranking in found if len(ranking.keys)], k)

    def _top_of(
        self,
        chunk: Chunk,
        query: Any,
        k: int,
        among: Keys | None,
        exclude: Keys | None,
        bar: float | None,
    ) -> Ranking:
        keys, rows = chunk.keys, None
        if among is not None:
            rows = locate(keys, _within(among, keys))
            rows = rows[rows >= 0]
            keys = keys[rows]
        elif bar is not None and self.measure.contenders:
            rows = self.measure.contenders(chunk.block, query, bar)
            if not len(rows):
                return NO_MATCHES
            keys = keys[rows]
        scores = self._scan(chunk, query, rows)
        if exclude is not None and len(exclude):
            hidden = locate(keys, exclude)
            scores[hidden[hidden >= 0]] = np.nan
        best = best_rows(scores, k, self.measure.higher_is_better, bar)
        return Ranking(keys[best], scores[best])

    def _merge(self, found: list[Ranking], k: int) -> Ranking:
        if len(found) <= 1:
            return found[0] if found else NO_MATCHES
        keys = np.concatenate([ranking.keys for ranking in found])
        scores = np.concatenate([ranking.scores for ranking in found])
        best = best_rows(scores, k, self.measure.higher_is_better)
        return Ranking(keys[best], scores[best])

    def _split(self, rows: Rows) -> Iterator[tuple[Chunk, Rows]]:
        cuts = rows.searchsorted(self._starts)
        for number in np.flatnonzero(np.diff(cuts)):
            yield self.chunks[number], rows[cuts[number] : cuts[number + 1]] - self._starts[number]

    def _scan(self, chunk: Chunk, query: Any, rows: Rows | None) -> Scores:
        if rows is not None and len(rows) > DENSE_SHARE * len(chunk.keys):
            return self.measure.scan(chunk.block, query, None)[rows]
        return self.measure.scan(chunk.block, query, rows)

    def scores(self, query: Any, rows: Rows | None = None) -> Scores:
        parts = (
            [(chunk, None) for chunk in self.chunks] if rows is None else list(self._split(rows))
        )
        threads = len(self.keys if rows is None else rows) // ROWS_PER_THREAD
        scores = spread(lambda part: self._scan(part[0], query, part[1]), parts, threads)
        return np.concatenate(scores or [NO_MATCHES.scores])

    def gather(self, rows: Rows, part: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
        order = rows.argsort()
        found = np.concatenate([part(chunk.block)[own] for chunk, own in self._split(rows[order])])
        return found[order.argsort()]

    def derived(self, compute: Callable[[Index], Result]) -> Result:
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return self._derived[compute]


def _within(among: Keys, keys: Keys) -> Keys:
    return among[among.searchsorted(keys[0]) : among.searchsorted(keys[-1], "right")]
