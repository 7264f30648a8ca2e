"""RGB spaces that a file gives as numbers instead of a profile, and their way to sRGB.

The codes, primaries and curves are those of ITU-T H.273 ("CICP", or "nclx" in AVIF and HEIC).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..color import linear_light
from ..errors import PictureError
from .modes import strips

Floats = NDArray[np.floating]
Primaries = tuple[float, ...]  # x and y of white, red, green and blue
Curve = float | Literal["srgb", "pq", "hlg"]  # a number is the exponent that gives light
Bias = tuple[float, float, float]  # a decoder's known error in R, G and B, in 8-bit levels

NO_BIAS = (0, 0, 0)
D65 = (0.3127, 0.3290)
BT709 = (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
SMPTE170 = (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
PRIMARIES: dict[int, Primaries] = {
    **dict.fromkeys((0, 1, 2), BT709),  # 0 and 2 say nothing
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: SMPTE170,
    7: SMPTE170,
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *P3),
    12: (*D65, *P3),
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
HDR_CURVES: dict[int, Curve] = {16: "pq", 18: "hlg"}
CURVES: dict[int, Curve] = {
    # The video curves describe a camera, not a display: such stills are shown as sRGB.
    **dict.fromkeys((0, 1, 2, 6, 7, 11, 12, 13, 14, 15), "srgb"),
    4: 2.2,
    5: 2.8,
    8: 1.0,
    **HDR_CURVES,
}
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)

HDR_WHITE = 203  # cd/m² of a white page in an HDR picture (ITU-R BT.2408)
PQ_PEAK, HLG_PEAK = 10_000, 1000
HLG_GAMMA = 1.2
KNEE = 0.5  # HDR light is kept as it is up to this share of white, and rolled off above
SRGB_STEPS = 8191
CHANNELS = np.arange(3)


@dataclass(frozen=True)
class Space:
    primaries: Primaries = BT709
    curve: Curve = "srgb"
    bias: Bias = NO_BIAS

    def to_srgb(self, image: Image.Image) -> Image.Image:
        """An image in this space, as an RGB image in sRGB. Colors outside sRGB are clipped."""
        signal = ((np.arange(256)[:, None] - self.bias) / 255).clip(0, 1)
        light = _light(signal, self.curve).astype(np.float32)
        matrix = np.linalg.solve(_to_cones(BT709), _to_cones(self.primaries)).astype(np.float32)
        result = Image.new("RGB", image.size)
        for box in strips(image.size):
            rgb = light[np.asarray(image.crop(box).convert("RGB")), CHANNELS] @ matrix.T
            if self.curve in HDR_CURVES.values():
                rgb = _tone_map(rgb.clip(0), self.curve)
            steps = np.rint(rgb.clip(0, 1) * SRGB_STEPS).astype(np.uint16)
            result.paste(Image.fromarray(_SRGB_CODES[steps]), box)
        return result


SRGB = Space()
ADOBE_RGB = Space((*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 563 / 256)


def coded_space(primaries: int, transfer: int, bias: Bias) -> Space:
    if primaries not in PRIMARIES or transfer not in CURVES:
        raise PictureError(
            f"The color space (primaries {primaries}, transfer {transfer}) is not supported"
        )
    return Space(
        PRIMARIES[primaries], CURVES[transfer], bias if transfer in HDR_CURVES else NO_BIAS
    )


def png_space(gamma: float | None, chromaticity: Primaries | None) -> Space:
    """The space of gAMA and cHRM. Values near sRGB's mean sRGB, and absurd ones mean nothing."""
    curve: Curve = "srgb"
    if gamma and 0.1 <= gamma <= 10 and abs(1 / gamma - 2.2) > 0.05:
        curve = 1 / gamma
    if not chromaticity or np.allclose(chromaticity, BT709, atol=0.002):
        return Space(BT709, curve)
    try:
        with np.errstate(all="raise"):
            sound = max(chromaticity) <= 1 and np.linalg.cond(_to_cones(chromaticity)) < 100
    except (np.linalg.LinAlgError, FloatingPointError):
        sound = False
    return Space(chromaticity if sound else BT709, curve)


def _to_cones(primaries: Primaries) -> Floats:
    """Linear RGB to Bradford's cone responses, scaled so that every space's white agrees."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = BRADFORD @ np.array([x, y, 1 - x - y])
    white, colors = cones[:, 0], cones[:, 1:]
    return colors * np.linalg.solve(colors, white) / white[:, None]


def _light(signal: Floats, curve: Curve) -> Floats:
    """Linear light, where 1 is white. For HLG it is the scene's light, where 1 is the peak."""
    if curve == "srgb":
        return linear_light(signal)
    if curve == "pq":
        root = signal ** (32 / 2523)
        ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
        return ratio ** (8192 / 1305) * PQ_PEAK / HDR_WHITE
    if curve == "hlg":
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    return signal**curve


def _tone_map(rgb: Floats, curve: Curve) -> Floats:
    """Roll highlights off by Reinhard's curve, on the brightest channel so that hues stay."""
    if curve == "hlg":
        rgb = rgb * (rgb @ LUMINANCE)[..., None] ** (HLG_GAMMA - 1) * (HLG_PEAK / HDR_WHITE)
    brightest = np.maximum(rgb.max(axis=-1, keepdims=True), KNEE)
    excess = (brightest - KNEE) / (1 - KNEE)
    return rgb * ((KNEE + (1 - KNEE) * excess / (1 + excess)) / brightest)


_SRGB_CODES = np.searchsorted(
    _light((np.arange(255) + 0.5) / 255, "srgb"), np.linspace(0, 1, SRGB_STEPS + 1)
).astype(np.uint8)
