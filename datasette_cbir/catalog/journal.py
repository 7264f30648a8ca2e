"""The journal that a killed writer leaves behind."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import CbirError


def roll_back_killed_write(path: str | Path) -> None:
    """Undo a commit that a kill cut short, which a read-only connection cannot do.

    SQLite does it on the first read, and leaves the journal of a live writer alone.
    """
    file = Path(path).resolve()
    if not Path(f"{file}-journal").exists():
        return
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", timeout=0, uri=True)) as conn:
            conn.execute("pragma schema_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise CbirError(
                f"A write to {file.name} was cut short: keep its -journal file, and run the"
                " ingest again as a user who may write to both"
            ) from error
