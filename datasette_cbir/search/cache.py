"""What this process keeps in memory about each catalog, and how it follows changes."""

import copy
import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..catalog.changes import Mark, changed_since, current_mark
from ..catalog.keys import key_array
from ..catalog.names import Part
from ..catalog.readers import bulk_reader, database_file
from ..catalog.record import Catalog
from ..catalog.rows import count_rows
from ..catalog.values import read_column
from ..features.base import Measure
from ..features.methods import Key, Result
from .index import CHUNK_ROWS, Chunk, ColumnIndex

MAX_MEMORY_SLOTS = 64
"""Nothing tells us when a database in memory is gone, so only the newest are kept for those."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    held: tuple[Mark, Any] | None = None


class _Loads(threading.local):
    count = 0


_slots: dict[tuple[str, str, Hashable], _Slot] = {}
cold_loads = _Loads()
"""How often this thread has waited for a whole index to load."""


def _slot(conn: sqlite3.Connection, catalog: Catalog, what: Hashable) -> _Slot:
    file = database_file(conn, catalog)
    key = (file, catalog.name if file else catalog.token, what)
    if key not in _slots:
        known = list(_slots)
        deleted = [old for old in known if old[0] and not Path(old[0]).exists()]
        for gone in deleted + [old for old in known if not old[0]][:-MAX_MEMORY_SLOTS]:
            _slots.pop(gone, None)
    return _slots.setdefault(key, _Slot())


def remembered(
    conn: sqlite3.Connection,
    catalog: Catalog,
    what: Hashable,
    compute: Callable[[sqlite3.Connection, tuple[Mark, Result] | None], Result],
) -> Result:
    """`compute(reader, previous)`, which runs again only when the catalog has changed."""
    slot = _slot(conn, catalog, what)
    held = slot.held
    if held and held[0] == current_mark(conn, catalog.tables):
        return held[1]
    cold_loads.count += held is None
    with slot.lock:
        mark = current_mark(conn, catalog.tables)
        if not slot.held or slot.held[0] != mark:
            with bulk_reader(conn, catalog, mark) as reader:
                slot.held = mark, compute(reader, slot.held)
        return slot.held[1]


def column_index(
    conn: sqlite3.Connection, catalog: Catalog, column: str, measure: Measure[Any]
) -> ColumnIndex:
    """The index of a column as it is now. Only chunks with changed rows are read again."""

    def refresh(reader: sqlite3.Connection, old: tuple[Mark, ColumnIndex] | None) -> ColumnIndex:
        def read(after: Key | None, through: Key | None) -> Iterator[Chunk]:
            for keys, values in read_column(reader, catalog, column, CHUNK_ROWS, after, through):
                yield Chunk(keys, measure.pack(values))

        changed = changed_since(reader, catalog.tables, old[0]) if old else None
        if old is None or changed is None or not old[1].chunks:
            cold_loads.count += 1
            return ColumnIndex(list(read(None, None)), measure)
        # Chunk i answers for the keys in (bounds[i], bounds[i + 1]]; the two ends are open.
        ends = key_array(catalog, [chunk.keys[-1] for chunk in old[1].chunks[:-1]])
        bounds = [None, *ends.tolist(), None]
        stale = set(ends.searchsorted(key_array(catalog, list(changed))).tolist())
        chunks: list[Chunk] = []
        for i, chunk in enumerate(old[1].chunks):
            chunks += read(bounds[i], bounds[i + 1]) if i in stale else [chunk]
        return ColumnIndex(chunks, measure)

    index = remembered(conn, catalog, (column, measure.pack), refresh)
    if index.measure is not measure:  # Intersection and cosine share one copy of the values.
        index = copy.copy(index)
        index.measure = measure
    return index


def catalog_size(conn: sqlite3.Connection, catalog: Catalog) -> int:
    """How many pictures a catalog has."""
    return remembered(
        conn, catalog, "size", lambda reader, _: count_rows(reader, catalog, Part.FEATURES)
    )
