"""Re-ranking: a picture is like the query if the pictures around it are too."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.base import Rows, Scores
from ..features.methods import Index, Keys, Ranking
from ..features.vectors import read_vector, vector_like
from .neighbors import TINY, Graph, unit
from .whitening import fit_whitening, neighbor_count

SHORTLIST_ROWS = 400
# A score is the sum of two parts, each from 0 up to its share.
SCAN_SHARE, GRAPH_SHARE = 0.3, 0.65


@dataclass(frozen=True)
class Shortlist:
    """The rows nearest a query, in key order. No filter applies, so none can change a score."""

    index: Index
    rows: Rows
    values: NDArray[np.int8]  # (rows, dimensions)

    @classmethod
    def of(cls, index: Index, query: bytes, exclude: Keys) -> "Shortlist | None":
        """None if there is no row, or so many equal ones that they fill the list."""
        found = index.top(query, SHORTLIST_ROWS + 1, None, exclude)
        # Rows that tie stay together, in or out.
        cut = found.scores[-1] if len(found.keys) > SHORTLIST_ROWS else -np.inf
        rows = index.positions(np.sort(found.keys[found.scores > cut]))
        if not len(rows):
            return None
        return cls(index, rows, index.gather(rows, lambda block: block.values))

    @property
    def keys(self) -> Keys:
        return self.index.keys[self.rows]


def scan_score(cosines: Scores) -> Scores:
    """The part of a score that every row has, from its cosine with the expanded query."""
    return SCAN_SHARE * (1 + cosines) / 2


def diffuse(shortlist: Shortlist, query: bytes) -> tuple[Ranking, bytes]:
    """The shortlist's scores, unsorted, and a query expanded by what was found."""
    index = shortlist.index
    whitening = index.derived(fit_whitening)
    # Equal rows are one node: they get one score, and cannot crowd out each other's neighbors.
    values = np.vstack([read_vector(query), shortlist.values])
    _, firsts, nodes = np.unique(values.view(f"V{values.shape[1]}")[:, 0], True, True)
    vectors = whitening(unit(values[firsts]))
    graph = Graph.of(vectors, neighbor_count(len(index.keys)))

    reached = graph.spread((firsts == 0).astype(np.float32))
    # Spreading again compares what the query reaches with what each row would.
    overlap = graph.spread(reached) / np.sqrt(graph.degrees)
    closeness = (overlap / overlap.max())[nodes[1:]]
    expanded = vector_like(query, whitening.query_for(np.einsum("i,ij", reached, vectors)))
    scores = scan_score(index.scores(expanded, shortlist.rows)) + GRAPH_SHARE * closeness
    return Ranking(shortlist.keys, scores), expanded
