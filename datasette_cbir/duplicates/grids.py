"""Cropping and blurring of a fingerprint's square grids, for use inside kernels."""

import numpy as np
from numpy.typing import NDArray

from ..jit import kernel

# Numba compiles a kernel again for each literal argument, so callers pass NumPy scalars.
Whole = int | np.int64
Flag = bool | np.bool_
Body = NDArray[np.uint8]  # (BODY_BYTES,)
Grid = NDArray[np.float32]  # (side, side)
Frame = NDArray[np.float64]  # (2, 2): top and bottom, left and right, from 0 to 1
F = np.float32

TAPS, PHASES = 6, 64
TAPS_BEFORE = TAPS // 2 - 1


def _lanczos_weights() -> Grid:
    """(PHASES, TAPS): the weights of the samples around each place between two of them."""
    offsets = np.arange(TAPS) - TAPS_BEFORE - np.arange(PHASES)[:, None] / PHASES
    weights = np.sinc(offsets) * np.sinc(offsets / (TAPS // 2))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


LANCZOS = _lanczos_weights()


@kernel
def read_grid(body: Body, start: Whole, side: int, mirrored: Flag) -> Grid:
    """The grid that begins at one byte of a fingerprint."""
    grid = np.empty((side, side), np.float32)
    for y in range(side):
        for x in range(side):
            grid[y, side - 1 - x if mirrored else x] = body[start + y * side + x]
    return grid


@kernel
def _crop_rows(grid: Grid, start: float, end: float) -> Grid:
    """The rows from `start` to `end`, stretched to full size, and transposed."""
    side = len(grid)
    result, sources = np.empty((side, side), np.float32), np.empty(TAPS, np.uint64)
    for y in range(side):
        place = start * side + (y + 0.5) * (end - start) - 0.5
        row, phase = divmod(round(place * PHASES), PHASES)
        for tap in range(TAPS):
            sources[tap] = min(max(row + tap - TAPS_BEFORE, 0), side - 1)
        for x in range(side):
            total = F(0)
            for tap in range(TAPS):
                total += LANCZOS[np.uint64(phase), tap] * grid[sources[tap], x]
            result[x, y] = total
    return result


@kernel
def crop(grid: Grid, frame: Frame) -> Grid:
    """The part of a grid inside a frame, at full size. Past its edges, the edges repeat."""
    return _crop_rows(_crop_rows(grid, frame[0, 0], frame[0, 1]), frame[1, 0], frame[1, 1])


@kernel
def _mix(cells: NDArray[np.float32], stride: Whole, weight: float) -> NDArray[np.float32]:
    """Each cell with `weight` of those a stride away. One flat loop, so that it vectorizes."""
    mixed, step = np.empty_like(cells), np.uint64(stride)
    for i in range(len(cells)):
        mixed[i] = cells[i]
    for i in range(step, np.uint64(len(cells) - stride)):
        mixed[i] += F(weight) * (cells[i - step] + cells[i + step] - F(2) * cells[i])
    return mixed


@kernel
def blur(grid: Grid, down: float, across: float) -> Grid:
    """A 3 by 3 blur that reaches past no edge. A weight is half the variance that it adds."""
    side = len(grid)
    rows = _mix(grid.ravel(), side, down)
    result = _mix(rows, np.int64(1), across).reshape(side, side)
    for y in range(side):
        result[y, 0], result[y, side - 1] = rows[y * side], rows[y * side + side - 1]
    return result
