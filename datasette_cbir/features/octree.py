"""Multiresolution color clustering (Wan and Kuo)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..color import Colors, Points, luv, luv_to_rgb, to_hex
from ..hookspecs import hookimpl
from ..jit import inline_kernel, kernel
from .base import Feature, Values
from .layers import LAYER_DISTANCE, MAX_CLUSTERS, THRESHOLDS, layer_blob
from .methods import Method
from .pixels import ImageLike, Pixels
from .scalars import AVERAGE_DIST, DIFFERENCE, DOMINANT_DIST

Paths = NDArray[np.uint32]  # (pixels,) the way from the root to a color: 8 octal digits
Numbers = NDArray[np.int64]

BLACK_LIGHTNESS = 19.6  # The paper's L0 = 50, read on a scale of 0 to 255.
DEPTH = 8
STOPS = np.array(list(THRESHOLDS.values()))
SPREAD = np.array([int(f"{level:b}", 8) for level in range(256)], np.uint32)


@dataclass(frozen=True)
class Layer:
    """The clusters of one level, largest first."""

    means: Points
    """In L*u*v*, with dark leaves counted as black."""
    counts: Numbers
    cluster_of_leaf: Numbers


@dataclass(frozen=True)
class Clustering:
    """Everything that the paper derives from one octree."""

    average: str
    dominant: str
    dominant_share: float
    layers: dict[str, Layer]
    leaf_paths: Paths
    """The lowest path in each leaf, ascending."""

    @property
    def color_width(self) -> int:
        """The number of clusters at the finest level."""
        return len(self.layers["layer1"].counts)

    def label(self, colors: Colors, layer: str) -> NDArray[np.uint16]:
        """The cluster, in one layer, of each of the pixels that were clustered."""
        leaves = self.leaf_paths.searchsorted(color_paths(colors), "right")
        return np.append(0, self.layers[layer].cluster_of_leaf).astype(np.uint16)[leaves]


@kernel
def color_paths(colors: Colors) -> Paths:
    """Each color's path. Sorted, the pixels of any node of the octree are one run."""
    paths = np.empty(len(colors), np.uint32)
    for i in range(len(colors)):
        paths[i] = SPREAD[colors[i, 0]] << 2 | SPREAD[colors[i, 1]] << 1 | SPREAD[colors[i, 2]]
    return paths


@inline_kernel
def _channel(bits: int) -> int:
    """Every third bit: the inverse of `SPREAD`."""
    bits &= 0x249249
    bits = (bits | bits >> 2) & 0x0C30C3
    bits = (bits | bits >> 4) & 0x00F00F
    return (bits | bits >> 8) & 0xFF


@inline_kernel
def _end_of_child(paths: Paths, start: int, stop: int, shift: int) -> int:
    child = paths[start] >> shift
    while start < stop:
        middle = (start + stop) // 2
        if paths[middle] >> shift == child:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def _leaf_starts(paths: Paths) -> Numbers:
    """Where each leaf's run starts, in no order.

    The paper builds the whole tree and folds the smallest parents until 256 leaves are left.
    Unfolding from the root, largest first, passes the same trees in reverse and never builds
    the rest. Of equal nodes, the deepest and then the lowest in color is folded first.
    """
    nodes = np.zeros((MAX_CLUSTERS + 8, 3), np.int64)  # start, stop, depth
    priorities = np.zeros(len(nodes), np.int64)
    nodes[0, 1], priorities[0], count = len(paths), 1, 1
    while True:
        parent = 0
        for i in range(count):
            parent = i if priorities[i] > priorities[parent] else parent
        if not priorities[parent]:
            return nodes[:count, 0].copy()
        start, stop, depth = nodes[parent, 0], nodes[parent, 1], nodes[parent, 2] + 1
        slot, grown = parent, count - 1  # The first child takes the parent's place and start.
        while start < stop:
            end = _end_of_child(paths, start, stop, 3 * (DEPTH - depth))
            nodes[slot, 0], nodes[slot, 1], nodes[slot, 2] = start, end, depth
            rank = (end - start) << 28 | (DEPTH - depth) << 24 | paths[start]
            priorities[slot] = rank if depth < DEPTH else 0
            start, grown = end, grown + 1
            slot = grown
        if grown > MAX_CLUSTERS:
            return nodes[:count, 0].copy()
        count = grown


@kernel
def _leaf_means(paths: Paths, edges: Numbers) -> Points:
    means = np.empty((len(edges) - 1, 3))
    for leaf in range(len(means)):
        run, lightness, u, v = paths[edges[leaf] : edges[leaf + 1]], 0.0, 0.0, 0.0
        for i in range(len(run)):
            point = luv(_channel(run[i] >> 2), _channel(run[i] >> 1), _channel(run[i] >> 0))
            lightness, u, v = lightness + point[0], u + point[1], v + point[2]
        means[leaf, 0], means[leaf, 1] = lightness / len(run), u / len(run)
        means[leaf, 2] = v / len(run)
    return means


@kernel
def _nearest(planes: Points, i: int, squares: NDArray[np.float64]) -> int:
    """The cluster nearest to `i`. Fills `squares` with the squared distance to each."""
    lightness, u, v = planes[0, i], planes[1, i], planes[2, i]
    for j in range(len(squares)):
        squares[j] = (
            (planes[0, j] - lightness) ** 2 + (planes[1, j] - u) ** 2 + (planes[2, j] - v) ** 2
        )
    squares[i] = np.inf
    return _position_of_least(squares)


@inline_kernel
def _position_of_least(squares: NDArray[np.float64]) -> int:
    bits = squares.view(np.int64)  # They order as the floats do, and their minimum vectorizes.
    least, position = bits[0], 0
    for j in range(len(bits)):
        least = min(least, bits[j])
    while bits[position] != least:
        position += 1
    return position


@kernel
def _merge(means: Points, counts: Numbers) -> Numbers:
    """For each level, the leaf that stands for each leaf's cluster."""
    size = len(counts)
    planes, weights, owners = means.T.copy(), counts.copy(), np.arange(size)
    partners, gaps, squares = np.empty(size, np.int64), np.empty(size), np.empty(size)
    for i in range(size):
        partners[i] = _nearest(planes, i, squares)
        gaps[i] = squares[partners[i]]
    levels = np.empty((len(STOPS), size), np.int64)
    for level in range(len(STOPS)):
        while True:
            kept = _position_of_least(gaps)
            if gaps[kept] >= STOPS[level] ** 2:
                break
            gone = partners[kept]
            share = weights[gone] / (weights[kept] + weights[gone])
            for axis in range(3):
                planes[axis, kept] += share * (planes[axis, gone] - planes[axis, kept])
            weights[kept] += weights[gone]
            planes[0, gone], gaps[gone], partners[gone] = np.inf, np.inf, -1
            # The nearest pair is always known to whichever of the two looked around last.
            for i in range(size):
                owners[i] = kept if owners[i] == gone else owners[i]
                if partners[i] == gone or partners[i] == kept:
                    partners[i] = _nearest(planes, i, squares)
                    gaps[i] = squares[partners[i]]
        for i in range(size):
            levels[level, i] = owners[i]
    return levels


@kernel
def _gather(owners: Numbers, means: Points, counts: Numbers) -> tuple[Points, Numbers, Numbers]:
    """The fields of a `Layer`, from the leaf that stands for each leaf's cluster."""
    totals, ranks = np.zeros(len(owners), np.int64), np.zeros(len(owners), np.int64)
    for leaf in range(len(owners)):
        totals[owners[leaf]] += counts[leaf]
    used = np.flatnonzero(totals)
    for one in used:
        for other in used:
            ranks[one] += totals[other] > totals[one] or (
                totals[other] == totals[one] and other < one
            )
    centers, sizes = np.zeros((len(used), 3)), np.zeros(len(used), np.int64)
    clusters = np.empty(len(owners), np.int64)
    for leaf in range(len(owners)):
        cluster = clusters[leaf] = ranks[owners[leaf]]
        sizes[cluster] = totals[owners[leaf]]
        for axis in range(3):
            centers[cluster, axis] += means[leaf, axis] * counts[leaf] / sizes[cluster]
    return centers, sizes, clusters


def cluster_colors(colors: Colors, black_lightness: float = BLACK_LIGHTNESS) -> Clustering:
    """The clustering of one or more pixels."""
    paths = color_paths(colors)
    paths.sort()
    edges = np.sort(np.append(_leaf_starts(paths), len(paths)))
    true_means, counts = _leaf_means(paths, edges), np.diff(edges)

    # Dark leaves all become black, so they are one cluster from the start.
    is_dark = true_means[:, 0] < black_lightness
    means = true_means * ~is_dark[:, None]
    is_seed = ~is_dark | (np.arange(len(counts)) == is_dark.argmax())
    seeds = is_seed.cumsum() - 1
    seeds[is_dark] = seeds[is_dark.argmax()]
    levels = _merge(means[is_seed], np.bincount(seeds, counts).astype(np.int64))
    layers = {
        name: Layer(*_gather(owners[seeds], means, counts))
        for name, owners in zip(THRESHOLDS, levels, strict=True)
    }

    largest = counts * (layers["layer3"].cluster_of_leaf == 0)
    average, dominant = luv_to_rgb(
        [counts @ true_means / len(paths), largest @ true_means / largest.sum()]
    )
    share = float(largest.sum() / len(paths))
    return Clustering(to_hex(average), to_hex(dominant), share, layers, paths[edges[:-1]])


def clustering(image: ImageLike, black_lightness: float = BLACK_LIGHTNESS) -> Clustering:
    """The multiresolution color clusters of a Pillow image or an array.

    Pixels go into an octree by the bits of R, G and B, which is folded to 256 leaves. Leaves
    with L* under `black_lightness` become black. The nearest two clusters in CIE L*u*v* are
    then merged until none are nearer than 16 (`layer1`), 24 (`layer2`) and 32 (`layer3`).
    `average` and `dominant` are true means, so a navy picture's are navy and not black.
    """
    return cluster_colors(Pixels.of_visible(image).sample, black_lightness)


def _describe(pixels: Pixels) -> Values:
    found = cluster_colors(pixels.sample)
    return {
        "average": found.average,
        "dominant": found.dominant,
        "dominant_share": found.dominant_share,
        "color_width": found.color_width,
        **{name: layer_blob(name, each.means, each.counts) for name, each in found.layers.items()},
    }


@hookimpl
def register_features() -> list[Feature]:
    columns = {"average": str, "dominant": str, "dominant_share": float, "color_width": int}
    return [Feature("octree", columns | dict.fromkeys(THRESHOLDS, bytes), _describe)]


@hookimpl
def register_methods() -> list[Method]:
    return [
        Method("layer1", "layer1", LAYER_DISTANCE, "fine color clusters"),
        Method("layer2", "layer2", LAYER_DISTANCE, "medium color clusters"),
        Method("layer3", "layer3", LAYER_DISTANCE, "coarse color clusters"),
        Method("dominant", "dominant", DOMINANT_DIST, "dominant color"),
        Method("average", "average", AVERAGE_DIST, "average color"),
        Method("color_width", "color_width", DIFFERENCE, "number of colors"),
    ]
