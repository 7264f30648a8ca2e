"""Nearest neighbors among a few vectors, and how likeness spreads along them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..jit import fast_kernel, kernel

Vectors = NDArray[np.float32]  # (n, dimensions)
Amounts = NDArray[np.float32]  # (n,)
Table = NDArray[np.float32]  # (n, any)
Links = NDArray[np.int64]  # (n, neighbors)

SHARPNESS = 3  # The power of a cosine that weighs a link (Iscen and others, CVPR 2017).
MUTUAL_WEIGHT = 2.5  # How much more a link counts when each end has chosen the other.
DAMPING = np.float32(0.95)
STEPS = 20
TINY = np.float32(1e-12)


def unit(vectors: NDArray[np.number]) -> Vectors:
    """Vectors at length 1, but for those of length 0."""
    values = vectors.astype(np.float32)
    return values / np.sqrt(np.einsum("...i,...i", values, values) + TINY)[..., None]


@fast_kernel
def dots(first: Vectors, second: Vectors) -> Table:
    """`first @ second.T`, without BLAS, whose idle threads would spin on the scan's cores."""
    products = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            a, b, total = first[i], second[j], np.float32(0)
            for d in range(len(a)):
                total += a[d] * b[d]
            products[i, j] = total
    return products


def nearest(vectors: Vectors, count: int) -> tuple[Links, Table]:
    """For each vector of length 1, its `count` nearest others and their cosines."""
    cosines = dots(vectors, vectors)
    np.fill_diagonal(cosines, -np.inf)
    links = np.ascontiguousarray(cosines.argpartition(-count, axis=1)[:, -count:])
    return links, np.take_along_axis(cosines, links, axis=1)


@kernel
def _pass_on(links: Links, weights: Table, amounts: Amounts) -> Amounts:
    """What each node receives along its links, which run both ways."""
    received = np.zeros(len(links), np.float32)
    for node in range(len(links)):
        own, total = amounts[node], np.float32(0)
        for i in range(links.shape[1]):
            other = np.uint32(links[node, i])
            total += weights[node, i] * amounts[other]
            received[other] += weights[node, i] * own
        received[node] += total
    return received


@dataclass(frozen=True)
class Graph:
    """Two or more vectors, each linked to its nearest."""

    links: Links
    weights: Table  # Divided by the root of both ends' degrees, so that hubs gain nothing.
    degrees: Amounts

    @classmethod
    def of(cls, vectors: Vectors, neighbors: int) -> "Graph":
        links, cosines = nearest(vectors, min(neighbors, len(vectors) - 1))
        mutual = cosines >= cosines.min(axis=1)[links]
        weights = np.maximum(cosines, 0) ** SHARPNESS
        weights[mutual] *= MUTUAL_WEIGHT
        degrees = _pass_on(links, weights, np.ones(len(links), np.float32)) + TINY
        return cls(links, weights / np.sqrt(degrees[:, None] * degrees[links]), degrees)

    def spread(self, source: Amounts) -> Amounts:
        """What each node holds once `source` has diffused (Zhou and others, NIPS 2003)."""
        amounts = source
        for _ in range(STEPS):
            amounts = source + DAMPING * _pass_on(self.links, self.weights, amounts)
        return amounts
