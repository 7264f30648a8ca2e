"""What AVIF and HEIC files say of their items, which the decoders do not pass on."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ..limits import CutShort, Damaged, Size, Source, TooManyParts

BOX_HEADER = struct.Struct(">I4s")
FULL_BOX_BYTES = 4  # a version and flags
MAX_META_BYTES = 1 << 22
MAX_BOXES = 1 << 15
MAX_ASSOCIATIONS = 1 << 17

Box = tuple[bytes, bytes]  # type and contents


@dataclass(frozen=True)
class Items:
    sizes: list[Size]
    """Of every picture, tile and plane."""
    codes: tuple[int, int] | None
    """The primaries and transfer of the primary picture."""
    bits: int
    """Of the primary picture's samples."""


def read_items(source: Source) -> Items:
    meta = dict(_boxes(_meta(source)[FULL_BOX_BYTES:]))
    groups = dict(_boxes(meta.get(b"iprp", b"")))
    properties = [(b"", b""), *_boxes(groups.get(b"ipco", b""))]  # They are numbered from 1.
    primary = int.from_bytes(meta.get(b"pitm", b"")[FULL_BOX_BYTES:])
    sizes, codes, bits = [], None, 8
    for item, index in islice(_associations(groups.get(b"ipma", bytes(8))), MAX_ASSOCIATIONS):
        kind, contents = properties[index]
        if kind == b"ispe":
            sizes.append(struct.unpack_from(">II", contents, FULL_BOX_BYTES))
        elif item == primary and kind == b"colr" and contents.startswith(b"nclx"):
            codes = struct.unpack_from(">HH", contents, len(b"nclx"))
        elif item == primary and kind == b"pixi":
            bits = contents[-1]
    return Items(sizes, codes, bits)


def _meta(source: Source) -> bytes:
    """The meta box's contents, once the file is seen to hold all of its boxes of pixels."""
    position, meta, has_pixels = 0, b"", False
    while position + BOX_HEADER.size <= source.length and not (meta and has_pixels):
        source.seek(position)
        length, kind = BOX_HEADER.unpack(source.take(BOX_HEADER.size))
        if length == 1:
            length = int.from_bytes(source.take(8))
        position = position + length if length else source.length
        if position > source.length:
            raise CutShort
        if position < source.tell():
            raise Damaged
        has_pixels |= kind == b"mdat"
        if kind == b"meta":
            if length > MAX_META_BYTES:
                raise TooManyParts
            meta = source.take(position - source.tell())
    return meta


def _boxes(data: bytes) -> Iterator[Box]:
    position = 0
    for _ in range(MAX_BOXES):
        if position + BOX_HEADER.size > len(data):
            return
        length, kind = BOX_HEADER.unpack_from(data, position)
        start = position + BOX_HEADER.size
        if length == 1:
            length, start = int.from_bytes(data[start : start + 8]), start + 8
        position = max(start, position + length) if length else len(data)
        yield kind, data[start:position]
    raise TooManyParts


def _associations(ipma: bytes) -> Iterator[tuple[int, int]]:
    """Pairs of an item and the number of one of its properties."""
    version, flags, count = struct.unpack_from(">B2xBI", ipma)
    entry = struct.Struct(">IB" if version else ">HB")
    code, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)  # The top bit says "essential".
    position = 8
    for _ in range(min(count, MAX_BOXES)):
        item, length = entry.unpack_from(ipma, position)
        indexes = struct.unpack_from(f">{length}{code}", ipma, position + entry.size)
        position += entry.size + length * struct.calcsize(code)
        yield from ((item, index & mask) for index in indexes)
