"""The one way from a question to ranked rows."""

import logging
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from .. import plugins
from ..catalog.keys import key_array, no_such_picture
from ..catalog.record import Catalog
from ..catalog.rows import current_keys
from ..catalog.values import feature_columns, row_values
from ..errors import CbirError
from ..features.base import Measure, Value, Values
from ..features.blobs import read_header
from ..features.color_search import COLOR_MATCH, ColorQuery
from ..features.methods import NO_MATCHES, Index, Keys, Method, Ranking
from .cache import column_index
from .index import ColumnIndex
from .queries import ByPicture, ByRow, ByText, ByValue

Query = ByRow | ByPicture | ByValue | ByText | ColorQuery

DEFAULT_METHOD = "best"
BY_COLOR = Method("color", "palette", COLOR_MATCH, "share of the colors")
MAX_K = 10_000
# How far past `k` a search looks for rows that have not changed since they were described.
MAX_STALE_ROWS = 2000


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("datasette_cbir").warning("%s", message)


@dataclass(frozen=True)
class Matches:
    """A ranking, and the method that made it."""

    method: Method
    ranking: Ranking

    def rows(self) -> list[dict[str, Any]]:
        """`{"id", "score"}` for each match, best first."""
        pairs = zip(self.ranking.keys.tolist(), self.ranking.scores.tolist(), strict=True)
        return [{"id": key, "score": score} for key, score in pairs]


@dataclass(frozen=True)
class CatalogSearch:
    """A `Search` of a catalog in SQLite."""

    conn: sqlite3.Connection
    catalog: Catalog
    columns: list[str]
    method: Method
    query: ByPicture | Mapping[str, Any]
    k: int
    among: Keys | None
    exclude: Keys
    options: Mapping[str, float] = field(default_factory=dict)
    _indexes: dict[tuple[str, str], Index] = field(default_factory=dict)

    def value(self, column: str) -> Value | None:
        if not isinstance(self.query, ByPicture):
            return self.query.get(column)
        if column == self.method.column:
            return self.query.value(column, self._models)
        if column in self.columns:
            try:
                return self.query.value(column, self._models)
            except CbirError as error:  # A method does without a model that cannot run here.
                _warn_once(f"{self.method.name} ranks new pictures without {column}: {error}")
        return None

    @cached_property
    def _models(self) -> dict[str, str | None]:
        return {name: stored.model for name, stored in self.catalog.features.items()}

    def index(self, column: str, measure: Measure[Any]) -> Index:
        if column not in self.columns:
            return ColumnIndex([], measure)
        if (wanted := (column, measure.sql)) not in self._indexes:
            self._indexes[wanted] = column_index(self.conn, self.catalog, column, measure)
        return self._indexes[wanted]

    def rank(self) -> Ranking:
        """The method's ranking, with no check that its rows are current."""
        value = self.value(self.method.column)
        if value is None or not self.k:
            return NO_MATCHES
        if self.method.rank:
            return self.method.rank(self)
        index = self.index(self.method.column, self.method.measure)
        return index.top(value, self.k, self.among, self.exclude)


def available_methods(conn: sqlite3.Connection, catalog: Catalog) -> dict[str, Method]:
    """The registered methods for which a catalog has the feature."""
    columns = feature_columns(conn, catalog)
    return {name: method for name, method in plugins.methods().items() if method.column in columns}


def find_method(name: str, columns: list[str]) -> Method:
    """A method by name, if a catalog with these feature columns can offer it."""
    methods = plugins.methods()
    if name not in methods:
        offered = ", ".join(each.name for each in methods.values() if each.column in columns)
        raise CbirError(f"Unknown method {name[:40]!r}: choose from {offered}")
    if methods[name].column not in columns:
        feature = plugins.feature_of(methods[name].column)
        option = f" with --with {feature.name}" if feature.optional else ""
        raise CbirError(f"This catalog lacks the feature for {name}: ingest it again{option}")
    return methods[name]


def _method_for_values(values: Values, name: str | None, columns: list[str]) -> Method:
    fitting = [each.name for each in plugins.methods().values() if each.column in values]
    if not fitting:
        raise CbirError(f"No method ranks by {', '.join(values)}")
    default = next((column for column in values if column in fitting), fitting[0])
    method = find_method(name or default, columns)
    if method.column not in values:
        raise CbirError(f"The method {name} ranks by {method.column}, not by {', '.join(values)}")
    return method


def prepare(
    conn: sqlite3.Connection, catalog: Catalog, query: Query, by: str | None, k: int
) -> CatalogSearch:
    """Settle the method and the query's values."""
    columns, exclude = feature_columns(conn, catalog), []
    values: ByPicture | Mapping[str, Any]
    match query:
        case ColorQuery():
            method, values = BY_COLOR, {BY_COLOR.column: query}
        case ByValue(blob):
            values = {read_header(blob).kind: blob}
            method = _method_for_values(values, by, columns)
        case ByText():
            values = query.values(catalog)
            method = _method_for_values(values, None if by == DEFAULT_METHOD else by, columns)
        case ByPicture():
            method, values = find_method(by or DEFAULT_METHOD, columns), query
            exclude = [] if query.leave_out is None else [query.leave_out]
        case ByRow(key):
            method = find_method(by or DEFAULT_METHOD, columns)
            values, exclude = row_values(conn, catalog, key), [key]
            if not values:
                raise no_such_picture(catalog, key)
    return CatalogSearch(
        conn, catalog, columns, method, values, k, None, key_array(catalog, exclude)
    )


def search(
    conn: sqlite3.Connection,
    catalog: Catalog,
    query: Query,
    by: str | None = None,
    k: int = 20,
    among: Keys | None = None,
    options: Mapping[str, float] | None = None,
) -> Matches:
    """The `k` best rows for a query, of all or of the keys `among`."""
    if not 0 <= k <= MAX_K:
        raise CbirError(f"The number of matches must be from 0 to {MAX_K:,}")
    if isinstance(query, ByRow) and not current_keys(conn, catalog, [query.key]):
        raise no_such_picture(catalog, query.key)
    asked = replace(prepare(conn, catalog, query, by, k), among=among, options=options or {})
    while True:
        ranking = asked.rank()
        keys = ranking.keys.tolist()
        current = current_keys(conn, catalog, keys)
        if len(current) >= k or len(keys) < asked.k or asked.k >= k + MAX_STALE_ROWS:
            rows = np.flatnonzero([key in current for key in keys])[:k]
            found = replace(ranking, keys=ranking.keys[rows], scores=ranking.scores[rows])
            return Matches(asked.method, found)
        asked = replace(asked, k=min(4 * asked.k, k + MAX_STALE_ROWS))
