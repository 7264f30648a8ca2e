"""The log of changed rows, by which an index in memory follows its catalog.

Triggers on `T_cbir` write it, so edits made with plain SQL are noticed too.
"""

import sqlite3
from dataclasses import dataclass

from ..features.methods import Key
from .names import Part, Tables, quote
from .record import fetch

KEPT_CHANGES = 5000


@dataclass(frozen=True)
class Mark:
    """A moment in one history. The nonce tells a rolled-back or copied file from the original."""

    sequence: int
    nonce: int


def log_schema(tables: Tables) -> list[str]:
    """The statements that create the log and its triggers."""
    log, features = quote(tables.plain(Part.CHANGES)), quote(tables.plain(Part.FEATURES))
    statements = [f"create table {log} (sequence integer primary key, nonce integer, id)"]
    for event, rows in (("insert", ["new"]), ("update", ["old", "new"]), ("delete", ["old"])):
        keys = " union ".join(f"select {row}.id as id" for row in rows)
        statements.append(
            f"create trigger {quote(f'{tables.name}{Part.FEATURES}_{event}')}"
            f" after {event} on {features} begin\n"
            f"  insert into {log} (nonce, id) select random(), id from ({keys});\n"
            f"  delete from {log} where sequence <= last_insert_rowid() - {KEPT_CHANGES};\n"
            "end"
        )
    return statements


def forget_changes(conn: sqlite3.Connection, tables: Tables) -> None:
    """Clear the log of every key, so that readers load everything again."""
    log = tables.sql(Part.CHANGES)
    conn.execute(f"delete from {log}")
    conn.execute(f"insert into {log} (nonce) values (random())")


def current_mark(conn: sqlite3.Connection, tables: Tables) -> Mark:
    """Where the log ends."""
    sql = f"select sequence, nonce from {tables.sql(Part.CHANGES)} order by sequence desc limit 1"
    rows = fetch(conn, sql)
    return Mark(*rows[0]) if rows else Mark(0, 0)


def changed_since(conn: sqlite3.Connection, tables: Tables, mark: Mark) -> set[Key] | None:
    """The keys changed after a mark, or None if the log does not reach back to it."""
    sql = f"select sequence, nonce, id from {tables.sql(Part.CHANGES)} where sequence >= ?"
    rows = fetch(conn, sql + " order by sequence", [mark.sequence])
    if not rows or Mark(*rows[0][:2]) != mark:
        return None
    return {key for _, _, key in rows[1:]}
