"""The numbers behind the papers' figures, for any picture or catalog."""

import math
import sqlite3
from typing import Any

import numpy as np
from PIL import Image

from .catalog.record import Catalog
from .catalog.values import length_counts
from .color import Colors, to_hex
from .features import layers, odh
from .features.pixels import Pixels
from .reduce import Reduction, reduce_colors
from .search.cache import remembered

SHOWN_METHODS = (*layers.THRESHOLDS, *odh.COLUMNS)
CUBE_POINTS = 700
# Red runs left and forward, green right and back, blue up; the gray axis is not seen end on.
CUBE_AXES = np.array([[0.50, 0.17], [0.33, -0.25], [0.0, -0.52]]) / 255
CUBE_ORIGIN = np.array([0.085, 0.8])


def in_cube(colors: Colors) -> list[list[float]]:
    """Where colors fall in a drawing of the RGB cube that is 1 wide and 1 high."""
    return (CUBE_ORIGIN + np.asarray(colors) @ CUBE_AXES).round(4).tolist()


def cube_edges() -> list[list[list[float]]]:
    """The two ends of each edge of the cube."""
    corners = 255 * np.array(list(np.ndindex(2, 2, 2)), np.uint8)
    return [in_cube(corners[[i, i | bit]]) for i in range(8) for bit in (1, 2, 4) if not i & bit]


def _balls(colors: Colors, shares: Any) -> list[dict[str, Any]]:
    places = zip(colors, in_cube(colors), shares, strict=True)
    balls = [{"color": to_hex(rgb), "at": at, "share": float(share)} for rgb, at, share in places]
    return sorted(balls, key=lambda ball: -ball["share"])


def _reduction(reduction: Reduction) -> dict[str, Any]:
    psnr = reduction.mean_psnr
    return {
        "psnr": round(psnr, 2) if math.isfinite(psnr) else None,
        "colors": _balls(reduction.colors, reduction.counts / reduction.counts.sum()),
    }


def _histogram(found: odh.EntropyHistogram, reduction: Reduction) -> dict[str, Any]:
    painted = iter(reduction.colors)  # One for each box that is not empty.
    return {
        "thresholds": found.thresholds.tolist(),
        "shares": (found.counts / found.counts.sum()).tolist(),
        "colors": [to_hex(next(painted)) if count else None for count in found.counts],
    }


def picture_figures(image: Image.Image) -> dict[str, Any]:
    """A small picture's reductions, channel histograms, thresholds, ODHs and colors."""
    colors = Pixels.of_visible(image).all_colors
    reductions = {method: reduce_colors(image, method) for method in SHOWN_METHODS}
    histograms = odh.entropy_histograms(colors)
    picked = colors[np.random.default_rng(0).integers(len(colors), size=CUBE_POINTS)]
    return {
        "reductions": {method: _reduction(each) for method, each in reductions.items()},
        "channels": (histograms["odh8"].channels / len(colors)).tolist(),
        "odh": {name: _histogram(found, reductions[name]) for name, found in histograms.items()},
        "pixels": _balls(picked, np.full(CUBE_POINTS, 1 / CUBE_POINTS)),
    }


def cluster_distribution(conn: sqlite3.Connection, catalog: Catalog) -> dict[str, list[int]]:
    """For each layer, item n is the number of pictures that have n clusters."""

    def compute(reader: sqlite3.Connection, previous: Any) -> dict[str, list[int]]:
        counts = {
            name: {
                layers.cluster_count(n): count
                for n, count in length_counts(reader, catalog, name).items()
            }
            for name in layers.THRESHOLDS
        }
        most = min(max(counts["layer1"], default=0), layers.MAX_CLUSTERS)
        return {name: [each.get(n, 0) for n in range(most + 1)] for name, each in counts.items()}

    return remembered(conn, catalog, "cluster counts", compute)
