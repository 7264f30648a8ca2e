"""A catalog's own measure of likeness, learned from a sample of its vectors without labels."""

import math
from dataclasses import dataclass

import numpy as np

from ..features.methods import Index
from .neighbors import TINY, Vectors, dots, nearest, unit

SAMPLE_ROWS = 1024
MAX_AXES = 128
MAX_NEIGHBORS = 15
# A sample's mean, and its scatter, are trusted little until it has this many rows.
MEAN_ROWS, SCATTER_ROWS = 10, 200
SHRINKAGE = 1.0  # Of the mean scatter, added along every axis.


def neighbor_count(rows: int) -> int:
    """How many of a picture's nearest are likely to be of its kind."""
    return min(max(round(math.sqrt(rows / 2)), 2), MAX_NEIGHBORS)


@dataclass(frozen=True)
class Whitening:
    """Discounts what all pictures share, and the ways in which near neighbors differ."""

    mean: Vectors  # (dimensions,)
    axes: Vectors  # (at most MAX_AXES, dimensions)

    def __call__(self, vectors: Vectors) -> Vectors:
        """Whitened vectors, of length 1 as those given are."""
        return unit(dots(vectors - self.mean, self.axes))

    def query_for(self, whitened: Vectors) -> Vectors:
        """The direction along which stored vectors agree most with a whitened one."""
        return np.einsum("i,ij", whitened, self.axes)


def fit_whitening(index: Index) -> Whitening:
    """From evenly spaced rows of a vector index that is not empty."""
    count = len(index.keys)
    rows = np.linspace(0, count - 1, min(count, SAMPLE_ROWS)).astype(np.int64)
    sample = unit(np.unique(index.gather(rows, lambda block: block.values), axis=0))
    mean = sample.sum(axis=0) / (len(sample) + MEAN_ROWS)
    centered = sample - mean
    principal = np.linalg.eigh(centered.T @ centered).eigenvectors[:, -MAX_AXES:]
    points = centered @ principal

    links, _ = nearest(unit(points), min(math.ceil(neighbor_count(count) / 2), len(points)))
    differences = (points[links] - points[:, None]).reshape(-1, points.shape[1])
    scatter, axes = np.linalg.eigh(differences.T @ differences)
    floor = SHRINKAGE * (1 + (SCATTER_ROWS / len(points)) ** 2)
    scaled = axes / np.sqrt(scatter / (scatter.mean() + TINY) + floor)
    return Whitening(mean, np.ascontiguousarray((principal @ scaled).T))
