"""JPEG, decoded at the smallest of its built-in scales that is large enough."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from ...errors import PictureError
from ..limits import CutShort, Damaged, Source, TooManyParts
from ..metadata import read_orientation
from ..shrink import fit
from ..tags import EXIF_PREFIX, exif_directory
from .base import Fed, Opened, image_bytes

START, END, START_OF_SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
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
NOISE = bytes(range(0xFF)) * 64
COEFFICIENTS = 64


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
    start = source.tell()

    def reader(ending: bytes) -> _Jpeg:
        image = _Jpeg(io.BytesIO(START + frames[0] + scan))
        blocks = _blocks(source, b"".join(for_decoder), start, ending)
        image.blocks = blocks if _is_one_scan(image, scan) else _with_few_scans(blocks)
        return image

    image = reader(LOOKAHEAD)
    # The parts of a profile each start with their number and the count of parts.
    parts = sorted(_payloads(found[APP2], ICC_PREFIX))
    profile = b"".join(part[2:] for part in parts) or None
    tags = exif_directory(b"".join(_payloads(found[APP1], EXIF_PREFIX)))
    orientation = read_orientation(tags, b"".join(_payloads(found[APP1], XMP_PREFIX)))

    size = image.size
    # Unless one scan holds everything, the decoder keeps each sample's coefficient, at full size.
    one_scan = _is_one_scan(image, scan)
    coefficients = 0 if one_scan else 2 * image.layers * image.width * image.height
    drafted = image.draft(None, fit(size, side))
    extent = drafted[1][2:] if drafted else None
    peak = image_bytes(image) + coefficients

    def load(image: _Jpeg) -> Image.Image:
        image.info["icc_profile"] = profile
        image.draft(None, fit(size, side))
        image.load()
        return image

    def decode() -> Image.Image:
        with suppress(CutShort):
            return load(image)
        # With several scans, the decoder gives nothing until it meets the end marker.
        source.seek(start - len(scan))
        if one_scan or not _has_every_scan(source.read(), image.layers) or _runs_on(reader):
            raise CutShort
        return load(reader(END))

    return Opened(size, decode, image.size, peak, tags, orientation, extent)


def _is_one_scan(image: _Jpeg, scan: bytes) -> bool:
    """Whether the first scan holds everything. The decoder then takes no other."""
    return "progressive" not in image.info and scan[4] == image.layers


def _with_few_scans(blocks: Iterator[bytes]) -> Iterator[bytes]:
    scans = 0
    for block in blocks:
        scans += block.count(START_OF_SCAN)
        if scans > MAX_SCANS:
            raise TooManyParts
        yield block


def _has_every_scan(scans: bytes, components: int) -> bool:
    """Whether the scans' headers promise the last bit of every coefficient."""
    finished: set[tuple[int, int]] = set()
    for header in re.finditer(START_OF_SCAN + rb"\0.[\1-\4]", scans, re.DOTALL):
        length = 2 * header[0][-1] + 3
        fields = scans[header.end() : header.end() + length]
        if len(fields) == length and not fields[-1] & 0x0F:
            band = range(fields[-3], fields[-2] + 1)
            finished.update((component, n) for component in fields[:-3:2] for n in band)
    return len(finished) == components * COEFFICIENTS


def _runs_on(reader: Callable[[bytes], _Jpeg]) -> bool:
    """Whether the last scan is cut short: only then does noise after it change the picture."""

    def digest(ending: bytes) -> bytes:
        image = reader(ending)
        image.draft(None, (max(1, image.width // 4), max(1, image.height // 4)))
        return hashlib.sha256(image.tobytes()).digest()

    return digest(END) != digest(NOISE + END)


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


def _blocks(source: Source, header: bytes, start: int, ending: bytes) -> Iterator[bytes]:
    yield header
    source.seek(start)
    while source.tell() < source.length:
        yield source.read(BLOCK_BYTES)
    yield ending
