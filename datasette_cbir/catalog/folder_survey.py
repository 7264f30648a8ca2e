"""Comparing the files in folders with a catalog's rows, and following those that moved."""

import posixpath
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .database import transaction
from .ledger import Ledger
from .names import Part
from .record import Catalog, fetch
from .survey import Survey
from .writer import ROWS_PER_COMMIT, Entry, batches

FEWEST_CHANGED, CHANGED_PER_KEPT = 3, 10
"""One or two files that show something else are no sign of another folder: they were edited."""
LAST_CHARACTER = "\U0010ffff"
IN_SCOPE = "{0}.source = scope.source and {0}.path between scope.first and scope.last"
SAME_PLACE = "found.source = images.source and found.path = images.path"


@dataclass(frozen=True)
class StoredFile:
    """Where a picture was last seen, and what its file held."""

    id: int
    source: str
    path: str
    size: int
    digest: bytes
    stamp: int | None


class FolderSurvey(Survey):
    """The files under the paths that one run was given."""

    def __init__(self, conn: sqlite3.Connection, catalog: Catalog, ledger: Ledger) -> None:
        super().__init__(conn, catalog, ledger)
        self.images = f"{catalog.facts} as images"
        self._stored = (
            "select images.id, images.source, images.path, images.bytes, files.digest,"
            f" files.stamp from {self.images} join {self.files} as files on files.id = images.id"
        )
        self._present = f"{self._stored} where images.source = ? and files.stamp is not null"
        conn.execute("create temp table cbir_scope (source text, first text, last text)")
        conn.execute(
            "create temp table cbir_found (source text, path text, stamp integer, size integer,"
            " primary key (source, path)) without rowid"
        )

    def add(
        self, source: str, path: str, is_folder: bool, files: Iterable[tuple[str, int | None, int]]
    ) -> None:
        """Cover a folder or a file of a source, with each file's path, stamp and size."""
        prefix = f"{path}/" if path else ""
        bounds = (prefix, prefix + LAST_CHARACTER) if is_folder else (path, path)
        self.conn.execute("begin")
        with self.conn:
            self.conn.execute("insert into temp.cbir_scope values (?, ?, ?)", (source, *bounds))
            self.conn.executemany(
                "insert or ignore into temp.cbir_found values (?, ?, ?, ?)",
                ((source, *file) for file in files),
            )

    def new_files_of_size(self, sizes: Iterable[int]) -> list[Entry]:
        """The pending files that have no row, and one of these sizes."""
        return list(self.pending(f"id is null and size in ({', '.join(f'{n:d}' for n in sizes)})"))

    def changed_files(self) -> Iterator[Entry]:
        """The pending files that are new, or no longer what their row says."""
        return self.pending("generation is null and stamp is not null")

    def unconfirmed(self) -> Iterator[tuple[StoredFile, bool]]:
        """The rows that a changed file may belong to, and whether the survey covered their place.

        They have its size and were not found as they were. Of other sources, only rows that an
        earlier run found missing can be among them.
        """
        covered = (
            f"exists (select 1 from temp.cbir_scope as scope where {IN_SCOPE.format('images')})"
        )
        if self.count_pending():
            self._list(
                "unconfirmed",
                f"""select *, {covered} from ({self._stored}
                    where images.bytes in (select size from temp.cbir_pending)
                    and (files.stamp is null or images.source in (select source from cbir_scope))
                    and not exists (select 1 from temp.cbir_found as found
                                    where {SAME_PLACE} and found.stamp = files.stamp)
                ) as images order by id""",
            )
            yield from ((StoredFile(*row[:-1]), row[-1]) for row in self._rows("unconfirmed"))

    def move(self, moves: Mapping[int, Entry]) -> None:
        """Give rows their new places. Those that take each other's must go all at once."""
        to_free_places = (move for move in moves.items() if move[1].key is None)
        for batch in batches(to_free_places, ROWS_PER_COMMIT):
            self._move(batch)
        self._move([(key, to) for key, to in moves.items() if to.key is not None])

    def _move(self, moves: list[tuple[int, Entry]]) -> None:
        images, features = self.catalog.facts, self.catalog.tables.sql(Part.FEATURES)
        with transaction(self.conn):
            step_aside = f"update {images} set path = '//' || id where id = ?"
            self.conn.executemany(step_aside, [(key,) for key, to in moves if to.key is not None])
            for key, to in moves:
                self.conn.execute(
                    f"update {images} set source = ?, path = ?, folder = ? where id = ?",
                    (to.source, to.path, posixpath.dirname(to.path), key),
                )
                self.conn.execute(
                    f"update {self.files} set stamp = ? where id = ?", (to.stamp, key)
                )
                self.conn.execute(f"update {features} set id = id where id = ?", [key])

    def unseen(self) -> Iterator[tuple[int, str, str]]:
        """The id, source and path of each row in scope whose file was not found."""
        self._list(
            "unseen",
            f"""select distinct images.id, images.source, images.path
            from temp.cbir_scope as scope cross join {self.images} on {IN_SCOPE.format("images")}
            where not exists (select 1 from temp.cbir_found as found where {SAME_PLACE})""",
        )
        return self._rows("unseen")

    def mark_missing(self, keys: Iterable[int]) -> int:
        """Note that rows have no file, so that it is known wherever it turns up. Counts them."""
        sql = f"update {self.files} set stamp = null where id = ? and stamp is not null"
        count = 0
        for batch in batches(keys, ROWS_PER_COMMIT):
            with transaction(self.conn):
                self.conn.executemany(sql, zip(batch))
            count += len(batch)
        return count

    def orphans(self) -> list[int]:
        """The pictures whose row was deleted with plain SQL, which leaves the side tables."""
        sql = f"select id from {self.files} where id not in (select id from {self.images})"
        return [key for (key,) in fetch(self.conn, sql)]

    def sample(self, source: str, count: int) -> list[StoredFile]:
        """Some of a source's files, spread over it by their digests."""
        sql = f"{self._present} order by digest limit ?"
        return [StoredFile(*row) for row in fetch(self.conn, sql, [source, count])]

    def present(self, source: str) -> Iterator[StoredFile]:
        """The files that a source had when it was last seen."""
        self._list("present", self._present, [source])
        return (StoredFile(*row) for row in self._rows("present"))

    def count_failures(self, source: str) -> int:
        """How many of a source's files could not be described."""
        sql = f"select count(*) from {self.failures} where source = ?"
        return fetch(self.conn, sql, [source])[0][0]

    def overwritten(self, count: int) -> list[Entry]:
        """Some changed files of each folder in which next to no file is as it was.

        Rows that were missing count as a folder of their own.
        """
        if not self.count_pending("id is not null and generation is null"):
            return []
        sql = f"""
            with surveyed as (
                select distinct images.id, images.source, folder, files.stamp is null as missing,
                    coalesce(found.stamp = files.stamp, 0) as kept,
                    found.stamp is not null and found.stamp is not files.stamp as changed
                from temp.cbir_scope as scope
                cross join {self.images} on {IN_SCOPE.format("images")}
                join {self.files} as files on files.id = images.id
                left join temp.cbir_found as found on {SAME_PLACE}
            ), judged as (
                select id, row_number() over (folder order by changed desc, id) as number,
                    sum(changed) over folder >= max(?, ? * sum(kept) over folder) as suspect
                from surveyed window folder as (partition by source, folder, missing)
            ) select * from temp.cbir_pending where generation is null and stamp is not null
            and id in (select id from judged where suspect and number <= ?)"""
        rows = fetch(self.conn, sql, [FEWEST_CHANGED, CHANGED_PER_KEPT, count])
        return [Entry(*row) for row in rows]

    def shown(self, entry: Entry) -> tuple[bytes | None, Any, Any]:
        """The thumbnail, date and camera model that an entry's row has."""
        thumbnails = self.catalog.tables.sql(Part.THUMBNAILS)
        sql = (
            f"select thumbnails.thumbnail, taken_at, camera_model from {self.images}"
            f" left join {thumbnails} as thumbnails using (id) where images.id = ?"
        )
        return fetch(self.conn, sql, [entry.key])[0]

    def has_digest(self, source: str, digest: bytes) -> bool:
        """Whether some row of a source describes these bytes."""
        sql = f"{self._stored} where source = ? and digest = ? limit 1"
        return bool(fetch(self.conn, sql, [source, digest]))

    def _differences_sql(self) -> str:
        return f"""
            select found.source, found.path, images.id, found.stamp, found.size, null as cell,
                files.digest, iif(files.stamp = found.stamp, files.generation, null) as generation
            from temp.cbir_found as found
            left join {self.images} on {SAME_PLACE}
            left join {self.files} as files on files.id = images.id
            where not coalesce(files.stamp = found.stamp and files.generation >= :required, 0)
            order by found.source, found.path"""

    def _surveyed_failures_sql(self) -> str:
        return (
            "(select distinct failures.rowid as number, failures.* from temp.cbir_scope as scope"
            f" cross join {self.failures} as failures on {IN_SCOPE.format('failures')})"
        )
