"""What each format's reader gives, and the parts that the readers share."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType

from PIL import Image

from ...errors import MissingExtra
from ..limits import CutShort, Size
from ..shrink import Extent
from ..tags import Directory

EXTRAS = {"heic": "pillow_heif", "raw": "rawpy", "neural": "transformers"}
ROW_BYTES = 8  # Pillow keeps a pointer to each row


@dataclass(frozen=True)
class Opened:
    """A file whose header has been read."""

    size: Size
    """Of the original, as it is stored."""
    decode: Callable[[], Image.Image]
    """Gives the stored pixels, with what is known of their colors in `info`."""
    decoded_size: Size
    peak_bytes: int
    tags: Directory
    orientation: int = 1
    extent: Extent | None = None
    """How much of the decoded image the picture fills, if not all of it."""


class Fed:
    """Makes one of Pillow's readers decode `blocks`, once it has opened a bare header.

    Pillow then never sees the metadata, which it would refuse for being broken or long.
    """

    blocks: Iterator[bytes]

    def load_seek(self, pos: int) -> None:
        pass

    def load_read(self, read_bytes: int) -> bytes:
        block = next(self.blocks, None)
        if block is None:
            raise CutShort
        return block

    def load_end(self) -> None:
        pass


def loader(image: Image.Image) -> Callable[[], Image.Image]:
    def load() -> Image.Image:
        image.load()
        return image

    return load


def image_bytes(image: Image.Image) -> int:
    """The memory that Pillow holds an image in."""
    depth = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    return (image.width * depth + ROW_BYTES) * image.height


def extra_installed(name: str) -> bool:
    return name in EXTRAS and importlib.util.find_spec(EXTRAS[name]) is not None


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(EXTRAS[name])
    except ImportError:
        raise MissingExtra(name, f"Reading a {name.upper()} file") from None
