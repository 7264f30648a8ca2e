"""Whether one fingerprint is a copy of another: line them up, then compare detail and color."""

import math

import numpy as np
from numpy.typing import NDArray

from ..features.fingerprint import BLUR, CHROMA_SIDE, LUMA_BYTES, NO_CHROMA, SIDE
from ..jit import fast_kernel, inline_kernel, kernel
from .candidates import SPANS

Body = NDArray[np.uint8]  # (BODY_BYTES,)
Grid = NDArray[np.float32]  # (side, side)
Frame = NDArray[np.float64]  # (2, 2): the copy's top and bottom, left and right, in the original
F = np.float32

ALIGN_ROUNDS = 4
CAPTION_ROWS = 5
NOISE = 0.5
PLAIN = 1.0


@kernel
def _grid(body: Body, start: int, side: int, mirrored: bool) -> Grid:
    grid = np.empty((side, side), np.float32)
    for y in range(side):
        for x in range(side):
            grid[y, side - 1 - x if mirrored else x] = body[start + y * side + x]
    return grid


@kernel
def _resample_rows(grid: Grid, start: float, end: float) -> Grid:
    """The rows from `start` to `end` (0 to 1) at full size, by Catmull-Rom, and transposed."""
    side = len(grid)
    result = np.empty((side, side), np.float32)
    for y in range(side):
        place = start * side + (y + 0.5) * (end - start) - 0.5
        row = math.floor(place)
        t = F(place - row)
        a, b = np.uint64(min(max(row - 1, 0), side - 1)), np.uint64(min(max(row, 0), side - 1))
        c, d = np.uint64(min(max(row + 1, 0), side - 1)), np.uint64(min(max(row + 2, 0), side - 1))
        wa, wd = F(-0.5) * t * (F(1) - t) * (F(1) - t), F(-0.5) * t * t * (F(1) - t)
        wb, wc = F(1) - t - F(2) * wa + wd, t - F(2) * wd + wa
        for x in range(side):
            result[x, y] = wa * grid[a, x] + wb * grid[b, x] + wc * grid[c, x] + wd * grid[d, x]
    return result


@kernel
def _crop(grid: Grid, frame: Frame) -> Grid:
    return _resample_rows(_resample_rows(grid, frame[0, 0], frame[0, 1]), frame[1, 0], frame[1, 1])


@kernel
def _blur_rows(grid: Grid, weight: float) -> Grid:
    """Each row mixed with `weight` of each of its neighbors, and transposed."""
    side = len(grid)
    result = np.empty((side, side), np.float32)
    for y in range(side):
        above, below = np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, side - 1))
        for x in range(side):
            around = grid[above, x] + grid[below, x] - F(2) * grid[y, x]
            result[x, y] = grid[y, x] + F(weight) * around
    return result


@kernel
def _blur(grid: Grid, down: float, across: float) -> Grid:
    return _blur_rows(_blur_rows(grid, down), across)


@kernel
def _detail(grid: Grid) -> Grid:
    detail = _blur(grid, 0.3, 0.3)
    for y in range(SIDE):
        for x in range(SIDE):
            detail[y, x] = grid[y, x] - detail[y, x]
    return detail


@kernel
def _local(a: Grid, b: Grid) -> tuple[Grid, Grid]:
    error, energy = np.empty((SIDE, SIDE), np.float32), np.empty((SIDE, SIDE), np.float32)
    for y in range(SIDE):
        for x in range(SIDE):
            error[y, x] = (a[y, x] - b[y, x]) * (a[y, x] - b[y, x])
            energy[y, x] = a[y, x] * a[y, x] + b[y, x] * b[y, x]
    return _blur(error, 0.3, 0.3), _blur(energy, 0.3, 0.3)


@kernel
def _mismatch(error: Grid, energy: Grid) -> tuple[float, int]:
    wrong, seen = np.zeros(SIDE), np.zeros(SIDE)
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            wrong[y] += min(error[y, x], energy[y, x]) / (energy[y, x] + PLAIN)
            seen[y] += energy[y, x] / (energy[y, x] + PLAIN)
    least, caption = np.inf, 0
    for first in range(-CAPTION_ROWS, SIDE):
        total, weight = 0.5, 1e-9
        for y in range(SIDE):
            if not first <= y < first + CAPTION_ROWS:
                total, weight = total + wrong[y], weight + seen[y]
        if total / weight < least:
            least, caption = total / weight, first
    return least, caption


@kernel
def _realign(a: Grid, b: Grid, error: Grid, energy: Grid, frame: Frame) -> None:
    """One Lucas-Kanade step for each axis's shift and scale."""
    for axis in range(2):
        gg = ggt = ggtt = ge = get = 1e-9
        for y in range(1, SIDE - 1):
            for x in range(1, SIDE - 1):
                y0, y1, x0, x1 = y - 1 + axis, y + 1 - axis, x - axis, x + axis
                slope = (a[y1, x1] - a[y0, x0] + b[y1, x1] - b[y0, x0]) * 0.25 * 1.5
                t = ((x if axis else y) + 0.5) / SIDE - 0.5
                weighted = slope / (error[y, x] + 0.1 * energy[y, x] + PLAIN)
                gg += weighted * slope
                ggt += weighted * slope * t
                ggtt += weighted * slope * t * t
                ge += weighted * (b[y, x] - a[y, x])
                get += weighted * (b[y, x] - a[y, x]) * t
        gg, ggtt = gg + 1, ggtt + 0.1
        unit = (frame[axis, 1] - frame[axis, 0]) / SIDE / (gg * ggtt - ggt * ggt)
        shift, stretch = (ge * ggtt - get * ggt) * unit, (get * gg - ge * ggt) * unit
        frame[axis, 0] += shift - stretch / 2
        frame[axis, 1] += shift + stretch / 2


@inline_kernel
def _extra_blur(frame: Frame, axis: int) -> float:
    return BLUR**2 * (1 / max(frame[axis, 1] - frame[axis, 0], 0.7) ** 2 - 1) / 2


@kernel
def align(original: Body, copy: Body, view: int, mirrored: bool) -> tuple[float, int, Frame]:
    whole, part = _grid(original, 0, SIDE, False), _grid(copy, 0, SIDE, mirrored)
    frame = np.empty((2, 2))
    for edge in range(2):
        frame[0, edge], frame[1, edge] = (
            SPANS[view // len(SPANS), edge],
            SPANS[view % len(SPANS), edge],
        )
    for done in range(ALIGN_ROUNDS + 1):
        a = _detail(_crop(whole, frame))
        b = _detail(_blur(part, _extra_blur(frame, 0), _extra_blur(frame, 1)))
        error, energy = _local(a, b)
        mismatch, caption = _mismatch(error, energy)
        if done == ALIGN_ROUNDS:
            break
        _realign(a, b, error, energy, frame)
    return mismatch, caption, frame


@kernel
def color_change(original: Body, copy: Body, mirrored: bool, frame: Frame, caption: int) -> float:
    change = strength = 0.0
    for plane in range(2):
        start = LUMA_BYTES + plane * CHROMA_SIDE**2
        a = _crop(_grid(original, start, CHROMA_SIDE, False), frame)
        b = _grid(copy, start, CHROMA_SIDE, mirrored)
        for y in range(CHROMA_SIDE):
            if (
                caption < 0
                and caption + CAPTION_ROWS <= 0
                or abs((y + 0.5) * SIDE / CHROMA_SIDE - caption - CAPTION_ROWS / 2) > 4
            ):
                for x in range(CHROMA_SIDE):
                    change += (a[y, x] - b[y, x]) ** 2
                    strength += max((a[y, x] - NO_CHROMA) ** 2, (b[y, x] - NO_CHROMA) ** 2) + 16
    return math.sqrt(change / strength)


@kernel
def is_copy(original: Body, copy: Body, view: int, mirrored: bool) -> bool:
    mismatch, caption, frame = align(original, copy, view, mirrored)
    return mismatch < 0.08 and color_change(original, copy, mirrored, frame, caption) < 0.25
