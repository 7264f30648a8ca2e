"""Where an ingest lands, and the refusals that keep it off anyone else's tables."""

import sqlite3
from dataclasses import dataclass

from ..errors import CbirError, NotFound
from .names import DEFAULT_TABLE, Part, Tables, quote
from .record import Catalog, catalog_names, column_names, fetch, find_column, open_catalog


@dataclass(frozen=True)
class Target:
    """A table to describe, and its catalog if it has one already."""

    tables: Tables
    catalog: Catalog | None
    column: str | None = None
    key_columns: tuple[str, ...] = ("id",)
    integer_keys: bool = True


def find_target(conn: sqlite3.Connection, table: str | None, column: str | None) -> Target:
    """The target for a column of a user's table, or with no column, for folders."""
    target = _for_folders(conn, table) if column is None else _for_column(conn, table or "", column)
    if target.catalog is None:
        _refuse_taken_names(conn, target.tables, column is None)
    return target


def _for_folders(conn: sqlite3.Connection, table: str | None) -> Target:
    names = catalog_names(conn)
    if table is None and len(names) == 1 and open_catalog(conn).column is None:
        table = names[0]
    name = DEFAULT_TABLE if table is None else table
    if not name:
        raise CbirError("A table's name cannot be empty")
    catalog = _existing(conn, name)
    if catalog is None:
        return Target(Tables(name), None)
    if catalog.column is not None:
        raise CbirError(
            f"The catalog {catalog.name} describes a column: give --column {catalog.column} to"
            " update it, or --table with a new name to add folders"
        )
    if not column_names(conn, catalog.tables):
        raise CbirError(f"The table {name} is gone: drop its side tables, or give another --table")
    return Target(catalog.tables, catalog)


def _for_column(conn: sqlite3.Connection, table: str, column: str) -> Target:
    name, column = _find_column(conn, table, column)
    keys = _find_key(conn, name)
    catalog = _existing(conn, name)
    if catalog is None:
        return Target(Tables(name), None, column, *keys)
    start_again = f"drop the tables whose names start with {name}{Part.FEATURES} and ingest again"
    if catalog.column is None:
        raise CbirError(f"The table {name} is a catalog of folders: give those to update it")
    if catalog.column.lower() != column.lower():
        raise CbirError(
            f"The catalog {name} describes the column {catalog.column}. For {column},"
            f" copy it to a table of its own, or {start_again}"
        )
    if (catalog.key_columns, catalog.integer_keys) != keys:
        raise CbirError(f"The key of {name} has changed since it was described: {start_again}")
    return Target(catalog.tables, catalog, column, *keys)


def _existing(conn: sqlite3.Connection, name: str) -> Catalog | None:
    try:
        return open_catalog(conn, name)
    except NotFound:
        return None


def _find_column(conn: sqlite3.Connection, table: str, column: str) -> tuple[str, str]:
    """The names of a table and its column, as they were declared."""
    sql = "select name, type from sqlite_master where name = ? collate nocase and type in (?, ?)"
    found = fetch(conn, sql, [table, "table", "view"])
    if not found:
        raise NotFound(f"This database has no table named {table!r}")
    name, kind = found[0]
    if kind == "view":
        raise CbirError(f"{name} is a view, whose rows have no keys: give the table behind it")
    if any(name in Tables(owner).side_names for owner in catalog_names(conn)):
        raise CbirError(f"The table {name} is part of a catalog")
    return name, find_column(conn, Tables(name), column)


def _find_key(conn: sqlite3.Connection, name: str) -> tuple[tuple[str, ...], bool]:
    """The columns of a table's key, and whether it is an integer."""
    import sqlite_utils  # Slow to import, and of no use to a worker.

    columns = sqlite_utils.Database(conn, execute_plugins=False).table(name).columns
    keys = sorted((column for column in columns if column.is_pk), key=lambda column: column.is_pk)
    if not keys:
        if any(column.name.lower() == "rowid" for column in columns):
            raise CbirError(f"The table {name} has a column named rowid and no key: declare one")
        return ("rowid",), True
    for key in keys:
        blobs = f"select 1 from {quote(name)} where typeof({quote(key.name)}) = 'blob' limit 1"
        if key.type.upper() == "BLOB" or fetch(conn, blobs):
            raise CbirError(f"The key {key.name} of {name} is a BLOB: use integers or text")
    others = f"select 1 from {quote(name)} where typeof({quote(keys[0].name)}) in ('text', 'real')"
    integer = len(keys) == 1 and "INT" in keys[0].type.upper() and not fetch(conn, others)
    return tuple(key.name for key in keys), integer


def _refuse_taken_names(conn: sqlite3.Connection, tables: Tables, folders: bool) -> None:
    sql = "select 1 from sqlite_master where name = ? collate nocase"
    if folders and fetch(conn, sql, [tables.name]):
        raise CbirError(
            f"This database has a table {tables.name} of its own: give --table with a new name"
            f" to add folders, or --table {tables.name} --column COLUMN to describe that table"
        )
    for name in tables.side_names:
        if fetch(conn, sql, [name]):
            raise CbirError(f"The catalog needs the name {name}, which is taken: rename that table")
