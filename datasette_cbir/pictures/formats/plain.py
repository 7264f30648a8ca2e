"""WebP, GIF and BMP, which Pillow reads as they are."""

from typing import IO, cast

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.WebPImagePlugin import WebPImageFile

from ..limits import CutShort, Source
from ..metadata import read_orientation
from ..tags import exif_directory
from .base import Opened, image_bytes, loader

RIFF_HEADER_BYTES = 8


def open_webp(source: Source, side: int | None) -> Opened:
    stated = int.from_bytes(source.start(RIFF_HEADER_BYTES)[4:], "little")
    if RIFF_HEADER_BYTES + stated > source.length:
        raise CutShort
    # libwebp keeps two canvases, and hands over a copy of one.
    return _open(WebPImageFile, source, copies=4)


def open_gif(source: Source, side: int | None) -> Opened:
    return _open(GifImageFile, source, copies=2)


def open_bmp(source: Source, side: int | None) -> Opened:
    return _open(BmpImageFile, source, copies=1)


def _open(reader: type[ImageFile], source: Source, copies: int) -> Opened:
    source.seek(0)
    try:
        image = reader(cast(IO[bytes], source))
    except (OSError, SyntaxError):
        # WebP's reader starts by reading the whole file. The others read only what they need.
        if reader is not WebPImageFile and source.tell() >= source.length:
            raise CutShort from None
        raise
    tags = exif_directory(image.info.get("exif"))
    orientation = read_orientation(tags, image.info.get("xmp"))
    peak = copies * image_bytes(image) + 2 * source.length
    return Opened(image.size, loader(image), image.size, peak, tags, orientation)
