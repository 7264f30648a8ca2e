"""Which features a catalog holds, and which of its rows have yet to get them.

Whenever the features change, the catalog's generation goes up. Each row notes the generation
in which it was described, so it lacks just those features that came in a later one.
"""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..errors import CbirError
from ..features.base import Feature
from .database import transaction
from .names import SORT_HUE, Part, quote
from .record import Catalog, StoredFeature, column_names, fetch, open_catalog
from .residue import note_residue
from .schema import POSITION, index_sql, read_info, write_info

SQL_TYPES = {bytes: "blob", str: "text", int: "integer", float: "real"}
ROWS_PER_COMMIT = 2000
GPS = "--gps"
"""Positions have an entry in the ledger too, under a name that no feature has."""


@dataclass(frozen=True)
class Ledger:
    """The catalog's generation, and the one in which each feature came."""

    generation: int
    since: Mapping[str, int]

    @property
    def required(self) -> int:
        """Rows of an earlier generation lack something."""
        return max(self.since.values(), default=0)

    def lacking(self, generation: int | None) -> frozenset[str]:
        """The features that a row of some generation lacks: all, if it has none."""
        return frozenset(name for name, since in self.since.items() if since > (generation or 0))


def set_features(
    conn: sqlite3.Connection,
    catalog: Catalog,
    features: Sequence[Feature],
    models: Mapping[str, str],
    gps: bool,
) -> tuple[Catalog, Ledger]:
    """Make the catalog hold these features, and erase values that any others made."""
    tables = catalog.tables
    generation, entries = read_info(conn, tables, "generation"), read_info(conn, tables, "ledger")
    wanted = {f.name: StoredFeature(f.version, models.get(f.name)) for f in features}
    columns: dict[str, list[str]] = {f.name: list(f.columns) for f in features}
    columns |= {GPS: []} if gps else {}
    stale = [
        name
        for name, entry in entries.items()
        if entry["since"] is None
        or columns.get(name) != entry["columns"]
        or wanted.get(name) != catalog.features.get(name)
    ]
    if stale or columns.keys() != entries.keys():
        if gps and not catalog.gps:
            _refuse_own_positions(conn, catalog)
        _retire(conn, catalog, entries, stale)
        generation += 1
        entries = {
            name: {"since": entries.get(name, {}).get("since") or generation, "columns": names}
            for name, names in columns.items()
        }
        stored = {name: asdict(feature) for name, feature in wanted.items()}
        with transaction(conn):
            _add_columns(conn, catalog, features, gps)
            write_info(
                conn, tables, features=stored, gps=gps, generation=generation, ledger=entries
            )
    since = {name: entry["since"] for name, entry in entries.items()}
    return open_catalog(conn, catalog.name), Ledger(generation, since)


def set_decoders(conn: sqlite3.Connection, catalog: Catalog, decoders: str) -> None:
    """Record the versions that read pictures. Others may manage what the last ones could not."""
    if read_info(conn, catalog.tables, "decoders") != decoders:
        with transaction(conn):
            conn.execute(f"update {catalog.tables.sql(Part.FAILURES)} set stamp = null")
            write_info(conn, catalog.tables, decoders=decoders)


def _retire(
    conn: sqlite3.Connection, catalog: Catalog, entries: dict[str, Any], stale: list[str]
) -> None:
    """Erase old values before new ones are announced, so that the two never meet.

    Their entries are marked first: if this is cut short, they stay stale whatever is asked next.
    """
    for name in stale:
        entries[name]["since"] = None
    write_info(conn, catalog.tables, ledger=entries)
    columns = [column for name in stale for column in entries[name]["columns"]]
    if columns:
        _erase(conn, catalog, f"update {catalog.tables.sql(Part.FEATURES)} set {_nulls(columns)}")
    if "palette" in columns:
        _erase(conn, catalog, f"delete from {catalog.tables.sql(Part.PALETTE)}")
    if GPS in stale:
        note_residue(conn, catalog.tables)
        _erase(conn, catalog, f"update {catalog.facts} set {_nulls(POSITION)}")


def _nulls(columns: Iterable[str]) -> str:
    return ", ".join(f"{quote(column)} = null" for column in columns)


def _erase(conn: sqlite3.Connection, catalog: Catalog, statement: str) -> None:
    """Run a statement on every picture, a few at a time, so that readers get their turns."""
    select = f"select id from {catalog.tables.sql(Part.FILES)}"
    page = f"order by id limit {ROWS_PER_COMMIT}"
    keys = fetch(conn, f"{select} {page}")
    while keys:
        conn.execute(f"{statement} where id between ? and ?", keys[0] + keys[-1])
        keys = fetch(conn, f"{select} where id > ? {page}", keys[-1])


def _facts_part(catalog: Catalog) -> Part | str:
    return "" if catalog.column is None else Part.FILES


def _refuse_own_positions(conn: sqlite3.Connection, catalog: Catalog) -> None:
    for name in column_names(conn, catalog.tables, _facts_part(catalog)):
        filled = f"select 1 from {catalog.facts} where {quote(name)} is not null limit 1"
        if name.lower() in POSITION and fetch(conn, filled):
            raise CbirError(f"--gps would overwrite your own column {name}: rename it first")


def _add_columns(
    conn: sqlite3.Connection, catalog: Catalog, features: Sequence[Feature], gps: bool
) -> None:
    columns = {name: SQL_TYPES[kind] for f in features for name, kind in f.columns.items()}
    positions = dict.fromkeys(POSITION if gps else (), "real")
    for part, wanted in ((Part.FEATURES, columns), (_facts_part(catalog), positions)):
        present = {name.lower() for name in column_names(conn, catalog.tables, part)}
        for name, kind in wanted.items():
            if name not in present:
                conn.execute(f"alter table {catalog.tables.sql(part)} add {quote(name)} {kind}")
    if "hue" in columns:
        conn.execute(index_sql(catalog.tables.plain(Part.FEATURES), "hue", SORT_HUE.format("")))
