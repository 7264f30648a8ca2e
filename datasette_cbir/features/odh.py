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
Floats = NDArray[np.float64]
Labels = NDArray[np.uint16]  # (pixels,)
Thresholds = NDArray[np.int64]  # (3 channels, m), ascending

LEVELS = 256
MAX_THRESHOLDS = 3
COLUMNS = {f"odh{(m + 1) ** 3}": m for m in range(1, MAX_THRESHOLDS + 1)}
TIE = 1e-11  # Entropies nearer than this are equal, and the lowest cut stands.
TALLIES = np.uint64(4)  # Neighbors often share a box. With a tally each, neither waits.
LOGS = np.log(np.arange(120_000).clip(1))  # Numba cannot cache a constant of over a megabyte.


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
def _entropies(pixels: Counts, sums: Floats, terms: Floats, stop: int, found: Floats) -> None:
    """The entropy (equation 4) of each class that ends at `stop`, from sums of n and of n ln n."""
    for start in range(stop):
        found[start] = _log(pixels[stop] - pixels[start])
    for start in range(stop):  # Apart from the look-up, this loop vectorizes.
        found[start] -= (terms[stop] - terms[start]) / (sums[stop] - sums[start])


@inline_kernel
def _most(before: Floats, last: Floats, stop: int) -> float:
    """The largest sum. Floats above zero order as their bits do, whose maximum vectorizes."""
    bits = np.int64(0)
    for cut in range(stop):
        bits = max(bits, np.float64(before[cut] + last[cut] + 1).view(np.int64))
    return np.int64(bits).view(np.float64) - 1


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
    sums, last = pixels.astype(np.float64), np.empty(used)
    for stop in range(1, used + 1):
        _entropies(pixels, sums, terms, stop, last)
        best[0, stop] = last[0]
        for m in range(1, min(stop, MAX_THRESHOLDS + (stop == used))):
            best[m, stop] = _most(best[m - 1], last, stop)

    thresholds = np.full((MAX_THRESHOLDS, MAX_THRESHOLDS), LEVELS)
    for wanted in range(1, MAX_THRESHOLDS + 1):
        stop = used
        for m in range(min(wanted, used - 1), 0, -1):
            _entropies(pixels, sums, terms, stop, last)
            cut = m
            while best[m - 1, cut] + last[cut] < best[m, stop] - TIE:
                cut += 1
            stop = cut
            thresholds[wanted - 1, m - 1] = levels[stop]
    return thresholds


@kernel
def _digits(thresholds: Thresholds) -> NDArray[np.uint16]:
    """(3, 256): what each level of each channel adds to a box's number."""
    classes = thresholds.shape[1] + 1
    digits = np.zeros((3, LEVELS), np.uint16)
    for channel in range(3):
        for threshold in thresholds[channel]:
            place = classes ** (2 - channel)
            for level in range(threshold, LEVELS):
                digits[channel, level] += place
    return digits


@kernel
def boxes(colors: Colors, thresholds: Thresholds) -> Labels:
    """The number of the box that holds each color."""
    digits, numbers = _digits(thresholds), np.empty(len(colors), np.uint16)
    for i in range(len(colors)):
        numbers[i] = digits[0, colors[i, 0]] + digits[1, colors[i, 1]] + digits[2, colors[i, 2]]
    return numbers


@kernel
def _box_counts(colors: Colors, every: NDArray[np.int64]) -> Counts:
    """Row m - 1 has the pixels in each box of m thresholds.

    One pass over the pixels serves all: each box is a union of the cells that all thresholds cut.
    """
    cuts = every.reshape(3, -1)
    fine, classes = _digits(cuts), cuts.shape[1] + 1
    cells = np.zeros((classes**3, np.int64(TALLIES)), np.int32)
    for i, cell in enumerate(boxes(colors, cuts)):
        cells[cell, np.uint64(i) % TALLIES] += 1
    levels = np.zeros((classes, 3), np.uint8)  # A level of each class, in each channel.
    for level in range(LEVELS):
        for channel in range(3):
            levels[fine[channel, level] // classes ** (2 - channel), channel] = level
    counts = np.zeros((MAX_THRESHOLDS, (MAX_THRESHOLDS + 1) ** 3), np.int64)
    for m in range(1, MAX_THRESHOLDS + 1):
        digits, number = _digits(every[:, m - 1, :m].copy()), 0
        for red in levels[:, 0]:
            for green in levels[:, 1]:
                for blue in levels[:, 2]:
                    box = digits[0, red] + digits[1, green] + digits[2, blue]
                    for tally in range(cells.shape[1]):
                        counts[m - 1, box] += cells[number, tally]
                    number += 1
    return counts


def entropy_histograms(colors: Colors) -> dict[str, EntropyHistogram]:
    """`odh8`, `odh27` and `odh64` of one or more pixels."""
    channels = _channel_histograms(colors)
    every = np.array([kapur_thresholds(channel) for channel in channels])
    counts = _box_counts(colors, every)
    return {
        name: EntropyHistogram(channels, every[:, m - 1, :m].copy(), counts[m - 1, : (m + 1) ** 3])
        for name, m in COLUMNS.items()
    }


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
