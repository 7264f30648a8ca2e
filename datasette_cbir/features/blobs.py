"""The 8-byte header of every feature blob, and the checks that keep unlike blobs apart."""

import binascii
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import CbirError
from ..jit import inline_kernel

HEADER = struct.Struct("<BBHHH")  # encoding, version, kind, model, length of the body
HEADER_BYTES = HEADER.size
LABEL_BYTES = 6  # All but the length: what two blobs must share to be compared.
MAX_BODY_BYTES = 0xFFFF
REFUSED = -9.0
"""What a scalar kernel returns for blobs that it cannot compare. No score is this low."""

_kind_names: dict[int, str] = {}


class Encoding(IntEnum):
    """How a body is laid out. No image format starts with one of these bytes."""

    HISTOGRAM = 0xC1
    CLUSTERS = 0xC2
    VECTOR = 0xC3
    PALETTE = 0xC4
    FINGERPRINT = 0xC5


def name_code(name: str) -> int:
    """CRC-16/XMODEM, which is 0 for no name."""
    return binascii.crc_hqx(name.encode(), 0)


def register_kind(name: str) -> None:
    """Let headers be read back as this name."""
    known = _kind_names.setdefault(name_code(name), name)
    if known != name:
        raise CbirError(f"The features {known} and {name} share a code: rename one")


@dataclass(frozen=True)
class Kind:
    """What a blob holds. `name` is the column that stores it."""

    name: str
    encoding: Encoding
    version: int = 1
    model: str = ""

    def __post_init__(self) -> None:
        register_kind(self.name)

    @cached_property
    def _label(self) -> tuple[int, int, int, int]:
        return self.encoding, self.version, name_code(self.name), name_code(self.model)

    def wrap(self, body: bytes) -> bytes:
        """A blob of this kind."""
        if not 0 < len(body) <= MAX_BODY_BYTES:
            raise CbirError(f"A {self.name} value must take 1 to {MAX_BODY_BYTES:,} bytes")
        return HEADER.pack(*self._label, len(body)) + body


@dataclass(frozen=True)
class Header:
    """A header that has been read and checked."""

    encoding: Encoding
    version: int
    kind: str
    model: int

    def __str__(self) -> str:
        model = f", model {self.model:04x}" if self.model else ""
        return f"{self.kind} (version {self.version}{model})"


def is_feature_blob(value: bytes) -> bool:
    """Whether bytes claim to be a feature value, as opposed to a picture."""
    return bool(value) and min(Encoding) <= value[0] <= max(Encoding)


def read_header(blob: object, expected: Encoding | None = None) -> Header:
    """The header of a blob whose length agrees with it."""
    if not isinstance(blob, bytes):
        given = "text" if isinstance(blob, str) else "a number"
        raise CbirError(f"Expected a feature blob, not {given}")
    if len(blob) <= HEADER_BYTES or not is_feature_blob(blob):
        raise CbirError(f"These {len(blob):,} bytes are not a feature blob")
    encoding, version, code, model, length = HEADER.unpack_from(blob)
    header = Header(Encoding(encoding), version, _kind_names.get(code, f"kind {code:04x}"), model)
    if len(blob) != HEADER_BYTES + length:
        raise CbirError(
            f"This {header.kind} blob has {len(blob):,} bytes,"
            f" but its header says {HEADER_BYTES + length:,}"
        )
    if expected is not None and header.encoding != expected:
        raise CbirError(f"Expected a {expected.name.lower()} blob, not {header.kind}")
    return header


def read_body(blob: object, expected: Encoding, item_bytes: int = 1) -> bytes:
    """What follows the header, which is a whole number of items."""
    header = read_header(blob, expected)
    assert isinstance(blob, bytes)
    if (len(blob) - HEADER_BYTES) % item_bytes:
        raise damaged(header)
    return blob[HEADER_BYTES:]


def damaged(header: Header) -> CbirError:
    """The error for a body that its encoding does not allow."""
    return CbirError(f"This {header.kind} blob is damaged")


def refusal(a: object, b: object, expected: Encoding) -> CbirError:
    """Why two values cannot be compared, once a kernel has refused them."""
    try:
        first, second = read_header(a, expected), read_header(b, expected)
    except CbirError as error:
        return error
    return damaged(first) if first == second else CbirError(f"Cannot compare {first} with {second}")


@inline_kernel
def is_whole(blob: bytes, encoding: int) -> bool:
    """`read_header`'s checks, for kernels."""
    return (
        len(blob) > HEADER_BYTES
        and blob[0] == encoding
        and len(blob) == HEADER_BYTES + blob[6] + 256 * blob[7]
    )


@inline_kernel
def are_alike(a: bytes, b: bytes, encoding: int) -> bool:
    """Whether two blobs are whole, and of one kind, version and model."""
    alike = is_whole(a, encoding) and is_whole(b, encoding)
    if alike:
        for i in range(LABEL_BYTES):
            alike &= a[i] == b[i]
    return alike


def _joined(blobs: Sequence[bytes], expected: Encoding) -> NDArray[np.uint8]:
    read_header(blobs[0], expected)
    try:
        return np.frombuffer(b"".join(blobs), np.uint8)
    except TypeError:
        raise CbirError("A feature column holds a value that is not a blob") from None


def _odd_one_out(blobs: Sequence[bytes], expected: Encoding, prefix: int) -> CbirError:
    odd = (b for b in blobs if b[:prefix] != blobs[0][:prefix] or not is_whole(b, int(expected)))
    return refusal(blobs[0], next(odd), expected)


def stack(blobs: Sequence[bytes], expected: Encoding) -> NDArray[np.uint8]:
    """The bodies of blobs with one header, a row each, as a read-only view."""
    data, width = _joined(blobs, expected), len(blobs[0])
    if len(data) == width * len(blobs):
        rows = data.reshape(len(blobs), width)
        headers = rows[:, :HEADER_BYTES].view(np.uint64)
        if (headers == headers[0]).all():
            return rows[:, HEADER_BYTES:]
    raise _odd_one_out(blobs, expected, HEADER_BYTES)


def concatenate(
    blobs: Sequence[bytes], expected: Encoding
) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """Whole blobs of one kind and any lengths, end to end, and the n + 1 offsets between them."""
    data = _joined(blobs, expected)
    lengths = np.fromiter(map(len, blobs), np.int64, len(blobs))
    offsets = np.concatenate(([0], lengths.cumsum()))
    if lengths.min() > HEADER_BYTES:
        windows = np.lib.stride_tricks.sliding_window_view(data, HEADER_BYTES)
        headers = windows[offsets[:-1]].view("<u8")[:, 0]
        labels = headers & np.uint64(256**LABEL_BYTES - 1)
        stated = headers >> np.uint64(8 * LABEL_BYTES)
        if (labels == labels[0]).all() and (stated + HEADER_BYTES == lengths).all():
            return data, offsets.astype(np.uint32)
    raise _odd_one_out(blobs, expected, LABEL_BYTES)
