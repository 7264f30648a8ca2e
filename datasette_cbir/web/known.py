"""Which of Datasette's databases have catalogs. Hooks ask this often, so it must be cheap."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from ..catalog.record import Catalog


@dataclass
class _Known:
    stamp: object
    names: list[str]
    records: dict[str, "Catalog"] = field(default_factory=dict)


_known: WeakKeyDictionary[Any, _Known] = WeakKeyDictionary()


def _stamp(db: Any) -> object:
    """Something that differs whenever a database may have changed."""
    if db.is_memory:
        return object() if db.memory_name else None
    stamps = []
    for path in (db.path, f"{db.path}-wal") if db.is_mutable else ():
        with suppress(OSError):
            status = Path(path).stat()
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


def _read_names(conn: sqlite3.Connection) -> list[str]:
    from ..catalog.record import catalog_names

    return catalog_names(conn)


async def catalogs_in(datasette: Any, database: str) -> list[str]:
    """The tables of a database that have a catalog, as they are now."""
    db = datasette.databases.get(database)
    if db is None or database == "_internal":
        return []
    stamp = _stamp(db)
    if db not in _known or _known[db].stamp != stamp:
        _known[db] = _Known(stamp, await db.execute_fn(_read_names))
    return _known[db].names


async def catalog_record(datasette: Any, database: str, table: str) -> "Catalog":
    """The record of one of the catalogs that `catalogs_in` has just named."""
    from ..catalog.record import open_catalog

    db = datasette.databases[database]
    records = _known[db].records
    if table not in records:
        records[table] = await db.execute_fn(lambda conn: open_catalog(conn, table))
    return records[table]


def has_catalogs(datasette: Any, database: str | None) -> bool:
    """Whether a database had any when last asked, as each check of permissions does."""
    db = datasette.databases.get(database)
    return db is not None and db in _known and bool(_known[db].names)
