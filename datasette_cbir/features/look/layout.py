"""Where things are: the broad shapes of light and color, and edges on a coarse grid."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...jit import kernel
from .planes import DIRECTIONS, Floats, Planes, multiply, root_shares

FREQUENCIES = 6
_DOWN, _ACROSS = np.indices((FREQUENCIES, FREQUENCIES))
# The lowest frequencies of each opponent plane, without the mean: 22 of luma, 5 of each chroma.
_RADIUS = np.hypot(_DOWN, _ACROSS).astype(np.float32)
KEPT = np.array([(_RADIUS > 0) & (limit > _RADIUS) for limit in (4.9, 2.1, 2.1)])
SKETCH_DIMENSIONS = int(KEPT.sum())
PLAIN = 0.005  # A picture with much less contrast than this has no sketch to speak of.
EDGE_GRID = 4


@cache
def _cosines(length: int) -> Floats:
    angles = np.outer(np.arange(FREQUENCIES), np.arange(length) + 0.5) * (np.pi / length)
    return (np.cos(angles) / length).astype(np.float32)


def sketch(planes: Planes) -> Floats:
    """Low frequencies of the cosine transform, as in MPEG-7's color layout, at about length 1.

    Resizing and compression barely touch them, so they tell a copy from a look-alike.
    """
    height, width = planes.visible.shape
    down, across = _cosines(height), _cosines(width).T.copy()
    spectra = np.array([multiply(multiply(down, plane), across) for plane in planes.opponents])
    values = (spectra * _RADIUS)[KEPT]  # In photos, amplitude falls as 1 / frequency.
    return values / (np.sqrt(np.square(values).sum()) + PLAIN)


@kernel
def _count_cells(weights: Floats, direction: NDArray[np.uint8]) -> Floats:
    height, width = weights.shape
    counts = np.zeros((EDGE_GRID, EDGE_GRID, DIRECTIONS), np.float32)
    for y in range(height):
        row = counts[y * EDGE_GRID // height]
        for x in range(width):
            row[x * EDGE_GRID // width, direction[y, x]] += weights[y, x]
    return counts


def edge_grid(planes: Planes) -> Floats:
    """How much of the picture's edges lies in each cell, in each direction."""
    strength, direction = planes.edges
    return root_shares(_count_cells(np.sqrt(strength) * planes.visible, direction).ravel())
