"""One-dimensional histograms from entropy thresholds (Kilicaslan, Tanyeri and Demirci)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..color import Colors
from ..hookspecs import hookimpl
from ..jit import inline_kernel, kernel
from .base import Feature, Values
from .histograms import histogram_blob, histogram_methods
from .methods import Method
from .pixels import ImageLike, Pixels

Counts = NDArray[np.int64]
Labels = NDArray[np.uint16]  # (pixels,)
Thresholds = NDArray[np.int64]  # (3 channels, m), ascending

LEVELS = 256
MAX_THRESHOLDS = 3
COLUMNS = {f"odh{(m + 1) ** 3}": m for m in range(1, MAX_THRESHOLDS + 1)}
TIE = 1e-11  # Entropies nearer than this are equal, and the first cut that was tried stands.
LOGS = np.log(np.arange(1 << 16).clip(1))


@dataclass(frozen=True)
class EntropyHistogram:
    """The boxes into which `m` thresholds a channel cut the color cube."""

    channels: Counts
    """(3, 256): the histograms of red, green and blue."""
    thresholds: Thresholds
    """A value equal to a threshold is in the upper class. 256 marks a class left empty."""
    counts: Counts
    """((m + 1) ** 3,): the pixels in each box. Red is the most significant digit."""


@kernel
def _channel_histograms(colors: Colors) -> Counts:
    channels = np.zeros((3, LEVELS), np.int64)
    for i in range(len(colors)):
        for channel in range(3):
            channels[channel, colors[i, channel]] += 1
    return channels


@inline_kernel
def _log(count: int) -> float:
    return LOGS[count] if count < len(LOGS) else math.log(count)


@inline_kernel
def _entropy(pixels: Counts, terms: NDArray[np.float64], start: int, stop: int) -> float:
    """The entropy of one class (equation 4), from running sums of n and of n ln n."""
    count = pixels[stop] - pixels[start]
    return _log(count) - (terms[stop] - terms[start]) / count


@kernel
def kapur_thresholds(histogram: Counts) -> Thresholds:
    """Row m - 1 starts with the m thresholds that maximize the sum of class entropies.

    The sum runs over intervals, so dynamic programming finds the exact optimum. No class is
    empty unless there are fewer distinct values than classes; then each value is a class.
    """
    levels, pixels = np.empty(LEVELS, np.int64), np.zeros(LEVELS + 1, np.int64)
    terms, used = np.zeros(LEVELS + 1), 0
    for level in range(LEVELS):
        if histogram[level]:
            levels[used] = level
            pixels[used + 1] = pixels[used] + histogram[level]
            terms[used + 1] = terms[used] + histogram[level] * _log(histogram[level])
            used += 1

    # best[m, stop]: the most entropy that m cuts give the first `stop` used levels.
    best = np.full((MAX_THRESHOLDS + 1, used + 1), -np.inf)
    last_cut = np.zeros((MAX_THRESHOLDS + 1, used + 1), np.int64)
    for stop in range(1, used + 1):
        best[0, stop] = _entropy(pixels, terms, 0, stop)
        for cut in range(1, stop):
            entropy = _entropy(pixels, terms, cut, stop)
            for m in range(1, MAX_THRESHOLDS + 1):
                if best[m - 1, cut] + entropy > best[m, stop] + TIE:
                    best[m, stop], last_cut[m, stop] = best[m - 1, cut] + entropy, cut

    thresholds = np.full((MAX_THRESHOLDS, MAX_THRESHOLDS), LEVELS)
    for wanted in range(1, MAX_THRESHOLDS + 1):
        stop = used
        for m in range(min(wanted, used - 1), 0, -1):
            stop = last_cut[m, stop]
            thresholds[wanted - 1, m - 1] = levels[stop]
    return thresholds


@kernel
def boxes(colors: Colors, thresholds: Thresholds) -> Labels:
    """The number of the box that holds each color."""
    classes = thresholds.shape[1] + 1
    digits = np.zeros((3, LEVELS), np.uint16)
    for channel in range(3):
        for threshold in thresholds[channel]:
            for level in range(threshold, LEVELS):
                digits[channel, level] += classes ** (2 - channel)
    numbers = np.empty(len(colors), np.uint16)
    for i in range(len(colors)):
        numbers[i] = digits[0, colors[i, 0]] + digits[1, colors[i, 1]] + digits[2, colors[i, 2]]
    return numbers


@kernel
def _tally(colors: Colors, cells: Labels, size: int) -> tuple[Counts, Colors]:
    """How many pixels each cell holds, and one of them."""
    counts, last = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for i in range(len(cells)):
        counts[cells[i]] += 1
        last[cells[i]] = i
    examples = np.empty((size, 3), np.uint8)
    for cell in range(size):
        for channel in range(3):
            examples[cell, channel] = colors[last[cell], channel]
    return counts, examples


def entropy_histograms(colors: Colors) -> dict[str, EntropyHistogram]:
    """`odh8`, `odh27` and `odh64` of one or more pixels."""
    channels = _channel_histograms(colors)
    every = np.array([kapur_thresholds(channel) for channel in channels])
    thresholds = {name: every[:, m - 1, :m].copy() for name, m in COLUMNS.items()}
    # One pass over the pixels serves all three: each box is a union of these finer cells.
    together = np.hstack(list(thresholds.values()))
    counts, examples = _tally(colors, boxes(colors, together), (together.shape[1] + 1) ** 3)
    found = {}
    for name, m in COLUMNS.items():
        totals = np.bincount(boxes(examples, thresholds[name]), counts, (m + 1) ** 3)
        found[name] = EntropyHistogram(channels, thresholds[name], totals.astype(np.int64))
    return found


def odh(image: ImageLike) -> dict[str, EntropyHistogram]:
    """The entropy histograms of a Pillow image or an array, by column name.

    Each of red, green and blue is cut at the m = 1, 2 or 3 thresholds that maximize Kapur's
    J = H_0 + ... + H_m, where H_c = -sum(p_i / w_c * ln(p_i / w_c)) over the levels of class c
    and w_c is that class's share. The thresholds belong to the picture, so a box is not the
    same color in two pictures.
    """
    return entropy_histograms(Pixels.of_visible(image).all_colors)


def _describe(pixels: Pixels) -> Values:
    found = entropy_histograms(pixels.all_colors)
    return {name: histogram_blob(name, histogram.counts) for name, histogram in found.items()}


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("odh", dict.fromkeys(COLUMNS, bytes), _describe)]


@hookimpl
def register_methods() -> list[Method]:
    return [
        method
        for name in reversed(COLUMNS)
        for method in histogram_methods(name, f"entropy histogram of {name[3:]} boxes")
    ]
