"""The SQL that gives the same rows as a search, for people to run and change."""

import re
from dataclasses import dataclass
from typing import Any

from ..catalog.names import Part, quote
from ..catalog.record import Catalog
from ..catalog.rows import Filter, filtered_keys_sql
from ..features.color_search import ColorQuery
from ..features.methods import Stage
from .cascade import FILTERS, REFINEMENTS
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
) -> Statement:
    """Plain SQL where a catalog of `size` pictures is small enough, or else a call to the index."""
    method, stages = matches.method, matches.ranking.stages
    among = filtered_keys_sql(catalog, filter.where) if filter else None
    if isinstance(query, ColorQuery):
        ranked = _indexed("cbir_by_color", [catalog.name, str(query), k], among)
    elif method.name == "cascade" and stages and size <= MAX_CASCADE_ROWS:
        ranked = _cascade(catalog, query, stages, among)
    elif method.rank is None and size <= MAX_SCALAR_ROWS:
        score = method.measure.sql.format(
            a=f"f.{_name(method.column)}", b=f"q.{_name(method.column)}"
        )
        order = "score desc" if method.measure.higher_is_better else "score"
        ranked = (
            f"ranked as (\n  select f.id, {score} as score\n{_candidates(catalog, query, among)}"
            f"    and f.{_name(method.column)} is not null\n  order by {order}, f.id limit {k}\n)",
            f"ranked.{order}, ranked.id",
        )
    else:
        ranked = _indexed("cbir_similar", [catalog.name, query.key, k, method.name], among)
    shown = label or ("path" if catalog.column is None else None)
    columns = "ranked.id, ranked.score, p.thumbnail" + (f", t.{_name(shown)}" if shown else "")
    sql = (
        f"with {ranked[0]}\n"
        f"select {columns}\nfrom ranked\n"
        f"cross join {_name(catalog.name)} t on {catalog.join_sql('t', 'ranked.id')}\n"
        f"left join {_name(catalog.name + Part.THUMBNAILS)} p on p.id = ranked.id\n"
        f"order by {ranked[1]}"
    )
    return Statement(sql, dict(filter.parameters) if filter else {})


def _indexed(function: str, arguments: list[Any], among: str | None) -> tuple[str, str]:
    listed = ", ".join(map(_literal, arguments)) + (f", (\n    {among}\n  )" if among else "")
    return (
        "ranked as (\n"
        "  select key as rank, json_extract(value, '$.id') as id,"
        " json_extract(value, '$.score') as score\n"
        f"  from json_each({function}({listed}))\n)",
        "ranked.rank",
    )


def _candidates(catalog: Catalog, query: ByRow, among: str | None) -> str:
    features = _name(catalog.name + Part.FEATURES)
    return (
        f"  from {features} q cross join {features} f\n"
        f"  where q.id = {_literal(query.key)} and f.id != q.id\n"
    ) + (f"    and f.id in (select value from json_each(({among})))\n" if among else "")


def _cascade(
    catalog: Catalog, query: ByRow, stages: tuple[Stage, ...], among: str | None
) -> tuple[str, str]:
    limits = {stage.name: stage.limit for stage in stages if stage.limit is not None}
    features = _name(catalog.name + Part.FEATURES)

    def score(sql: str, column: str) -> str:
        return sql.format(a=f"f.{column}", b=f"q.{column}")

    def joined(previous: str) -> str:
        return (
            f"  from {previous} c cross join {features} f on f.id = c.id\n"
            f"  cross join {features} q on q.id = {_literal(query.key)}\n"
        )

    conditions = "".join(
        f"    and {score(measure.sql, column)} <= {limits[column]!r}\n"
        for column, measure in FILTERS.items()
        if column in limits
    )
    steps = [
        "filtered as (\n  select f.id, 0 as estimate\n"
        f"{_candidates(catalog, query, among)}    and f.layer1 is not null\n{conditions})"
    ]
    previous = "filtered"
    for name, (column, measure, weight, _) in REFINEMENTS.items():
        steps.append(
            f"by_{name} as (\n"
            f"  select f.id, c.estimate + {weight} * {score(measure.sql, column)} as estimate\n"
            f"{joined(previous)}  order by 2, 1 limit {limits[name]}\n)"
        )
        previous = f"by_{name}"
    steps.append(
        "ranked as (\n  select f.id, layer_distance(f.layer1, q.layer1) as score\n"
        f"{joined(previous)}  order by 2, 1 limit {limits['layer1']}\n)"
    )
    return ",\n".join(steps), "ranked.score, ranked.id"
