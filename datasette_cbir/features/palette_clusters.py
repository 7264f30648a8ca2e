"""A picture's pixels, gathered into the few colors that a person would list.

Pixels are counted into cells of the color cube, k-means gathers the cells into more clusters
than are wanted, and the clusters that would be missed least are merged away.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..color import Colors
from ..jit import inline_kernel, kernel
from .color_names import TONE_WEIGHT, appearance

Sums = NDArray[np.float64]  # (n, 4): the sums of red, green and blue, then the count of pixels
Places = NDArray[np.float32]  # (3, n): `appearance`, with tone weighted
Labels = NDArray[np.int32]  # (n,)

CELLS = 16**3
SEEDS = 24
ROUNDS = 3
MAX_COLORS = 12
SAME_COLOR = 7.0
"""Clusters nearer than this are one color, however large they are."""
WORTH_LISTING = 3.0
"""The least share times squared distance that keeps a cluster apart: 1% at a distance of 17."""
MIN_SHARE = 0.003
VIVID_CHROMA = 45.0
"""A color with this chroma counts double, so that small accents outlast small shadows."""


@inline_kernel
def cell_of(red: int, green: int, blue: int) -> int:
    """Which cell of the color cube a color is in."""
    return (red >> 4) << 8 | (green >> 4) << 4 | blue >> 4


@kernel
def _count_cells(colors: Colors) -> tuple[Labels, Sums]:
    totals = np.zeros((CELLS, 4), np.int32)
    for i in range(len(colors)):
        red, green, blue = colors[i, 0], colors[i, 1], colors[i, 2]
        cell = np.uint32(cell_of(red, green, blue))
        totals[cell, 0] += red
        totals[cell, 1] += green
        totals[cell, 2] += blue
        totals[cell, 3] += 1
    cells, sums, used = np.empty(CELLS, np.int32), np.empty((CELLS, 4)), 0
    for cell in range(CELLS):
        if totals[cell, 3]:
            cells[used] = cell
            for column in range(4):
                sums[used, column] = totals[cell, column]
            used += 1
    return cells[:used], sums[:used]


@inline_kernel
def _mean(sums: Sums, row: int, channel: int) -> np.uint8:
    return np.uint8(sums[row, channel] / max(sums[row, 3], 1) + 0.5)


@kernel
def _places(sums: Sums) -> Places:
    places = np.empty((3, len(sums)), np.float32)
    for i in range(len(sums)):
        tone, x, y = appearance(_mean(sums, i, 0), _mean(sums, i, 1), _mean(sums, i, 2))
        places[0, i], places[1, i], places[2, i] = TONE_WEIGHT * tone, x, y
    return places


@inline_kernel
def _squared_distance(a: Places, i: int, b: Places, j: int) -> float:
    tone, x, y = a[0, i] - b[0, j], a[1, i] - b[1, j], a[2, i] - b[2, j]
    return tone * tone + x * x + y * y


@kernel
def _claim(
    places: Places, centers: Places, center: int, label: int, least: Places, labels: Labels
) -> None:
    """Give `label` to the cells that are nearer to a center than to any before it."""
    for i in range(len(labels)):
        distance = _squared_distance(places, i, centers, center)
        labels[i] = label if distance < least[i] else labels[i]
        least[i] = min(distance, least[i])


@kernel
def _totals(sums: Sums, labels: Labels) -> Sums:
    totals = np.zeros((SEEDS, 4))
    for i in range(len(sums)):
        for column in range(4):
            totals[labels[i], column] += sums[i, column]
    return totals


@kernel
def _k_means(sums: Sums) -> Labels:
    places = _places(sums)
    labels, least = np.zeros(len(sums), np.int32), np.full(len(sums), 1e6, np.float32)
    for label in range(min(SEEDS, len(sums))):
        seed, most = 0, 0.0
        for i in range(len(sums)):  # The next seed is the cell that is served worst.
            if sums[i, 3] * least[i] > most:
                seed, most = i, sums[i, 3] * least[i]
        _claim(places, places, seed, label, least, labels)
    for _ in range(ROUNDS):
        totals = _totals(sums, labels)
        centers = _places(totals)
        least[:] = np.inf
        for label in range(SEEDS):
            if totals[label, 3]:
                _claim(places, centers, label, label, least, labels)
    return labels


@kernel
def _cheapest_merge(totals: Sums, pixels: int) -> tuple[int, int, float]:
    """The two clusters whose merging loses least (Ward's cost), and that loss."""
    places, weights = _places(totals), np.empty(SEEDS)
    for i in range(SEEDS):
        chroma = math.sqrt(places[1, i] ** 2 + places[2, i] ** 2)
        weights[i] = totals[i, 3] / pixels * (1 + (chroma / VIVID_CHROMA) ** 2)
    first, second, least = 0, 0, np.inf
    for i in range(SEEDS):
        for j in range(i if totals[i, 3] else 0):
            if totals[j, 3]:
                distance = _squared_distance(places, i, places, j)
                loss = distance * weights[i] * weights[j] / (weights[i] + weights[j])
                if distance < SAME_COLOR**2 or min(totals[i, 3], totals[j, 3]) < MIN_SHARE * pixels:
                    loss = min(loss, WORTH_LISTING * distance / (distance + SAME_COLOR**2))
                if loss < least:
                    first, second, least = i, j, loss
    return first, second, least


@kernel
def _merge(sums: Sums, labels: Labels, pixels: int) -> Sums:
    """Relabel cells until each cluster is worth listing, and return the clusters' sums."""
    totals, left = _totals(sums, labels), 0
    for label in range(SEEDS):
        left += totals[label, 3] > 0
    while left > 1:
        kept, lost, loss = _cheapest_merge(totals, pixels)
        if loss >= WORTH_LISTING and left <= MAX_COLORS:
            break
        for column in range(4):
            totals[kept, column] += totals[lost, column]
            totals[lost, column] = 0
        for i in range(len(labels)):
            labels[i] = kept if labels[i] == lost else labels[i]
        left -= 1
    return totals


@kernel
def cluster_colors(colors: Colors) -> tuple[Colors, Labels, Labels]:
    """Each cluster's color and count of pixels (0 for most), and the cluster of each cell."""
    cells, sums = _count_cells(colors)
    labels = _k_means(sums)
    totals = _merge(sums, labels, len(colors))
    means, counts = np.empty((SEEDS, 3), np.uint8), np.empty(SEEDS, np.int32)
    for label in range(SEEDS):
        counts[label] = totals[label, 3]
        for channel in range(3):
            means[label, channel] = _mean(totals, label, channel)
    cell_labels = np.zeros(CELLS, np.int32)
    for i in range(len(cells)):
        cell_labels[cells[i]] = labels[i]
        if 2 * sums[i, 3] > counts[labels[i]]:  # A flat color is not tinted by its blurred edges.
            for channel in range(3):
                means[labels[i], channel] = _mean(sums, i, channel)
    return means, counts, cell_labels
