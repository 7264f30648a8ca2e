"""Groups of near-duplicates among fingerprints, in time that grows in step with their number."""

import numpy as np
from numpy.typing import NDArray

from ..errors import CbirError
from ..features.base import Rows
from ..features.fingerprint import BODY_BYTES, Fingerprints
from ..jit import kernel
from .candidates import MAX_HITS, Codes, Tables, build_tables, look_up, read_hit, view_codes
from .verify import is_copy

BATCH_ROWS = 512
MAX_COMPARISONS = 8
"""How many other pictures each one is compared with in full, nearest code first."""


@kernel
def _root(parents: Rows, row: int) -> int:
    """The first row of a row's group, in a union-find forest."""
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _link_copies(
    fingerprints: Fingerprints, tables: Tables, views: Codes, first: int, parents: Rows
) -> None:
    """Join each row from `first` on to the groups of its copies."""
    hits, tried = np.empty(MAX_HITS, np.int64), np.empty(MAX_COMPARISONS, np.int64)
    for row in range(first, first + len(views)):
        count = look_up(tables, views[row - first], row, hits)
        for attempt in range(MAX_COMPARISONS):
            # Drop the hits that are settled, and move the nearest of the rest to the front.
            own, left = _root(parents, row), 0
            for i in range(count):
                other = read_hit(hits[i])[0]
                if (attempt == 0 or other != tried[attempt - 1]) and _root(parents, other) != own:
                    hit = hits[i]
                    hits[left] = max(hit, hits[0]) if left else hit
                    hits[0] = min(hit, hits[0])
                    left += 1
            count = left
            if not count:
                break
            other, view, mirrored = read_hit(hits[0])
            tried[attempt] = other
            if is_copy(fingerprints[row], fingerprints[other], view, mirrored):
                theirs = _root(parents, other)
                parents[max(own, theirs)] = min(own, theirs)


@kernel
def _roots(parents: Rows) -> Rows:
    for row in range(len(parents)):
        parents[row] = _root(parents, row)
    return parents


def _first_identical(fingerprints: Fingerprints) -> Rows:
    """For each row, the first that has the same bytes."""
    first: dict[int, int] = {}
    parents = np.arange(len(fingerprints))
    for row, body in enumerate(fingerprints):
        other = first.setdefault(hash(body.tobytes()), row)
        if other != row and body.tobytes() == fingerprints[other].tobytes():
            parents[row] = other
    return parents


def find_groups(fingerprints: Fingerprints) -> list[NDArray[np.int64]]:
    """The row numbers of each group of two or more copies, ascending, in order of first row."""
    if fingerprints.dtype != np.uint8 or fingerprints.shape[1:] != (BODY_BYTES,):
        raise CbirError(f"Fingerprints must be rows of {BODY_BYTES} bytes")
    if len(fingerprints) < 2:
        return []
    fingerprints = np.require(fingerprints, requirements="CW")
    batches = range(0, len(fingerprints), BATCH_ROWS)
    whole = [view_codes(fingerprints[at : at + BATCH_ROWS], spans=1)[:, 0] for at in batches]
    tables = build_tables(np.concatenate(whole))
    parents = _first_identical(fingerprints)
    for at in batches:
        views = view_codes(fingerprints[at : at + BATCH_ROWS])
        _link_copies(fingerprints, tables, views, at, parents)
    roots = _roots(parents)
    rows = np.flatnonzero(np.bincount(roots)[roots] > 1)
    rows = rows[roots[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(roots[rows])) + 1) if len(rows) else []
