"""Connections that only read a catalog."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..errors import CbirError, NotFound
from .changes import Mark, current_mark
from .journal import roll_back_killed_write
from .names import quote
from .record import Catalog, fetch

BUSY_SECONDS = 30


def _read_only_uri(path: str | Path) -> str:
    return f"{Path(path).absolute().as_uri()}?mode=ro"


def connect_read_only(path: str | Path) -> sqlite3.Connection:
    """A connection that can neither change the database nor create it."""
    if not Path(path).is_file():
        raise NotFound(f"There is no database at {path}")
    roll_back_killed_write(path)
    return sqlite3.connect(_read_only_uri(path), timeout=BUSY_SECONDS, uri=True)


def database_file(conn: sqlite3.Connection, catalog: Catalog) -> str:
    """The file that holds a catalog, or "" if it is in memory."""
    files = {schema: file for _, schema, file in fetch(conn, "pragma database_list")}
    return files[catalog.tables.schema] or ""


@contextmanager
def bulk_reader(
    conn: sqlite3.Connection, catalog: Catalog, mark: Mark
) -> Iterator[sqlite3.Connection]:
    """A connection for long reads, which a time limit on `conn` would interrupt.

    It is `conn` itself where no other sees the same rows: in memory, or inside a transaction.
    """
    file, schema = database_file(conn, catalog), catalog.tables.schema
    with ExitStack() as stack:
        reader = conn
        with suppress(sqlite3.OperationalError, CbirError):
            own = stack.enter_context(closing(connect_read_only(file)))
            own.execute("pragma busy_timeout = 200")  # `conn` may be what holds the lock.
            if schema != "main":
                own.execute(f"attach ? as {quote(schema)}", [_read_only_uri(file)])
            reader = own if current_mark(own, catalog.tables) == mark else conn
            own.execute(f"pragma busy_timeout = {BUSY_SECONDS * 1000}")
        yield reader
