"""Histograms of hue, saturation and value, each over a different part of the picture."""

from functools import cache

import numpy as np

from ...jit import inline_kernel, kernel
from .planes import MID_GRAY, Floats, Planes, root_shares

HUES, SATURATIONS, VALUES = 20, 4, 4
COLORS = (1 + HUES * (SATURATIONS - 1)) * VALUES  # Grays have no hue.
PARTS = 4
DARK = 0.08  # Below about this value, saturation is mostly noise.
BUSY = 0.08  # The gradient at which a pixel is half counted as an edge.


@inline_kernel
def _hsv(red: float, green: float, blue: float) -> tuple[float, float, float]:
    value = max(red, green, blue)
    chroma = value - min(red, green, blue)
    if chroma <= 0:
        return 0.0, 0.0, value
    if value == red:
        sixths = 6 + (green - blue) / chroma
    elif value == green:
        sixths = 2 + (blue - red) / chroma
    else:
        sixths = 4 + (red - green) / chroma
    return sixths / 6, chroma * (1 + DARK) / (value + DARK), value


@kernel
def _count_colors(rgb: Floats, weights: Floats) -> Floats:
    """Shares each pixel among the 8 nearest bins, so that a slight tint moves little."""
    counts = np.zeros((COLORS, PARTS), np.float32)
    for pixel in range(len(weights)):
        hue, saturation, value = _hsv(rgb[0, pixel], rgb[1, pixel], rgb[2, pixel])
        hue, saturation, value = hue * HUES, saturation * (SATURATIONS - 1), value * (VALUES - 1)
        h, s, v = int(hue), min(int(saturation), SATURATIONS - 2), min(int(value), VALUES - 2)
        for corner in range(8):
            up_h, up_s, up_v = corner & 1, corner >> 1 & 1, corner >> 2
            share = np.float32(
                abs((1 - up_h + h - hue) * (1 - up_s + s - saturation) * (1 - up_v + v - value))
            )
            tint = 1 + (s + up_s - 1) * HUES + (h + up_h) % HUES if s + up_s else 0
            for part in range(PARTS):
                counts[tint * VALUES + v + up_v, part] += share * weights[pixel, part]
    return counts


@cache
def _bell(length: int) -> Floats:
    """1 in the middle of a side, falling to 0.08 at its ends."""
    offsets = np.linspace(-1, 1, length, dtype=np.float32)
    return np.square(1 - np.float32(0.72) * offsets * offsets)


def color_histograms(planes: Planes) -> list[Floats]:
    """The colors of the whole, the center, the edges, and the edges in the center."""
    whole = planes.visible
    center = whole * np.outer(_bell(whole.shape[0]), _bell(whole.shape[1]))
    busy = planes.edges.strength / (planes.edges.strength + BUSY)
    weights = np.stack([whole, center, whole * busy * busy, center * busy], axis=-1)
    rgb = (planes.rgb / np.where(whole > 0, whole, 1) + MID_GRAY).clip(0, 1)
    counts = _count_colors(rgb.reshape(3, -1), weights.reshape(whole.size, -1))
    return [root_shares(each) for each in counts.T.copy()]
