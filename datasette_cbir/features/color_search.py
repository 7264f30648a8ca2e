"""How much of a palette is near a color, and how well a palette matches a color search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..color import Rgb, parse_color
from ..errors import CbirError
from ..jit import entry_point, inline_kernel, kernel
from . import blobs
from .base import Measure, Rows, Scores
from .blobs import HEADER_BYTES, LABEL_BYTES, REFUSED, Encoding
from .color_names import appearances
from .color_query import (
    DEFAULT_TOLERANCE,
    MAX_SPEC_LENGTH,
    ColorQuery,
    WantedColor,
    check_tolerance,
    parse_spec,
)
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
FULLY_NEAR = 4096  # Times `WHOLE`, it fits in 32 bits.
CORE = 0.2
"""Within this part of the reach a color counts in full. From there it fades, fast at first."""
TONE_REACH, CHROMA_REACH, HUE_REACH = (1.35, 0.012), (1.0, 0.012), (1.0, 0.011)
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


@lru_cache(CACHED_QUERIES)
def _target(color: Rgb, tolerance: float) -> bytes:
    """A color's place and chroma, then the weights of tone, chroma and hue around it.

    They are seven float32 in one value, since every argument adds to the cost of a call.
    """
    tone, x, y = np.rint(appearances([color])[0]).astype(F)
    chroma = np.sqrt(x * x + y * y)
    reaches = [base + growth * chroma for base, growth in (TONE_REACH, CHROMA_REACH, HUE_REACH)]
    weights = [(max(tolerance, MIN_TOLERANCE) * reach) ** -2 for reach in reaches]
    return np.array([tone, x, y, chroma, *weights], F).tobytes()


@inline_kernel
def _read_target(packed: bytes) -> Target:
    values = np.frombuffer(packed, np.float32)
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6]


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
    return np.int32((fade * fade) * (fade * fade) * F(FULLY_NEAR))


@inline_kernel
def _read_swatch(data: Any, start: int) -> tuple[np.int8, np.int8, np.int8, int]:
    """The place and the stored share of the swatch at one byte."""
    tone, x, y = np.int8(data[start + 3]), np.int8(data[start + 4]), np.int8(data[start + 5])
    return tone, x, y, data[start + 6] | data[start + 7] << 8


@kernel
def _share(palette: bytes, wanted: bytes, ignore_backdrop: bool) -> float:
    """The share of one palette that is near a color, or `REFUSED`."""
    if not blobs.is_whole(palette, PALETTE) or (len(palette) - HEADER_BYTES) % SWATCH_BYTES:
        return REFUSED
    for i in range(LABEL_BYTES):
        if palette[i] != LABEL_CODES[i]:
            return REFUSED
    target = _read_target(wanted)
    near = counted = total = 0
    for start in range(HEADER_BYTES, len(palette), SWATCH_BYTES):
        tone, x, y, share = _read_swatch(palette, start)
        total += share % BACKDROP_FLAG
        if share < BACKDROP_FLAG or not ignore_backdrop:
            near += share % BACKDROP_FLAG * int(_nearness(target, tone, x, y))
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
            places[0, i], places[1, i], places[2, i], shares[i] = _read_swatch(data, start)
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
    wanted: bytes,
    ignore_backdrop: bool,
) -> Scores:
    """`_share` of every palette."""
    target = _read_target(wanted)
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


def _combine(query: ColorQuery, share_of: Callable[[bytes, bool], Any]) -> Any:
    """The score from each wanted color's share, for one palette or for an array of them."""
    merits = []
    for wanted in query.colors:
        merit = share_of(_target(wanted.color, query.tolerance), bool(query.ignore_backdrop))
        if wanted.share is not None:
            merit = np.minimum(merit, wanted.share) / np.maximum(merit, wanted.share)
        merits.append(merit)
    if len(merits) == 1:
        return merits[0]
    weights = [1 / (merit + ABSENT_SHARE) for merit in merits]
    # A harmonic mean, which the scarcest color rules. Python's `sum` rounds floats its own way.
    return reduce(add, map(mul, weights, merits)) / reduce(add, weights)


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
def _compiled_share() -> Callable[[bytes, bytes, bool], float]:
    return entry_point(_share, b"", b"", False)


@lru_cache(CACHED_QUERIES)
def _prepared(color: object, tolerance: object) -> tuple[Callable[..., float], bytes]:
    prepared = _compiled_share(), _target(parse_color(color), check_tolerance(tolerance))
    if len(f"{color}{tolerance}") > MAX_SPEC_LENGTH:  # Padding would fill the cache.
        raise CbirError(f"A color and its tolerance may take {MAX_SPEC_LENGTH} characters")
    return prepared


def color_share(palette: Any, color: Any, tolerance: Any = DEFAULT_TOLERANCE) -> float | None:
    """The share of a picture, from 0 to 1, that is near a color. None in gives None out."""
    if palette is None or color is None or tolerance is None:
        return None
    share_of, target = _prepared(color, tolerance)
    if type(palette) is bytes and (share := share_of(palette, target, False)) >= 0.0:
        return share
    raise _refusal(palette)


_parsed = lru_cache(CACHED_QUERIES)(parse_spec)


def color_match(palette: Any, spec: Any) -> float | None:
    """How well a picture matches a color search, from 0 to 1. None in gives None out."""
    if palette is None or spec is None:
        return None

    def share_of(target: bytes, ignore_backdrop: bool) -> float:
        share = (
            _compiled_share()(palette, target, ignore_backdrop)
            if type(palette) is bytes
            else REFUSED
        )
        if share == REFUSED:
            raise _refusal(palette)
        return share

    return float(_combine(_parsed(spec), share_of))


COLOR_MATCH = Measure("color_match({a}, {b})", True, pack_palettes, scan_palettes)
