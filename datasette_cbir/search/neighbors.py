"""Nearest neighbors among a few vectors, and how likeness spreads along them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..jit import fast_kernel, inline_kernel, kernel

Vectors = NDArray[np.float32]  # (n, dimensions)
Amounts = NDArray[np.float32]  # (n,)
Table = NDArray[np.float32]  # (n, any)
Links = NDArray[np.int64]  # (n, neighbors)

MUTUAL_WEIGHT = 2.5  # How much more a link counts when each end has chosen the other.
DAMPING = np.float32(0.95)
STEPS = 20
TINY = np.float32(1e-12)


def unit(vectors: NDArray[np.number]) -> Vectors:
    """Vectors at length 1, but for those of length 0."""
    values = vectors.astype(np.float32)
    return values / np.sqrt(np.einsum("...i,...i", values, values) + TINY)[..., None]


def affinity(cosines: Table) -> Table:
    """From 0 to 1, and near 0 for all but close neighbors."""
    return np.square(np.square(np.maximum(cosines, 0)))


@inline_kernel
def _dot(a: Vectors, b: Vectors) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@fast_kernel
def dots(first: Vectors, second: Vectors) -> Table:
    """`first @ second.T`, without BLAS, whose idle threads would spin on the scan's cores."""
    products = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            products[i, j] = _dot(first[i], second[j])
    return products


@fast_kernel
def _cosines_with_others(vectors: Vectors) -> Table:
    cosines = np.empty((len(vectors), len(vectors)), np.float32)
    for i in range(len(vectors)):
        cosines[i, i] = -1
        for j in range(i):
            cosines[i, j] = cosines[j, i] = _dot(vectors[i], vectors[j])
    return cosines


@kernel
def _reaching(cosines: Table, bars: Amounts, count: int) -> Links:
    """In each row, the columns above its bar, and then those at it until there are `count`."""
    links = np.zeros((len(cosines), count), np.int64)
    for node in range(len(cosines)):
        row, above, level = cosines[node], 0, count
        for other in range(len(row)):
            if row[other] >= bars[node]:
                if row[other] > bars[node]:
                    links[node, above] = other
                    above += 1
                    level = max(level, above)
                elif level > above:
                    level -= 1
                    links[node, level] = other
    return links


def nearest(vectors: Vectors, count: int) -> tuple[Links, Table]:
    """For each vector of length 1, its `count` nearest others and their cosines, unsorted."""
    cosines = _cosines_with_others(vectors)
    # Several times as fast as `argpartition`, whose choice among ties varies by processor.
    links = _reaching(cosines, np.partition(cosines, -count)[:, -count].copy(), count)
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
    """Vectors of length 1, each linked to its nearest."""

    links: Links
    weights: Table  # Divided by the root of both ends' degrees, so that hubs gain nothing.
    degrees: Amounts

    @classmethod
    def of(cls, vectors: Vectors, neighbors: int) -> "Graph":
        links, cosines = nearest(vectors, min(neighbors, len(vectors)))
        mutual = cosines >= cosines.min(axis=1)[links]
        weights = affinity(cosines)
        weights[mutual] *= MUTUAL_WEIGHT
        degrees = _pass_on(links, weights, np.ones(len(links), np.float32)) + TINY
        weights /= np.sqrt(degrees[:, None] * degrees[links])
        return cls(links, weights, degrees)

    def spread(self, source: Amounts) -> Amounts:
        """What each node holds once `source` has diffused, by manifold ranking."""
        amounts = source
        for _ in range(STEPS):
            amounts = source + DAMPING * _pass_on(self.links, self.weights, amounts)
        return amounts
