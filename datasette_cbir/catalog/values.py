"""Reading feature values."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

from ..errors import CbirError, NotFound
from ..features.base import Value
from ..features.methods import Key, Keys
from .changes import Mark, current_mark
from .keys import key_array
from .names import Part, quote
from .record import Catalog, column_names, fetch

BUSY_SECONDS = 30


def _read_only_uri(path: str | Path) -> str:
    return f"{Path(path).absolute().as_uri()}?mode=ro"


def connect_read_only(path: str | Path) -> sqlite3.Connection:
    """A connection that can neither change the database nor create it."""
    if not Path(path).is_file():
        raise NotFound(f"There is no database at {path}")
    return sqlite3.connect(_read_only_uri(path), timeout=BUSY_SECONDS, uri=True)


def database_file(conn: sqlite3.Connection, catalog: Catalog) -> str:
    """The file that holds a catalog, or "" if it is in memory."""
    files = {schema: file for _, schema, file in fetch(conn, "pragma database_list")}
    return files[catalog.tables.schema] or ""


@contextmanager
def bulk_reader(
    conn: sqlite3.Connection, catalog: Catalog, mark: Mark
) -> Iterator[sqlite3.Connection]:
    """A connection for long reads, which a time limit on `conn` would interrupt.

    It is `conn` itself where no other sees the same rows: in memory, or inside a transaction.
    """
    file, schema = database_file(conn, catalog), catalog.tables.schema
    with ExitStack() as stack:
        reader = conn
        with suppress(sqlite3.OperationalError, NotFound):
            own = stack.enter_context(closing(connect_read_only(file)))
            own.execute("pragma busy_timeout = 200")  # `conn` may be what holds the lock.
            if schema != "main":
                own.execute(f"attach ? as {quote(schema)}", [_read_only_uri(file)])
            reader = own if current_mark(own, catalog.tables) == mark else conn
            own.execute(f"pragma busy_timeout = {BUSY_SECONDS * 1000}")
        yield reader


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


def cluster_counts(conn: sqlite3.Connection, catalog: Catalog, layer: str) -> dict[int, int]:
    """For each number of clusters, how many pictures have that many in a layer."""
    sql = (
        f"select (length({quote(layer)}) - 8) / 4, count(*) from"
        f" {catalog.tables.sql(Part.FEATURES)} where {quote(layer)} is not null group by 1"
    )
    return dict(fetch(conn, sql))


def labels(conn: sqlite3.Connection, catalog: Catalog, column: str) -> dict[Key, str]:
    """The text of a column of the described table, for each picture where it is not NULL."""
    if column not in (columns := column_names(conn, catalog.tables)):
        raise CbirError(
            f"{catalog.name} has no column {column!r}: choose from {', '.join(columns)}"
        )
    sql = (
        f"select f.id, cast(t.{quote(column)} as text) from {catalog.tables.sql(Part.FEATURES)} f"
        f" cross join {catalog.tables.sql()} t on {catalog.join_sql('t', 'f.id')}"
        f" where t.{quote(column)} is not null order by f.id"
    )
    return dict(fetch(conn, sql))
