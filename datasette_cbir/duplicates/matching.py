"""Groups of near-duplicates among fingerprints, in time that grows in step with their number."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from ..errors import CbirError
from ..features.base import Rows
from ..features.fingerprint import BODY_BYTES, Fingerprints
from ..jit import kernel
from .candidates import MAX_HITS, Buckets, Codes, build_tables, look_up, read_hit, view_codes
from .verify import is_copy

BATCH_ROWS = 512
MAX_COMPARISONS = 6
"""How many other pictures each one is compared with in full, nearest code first."""


@kernel
def _root(parents: Rows, row: int) -> int:
    """The first row of a row's group, in a union-find forest."""
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _open_hits(hits: Rows, count: int, parents: Rows, group: int, tried: int) -> int:
    """Keep the hits outside a group and the row just tried, nearest first, and count them."""
    left = 0
    for i in range(count):
        hit = hits[i]
        other = read_hit(hit)[0]
        if other != tried and _root(parents, other) != group:
            nearest = hits[0] if left else hit
            hits[left] = max(hit, nearest)
            hits[0] = min(hit, nearest)
            left += 1
    return left


@kernel
def _link_copies(
    fingerprints: Fingerprints, tables: Buckets, views: Codes, first: int, parents: Rows
) -> None:
    """Join each row from `first` on to the groups of its copies."""
    hits = np.empty(MAX_HITS, np.int64)
    for row in range(first, first + len(views)):
        count, other = look_up(tables, views[row - first], row, hits), row
        for _ in range(MAX_COMPARISONS):
            ours = _root(parents, row)
            count = _open_hits(hits, count, parents, ours, other)
            if not count:
                break
            other, view, mirrored = read_hit(hits[0])
            if is_copy(fingerprints[row], fingerprints[other], view, mirrored):
                theirs = _root(parents, other)
                parents[max(ours, theirs)] = min(ours, theirs)


def _first_alike(fingerprints: Fingerprints) -> Rows:
    """For each row, the first row of its group."""
    batches = range(0, len(fingerprints), BATCH_ROWS)
    whole = [view_codes(fingerprints[at : at + BATCH_ROWS], spans=1)[:, 0] for at in batches]
    tables = build_tables(np.concatenate(whole))
    parents = np.arange(len(fingerprints))
    for at in batches:
        views = view_codes(fingerprints[at : at + BATCH_ROWS])
        _link_copies(fingerprints, tables, views, at, parents)
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents


def _first_identical(fingerprints: Fingerprints) -> list[int]:
    """For each row, the first with the same bytes. Digests take far less room than the rows."""
    first: dict[bytes, int] = {}
    digests = (blake2b(body.tobytes(), digest_size=16).digest() for body in fingerprints)
    return [first.setdefault(digest, row) for row, digest in enumerate(digests)]


def find_groups(fingerprints: Fingerprints) -> list[NDArray[np.int64]]:
    """The row numbers of each group of two or more copies, ascending, in order of first row."""
    if fingerprints.dtype != np.uint8 or fingerprints.shape[1:] != (BODY_BYTES,):
        raise CbirError(f"Fingerprints must be rows of {BODY_BYTES} bytes")
    if len(fingerprints) < 2:
        return []
    distinct, places = np.unique(_first_identical(fingerprints), return_inverse=True)
    labels = _first_alike(np.ascontiguousarray(fingerprints[distinct]))[places]
    rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
    rows = rows[labels[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1) if len(rows) else []
