"""Finding catalogs in a database, and what each records about itself."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import CbirError, NotFound
from .names import DEFAULT_TABLE, Part, Tables, quote, same_name

FORMAT = 1
DIGEST_BYTES = 16


@dataclass(frozen=True)
class StoredFeature:
    """Which version of a feature, and which model, made a catalog's values."""

    version: int
    model: str | None = None


@dataclass(frozen=True)
class Catalog:
    """What `T_cbir_info` says, a JSON value for each key."""

    tables: Tables
    token: str
    """Random. It tells catalogs apart, and salts the hashes of locations."""
    column: str | None
    """The column of a user's table that is described; None for a catalog of folders."""
    key_columns: tuple[str, ...]
    """`("rowid",)` where the table declares no key."""
    integer_keys: bool
    """Whether keys are integers. Otherwise they are text, a JSON array if compound."""
    gps: bool
    features: Mapping[str, StoredFeature]

    @property
    def name(self) -> str:
        return self.tables.name

    @property
    def facts(self) -> str:
        """The table, in SQL, that has `id`, `width`, `height` and `taken_at`."""
        return self.tables.sql("" if self.column is None else Part.FILES)

    def key_sql(self, alias: str) -> str:
        """SQL for the key of the row `alias` of the described table, as side tables store it."""
        columns = [f"{alias}.{quote(name)}" for name in self.key_columns]
        if len(columns) > 1:
            return f"json_array({', '.join(columns)})"
        return columns[0] if self.integer_keys else f"cast({columns[0]} as text)"

    def join_sql(self, alias: str, key: str) -> str:
        """SQL that finds the row `alias` from the expression `key`, by the table's own index."""
        columns = [f"{alias}.{quote(name)}" for name in self.key_columns]
        if len(columns) > 1:
            return " and ".join(
                f"{column} is json_extract({key}, '$[{i}]')" for i, column in enumerate(columns)
            )
        if self.integer_keys:
            return f"{columns[0]} = {key}"
        # A column with no declared type can hold numbers beside text.
        return f"{columns[0]} in ({key}, {key} + 0) and {self.key_sql(alias)} = {key}"


def digest(value: bytes | str | float) -> bytes:
    """A short hash of a file's bytes, or of a cell of a user's table."""
    data = value if isinstance(value, bytes) else str(value).encode()
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def fetch(conn: sqlite3.Connection, sql: str, parameters: Any = ()) -> list[Any]:
    """All rows of a query, as plain tuples whatever the connection's row factory."""
    cursor = conn.cursor()
    cursor.row_factory = None
    return cursor.execute(sql, parameters).fetchall()


def column_names(conn: sqlite3.Connection, tables: Tables, part: Part | str = "") -> list[str]:
    """The columns of one of a catalog's tables, generated ones included."""
    rows = fetch(conn, f"pragma {quote(tables.schema)}.table_xinfo({quote(tables.plain(part))})")
    return [row[1] for row in rows]


def find_column(conn: sqlite3.Connection, tables: Tables, wanted: str) -> str:
    """A column of the described table, by the name that it was declared with."""
    columns = column_names(conn, tables)
    if found := same_name(columns, wanted):
        return found
    raise NotFound(
        f"The table {tables.name} has no column {wanted!r}: choose from {', '.join(columns)}"
    )


def catalog_names(conn: sqlite3.Connection, schema: str = "main") -> list[str]:
    """The tables that have a catalog, whatever its format."""
    sql = f"select name from {quote(schema)}.sqlite_master where type = 'table' and name glob ?"
    names = {name for (name,) in fetch(conn, sql, [f"*{Part.FEATURES}*"])}
    stems = (name.removesuffix(Part.INFO) for name in names if name.endswith(Part.INFO))
    return sorted(stem for stem in stems if stem + Part.FEATURES in names)


def open_catalog(conn: sqlite3.Connection, table: str | None = None) -> Catalog:
    """The catalog over `table` or `schema.table`; by default `images`, or the only one."""
    tables = _locate(conn, table)
    rows = fetch(conn, f"select key, value from {tables.sql(Part.INFO)}")
    try:
        info = {key: json.loads(value) for key, value in rows}
        if info["format"] > FORMAT:
            raise CbirError(
                f"The catalog {tables.name} has format {info['format']}, and this datasette-cbir"
                f" reads up to format {FORMAT}: upgrade datasette-cbir"
            )
        return Catalog(
            tables,
            info["token"],
            info["column"],
            tuple(info["key_columns"]),
            info["integer_keys"],
            info["gps"],
            {name: StoredFeature(**stored) for name, stored in info["features"].items()},
        )
    except (KeyError, TypeError, ValueError):
        raise CbirError(f"The table {tables.name}{Part.INFO} is damaged") from None


def _locate(conn: sqlite3.Connection, table: str | None) -> Tables:
    names = catalog_names(conn)
    if table is None:
        if len(names) == 1 or DEFAULT_TABLE in names:
            return Tables(names[0] if len(names) == 1 else DEFAULT_TABLE)
        if names:
            raise CbirError(f"Choose a catalog with --table: {', '.join(names)}")
        raise NotFound("This database has no catalog: make one with `datasette cbir ingest`")
    if found := same_name(names, table):
        return Tables(found)
    for _, schema, _ in fetch(conn, "pragma database_list"):
        if table.startswith(f"{schema}."):
            rest = table.removeprefix(f"{schema}.")
            if found := same_name(catalog_names(conn, schema), rest):
                return Tables(found, schema)
    raise NotFound(f"No catalog describes a table named {table[:80]!r}")
