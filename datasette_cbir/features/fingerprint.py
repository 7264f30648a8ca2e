"""A tiny blurred likeness of a picture, from which its edited copies can be recognized."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ..hookspecs import hookimpl
from . import blobs
from .base import Feature, Values
from .blobs import Encoding, Kind
from .pixels import HIDDEN_GRAY, SMALL_SIDE, Pixels, RgbGrid

Fingerprints = NDArray[np.uint8]  # (n, BODY_BYTES)
Floats = NDArray[np.float32]

KIND = Kind("fingerprint", Encoding.FINGERPRINT)
SIDE, CHROMA_SIDE, GRAIN_BITS = 20, 6, 128
LUMA_BYTES = SIDE * SIDE
GRAIN_START = LUMA_BYTES + 2 * CHROMA_SIDE * CHROMA_SIDE
BODY_BYTES = GRAIN_START + GRAIN_BITS // 8

BLUR = 0.55
"""The Gaussian's sigma, in cells. With less, a grid could not be resampled to match a crop."""
INSET = 0.6
"""Cells between the grid and the picture's edge, so that the edge cuts off little of the blur."""
NO_CHROMA = 128
TO_CHROMA = np.array([[-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
GRAIN_SIDE = 49
GRAIN_FLOOR, GRAIN_CEILING = 1.5, 5.0
"""Grain below the floor may be JPEG's. Above the ceiling, an outline would drown out the rest."""


def gaussian_weights(length: int, centers: NDArray[np.float64], sigma: float) -> Floats:
    """(centers, length): weights that read blurred values off a line. Sample i is at i + 0.5."""
    offsets = (np.arange(length) + 0.5 - centers[:, None]) / sigma
    weights = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 5)  # Subnormal floats are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@lru_cache(512)
def _shrinker(length: int, cells: int) -> Floats:
    cell = length / (cells + 2 * INSET)
    return gaussian_weights(length, (np.arange(cells) + 0.5 + INSET) * cell, BLUR * max(cell, 1))


def _shrink(plane: Floats, side: int) -> Floats:
    height, width = plane.shape
    return _shrinker(height, side) @ plane @ _shrinker(width, side).T


@cache
def _hyperplanes() -> Floats:
    random = np.random.RandomState(0)  # The legacy generator's numbers never change.
    return random.standard_normal((GRAIN_BITS, (GRAIN_SIDE - 1) ** 2 // 2)).astype(np.float32)


def _grain_hash(luma: Floats) -> NDArray[np.uint8]:
    """A SimHash of detail too fine for the grid, such as words. Mirroring leaves it as it is."""
    grain = np.diff(np.diff(_shrink(luma, GRAIN_SIDE), axis=0), axis=1)
    grain = grain.clip(-GRAIN_CEILING, GRAIN_CEILING) - grain.clip(-GRAIN_FLOOR, GRAIN_FLOOR)
    folded = (grain - grain[:, ::-1])[:, : GRAIN_SIDE // 2]
    return np.packbits(_hyperplanes() @ folded.ravel() > GRAIN_FLOOR)


def _luma(image: Image.Image) -> Floats:
    """Reduced by a whole number: any other box filter would move fine lines enough to show."""
    gray = image.convert("L")
    if image.mode == "RGBA":
        gray.paste(HIDDEN_GRAY, mask=ImageOps.invert(image.getchannel("A")))
    return np.asarray(gray.reduce(2) if max(gray.size) > SMALL_SIDE else gray, np.float32)


def _chroma(rgb: RgbGrid) -> Floats:
    height, width, _ = rgb.shape
    rows = _shrinker(height, CHROMA_SIDE) @ rgb.reshape(height, -1).astype(np.float32)
    planes = (TO_CHROMA @ rows.reshape(-1, 3).T).reshape(2, CHROMA_SIDE, width)
    return planes @ _shrinker(width, CHROMA_SIDE).T + NO_CHROMA


def describe(pixels: Pixels) -> Values:
    """The `fingerprint` blob: 20 by 20 of luma, 6 by 6 of Cb and of Cr, and 128 bits of grain."""
    if not len(pixels.colors):
        return {}
    luma = _luma(pixels.image)
    grids = _shrink(luma, SIDE), _chroma(pixels.rgb)
    # Rounding twice keeps a flat color flat when it lies halfway between two levels.
    levels = np.concatenate(grids, axis=None).round(2).round().clip(0, 255).astype(np.uint8)
    return {"fingerprint": KIND.wrap(levels.tobytes() + _grain_hash(luma).tobytes())}


def pack_fingerprints(values: Sequence[bytes]) -> Fingerprints:
    """The bodies of fingerprint blobs, a row each."""
    if not values:
        return np.empty((0, BODY_BYTES), np.uint8)
    bodies = blobs.stack(values, Encoding.FINGERPRINT)
    example = KIND.wrap(bytes(BODY_BYTES))
    if not values[0].startswith(example[: blobs.HEADER_BYTES]):
        raise blobs.refusal(values[0], example, Encoding.FINGERPRINT)
    return bodies


def read_fingerprint(blob: bytes) -> dict[str, object]:
    """The grids in a fingerprint blob as rows of numbers, and its hash as hex digits."""
    [body] = pack_fingerprints([blob])
    luma, chroma, grain = np.split(body, [LUMA_BYTES, GRAIN_START])
    cb, cr = chroma.reshape(2, CHROMA_SIDE, CHROMA_SIDE).tolist()
    return {
        "luma": luma.reshape(SIDE, SIDE).tolist(),
        "cb": cb,
        "cr": cr,
        "grain": grain.tobytes().hex(),
    }


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("fingerprint", {"fingerprint": bytes}, describe)]
