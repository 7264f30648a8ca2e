"""The entropy paper's baseline: a Linde-Buzo-Gray codebook trained on each picture."""

import math

import numpy as np
from numpy.typing import NDArray

from ..color import Colors
from ..hookspecs import hookimpl
from ..jit import kernel
from .base import Feature, Values
from .histograms import histogram_blob, histogram_methods
from .methods import Method
from .odh import Counts, Labels
from .pixels import ImageLike, Pixels

Codebook = NDArray[np.float64]  # (size, 3) RGB

COLUMNS = {"lbg8": 8, "lbg27": 27, "lbg64": 64}
SEED = 0
EPSILON = 0.001
MAX_ROUNDS = 100
RUN = 256  # Pixels handled together, so that the loop over them vectorizes.


@kernel
def nearest_codewords(colors: Colors, codebook: Codebook) -> Labels:
    """The number of each color's nearest codeword; the lowest, where several tie."""
    labels = np.empty(len(colors), np.uint16)
    run, least, nearest = np.zeros((3, RUN)), np.empty(RUN), np.empty(RUN, np.int64)
    for start in range(0, len(colors), RUN):
        count = min(RUN, len(colors) - start)
        for i in range(count):
            least[i] = np.inf
            for channel in range(3):
                run[channel, i] = colors[start + i, channel]
        for word in range(len(codebook)):
            red, green, blue = codebook[word, 0], codebook[word, 1], codebook[word, 2]
            for i in range(count):
                square = (run[0, i] - red) ** 2 + (run[1, i] - green) ** 2 + (run[2, i] - blue) ** 2
                nearest[i] = word if square < least[i] else nearest[i]
                least[i] = min(square, least[i])
        for i in range(count):
            labels[start + i] = nearest[i]
    return labels


@kernel
def move_to_means(colors: Colors, labels: Labels, codebook: Codebook) -> None:
    """Put each codeword at the mean of its pixels. One that has none stays."""
    sums = np.zeros((len(codebook), 4))
    for i in range(len(colors)):
        sums[labels[i], 3] += 1
        for channel in range(3):
            sums[labels[i], channel] += colors[i, channel]
    for word in range(len(codebook)):
        if sums[word, 3]:
            for channel in range(3):
                codebook[word, channel] = sums[word, channel] / sums[word, 3]


@kernel
def _distortion(colors: Colors, labels: Labels, codebook: Codebook) -> float:
    total = 0.0
    for i in range(len(colors)):
        square = 0.0
        for channel in range(3):
            square += (colors[i, channel] - codebook[labels[i], channel]) ** 2
        total += math.sqrt(square)
    return total


def random_start(colors: Colors, size: int) -> Codebook:
    """Pixels picked at random. `RandomState` gives the same ones in every NumPy release."""
    return colors[np.random.RandomState(SEED).randint(len(colors), size=size)].astype(np.float64)


def train(colors: Colors, size: int) -> tuple[Codebook, Labels]:
    """A codebook and each pixel's codeword, once a round gains less than `EPSILON`."""
    codebook, previous = random_start(colors, size), math.inf
    for _ in range(MAX_ROUNDS):
        labels = nearest_codewords(colors, codebook)
        move_to_means(colors, labels, codebook)
        distortion = _distortion(colors, labels, codebook)
        if previous - distortion <= EPSILON * distortion:
            break
        previous = distortion
    return codebook, labels


def lbg(image: ImageLike | Pixels) -> dict[str, Counts]:
    """The pixels of a Pillow image or an array in each of 8, 27 and 64 LBG clusters.

    Clusters are in the order of a seeded random start, which means nothing from one picture
    to the next. That is the paper's baseline, and why it retrieves at about chance level.
    """
    colors = Pixels.of_visible(image).sample
    return {name: np.bincount(train(colors, size)[1], None, size) for name, size in COLUMNS.items()}


def _describe(pixels: Pixels) -> Values:
    return {name: histogram_blob(name, counts) for name, counts in lbg(pixels).items()}


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("lbg", dict.fromkeys(COLUMNS, bytes), _describe, optional=True)]


@hookimpl
def register_methods() -> list[Method]:
    return [
        method
        for name, size in reversed(COLUMNS.items())
        for method in histogram_methods(name, f"LBG baseline of {size} clusters")
    ]
