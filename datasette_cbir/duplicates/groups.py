"""A catalog's near-duplicates."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..catalog.record import Catalog
from ..catalog.rows import PictureRow, current_rows
from ..catalog.values import read_column
from ..features.fingerprint import pack_fingerprints
from ..features.methods import Key
from ..search.cache import remembered
from ..search.index import CHUNK_ROWS
from .matching import find_groups


def duplicate_keys(conn: sqlite3.Connection, catalog: Catalog) -> list[list[Key]]:
    """The keys in each group, largest group first. Found once for each state of the catalog."""

    def compute(reader: sqlite3.Connection, previous: Any) -> list[list[Key]]:
        batches = read_column(reader, catalog, "fingerprint", CHUNK_ROWS)
        packed = [(keys, pack_fingerprints(values)) for keys, values in batches]
        if not packed:
            return []
        keys, fingerprints = map(np.concatenate, zip(*packed, strict=True))
        del packed
        groups = [keys[rows].tolist() for rows in find_groups(fingerprints)]
        return sorted(groups, key=len, reverse=True)

    return remembered(conn, catalog, "duplicates", compute)


def largest_first(
    conn: sqlite3.Connection, catalog: Catalog, keys: Sequence[Key], label: str | None = None
) -> list[PictureRow]:
    """The rows of one group by pixels, then by bytes; none if it is no longer a group."""
    rows = current_rows(conn, catalog, sorted(keys), label)
    rows.sort(
        key=lambda row: ((row.width or 0) * (row.height or 0), row.file_size or 0), reverse=True
    )
    return rows if len(rows) > 1 else []


def group_json(rows: Sequence[PictureRow]) -> dict[str, Any]:
    """A group, as the command and the page give it."""
    return {
        "ids": [row.key for row in rows],
        "largest": rows[0].key,
        "rows": [row.facts() for row in rows],
    }
