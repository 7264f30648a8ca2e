"""Bytes to upright sRGB pixels."""

import io
from dataclasses import dataclass

from PIL import Image, ImageOps

WORKING_SIDE = 384


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    width: int
    height: int
    format: str
    taken_at: str | None = None
    camera_make: str | None = None
    camera_model: str | None = None
    latitude: float | None = None
    longitude: float | None = None


def normalize(image: Image.Image, side: int | None = WORKING_SIDE) -> Image.Image:
    image = ImageOps.exif_transpose(image).convert("RGBA" if image.has_transparency_data else "RGB")
    if side and max(image.size) > side:
        scale = side / max(image.size)
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        image = image.resize(size, Image.Resampling.BOX)
    return image


def read_picture(source: bytes, *, side: int | None = WORKING_SIDE, max_pixels: int = 0) -> Picture:
    image = Image.open(io.BytesIO(source))
    width, height = image.size
    if side:
        image.draft(None, (side, side))
    return Picture(normalize(image, side), width, height, image.format or "")


def thumbnail(image: Image.Image) -> bytes:
    normalize(image, 256).save(buffer := io.BytesIO(), "WEBP", method=0)
    return buffer.getvalue()
