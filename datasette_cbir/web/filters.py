"""Datasette's own table filters and full-text search, applied to our pages."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from datasette import Forbidden, Request
from datasette.filters import Filters
from datasette.plugins import pm
from datasette.utils import await_me_maybe, filters_should_redirect

from ..catalog.keys import INTEGERS
from ..catalog.record import column_names
from ..catalog.rows import Filter
from ..errors import CbirError
from . import host
from .parameters import Parameters, is_column_filter
from .visit import CatalogVisit

HOOK_PREFIXES = ("_search", "_where", "_through", "_m2m.", "_ref.")
LOOKUPS = {key: (words, no_value) for key, words, no_value in Filters([]).lookups()}
OFFERED_LOOKUPS = ("contains", "exact", "not", "startswith", "gte", "lte", "notblank")


@dataclass(frozen=True)
class Filtering:
    """A request's filters, as SQL and as the filter form shows them."""

    filter: Filter | None
    parameters: Parameters
    """Only those that filter, to carry over to other pages."""
    chips: list[tuple[str, Parameters]]
    """Each filter in words, and the request's parameters without it."""
    columns: list[str]
    searchable: bool
    lookups = tuple((key, LOOKUPS[key][0]) for key in OFFERED_LOOKUPS)


def is_filter(name: str) -> bool:
    return is_column_filter(name) or name.startswith(HOOK_PREFIXES)


def with_new_filter(parameters: Parameters) -> Parameters:
    """The parameters with the filter form's three fields turned into one filter."""
    return parameters.changed(**dict(filters_should_redirect(dict(parameters.pairs))))


def _column_filters(parameters: Parameters, columns: list[str]) -> Any:
    pairs = [
        p
        for p in parameters.pairs
        if is_column_filter(p[0]) and not p[0].startswith(("_m2m.", "_ref."))
    ]
    filters = Filters(sorted(pairs))
    for column, lookup, _ in filters.selections():
        if column not in (*columns, "rowid"):
            raise CbirError(f"There is no column {column[:40]!r} to filter by")
        if lookup not in LOOKUPS:
            raise CbirError(f"There is no filter named {lookup[:40]!r}")
    return filters


async def _conditions(visit: CatalogVisit, filters: Any) -> tuple[list[str], dict[str, Any]]:
    # Renamed, since `_through` numbers its own parameters from p0 too.
    clauses, numbered = await host.where_clauses(
        visit.datasette, visit.database, visit.catalog.name, filters
    )
    clauses = [re.sub(r":p(\d+)\b", r":value\1", clause) for clause in clauses]
    values = {f"value{name[1:]}": value for name, value in numbered.items()}
    # An upload's parameters came in its form. A visitor may not pick another table's text index.
    pairs = visit.parameters.without("_fts_table", "_fts_pk").pairs
    scope = visit.request.scope | {"query_string": urlencode(pairs).encode()}
    for result in pm.hook.filters_from_request(
        request=Request(scope, visit.request.receive),
        database=visit.database,
        table=visit.catalog.name,
        datasette=visit.datasette,
    ):
        if extra := await await_me_maybe(result):
            clauses += extra.where_clauses
            values |= extra.params
    for value in values.values():
        if isinstance(value, int) and value not in INTEGERS:
            raise ValueError("a number is too large")
        str(value).encode()  # A JSON list can hold half a character, which SQLite cannot take.
    return clauses, values


def _words(name: str, value: str) -> str:
    if name.startswith("_") and not name.count("__"):
        return f"text matches {value}" if name == "_search" else f"{name[1:]} {value}"
    return Filters([(name, value)]).human_description_en().removeprefix("where ")


async def read_filters(visit: CatalogVisit) -> Filtering:
    """The filters in a visit's parameters."""
    given = visit.parameters
    columns = await visit.read(lambda conn: column_names(conn, visit.catalog.tables))
    pairs = tuple(pair for pair in given.pairs if is_filter(pair[0]))
    try:
        clauses, values = await _conditions(visit, _column_filters(given, columns))
        others = [
            Parameters(tuple(p for p in given.first_page().pairs if p != pair)) for pair in pairs
        ]
        chips = [(_words(*pair), rest) for pair, rest in zip(pairs, others, strict=True)]
    except (CbirError, Forbidden):
        raise
    except Exception as error:  # Datasette's filters raise whatever a bad value leads to.
        if getattr(error, "status", None) == 403:
            raise Forbidden("execute-sql") from None
        raise CbirError(f"Could not read the filters: {getattr(error, 'message', error)}") from None
    where = " and ".join(f"({clause})" for clause in clauses)
    searchable = not visit.wants_json and bool(await visit.db.fts_table(visit.catalog.name))
    return Filtering(
        Filter(where, values) if where else None, Parameters(pairs), chips, columns, searchable
    )
