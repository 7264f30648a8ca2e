"""Features that are one color or one number, and their distances."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..color import luv, parse_color, to_hex
from ..errors import CbirError
from ..jit import inline_kernel, kernel
from .base import Measure, Rows, Scores
from .blobs import REFUSED

Planes = NDArray[np.float32]  # (3, rows) L*u*v*
Point = tuple[np.float32, np.float32, np.float32]

HEX_LENGTH = len("#rrggbb")
HASH = ord("#")
NOT_HEX = 256
DIGITS = np.array(
    [int(c, 16) if c in "0123456789abcdef" else NOT_HEX for c in map(chr, range(256))]
)


@lru_cache(maxsize=256)
def _canonical(text: str) -> bytes:
    return to_hex(parse_color(text)).encode()


def canonical(color: object) -> bytes:
    """Any way of writing a color, as `b"#rrggbb"`."""
    if not isinstance(color, str) or len(color) > 64:  # Not worth keeping in the cache.
        return to_hex(parse_color(color)).encode()
    return _canonical(color)


@kernel
def _point(text: bytes, at: int) -> Point:
    """L*u*v* of the `#rrggbb` at an offset, or NaN if something else is there."""
    red = 16 * DIGITS[text[at + 1]] + DIGITS[text[at + 2]]
    green = 16 * DIGITS[text[at + 3]] + DIGITS[text[at + 4]]
    blue = 16 * DIGITS[text[at + 5]] + DIGITS[text[at + 6]]
    if text[at] != HASH or max(red, green, blue) >= NOT_HEX:
        return np.float32(np.nan), np.float32(np.nan), np.float32(np.nan)
    lightness, u, v = luv(red, green, blue)
    return np.float32(lightness), np.float32(u), np.float32(v)


@inline_kernel
def _separation(a: Point, b: Point) -> float:
    return math.sqrt(
        np.float64(a[0] - b[0]) ** 2 + np.float64(a[1] - b[1]) ** 2 + np.float64(a[2] - b[2]) ** 2
    )


@kernel
def hex_distance(a: bytes, b: bytes) -> float:
    """The Euclidean distance in L*u*v* of two colors written `#rrggbb`, or `REFUSED`."""
    if len(a) != HEX_LENGTH or len(b) != HEX_LENGTH:
        return REFUSED
    distance = _separation(_point(a, 0), _point(b, 0))
    return REFUSED if math.isnan(distance) else distance


@kernel
def _planes(text: bytes) -> Planes:
    planes = np.empty((3, len(text) // HEX_LENGTH), np.float32)
    for row in range(planes.shape[1]):
        planes[0, row], planes[1, row], planes[2, row] = _point(text, row * HEX_LENGTH)
    return planes


@kernel
def _scan(planes: Planes, query: bytes) -> Scores:
    point, scores = _point(query, 0), np.empty(planes.shape[1])
    for row in range(len(scores)):
        scores[row] = _separation((planes[0, row], planes[1, row], planes[2, row]), point)
    return scores


def _pack_colors(values: Sequence[str]) -> Planes:
    if set(map(type, values)) == {str} and set(map(len, values)) == {HEX_LENGTH}:
        planes = _planes("".join(values).encode("ascii", "replace"))
        if not np.isnan(planes).any():
            return planes
    return _planes(b"".join(map(canonical, values)))


def _color_distances(planes: Planes, query: str, rows: Rows | None) -> Scores:
    return _scan(planes if rows is None else planes.take(rows, axis=1), canonical(query))


def _pack_numbers(values: Sequence[float]) -> Scores:
    if not set(map(type, values)) <= {int, float}:
        raise CbirError("A column of numbers holds a value that is not a number")
    return np.array(values, np.float64)


def _differences(numbers: Scores, query: float, rows: Rows | None) -> Scores:
    return np.abs((numbers if rows is None else numbers[rows]) - _pack_numbers([query])[0])


DOMINANT_DIST = Measure("dominant_dist({a}, {b})", False, _pack_colors, _color_distances)
AVERAGE_DIST = Measure("average_dist({a}, {b})", False, _pack_colors, _color_distances)
DIFFERENCE = Measure("cast(abs({a} - {b}) as real)", False, _pack_numbers, _differences)
