"""The SQL that gives the same rows as a search, for people to run and change."""

import re
from dataclasses import dataclass
from typing import Any

from ..catalog.names import Part, quote
from ..catalog.record import Catalog
from ..catalog.rows import Filter, filtered_keys_sql
from ..features.base import Measure
from ..features.color_search import ColorQuery
from .cascade import STAGES, cascade
from .engine import Matches
from .queries import ByRow

# A function call a row takes up to a tenth of a second over this many, well within the limit.
MAX_SCALAR_ROWS = 20_000
MAX_CASCADE_ROWS = 10_000
SAFE_NAME = re.compile(r"[a-z]+[_\d]\w*|images|average|dominant|look|path|title|name")


@dataclass(frozen=True)
class Statement:
    """SQL with named parameters."""

    sql: str
    parameters: dict[str, Any]


def _name(name: str) -> str:
    """Quoted, unless it is plainly no keyword."""
    return (
        name
        if SAFE_NAME.fullmatch(name) and not name.lower().startswith("current_")
        else quote(name)
    )


def _literal(value: str | float) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def as_sql(
    catalog: Catalog,
    query: ByRow | ColorQuery,
    matches: Matches,
    k: int,
    filter: Filter | None,
    size: int,
    label: str | None,
    tuned: bool = False,
) -> Statement | None:
    """Plain SQL where a catalog of `size` pictures is small enough, or else a call to the index.

    None where that call would differ, since it takes no options and the search was `tuned`.
    """
    method, order = matches.method, "ranked.rank"
    among = filtered_keys_sql(catalog, filter.where) if filter else None
    most = MAX_CASCADE_ROWS if method.rank is cascade else 0 if method.rank else MAX_SCALAR_ROWS
    if isinstance(query, ColorQuery):
        ranked = _indexed("cbir_by_color", [catalog.name, str(query), k], among)
    elif size > most:
        if tuned and matches.ranking.stages:
            return None
        ranked = _indexed("cbir_similar", [catalog.name, query.key, k, method.name], among)
    else:
        direction = " desc" if method.measure.higher_is_better else ""
        ranked = (
            _scanned(catalog, query, matches, among)
            + f"  order by score{direction}, f.id limit {k}"
        )
        order = f"ranked.score{direction}, ranked.id"
    shown = label or ("path" if catalog.column is None else None)
    columns = "ranked.id, ranked.score, p.thumbnail" + (f", t.{_name(shown)}" if shown else "")
    sql = (
        f"with ranked as (\n{ranked}\n)\n"
        f"select {columns}\nfrom ranked\n"
        f"cross join {_name(catalog.name)} t on {catalog.join_sql('t', 'ranked.id')}\n"
        f"left join {_name(catalog.tables.plain(Part.THUMBNAILS))} p on p.id = ranked.id\n"
        f"order by {order}"
    )
    return Statement(sql, dict(filter.parameters) if filter else {})


def _indexed(function: str, arguments: list[Any], among: str | None) -> str:
    listed = ", ".join(map(_literal, arguments)) + (f", (\n    {among}\n  )" if among else "")
    return (
        "  select key as rank, json_extract(value, '$.id') as id,"
        " json_extract(value, '$.score') as score\n"
        f"  from json_each({function}({listed}))"
    )


def _score(column: str, measure: Measure[Any]) -> str:
    return measure.sql.format(a=f"f.{_name(column)}", b=f"q.{_name(column)}")


def _scanned(catalog: Catalog, query: ByRow, matches: Matches, among: str | None) -> str:
    """A function call a row. Each stage of a cascade is a condition, tested in its turn."""
    method, features = matches.method, _name(catalog.tables.plain(Part.FEATURES))
    conditions = [
        f"q.id = {_literal(query.key)} and f.id != q.id",
        f"q.{_name(method.column)} is not null and f.{_name(method.column)} is not null",
        *([f"f.id in (select value from json_each(({among})))"] if among else []),
        *(
            f"{_score(*STAGES[stage.name])} <= {stage.limit!r}"
            for stage in matches.ranking.stages
            if stage.limit is not None
        ),
    ]
    return (
        f"  select f.id, {_score(method.column, method.measure)} as score\n"
        f"  from {features} q cross join {features} f\n"
        "  where " + "\n    and ".join(conditions) + "\n"
    )
