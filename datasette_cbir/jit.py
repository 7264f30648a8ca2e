"""How hot loops are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

SHARED_SOURCES = ("jit.py", "color.py", "features/**/*.py", "duplicates/*.py")
"""The files whose kernels or constants are compiled into kernels of other files."""


@cache
def _shared_digest() -> bytes:
    package = Path(__file__).parent
    files = sorted(path for pattern in SHARED_SOURCES for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


class _LabeledFiles(IndexDataCacheFile):
    """Numba writes its index before the code that it names, with no lock.

    So a kill or a second process can leave other code under that name. A label tells them apart.
    """

    def _label(self, key: Any) -> Any:
        return self._version, self._source_stamp, key

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._label(key), data))

    def load(self, key: Any) -> Any:
        saved = super().load(key)
        return saved[1] if saved and saved[0] == self._label(key) else None


class _Cache(FunctionCache):
    """Numba's own follows only a kernel's file, and fails a call when it is damaged or full."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._cache_file._source_stamp, _shared_digest()
        self._cache_file = _LabeledFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _compile(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # A read-only install with no home directory has nowhere to cache.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, cache the result on disk, and run without the GIL.

    Numba checks no bounds, so whoever calls a kernel has checked its arguments' lengths.
    """
    return _compile(function)


def inline_kernel(function: Function) -> Function:
    """A small kernel that is pasted into its callers, so that their loops still vectorize."""
    return _compile(function, inline="always")


def fast_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so its last bits can differ between processors."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def entry_point(function: Function, *examples: object) -> Function:
    """A kernel's compiled code for arguments like these, without Numba's choice among types.

    That choice takes longer for bytes than a small kernel does. An argument that is not a
    buffer where one is expected raises `TypeError`.
    """
    return cast(Any, function).compile(tuple(map(numba.typeof, examples)))
