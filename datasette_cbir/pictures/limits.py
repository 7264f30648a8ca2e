"""How much a file may ask of us, and a stream that holds a parser to it."""

import io
from typing import BinaryIO

from ..errors import PictureError, PictureTooLarge

Size = tuple[int, int]

MAX_PIXELS = 300_000_000
MAX_SIDE = 1_000_000
MAX_BYTES = 2_000_000_000

# A lower limit on pixels lowers the others with it.
BYTES_PER_PIXEL = 8
SPARE_BYTES = 32_000_000
PIXELS_PER_READ = 16
SPARE_READS = 200_000


class CutShort(Exception):
    """The file ends before its picture does."""


class Damaged(Exception):
    """The file contradicts its own format."""


class TooManyParts(Exception):
    """The file has far more records, tiles or scans than its picture can need."""


def check_pixels(size: Size, max_pixels: int) -> None:
    width, height = size
    if width * height > max_pixels:
        limit = f"{max_pixels:,} pixels"
    elif max(size) > MAX_SIDE:
        limit = f"{MAX_SIDE:,} pixels a side"
    else:
        return
    raise PictureTooLarge(f"The picture is {width:,} by {height:,}, past the limit of {limit}")


class Source(io.IOBase):
    """A file's bytes, with the limits that it is read under.

    Parsers written in Python take time by the read, so reads are counted: a file of millions of
    tiny records is refused however small its picture is.
    """

    def __init__(self, data: bytes | BinaryIO, max_pixels: int) -> None:
        max_bytes = min(MAX_BYTES, SPARE_BYTES + BYTES_PER_PIXEL * max_pixels)
        if isinstance(data, bytes | bytearray | memoryview):
            data = io.BytesIO(data)
        elif not data.seekable():
            data = io.BytesIO(data.read(max_bytes + 1))
        self.stream: BinaryIO = data
        self.max_pixels = max_pixels
        self.length = data.seek(0, io.SEEK_END)
        self._reads_left = SPARE_READS + max_pixels // PIXELS_PER_READ
        if not self.length:
            raise PictureError("The file is empty")
        if self.length > max_bytes:
            raise PictureTooLarge(f"The file is past the limit of {max_bytes:,} bytes")

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.stream.seek(offset, whence)

    def tell(self) -> int:
        return self.stream.tell()

    def read(self, count: int = -1) -> bytes:
        """Up to `count` bytes. Asking for more at the end of the file is an error."""
        self._reads_left -= 1
        if self._reads_left < 0:
            raise TooManyParts
        data = self.stream.read(min(count, self.length))
        if not data and self.tell() >= self.length:
            raise CutShort
        return data

    def take(self, count: int) -> bytes:
        """Exactly `count` bytes."""
        data = self.read(count)
        if len(data) < count:
            raise CutShort
        return data

    def start(self, count: int = -1) -> bytes:
        """The first `count` bytes, or all of them."""
        self.seek(0)
        return self.read(count)
