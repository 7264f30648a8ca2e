"""Comparing what is there now with what a catalog holds.

The lists are temporary tables, so memory does not grow with the collection.
"""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from .database import transaction
from .ledger import Ledger
from .names import Part
from .record import Catalog, fetch
from .writer import Entry

PAGE_ROWS = 500


class Survey(ABC):
    """What folders and tables have in common: the pending entries, and the failures."""

    def __init__(self, conn: sqlite3.Connection, catalog: Catalog, ledger: Ledger) -> None:
        self.conn, self.catalog, self.ledger = conn, catalog, ledger
        self.files = catalog.tables.sql(Part.FILES)
        self.failures = catalog.tables.sql(Part.FAILURES)

    def compare(self, has_extra: Callable[[str], bool]) -> int:
        """List the pending entries, and return how many others are up to date."""
        self._list("pending", self._differences_sql(), {"required": self.ledger.required})
        self.conn.execute("create index temp.cbir_pending_by_path on cbir_pending (source, path)")
        differing = self.count_pending()
        self._forget_failures(has_extra)
        self.conn.execute(
            "delete from temp.cbir_pending where (source, path, stamp) in"
            f" (select source, path, stamp from {self.failures})"
        )
        return self._count("temp.cbir_found") - differing

    def count_pending(self, where: str = "1") -> int:
        """How many entries there are to describe."""
        return self._count(f"temp.cbir_pending where {where}")

    def pending(self, where: str = "1") -> Iterator[Entry]:
        """The entries to describe, in order."""
        return (Entry(*row) for row in self._rows("pending", where))

    def restamped(self) -> tuple[Iterator[Entry], int]:
        """The entries with a new stamp but the same size, so maybe the same bytes; and how many."""
        size = f"select bytes from {self.catalog.facts} as facts where facts.id = cbir_pending.id"
        where = f"generation is null and size = ({size})"
        return self.pending(where), self.count_pending(where)

    def failed(self, limit: int) -> tuple[int, list[tuple[str, str]]]:
        """How many of the surveyed entries are failures, and the paths and causes of a few."""
        surveyed = self._surveyed_failures_sql()
        # A missing extra first, since that is one that the user can put right.
        sql = f"select path, error from {surveyed} order by extra is null, path limit {limit}"
        first = fetch(self.conn, sql)
        return self._count(surveyed), first

    def count_outdated(self) -> int:
        """How many of all the catalog's pictures lack a feature."""
        return self._count(f"{self.files} where generation < {self.ledger.required}")

    @abstractmethod
    def _differences_sql(self) -> str:
        """A query with the fields of `Entry`, the key named `id`."""

    @abstractmethod
    def _surveyed_failures_sql(self) -> str:
        """A subquery for the failures that this survey covers, with their `rowid` as `number`."""

    def _forget_failures(self, has_extra: Callable[[str], bool]) -> None:
        """Drop the failures that are gone or mended, and those whose extra has arrived."""
        sql = f"select distinct extra from {self.failures} where extra is not null"
        arrived = [row for row in fetch(self.conn, sql) if has_extra(*row)]
        with transaction(self.conn):
            self.conn.executemany(
                f"update {self.failures} set stamp = null where extra = ?", arrived
            )
            self.conn.execute(
                f"delete from {self.failures} where rowid in ("
                f" select number from {self._surveyed_failures_sql()} as failure where not exists ("
                "  select 1 from temp.cbir_pending as pending"
                "  where pending.source = failure.source and pending.path = failure.path))"
            )

    def _count(self, rows: str) -> int:
        return fetch(self.conn, f"select count(*) from {rows}")[0][0]

    def _list(self, name: str, select: str, parameters: Any = ()) -> None:
        self.conn.execute(f"drop table if exists temp.cbir_{name}")
        self.conn.execute(f"create temp table cbir_{name} as {select}", parameters)

    def _rows(self, name: str, where: str = "1") -> Iterator[Any]:
        """A list's rows, a page at a time: an open cursor would hold its lock between them."""
        sql = f"select rowid, * from temp.cbir_{name} where rowid > ? and {where} order by 1"
        last = 0
        while page := fetch(self.conn, f"{sql} limit {PAGE_ROWS}", [last]):
            last = page[-1][0]
            yield from (row[1:] for row in page)
