"""JPEG, decoded at the smallest of its built-in scales that is large enough."""

import io
from collections import defaultdict
from collections.abc import Iterator

from PIL.JpegImagePlugin import JpegImageFile

from ...errors import PictureError
from ..limits import Damaged, Source, TooManyParts
from ..metadata import read_orientation
from ..shrink import fit
from ..tags import EXIF_PREFIX, exif_directory
from .base import Fed, Opened, image_bytes, loader

START, START_OF_SCAN = b"\xff\xd8", b"\xff\xda"
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
WITHOUT_LENGTH = {0x00, 0x01, *range(0xD0, 0xDA)}
SCAN, APP1, APP2 = 0xDA, 0xE1, 0xE2
# All but JFIF's and Adobe's segments, which tell the decoder how color is stored.
METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
ICC_PREFIX, XMP_PREFIX = b"ICC_PROFILE\0", b"http://ns.adobe.com/xap/1.0/\0"

BLOCK_BYTES = 1 << 16
# Each scan is a pass over the whole picture, and takes only a few bytes to ask for.
MAX_SCANS = 100
# The decoder reads a little ahead. These let it finish a whole picture that lacks its end marker.
LOOKAHEAD = bytes(16)


class _Jpeg(Fed, JpegImageFile):
    pass


def open_jpeg(source: Source, side: int | None) -> Opened:
    found: dict[int, list[bytes]] = defaultdict(list)
    for_decoder = [START]
    for marker, segment in _segments(source):
        found[marker].append(segment)
        if marker not in METADATA:
            for_decoder.append(segment)
    frames = [segment for marker in FRAMES & found.keys() for segment in found[marker]]
    if len(frames) != 1:
        raise Damaged
    if (bits := frames[0][4]) != 8:
        raise PictureError(f"JPEG with {bits} bits a sample is not supported")
    scan = found[SCAN][0]
    image = _Jpeg(io.BytesIO(START + frames[0] + scan))
    image.blocks = _blocks(source, b"".join(for_decoder))
    # The parts of a profile each start with their number and the count of parts.
    parts = sorted(_payloads(found[APP2], ICC_PREFIX))
    image.info["icc_profile"] = b"".join(part[2:] for part in parts) or None
    tags = exif_directory(b"".join(_payloads(found[APP1], EXIF_PREFIX)))
    orientation = read_orientation(tags, b"".join(_payloads(found[APP1], XMP_PREFIX)))

    size = image.size
    # Unless one scan holds everything, the decoder keeps each sample's coefficient, at full size.
    one_scan = "progressive" not in image.info and scan[4] == image.layers
    coefficients = 0 if one_scan else 2 * image.layers * image.width * image.height
    drafted = image.draft(None, fit(size, side))
    extent = drafted[1][2:] if drafted else None
    peak = image_bytes(image) + coefficients
    return Opened(size, loader(image), image.size, peak, tags, orientation, extent)


def _segments(source: Source) -> Iterator[tuple[int, bytes]]:
    """Each segment with its marker and length, up to the first scan's. Stray bytes are skipped."""
    source.seek(len(START))
    previous = marker = 0
    while True:
        previous, marker = marker, source.take(1)[0]
        if previous != 0xFF or marker == 0xFF or marker in WITHOUT_LENGTH:
            continue
        length = source.take(2)
        payload = source.take(max(0, int.from_bytes(length) - len(length)))
        yield marker, bytes((0xFF, marker)) + length + payload
        if marker == SCAN:
            return


def _payloads(segments: list[bytes], prefix: bytes) -> list[bytes]:
    return [segment[4 + len(prefix) :] for segment in segments if segment.startswith(prefix, 4)]


def _blocks(source: Source, header: bytes) -> Iterator[bytes]:
    yield header
    scans = 0
    while source.tell() < source.length:
        block = source.read(BLOCK_BYTES)
        scans += block.count(START_OF_SCAN)
        if scans > MAX_SCANS:
            raise TooManyParts
        yield block
    yield LOOKAHEAD
