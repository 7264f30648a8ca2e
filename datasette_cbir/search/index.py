"""A column's values in memory, in chunks that are loaded, scanned and replaced on their own."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..features.base import Measure, Rows, Scores
from ..features.methods import NO_MATCHES, Index, Keys, Ranking, Result
from .select import best_rows

CHUNK_ROWS = 32768
MAX_THREADS = 8
# Picking rows out of a chunk costs more than scanning it, once they are this share of it.
DENSE_SHARE = 0.4


@dataclass(frozen=True)
class Chunk:
    """The rows of one range of keys."""

    keys: Keys
    block: Any


@cache
def _threads() -> tuple[int, ThreadPoolExecutor]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(cores or 1, MAX_THREADS)
    return count, ThreadPoolExecutor(4 * count, "cbir-scan")


def locate(haystack: Keys, keys: Keys) -> Rows:
    """Where each key is in an ascending array, or -1."""
    if not len(haystack):
        return np.full(len(keys), -1)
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
        waiting, step = iter(self.chunks), -1 if self.measure.higher_is_better else 1

        def work() -> list[Ranking]:
            found: list[Ranking] = []
            bar, leading = None, NO_MATCHES.scores
            for chunk in waiting:
                found.append(ranking := self._top_of(chunk, query, k, among, exclude, bar))
                if len(ranking.keys) and len(self.chunks) > 1:
                    leading = np.sort(np.concatenate([leading, ranking.scores]))[::step][:k]
                    bar = leading[-1] if len(leading) == k else None
            return found

        count, pool = _threads()
        rows = len(self.keys if among is None else among)
        helpers = [pool.submit(work) for _ in range(min(count, rows // CHUNK_ROWS) - 1)]
        found = work()
        for helper in helpers:
            found += [] if helper.cancel() else helper.result()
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
        keys, scan = chunk.keys, self.measure.scan
        if among is None:
            scores = scan(chunk.block, query, None)
        else:
            rows = locate(keys, _within(among, keys))
            rows = rows[rows >= 0]
            dense = len(rows) > DENSE_SHARE * len(keys)
            scores = (
                scan(chunk.block, query, None)[rows] if dense else scan(chunk.block, query, rows)
            )
            keys = keys[rows]
        if exclude is not None and len(exclude):
            hidden = locate(keys, exclude)
            scores[hidden[hidden >= 0]] = np.nan
        best = best_rows(scores, k, self.measure.higher_is_better, bar)
        return Ranking(keys[best], scores[best])

    def _merge(self, found: list[Ranking], k: int) -> Ranking:
        if len(found) <= 1:
            return found[0] if found else NO_MATCHES
        found.sort(key=lambda ranking: ranking.keys[0])
        keys = np.concatenate([ranking.keys for ranking in found])
        scores = np.concatenate([ranking.scores for ranking in found])
        best = best_rows(scores, k, self.measure.higher_is_better)
        return Ranking(keys[best], scores[best])

    def _split(self, rows: Rows) -> Iterator[tuple[Chunk, Rows]]:
        cuts = rows.searchsorted(self._starts)
        for number in np.flatnonzero(np.diff(cuts)):
            yield self.chunks[number], rows[cuts[number] : cuts[number + 1]] - self._starts[number]

    def scores(self, query: Any, rows: Rows | None = None) -> Scores:
        parts = ((chunk, None) for chunk in self.chunks) if rows is None else self._split(rows)
        scores = [self.measure.scan(chunk.block, query, own) for chunk, own in parts]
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
