"""Histograms of 16-bit shares, compared by intersection or cosine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import CbirError
from ..jit import inline_kernel, kernel
from . import blobs
from .base import Measure, Rows, Scores
from .blobs import HEADER_BYTES, REFUSED, Encoding, Kind
from .methods import Method

Bins = NDArray[np.uint16]  # (bins,), summing to WHOLE
Columns = NDArray[np.uint16]  # (bins, rows)

HISTOGRAM = int(Encoding.HISTOGRAM)
WHOLE = 0xFFFF
FIRST_BIN = HEADER_BYTES // 2
CACHE_LINE_ROWS = 32


@dataclass(frozen=True)
class HistogramBlock:
    """Many histograms, a bin at a time, so that a scan skips the query's empty bins."""

    example: bytes
    columns: Columns
    squares: NDArray[np.uint32]  # (rows,) squared lengths


def apportion(weights: ArrayLike, whole: int) -> NDArray[np.int64]:
    """Whole numbers in proportion to the weights that sum to `whole`, by largest remainders."""
    shares = _apportion(np.array(weights, np.float64).ravel(), whole)
    if not len(shares):
        raise CbirError("Shares need finite counts that are not negative, and not only zeros")
    return shares


@kernel
def _apportion(weights: Scores, whole: int) -> NDArray[np.int64]:
    """Empty for weights that have no proportions. Of equal remainders, the first goes first."""
    total, shares, left = 0.0, np.empty(len(weights), np.int64), whole
    for weight in weights:
        total += weight if weight >= 0 else math.nan
    if not 0 < total * whole < math.inf:
        return shares[:0]
    for i in range(len(weights)):
        exact = weights[i] * whole / total
        shares[i], weights[i] = int(exact), exact - int(exact)
        left -= shares[i]
    for _ in range(left):
        largest = 0
        for i in range(len(weights)):
            largest = i if weights[i] > weights[largest] else largest
        shares[largest], weights[largest] = shares[largest] + 1, -1.0
    return shares


def histogram_blob(name: str, counts: ArrayLike, version: int = 1) -> bytes:
    """A value for the column `name`. Only the proportions of the counts are kept."""
    body = apportion(counts, WHOLE).astype("<u2").tobytes()
    return Kind(name, Encoding.HISTOGRAM, version).wrap(body)


def read_histogram(blob: object) -> Scores:
    """The shares in a histogram blob. They sum to 1."""
    bins = np.frombuffer(blobs.read_body(blob, Encoding.HISTOGRAM, 2), "<u2")
    if bins.sum() != WHOLE:
        raise blobs.damaged(blobs.read_header(blob))
    return bins / WHOLE


@inline_kernel
def _bins(blob: bytes) -> Bins:
    return np.frombuffer(blob, np.uint16)[FIRST_BIN:]


@inline_kernel
def _sum(bins: Bins) -> np.uint32:
    total = np.uint32(0)
    for i in range(len(bins)):
        total = np.uint32(total + bins[i])
    return total


@inline_kernel
def _dot(a: Bins, b: Bins) -> np.uint32:
    total = np.uint32(0)  # At most WHOLE squared.
    for i in range(len(a)):
        total = np.uint32(total + np.uint32(a[i]) * np.uint32(b[i]))
    return total


@inline_kernel
def _cosine(dot: np.uint32, square_a: np.uint32, square_b: np.uint32) -> float:
    return float(dot) / math.sqrt(float(square_a) * float(square_b))


@kernel
def _comparable(a: bytes, b: bytes) -> bool:
    if len(a) != len(b) or len(a) % 2 or not blobs.are_alike(a, b, HISTOGRAM):
        return False
    return bool(_sum(_bins(a)) == WHOLE and _sum(_bins(b)) == WHOLE)


@kernel
def hist_intersect(a: bytes, b: bytes) -> float:
    """The sum over the bins of the smaller share (equation 7), or `REFUSED`."""
    if not _comparable(a, b):
        return REFUSED
    first, second, total = _bins(a), _bins(b), np.uint32(0)
    for i in range(len(first)):
        total = np.uint32(total + min(first[i], second[i]))
    return float(total) / WHOLE


@kernel
def hist_cosine(a: bytes, b: bytes) -> float:
    """The cosine of two histogram blobs (equation 8), or `REFUSED`."""
    if not _comparable(a, b):
        return REFUSED
    first, second = _bins(a), _bins(b)
    return _cosine(_dot(first, second), _dot(first, first), _dot(second, second))


@kernel
def _transpose(rows: NDArray[np.uint16]) -> tuple[Columns, NDArray[np.uint32], bool]:
    count, bins = rows.shape
    columns, squares, whole = np.empty((bins, count), np.uint16), np.empty(count, np.uint32), True
    for start in range(0, count, CACHE_LINE_ROWS):
        stop = min(start + CACHE_LINE_ROWS, count)
        for row in range(start, stop):
            squares[row] = _dot(rows[row], rows[row])
            whole &= _sum(rows[row]) == WHOLE
        for i in range(bins):
            for row in range(start, stop):
                columns[i, row] = rows[row, i]
    return columns, squares, whole


@kernel
def _scan_intersect(columns: Columns, query: Bins) -> Scores:
    totals = np.zeros(columns.shape[1], np.uint16)
    for i in range(len(query)):
        column, share = columns[i], query[i]
        if share:
            for row in range(len(totals)):
                totals[row] += min(column[row], share)
    scores = np.empty(len(totals))
    for row in range(len(totals)):
        scores[row] = float(totals[row]) / WHOLE
    return scores


@kernel
def _rows_within(columns: Columns, query: Bins, order: Rows, slack: int) -> Rows:
    """The rows that fall short of the query's bins by at most `slack` in all.

    An intersection is the whole less that shortfall, and the largest few bins rule out most rows.
    """
    count, allowed = columns.shape[1], np.uint16(slack)
    short, left, done = np.zeros(count, np.uint16), np.uint32(count), 0
    while done < len(order) and left * CACHE_LINE_ROWS > count:
        column, share, left = columns[order[done]], query[order[done]], np.uint32(0)
        for row in range(count):
            short[row] += np.uint16(share - min(column[row], share))
            left = np.uint32(left + (short[row] <= allowed))
        done += 1
    rows, kept = np.empty(left, np.int64), 0
    for row in range(count):
        if short[row] <= allowed:
            rows[kept] = row
            kept += 1
    for i in order[done:]:
        candidates, kept = rows[:kept], 0
        for row in candidates:
            short[row] += query[i] - min(columns[i, row], query[i])
            rows[kept] = row
            kept += short[row] <= allowed
    return rows[:kept]


@kernel
def _scan_cosine(columns: Columns, squares: NDArray[np.uint32], query: Bins) -> Scores:
    dots = np.zeros(columns.shape[1], np.uint32)
    for i in range(len(query)):
        column, share = columns[i], np.uint32(query[i])
        if share:
            for row in range(len(dots)):
                dots[row] += np.uint32(column[row]) * share
    scores, square = np.empty(len(dots)), _dot(query, query)
    for row in range(len(dots)):
        scores[row] = _cosine(dots[row], squares[row], square)
    return scores


def pack_histograms(values: Sequence[bytes]) -> HistogramBlock:
    """Histogram blobs, ready to scan."""
    read_histogram(values[0])
    rows = blobs.stack(values, Encoding.HISTOGRAM).copy().view(np.uint16)
    columns, squares, whole = _transpose(rows)
    if not whole:
        raise blobs.damaged(blobs.read_header(values[0]))
    return HistogramBlock(values[0], columns, squares)


def _operands(block: HistogramBlock, query: bytes, rows: Rows | None) -> tuple[Columns, Bins]:
    if not isinstance(query, bytes) or not _comparable(query, block.example):
        raise blobs.refusal(query, block.example, Encoding.HISTOGRAM)
    columns = block.columns if rows is None else block.columns.take(rows, axis=1)
    return columns, np.frombuffer(query, np.uint16, offset=HEADER_BYTES)


def _intersections(block: HistogramBlock, query: bytes, rows: Rows | None) -> Scores:
    if rows is not None and len(rows) * CACHE_LINE_ROWS > len(block.squares):
        return _intersections(block, query, None)[rows]  # Picking would read as much memory.
    return _scan_intersect(*_operands(block, query, rows))


def _contenders(block: HistogramBlock, query: bytes, score: float) -> Rows:
    columns, bins = _operands(block, query, None)
    largest_first = bins.argsort()[::-1][: np.count_nonzero(bins)].copy()
    return _rows_within(columns, bins, largest_first, WHOLE - round(score * WHOLE))


def _cosines(block: HistogramBlock, query: bytes, rows: Rows | None) -> Scores:
    columns, bins = _operands(block, query, rows)
    return _scan_cosine(columns, block.squares if rows is None else block.squares[rows], bins)


HIST_INTERSECT = Measure(
    "hist_intersect({a}, {b})", True, pack_histograms, _intersections, _contenders
)
HIST_COSINE = Measure("hist_cosine({a}, {b})", True, pack_histograms, _cosines)


def histogram_methods(column: str, summary: str) -> list[Method]:
    """The two ways to rank by a histogram column."""
    return [
        Method(column, column, HIST_INTERSECT, summary),
        Method(f"{column}-cosine", column, HIST_COSINE, f"{summary}, by cosine"),
    ]
