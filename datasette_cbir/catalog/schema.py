"""A catalog's tables."""

import json
import secrets
import sqlite3
from typing import Any

from .changes import log_schema
from .database import transaction
from .names import SORT_DATE, Part, Tables, quote
from .record import FORMAT, Catalog, fetch, open_catalog
from .target import Target

FACTS = {
    "width": "integer",
    "height": "integer",
    "taken_at": "text",
    "camera_make": "text",
    "camera_model": "text",
    "bytes": "integer",
    "format": "text",
}
POSITION = ("latitude", "longitude")


def create_catalog(conn: sqlite3.Connection, target: Target) -> Catalog:
    """Make a catalog with no features and no pictures."""
    tables, folders = target.tables, target.column is None
    statements = _images_schema(tables.name) if folders else []
    with transaction(conn):
        for statement in statements + _side_schema(tables, folders, target.integer_keys):
            conn.execute(statement)
        write_info(
            conn,
            tables,
            format=FORMAT,
            token=secrets.token_hex(16),
            column=target.column,
            key_columns=target.key_columns,
            integer_keys=target.integer_keys,
            gps=False,
            features={},
            generation=0,
            ledger={},
        )
    return open_catalog(conn, tables.name)


def read_info(conn: sqlite3.Connection, tables: Tables, key: str) -> Any:
    """One value of `T_cbir_info`, or None."""
    rows = fetch(conn, f"select value from {tables.sql(Part.INFO)} where key = ?", [key])
    return json.loads(rows[0][0]) if rows else None


def write_info(conn: sqlite3.Connection, tables: Tables, **values: Any) -> None:
    """Set values of `T_cbir_info`."""
    conn.executemany(
        f"insert into {tables.sql(Part.INFO)} values (?, ?)"
        " on conflict (key) do update set value = excluded.value",
        [(key, json.dumps(value)) for key, value in values.items()],
    )


def index_sql(table: str, label: str, expression: str, kind: str = "index") -> str:
    """The statement that makes an index on one of our tables."""
    name = quote(f"{table}_by_{label}")
    return f"create {kind} if not exists {name} on {quote(table)} ({expression})"


def _images_schema(name: str) -> list[str]:
    return [
        _table_sql(
            name,
            "id integer primary key autoincrement",
            "source text not null",
            "path text not null",
            "folder text not null",
            *_fact_columns(),
        ),
        index_sql(name, "path", "source, path", "unique index"),
        index_sql(name, "folder", "folder"),
    ]


def _side_schema(tables: Tables, folders: bool, integer_keys: bool) -> list[str]:
    name = tables.name
    kind = "integer" if integer_keys else "text"
    link = f" references {quote(name)} (id) on delete cascade" if folders else ""
    key = f"id {kind} primary key{link}"
    return [
        _table_sql(name + Part.INFO, "key text primary key", "value text"),
        _table_sql(name + Part.FEATURES, key),
        _table_sql(name + Part.THUMBNAILS, key, "thumbnail blob"),
        _table_sql(
            name + Part.PALETTE,
            f"id {kind}{link}",
            "rank integer",
            "color text",
            "name text",
            "share real",
            "background integer",
            "primary key (id, rank)",
        )
        + " without rowid",
        _table_sql(
            name + Part.FILES,
            key,
            "digest blob",
            "cell blob",
            "stamp integer",
            "generation integer",
            *([] if folders else _fact_columns()),
        ),
        _table_sql(
            name + Part.FAILURES,
            "path text not null",
            "error text not null",
            "source text not null",
            "stamp integer",
            "extra text",
            "primary key (source, path)",
        ),
        _table_sql(name + Part.SOURCES, "name text primary key", "location blob"),
        index_sql(name if folders else name + Part.FILES, "date", SORT_DATE.format("")),
        *log_schema(tables),
    ]


def _fact_columns() -> list[str]:
    return [f"{name} {kind}" for name, kind in FACTS.items()]


def _table_sql(name: str, *columns: str) -> str:
    return f"create table {quote(name)} (\n  " + ",\n  ".join(columns) + "\n)"
