"""Bytes to upright sRGB pixels, and pixels to bytes for a browser."""

from .encoding import encode, lossless, media_type, thumbnail
from .formats import SUFFIXES
from .formats.base import extra_installed
from .limits import MAX_BYTES, MAX_PIXELS
from .reading import WORKING_SIDE, Picture, normalize, read_picture

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "SUFFIXES",
    "WORKING_SIDE",
    "Picture",
    "encode",
    "extra_installed",
    "lossless",
    "media_type",
    "normalize",
    "read_picture",
    "thumbnail",
]
