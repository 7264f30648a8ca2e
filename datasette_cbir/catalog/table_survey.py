"""Comparing a column of a user's table with its catalog."""

from collections.abc import Callable, Iterator

from ..features.methods import Key
from .database import transaction
from .names import Part, quote
from .record import column_names, digest, fetch
from .residue import note_residue
from .survey import Survey
from .writer import PICTURE_PARTS, ROWS_PER_COMMIT, Writer, batches

Cell = bytes | str | int | float
Examine = Callable[[Cell, bytes], tuple[int | None, int | None]]


class TableSurvey(Survey):
    """The rows of the described table whose cell is not empty."""

    def read(self, examine: Examine) -> int:
        """Look at each cell: `examine` gets it and its digest, and returns a stamp and a size.

        Returns how many were left out for want of a key of their own.
        """
        kind = "integer" if self.catalog.integer_keys else "text"
        self.conn.execute(
            f"create temp table cbir_found"
            f" (id {kind} primary key, cell blob, stamp integer, size integer)"
        )
        # One cell that is not UTF-8 would otherwise stop the run.
        self.conn.text_factory = lambda text: text.decode(errors="replace")
        key, count = self.catalog.key_sql("t"), 0

        def found() -> Iterator[tuple[Key, bytes, int | None, int | None]]:
            nonlocal count
            for row_key, cell in self.conn.execute(f"select {key}, {self._filled_cells()}"):
                count += 1
                if row_key is not None:
                    cell_digest = digest(cell)
                    yield row_key, cell_digest, *examine(cell, cell_digest)

        self.conn.execute("begin")
        with self.conn:
            self.conn.executemany("insert or ignore into cbir_found values (?, ?, ?, ?)", found())
        return count - self._count("temp.cbir_found")

    def cell(self, key: Key | None) -> Cell | None:
        """What a row's cell holds now."""
        sql = f"select {self._filled_cells()} and {self.catalog.join_sql('t', ':key')}"
        rows = fetch(self.conn, sql, {"key": key})
        return rows[0][0] if rows else None

    def follow_rows(self, writer: Writer) -> tuple[int, int]:
        """Drop what no longer describes its row, and hand it to any row that now has its cell.

        Returns how many rows were handed a picture, and how many pictures went with their row.
        """
        self._list(
            "stale",
            f"select files.id, files.cell, found.id is null as gone from {self.files} as files"
            " left join temp.cbir_found as found on found.id = files.id"
            " where found.cell is not files.cell",
        )
        self._list(
            "heirs",
            f"""select found.id as new, stale.id as old from temp.cbir_found as found
            join (select cell, min(id) as id from temp.cbir_stale group by cell) as stale
                using (cell)
            left join {self.files} as files on files.id = found.id
            where found.cell is not files.cell order by found.id""",
        )
        # Set aside first, since one row's new key is often another's old one.
        for part in PICTURE_PARTS:
            self._list(
                part.name,
                f"select heirs.new as cbir_heir, side.* from temp.cbir_heirs as heirs"
                f" cross join {self.catalog.tables.sql(part)} as side on side.id = heirs.old",
            )
            self.conn.execute(
                f"create index temp.cbir_{part.name}_heir on cbir_{part.name} (cbir_heir)"
            )
        gone = "temp.cbir_stale where gone and cell not in (select cell from temp.cbir_found)"
        if lost := self._count(gone):
            note_residue(self.conn, self.catalog.tables)
        writer.remove(key for key, *_ in self._rows("stale"))
        for batch in batches(self._rows("heirs"), ROWS_PER_COMMIT):
            with transaction(self.conn):
                for part in PICTURE_PARTS:
                    self.conn.executemany(self._restore_sql(part), [row[:1] for row in batch])
        return self._count("temp.cbir_heirs"), lost

    def replaced_keys(self) -> set[Key]:
        """The rows that had another picture before `follow_rows`."""
        return {key for key, *_ in self._rows("stale", "not gone")}

    def _restore_sql(self, part: Part) -> str:
        columns = column_names(self.conn, self.catalog.tables, part)
        rest = "".join(f", {quote(name)}" for name in columns if name != "id")
        return (
            f"insert into {self.catalog.tables.sql(part)} (id{rest})"
            f" select cbir_heir{rest} from temp.cbir_{part.name} where cbir_heir = ?"
        )

    def _filled_cells(self) -> str:
        cell = f"t.{quote(self.catalog.column or '')}"
        return (
            f"{cell} from {self.catalog.tables.sql()} as t"
            f" where iif(typeof({cell}) = 'blob', length({cell}),"
            f" trim({cell}, char(9, 10, 13, 32)) != '')"
        )

    def _differences_sql(self) -> str:
        return f"""
            select '' as source, cast(found.id as text) as path, found.id, found.stamp, found.size,
                found.cell, files.digest,
                iif(files.stamp = found.stamp, files.generation, null) as generation
            from temp.cbir_found as found left join {self.files} as files on files.id = found.id
            where not coalesce(files.stamp = found.stamp and files.generation >= :required, 0)
            order by found.id"""

    def _surveyed_failures_sql(self) -> str:
        return f"(select rowid as number, * from {self.failures})"
