"""The best k of many scores."""

import numpy as np

from ..features.base import Rows, Scores
from ..jit import inline_kernel, kernel

STRIDE = 64
# A heap beats a sort only while it is a small part of the scores.
HEAP_FRACTION = 16


@inline_kernel
def _is_worse(merit: float, row: int, other_merit: float, other_row: int) -> bool:
    return merit < other_merit or (merit == other_merit and row > other_row)


@kernel
def _replace_worst(merits: Scores, rows: Rows, merit: float, row: int) -> None:
    parent = 0
    while 2 * parent + 1 < len(rows):
        child = 2 * parent + 1
        if child + 1 < len(rows) and _is_worse(
            merits[child + 1], rows[child + 1], merits[child], rows[child]
        ):
            child += 1
        if not _is_worse(merits[child], rows[child], merit, row):
            break
        merits[parent], rows[parent] = merits[child], rows[child]
        parent = child
    merits[parent], rows[parent] = merit, row


@kernel
def _heap_select(scores: Scores, sign: float, k: int, floor: float) -> Rows:
    merits, rows = np.full(k, floor), np.full(k, len(scores))
    for start in range(0, len(scores), STRIDE):
        run, worst, better = scores[start : start + STRIDE], merits[0], 0
        for i in range(len(run)):  # This loop vectorizes, and spares most runs the next one.
            better += sign * run[i] >= worst
        if better:
            for i in range(len(run)):
                if _is_worse(merits[0], rows[0], sign * run[i], start + i):
                    _replace_worst(merits, rows, sign * run[i], start + i)
    return rows


def best_rows(scores: Scores, k: int, higher_is_better: bool, bar: float | None = None) -> Rows:
    """The positions of the best `k` scores, best first, with ties in order of position.

    A NaN is never chosen. Scores worse than `bar` may be passed over.
    """
    sign = 1.0 if higher_is_better else -1.0
    if k * HEAP_FRACTION < len(scores):
        rows = _heap_select(scores, sign, k, -np.inf if bar is None else sign * bar)
        rows = rows[rows < len(scores)]
    else:
        rows = np.flatnonzero(~np.isnan(scores))
    return rows[np.lexsort((rows, -sign * scores[rows]))[:k]]
