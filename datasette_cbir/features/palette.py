"""A picture's colors as a person would list them, and the hue by which a gallery sorts."""

import math
import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..color import Colors
from ..hookspecs import hookimpl
from ..jit import inline_kernel, kernel
from . import blobs
from .base import Feature, Values
from .blobs import Encoding, Kind
from .color_names import appearances, color_name
from .palette_clusters import SEEDS, Labels, cell_of, cluster_colors
from .pixels import ImageLike, Mask, Pixels, RgbGrid

KIND = Kind("palette", Encoding.PALETTE)
SWATCH = struct.Struct("<BBBH")  # red, green, blue, then the share with the backdrop's flag
SWATCH_BYTES = SWATCH.size
LABEL = KIND.wrap(bytes(SWATCH_BYTES))[: blobs.LABEL_BYTES]
WHOLE = 10_000
"""What the stored shares of a palette add up to."""
BACKDROP_FLAG = 0x8000

RIM_INSET = 0.04  # Of each side. Scans often have a thin frame outside their backdrop.
BACKDROP_RIM_SHARE = 0.7
BACKDROP_SHADE = 14.0
"""How far a backdrop's vignette or shadow may be from its main color."""
SMOOTH_STEP = 12
"""The most that neighbors on a plain backdrop differ by, summed over the channels."""

NEUTRAL_CHROMA = 9.0
MIN_COLORFULNESS = 1.0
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


@inline_kernel
def _rim_pixel(step: int, width: int, height: int) -> tuple[int, int]:
    """The place of each of 2 * (width + height) steps along the four sides."""
    left, top = int(RIM_INSET * width), int(RIM_INSET * height)
    if step < 2 * width:
        return step // 2, (top if step % 2 else height - 1 - top)
    return (left if step % 2 else width - 1 - left), step // 2 - width


@kernel
def _smooth_rim(rgb: RgbGrid, visible: Mask, cell_labels: Labels) -> NDArray[np.float64]:
    """The share of the picture's rim that is smooth and in each cluster."""
    height, width = visible.shape
    shares, steps = np.zeros(SEEDS), 2 * (width + height)
    for step in range(steps):
        x, y = _rim_pixel(step, width, height)
        other_x, other_y = min(x + 1, width - 1), min(y + 1, height - 1)
        change = 0
        for channel in range(3):
            change += abs(int(rgb[y, x, channel]) - np.int64(rgb[other_y, other_x, channel]))
        if visible[y, x] and change <= SMOOTH_STEP:
            shares[cell_labels[cell_of(rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2])]] += 1 / steps
    return shares


def _backdrop(colors: Colors, rim: list[float]) -> list[bool]:
    """Which colors are the shades of one plain color that surrounds something else."""
    points = appearances(colors).tolist()
    main = points[rim.index(max(rim))]
    flags = [
        share > 0.1 and math.dist(point, main) < BACKDROP_SHADE
        for point, share in zip(points, rim, strict=True)
    ]
    covered = sum(share for share, flag in zip(rim, flags, strict=True) if flag)
    return flags if covered >= BACKDROP_RIM_SHARE and not all(flags) else [False] * len(flags)


def _hue(colors: Colors, shares: list[int], backdrop: list[bool]) -> float:
    subject = [
        (share, *point)
        for share, point, flag in zip(shares, appearances(colors).tolist(), backdrop, strict=True)
        if not flag
    ]
    total = sum(share for share, *_ in subject)
    vivid = [
        (share / total * (chroma - NEUTRAL_CHROMA), x / chroma, y / chroma)
        for share, _, x, y in subject
        if (chroma := math.hypot(x, y)) > NEUTRAL_CHROMA
    ]
    if sum(weight for weight, *_ in vivid) < MIN_COLORFULNESS:
        return 460 - sum(share * min(tone, 100) for share, tone, *_ in subject) / total

    def support(color: tuple[float, float, float]) -> float:
        """The weight of a color, with that of the others of about its hue."""
        return sum(w * max(0, x * color[1] + y * color[2]) ** 16 for w, x, y in vivid)

    _, x, y = max(vivid, key=support)
    return (math.degrees(math.atan2(y, x)) - RED_HUE) % 360


def describe(pixels: Pixels) -> Values:
    """The `palette` blob and the `hue`: 0 to 360 from red, then 360 to 460 from white to black."""
    if not len(pixels.colors):
        return {}
    means, counts, cell_labels = cluster_colors(pixels.colors)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    colors = means[order]
    shares = (counts[order] * WHOLE // len(pixels.colors)).tolist()
    shares[0] += WHOLE - sum(shares)
    backdrop = _backdrop(
        colors, _smooth_rim(pixels.rgb, pixels.visible, cell_labels)[order].tolist()
    )
    body = b"".join(
        SWATCH.pack(*color, share | BACKDROP_FLAG * flag)
        for color, share, flag in zip(colors.tolist(), shares, backdrop, strict=True)
    )
    return {"palette": KIND.wrap(body), "hue": round(_hue(colors, shares, backdrop), 2)}


def read_palette(blob: object) -> list[Swatch]:
    """The colors in a palette blob, largest first."""
    header = blobs.read_header(blob, Encoding.PALETTE)
    swatches = list(SWATCH.iter_unpack(blobs.read_body(blob, Encoding.PALETTE, SWATCH_BYTES)))
    assert isinstance(blob, bytes)
    if not blob.startswith(LABEL):
        raise blobs.refusal(blob, KIND.wrap(bytes(SWATCH_BYTES)), Encoding.PALETTE)
    if sum(swatch[3] % BACKDROP_FLAG for swatch in swatches) != WHOLE:
        raise blobs.damaged(header)
    return [
        Swatch(
            f"#{red:02x}{green:02x}{blue:02x}",
            color_name((red, green, blue)),
            share % BACKDROP_FLAG / WHOLE,
            share >= BACKDROP_FLAG,
        )
        for red, green, blue, share in swatches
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
