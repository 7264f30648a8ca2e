"""Reading feature values."""

import sqlite3
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from ..features.base import Value
from ..features.methods import Key, Keys
from .keys import key_array
from .names import Part, quote
from .record import Catalog, column_names, fetch, find_column


def feature_columns(conn: sqlite3.Connection, catalog: Catalog) -> list[str]:
    """The feature columns that a catalog has."""
    return [name for name in column_names(conn, catalog.tables, Part.FEATURES) if name != "id"]


def read_column(
    conn: sqlite3.Connection,
    catalog: Catalog,
    column: str,
    size: int,
    after: Key | None = None,
    through: Key | None = None,
) -> Iterator[tuple[Keys, list[Any]]]:
    """A column's keys and values, without NULLs, in key order and `size` rows at a time.

    Each batch is a statement of its own, so a writer never waits for more than one.
    """
    while True:
        bounds = {"id > :after": after, "id <= :through": through}
        conditions = [f"{quote(column)} is not null", *(c for c in bounds if bounds[c] is not None)]
        rows = fetch(
            conn,
            f"select id, {quote(column)} from {catalog.tables.sql(Part.FEATURES)}"
            f" where {' and '.join(conditions)} order by id limit {size}",
            {"after": after, "through": through},
        )
        if rows:
            yield key_array(catalog, list(map(itemgetter(0), rows))), list(map(itemgetter(1), rows))
        if len(rows) < size:
            return
        after = rows[-1][0]


def row_values(conn: sqlite3.Connection, catalog: Catalog, key: Key) -> dict[str, Value | None]:
    """Every feature value of one picture; empty if it has no row."""
    sql = f"select * from {catalog.tables.sql(Part.FEATURES)} where id = ?"
    cursor = conn.execute(sql, [key])
    names = [column[0] for column in cursor.description]
    return next((dict(zip(names, row, strict=True)) for row in cursor.fetchall()), {})


def length_counts(conn: sqlite3.Connection, catalog: Catalog, column: str) -> dict[int, int]:
    """For each length in bytes, how many of a column's values have it."""
    sql = (
        f"select length({quote(column)}), count(*) from"
        f" {catalog.tables.sql(Part.FEATURES)} where {quote(column)} is not null group by 1"
    )
    return dict(fetch(conn, sql))


def labels(conn: sqlite3.Connection, catalog: Catalog, column: str) -> dict[Key, str]:
    """The text of a column of the described table, for each picture where it is not NULL."""
    column = find_column(conn, catalog.tables, column)
    sql = (
        f"select f.id, cast(t.{quote(column)} as text) from {catalog.tables.sql(Part.FEATURES)} f"
        f" cross join {catalog.tables.sql()} t on {catalog.join_sql('t', 'f.id')}"
        f" where t.{quote(column)} is not null order by f.id"
    )
    return dict(fetch(conn, sql))
