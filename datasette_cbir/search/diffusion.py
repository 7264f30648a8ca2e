"""Re-ranking: a picture is like the query if the pictures around it are too."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.base import Scores
from ..features.methods import Index, Keys, Ranking
from ..features.vectors import VectorBlock, read_vector, scan_vectors, vector_like
from .neighbors import Graph, affinity, dots, unit
from .whitening import fit_whitening, neighbor_count

SHORTLIST_ROWS = 400
# A score is the sum of three parts, each from 0 up to its share. They leave room for copies.
SCAN_SHARE, DIFFUSED_SHARE, DIRECT_SHARE = 0.25, 0.4, 0.3


@dataclass(frozen=True)
class Shortlist:
    """The rows nearest a query, in key order. No filter applies, so none can change a score."""

    index: Index
    keys: Keys
    values: NDArray[np.int8]  # (rows, dimensions)

    @classmethod
    def of(cls, index: Index, query: bytes, exclude: Keys) -> "Shortlist | None":
        """None if there is no row, or so many equal ones that they fill the list."""
        found = index.top(query, SHORTLIST_ROWS + 1, None, exclude)
        # Rows that tie stay together, in or out.
        cut = found.scores[-1] if len(found.keys) > SHORTLIST_ROWS else -np.inf
        keys = np.sort(found.keys[found.scores > cut])
        if not len(keys):
            return None
        return cls(index, keys, index.gather(index.positions(keys), lambda block: block.values))

    def cosines(self, query: bytes) -> Scores:
        """Exactly what a scan of the index gives for these rows."""
        squares = np.einsum("ij,ij->i", self.values, self.values, dtype=np.int32)
        return scan_vectors(VectorBlock(query, self.values, squares), query, None)


def scan_score(cosines: Scores) -> Scores:
    """The part of a score that every row has, from its cosine with the expanded query."""
    return SCAN_SHARE * (1 + cosines) / 2


def diffuse(shortlist: Shortlist, query: bytes) -> tuple[Ranking, bytes]:
    """The shortlist's scores, unsorted, and a query expanded by what was found."""
    whitening = shortlist.index.derived(fit_whitening)
    # Equal rows are one node: they get one score, and cannot crowd out each other's neighbors.
    values = np.vstack([read_vector(query), shortlist.values])
    whole_rows = values.view(f"V{values.shape[1]}")[:, 0]
    _, firsts, nodes = np.unique(whole_rows, return_index=True, return_inverse=True)
    vectors, is_query = whitening(unit(values[firsts])), firsts == 0
    graph = Graph.of(vectors, neighbor_count(len(shortlist.index.keys)))

    reached = graph.spread(is_query.astype(np.float32))
    # Spreading again measures how much of what the query reaches each row would reach too.
    shared = graph.spread(reached) / np.sqrt(graph.degrees)
    direct = affinity(dots(vectors[is_query], vectors)[0])
    gains = DIFFUSED_SHARE * shared / shared.max() + DIRECT_SHARE * direct

    expanded = vector_like(query, whitening.query_for(np.einsum("i,ij", reached, vectors)))
    scores = scan_score(shortlist.cosines(expanded)) + gains[nodes[1:]]
    return Ranking(shortlist.keys, scores), expanded
