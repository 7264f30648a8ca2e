"""One page of a search, for any kind of query."""

import sqlite3
from dataclasses import dataclass, field
from typing import Any

from ..catalog.rows import filtered_keys, picture_rows
from ..features.color_search import ColorQuery
from ..features.methods import Method, Stage
from ..search.as_sql import Statement, as_sql
from ..search.cache import catalog_size
from ..search.cascade import STAGES
from ..search.engine import MAX_K, Query, available_methods, search
from ..search.queries import ByPicture, ByRow, ByText
from . import host
from .filters import Filtering
from .parameters import Parameters
from .tiles import Tile
from .visit import CatalogVisit
from .work import PICTURES, SEARCHES

PAGE_SIZE = 40
MAX_LIMIT = 1000
LIMIT_PARAMETERS = {f"_max_{name}": name for name in STAGES}


@dataclass
class Results:
    """Pictures to list, and what a page says about them."""

    tiles: list[Tile]
    next: Parameters | None = None
    count: int | None = None
    method: Method | None = None
    methods: list[Method] = field(default_factory=list)
    stages: tuple[Stage, ...] = ()
    sql: Statement | None = None
    sql_url: str | None = None
    limit_parameters = tuple(LIMIT_PARAMETERS)

    def as_json(self, visit: CatalogVisit) -> dict[str, Any]:
        optional = {
            "count": self.count,
            "method": self.method and self.method.name,
            "stages": [vars(stage) for stage in self.stages] or None,
            "sql": self.sql and self.sql.sql,
            "sql_url": self.sql_url,
        }
        return {
            "rows": [tile.as_json() for tile in self.tiles],
            "next": self.next and self.next.get("_next"),
            "next_url": self.next and visit.address(self.next),
        } | {name: value for name, value in optional.items() if value is not None}


def _cascade_options(parameters: Parameters) -> dict[str, float]:
    limits = {name: parameters.number(key, 0, MAX_LIMIT) for key, name in LIMIT_PARAMETERS.items()}
    return {name: limit for name, limit in limits.items() if limit is not None}


async def ranked(visit: CatalogVisit, query: Query, filtering: Filtering) -> Results:
    """The page of matches that a visit's parameters ask for."""
    catalog, parameters = visit.catalog, visit.parameters
    start = parameters.whole_number("_next", 0, 0, MAX_K - 1)
    k = min(start + parameters.size(PAGE_SIZE), MAX_K)
    by, options = parameters.get("_by"), _cascade_options(parameters)
    label = await visit.label_column()
    among = (
        await visit.read(lambda conn: filtered_keys(conn, catalog, filtering.filter))
        if filtering.filter
        else None
    )

    def run(conn: sqlite3.Connection) -> Results:
        matches = search(conn, catalog, query, by, k, among, options)
        scores = {match["id"]: match["score"] for match in matches.rows()[start:]}
        # A method that prunes does so to suit `k`, so a longer list need not continue this one.
        more = len(matches.ranking.keys) == k < MAX_K and not matches.ranking.stages
        if isinstance(query, ColorQuery):  # Rows with none of the colors are no answer.
            more = more and min(scores.values()) > 0
            scores = {key: score for key, score in scores.items() if score > 0 or visit.wants_json}
        rows = picture_rows(conn, catalog, list(scores), label)
        results = Results(
            [Tile(row, visit.urls, scores[row.key]) for row in rows],
            parameters.changed(_next=k) if more else None,
            method=matches.method,
            methods=list(available_methods(conn, catalog).values()),
            stages=matches.ranking.stages,
        )
        if isinstance(query, ByRow | ColorQuery):
            size = catalog_size(conn, catalog)
            results.sql = as_sql(
                catalog, query, matches, k, filtering.filter, size, label, bool(options)
            )
        return results

    results = await visit.work(run, PICTURES if isinstance(query, ByPicture | ByText) else SEARCHES)
    if results.sql and await host.can_run_sql(visit.datasette, visit.request.actor, visit.database):
        sql, values = results.sql.sql, results.sql.parameters
        results.sql_url = host.query_url(visit.datasette, visit.database, sql, values)
    return results
