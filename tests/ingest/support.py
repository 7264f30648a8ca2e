"""What the tests of ingest share. Workers import the features here by name."""

import io
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from PIL import Image

from datasette_cbir.features.base import Feature
from datasette_cbir.ingest import ingest, ingest_table

POISON_WIDTH = 13


def picture(seed, format="PNG", size=(24, 16), **options):
    noise = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def write(folder, files):
    """Make files from seeds or bytes, by their paths."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture(content) if isinstance(content, int) else content)
    return folder


class Database:
    """A database that is ingested into by a thread of this process, which starts at once."""

    def __init__(self, path):
        self.path = path

    def ingest(self, *paths, **options):
        with ThreadPoolExecutor(1) as executor:
            return ingest(self.path, paths, executor=executor, **options)

    def ingest_table(self, table="t", column="image", **options):
        with ThreadPoolExecutor(1) as executor:
            return ingest_table(self.path, table, column, executor=executor, **options)

    def rows(self, sql, *parameters):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as conn:
            return conn.execute(sql, parameters).fetchall()

    def values(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def ids(self):
        return dict(self.rows("select source || '/' || path, id from images"))

    def failures(self, table="images"):
        return dict(self.rows(f"select path, error from {table}_cbir_failures"))

    def contents(self):
        """All that a reader can see, apart from the random token and the log."""
        parts = ("", "_cbir", "_cbir_palette", "_cbir_thumbnails", "_cbir_files", "_cbir_failures")
        return [self.rows(f"select * from images{part} order by 1, 2") for part in parts]


def counts(report):
    names = ("added", "updated", "moved", "unchanged", "failed", "pruned", "missing", "outdated")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def width_feature(describe, **options):
    return Feature("wide", {"wide": int}, describe, **options)


def measure_width(pixels):
    return {"wide": np.int64(pixels.image.width)}


def crash_on_poison(pixels):
    if pixels.image.width == POISON_WIDTH:
        os.kill(os.getpid(), signal.SIGKILL)
    return measure_width(pixels)
