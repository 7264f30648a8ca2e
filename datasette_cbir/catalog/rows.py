"""Reading pictures as people see them: a label, a size, a thumbnail."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..features.methods import Key, Keys
from .keys import parse_keys
from .names import Part, quote
from .record import Catalog, column_names, digest, fetch

LABEL_COLUMNS = ("title", "name", "label", "caption")
LABEL_LENGTH = 300


@dataclass(frozen=True)
class Filter:
    """An SQL condition on the described table, with its named parameters."""

    where: str
    parameters: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class PictureRow:
    """What a list of pictures shows of each."""

    key: Key
    label: str
    source: str | None
    path: str | None
    """Under the folder `source`; for a user's table, the cell, if it is text."""
    width: int | None
    height: int | None
    file_size: int | None
    taken_at: str | None
    camera: str | None
    version: str
    """Changes with the picture, so that a thumbnail's address can be cached for good."""
    palette: bytes | None

    @property
    def location(self) -> str:
        """The file, where there is one; else the label."""
        return f"{self.source}/{self.path}" if self.source else self.label

    def facts(self) -> dict[str, Any]:
        """What JSON output says of the picture."""
        names = ("label", "source", "path", "width", "height", "taken_at")
        return {"id": self.key, **{n: getattr(self, n) for n in names}, "bytes": self.file_size}


def _listed(catalog: Catalog, *parts: tuple[Part, str]) -> str:
    """A `from` clause for the keys in a JSON parameter: `t`, and side tables under aliases."""
    sides = (
        f" cross join {catalog.tables.sql(p)} {name} on {name}.id = listed.value"
        for p, name in parts
    )
    described = f" cross join {catalog.tables.sql()} t on {catalog.join_sql('t', 'listed.value')}"
    return "json_each(?) listed" + "".join(sides) + described


def current_keys(conn: sqlite3.Connection, catalog: Catalog, keys: Sequence[Key]) -> set[Key]:
    """The keys whose row still exists, and still holds the picture that was described."""
    listed = [json.dumps(keys)]
    if catalog.column is None:
        return {key for (key,) in fetch(conn, f"select t.id from {_listed(catalog)}", listed)}
    sql = f"select file.id, t.{quote(catalog.column)}, file.cell from "
    rows = conn.execute(sql + _listed(catalog, (Part.FILES, "file")), listed)
    # One row at a time, since each cell may be a large BLOB.
    return {key for key, cell, described in rows if cell is not None and digest(cell) == described}


def default_label(conn: sqlite3.Connection, catalog: Catalog) -> str | None:
    """The column that names a picture, when nobody has said which."""
    columns = {name.lower(): name for name in column_names(conn, catalog.tables)}
    return next((columns[name] for name in LABEL_COLUMNS if name in columns), None)


def picture_rows(
    conn: sqlite3.Connection, catalog: Catalog, keys: Sequence[Key], label: str | None = None
) -> list[PictureRow]:
    """The rows for some keys, in the same order."""
    label = label or default_label(conn, catalog)
    text = (
        f"nullif(substr(cast(t.{quote(label)} as text), 1, {LABEL_LENGTH}), '')"
        if label
        else "null"
    )
    if catalog.column is None:
        facts, place = "t", "t.source, t.path"
    else:
        cell = f"t.{quote(catalog.column)}"
        facts, place = "file", f"null, case typeof({cell}) when 'text' then {cell} end"
    sql = (
        f"select f.id, {text}, {place}, {facts}.width, {facts}.height, {facts}.bytes,"
        f" {facts}.taken_at, coalesce({facts}.camera_model, {facts}.camera_make),"
        f" lower(hex(substr(file.digest, 1, 6))), f.palette"
        f" from {_listed(catalog, (Part.FEATURES, 'f'))}"
        f" left join {catalog.tables.sql(Part.FILES)} file on file.id = f.id order by listed.key"
    )
    return [
        PictureRow(key, name or _unlabeled(catalog, key, path), source, path, *rest)
        for key, name, source, path, *rest in fetch(conn, sql, [json.dumps(keys)])
    ]


def current_rows(
    conn: sqlite3.Connection, catalog: Catalog, keys: Sequence[Key], label: str | None = None
) -> list[PictureRow]:
    """`picture_rows`, for those of the keys that are current."""
    current = current_keys(conn, catalog, keys)
    return picture_rows(conn, catalog, [key for key in keys if key in current], label)


def _unlabeled(catalog: Catalog, key: Key, path: str | None) -> str:
    return path if path and catalog.column is None else f"{catalog.name} {key}"


def thumbnail_of(conn: sqlite3.Connection, catalog: Catalog, key: Key) -> bytes | None:
    """A picture's thumbnail, unless its row has changed since."""
    if not current_keys(conn, catalog, [key]):
        return None
    sql = f"select thumbnail from {catalog.tables.sql(Part.THUMBNAILS)} where id = ?"
    return next((row[0] for row in fetch(conn, sql, [key])), None)


def key_of_row(conn: sqlite3.Connection, catalog: Catalog, parts: Sequence[Any]) -> Key | None:
    """The stored key of the row that has these values in its key columns."""
    match = " and ".join(f"t.{quote(name)} is ?" for name in catalog.key_columns)
    sql = f"select {catalog.key_sql('t')} from {catalog.tables.sql()} t where {match}"
    return next((row[0] for row in fetch(conn, sql, parts)), None)


def filtered_keys_sql(catalog: Catalog, where: str) -> str:
    """A query for a JSON array of the keys of the rows that pass a filter."""
    table = quote(catalog.name)
    return f"select json_group_array({catalog.key_sql(table)}) from {table} where {where}"


def filtered_keys(conn: sqlite3.Connection, catalog: Catalog, filter: Filter | None) -> Keys | None:
    """The keys of the rows that pass a filter; None, for all, if there is no filter."""
    if filter is None:
        return None
    sql = filtered_keys_sql(catalog, f"({filter.where}\n)")
    return parse_keys(catalog, fetch(conn, sql, filter.parameters)[0][0])


def count_rows(conn: sqlite3.Connection, catalog: Catalog, part: Part) -> int:
    """How many rows a side table has."""
    return fetch(conn, f"select count(*) from {catalog.tables.sql(part)}")[0][0]
