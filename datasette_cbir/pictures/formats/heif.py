"""AVIF and HEIC, which share a container."""

import io
import math
import re
from types import SimpleNamespace
from typing import Any

from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from ..limits import Source, TooManyParts, check_pixels
from ..metadata import read_orientation
from ..shrink import fit
from ..spaces import NO_BIAS
from ..srgb import coded_info
from ..tags import exif_directory
from .base import Opened, image_bytes, import_extra, loader
from .boxes import Items, read_items

# Beside a picture there are its tiles, and perhaps alpha, depth and a gain map with theirs.
MAX_PLANES = 8
# libheif decodes a tile of up to this many pixels whatever size the file gave for it.
TRUSTED_TILE = 256 * 256
EXIF_ITEM = re.compile(rb"(infe\x02.{7}|infe\x03.{9})Exif", re.DOTALL)
EXIF_START = re.compile(rb"\0\0(II\*\0|MM\0\*)")
MAX_EXIF_BYTES = 1 << 20
# libavif reaches 8 bits by cutting the low bits off both chroma planes, which takes 3/8 of a level
# from each. This is that loss in R, G and B. HDR's steep curves would make a green cast of it.
DEEP_AVIF_BIAS = (-0.55, 0.28, -0.71)


def open_avif(source: Source, side: int | None) -> Opened:
    items = _checked_items(source)
    data = source.start()
    # Pillow fails on broken EXIF, so that item is given a type that means nothing. The
    # orientation that it then reports is the container's, which is the one that counts.
    hidden, has_exif = EXIF_ITEM.subn(rb"\1skip", data)
    image = AvifImageFile(io.BytesIO(hidden))
    _limit_frames(image, source.max_pixels * MAX_PLANES // max(MAX_PLANES, len(items.sizes)))
    orientation = read_orientation(exif_directory(image.info.get("exif")))
    start = EXIF_START.search(data) if has_exif else None
    tags = exif_directory(start and data[start.start(1) : start.end() + MAX_EXIF_BYTES])
    if items.codes:
        image.info |= coded_info(*items.codes, DEEP_AVIF_BIAS if items.bits > 8 else NO_BIAS)
    peak = _peak_bytes(image, items, source)
    return Opened(image.size, loader(image), image.size, peak, tags, orientation)


def open_heic(source: Source, side: int | None) -> Opened:
    """The decoder turns the picture itself. An embedded preview is used if it is large enough."""
    pillow_heif = import_extra("heic")
    items = _checked_items(source)
    image = pillow_heif.HeifImageFile(io.BytesIO(source.start()))
    size = image.size
    if items.codes:  # pillow-heif leaves them out when there is a profile too.
        image.info |= coded_info(*items.codes)
    image.draft(None, fit(size, side))
    peak = _peak_bytes(image, items, source)
    return Opened(size, loader(image), image.size, peak, exif_directory(image.info.get("exif")))


def _limit_frames(image: Any, max_pixels: int) -> None:
    """An AV1 frame has a size of its own, which Pillow would hold to its process-wide limit."""
    get_frame = image._decoder.get_frame
    image._decoder = SimpleNamespace(get_frame=lambda index, _: get_frame(index, max_pixels))


def _peak_bytes(image: Image.Image, items: Items, source: Source) -> int:
    """Pillow's image, and the decoder's own RGB and planes."""
    planes = len(image.getbands()) * math.ceil(items.bits / 8) * math.prod(image.size)
    return 2 * image_bytes(image) + planes + 2 * source.length


def _checked_items(source: Source) -> Items:
    items = read_items(source)
    for size in items.sizes:
        check_pixels(size, source.max_pixels)
    work = sum(max(TRUSTED_TILE, math.prod(size)) for size in items.sizes)
    if work > MAX_PLANES * max(TRUSTED_TILE, source.max_pixels):
        raise TooManyParts
    return items
