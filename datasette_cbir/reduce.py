"""Painting a picture with only the colors that a method keeps."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from .color import Colors, luv_to_rgb
from .errors import CbirError
from .features import layers, lbg, octree, odh
from .features.pixels import ImageLike, as_image, split_alpha
from .jit import kernel

METHODS = (*odh.COLUMNS, *lbg.COLUMNS, *layers.THRESHOLDS)
MAX_TRAINING_PIXELS = 300_000  # LBG trains on evenly spread pixels, and then paints them all.


@dataclass(frozen=True)
class Reduction:
    """A color-reduced picture."""

    image: Image.Image
    colors: Colors
    counts: odh.Counts
    """The pixels painted in each of `colors`."""
    psnr: tuple[float, ...]
    """10 log10(255² / mean squared error) in dB, for red, green and blue, over visible pixels."""

    @property
    def mean_psnr(self) -> float:
        return sum(self.psnr) / len(self.psnr)


def _quantize(colors: Colors, method: str) -> tuple[Colors, odh.Labels]:
    """The colors that a method keeps, and which of them stands for each pixel."""
    if method in layers.THRESHOLDS:
        found = octree.cluster_colors(colors)
        return luv_to_rgb(found.layers[method].means), found.label(colors, method)
    if method in odh.COLUMNS:
        histogram = odh.entropy_histograms(colors)[method]
        labels, codebook = (
            odh.boxes(colors, histogram.thresholds),
            np.zeros((len(histogram.counts), 3)),
        )
    else:
        step = math.ceil(len(colors) / MAX_TRAINING_PIXELS)
        codebook, labels = lbg.train(colors[::step].copy(), lbg.COLUMNS[method])
        labels = lbg.nearest_codewords(colors, codebook) if step > 1 else labels
    lbg.move_to_means(colors, labels, codebook)
    return np.rint(codebook).astype(np.uint8), labels


@kernel
def _paint(colors: Colors, labels: odh.Labels, kept: Colors) -> tuple[odh.Counts, odh.Counts]:
    """Repaint `colors` in place. Returns each kept color's pixels and each channel's error."""
    counts, errors = np.zeros(len(kept), np.int64), np.zeros(3, np.int64)
    for i in range(len(colors)):
        counts[labels[i]] += 1
        for channel in range(3):
            errors[channel] += (np.int64(colors[i, channel]) - kept[labels[i], channel]) ** 2
            colors[i, channel] = kept[labels[i], channel]
    return counts, errors


def reduce_colors(image: ImageLike, method: str) -> Reduction:
    """A Pillow image or an array, at its full size, in the colors of an ODH, LBG or layer."""
    if method not in METHODS:
        raise CbirError(f"Cannot reduce by {method[:40]!r}: choose from {', '.join(METHODS)}")
    original = as_image(image, side=None)
    rgb, visible = split_alpha(original)
    colors = rgb.reshape(-1, 3) if original.mode == "RGB" else rgb[visible]
    if not len(colors):
        raise CbirError("The picture has no visible pixels")
    kept, labels = _quantize(colors, method)
    counts, errors = _paint(colors, labels, kept)
    if original.mode == "RGBA":
        rgb[visible] = colors
        rgb = np.dstack([rgb, np.asarray(original.getchannel("A")) * visible])
    psnr = (10 * math.log10(255**2 * len(colors) / e) if e else math.inf for e in errors.tolist())
    return Reduction(Image.fromarray(rgb), kept[counts > 0], counts[counts > 0], tuple(psnr))
