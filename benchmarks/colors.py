"""How well color search finds small accents.

python -m benchmarks.colors PHOTOS
"""

import argparse
import random
from pathlib import Path

import numpy as np
from PIL import Image

from datasette_cbir.features.color_search import COLOR_MATCH, parse_spec
from datasette_cbir.features.palette import describe
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.search.index import ColumnIndex

ACCENTS = "magenta deeppink red orange yellow lime springgreen cyan deepskyblue blue darkviolet"


def accents_found(images, palettes, color, options):
    """How many of 20 photos with a patch of a color on 3% are in the top 40 for that color."""
    chance, palettes = random.Random(color), list(palettes)
    patched = chance.sample(range(len(images)), 20)
    for row in patched:
        image = images[row].copy()
        side = round((0.03 * image.width * image.height) ** 0.5)
        left, top = (chance.randrange(length - side) for length in image.size)
        image.paste(color, (left, top, left + side, top + side))
        palettes[row] = describe(Pixels(image))["palette"]
    index = ColumnIndex.of(np.arange(len(palettes)), palettes, COLOR_MATCH)
    return np.isin(index.top(parse_spec(color + options), 40).keys, patched).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    paths = sorted(parser.parse_args().photos.rglob("*.jpg"))
    pictures = [Pixels.of(Image.open(path)) for path in paths]
    palettes = [describe(pixels)["palette"] for pixels in pictures]
    images = [pixels.image for pixels in pictures]
    for options in "", ",tolerance=10":
        found = [f"{c} {accents_found(images, palettes, c, options)}" for c in ACCENTS.split()]
        print(f"accents in the top 40, of 20{options}:", ", ".join(found))


if __name__ == "__main__":
    main()
