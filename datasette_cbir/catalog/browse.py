"""Pages of a catalog in a fixed order. A late page costs no more than the first."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..features.methods import Key
from .names import SORT_DATE, SORT_HUE, Part, quote
from .record import Catalog, fetch
from .rows import Filter

Position = tuple[Any, Key]  # The sort value and key of the row that a page ends with.

ORDERS = {
    "id": "Catalog order",
    "-taken_at": "Newest first",
    "taken_at": "Oldest first",
    "hue": "By hue",
}
# Under this share of the catalog, listing a filter's rows beats trying rows until enough pass.
RARE_SHARE = 0.01


@dataclass(frozen=True)
class Page:
    """The keys of one page, and where the next starts, if there is one."""

    keys: list[Key]
    end: Position | None


def count_passing(conn: sqlite3.Connection, catalog: Catalog, filter: Filter) -> int:
    """How many pictures pass a filter. In a user's table, not every row has one."""
    table = quote(catalog.name)
    sql = f"select count(*) from {table} where {filter.where}"
    if catalog.column is not None:
        sql += (
            f" and {catalog.key_sql(table)} in (select id from {catalog.tables.sql(Part.FEATURES)})"
        )
    return fetch(conn, sql, filter.parameters)[0][0]


def _stretches(order: str, value: str, after: Position | None) -> Iterator[tuple[str, str]]:
    """The conditions and sorts, each one range of an index, that together list what is left."""
    beyond, direction = ("<", "desc") if order.startswith("-") else (">", "")
    by_key, by_value = f"cbir_page.id {direction}", f"{value} {direction}, cbir_page.id {direction}"
    if order == "id":
        yield "1" if after is None else "cbir_page.id > :cbir_key", by_key
        return
    if after is not None:
        yield f"{value} = :cbir_value and cbir_page.id {beyond} :cbir_key", by_key
    if order != "taken_at":
        yield "1" if after is None else f"{value} {beyond} :cbir_value", by_value
    elif after is None or after[0] != "":  # Undated pictures come last.
        yield f"{value} > " + ("''" if after is None else ":cbir_value"), by_value
        yield f"{value} = ''", by_key


def _passes(catalog: Catalog, filter: Filter | None, share: float) -> str:
    table = quote(catalog.name)
    if filter is None:
        return "1"
    if share < RARE_SHARE:
        return (
            f"cbir_page.id in (select {catalog.key_sql(table)} from {table} where {filter.where})"
        )
    same_row = catalog.join_sql(table, "cbir_page.id")
    return f"exists (select 1 from {table} where {same_row} and {filter.where})"


def browse(
    conn: sqlite3.Connection,
    catalog: Catalog,
    order: str,
    size: int,
    after: Position | None = None,
    filter: Filter | None = None,
    share: float = 1.0,
) -> Page:
    """One page in one of `ORDERS`. `share` is about how much of the catalog the filter passes."""
    if order.endswith("taken_at"):
        source, value = catalog.facts, SORT_DATE.format("cbir_page.")
    else:
        source = catalog.tables.sql(Part.FEATURES)
        value = SORT_HUE.format("cbir_page.") if order == "hue" else "cbir_page.id"
    parameters = dict(filter.parameters if filter else {})
    parameters["cbir_value"], parameters["cbir_key"] = after or (None, None)
    rows: list[Position] = []
    for condition, sort in _stretches(order, value, after):
        sql = (
            f"select {value}, cbir_page.id from {source} cbir_page"
            f" where {condition} and {_passes(catalog, filter, share)}"
            f" order by {sort} limit {size + 1 - len(rows)}"
        )
        rows += fetch(conn, sql, parameters)
    return Page([key for _, key in rows[:size]], rows[size - 1] if len(rows) > size else None)
