"""The last traces of what was erased.

`secure_delete` zeroes a row where it is, but SQLite leaves copies of rows in the unused part of
pages that it moved them out of. Only a vacuum clears those.
"""

import sqlite3

from .names import Tables, quote
from .record import fetch
from .schema import read_info, write_info

PIN_PREFIX = "cbir_keep_rowids_"


def note_residue(conn: sqlite3.Connection, tables: Tables) -> None:
    """Record that something private is being erased, so that a later run can finish the job."""
    write_info(conn, tables, residue=True)


def has_residue(conn: sqlite3.Connection, tables: Tables) -> bool:
    """Whether something was erased since the file was last rewritten."""
    return bool(read_info(conn, tables, "residue"))


def clear_residue(conn: sqlite3.Connection, tables: Tables) -> None:
    """Rewrite the file with nothing in its unused space, and every rowid as it was.

    SQLite renumbers a table that has neither a key nor an index, so each gets an empty index
    meanwhile.
    """
    keyless = """
        select name from sqlite_master as t where type = 'table' and rootpage
        and name not glob 'sqlite_*'
        and not exists (select 1 from pragma_table_info(t.name) where pk)"""
    pins = {quote(PIN_PREFIX + name): quote(name) for (name,) in fetch(conn, keyless)}
    try:
        for pin, table in pins.items():
            conn.execute(f"create index if not exists main.{pin} on {table} (0) where 0")
        conn.execute("vacuum")
    finally:
        for pin in pins:
            conn.execute(f"drop index if exists main.{pin}")
    write_info(conn, tables, residue=False)
