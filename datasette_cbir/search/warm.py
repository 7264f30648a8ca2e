"""Doing ahead of time what would otherwise slow a first query: compiling and loading."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from types import MappingProxyType
from typing import Any

import numpy as np

from .. import plugins
from ..catalog.keys import parse_keys
from ..catalog.record import Catalog
from ..catalog.values import feature_columns, read_column
from ..features.base import Measure
from ..features.color_search import parse_spec
from ..features.methods import Method
from ..features.overlap import unmatched_share
from ..features.pixels import Pixels
from .engine import BY_COLOR, find_method, prepare
from .index import ColumnIndex
from .queries import ByRow

EXAMPLE_ROWS = 64  # Enough for every path of a scan to be taken.


def example_picture(seed: int = 0) -> Pixels:
    """A made-up picture."""
    return Pixels.of(np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8))


@cache
def example_values(seed: int = 0) -> dict[str, Any]:
    """Its values, for every feature that needs no model."""
    pixels = example_picture(seed)
    described = (f.describe(pixels) for f in plugins.features().values() if f.describe)
    return {column: value for values in described for column, value in values.items()}


class _ExampleSearch:
    """A `Search` of a made-up catalog."""

    k, among, exclude, options = 1, None, np.arange(1), MappingProxyType[str, float]({})

    def value(self, column: str) -> Any:
        return example_values().get(column)

    def index(self, column: str, measure: Measure[Any]) -> ColumnIndex:
        rows = [example_values(n % 3).get(column) for n in range(EXAMPLE_ROWS)]
        return ColumnIndex.of(np.arange(0 if rows[0] is None else len(rows)), rows, measure)


def _scan_once(method: Method, query: object) -> None:
    index = _ExampleSearch().index(method.column, method.measure)
    index.top(query, 1)
    index.top(query, 1, index.keys[:1])


@cache
def compile_kernels() -> None:
    """Compile, or load from the cache, what describing and ranking need."""
    values = example_values()
    for method in plugins.methods().values():
        if values.get(method.column) is not None:
            _scan_once(method, values[method.column])
    _scan_once(BY_COLOR, parse_spec("teal,red:0.2"))
    unmatched_share(values["layer1"], values["layer1"])
    for method in plugins.methods().values():
        if method.rank and method.column in values:
            method.rank(_ExampleSearch())


def load_indexes(conn: sqlite3.Connection, catalog: Catalog, names: Iterable[str]) -> None:
    """Load all that some methods use, by running each once."""
    parse_keys(catalog, "[1]")
    for name in names:
        if name == BY_COLOR.name:
            prepare(conn, catalog, parse_spec("teal"), None, 1).rank()
            continue
        column = find_method(name, feature_columns(conn, catalog)).column
        for keys, _ in read_column(conn, catalog, column, 1):
            prepare(conn, catalog, ByRow(keys.tolist()[0]), name, 1).rank()
            break
