"""TIFF directories, the structure of EXIF, TIFF and most RAW files.

Pillow's reader turns a tag of any length into Python objects, and knows no RAW headers. This one
reads a few values on demand, and takes whatever is broken as absent.
"""

import io
import math
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

MAX_ENTRIES = 4096  # as in libtiff
MAX_VALUES = 16
MAX_TEXT = 256
BIGTIFF = 43
BYTE_ORDERS = {b"II": "<", b"MM": ">"}
EXIF_PREFIX = b"Exif\0\0"

# TIFF's field types, as `struct` codes. A rational is two numbers.
TEXT_TYPES = (1, 2, 7, 129)
RATIONAL_TYPES = {5: "I", 10: "i"}
NUMBER_TYPES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i", 11: "f", 12: "d", 13: "I", 16: "Q", 18: "Q"}


@dataclass(frozen=True)
class _File:
    stream: BinaryIO
    length: int
    order: str = "<"
    pointer: str = "I"

    def read(self, offset: int, count: int) -> bytes:
        if not 0 <= offset <= self.length - count:
            return b""
        self.stream.seek(offset)
        return self.stream.read(count)

    def number(self, offset: int, code: str) -> int:
        data = self.read(offset, struct.calcsize(code))
        return struct.unpack(self.order + code, data)[0] if data else 0


@dataclass(frozen=True)
class Directory:
    """One set of tags. It is empty, and false, when there is none to read."""

    file: _File
    entries: dict[int, tuple[int, int, bytes]] = field(default_factory=dict)
    """Each tag's type, count, and value or pointer to it."""
    next_offset: int = 0
    cut_short: bool = False

    def __bool__(self) -> bool:
        return bool(self.entries)

    def count(self, tag: int) -> int:
        return self.entries[tag][1] if tag in self.entries else 0

    def numbers(self, tag: int, limit: int = MAX_VALUES) -> tuple[float, ...]:
        """A tag's first numbers. A fraction over zero is NaN."""
        kind, count, _ = self.entries.get(tag, (0, 0, b""))
        code = NUMBER_TYPES.get(kind) or RATIONAL_TYPES.get(kind)
        if not code:
            return ()
        width = struct.calcsize(code)
        data = self._data(tag, 2 * width if kind in RATIONAL_TYPES else width, min(count, limit))
        values = struct.unpack(f"{self.file.order}{len(data) // width}{code}", data)
        if kind not in RATIONAL_TYPES:
            return values
        pairs = zip(values[::2], values[1::2], strict=True)
        return tuple(above / below if below else math.nan for above, below in pairs)

    def integers(self, tag: int, limit: int = MAX_VALUES) -> list[int]:
        return [value for value in self.numbers(tag, limit) if isinstance(value, int)]

    def integer(self, tag: int, default: int = 0) -> int:
        return next(iter(self.integers(tag, 1)), default)

    def text(self, tag: int) -> bytes:
        kind, count, _ = self.entries.get(tag, (0, 0, b""))
        if kind not in TEXT_TYPES:
            return b""
        return self._data(tag, 1, min(count, MAX_TEXT)).partition(b"\0")[0]

    def child(self, tag: int) -> "Directory":
        return self.at(self.integer(tag))

    def at(self, offset: int) -> "Directory":
        """Another directory of the same file."""
        file = self.file
        count_code = "H" if file.pointer == "I" else "Q"
        count = file.number(offset, count_code) if offset else 0
        if not 0 < count <= MAX_ENTRIES:
            return Directory(file, cut_short=offset >= file.length - 1)
        entry = struct.Struct(f"{file.order}HH{file.pointer}{struct.calcsize(file.pointer)}s")
        start = offset + struct.calcsize(count_code)
        table = file.read(start, min(count, (file.length - start) // entry.size) * entry.size)
        rows = reversed(list(entry.iter_unpack(table)))  # The first of a repeated tag counts.
        entries = {tag: (kind, length, value) for tag, kind, length, value in rows}
        next_offset = file.number(start + len(table), file.pointer)
        return Directory(file, entries, next_offset, len(table) < count * entry.size)

    def _data(self, tag: int, width: int, wanted: int) -> bytes:
        _, count, value = self.entries[tag]
        if count * width <= len(value):
            return value[: wanted * width]
        (offset,) = struct.unpack(self.file.order + self.file.pointer, value)
        return self.file.read(offset, wanted * width)


def first_directory(stream: BinaryIO) -> Directory:
    file = _File(stream, stream.seek(0, io.SEEK_END))
    order = BYTE_ORDERS.get(file.read(0, 2))
    if not order:
        return Directory(file)
    file = _File(stream, file.length, order)
    if file.number(2, "H") == BIGTIFF:
        file = _File(stream, file.length, order, "Q")
    return Directory(file).at(file.number(struct.calcsize(file.pointer), file.pointer))


def exif_directory(block: object) -> Directory:
    """The first directory of an EXIF block, which is whatever a file had under that name."""
    data = block if isinstance(block, bytes) else b""
    return first_directory(io.BytesIO(data.removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)))
