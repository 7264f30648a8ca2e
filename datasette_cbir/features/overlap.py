"""A quick lower bound on `layer_distance`: the share of clusters that surely match nothing.

It looks each stored cluster up in a grid of the colors that the query matches, in place of
comparing it with every cluster of the query, and leaves matched sets out.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..jit import inline_kernel, kernel
from .base import Measure, Rows, Scores
from .layers import (
    FIRST_WORD,
    SHARE,
    WHOLE,
    L,
    LayerBlock,
    U,
    V,
    Words,
    checked_reach,
    field,
    pack_layers,
)

Grid = NDArray[np.uint16]  # Flat. A bit for each of the query's clusters that a cell matches.

CELL = 2  # Steps of a cluster's coordinates.
SIDE = 256 // CELL
BITS = 16  # The query's smallest clusters share the last bit.


@inline_kernel
def _cell(lightness: int, u: int, v: int) -> np.uint32:
    return np.uint32((v * SIDE + u) * (SIDE // 2) + lightness)


@inline_kernel
def _gap(cell: int, coordinate: int) -> int:
    """The squared distance, along one axis, to the nearest point of a cell."""
    return max(cell * CELL - coordinate, coordinate - (cell * CELL + CELL - 1), 0) ** 2


@kernel
def _grid(query: Words, reach: int) -> tuple[Grid, NDArray[np.int32]]:
    """The grid, and for each byte of a cell's bits, the query's share that it leaves out."""
    grid, missing = np.zeros(SIDE**3 // 2, np.uint16), np.zeros((2, 256), np.int32)
    span = int(np.sqrt(reach)) // CELL + 1
    for i in range(len(query)):
        bit = min(i, BITS - 1)
        l0, u0, v0 = field(query[i], L), field(query[i], U), field(query[i], V)
        for v in range(max(v0 // CELL - span, 0), min(v0 // CELL + span + 1, SIDE)):
            for u in range(max(u0 // CELL - span, 0), min(u0 // CELL + span + 1, SIDE)):
                room = reach - _gap(v, v0) - _gap(u, u0)
                for light in range(
                    max(l0 // CELL - span, 0), min(l0 // CELL + span + 1, SIDE // 2)
                ):
                    if _gap(light, l0) < room:
                        grid[_cell(light, u, v)] |= 1 << bit
        for byte in range(256):
            if not byte >> bit % 8 & 1:
                missing[bit // 8, byte] += field(query[i], SHARE)
    return grid, missing


@kernel
def _scan(
    words: Words, offsets: Words, rows: Rows, grid: Grid, missing: NDArray[np.int32]
) -> Scores:
    scores = np.empty(len(rows))
    for i in range(len(rows)):
        row, seen, unmatched = np.uint64(rows[i]), np.uint32(0), np.uint32(0)
        for j in range(offsets[row] + FIRST_WORD, offsets[row + np.uint64(1)]):
            word = words[np.uint64(j)]
            bits = grid[
                _cell(field(word, L) // CELL, field(word, U) // CELL, field(word, V) // CELL)
            ]
            seen = np.uint32(seen | bits)
            unmatched = np.uint32(unmatched + (bits == 0) * field(word, SHARE))
        scores[i] = (unmatched + missing[0, seen & 0xFF] + missing[1, seen >> 8]) / WHOLE
    return scores


@lru_cache(maxsize=8)  # A search scans many blocks for one query.
def _tables(query: bytes, reach: int) -> tuple[Grid, NDArray[np.int32]]:
    return _grid(np.frombuffer(query, np.uint32)[FIRST_WORD:], reach)


def _unmatched_shares(block: LayerBlock, query: bytes, rows: Rows | None) -> Scores:
    rows = np.arange(len(block.offsets) - 1) if rows is None else rows
    tables = _tables(query, checked_reach(query, block.example))
    return _scan(block.words, block.offsets, rows, *tables)


def unmatched_share(a: bytes | None, b: bytes | None) -> float | None:
    """The bound for a stored layer `a` and a query `b`. None in gives None out."""
    if a is None or b is None:
        return None
    checked_reach(a, b)
    words = np.frombuffer(a, np.uint32)
    block = LayerBlock(a, words, np.array([0, len(words)], np.uint32))
    return float(_unmatched_shares(block, b, None)[0])


UNMATCHED_SHARE = Measure("unmatched_share({a}, {b})", False, pack_layers, _unmatched_shares)
