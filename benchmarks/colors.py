"""How well color search finds small accents, and what palettes and their search cost.

python benchmarks/colors.py PHOTOS
"""

import argparse
import random
import sqlite3
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image

from datasette_cbir.features.color_search import COLOR_MATCH, color_share, parse_spec
from datasette_cbir.features.palette import describe
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.search.index import ColumnIndex

ACCENTS = "magenta deeppink red orange yellow lime springgreen cyan deepskyblue blue darkviolet"
ROWS = 1_000_000


def seconds(work):
    return min(timeit.repeat(work, timer=time.thread_time, number=1, repeat=5))


def index_of(palettes):
    return ColumnIndex.of(np.arange(len(palettes)), palettes, COLOR_MATCH)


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
    return np.isin(index_of(palettes).top(parse_spec(color + options), 40).keys, patched).sum()


def time_search(palettes):
    conn = sqlite3.connect(":memory:")
    conn.execute("create table t (palette)")
    conn.executemany(
        "insert into t values (?)", ([palettes[i % len(palettes)]] for i in range(ROWS))
    )
    conn.create_function("color_share", 2, color_share)
    conn.create_function("empty", 2, lambda palette, color: 0.0)

    def sql_seconds(function):
        return seconds(lambda: conn.execute(f"select sum({function}(palette, 'teal')) from t"))

    def fetch():
        return [palette for (palette,) in conn.execute("select palette from t")]

    print(f"color_share: {sql_seconds('color_share') / sql_seconds('empty'):.1f} empty functions")
    print(f"loading: {seconds(lambda: index_of(fetch())) / seconds(fetch):.2f} fetches")
    index = index_of(fetch())
    for query in map(parse_spec, ["teal", "teal,backdrop=ignore", "teal:0.6,orange"]):
        elapsed = seconds(lambda query=query: index.scores(query))
        print(f"scan of {ROWS:,} for {query}: {1000 * elapsed:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    paths = sorted(parser.parse_args().photos.rglob("*.jpg"))
    pictures = [Pixels.of(Image.open(path)) for path in paths]
    palettes = [describe(pixels)["palette"] for pixels in pictures]
    elapsed = seconds(lambda: [describe(pixels) for pixels in pictures]) / len(paths)
    print(f"palette: {1000 * elapsed:.2f} ms, {np.mean([*map(len, palettes)]):.0f} bytes")
    images = [pixels.image for pixels in pictures]
    for options in "", ",tolerance=10":
        found = [f"{c} {accents_found(images, palettes, c, options)}" for c in ACCENTS.split()]
        print(f"accents in the top 40, of 20{options}:", ", ".join(found))
    time_search(palettes)


if __name__ == "__main__":
    main()
