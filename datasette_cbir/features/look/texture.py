"""Histograms of what surrounds each pixel: binary patterns, and the direction of edges."""

import numpy as np
from numpy.typing import NDArray

from ...jit import kernel
from .planes import DIRECTIONS, Floats, Planes, root_shares

# A pattern is uniform when its ring of 8 bits changes at most twice (Ojala, Pietikäinen and
# Mäenpää). Each of the 58 has a bin, and all others share the last.
_CODES = np.arange(256, dtype=np.uint8)
_UNIFORM = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7)) <= 2
PATTERNS = int(_UNIFORM.sum()) + 1
PATTERN_BIN = np.where(_UNIFORM, _UNIFORM.cumsum() - 1, PATTERNS - 1)
TALLIES = 4
# How far a neighbor must exceed a pixel, on a scale of 0 to 1, to set its bit.
FAINT_STEP, STRONG_STEP, CHROMA_STEP = np.array([0.004, 0.04, 0.008], np.float32)

STRENGTH_STEPS = np.array([0.01, 0.02, 0.04, 0.08, 0.16], np.float32)
STRENGTHS = len(STRENGTH_STEPS) + 1


@kernel
def _count_edges(strength: Floats, direction: NDArray[np.uint8], visible: Floats) -> Floats:
    counts = np.zeros(DIRECTIONS * STRENGTHS, np.float32)
    for y in range(1, len(visible) - 1):
        for x in range(1, visible.shape[1] - 1):
            slot = direction[y, x] * STRENGTHS
            for step in range(STRENGTHS - 1):
                slot += strength[y, x] >= STRENGTH_STEPS[step]
            counts[slot] += visible[y, x]
    return counts


@kernel
def _count_patterns(plane: Floats, visible: Floats, step: np.float32) -> Floats:
    # Neighbors often share a pattern. With a tally each, one's sum need not wait for the other's.
    tallies, counts = np.zeros((256, TALLIES), np.float32), np.zeros(PATTERNS, np.float32)
    codes = np.empty(plane.shape[1] - 2, np.uint8)
    for y in range(1, len(plane) - 1):
        above, row, below, weights = plane[y - 1], plane[y], plane[y + 1], visible[y]
        for x in range(len(codes)):  # Apart from the counting, this loop vectorizes.
            bar = row[x + 1] + step
            codes[x] = (
                (above[x] > bar)
                + 2 * (above[x + 1] > bar)
                + 4 * (above[x + 2] > bar)
                + 8 * (row[x + 2] > bar)
                + 16 * (below[x + 2] > bar)
                + 32 * (below[x + 1] > bar)
                + 64 * (below[x] > bar)
                + 128 * (row[x] > bar)
            )
        for x in range(len(codes)):
            tallies[codes[x], x % TALLIES] += weights[x + 1]
    for code in range(256):
        for tally in range(TALLIES):
            counts[PATTERN_BIN[code]] += tallies[code, tally]
    return counts


def texture_histograms(planes: Planes) -> list[Floats]:
    """At one scale: faint patterns, strong patterns, patterns of chroma, and edges."""
    luma, red_green, yellow_blue = planes.opponents

    def patterns(step: np.float32, *channels: Floats) -> Floats:
        counts = (_count_patterns(channel, planes.visible, step) for channel in channels)
        return np.concatenate([root_shares(each) for each in counts])

    return [
        patterns(FAINT_STEP, luma),
        patterns(STRONG_STEP, luma, -luma),
        patterns(CHROMA_STEP, red_green, yellow_blue),
        root_shares(_count_edges(*planes.edges, planes.visible)),
    ]
