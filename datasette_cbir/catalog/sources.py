"""The folders that a catalog was given, each known by a salted hash of its location."""

import itertools
import os
import sqlite3
from pathlib import Path

from .changes import forget_changes
from .database import transaction
from .names import Part
from .record import Catalog, digest, fetch


class Sources:
    """The rows of `T_cbir_sources`."""

    def __init__(self, conn: sqlite3.Connection, catalog: Catalog) -> None:
        self.conn, self.catalog = conn, catalog
        self._table = catalog.tables.sql(Part.SOURCES)
        self._failures = catalog.tables.sql(Part.FAILURES)
        self._read()

    @property
    def names(self) -> list[str]:
        return sorted(self._names.values())

    def at(self, folder: Path | str) -> str | None:
        """The source that was last seen at a resolved path."""
        return self._names.get(self._hash(folder))

    def add(self, folder: Path, name: str) -> str:
        """Make a source, and return its name, which is made unique."""
        name = self._unique(name)
        self.conn.execute(f"insert into {self._table} values (?, ?)", (name, self._hash(folder)))
        self._read()
        return name

    def relocate(self, old: str, folder: Path, name: str) -> tuple[str, int]:
        """Note a source's new place. Returns its name there, and how many rows it has."""
        name = self._unique(name, but=old)
        count = f"select count(*) from {self.catalog.facts} where source = ?"
        with transaction(self.conn):
            sql = f"update {self._table} set name = ?, location = ? where name = ?"
            self.conn.execute(sql, (name, self._hash(folder), old))
            if name != old:
                self._hand_over(old, name, "")
        self._read()
        return name, fetch(self.conn, count, [name])[0][0]

    def merge(self, old: str, into: str, folder: str) -> int:
        """Make a source a folder of another, and count its rows. None go if two would collide."""
        prefix, images = f"{folder}/" if folder else "", self.catalog.facts
        collisions = (
            f"select 1 from {images} as old cross join {images} as other"
            " on other.source = ? and other.path = ? || old.path where old.source = ? limit 1"
        )
        if fetch(self.conn, collisions, [into, prefix, old]):
            return 0
        with transaction(self.conn):
            count = self._hand_over(old, into, prefix)
            self.conn.execute(f"delete from {self._table} where name = ?", [old])
        self._read()
        return count

    def forget_empty(self) -> None:
        """Drop the sources that have neither pictures nor failures."""
        self.conn.execute(
            f"delete from {self._table} as sources"
            f" where not exists (select 1 from {self.catalog.facts} where source = sources.name)"
            f" and not exists (select 1 from {self._failures} where source = sources.name)"
        )
        self._read()

    def _hand_over(self, old: str, new: str, prefix: str) -> int:
        parameters = {"old": old, "new": new, "prefix": prefix}
        change = "set source = :new, path = :prefix || path"
        self.conn.execute(
            f"update or replace {self._failures} {change} where source = :old", parameters
        )
        forget_changes(self.conn, self.catalog.tables)
        return self.conn.execute(
            f"update {self.catalog.facts} {change}, folder = rtrim(:prefix || folder, '/')"
            " where source = :old",
            parameters,
        ).rowcount

    def _unique(self, name: str, but: str | None = None) -> str:
        taken = set(self._names.values()) - {but}
        choices = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
        return next(choice for choice in choices if choice not in taken)

    def _hash(self, folder: Path | str) -> bytes:
        return digest(self.catalog.token.encode() + os.fsencode(folder))

    def _read(self) -> None:
        self._names = dict(fetch(self.conn, f"select location, name from {self._table}"))
