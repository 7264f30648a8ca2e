"""Storing what was learned of each picture, and removing it again."""

import posixpath
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from ..features.base import Values
from ..features.methods import Key
from .changes import forget_changes
from .database import transaction
from .names import Part, quote
from .record import Catalog
from .residue import note_residue

Item = TypeVar("Item")

ROWS_PER_COMMIT = 500
PICTURE_PARTS = (Part.FEATURES, Part.PALETTE, Part.THUMBNAILS, Part.FILES)


@dataclass(frozen=True)
class Entry:
    """A file, or a row of a user's table, that the catalog is not up to date with."""

    source: str
    """Empty for a table."""
    path: str
    """For a table, the row's key as text."""
    key: Key | None
    """None for a file that has no row yet."""
    stamp: int | None
    """Changes when the picture may have. None where it could not be looked at."""
    size: int | None
    cell: bytes | None
    digest: bytes | None
    """Of the bytes that were last described here."""
    generation: int | None
    """In which those bytes were described, if the stamp says that they are still the same."""


@dataclass(frozen=True)
class Description:
    """A picture's facts and features. When only some features were wanted, it has only those."""

    digest: bytes
    facts: Values
    values: Values
    thumbnail: bytes | None
    swatches: Sequence[tuple[str, str, float, bool]] | None


@dataclass(frozen=True)
class Failure:
    """Why a picture could not be described, in words that are safe to publish."""

    error: str
    passing: bool = False
    """Whether the same bytes are worth another try in the next run."""
    extra: str | None = None


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, the last one shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


@cache
def _upsert_sql(table: str, columns: tuple[str, ...]) -> str:
    """`insert or replace` would lose a user's own columns."""
    names = [quote(name) for name in columns]
    changes = ", ".join(f"{name} = excluded.{name}" for name in names[1:] or names)
    return (
        f"insert into {table} ({', '.join(names)}) values ({', '.join('?' * len(names))})"
        f" on conflict (id) do update set {changes}"
    )


class Writer:
    """Writes to one catalog. Each picture is stored whole or not at all."""

    def __init__(self, conn: sqlite3.Connection, catalog: Catalog, generation: int) -> None:
        self.conn, self.catalog, self.generation = conn, catalog, generation
        self._sql = {part: catalog.tables.sql(part) for part in Part}

    def save(self, outcomes: Iterable[tuple[Entry, Description | Failure]]) -> None:
        """Store outcomes in one transaction."""
        with transaction(self.conn):
            for entry, outcome in outcomes:
                self._clear_failure(entry)
                if isinstance(outcome, Failure):
                    self._save_failure(entry, outcome)
                else:
                    self._save_picture(entry, outcome)

    def restamp(self, entries: Iterable[Entry]) -> None:
        """Note that files hold the bytes that were described, whatever their dates say."""
        sql = f"update {self._sql[Part.FILES]} set stamp = ? where id = ?"
        for batch in batches(entries, ROWS_PER_COMMIT):
            with transaction(self.conn):
                self.conn.executemany(sql, [(entry.stamp, entry.key) for entry in batch])

    def remove(self, keys: Iterable[Key]) -> int:
        """Delete all that is stored of pictures, and count them. A user's table is left alone."""
        tables = [self._sql[part] for part in PICTURE_PARTS]
        tables += [self.catalog.facts] if self.catalog.column is None else []
        count = 0
        for batch in batches(keys, ROWS_PER_COMMIT):
            with transaction(self.conn):
                for table in tables:
                    self.conn.executemany(f"delete from {table} where id = ?", zip(batch))
                if self.catalog.column is None:
                    note_residue(self.conn, self.catalog.tables)
                if not self.catalog.integer_keys:  # A text key says something by itself.
                    forget_changes(self.conn, self.catalog.tables)
            count += len(batch)
        return count

    def _clear_failure(self, entry: Entry) -> None:
        sql = f"delete from {self._sql[Part.FAILURES]} where source = ? and path = ?"
        self.conn.execute(sql, (entry.source, entry.path))

    def _save_failure(self, entry: Entry, failure: Failure) -> None:
        stamp = None if failure.passing else entry.stamp
        self.conn.execute(
            f"insert into {self._sql[Part.FAILURES]} (path, error, source, stamp, extra)"
            " values (?, ?, ?, ?, ?)",
            (entry.path, failure.error, entry.source, stamp, failure.extra),
        )

    def _save_picture(self, entry: Entry, description: Description) -> None:
        file: dict[str, Any] = {
            "digest": description.digest,
            "cell": entry.cell,
            "stamp": entry.stamp,
            "generation": self.generation,
        }
        if self.catalog.column is None:
            place = {"source": entry.source, "path": entry.path}
            place["folder"] = posixpath.dirname(entry.path)
            new_key = self._upsert(self.catalog.facts, entry.key, {**place, **description.facts})
            key = new_key if entry.key is None else entry.key
        else:
            key, file = entry.key, file | dict(description.facts)
        self._upsert(self._sql[Part.FILES], key, file)
        self._upsert(self._sql[Part.FEATURES], key, description.values)
        if description.thumbnail is not None:
            self._upsert(self._sql[Part.THUMBNAILS], key, {"thumbnail": description.thumbnail})
        if description.swatches is not None:
            palette = self._sql[Part.PALETTE]
            self.conn.execute(f"delete from {palette} where id = ?", [key])
            self.conn.executemany(
                f"insert into {palette} (id, rank, color, name, share, background)"
                " values (?, ?, ?, ?, ?, ?)",
                [(key, rank, *swatch) for rank, swatch in enumerate(description.swatches, 1)],
            )

    def _upsert(self, table: str, key: Key | None, values: Mapping[str, Any]) -> Key | None:
        sql = _upsert_sql(table, ("id", *values))
        return self.conn.execute(sql, (key, *values.values())).lastrowid
