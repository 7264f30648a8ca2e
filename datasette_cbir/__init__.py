"""Search a photo collection by what the pictures look like.

Datasette imports this at every start, so each name and hook loads its code on first use.
"""

import importlib
import sqlite3
from typing import Any

import pluggy

from .errors import CbirError, MissingExtra
from .hookspecs import hookimpl

_datasette_hook = pluggy.HookimplMarker("datasette")

_PUBLIC = {
    "features.base": ["Feature", "Measure"],
    "features.histograms": ["HIST_COSINE", "HIST_INTERSECT", "histogram_blob"],
    "features.lbg": ["lbg"],
    "features.look": ["look"],
    "features.methods": ["Method", "Ranking"],
    "features.octree": ["clustering"],
    "features.odh": ["odh"],
    "features.palette": ["palette"],
    "features.pixels": ["Pixels"],
    "features.vectors": ["VECTOR_SIMILARITY", "vector_blob"],
    "pictures": ["read_picture"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = ["CbirError", "MissingExtra", "hookimpl", "register_functions"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)


def register_functions(conn: sqlite3.Connection) -> None:
    """Add the SQL functions to any `sqlite3` connection."""
    from .sql_functions import register

    register(conn)


@_datasette_hook
def register_commands(cli: Any) -> None:
    from .cli import cbir

    cli.add_command(cbir)
