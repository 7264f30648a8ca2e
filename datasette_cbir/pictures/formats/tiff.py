"""The first page of a TIFF or BigTIFF."""

import math

from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import TiffImageFile

from ..limits import CutShort, Damaged, Size, Source, TooManyParts, check_pixels
from ..metadata import read_orientation
from ..tags import TEXT_TYPES, Directory, first_directory
from .base import Opened, image_bytes, loader

UNCOMPRESSED, WHITE_IS_ZERO = 1, 0
MAX_SAMPLES = 8
# Pillow makes an object of every strip, tile and number in a tag.
SPARE_VALUES = 1 << 16
PIXELS_PER_VALUE = 256
# Tiles reach past the picture's edges, and are decoded whole.
MAX_OVERHANG = 4


class _Tiff(TiffImageFile):
    """Leaves the pixels as they are stored. Pillow would turn them, in a second full-size copy."""

    def getexif(self) -> Image.Exif:
        return Image.Exif()

    def load_end(self) -> None:
        pass


def open_tiff(source: Source, side: int | None) -> Opened:
    tags = first_directory(source.stream)
    if tags.cut_short:
        raise CutShort
    size = tags.integer(Base.ImageWidth), tags.integer(Base.ImageLength)
    check_pixels(size, source.max_pixels)
    block = _block_size(tags, size)
    _check_blocks(source, tags, size, block)
    source.seek(0)
    image = _Tiff(source.stream)
    bits = tags.integer(Base.BitsPerSample, 1)
    if image.mode.startswith("I;16"):
        # Pillow neither scales 12 bits to 16, nor inverts samples this deep.
        inverted = tags.integer(Base.PhotometricInterpretation, 1) == WHITE_IS_ZERO
        image.info["levels"] = (2**bits - 1, 0) if inverted else (0, 2**bits - 1)
    peak = image_bytes(image)
    if _is_compressed(tags):
        pixel_bytes = max(4, tags.integer(Base.SamplesPerPixel, 1) * bits // 8)
        peak += source.length + math.prod(block) * pixel_bytes
    elif len(image.tile) > 1:
        peak += 2 * source.length // len(image.tile)  # Pillow reads a strip at once.
    orientation = read_orientation(tags, image.info.get("xmp"))
    return Opened(image.size, loader(image), image.size, peak, tags, orientation)


def _block_size(tags: Directory, size: Size) -> Size:
    if tags.count(Base.TileWidth):
        return tags.integer(Base.TileWidth), tags.integer(Base.TileLength)
    return size[0], min(size[1], tags.integer(Base.RowsPerStrip) or size[1])


def _check_blocks(source: Source, tags: Directory, size: Size, block: Size) -> None:
    """See that the strips or tiles are all there, and ask for no more work than the picture."""
    if min(*size, *block) <= 0:
        raise Damaged
    blocks = math.ceil(size[0] / block[0]) * math.ceil(size[1] / block[1])
    most_values = max(count for kind, count, _ in tags.entries.values() if kind not in TEXT_TYPES)
    if (
        max(blocks, most_values) > SPARE_VALUES + source.max_pixels // PIXELS_PER_VALUE
        or blocks * math.prod(block) > MAX_OVERHANG * source.max_pixels
    ):
        raise TooManyParts
    for offsets, lengths in (
        (Base.StripOffsets, Base.StripByteCounts),
        (Base.TileOffsets, Base.TileByteCounts),
    ):
        if not (count := tags.count(offsets)):
            continue
        if not blocks <= count <= blocks * MAX_SAMPLES:
            raise Damaged
        starts = tags.integers(offsets, count)
        ends = map(sum, zip(starts, tags.integers(lengths, count), strict=False))
        if not starts or min(max(ends, default=0), _plain_end(tags, size, starts)) > source.length:
            raise CutShort


def _plain_end(tags: Directory, size: Size, starts: list[int]) -> float:
    """Where uncompressed pixels must end. Some writers overstate the last strip's length."""
    if _is_compressed(tags):
        return math.inf
    bits = tags.integer(Base.SamplesPerPixel, 1) * tags.integer(Base.BitsPerSample, 1)
    return min(starts) + math.ceil(size[0] * bits / 8) * size[1]


def _is_compressed(tags: Directory) -> bool:
    return tags.integer(Base.Compression, UNCOMPRESSED) != UNCOMPRESSED
