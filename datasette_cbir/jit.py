"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # A read-only install with no home directory has nowhere to cache.
        return cast(Function, numba.njit(**options)(function))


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
