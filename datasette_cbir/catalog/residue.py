"""The last traces of what was erased.

`secure_delete` zeroes a row where it is, but SQLite leaves copies of rows in the unused part of
pages that it moved them out of. Only a vacuum clears those.
"""

import sqlite3

from .names import Tables, quote
from .record import fetch
from .schema import read_info, write_info

VACUUM_BYTES = 256 << 20
"""Readers wait while a file is rewritten, and Datasette's give up after five seconds."""


def note_residue(conn: sqlite3.Connection, tables: Tables) -> None:
    """Record that something private is being erased, so that a later run can finish the job."""
    write_info(conn, tables, residue=True)


def clear_residue(conn: sqlite3.Connection, tables: Tables) -> str | None:
    """Vacuum if something was erased. Returns the reason, where that would do harm."""
    if not read_info(conn, tables, "residue"):
        return None
    obstacle = _obstacle(conn)
    if obstacle is None:
        conn.execute("vacuum")
    write_info(conn, tables, residue=False)
    return obstacle


def _obstacle(conn: sqlite3.Connection) -> str | None:
    size = "select page_count * page_size from pragma_page_count, pragma_page_size"
    if fetch(conn, size)[0][0] > VACUUM_BYTES:
        return "it makes readers wait while the whole file is rewritten"
    keyless = """
        select name from sqlite_master as t where type = 'table' and rootpage
        and name not glob 'sqlite_*'
        and not exists (select 1 from pragma_table_info(t.name) where pk)"""
    for (name,) in fetch(conn, keyless):
        gaps = f"select min(_rowid_) != 1 or max(_rowid_) != count(*) from main.{quote(name)}"
        if fetch(conn, gaps)[0][0]:
            return f"it renumbers the rows of {name}, which has no primary key"
    return None
