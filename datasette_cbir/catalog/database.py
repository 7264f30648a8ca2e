"""Opening a database to write a catalog in it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import filelock

from ..errors import CbirError

BUSY_SECONDS = 120
CHECKPOINT_SECONDS = 30
LOCK_SUFFIX = "-ingest"
SPILL_PAGES = 20_000


@contextmanager
def open_for_writing(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit mode, held by one ingest at a time."""
    if not path.parent.is_dir():
        raise CbirError(f"There is no folder {path.parent} to keep the database in")
    if path.is_dir():
        raise CbirError(f"{path} is a folder: the database comes first, then the pictures")
    with (
        _only_ingest(path),
        closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as conn,
    ):
        conn.execute("pragma secure_delete = on")
        # A transaction that spills into the file locks readers out from then until it ends.
        # Only a number is for one schema: `off` would keep the temporary lists in memory too.
        conn.execute(f"pragma main.cache_spill = {SPILL_PAGES}")
        yield conn


@contextmanager
def _only_ingest(path: Path) -> Iterator[None]:
    # A file of its own: closing any descriptor of the database drops SQLite's locks on it.
    lock_path = Path(f"{path.resolve()}{LOCK_SUFFIX}")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(lock_path, blocking=False))
        except filelock.Timeout:
            raise CbirError(f"Another ingest is writing to {path}: wait for it to end") from None
        try:
            yield
        finally:
            # Safe while it is held, since filelock refuses a file that has lost its name.
            with suppress(OSError):
                lock_path.unlink()


@contextmanager
def transaction(conn: sqlite3.Connection) -> Iterator[None]:
    """All of the block's writes, or none."""
    conn.execute("begin immediate")
    with conn:
        yield


def checkpoint(conn: sqlite3.Connection) -> bool:
    """Empty the write-ahead log, if there is one. False when a reader stood in the way."""
    conn.execute(f"pragma busy_timeout = {CHECKPOINT_SECONDS * 1000}")
    return not conn.execute("pragma main.wal_checkpoint(truncate)").fetchone()[0]
