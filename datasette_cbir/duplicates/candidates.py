"""Which pictures are worth comparing: locality-sensitive hashing of 120-bit codes.

A code is the signs of 10 horizontal frequencies in each of 12 bands of a picture. A caption
spoils only its own bands, and mirroring flips only the odd frequencies. A crop spoils every bit,
so a picture is looked up once for each of 25 ways in which it might have been cropped.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..features.fingerprint import LUMA_BYTES, SIDE, Fingerprints, gaussian_weights
from ..jit import inline_kernel, kernel

Codes = NDArray[np.uint64]  # (..., 2): the upper bands, then the lower
Numbers = NDArray[np.int32]
U = np.uint64

BANDS, FREQUENCIES = 12, 10
SPANS = np.array([(0, 1), (0.05, 0.95), (0.1, 0.9), (0.1, 1), (0, 0.9)])
"""What a crop may have kept of one side. A view is one span down and one across."""
VIEWS = len(SPANS) ** 2
MARGIN = 0.06
BAND_BLUR = 0.8
FAINT = 0.03
"""A coefficient below this is 0 whatever its sign, so that noise in a plain area sets no bits."""
ODD_BITS = U(int("10" * (BANDS * FREQUENCIES // 4), 2))

TABLES = 12
BANDS_PER_KEY = 4
SPARE_KEY_BITS, MAX_KEY_BITS = 1, 24
"""Keys grow with the catalog, so that buckets stay small."""
MAX_BUCKET = 32
MAX_HITS = VIEWS * TABLES * MAX_BUCKET
MAX_DIFFERING_BITS = 34
MIXERS = U(0x9E3779B97F4A7C15), U(0xC2B2AE3D27D4EB4F)


class Buckets(NamedTuple):
    """Every picture's uncropped code, sorted into buckets once for each key."""

    masks: Codes  # (TABLES, 2): the bits that make up each key
    starts: Numbers  # (TABLES, buckets + 1)
    rows: Numbers  # (TABLES, n)
    codes: Codes  # (TABLES, n, 2)


def _filters(start: float, end: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For one span: the step down across each band, and each frequency across."""
    edges = start + (end - start) * np.linspace(MARGIN, 1 - MARGIN, BANDS + 1)
    steps = np.diff(gaussian_weights(SIDE, edges * SIDE, BAND_BLUR * (end - start)), axis=0)
    across = (((np.arange(SIDE) + 0.5) / SIDE - start) / (end - start)).clip(0, 1)
    window = np.sin(np.pi * across) / np.sin(np.pi * across).sum()
    waves = window * np.cos(np.pi * np.arange(FREQUENCIES)[:, None] * across)
    waves[1:] -= waves[1:].sum(axis=1, keepdims=True) * window  # Blind to a band's level.
    return steps, waves.astype(np.float32)


STEPS, WAVES = (np.stack(part) for part in zip(*(_filters(*span) for span in SPANS), strict=True))


def view_codes(fingerprints: Fingerprints, spans: int = len(SPANS)) -> Codes:
    """(n, views, 2): each picture's code under each crop. The first view is the whole."""
    count = len(fingerprints)
    luma = fingerprints[:, :LUMA_BYTES].astype(np.float32).reshape(-1, SIDE)
    across = (luma @ WAVES[:spans].reshape(-1, SIDE).T).reshape(count, SIDE, -1)
    signs = STEPS[:spans].reshape(-1, SIDE) @ across > FAINT
    return _pack_signs(signs, spans)


@kernel
def _pack_signs(signs: NDArray[np.bool_], spans: int) -> Codes:
    codes = np.empty((len(signs), spans * spans, 2), np.uint64)
    for row in range(len(signs)):
        for view in range(spans * spans):
            top, left = U(view // spans * BANDS), U(view % spans * FREQUENCIES)
            for half in range(2):
                word = U(0)
                for band in range(half * BANDS // 2, (half + 1) * BANDS // 2):
                    bits = U(0)
                    for k in range(FREQUENCIES):
                        bits |= U(signs[row, top + U(band), left + U(k)]) << U(k)
                    word |= bits << U(band % (BANDS // 2) * FREQUENCIES)
                codes[row, view, half] = word
    return codes


@cache
def _key_masks(bits: int) -> Codes:
    """Each key is a few neighboring bands' bits, with a bias to the steadier low frequencies."""
    random = np.random.RandomState(0)  # The legacy generator's numbers never change.
    masks = np.zeros((TABLES, 2), np.uint64)
    for table, first in enumerate(np.linspace(0, BANDS - BANDS_PER_KEY, TABLES).round()):
        priority = random.rand(BANDS_PER_KEY, FREQUENCIES) * FREQUENCIES + np.arange(FREQUENCIES)
        for bit in priority.argsort(axis=None)[:bits] + int(first) * FREQUENCIES:
            half, place = divmod(int(bit), BANDS * FREQUENCIES // 2)
            masks[table, half] |= U(1 << place)
    return masks


@inline_kernel
def _bucket(upper: U, lower: U, masks: Codes, table: int, buckets: int) -> U:
    """The same for a picture and its mirror image."""
    plain = (upper & masks[table, 0]) * MIXERS[0] + (lower & masks[table, 1]) * MIXERS[1]
    upper, lower = upper ^ ODD_BITS, lower ^ ODD_BITS
    mirrored = (upper & masks[table, 0]) * MIXERS[0] + (lower & masks[table, 1]) * MIXERS[1]
    return (min(plain, mirrored) * MIXERS[0] >> U(32)) * U(buckets) >> U(32)


@kernel
def _fill(tables: Buckets, codes: Codes) -> None:
    """A counting sort for each table."""
    buckets = tables.starts.shape[1] - 1
    for table in range(TABLES):
        starts = tables.starts[table]
        for row in range(len(codes)):
            starts[_bucket(codes[row, 0], codes[row, 1], tables.masks, table, buckets)] += 1
        for bucket in range(buckets):
            starts[bucket + 1] += starts[bucket]
        for row in range(len(codes) - 1, -1, -1):
            slot = _bucket(codes[row, 0], codes[row, 1], tables.masks, table, buckets)
            starts[slot] -= 1
            tables.rows[table, starts[slot]] = row
            for half in range(2):
                tables.codes[table, starts[slot], half] = codes[row, half]


def build_tables(codes: Codes) -> Buckets:
    """Index (n, 2) codes."""
    bits = min(len(codes).bit_length() + SPARE_KEY_BITS, MAX_KEY_BITS)
    bits = bits if len(codes) > MAX_BUCKET else 0  # A few pictures share one bucket.
    tables = Buckets(
        _key_masks(bits),
        np.zeros((TABLES, 2**bits + 1), np.int32),
        np.empty((TABLES, len(codes)), np.int32),
        np.empty((TABLES, len(codes), 2), np.uint64),
    )
    _fill(tables, codes)
    return tables


@inline_kernel
def count_bits(word: U) -> np.int64:
    """LLVM turns this into one instruction."""
    word -= (word >> U(1)) & U(0x5555555555555555)
    word = (word & U(0x3333333333333333)) + ((word >> U(2)) & U(0x3333333333333333))
    word = (word + (word >> U(4))) & U(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * U(0x0101010101010101) >> U(56))


@kernel
def look_up(tables: Buckets, views: Codes, row: int, hits: NDArray[np.int64]) -> int:
    """Write the codes that are near one picture's views into `hits`, and count them.

    `hits` has room for `MAX_HITS`. A hit is a number that sorts by distance: see `read_hit`.
    """
    masks, starts, rows, codes = tables
    count, buckets = 0, starts.shape[1] - 1
    ranges = np.empty((VIEWS, 2), np.int64)
    for table in range(TABLES):
        for view in range(VIEWS):  # On their own, these reads wait for memory side by side.
            bucket = _bucket(views[view, 0], views[view, 1], masks, table, buckets)
            ranges[view, 0], ranges[view, 1] = starts[table, bucket], starts[table, bucket + U(1)]
        for view in range(VIEWS):
            start, end = ranges[view, 0], ranges[view, 1]
            if end - start > MAX_BUCKET:  # Each row takes its own part of a crowded bucket.
                start += (end - start - MAX_BUCKET + 1) * row // rows.shape[1]
                end = start + MAX_BUCKET
            own_upper, own_lower = views[view, 0], views[view, 1]
            for i in range(U(start), U(end)):
                upper, lower = codes[table, i, 0] ^ own_upper, codes[table, i, 1] ^ own_lower
                plain = count_bits(upper) + count_bits(lower)
                mirrored = count_bits(upper ^ ODD_BITS) + count_bits(lower ^ ODD_BITS)
                if min(plain, mirrored) <= MAX_DIFFERING_BITS:
                    pose = 2 * view + (mirrored < plain)
                    hits[count] = min(plain, mirrored) << 40 | pose << 32 | rows[table, i]
                    count += 1
    return count


@inline_kernel
def read_hit(hit: int) -> tuple[int, int, bool]:
    """The other picture's row, the view of ours that it resembles, and whether it is mirrored."""
    return hit & 0xFFFFFFFF, hit >> 33 & 0x7F, hit >> 32 & 1 == 1
