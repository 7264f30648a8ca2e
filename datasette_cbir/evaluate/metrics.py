"""Retrieval quality of one ranking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

TOP = 20
FIGURES = ("precision_at_20", "recall_at_20", "map", "paper_map_at_20")
RECALL_LEVELS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Quality:
    """The figures of one query, or their means over many."""

    figures: NDArray[np.float64]
    """In the order of `FIGURES`."""
    precision_by_recall: NDArray[np.float64]
    """The best precision at or beyond each of `RECALL_LEVELS`."""
    top: NDArray[np.float64]
    """(2, TOP): recall and precision after each of the first results."""

    def as_dict(self) -> dict[str, float]:
        return dict(zip(FIGURES, self.figures.tolist(), strict=True))


def _precisions_at_hits(relevant: NDArray[np.bool_]) -> NDArray[np.float64]:
    ranks = np.flatnonzero(relevant) + 1
    return np.arange(1, len(ranks) + 1) / ranks


def quality(relevant: NDArray[np.bool_], total: int) -> Quality:
    """The figures of a ranking without its query, of which `total` pictures are relevant.

    `paper_map_at_20` puts the query back in first place, and averages precision over only the
    relevant pictures retrieved, as the entropy paper does.
    """
    precisions = np.zeros(total)
    precisions[: relevant.sum()] = _precisions_at_hits(relevant)
    shown = np.minimum(np.arange(1, TOP + 1), len(relevant))
    hits = np.append(0, relevant[:TOP].cumsum())[shown]
    top = np.array([hits / total, hits / shown.clip(1)])
    paper = _precisions_at_hits(np.append(True, relevant[: TOP - 1])).mean()
    best_beyond = np.maximum.accumulate(precisions[::-1])[::-1]
    needed = np.ceil((RECALL_LEVELS * total).round(9)).astype(int).clip(1)
    figures = np.array([top[1, -1], top[0, -1], precisions.mean(), paper])
    return Quality(figures, best_beyond[needed - 1], top)


def mean(qualities: Sequence[Quality]) -> Quality:
    """The mean over queries."""
    return Quality(
        np.mean([each.figures for each in qualities], axis=0),
        np.mean([each.precision_by_recall for each in qualities], axis=0),
        np.mean([each.top for each in qualities], axis=0),
    )
