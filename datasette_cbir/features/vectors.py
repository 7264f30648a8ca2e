"""Vectors of signed bytes, compared by their cosine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import CbirError
from ..jit import inline_kernel, kernel
from . import blobs
from .base import Measure, Rows, Scores
from .blobs import HEADER_BYTES, REFUSED, Encoding, Kind

VECTOR = int(Encoding.VECTOR)
LARGEST = 127


@dataclass(frozen=True)
class VectorBlock:
    """Many vectors of one kind."""

    example: bytes
    values: NDArray[np.int8]  # (n, dimensions)
    squares: NDArray[np.int32]  # (n,) squared lengths


def vector_blob(name: str, values: ArrayLike, version: int = 1, model: str = "") -> bytes:
    """A value for the column `name`. Only the direction is kept, at a byte a number."""
    numbers = np.asarray(values, np.float64).ravel()
    largest = np.abs(numbers).max(initial=0)
    if not 0 < largest < math.inf:
        raise CbirError(f"A {name} vector needs finite numbers, and not only zeros")
    body = np.rint(numbers * (LARGEST / largest)).astype(np.int8).tobytes()
    return Kind(name, Encoding.VECTOR, version, model).wrap(body)


def read_vector(blob: object) -> NDArray[np.int8]:
    """The numbers in a vector blob."""
    return np.frombuffer(blobs.read_body(blob, Encoding.VECTOR), np.int8)


def vector_like(example: bytes, values: ArrayLike) -> bytes:
    """A blob with the header of `example` and the direction of `values`: a rewritten query."""
    kind = blobs.read_header(example, Encoding.VECTOR).kind
    return example[:HEADER_BYTES] + vector_blob(kind, values)[HEADER_BYTES:]


@inline_kernel
def _dot(a: NDArray[np.int8], b: NDArray[np.int8]) -> np.int32:
    # Casting each step keeps the sum in 32-bit lanes. The longest body cannot overflow them.
    total = np.int32(0)
    for i in range(len(a)):
        total = np.int32(total + np.int32(np.int16(a[i]) * np.int16(b[i])))
    return total


@inline_kernel
def _cosine(dot: SupportsFloat, square_a: SupportsFloat, square_b: SupportsFloat) -> float:
    return float(dot) / math.sqrt(max(float(square_a) * float(square_b), 1.0))


@kernel
def vector_similarity(a: bytes, b: bytes) -> float:
    """The cosine of two vector blobs, from -1 to 1, or `REFUSED`."""
    if len(a) != len(b) or not blobs.are_alike(a, b, VECTOR):
        return REFUSED
    first = np.frombuffer(a, np.int8)[HEADER_BYTES:]
    second = np.frombuffer(b, np.int8)[HEADER_BYTES:]
    return _cosine(_dot(first, second), _dot(first, first), _dot(second, second))


@kernel
def _squares(values: NDArray[np.int8]) -> NDArray[np.int32]:
    squares = np.empty(len(values), np.int32)
    for row in range(len(values)):
        squares[row] = _dot(values[row], values[row])
    return squares


@kernel
def _scan(values: NDArray[np.int8], squares: NDArray[np.int32], query: NDArray[np.int8]) -> Scores:
    scores = np.empty(len(values))
    for row in range(len(values)):
        scores[row] = _dot(values[row], query)
    square = _dot(query, query)
    for row in range(len(values)):
        scores[row] = _cosine(scores[row], squares[row], square)
    return scores


def pack_vectors(values: Sequence[bytes]) -> VectorBlock:
    """Vector blobs, ready to scan."""
    numbers = blobs.stack(values, Encoding.VECTOR).view(np.int8).copy()
    return VectorBlock(values[0], numbers, _squares(numbers))


def scan_vectors(block: VectorBlock, query: bytes, rows: Rows | None) -> Scores:
    """`vector_similarity` of the query and each row."""
    if not isinstance(query, bytes) or vector_similarity(query, block.example) == REFUSED:
        raise blobs.refusal(query, block.example, Encoding.VECTOR)
    numbers = np.frombuffer(query, np.int8, offset=HEADER_BYTES).copy()
    if rows is None:
        return _scan(block.values, block.squares, numbers)
    return _scan(block.values[rows], block.squares[rows], numbers)


VECTOR_SIMILARITY = Measure("vector_similarity({a}, {b})", True, pack_vectors, scan_vectors)
