"""Turning and box-filtering, a strip at a time, so that a large scan is never copied whole."""

from dataclasses import dataclass

from PIL import Image
from PIL.Image import Resampling, Transpose

from .limits import Size
from .modes import STRIP_PIXELS, Box, in_mode, leveler, strips

Extent = tuple[float, float]

# In these modes a color weighs in an average as much as it shows.
PREMULTIPLIED = {"LA": "La", "RGBA": "RGBa"}


@dataclass(frozen=True)
class Turn:
    """How stored pixels become upright: rows swapped with columns, and then mirrored."""

    method: Transpose | None = None
    swap: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.swap else size

    def strip(self, image: Image.Image, box: Box) -> Image.Image:
        """The rows that `box` covers in the upright picture."""
        _, top, width, bottom = box
        if self.mirror_y:
            height = self.size(image.size)[1]
            top, bottom = height - bottom, height - top
        box = (top, 0, bottom, width) if self.swap else (0, top, width, bottom)
        part = image if box == (0, 0, *image.size) else image.crop(box)
        return part if self.method is None else part.transpose(self.method)


TURNS = {
    2: Turn(Transpose.FLIP_LEFT_RIGHT, mirror_x=True),
    3: Turn(Transpose.ROTATE_180, mirror_x=True, mirror_y=True),
    4: Turn(Transpose.FLIP_TOP_BOTTOM, mirror_y=True),
    5: Turn(Transpose.TRANSPOSE, swap=True),
    6: Turn(Transpose.ROTATE_270, swap=True, mirror_x=True),
    7: Turn(Transpose.TRANSVERSE, swap=True, mirror_x=True, mirror_y=True),
    8: Turn(Transpose.ROTATE_90, swap=True, mirror_y=True),
}


def turn_for(orientation: int) -> Turn:
    return TURNS.get(orientation) or Turn()


def fit(size: Extent, side: int | None) -> Size:
    """`size`, scaled down until its long side is at most `side`."""
    scale = min(1, side / max(size)) if side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink_bytes(size: Size, side: int | None) -> int:
    """The memory that shrinking and converting take, beyond the decoded picture."""
    width, height = fit(size, side)
    narrowed = max(width * size[1], height * size[0])
    return 4 * (narrowed + 3 * width * height + 8 * min(STRIP_PIXELS, size[0] * size[1]))


def shrink(image: Image.Image, turn: Turn, side: int | None, extent: Extent) -> Image.Image:
    """`image`, upright and within `side`, in mode L, LA, RGB, RGBA or CMYK. It may be `image`.

    `extent` is how much of `image` the picture fills: a JPEG decoded at an eighth of its size
    ends within its last row and column. Pixels are turned before they are averaged, so how they
    were stored makes no difference.
    """
    width, height = turn.size(image.size)
    across, down = extent[::-1] if turn.swap else extent
    left, top = (width - across) * turn.mirror_x, (height - down) * turn.mirror_y
    size = fit((across, down), side)
    level = leveler(image)
    narrowed = None
    for box in strips((width, height)):
        part = level(turn.strip(image, box))
        mode = part.mode
        if size != (width, height):
            part = in_mode(part, PREMULTIPLIED.get(mode, mode))
        part = _resize(part, (size[0], part.height), (left, 0, left + across, part.height))
        if part.height == height:
            narrowed = part
        else:
            narrowed = narrowed or Image.new(part.mode, (size[0], height))
            narrowed.paste(part, box[:2])
    assert narrowed is not None
    return in_mode(_resize(narrowed, size, (0, top, size[0], top + down)), mode)


def _resize(image: Image.Image, size: Size, box: tuple[float, float, float, float]) -> Image.Image:
    return image if image.size == size else image.resize(size, Resampling.BOX, box)
