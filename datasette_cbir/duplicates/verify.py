"""Whether one fingerprint is a copy of another: line them up, then compare detail and color."""

import math

import numpy as np

from ..features.fingerprint import (
    BLUR,
    BODY_BYTES,
    CHROMA_SIDE,
    GRAIN_START,
    LUMA_BYTES,
    NO_CHROMA,
    SIDE,
)
from ..jit import fast_kernel, inline_kernel, kernel
from .candidates import SPANS, count_bits
from .grids import Body, F, Flag, Frame, Grid, blur, crop, read_grid

ALIGN_ROUNDS = 4
SLOPE_GAIN = 1.5
"""A central difference reads the slope of fine detail too low by about this much."""
FULL_SHIFT = 0.4
"""A grid that is moved by this many cells is resampled as badly as it can be."""
CROPPED_BLUR, LOCAL_BLUR = 0.14, 0.3
SMALLEST_CROP = 0.7

# Detail. Where a limit is a pair, the first is for an uncropped copy and the second for a crop.
NOISE, PLAIN = (0.35, 0.12), 0.6
"""In squared levels: the error that rounding and JPEG leave, and the least detail that counts."""
SLACK = 0.02, 0.11
"""The error allowed on top of the noise, as a part of the detail."""
DOUBT = 1.0, 19.0
"""Cells that count as wrong from the start, so that a match needs enough detail to rest on."""
MAX_MISMATCH = 0.16, 0.26
UNRELATED = 0.7
"""One minus the correlation of the details."""
CAPTION_ROWS, CAPTION_CELLS = 6, 2.0
CELLS_BESIDE_CAPTION = 90.0, 150.0
"""With less detail than this around it, a band that differs is the subject and not a caption."""
MAX_GRAIN_BITS = 30

# Color and tone, in levels.
CHROMA_NOISE = 1.0
FAINT_CHROMA = 150.0
"""Added to the squared chroma, so that the noise in a gray picture is not a change of color."""
MAX_COLOR_CHANGE = 0.13, 0.22
"""As a part of the chroma. Turning every hue by 15 degrees changes it by 0.26."""
MAX_CELL_CHANGE = 7.0, 16.0
MAX_TONE_CHANGE = 40
SAME_LEVEL, MIN_CONTRAST = 2, 16


@kernel
def _cropping(frame: Frame) -> float:
    """From 0 for a frame around the whole, to 1 for one that needs real resampling."""
    shift = max(abs(frame[0, 0]), abs(frame[0, 1] - 1), abs(frame[1, 0]), abs(frame[1, 1] - 1))
    return min(shift * SIDE / FULL_SHIFT, 1) ** 2


@inline_kernel
def _limit(limits: tuple[float, float], frame: Frame) -> float:
    return limits[0] + (limits[1] - limits[0]) * _cropping(frame)


@kernel
def _overlay(whole: Grid, part: Grid, frame: Frame) -> tuple[Grid, Grid]:
    """The framed part of the original, and the copy, blurred until it is no sharper."""
    both = CROPPED_BLUR * _cropping(frame)
    down = BLUR**2 * (max(frame[0, 1] - frame[0, 0], SMALLEST_CROP) ** -2 - 1) / 2
    across = BLUR**2 * (max(frame[1, 1] - frame[1, 0], SMALLEST_CROP) ** -2 - 1) / 2
    return blur(crop(whole, frame), both, both), blur(blur(part, down, across), both, both)


@kernel
def _detail(grid: Grid) -> Grid:
    """The mixed second derivative, which is blind to level, slopes and upright or flat edges.

    Those say little: every page of text has the same margins and lines.
    """
    detail = np.zeros((SIDE, SIDE), np.float32)
    for y in range(SIDE - 1):
        for x in range(SIDE - 1):
            detail[y, x] = F(0.5) * (
                grid[y, x] - grid[y, x + 1] - grid[y + 1, x] + grid[y + 1, x + 1]
            )
    return detail


@kernel
def _local_squares(a: Grid, b: Grid) -> tuple[Grid, Grid]:
    """Around each cell: the mean square of the difference, and that of the two together."""
    error, energy = np.empty((SIDE, SIDE), np.float32), np.empty((SIDE, SIDE), np.float32)
    for y in range(SIDE):
        for x in range(SIDE):
            error[y, x] = (a[y, x] - b[y, x]) * (a[y, x] - b[y, x])
            energy[y, x] = a[y, x] * a[y, x] + b[y, x] * b[y, x]
    return blur(error, LOCAL_BLUR, LOCAL_BLUR), blur(energy, LOCAL_BLUR, LOCAL_BLUR)


@fast_kernel
def _unrelated(error: Grid, energy: Grid) -> Flag:
    """Whether the details are too unlike for alignment to help, as most candidates' are."""
    unlike = seen = F(0)
    for y in range(SIDE):
        for x in range(SIDE):
            scale = F(1) / (energy[y, x] + F(PLAIN))
            unlike, seen = unlike + error[y, x] * scale, seen + energy[y, x] * scale
    return unlike > UNRELATED * seen


@inline_kernel
def _exceeds(value: F, limit: F) -> F:
    """A soft `value > limit`: 0 up to half the limit, and 1 from one and a half times it."""
    return min(max(value / limit - F(0.5), F(0)), F(1))


@kernel
def _mismatch(error: Grid, energy: Grid, frame: Frame, doubt: float) -> tuple[float, int]:
    """The share of cells with detail that differ, a caption aside, and the caption's first row."""
    noise, slack = F(_limit(NOISE, frame)), F(_limit(SLACK, frame))
    needed = _limit(CELLS_BESIDE_CAPTION, frame)
    wrong, seen = np.zeros(SIDE + 1), np.zeros(SIDE + 1)  # Running totals over the rows.
    for y in range(SIDE):
        row_wrong = row_seen = F(0)
        for x in range(SIDE):
            weight = _exceeds(energy[y, x], F(PLAIN))
            row_wrong += weight * _exceeds(error[y, x], noise + slack * energy[y, x])
            row_seen += weight
        wrong[y + 1], seen[y + 1] = wrong[y] + row_wrong, seen[y] + row_seen
    caption, forgiven, hidden = -SIDE, 0.0, 0.0
    for first in range(SIDE - CAPTION_ROWS + 1):
        last = first + CAPTION_ROWS
        excess, inside = wrong[last] - wrong[first] - CAPTION_CELLS, seen[last] - seen[first]
        if excess > forgiven and seen[SIDE] - inside >= needed:
            caption, forgiven, hidden = first, excess, inside
    outside = (wrong[SIDE] - forgiven + doubt) / max(seen[SIDE] - hidden, 1)
    return min(outside, (wrong[SIDE] + doubt) / max(seen[SIDE], 1)), caption


@kernel
def _realign(a: Grid, b: Grid, error: Grid, energy: Grid, frame: Frame, axis: int) -> None:
    """One Lucas-Kanade step on one axis's shift and scale. Cells that differ have little say."""
    # The normal equations, damped so that a plain picture stays where it is.
    shifts, mixed, scales, shift_pull, scale_pull = 1.0, 0.0, 0.1, 0.0, 0.0
    dy, dx = 1 - axis, axis
    for y in range(1, SIDE - 2):
        for x in range(1, SIDE - 2):
            rise = a[y + dy, x + dx] - a[y - dy, x - dx] + b[y + dy, x + dx] - b[y - dy, x - dx]
            slope, place = SLOPE_GAIN * rise / 4, (y * dy + x * dx + 1) / SIDE - 0.5
            say = slope / (error[y, x] + SLACK[1] * energy[y, x] + PLAIN)
            shifts += say * slope
            mixed += say * slope * place
            scales += say * slope * place * place
            shift_pull += say * (b[y, x] - a[y, x])
            scale_pull += say * (b[y, x] - a[y, x]) * place
    unit = (frame[axis, 1] - frame[axis, 0]) / SIDE / (shifts * scales - mixed * mixed)
    shift = (shift_pull * scales - scale_pull * mixed) * unit
    stretch = (scale_pull * shifts - shift_pull * mixed) * unit
    frame[axis, 0] += shift - stretch / 2
    frame[axis, 1] += shift + stretch / 2


@kernel
def _same_colors(original: Body, copy: Body, mirrored: bool, frame: Frame, caption: int) -> bool:
    """Whether the chroma outside the caption has moved little, overall and in every cell."""
    change, strength, worst = 0.0, FAINT_CHROMA, 0.0
    for start in range(LUMA_BYTES, GRAIN_START, CHROMA_SIDE**2):
        whole = read_grid(original, start, CHROMA_SIDE, np.bool_(False))
        a, b = _overlay(whole, read_grid(copy, start, CHROMA_SIDE, mirrored), frame)
        for y in range(CHROMA_SIDE):
            if caption - 1 <= (y + 0.5) * SIDE / CHROMA_SIDE <= caption + CAPTION_ROWS + 2:
                continue
            for x in range(CHROMA_SIDE):
                step = max(abs(a[y, x] - b[y, x]) - CHROMA_NOISE, 0)
                chroma = max(abs(a[y, x] - NO_CHROMA), abs(b[y, x] - NO_CHROMA))
                change, strength = change + step**2, strength + chroma**2
                worst = max(worst, step - MAX_COLOR_CHANGE[0] * chroma)
    overall = math.sqrt(change / strength)
    return overall < _limit(MAX_COLOR_CHANGE, frame) and worst < _limit(MAX_CELL_CHANGE, frame)


@kernel
def _tone_change(a: Grid, b: Grid, caption: int) -> float:
    """The mean difference in luma outside the caption. Detail alone is blind to it."""
    total = cells = 0.0
    for y in range(SIDE):
        if not caption <= y <= caption + CAPTION_ROWS:
            for x in range(SIDE):
                total, cells = total + abs(a[y, x] - b[y, x]), cells + 1
    return total / cells


@kernel
def _same_grain(original: Body, copy: Body) -> Flag:
    differing = np.int64(0)
    for i in range(GRAIN_START, BODY_BYTES):
        differing += count_bits(np.uint64(original[i] ^ copy[i]))
    return differing <= MAX_GRAIN_BITS


@kernel
def _same_levels(original: Body, copy: Body) -> bool:
    """For stripes and gradients, which have no detail. Flat colors must be exactly the same."""
    darkest, lightest = 255, 0
    for i in range(GRAIN_START):
        if abs(np.int64(original[i]) - np.int64(copy[i])) > SAME_LEVEL:
            return False
        if i < LUMA_BYTES:
            darkest, lightest = min(darkest, original[i]), max(lightest, original[i])
    return lightest - darkest >= MIN_CONTRAST


@kernel
def is_copy(original: Body, copy: Body, view: int, mirrored: bool) -> bool:
    """Whether `copy` shows about one view of `original`, in the same colors."""
    same_grain = _same_grain(original, copy)
    if same_grain and _same_levels(original, copy):
        return True
    whole = read_grid(original, np.int64(0), SIDE, np.bool_(False))
    part = read_grid(copy, np.int64(0), SIDE, mirrored)
    frame = np.empty((2, 2))
    for edge in range(2):
        frame[0, edge] = SPANS[view // len(SPANS), edge]
        frame[1, edge] = SPANS[view % len(SPANS), edge]
    for _ in range(ALIGN_ROUNDS):
        framed, blurred = _overlay(whole, part, frame)
        a, b = _detail(framed), _detail(blurred)
        error, energy = _local_squares(a, b)
        if _unrelated(error, energy):
            break
        doubt = _limit(DOUBT, frame) if same_grain else DOUBT[1]
        mismatch, caption = _mismatch(error, energy, frame, doubt)
        if (
            mismatch < _limit(MAX_MISMATCH, frame)
            and _tone_change(framed, blurred, caption) < MAX_TONE_CHANGE
            and _same_colors(original, copy, mirrored, frame, caption)
        ):
            return True
        for axis in range(2):
            _realign(a, b, error, energy, frame, axis)
    return False
