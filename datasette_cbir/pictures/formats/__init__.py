"""The formats that are read, known by their content."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...errors import PictureError
from ..limits import Source
from . import heif, jpeg, plain, png, raw, tiff
from .base import Opened

HEAD_BYTES = 256


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes
    """A regular expression for the start of the file."""
    open: Callable[[Source, int | None], Opened]
    """Reads the header, and plans a decode that is no larger than a long side needs."""
    suffixes: str


RAW = Format("RAW", raw.SIGNATURE, raw.open_raw, raw.SUFFIXES)
TIFF = Format("TIFF", rb"II[*+]\0|MM\0[*+]", tiff.open_tiff, "tif tiff")
FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", jpeg.open_jpeg, "jpg jpeg jpe jfif jif mpo"),
    Format("PNG", re.escape(png.SIGNATURE), png.open_png, "png apng"),
    Format("WEBP", rb"RIFF....WEBP", plain.open_webp, "webp"),
    Format("GIF", rb"GIF8[79]a", plain.open_gif, "gif"),
    Format("BMP", rb"BM.{12}[\x0c-\x7c]\0\0\0", plain.open_bmp, "bmp"),
    RAW,
    TIFF,
    Format("AVIF", rb"....ftyp(....){0,8}avi[fs]", heif.open_avif, "avif"),
    Format("HEIC", rb"....ftyp(he[iv][cxms]|m[is]f1)", heif.open_heic, "heic heif hif"),
)
SUFFIXES = frozenset(f".{suffix}" for kind in FORMATS for suffix in kind.suffixes.split())

# What is most often found in a picture's place.
OTHERS = {
    rb"%PDF": "a PDF document",
    rb"%!|\xc5\xd0\xd3\xc6": "PostScript",
    rb"\s*(<[?!].*)?<svg": "an SVG drawing",
    rb"(?i)\s*<(!doctype html|html)": "a web page",
    rb"8BPS": "a Photoshop document",
    rb"\xff\x0a|....JXL ": "JPEG XL",
    rb"\xff\x4f\xff\x51|....jP  ": "JPEG 2000",
    rb"....ftyp(qt  |mp4|isom|3gp|M4V)": "a video",
}


def identify(source: Source) -> Format:
    head = source.start(HEAD_BYTES)
    for kind in FORMATS:
        if re.match(kind.signature, head, re.DOTALL):
            return RAW if kind is TIFF and raw.holds_sensor_data(source) else kind
    for signature, name in OTHERS.items():
        if re.match(signature, head, re.DOTALL):
            raise PictureError(f"The file is {name}, which is not a supported picture format")
    raise PictureError("The file is not a picture in a supported format")
