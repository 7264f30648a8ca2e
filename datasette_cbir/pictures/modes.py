"""Any of Pillow's modes to one with 8 bits a channel that can be averaged."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PIL import Image

from .limits import Size

STRIP_PIXELS = 1 << 20
# Floats and 32-bit integers state no range. White is the first of these that the values fit
# under; floats may overshoot 1.
WHITES = ((2, 1), (255, 255), (65535, 65535))

Box = tuple[int, int, int, int]
Step = Callable[[Image.Image], Image.Image]


def strips(size: Size) -> Iterator[Box]:
    """Bands of rows, small enough that a copy of one does not matter."""
    width, height = size
    rows = max(1, STRIP_PIXELS // width)
    return ((0, top, width, min(top + rows, height)) for top in range(0, height, rows))


def leveler(image: Image.Image) -> Step:
    """What turns any part of `image` into L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        return partial(_scale_gray, levels=image.info.get("levels") or (0, _white(image)))
    if image.mode == "CMYK":
        return partial(in_mode, mode="CMYK")
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return partial(in_mode, mode=mode + "A" if image.has_transparency_data else mode)


def in_mode(image: Image.Image, mode: str) -> Image.Image:
    """As `convert`, without the copy when there is nothing to do."""
    return image if image.mode == mode else image.convert(mode)


def _white(image: Image.Image) -> float:
    if image.mode.startswith("I;16"):
        return 65535
    parts = (np.asarray(image.crop(box)) for box in strips(image.size))
    brightest = max(float(part.max(initial=0, where=np.isfinite(part))) for part in parts)
    return next((white for most, white in WHITES if brightest <= most), brightest)


def _scale_gray(image: Image.Image, levels: tuple[float, float]) -> Image.Image:
    black, white = levels
    values = np.asarray(image)
    with np.errstate(invalid="ignore"):
        inside = np.fmin(np.fmax(values.astype(np.float32), min(levels)), max(levels))
    gray = Image.fromarray(np.rint((inside - black) * (255 / (white - black))).astype(np.uint8))
    if "transparency" in image.info:
        gray.putalpha(Image.fromarray(values != image.info["transparency"]))
    return gray
