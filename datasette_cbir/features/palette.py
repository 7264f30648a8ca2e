"""A picture's colors as a person would list them, and the hue by which a gallery sorts."""

import math
import struct
from dataclasses import dataclass
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from ..color import Points
from ..hookspecs import hookimpl
from ..jit import kernel
from . import blobs
from .base import Feature, Values
from .blobs import Encoding, Kind
from .color_names import appearances, color_name
from .palette_clusters import (
    HIDDEN,
    SEEDS,
    Labels,
    Packed,
    cell_of,
    cluster_colors,
    color_step,
    pack_pixels,
)
from .pixels import ImageLike, Mask, Pixels

Shares = NDArray[np.float64]  # (n,)

KIND = Kind("palette", Encoding.PALETTE)
SWATCH = struct.Struct("<BBBbbbH")
"""Red, green and blue; their `appearance`, so that no search converts them; and the share."""
SWATCH_BYTES = SWATCH.size
LABEL = KIND.wrap(bytes(SWATCH_BYTES))[: blobs.LABEL_BYTES]
WHOLE = 10_000
"""What the stored shares of a palette add up to."""
BACKDROP_FLAG = 0x8000
"""Added to the stored share of a backdrop's color."""

RIM_INSET = 0.04  # Of each side. Scans often have a thin frame outside their backdrop.
SHADE, FLOOR = 14.0, 30.0
"""How far from a backdrop's main color its vignette may be, and a floor that it stands on."""
RIM_ALONE, RIM_BESIDE_FLOOR, RIM_WITH_FLOOR = 0.7, 0.55, 0.8
"""The share of the rim that a backdrop must cover."""
MIN_SHADE_RIM = 0.05
SMOOTH_STEP = 12
"""The most that neighbors on a plain backdrop differ by, summed over the channels."""

NEUTRAL_CHROMA = 9.0
MIN_COLORFULNESS = 1.0
"""The mean chroma beyond neutral that earns a picture a place in the rainbow."""
HUE_FOCUS = 16  # Colors 17 degrees apart lend each other half their weight.
RED_HUE = 350.0
"""The L*u*v* hue at which the rainbow starts, so that crimson sorts with red."""


@dataclass(frozen=True)
class Swatch:
    """One color of a picture."""

    color: str
    """`#rrggbb`."""
    name: str
    """A key of `NAMED_COLORS`."""
    share: float
    """Of the visible pixels, from 0 to 1."""
    background: bool
    """Whether this is the color of a plain backdrop."""


@kernel
def _smooth_rim(pixels: Packed, width: int, cell_labels: Labels) -> Shares:
    """The share of the picture's rim that is smooth and in each cluster."""
    height = len(pixels) // width
    left, top = int(RIM_INSET * width), int(RIM_INSET * height)
    shares, steps = np.zeros(SEEDS), 2 * (width + height)
    for step in range(steps):
        if step < 2 * width:
            x, y = step // 2, top if step % 2 else height - 1 - top
        else:
            x, y = left if step % 2 else width - 1 - left, step // 2 - width
        color = pixels[y * width + x]
        neighbor = pixels[min(y + 1, height - 1) * width + min(x + 1, width - 1)]
        if color != HIDDEN and color_step(color, neighbor) <= SMOOTH_STEP:
            shares[cell_labels[cell_of(color)]] += 1 / steps
    return shares


def _backdrop(points: Points, rim: Shares) -> Mask:
    """Which colors are the shades of one plain color that surrounds something else."""
    distances = np.linalg.norm(points - points[rim.argmax()], axis=1)
    shades = (distances < SHADE) & (rim > MIN_SHADE_RIM)
    needed = RIM_BESIDE_FLOOR if rim[distances < FLOOR].sum() >= RIM_WITH_FLOOR else RIM_ALONE
    return shades & (rim[shades].sum() >= needed and not shades.all())


def _hue(points: Points, counts: Labels) -> float:
    """The hue that has the most chroma near it, or past 360 the darkness of a neutral picture."""
    shares, chromas = counts / counts.sum(), np.hypot(points[:, 1], points[:, 2])
    weights = shares * np.maximum(chromas - NEUTRAL_CHROMA, 0)
    if weights.sum() < MIN_COLORFULNESS:
        return 360 + max(100 - float(shares @ points[:, 0]), 0)
    hues = np.arctan2(points[:, 2], points[:, 1])
    support = np.exp(HUE_FOCUS * (np.cos(hues - hues[:, None]) - 1)) * weights
    _, x, y = support[support.sum(axis=1).argmax()] @ points
    return (math.degrees(math.atan2(y, x)) - RED_HUE) % 360


def describe(pixels: Pixels) -> Values:
    """The `palette` blob and the `hue`: 0 to 360 from red, then 360 to 460 from white to black."""
    if not len(pixels.colors):
        return {}
    packed = pack_pixels(pixels.rgb.reshape(-1, 3), pixels.visible.ravel())
    width = pixels.rgb.shape[1]
    means, counts, cell_labels = cluster_colors(packed, width)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    colors = means[order]
    shares = counts[order].astype(int) * WHOLE // len(pixels.colors)
    shares[0] += WHOLE - shares.sum()
    points = appearances(colors)
    backdrop = _backdrop(points, _smooth_rim(packed, width, cell_labels)[order])
    fields = np.column_stack(
        (colors, np.rint(points).astype(int), shares | BACKDROP_FLAG * backdrop)
    )
    body = b"".join(starmap(SWATCH.pack, fields.tolist()))
    hue = _hue(points[~backdrop], counts[order][~backdrop])
    return {"palette": KIND.wrap(body), "hue": math.floor(100 * hue) / 100}


def read_palette(blob: object) -> list[Swatch]:
    """The colors in a palette blob, largest first."""
    swatches = list(SWATCH.iter_unpack(blobs.read_body(blob, Encoding.PALETTE, SWATCH_BYTES)))
    assert isinstance(blob, bytes)
    if not blob.startswith(LABEL):
        raise blobs.refusal(blob, KIND.wrap(bytes(SWATCH_BYTES)), Encoding.PALETTE)
    if sum(swatch[-1] % BACKDROP_FLAG for swatch in swatches) != WHOLE:
        raise blobs.damaged(blobs.read_header(blob))
    return [
        Swatch(
            f"#{red:02x}{green:02x}{blue:02x}",
            color_name((red, green, blue)),
            share % BACKDROP_FLAG / WHOLE,
            share >= BACKDROP_FLAG,
        )
        for red, green, blue, *_, share in swatches
    ]


def palette(image: ImageLike) -> list[Swatch]:
    """The colors of a Pillow image or an array, largest first. Empty if nothing is visible.

    There are at most 12, and their shares add up to 1. Dark colors and small vivid accents are
    kept, and the color of a plain backdrop is flagged.

    >>> palette(Image.new("RGB", (8, 8), "navy"))
    [Swatch(color='#000080', name='navy', share=1.0, background=False)]
    """
    values = describe(Pixels.of(image))
    return read_palette(values["palette"]) if values else []


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("palette", {"palette": bytes, "hue": float}, describe)]
