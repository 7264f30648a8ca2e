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
from .pixels import Mask

Sums = NDArray[np.float64]  # (n, 4): the sums of red, green and blue, then the count of pixels
Places = NDArray[np.float32]  # (3, n): `appearance`, with tone weighted
Distances = NDArray[np.float32]  # (n,) squared
Packed = NDArray[np.int32]  # (n,): see `pack_pixels`
Labels = NDArray[np.int32]  # (n,)

HIDDEN = -1
EDGE_STEP = 48
CELLS = 16**3
SEEDS = 24
ROUNDS = 3
MAX_COLORS = 12
SAME_COLOR = 9.0
"""Clusters nearer than this are one color, however large they are."""
WORTH_LISTING = 7.0
"""The least share times squared distance that keeps a cluster apart: 2% at a distance of 19."""
MIN_SHARE = 0.003
"""A smaller cluster is a speck, however vivid."""
VIVID_CHROMA = 35.0
"""A color with this chroma counts double, so that small accents outlast small shadows."""


@kernel
def pack_pixels(colors: Colors, visible: Mask) -> Packed:
    """Each pixel as 0xRRGGBB, or `HIDDEN`."""
    packed = np.empty(len(colors), np.int32)
    for i in range(len(colors)):
        color = colors[i, 0] << 16 | colors[i, 1] << 8 | colors[i, 2]
        packed[i] = color if visible[i] else HIDDEN
    return packed


@inline_kernel
def cell_of(color: int) -> int:
    """Which cell of the color cube a packed color is in."""
    return color >> 12 & 0xF00 | color >> 8 & 0xF0 | color >> 4 & 0xF


@inline_kernel
def color_step(a: int, b: int) -> int:
    """The difference between two packed colors, summed over the channels."""
    red, green = (a >> 16 & 255) - (b >> 16 & 255), (a >> 8 & 255) - (b >> 8 & 255)
    return abs(red) + abs(green) + abs((a & 255) - (b & 255))


@kernel
def _unblended(pixels: Packed, stride: int | np.intp) -> Packed:
    """Where a pixel only blends those a stride before and after it, the nearer of the two.

    Shrinking a picture blends its edges, and a blend is no color that anyone would list.
    """
    result, inner = pixels.copy(), max(len(pixels) - 2 * stride, 0)
    middles, afters = result[stride : stride + inner], pixels[2 * stride :]
    for i in range(inner):
        before, pixel, after = pixels[i], middles[i], afters[i]
        first, second = color_step(before, pixel), color_step(pixel, after)
        edge = color_step(before, after)
        blend = (first + second <= edge) & (edge >= EDGE_STEP) & (before | pixel | after >= 0)
        middles[i] = (before if first < second else after) if blend else pixel
    return result


@kernel
def _count_cells(pixels: Packed) -> tuple[Labels, Sums]:
    totals = np.zeros((CELLS, 4), np.int32)
    for color in pixels:
        if color != HIDDEN:
            own = np.uint32(cell_of(color))
            totals[own, 0] += color >> 16
            totals[own, 1] += color >> 8 & 255
            totals[own, 2] += color & 255
            totals[own, 3] += 1
    cells, sums, used = np.empty(CELLS, np.int32), np.empty((CELLS, 4)), 0
    for cell in range(CELLS):
        if totals[cell, 3]:
            cells[used] = cell
            for column in range(4):
                sums[used, column] = totals[cell, column]
            used += 1
    return cells[:used], sums[:used]


@kernel
def _means(sums: Sums) -> Colors:
    means = np.empty((len(sums), 3), np.uint8)
    for i in range(len(sums)):
        for channel in range(3):
            means[i, channel] = sums[i, channel] / max(sums[i, 3], 1) + 0.5
    return means


@kernel
def _places(sums: Sums) -> Places:
    places, means = np.empty((3, len(sums)), np.float32), _means(sums)
    for i in range(len(sums)):
        tone, x, y = appearance(means[i, 0], means[i, 1], means[i, 2])
        places[0, i], places[1, i], places[2, i] = TONE_WEIGHT * tone, x, y
    return places


@inline_kernel
def _squared_distance(a: Places, i: int, b: Places, j: int) -> float:
    tone, x, y = a[0, i] - b[0, j], a[1, i] - b[1, j], a[2, i] - b[2, j]
    return tone * tone + x * x + y * y


@kernel
def _claim(
    places: Places, centers: Places, center: int, label: int, least: Distances, labels: Labels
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
def _cheapest_merge(totals: Sums, pixels: float) -> tuple[int, int, float]:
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
                    # Always cheap enough, and cheapest for the nearest.
                    loss = min(loss, WORTH_LISTING * distance / (distance + SAME_COLOR**2))
                if loss < least:
                    first, second, least = i, j, loss
    return first, second, least


@kernel
def _merge(sums: Sums, labels: Labels) -> Sums:
    """Relabel cells until each cluster is worth listing, and return the clusters' sums."""
    totals, left, pixels = _totals(sums, labels), 0, 0.0
    for label in range(SEEDS):
        left, pixels = left + (totals[label, 3] > 0), pixels + totals[label, 3]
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
def cluster_colors(pixels: Packed, width: int) -> tuple[Colors, Labels, Labels]:
    """Each cluster's color and count of pixels (0 for most), and the cluster of each cell.

    `pixels` are a picture's rows, end to end, and at least one is visible.
    """
    cells, sums = _count_cells(_unblended(_unblended(pixels, width), np.intp(1)))
    labels = _k_means(sums)
    totals = _merge(sums, labels)
    counts, cell_labels = np.empty(SEEDS, np.int32), np.zeros(CELLS, np.int32)
    for label in range(SEEDS):
        counts[label] = totals[label, 3]
    for i in range(len(cells)):
        cell_labels[cells[i]] = labels[i]
        if 2 * sums[i, 3] > counts[labels[i]]:  # A flat color is not tinted by what joined it.
            for column in range(4):
                totals[labels[i], column] = sums[i, column]
    return _means(totals), counts, cell_labels
