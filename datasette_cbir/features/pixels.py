"""The views of one picture that features are computed from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..color import Colors
from ..errors import PictureError
from ..pictures import WORKING_SIDE, normalize

RgbGrid = NDArray[np.uint8]  # (height, width, 3)
Mask = NDArray[np.bool_]  # (height, width)
ImageLike = Image.Image | NDArray[np.uint8]

SMALL_SIDE = 192
VISIBLE_ALPHA = 128
HIDDEN_GRAY = 128


def split_alpha(image: Image.Image) -> tuple[RgbGrid, Mask]:
    """Colors, and where they are visible. Whatever was hidden becomes mid-gray."""
    values = np.array(image)
    if image.mode == "RGB":
        return values, np.ones(values.shape[:2], bool)
    rgb, visible = values[..., :3].copy(), values[..., 3] >= VISIBLE_ALPHA
    rgb[~visible] = HIDDEN_GRAY
    return rgb, visible


def as_image(image: ImageLike, side: int | None = WORKING_SIDE) -> Image.Image:
    """A Pillow image or an array of 8-bit gray, RGB or RGBA, as an upright sRGB image."""
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,), (4,)) or image.ndim < 2:
            raise PictureError("An array must hold uint8, as (h, w), (h, w, 3) or (h, w, 4)")
        if not image.size:
            raise PictureError("The array has no pixels")
        image = Image.fromarray(image)
    return normalize(image, side)


class Pixels:
    """One picture, reduced. Each view is made once, however many features ask for it."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image
        """Upright sRGB, in mode RGB or RGBA, at most 384 pixels a side."""

    @classmethod
    def of(cls, image: "ImageLike | Pixels") -> "Pixels":
        """The views of a Pillow image or an array, reduced as ingest reduces a file."""
        return image if isinstance(image, Pixels) else cls(as_image(image))

    @classmethod
    def of_visible(cls, image: "ImageLike | Pixels") -> "Pixels":
        """Like `of`, but a picture with nothing visible is an error."""
        pixels = cls.of(image)
        if not len(pixels.colors) or not len(pixels.all_colors):
            raise PictureError("The picture has no visible pixels")
        return pixels

    def _shrunk(self, resample: Image.Resampling) -> Image.Image:
        width, height = self.image.size
        scale = SMALL_SIDE / max(width, height)
        if scale >= 1:
            return self.image
        if scale == 0.5 and resample == Image.Resampling.BOX:
            return self.image.reduce(2)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        return self.image.resize(size, resample)

    @cached_property
    def small(self) -> Image.Image:
        """`image`, box-filtered to at most 192 pixels a side."""
        return self._shrunk(Image.Resampling.BOX)

    @cached_property
    def _small(self) -> tuple[RgbGrid, Mask]:
        return split_alpha(self.small)

    @property
    def rgb(self) -> RgbGrid:
        """(height, width, 3): the colors of `small`."""
        return self._small[0]

    @property
    def visible(self) -> Mask:
        """(height, width): where `rgb` is at least half opaque."""
        return self._small[1]

    @cached_property
    def colors(self) -> Colors:
        """(n, 3): the visible pixels of `rgb`. Empty when nothing is visible."""
        return self.rgb.reshape(-1, 3) if self.image.mode == "RGB" else self.rgb[self.visible]

    @cached_property
    def all_colors(self) -> Colors:
        """(n, 3): every visible pixel of `image`, with no color invented by mixing."""
        if self.image.mode == "RGB":
            return np.array(self.image).reshape(-1, 3)
        rgb, visible = split_alpha(self.image)
        return rgb[visible]

    @cached_property
    def sample(self) -> Colors:
        """(n, 3): evenly spread picks from `all_colors`, about as many as `colors` has."""
        if self.image.mode == "RGB":
            return np.array(self._shrunk(Image.Resampling.NEAREST)).reshape(-1, 3)
        return self.all_colors
