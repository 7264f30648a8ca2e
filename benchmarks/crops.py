"""Many different pictures, as seeded crops of real photos."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from datasette_cbir.pictures import read_picture

SETS = ("corel1k", "grocery")
SMALLEST, LARGEST = 0.25, 0.8  # A crop's sides, as parts of its photo's.


def photos(data: Path) -> list[Path]:
    return [path for name in SETS for path in sorted((data / name).rglob("*.jpg"))]


def crops(data: Path, count: int, seed: int = 0) -> Iterator[Image.Image]:
    """`count` crops, spread evenly over the photos, one photo after another."""
    random, paths = np.random.default_rng(seed), photos(data)
    for path, share in zip(paths, np.array_split(range(count), len(paths)), strict=True):
        image = read_picture(path.read_bytes()).image if len(share) else None
        for _ in share:
            size = (image.size * random.uniform(SMALLEST, LARGEST, 2)).astype(int)
            corner = random.integers(0, image.size - size)
            yield image.crop((*corner.tolist(), *(corner + size).tolist()))
