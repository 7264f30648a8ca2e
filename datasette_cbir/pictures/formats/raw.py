"""Camera RAW, through the preview that the camera made of it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from PIL import Image
from PIL.ExifTags import Base

from ..limits import CutShort, Damaged, Size, Source, check_pixels
from ..tags import Directory, first_directory
from .base import Opened, image_bytes, import_extra
from .jpeg import open_jpeg

SUFFIXES = (
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
)
SIGNATURE = (
    rb"II\*\0....(CR\x02|IIII)|II....HEAPCCDR|....ftypcrx "  # Canon and Phase One
    rb"|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|\0MRM"  # Olympus, Panasonic, Fujifilm and Minolta
)

# The others are TIFF files, which these give away.
SENSOR_TAGS = (Base.DNGVersion, Base.CFARepeatPatternDim)
SENSOR_PHOTOMETRICS = (32803, 34892)
SENSOR_COMPRESSIONS = (262, 32767, 32769, 32770, 32772, 34713, 65000, 65535)
REDUCED = 1

ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's
MIN_PREVIEW_SIDE = 384
SRGB_CURVE = (2.4, 12.92)
DEVELOPING_BYTES_PER_PIXEL = 24


def holds_sensor_data(source: Source) -> bool:
    """Whether a TIFF file is RAW. Its first page is then at most a small preview."""
    first = first_directory(source.stream)
    children = [first.at(offset) for offset in first.integers(Base.SubIFDs)]
    if children and first.integer(Base.NewSubfileType) == REDUCED:
        return True
    return any(map(_is_sensor_data, [first, first.at(first.next_offset), *children]))


def _is_sensor_data(tags: Directory) -> bool:
    return (
        any(map(tags.count, SENSOR_TAGS))
        or tags.integer(Base.PhotometricInterpretation) in SENSOR_PHOTOMETRICS
        or tags.integer(Base.Compression) in SENSOR_COMPRESSIONS
    )


def open_raw(source: Source, side: int | None) -> Opened:
    rawpy = import_extra("raw")
    tags = first_directory(source.stream)
    with _libraw(rawpy, source) as raw:
        sizes = raw.sizes
        size = sizes.width, sizes.height
        check_pixels((sizes.raw_width, sizes.raw_height), source.max_pixels)
        opened = None
        with suppress(rawpy.LibRawError, NotImplementedError, CutShort, Damaged):
            opened = _open_preview(raw.extract_thumb().data, source, side, tags)
    if opened is None or max(opened.size) < min(MIN_PREVIEW_SIDE, max(size)):
        opened = _open_sensor_data(rawpy, source, size, side, tags)
    return replace(opened, size=size, orientation=ORIENTATIONS[sizes.flip & 7])


@contextmanager
def _libraw(rawpy: Any, source: Source) -> Iterator[Any]:
    try:
        with rawpy.imread(io.BytesIO(source.start())) as raw:
            yield raw
    except rawpy.LibRawIOError:
        raise CutShort from None


def _as_image(samples: Any) -> Image.Image:
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def _open_preview(data: Any, source: Source, side: int | None, tags: Directory) -> Opened:
    if isinstance(data, bytes):
        opened = open_jpeg(Source(data, source.max_pixels), side)
        return replace(opened, tags=tags or opened.tags)
    image = _as_image(data)
    return Opened(image.size, lambda: image, image.size, image_bytes(image), tags)


def _open_sensor_data(
    rawpy: Any, source: Source, size: Size, side: int | None, tags: Directory
) -> Opened:
    """For a file with no preview worth the name: LibRaw's rendering, in sRGB."""
    half = side is not None and 2 * side <= max(size)

    def develop() -> Image.Image:
        with _libraw(rawpy, source) as raw:
            rgb = raw.postprocess(half_size=half, use_camera_wb=True, user_flip=0, gamma=SRGB_CURVE)
        image = _as_image(rgb)
        image.info["srgb"] = 0  # EXIF's color space is only that of the camera's own rendering.
        return image

    peak = source.length + DEVELOPING_BYTES_PER_PIXEL * size[0] * size[1]
    return Opened(size, develop, size, peak, tags)
