"""Catalogs of any size, kept in a work folder so that later runs reuse them."""

import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from datasette_cbir import register_functions
from datasette_cbir.ingest import ingest

from .crops import crops

DIFFERENT = 100_000
"""Up to here every picture is a different crop. A larger catalog repeats their rows."""
COPIED = ("", "_cbir", "_cbir_thumbnails", "_cbir_palette", "_cbir_files")


@dataclass(frozen=True)
class Catalogs:
    data: Path
    work: Path

    def folder(self, count: int, seed: int = 0) -> Path:
        """A folder of different crops."""
        folder = self.work / f"crops-{count}-{seed}"
        if not folder.exists():
            for n, crop in enumerate(crops(self.data, count, seed)):
                path = self.work / "unfinished" / f"{n % 50:02}" / f"{n}.jpg"
                path.parent.mkdir(parents=True, exist_ok=True)
                crop.save(path, quality=85)
            (self.work / "unfinished").rename(folder)
        return folder

    def path(self, size: int) -> Path:
        path = self.work / f"n{size}.db"
        if not path.exists():
            print(f"Building a catalog of {size:,} pictures", file=sys.stderr)
            unfinished = path.with_suffix(".unfinished")
            if size <= DIFFERENT:
                ingest(unfinished, [self.folder(size)])
            else:
                _repeat(shutil.copy(self.path(DIFFERENT), unfinished), size // DIFFERENT)
            unfinished.rename(path)
        return path

    def connect(self, size: int) -> sqlite3.Connection:
        register_functions(conn := sqlite3.connect(self.path(size)))
        return conn


def _repeat(path: Path, times: int) -> None:
    with closing(sqlite3.connect(path)) as conn, conn:
        conn.execute("pragma journal_mode = off")
        conn.execute("pragma cache_size = -500000")
        for part in COPIED:
            columns = [column[1] for column in conn.execute(f"pragma table_info(images{part})")]
            for copy in range(1, times):
                changed = {
                    "id": f"id + {copy * DIFFERENT}",
                    "source": "'copy'",
                    "path": f"{copy} || path",
                }
                values = ", ".join(changed.get(column, column) for column in columns)
                conn.execute(
                    f"insert into images{part} select {values} from images{part}"
                    f" where id <= {DIFFERENT}"
                )
