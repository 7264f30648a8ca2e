"""A tiny blurred likeness of a picture, from which its edited copies can be recognized."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..hookspecs import hookimpl
from . import blobs
from .base import Feature, Values
from .blobs import Encoding, Kind
from .pixels import Pixels

Fingerprints = NDArray[np.uint8]  # (n, BODY_BYTES)

KIND = Kind("fingerprint", Encoding.FINGERPRINT)
SIDE, CHROMA_SIDE = 20, 6
LUMA_BYTES = SIDE * SIDE
BODY_BYTES = LUMA_BYTES + 2 * CHROMA_SIDE * CHROMA_SIDE
BLUR = 0.5
"""The Gaussian's sigma, in cells. With less, a grid could not be resampled to match a crop."""
NO_CHROMA = 128
TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)


def gaussian_weights(
    length: int, centers: NDArray[np.float64], sigma: float
) -> NDArray[np.float32]:
    """(centers, length): weights that read blurred values off a line. Sample i is at i + 0.5."""
    offsets = (np.arange(length) + 0.5 - centers[:, None]) / sigma
    weights = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 5)  # Subnormal floats are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@lru_cache(512)
def _shrinker(length: int, cells: int) -> NDArray[np.float32]:
    cell = length / cells
    return gaussian_weights(length, (np.arange(cells) + 0.5) * cell, BLUR * max(cell, 1))


def describe(pixels: Pixels) -> Values:
    """The `fingerprint` blob: 20 by 20 of luma, then 6 by 6 of Cb and of Cr."""
    if not len(pixels.colors):
        return {}
    height, width, _ = pixels.rgb.shape
    rows = _shrinker(height, SIDE) @ pixels.rgb.reshape(height, -1).astype(np.float32)
    planes = TO_YCBCR @ rows.reshape(-1, 3).T
    grids = planes.reshape(3, SIDE, width) @ _shrinker(width, SIDE).T
    shrink = _shrinker(SIDE, CHROMA_SIDE)
    chroma = shrink @ grids[1:] @ shrink.T + NO_CHROMA
    body = np.concatenate((grids[0], chroma), axis=None).round().clip(0, 255).astype(np.uint8)
    return {"fingerprint": KIND.wrap(body.tobytes())}


def pack_fingerprints(values: Sequence[bytes]) -> Fingerprints:
    """The bodies of fingerprint blobs, a row each."""
    if not values:
        return np.empty((0, BODY_BYTES), np.uint8)
    bodies = blobs.stack(values, Encoding.FINGERPRINT)
    example = KIND.wrap(bytes(BODY_BYTES))
    if not values[0].startswith(example[: blobs.HEADER_BYTES]):
        raise blobs.refusal(values[0], example, Encoding.FINGERPRINT)
    return bodies


def read_fingerprint(blob: bytes) -> dict[str, list[list[int]]]:
    """The grids in a fingerprint blob, as rows of numbers from 0 to 255."""
    [body] = pack_fingerprints([blob])
    cb, cr = body[LUMA_BYTES:].reshape(2, CHROMA_SIDE, CHROMA_SIDE).tolist()
    return {"luma": body[:LUMA_BYTES].reshape(SIDE, SIDE).tolist(), "cb": cb, "cr": cr}


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("fingerprint", {"fingerprint": bytes}, describe)]
