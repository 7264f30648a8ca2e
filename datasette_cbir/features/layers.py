"""Color distributions of one level, and their distance (Wan and Kuo, equation 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..color import Points, luv_to_rgb, to_hex
from ..jit import inline_kernel, kernel
from . import blobs
from .base import Measure, Rows, Scores
from .blobs import HEADER_BYTES, REFUSED, Encoding, Kind, name_code
from .histograms import apportion

Words = NDArray[np.uint32]  # A cluster each: L* in 7 bits, u* and v* in 8, the share in 9.
Table = NDArray[np.int32]  # (6, padded clusters): the rows named below

THRESHOLDS = {"layer1": 16.0, "layer2": 24.0, "layer3": 32.0}
KINDS = {name: Kind(name, Encoding.CLUSTERS) for name in THRESHOLDS}
CLUSTERS = int(Encoding.CLUSTERS)
MAX_CLUSTERS = 256
WHOLE = 480  # Halves, thirds, quarters, fifths and tenths are exact.
UNIT = 1.03  # The finest step at which sRGB's range of u* fits in a byte.
ORIGIN = np.array([0, 82, 140])
SHIFTS, MASKS = np.array([0, 7, 15, 23]), np.array([127, 255, 255, 511])
FIRST_WORD = HEADER_BYTES // 4

KIND_CODES = np.array([name_code(name) for name in THRESHOLDS])
REACHES = np.ceil((np.array(list(THRESHOLDS.values())) / UNIT) ** 2).astype(np.int32)
LANES = 32  # Clusters that are compared with one other at once.
NOWHERE = 10_000  # The lightness of padding, which matches nothing.
L, U, V, SHARE, PARENT, MATCHED = range(6)


@dataclass(frozen=True)
class Cluster:
    """One color of a layer."""

    color: str
    luv: tuple[float, ...]
    share: float


@dataclass(frozen=True)
class MatchedSet:
    """Clusters that match one another, or one that matches nothing, and what they cost."""

    first: tuple[Cluster, ...]
    second: tuple[Cluster, ...]
    cost: float


@dataclass(frozen=True)
class LayerBlock:
    """Many layers of one level, end to end."""

    example: bytes
    words: Words
    offsets: NDArray[np.uint32]  # (rows + 1,)


def layer_blob(name: str, means: Points, counts: NDArray[np.int64]) -> bytes:
    """A value for `layer1`, `layer2` or `layer3`."""
    return KINDS[name].wrap(_packed(means, apportion(counts, WHOLE)).tobytes())


@kernel
def _packed(means: Points, shares: NDArray[np.int64]) -> Words:
    words = np.empty(len(shares), np.uint32)
    for i in range(len(shares)):
        word = shares[i] << SHIFTS[SHARE]
        for axis in (L, U, V):
            word += (int(np.rint(means[i, axis] / UNIT)) + ORIGIN[axis]) << SHIFTS[axis]
        words[i] = word
    return words


def cluster_count(length: int) -> int:
    """How many clusters a layer blob of so many bytes has."""
    return length // 4 - FIRST_WORD


def read_layer(blob: object) -> list[Cluster]:
    """The clusters in a layer blob, largest first."""
    words = np.frombuffer(blobs.read_body(blob, Encoding.CLUSTERS, 4), "<u4")
    fields = words[:, None] >> SHIFTS & MASKS
    if len(words) > MAX_CLUSTERS or fields[:, 3].sum() != WHOLE:
        raise blobs.damaged(blobs.read_header(blob))
    means = (fields[:, :3] - ORIGIN) * UNIT
    return [
        Cluster(to_hex(rgb), tuple(mean.round(2).tolist()), int(share) / WHOLE)
        for rgb, mean, share in zip(luv_to_rgb(means), means, fields[:, 3], strict=True)
    ]


@inline_kernel
def field(word: np.uint32, number: int) -> Any:
    """One of a cluster's four numbers, as an `int32`."""
    return np.int32(word >> SHIFTS[number] & MASKS[number])


@inline_kernel
def _words(blob: bytes) -> Words:
    return np.frombuffer(blob, np.uint32)[FIRST_WORD:]


@inline_kernel
def _is_layer(words: Words) -> bool:
    total = 0
    for i in range(len(words)):
        total += field(words[i], SHARE)
    return len(words) <= MAX_CLUSTERS and total == WHOLE


@kernel
def _reach(a: bytes, b: bytes) -> int:
    """The squared distance under which these blobs' clusters match; 0 if they are unlike."""
    if len(a) % 4 or len(b) % 4 or not blobs.are_alike(a, b, CLUSTERS):
        return 0
    if _is_layer(_words(a)) and _is_layer(_words(b)):
        for level in range(len(KIND_CODES)):
            if KIND_CODES[level] == a[2] + 256 * a[3]:
                return int(REACHES[level])
    return 0


@inline_kernel
def _spread(query: Words) -> Table:
    table = np.full((MATCHED + 1, (len(query) + LANES - 1) // LANES * LANES), NOWHERE, np.int32)
    for i in range(len(query)):
        for number in (L, U, V):
            table[number, i] = field(query[i], number)
    return table


@inline_kernel
def _near(table: Table, start: int, word: np.uint32, reach: int) -> np.uint32:
    """A bit for each of the `LANES` clusters from `start` that matches the cluster `word`."""
    bits = np.uint32(0)
    for lane in range(LANES):
        i = np.uint64(start + lane)
        dl = np.int32(table[L, i] - field(word, L))
        du = np.int32(table[U, i] - field(word, U))
        dv = np.int32(table[V, i] - field(word, V))
        near = np.int32(dl * dl + du * du + dv * dv) < np.int32(reach)
        bits = np.uint32(bits | np.uint32(near) << np.uint32(lane))
    return bits


@inline_kernel
def _root(table: Table, i: int) -> int:
    while table[PARENT, np.uint64(i)] != i:
        i = table[PARENT, np.uint64(i)]
    return i


@inline_kernel
def _distance(table: Table, query: Words, words: Words, first: int, stop: int, reach: int) -> float:
    """Join the query's clusters into matched sets, each holding its surplus share at its root."""
    for i in range(len(query)):
        table[SHARE, i], table[PARENT, i], table[MATCHED, i] = field(query[i], SHARE), i, 0
    cost = 0
    for j in range(first, stop):
        word, joined = words[np.uint64(j)], -1
        for start in range(0, len(query), LANES):
            bits = _near(table, start, word, reach)
            while bits:
                root = _root(table, start + np.int64(trailing_zeros(bits)))  # type: ignore[arg-type,call-arg]
                bits = np.uint32(bits & (bits - np.uint32(1)))
                if joined < 0:
                    joined = root
                elif root != joined:
                    table[SHARE, joined] += table[SHARE, root]
                    table[SHARE, root], table[PARENT, root] = 0, joined
        if joined < 0:
            cost += WHOLE * int(field(word, SHARE))
        else:
            table[SHARE, joined] -= field(word, SHARE)
            table[MATCHED, joined] = 1
    for i in range(len(query)):
        cost += table[SHARE, i] * (table[SHARE, i] if table[MATCHED, i] else WHOLE)
    return cost / WHOLE**2


@kernel
def layer_distance(a: bytes, b: bytes) -> float:
    """The distance of two layer blobs of one level, from 0 to 2, or `REFUSED`.

    Clusters of the two pictures match when they are nearer than the level's threshold. Each
    connected set costs the square of its difference in share; an unmatched cluster, its share.
    """
    reach = _reach(a, b)
    if not reach:
        return REFUSED
    words, query = _words(a), _words(b)
    return _distance(_spread(query), query, words, 0, len(words), reach)


@kernel
def _scan(words: Words, offsets: Words, rows: Rows, blob: bytes, reach: int) -> Scores:
    query, scores = _words(blob), np.empty(len(rows))
    table = _spread(query)
    for i, row in enumerate(rows):
        scores[i] = _distance(
            table, query, words, offsets[row] + FIRST_WORD, offsets[row + 1], reach
        )
    return scores


@kernel
def _are_layers(words: Words, offsets: Words) -> bool:
    whole = True
    for row in range(len(offsets) - 1):
        whole &= _is_layer(words[offsets[row] + FIRST_WORD : offsets[row + 1]])
    return whole


def pack_layers(values: Sequence[bytes]) -> LayerBlock:
    """Layer blobs, ready to scan."""
    data, offsets = blobs.concatenate(values, Encoding.CLUSTERS)
    if (offsets % 4).any() or not _are_layers(data.view(np.uint32), offsets // 4):
        raise blobs.damaged(blobs.read_header(values[0]))
    return LayerBlock(values[0], data.view(np.uint32), offsets // 4)


def checked_reach(a: object, b: object) -> int:
    """The squared distance, in steps, under which the clusters of two like layers match."""
    if not (isinstance(a, bytes) and isinstance(b, bytes) and (reach := _reach(a, b))):
        raise blobs.refusal(a, b, Encoding.CLUSTERS)
    return reach


def _distances(block: LayerBlock, query: bytes, rows: Rows | None) -> Scores:
    rows = np.arange(len(block.offsets) - 1) if rows is None else rows
    return _scan(block.words, block.offsets, rows, query, checked_reach(query, block.example))


LAYER_DISTANCE = Measure("layer_distance({a}, {b})", False, pack_layers, _distances)


def matched_sets(a: bytes, b: bytes) -> list[MatchedSet]:
    """The terms of `layer_distance`, costliest first."""
    reach, first, second = checked_reach(a, b), read_layer(a), read_layer(b)
    steps = np.rint(np.array([cluster.luv for cluster in first + second]) / UNIT)
    is_first = np.arange(len(steps)) < len(first)
    near = ((steps[:, None] - steps) ** 2).sum(axis=2) < reach
    labels = np.arange(len(steps))
    for i, j in np.argwhere(near & is_first[:, None] & ~is_first):
        labels[labels == labels[j]] = labels[i]
    sets = []
    for label in np.unique(labels):
        ours = tuple(first[i] for i in np.flatnonzero(labels[is_first] == label))
        theirs = tuple(second[i] for i in np.flatnonzero(labels[~is_first] == label))
        surplus = sum(c.share for c in ours) - sum(c.share for c in theirs)
        sets.append(MatchedSet(ours, theirs, surplus**2 if ours and theirs else abs(surplus)))
    return sorted(sets, key=lambda matched: -matched.cost)
