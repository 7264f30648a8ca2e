"""A file's bytes, or a Pillow image, to an upright sRGB image of a given size."""

import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import Base

from ..errors import CbirError, PictureError, PictureTooLarge
from .formats import identify
from .limits import MAX_PIXELS, CutShort, Source, TooManyParts, check_pixels
from .metadata import Metadata, read_metadata
from .scope import own_limits
from .shrink import shrink, shrink_bytes, turn_for
from .srgb import to_srgb
from .tags import exif_directory

WORKING_SIDE = 384


@dataclass(frozen=True)
class Picture(Metadata):
    image: Image.Image
    """Upright sRGB with no metadata, in mode RGB, or RGBA if it has transparency."""
    width: int
    """Of the original, upright."""
    height: int
    format: str


def read_picture(
    source: bytes | BinaryIO,
    *,
    side: int | None = WORKING_SIDE,
    max_pixels: int = MAX_PIXELS,
    reserve: Callable[[int], AbstractContextManager[Any]] | None = None,
) -> Picture:
    """Decode a file's first picture, with a long side of at most `side` (None for full size).

    `reserve` is given the estimated peak memory in bytes, and is held while decoding.
    Raises PictureError, PictureTooLarge or MissingExtra.
    """
    file = Source(source, max_pixels)
    kind = identify(file)
    with _decoding(kind.name, max_pixels):
        opened = kind.open(file, side)
        check_pixels(opened.size, max_pixels)
        metadata = read_metadata(opened.tags)
    turn = turn_for(opened.orientation)
    peak = opened.peak_bytes + shrink_bytes(opened.decoded_size, side)
    with reserve(peak) if reserve else nullcontext(), _decoding(kind.name, max_pixels):
        decoded = opened.decode()
        try:
            small = shrink(decoded, turn, side, opened.extent or decoded.size)
            image = _bare(to_srgb(small, decoded.info, opened.tags), decoded)
        finally:
            # Free the pixels before the reservation ends, and leave the caller's stream open.
            Image.Image.close(decoded)
    return Picture(image, *turn.size(opened.size), kind.name, **vars(metadata))


def normalize(image: Image.Image, side: int | None = WORKING_SIDE) -> Image.Image:
    """A Pillow image as `read_picture` would give it. One that is so already is returned itself."""
    if not image.width or not image.height:
        raise PictureError("The picture has no pixels")
    plain = type(image) is Image.Image and image.mode == "RGB" and not image.info
    if plain and (not side or max(image.size) <= side):
        return image
    with _decoding(image.format or "picture", max(MAX_PIXELS, image.width * image.height)):
        image.load()  # This turns a TIFF, and drops its tag.
        small = shrink(image, turn_for(_orientation(image)), side, image.size)
        return _bare(to_srgb(small, image.info, exif_directory(image.info.get("exif"))), image)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Base.Orientation, 1))
    except Exception:  # Broken EXIF raises errors of many kinds.
        return 1


def _bare(image: Image.Image, original: Image.Image) -> Image.Image:
    """`image` without metadata, and apart from the image that it was made from."""
    if image is original:
        image = image.copy()
    image.info = {}
    return image


@contextmanager
def _decoding(name: str, max_pixels: int) -> Iterator[None]:
    """Decoders raise errors of every kind, whose text may hold a path. Ours name the cause."""
    try:
        with own_limits(max_pixels):
            yield
    except (CbirError, MemoryError):
        raise
    except CutShort:
        raise PictureError(f"The {name} data is cut short") from None
    except TooManyParts:
        raise PictureTooLarge(f"The {name} data has too many parts") from None
    except Exception as error:
        # Only the system's errors have a number. EINVAL is a seek to where the file pointed.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise PictureError(f"The {name} data is damaged, or of an unsupported kind") from error
