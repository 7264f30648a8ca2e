"""Our SQL functions on Datasette's connections.

Datasette has no hook around a query, so we wrap the method that runs one. That lets a visitor
see why a function failed, and keeps the loading of an index out of a query's time limit.
"""

import sqlite3
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from datasette.database import QueryInterrupted

from ..sql_functions import Session, register
from . import host

Sessions = dict[int, Session]  # By the `id` of their connection.
_sessions: WeakKeyDictionary[Any, Sessions] = WeakKeyDictionary()


def prepare(conn: sqlite3.Connection, db: Any) -> None:
    """Register the functions, with the limits that visitors' SQL needs."""
    session = register(conn, served=True)
    if db is not None:
        watch(db)[id(conn)] = session


def watch(db: Any) -> Sessions:
    """Wrap a database's read queries, once."""
    if db not in _sessions:
        sessions = _sessions[db] = {}
        run = getattr(db, host.read_runner(db))

        async def watched(fn: Callable[[sqlite3.Connection], Any]) -> Any:
            return await run(lambda conn: _run(fn, conn, sessions.get(id(conn))))

        setattr(db, host.read_runner(db), watched)
    return _sessions[db]


def _run(
    fn: Callable[[sqlite3.Connection], Any], conn: sqlite3.Connection, session: Session | None
) -> Any:
    if session is None:
        return fn(conn)
    session.last_error, session.waited = None, False  # The last error was another visitor's.
    try:
        try:
            return fn(conn)
        except (QueryInterrupted, sqlite3.OperationalError):
            if not session.waited:
                raise
            return fn(conn)
    except sqlite3.Error as error:
        session.explain(error)
        raise
