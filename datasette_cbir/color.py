"""Colors as users write them, and the spaces in which they are compared (sRGB, D65)."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor

from .errors import CbirError
from .jit import inline_kernel, kernel

Rgb = tuple[int, int, int]
Colors = NDArray[np.uint8]  # (n, 3) sRGB
Points = NDArray[np.float64]  # (n, 3) in L*u*v*

RGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
WHITE_X, WHITE_Y, WHITE_Z = RGB_TO_XYZ.sum(axis=1)
WHITE_U = 4 * WHITE_X / (WHITE_X + 15 * WHITE_Y + 3 * WHITE_Z)
WHITE_V = 9 * WHITE_Y / (WHITE_X + 15 * WHITE_Y + 3 * WHITE_Z)
CIE_EPSILON, CIE_KAPPA = 216 / 24389, 24389 / 27

HEX_COLOR = re.compile(r"#?([0-9a-f]{3}|[0-9a-f]{6})")


def linear_light(signal: NDArray[np.floating]) -> NDArray[np.float64]:
    """The light that sRGB values from 0 to 1 stand for."""
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


LINEAR = linear_light(np.arange(256) / 255)


def parse_color(text: object) -> Rgb:
    """A CSS color name, or 3 or 6 hex digits with or without `#`."""
    name = text.strip().lower() if isinstance(text, str) else ""
    if digits := HEX_COLOR.fullmatch(name):
        name = "#" + digits[1]
    elif name not in ImageColor.colormap:
        shown = repr(text[:40]) if isinstance(text, str) else f"A {type(text).__name__} value"
        raise CbirError(f"{shown} is not a color: give a CSS name, or 3 or 6 hex digits")
    red, green, blue = ImageColor.getrgb(name)[:3]
    return red, green, blue


def to_hex(rgb: ArrayLike) -> str:
    """`#rrggbb`."""
    return "#" + np.asarray(rgb, np.uint8).tobytes().hex()


@inline_kernel
def _xyz(red: int, green: int, blue: int) -> tuple[float, float, float]:
    r, g, b = LINEAR[red], LINEAR[green], LINEAR[blue]
    return (
        RGB_TO_XYZ[0, 0] * r + RGB_TO_XYZ[0, 1] * g + RGB_TO_XYZ[0, 2] * b,
        RGB_TO_XYZ[1, 0] * r + RGB_TO_XYZ[1, 1] * g + RGB_TO_XYZ[1, 2] * b,
        RGB_TO_XYZ[2, 0] * r + RGB_TO_XYZ[2, 1] * g + RGB_TO_XYZ[2, 2] * b,
    )


def _compress_exactly(ratio: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(ratio > CIE_EPSILON, np.cbrt(ratio), (CIE_KAPPA * ratio + 16) / 116)


# Interpolating the CIE cube root is ten times as fast as taking it, and within 0.0002 of L*.
COMPRESS_STEPS = 8192
COMPRESSED = _compress_exactly(np.arange(COMPRESS_STEPS + 2) / COMPRESS_STEPS)


@inline_kernel
def _compress(ratio: float) -> float:
    position = ratio * COMPRESS_STEPS
    step = np.uint32(position)
    return COMPRESSED[step] + (position - step) * (COMPRESSED[step + 1] - COMPRESSED[step])


@kernel
def luv(red: int, green: int, blue: int) -> tuple[float, float, float]:
    """CIE L*u*v* of one 8-bit sRGB color, for use inside kernels."""
    x, y, z = _xyz(red, green, blue)
    if y == 0:
        return 0.0, 0.0, 0.0
    lightness = 116 * _compress(y) - 16
    scale = 1 / (x + 15 * y + 3 * z)
    return (
        lightness,
        13 * lightness * (4 * x * scale - WHITE_U),
        13 * lightness * (9 * y * scale - WHITE_V),
    )


@kernel
def _convert(colors: Colors) -> Points:
    points = np.empty((len(colors), 3))
    for i in range(len(colors)):
        r, g, b = colors[i, 0], colors[i, 1], colors[i, 2]
        points[i, 0], points[i, 1], points[i, 2] = luv(r, g, b)
    return points


def rgb_to_luv(colors: ArrayLike) -> Points:
    """(n, 3) 8-bit sRGB colors in CIE L*u*v*."""
    return _convert(np.array(colors, np.uint8).reshape(-1, 3))


XYZ_TO_RGB = np.linalg.inv(RGB_TO_XYZ)
# Halfway, on the sRGB curve, between each 8-bit level and the next.
LEVEL_EDGES = linear_light((np.arange(255) + 0.5) / 255)


@kernel
def _linear_from_luv(points: Points) -> Points:
    linear = np.zeros((len(points), 3))
    for i in range(len(points)):
        lightness = points[i, 0]
        if lightness <= 0:
            continue
        u = points[i, 1] / (13 * lightness) + WHITE_U
        v = max(points[i, 2] / (13 * lightness) + WHITE_V, 1e-6)
        y = ((lightness + 16) / 116) ** 3 if lightness > 8 else lightness / CIE_KAPPA
        x, z = y * 9 * u / (4 * v), y * (12 - 3 * u - 20 * v) / (4 * v)
        for c in range(3):
            linear[i, c] = XYZ_TO_RGB[c, 0] * x + XYZ_TO_RGB[c, 1] * y + XYZ_TO_RGB[c, 2] * z
    return linear


def luv_to_rgb(points: ArrayLike) -> Colors:
    """The 8-bit sRGB colors of (n, 3) L*u*v* points, clipped to the gamut."""
    linear = _linear_from_luv(np.array(points, np.float64).reshape(-1, 3))
    return LEVEL_EDGES.searchsorted(linear).astype(np.uint8)
