"""Registers the SQL functions. Nothing heavy is imported until one of them is called."""

import ctypes
import importlib
import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import CbirError

logger = logging.getLogger("datasette_cbir")
HIDDEN_ERROR = "user-defined function raised exception"
"""All that `sqlite3` says of any error in a function."""

COMPARISONS = (
    "hist_intersect",
    "hist_cosine",
    "layer_distance",
    "vector_similarity",
    "dominant_dist",
    "average_dist",
)
OTHERS = {
    "color_share": (2, 3),
    "color_match": (2,),
    "unmatched_share": (2,),
    "cbir_similar": (3, 4, 5),
    "cbir_by_color": (3, 4),
    "cbir_describe": (2,),
    "cbir_inspect": (1,),
}
"""The numbers of arguments that each takes."""
NAMES = (*COMPARISONS, *OTHERS, "cbir_last_error")


@dataclass
class Session:
    """The functions' state on one connection."""

    conn_id: int
    served: bool
    """Whether visitors write the SQL. Then pictures must be small, and no model runs."""
    log: bool
    last_error: str | None = None
    timed_out: bool = False
    """Whether the last error was the time limit."""
    waited: bool = False
    """Whether a function had to load code or an index, which a second try would find ready."""

    @property
    def conn(self) -> sqlite3.Connection:
        """The connection, for use only inside one of its own functions, where it must be alive.

        A reference would make a cycle that Python cannot collect, so that a dropped connection
        kept its file and locks for good. `sqlite3` allows no weak reference.
        """
        return ctypes.cast(self.conn_id, ctypes.py_object).value

    def record(self, name: str, error: Exception) -> None:
        """Keep and log the cause of an error, which `sqlite3` is about to hide."""
        known = isinstance(error, CbirError | sqlite3.Error)
        self.last_error = f"{name}: {error if known else 'failed; the log has the cause'}"
        self.timed_out = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT
        if (self.log and not self.timed_out) or not known:
            logger.warning("%s", self.last_error, exc_info=not known)

    def explain(self, error: sqlite3.Error) -> None:
        """Put the true cause into an error that one of our functions raised."""
        if error.args == (HIDDEN_ERROR,) and self.last_error:
            error.args = (self.last_error,)


def _not_loaded(a: object, b: object) -> float:
    raise TypeError


def _comparison(session: Session, name: str) -> Callable[[Any, Any], float | None]:
    """One Python frame around compiled code, since this runs once a row."""
    compiled: Callable[[Any, Any], float] = _not_loaded

    def compare(a: Any, b: Any) -> float | None:
        nonlocal compiled
        try:
            score = compiled(a, b)
            if score >= -1.0:
                return score
        except (TypeError, AttributeError):
            pass
        if a is None or b is None:
            return None
        from .comparisons import COMPARISONS

        try:
            if compiled is _not_loaded:
                compiled, session.waited = COMPARISONS[name].compiled(), True
            return COMPARISONS[name].checked(a, b)
        except Exception as error:
            session.record(name, error)
            raise

    return compare


def _other(session: Session, name: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = None

    def call(*arguments: Any) -> Any:
        nonlocal function
        try:
            if function is None:
                function = importlib.import_module(".calls", __name__).bind(session, name)
                session.waited = True
            return function(*arguments)
        except Exception as error:
            session.record(name, error)
            raise

    return call


def register(conn: sqlite3.Connection, served: bool = False, log: bool = True) -> Session:
    """Add every function to a connection."""
    session = Session(id(conn), served, log)
    for name in COMPARISONS:
        conn.create_function(name, 2, _comparison(session, name), deterministic=True)
    for name, counts in OTHERS.items():
        for count in counts:
            # Deterministic, or a join would run a search once for each of its rows.
            conn.create_function(name, count, _other(session, name), deterministic=True)
    conn.create_function("cbir_last_error", 0, lambda: session.last_error)
    return session


def is_registered(conn: sqlite3.Connection) -> bool:
    """Whether a connection already has the functions."""
    try:
        conn.execute("select cbir_last_error()").fetchall()
    except sqlite3.DatabaseError:
        return False
    return True
