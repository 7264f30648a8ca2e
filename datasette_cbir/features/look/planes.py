"""A picture as planes of numbers, with about the same area whatever its own."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...jit import kernel
from ..pixels import Pixels

Floats = NDArray[np.float32]

SIDE = 128  # Of a square picture.
MAX_ASPECT = 4
SIDE_STEP = 4  # Each side can be halved twice.
MID_GRAY = np.float32(0.5)
UNIT_LEVELS = np.arange(256, dtype=np.float32) / 255
RGB_TO_OPPONENT = np.array([[0.3, 0.55, 0.15], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
DIRECTIONS = 12  # In half a turn.
LEVEL = 0.001  # A weaker gradient points wherever rounding sends it.


class Edges(NamedTuple):
    """The gradient at each pixel, which is 0 on the picture's border."""

    strength: Floats  # (height, width)
    direction: NDArray[np.uint8]  # (height, width), below DIRECTIONS


@dataclass(frozen=True)
class Planes:
    """Colors are measured from mid-gray and scaled by visibility, so hidden ones add nothing."""

    rgb: Floats  # (3, height, width), -0.5 to 0.5
    visible: Floats  # (height, width), 0 to 1

    @classmethod
    def of(cls, pixels: Pixels) -> "Planes":
        """The box around the visible pixels, of which there must be some."""
        image = pixels.small if pixels.small.mode == "RGB" else Image.fromarray(pixels.rgb)
        if not pixels.visible.all():
            image.putalpha(Image.fromarray(pixels.visible))
            image = image.crop(image.getbbox())
        image = image.resize(_working_size(*image.size), Image.Resampling.BILINEAR)
        return cls(*_weighted(np.asarray(image)))

    def halved(self) -> "Planes":
        """The same picture at half the width and height."""
        return Planes(_halve(self.rgb), _halve(self.visible[None])[0])

    @cached_property
    def opponents(self) -> Floats:
        """(3, height, width): luma, red minus green, and yellow minus blue."""
        return multiply(RGB_TO_OPPONENT, self.rgb.reshape(3, -1)).reshape(self.rgb.shape)

    @cached_property
    def edges(self) -> Edges:
        """The gradient of luma."""
        return Edges(*_gradients(self.opponents[0]))


def _working_size(width: int, height: int) -> tuple[int, int]:
    stretch = math.sqrt(min(max(width / height, 1 / MAX_ASPECT), MAX_ASPECT))
    steps = SIDE / SIDE_STEP
    return SIDE_STEP * round(steps * stretch), SIDE_STEP * round(steps / stretch)


@kernel
def _halve(planes: Floats) -> Floats:
    count, height, width = planes.shape
    halved = np.empty((count, height // 2, width // 2), np.float32)
    for plane in range(count):
        for y in range(height // 2):
            upper, lower = planes[plane, 2 * y], planes[plane, 2 * y + 1]
            for x in range(width // 2):
                left, right = upper[2 * x] + lower[2 * x], upper[2 * x + 1] + lower[2 * x + 1]
                halved[plane, y, x] = (left + right) * np.float32(0.25)
    return halved


@kernel
def _weighted(pixels: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """The two fields of `Planes`, from RGB or RGBA."""
    height, width, bands = pixels.shape
    rgb, visible = np.empty((3, height, width), np.float32), np.ones((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            if bands == 4:
                visible[y, x] = UNIT_LEVELS[pixels[y, x, 3]]
            for band in range(3):
                rgb[band, y, x] = (UNIT_LEVELS[pixels[y, x, band]] - MID_GRAY) * visible[y, x]
    return rgb, visible


@kernel
def _gradients(luma: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    strength, direction = np.zeros(luma.shape, np.float32), np.zeros(luma.shape, np.uint8)
    for y in range(1, len(luma) - 1):
        above, row, below = luma[y - 1], luma[y], luma[y + 1]
        for x in range(len(row) - 2):
            across, down = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            length = np.sqrt(across * across + down * down)
            # Within 5 degrees of the arctangent, and the same on every processor.
            turn = abs(down) / (abs(across) + abs(down)) if length > LEVEL else np.float32(0)
            step = np.int32(turn * np.float32(DIRECTIONS / 2) + np.float32(0.5))
            strength[y, x + 1] = length
            direction[y, x + 1] = DIRECTIONS - step if step and across * down < 0 else step
    return strength, direction


@kernel
def multiply(left: Floats, right: Floats) -> Floats:
    """`left @ right` on one thread and in one order, neither of which BLAS promises."""
    product = np.zeros((len(left), right.shape[1]), np.float32)
    for row in range(len(left)):
        total = product[row]
        for inner in range(len(right)):
            factor, terms = left[row, inner], right[inner]
            for column in range(len(total)):
                total[column] += factor * terms[column]
    return product


@kernel
def root_shares(counts: Floats) -> Floats:
    """The square roots of a histogram's shares, so that no large bin drowns the rest."""
    total, roots = 0.0, np.zeros(len(counts), np.float32)
    for count in counts:
        total += count
    for i in range(len(counts) if total > 0 else 0):
        roots[i] = np.sqrt(counts[i] / np.float32(total))
    return roots
