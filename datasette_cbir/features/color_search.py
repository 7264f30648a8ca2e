"""How much of a palette is near a color, and how well a palette matches a color search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from ..color import parse_color
from ..errors import CbirError
from ..jit import inline_kernel, kernel
from . import blobs
from .base import Measure, Rows, Scores
from .blobs import HEADER_BYTES, LABEL_BYTES, REFUSED, Encoding
from .color_names import appearance
from .color_query import DEFAULT_TOLERANCE, ColorQuery, WantedColor, check_tolerance, parse_spec
from .palette import BACKDROP_FLAG, LABEL, SWATCH_BYTES, WHOLE, read_palette

__all__ = [
    "COLOR_MATCH",
    "DEFAULT_TOLERANCE",
    "ColorQuery",
    "WantedColor",
    "color_match",
    "color_share",
    "parse_spec",
]

Target = tuple[float, float, float, float, float, float, float]  # See `_target`.
Offsets = NDArray[np.uint32]  # (n + 1,)
F = np.float32

PALETTE = int(Encoding.PALETTE)
LABEL_CODES = tuple(LABEL)
FULLY_NEAR = 1024
CORE = 0.3
"""Within this part of the tolerance a color counts in full. From there it fades to nothing."""
TONE_REACH, CHROMA_REACH, HUE_REACH = (0.85, 0.006), (0.55, 0.011), (0.6, 0.006)
"""How far a tolerance of 1 reaches from a gray, and how much more for each unit of chroma."""
MIN_TOLERANCE = 0.01
ABSENT_SHARE = 0.001
"""Stands in for a missing color, so that pictures with some of the colors are still ranked."""
CACHED_QUERIES = 1024


@dataclass(frozen=True)
class PaletteBlock:
    """The swatches of many palettes, end to end."""

    offsets: Offsets
    places: NDArray[np.int8]  # (3, swatches): `appearance`, rounded
    shares: NDArray[np.uint16]  # (swatches,) as stored, with the backdrop's flag


@inline_kernel
def _place(red: int, green: int, blue: int) -> tuple[np.int8, np.int8, np.int8]:
    tone, x, y = appearance(red, green, blue)
    return np.int8(np.rint(tone)), np.int8(np.rint(x)), np.int8(np.rint(y))


@kernel
def _target(color: int, tolerance: float) -> Target:
    """A wanted color's place and chroma, and the weights of tone, chroma and hue around it."""
    tone, x, y = _place(np.uint8(color >> 16), np.uint8(color >> 8), np.uint8(color))
    chroma = np.sqrt(F(x) * F(x) + F(y) * F(y))
    tolerance = max(tolerance, MIN_TOLERANCE)
    return (
        F(tone),
        F(x),
        F(y),
        chroma,
        F(1 / (tolerance * (TONE_REACH[0] + TONE_REACH[1] * chroma)) ** 2),
        F(1 / (tolerance * (CHROMA_REACH[0] + CHROMA_REACH[1] * chroma)) ** 2),
        F(1 / (tolerance * (HUE_REACH[0] + HUE_REACH[1] * chroma)) ** 2),
    )


@inline_kernel
def _nearness(target: Target, tone: np.int8, x: np.int8, y: np.int8) -> np.int32:
    """From 0 to `FULLY_NEAR`. A whole number, so that sums are the same in any order."""
    tone_step, x_step, y_step = F(tone) - target[0], F(x) - target[1], F(y) - target[2]
    chroma_step = np.sqrt(F(x) * F(x) + F(y) * F(y)) - target[3]
    chroma_square = chroma_step * chroma_step
    hue_square = max(x_step * x_step + y_step * y_step - chroma_square, F(0))
    distance = np.sqrt(
        tone_step * tone_step * target[4] + chroma_square * target[5] + hue_square * target[6]
    )
    fade = min(max((F(1) - distance) * F(1 / (1 - CORE)), F(0)), F(1))
    return np.int32(fade * F(FULLY_NEAR))


@inline_kernel
def _stored_share(data: bytes, start: int) -> int:
    return data[start + 3] | data[start + 4] << 8


@kernel
def _share(palette: bytes, color: int, tolerance: float, ignore_backdrop: bool) -> float:
    """The share of one palette that is near a color, or `REFUSED`."""
    if not blobs.is_whole(palette, PALETTE) or (len(palette) - HEADER_BYTES) % SWATCH_BYTES:
        return REFUSED
    for i in range(LABEL_BYTES):
        if palette[i] != LABEL_CODES[i]:
            return REFUSED
    target = _target(color, tolerance)
    near = counted = total = 0
    for start in range(HEADER_BYTES, len(palette), SWATCH_BYTES):
        share = _stored_share(palette, start)
        total += share % BACKDROP_FLAG
        if share < BACKDROP_FLAG or not ignore_backdrop:
            tone, x, y = _place(palette[start], palette[start + 1], palette[start + 2])
            near += share % BACKDROP_FLAG * _nearness(target, tone, x, y)
            counted += share % BACKDROP_FLAG
    return near / (max(counted, 1) * FULLY_NEAR) if total == WHOLE else REFUSED


@kernel
def _unpack(
    data: NDArray[np.uint8], starts: Offsets, offsets: Offsets
) -> tuple[NDArray[np.int8], NDArray[np.uint16], int]:
    """Every swatch's place and share, and the row of a palette that is damaged, or -1."""
    places, shares = np.empty((3, offsets[-1]), np.int8), np.empty(offsets[-1], np.uint16)
    for row in range(len(offsets) - 1):
        start, total = starts[row] + HEADER_BYTES, 0
        for i in range(offsets[row], offsets[row + 1]):
            places[0, i], places[1, i], places[2, i] = _place(
                data[start], data[start + 1], data[start + 2]
            )
            shares[i] = _stored_share(data, start)
            total += shares[i] % BACKDROP_FLAG
            start += SWATCH_BYTES
        if total != WHOLE or start != starts[row + 1]:
            return places, shares, row
    return places, shares, -1


def pack_palettes(values: Sequence[bytes]) -> PaletteBlock:
    """Palette blobs, ready to scan."""
    read_palette(values[0])
    data, starts = blobs.concatenate(values, Encoding.PALETTE)
    offsets = np.zeros_like(starts)
    np.cumsum((np.diff(starts) - HEADER_BYTES) // SWATCH_BYTES, out=offsets[1:])
    places, shares, damaged = _unpack(data, starts, offsets)
    if damaged >= 0:
        raise _refusal(values[damaged])
    return PaletteBlock(offsets, places, shares)


@kernel
def _row_sums(values: NDArray[np.uint32], offsets: Offsets) -> Scores:
    """Sums by a running total, which may wrap: a loop per row would mispredict its end."""
    total = np.uint32(0)
    for i in range(len(values)):
        total, values[i] = np.uint32(total + values[i]), total
    sums = np.empty(len(offsets) - 1)
    for row in range(len(sums)):
        sums[row] = np.uint32(values[offsets[row + 1]] - values[offsets[row]])
    return sums


@kernel
def _scan(
    offsets: Offsets,
    places: NDArray[np.int8],
    shares: NDArray[np.uint16],
    color: int,
    tolerance: float,
    ignore_backdrop: bool,
) -> Scores:
    """`_share` of every palette."""
    target = _target(color, tolerance)
    limit = BACKDROP_FLAG if ignore_backdrop else 2 * BACKDROP_FLAG
    values = np.empty(len(shares) + 1, np.uint32)
    for i in range(len(shares)):
        share = np.int32(shares[i] % BACKDROP_FLAG if shares[i] < limit else 0)
        values[i] = share * _nearness(target, places[0, i], places[1, i], places[2, i])
    near = _row_sums(values, offsets)
    if ignore_backdrop:
        for i in range(len(shares)):
            values[i] = shares[i] if shares[i] < limit else 0
        counted = _row_sums(values, offsets)
        for row in range(len(near)):
            near[row] /= max(counted[row], 1) * FULLY_NEAR
    else:
        for row in range(len(near)):
            near[row] /= WHOLE * FULLY_NEAR
    return near


def _subset(block: PaletteBlock, rows: Rows) -> PaletteBlock:
    starts = block.offsets[:-1][rows].astype(np.int64)
    counts = block.offsets[1:][rows] - starts
    offsets = np.concatenate(([0], counts.cumsum()))
    swatches = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(counts)
    return PaletteBlock(
        offsets.astype(np.uint32), block.places.take(swatches, axis=1), block.shares[swatches]
    )


def _combine(query: ColorQuery, share_of: Callable[[int, float, bool], Any]) -> Any:
    """The score from each wanted color's share, for one palette or for an array of them."""
    merits = []
    for wanted in query.colors:
        code = int.from_bytes(bytes(wanted.color))
        merit = share_of(code, query.tolerance, bool(query.ignore_backdrop))
        if wanted.share is not None:
            merit = np.minimum(merit, wanted.share) / np.maximum(merit, wanted.share)
        merits.append(merit)
    if len(merits) == 1:
        return merits[0]
    harmonic_mean = len(merits) / sum(1 / (merit + ABSENT_SHARE) for merit in merits)
    return (harmonic_mean - ABSENT_SHARE) * (sum(merits) > 0)


def scan_palettes(block: PaletteBlock, query: ColorQuery | str, rows: Rows | None) -> Scores:
    """`color_match` of the query and each row."""
    query = query if isinstance(query, ColorQuery) else parse_spec(query)
    part = block if rows is None else _subset(block, rows)
    return _combine(query, lambda *want: _scan(part.offsets, part.places, part.shares, *want))


def _refusal(palette: object) -> CbirError:
    try:
        read_palette(palette)
    except CbirError as error:
        return error
    raise AssertionError("A kernel refused a palette that can be read")


@cache
def _compiled_share() -> Callable[[bytes, int, float, bool], float]:
    """`_share` without Numba's dispatch, which takes longer on bytes than the kernel does."""
    signature = numba.typeof(b""), numba.int64, numba.float64, numba.boolean
    return _share.compile(signature)  # type: ignore[attr-defined]


@lru_cache(CACHED_QUERIES)
def _prepared(color: object, tolerance: object) -> tuple[Callable[..., float], int, float]:
    return _compiled_share(), int.from_bytes(bytes(parse_color(color))), check_tolerance(tolerance)


def color_share(palette: Any, color: Any, tolerance: Any = DEFAULT_TOLERANCE) -> float | None:
    """The share of a picture, from 0 to 1, that is near a color. None in gives None out."""
    if palette is None or color is None or tolerance is None:
        return None
    share_of, code, reach = _prepared(color, tolerance)
    if type(palette) is not bytes or (share := share_of(palette, code, reach, False)) < 0:
        raise _refusal(palette)
    return share


_parsed = lru_cache(CACHED_QUERIES)(parse_spec)


def color_match(palette: Any, spec: Any) -> float | None:
    """How well a picture matches a color search, from 0 to 1. None in gives None out."""
    if palette is None or spec is None:
        return None

    def share_of(code: int, tolerance: float, ignore_backdrop: bool) -> float:
        share = _compiled_share()(palette, code, tolerance, ignore_backdrop)
        if share < 0:
            raise _refusal(palette)
        return share

    if type(palette) is not bytes:
        raise _refusal(palette)
    return float(_combine(_parsed(spec), share_of))


COLOR_MATCH = Measure("color_match({a}, {b})", True, pack_palettes, scan_palettes)
