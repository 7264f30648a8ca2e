"""Our SQL functions on Datasette's connections.

Datasette has no hook around a query, so we wrap the method that runs one. That lets a visitor
see why a function failed, keeps the loading of an index out of a query's time limit, and gets
past the journal of an ingest that was killed.
"""

import sqlite3
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from datasette.database import QueryInterrupted

from ..catalog.journal import roll_back_killed_write
from ..sql_functions import Session, register
from . import host

Sessions = dict[int, Session]  # By the `id` of their connection.
_sessions: WeakKeyDictionary[Any, Sessions] = WeakKeyDictionary()


def prepare(conn: sqlite3.Connection, db: Any) -> None:
    """Register the functions, with the limits that visitors' SQL needs."""
    session = register(conn, served=True)
    if db is not None:
        _recover(db)
        watch(db)[id(conn)] = session


def _recover(db: Any) -> None:
    if db.is_mutable and not db.is_memory:
        roll_back_killed_write(db.path)


def watch(db: Any) -> Sessions:
    """Wrap a database's read queries, once."""
    if db not in _sessions:
        sessions = _sessions[db] = {}
        run = getattr(db, host.read_runner(db))

        async def watched(fn: Callable[[sqlite3.Connection], Any]) -> Any:
            def query(conn: sqlite3.Connection) -> Any:
                return _run(fn, conn, sessions.get(id(conn)))

            try:
                return await run(query)
            except sqlite3.OperationalError as error:
                if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
            _recover(db)
            return await run(query)

        setattr(db, host.read_runner(db), watched)
    return _sessions[db]


def _run(
    fn: Callable[[sqlite3.Connection], Any], conn: sqlite3.Connection, session: Session | None
) -> Any:
    if session is None:
        return fn(conn)
    session.last_error = None  # It was another visitor's.
    session.waited = session.timed_out = False
    try:
        try:
            return fn(conn)
        except (QueryInterrupted, sqlite3.OperationalError):
            if not session.waited:
                raise
            return fn(conn)
    except sqlite3.Error as error:
        if session.timed_out:  # Datasette's facets and counts expect this, and do without.
            raise QueryInterrupted(error, "", {}) from error
        session.explain(error)
        raise
