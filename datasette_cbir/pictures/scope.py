"""Our own pixel limit, and silence, in Pillow: for the current thread alone.

Pillow checks sizes against a process-wide limit that a phone's photos exceed, and reports odd
TIFF tags through process-wide warnings. The process is shared with other plugins, so neither
setting is ours to change. The stand-ins below hand every call on to Pillow's own, except inside
`own_limits`.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from PIL import Image, TiffImagePlugin

from .limits import Size, check_pixels

_max_pixels: ContextVar[int | None] = ContextVar("max_pixels", default=None)
_pillows_check = Image._decompression_bomb_check


@contextmanager
def own_limits(max_pixels: int) -> Iterator[None]:
    token = _max_pixels.set(max_pixels)
    try:
        yield
    finally:
        _max_pixels.reset(token)


def _check_size(size: Size, **options: Any) -> None:
    max_pixels = _max_pixels.get()
    if max_pixels is None:
        _pillows_check(size, **options)
    else:
        check_pixels(size, max_pixels)


def _warn(message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    if _max_pixels.get() is None:
        warnings.warn(message, category, stacklevel=stacklevel + 1, **options)


vars(Image)["_decompression_bomb_check"] = _check_size
vars(TiffImagePlugin)["warnings"] = SimpleNamespace(**vars(warnings) | {"warn": _warn})
TiffImagePlugin.logger.addFilter(lambda record: _max_pixels.get() is None)
