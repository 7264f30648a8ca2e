"""PNG. Of an animation, the still picture is read."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from ..limits import CutShort, Damaged, Source, check_pixels
from ..metadata import read_orientation
from ..srgb import MAX_PROFILE_BYTES, coded_info
from ..tags import exif_directory
from .base import Fed, Opened, image_bytes

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHUNK_HEADER = struct.Struct(">I4s")
CHECKSUM_BYTES = 4
BLOCK_BYTES = 1 << 14  # which can unpack to a thousand times as much
RGB_16 = b"\x10\x02"  # bit depth and color type
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by color type
FOR_PILLOW = (b"IHDR", b"PLTE", b"tRNS", b"gAMA", b"cHRM", b"sRGB")
FOR_US = (b"iCCP", b"cICP", b"eXIf")
LENGTHS = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4}
# Before there was an eXIf chunk, ImageMagick and exiv2 wrote EXIF as packed hexadecimal text.
EXIF_TEXT = (b"Raw profile type exif\0", b"Raw profile type APP1\0")


class _Png(Fed, PngImageFile):
    pass


def open_png(source: Source, side: int | None) -> Opened:
    chunks: dict[bytes, bytes] = {}
    pixels: list[tuple[int, int]] = []
    for kind, length in _chunks(source):
        if kind == b"IDAT":
            pixels.append((source.tell(), length))
        elif kind == b"zTXt" and length <= MAX_PROFILE_BYTES:
            if (text := source.read(length)).startswith(EXIF_TEXT):
                chunks[kind] = text
        elif kind in FOR_PILLOW + FOR_US and length == LENGTHS.get(kind, length):
            chunks.setdefault(kind, source.read(min(length, MAX_PROFILE_BYTES)))
        if kind == b"IHDR":
            check_pixels(struct.unpack_from(">II", chunks[kind]), source.max_pixels)

    header = b"".join(_chunk(kind, chunks[kind]) for kind in FOR_PILLOW if kind in chunks)
    image = _Png(io.BytesIO(SIGNATURE + header + _chunk(b"IDAT", b"")))
    if image.mode == "P" and b"PLTE" not in chunks:
        raise Damaged
    image.blocks = _blocks(source, pixels)
    if codes := chunks.get(b"cICP"):
        image.info |= coded_info(codes[0], codes[1])
    elif b"iCCP" in chunks:
        image.info["icc_profile"] = _unpack(chunks[b"iCCP"])
    if "transparency" in image.info and chunks[b"IHDR"][8:10] == RGB_16:
        # Pillow keeps the high byte of each sample, but all of the transparent color.
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    tags = exif_directory(chunks.get(b"eXIf") or _exif_text(chunks.get(b"zTXt", b"")))

    def decode() -> Image.Image:
        image.load()
        _check_rows(image, chunks[b"IHDR"], _blocks(source, pixels))
        return image

    return Opened(image.size, decode, image.size, image_bytes(image), tags, read_orientation(tags))


def _check_rows(image: Image.Image, header: bytes, blocks: Iterator[bytes]) -> None:
    """Pillow leaves rows at zero if the packed data ends early, so such an ending is counted."""
    if any(image.crop((0, image.height - 1, *image.size)).tobytes()):
        return
    bits = header[8] * CHANNELS[header[9]]
    missing = image.height * (1 + math.ceil(image.width * bits / 8))
    unpacker = zlib.decompressobj()
    for block in blocks:
        missing -= len(unpacker.decompress(block, missing))
        if not missing:
            return
        if unpacker.eof:
            break
    raise CutShort


def _chunks(source: Source) -> Iterator[tuple[bytes, int]]:
    """Each chunk's type and length, with the source at its data. EXIF may follow the pixels."""
    position, has_pixels = len(SIGNATURE), False
    while position + CHUNK_HEADER.size < source.length:
        source.seek(position)
        length, kind = CHUNK_HEADER.unpack(source.take(CHUNK_HEADER.size))
        if kind == b"IEND" or not kind.isalpha():
            return
        position += CHUNK_HEADER.size + length + CHECKSUM_BYTES
        has_pixels |= kind == b"IDAT"
        if position > source.length and not has_pixels:
            break
        yield kind, length
    if not has_pixels:
        raise CutShort


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = zlib.crc32(kind + data).to_bytes(CHECKSUM_BYTES)
    return CHUNK_HEADER.pack(len(data), kind) + data + checksum


def _blocks(source: Source, pixels: list[tuple[int, int]]) -> Iterator[bytes]:
    for start, length in pixels:
        source.seek(start)
        for done in range(0, length, BLOCK_BYTES):
            yield source.read(min(BLOCK_BYTES, length - done))


def _unpack(chunk: bytes) -> bytes:
    """The data after a chunk's name and compression method. It is empty if it is broken."""
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], MAX_PROFILE_BYTES)
    return b""


def _exif_text(chunk: bytes) -> bytes:
    with suppress(ValueError):
        _name, _length, digits = _unpack(chunk).split(maxsplit=2)
        return bytes.fromhex(digits.decode())
    return b""
