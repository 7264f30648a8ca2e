"""Compiling and loading all that pages and served SQL use."""

import sqlite3
from functools import cache

import numpy as np

from ..catalog.record import open_catalog
from ..duplicates.matching import find_groups
from ..features.color_search import color_share
from ..features.fingerprint import pack_fingerprints
from ..figures import picture_figures
from ..search.cache import catalog_size
from ..search.engine import DEFAULT_METHOD
from ..search.warm import compile_kernels, example_picture, example_values, load_indexes
from ..sql_functions.comparisons import COMPARISONS


@cache
def _compile() -> None:
    compile_kernels()
    for comparison in COMPARISONS.values():
        comparison.compiled()
    color_share(example_values()["palette"], "teal")
    picture_figures(example_picture().image)
    pair = pack_fingerprints([example_values()["fingerprint"]] * 2).copy()
    pair[1, 0] ^= np.uint8(1)  # Equal ones would be grouped without being compared.
    find_groups(pair)


def warm(conn: sqlite3.Connection, table: str, methods: list[str]) -> None:
    """Make one catalog ready."""
    catalog = open_catalog(conn, table)
    _compile()
    catalog_size(conn, catalog)
    load_indexes(conn, catalog, [DEFAULT_METHOD, *methods])
