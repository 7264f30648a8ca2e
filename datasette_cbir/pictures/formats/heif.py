"""AVIF and HEIC, which share a container."""

import io
import math
import re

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
# The decoders' own planes, of up to 16 bits, and their RGB.
DECODER_BYTES_PER_PIXEL = 10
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
    orientation = read_orientation(exif_directory(image.info.get("exif")))
    start = EXIF_START.search(data) if has_exif else None
    tags = exif_directory(start and data[start.start(1) : start.end() + MAX_EXIF_BYTES])
    if items.codes:
        image.info |= coded_info(*items.codes, DEEP_AVIF_BIAS if items.bits > 8 else NO_BIAS)
    peak = _peak_bytes(image, source)
    return Opened(image.size, loader(image), image.size, peak, tags, orientation)


def open_heic(source: Source, side: int | None) -> Opened:
    """The decoder turns the picture itself. An embedded preview is used if it is large enough."""
    pillow_heif = import_extra("heic")
    _checked_items(source)
    image = pillow_heif.HeifImageFile(io.BytesIO(source.start()))
    size = image.size
    image.draft(None, fit(size, side))
    peak = _peak_bytes(image, source)
    return Opened(size, loader(image), image.size, peak, exif_directory(image.info.get("exif")))


def _peak_bytes(image: Image.Image, source: Source) -> int:
    return image_bytes(image) + DECODER_BYTES_PER_PIXEL * math.prod(image.size) + 2 * source.length


def _checked_items(source: Source) -> Items:
    items = read_items(source)
    for size in items.sizes:
        check_pixels(size, source.max_pixels)
    if sum(map(math.prod, items.sizes)) > MAX_PLANES * source.max_pixels:
        raise TooManyParts
    return items
