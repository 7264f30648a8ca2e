"""Search a photo collection by what the pictures look like.

Datasette imports this at every start, so each name and hook loads its code on first use.
"""

import importlib
import sqlite3
from functools import cache
from typing import Any

import pluggy

from .errors import CbirError, MissingExtra
from .hookspecs import hookimpl
from .web.known import has_catalogs

_datasette_hook = pluggy.HookimplMarker("datasette")
_sqlite_utils_hook = pluggy.HookimplMarker("sqlite_utils")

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


@cache
def _web(module: str) -> Any:
    return importlib.import_module(f".web.{module}", __name__)


@_datasette_hook
def register_commands(cli: Any) -> None:
    from .cli import cbir

    cli.add_command(cbir)


@_sqlite_utils_hook(specname="prepare_connection")
def prepare_sqlite_utils_connection(conn: sqlite3.Connection) -> None:
    from .sql_functions import is_registered, register

    if not is_registered(conn):  # Or sqlite-utils would lift the limits of a served connection.
        register(conn)


@_datasette_hook
def prepare_connection(conn: sqlite3.Connection, database: str, datasette: Any) -> None:
    _web("served_sql").prepare(conn, datasette.databases.get(database))


@_datasette_hook
def startup(datasette: Any) -> Any:
    return _web("startup").start(datasette)


@_datasette_hook
def register_routes() -> Any:
    return _web("routes").routes()


@_datasette_hook(optionalhook=True)
def skip_csrf(datasette: Any, scope: dict[str, Any]) -> bool:
    return _web("routes").is_upload(scope, datasette.setting("base_url"))


@_datasette_hook(optionalhook=True, trylast=True)
def permission_allowed(datasette: Any, actor: Any, action: str, resource: Any) -> Any:
    return _web("permissions").verdict(datasette, actor, action, resource)


@_datasette_hook(optionalhook=True)
def permission_resources_sql(datasette: Any, actor: Any, action: str) -> Any:
    return _web("permissions").rules(datasette, actor, action)


@_datasette_hook
def render_cell(
    row: Any, value: Any, column: str, table: str | None, database: str, datasette: Any
) -> Any:
    if has_catalogs(datasette, database):
        return _web("cells").render(datasette, database, table, row, column, value)
    return None


@_datasette_hook
def extra_css_urls(database: str | None, datasette: Any) -> list[str]:
    return [_web("menus").asset("cells.css")] if has_catalogs(datasette, database) else []


@_datasette_hook
def menu_links(datasette: Any, actor: Any) -> Any:
    return _web("menus").main_menu(datasette, actor)


@_datasette_hook
def database_actions(datasette: Any, actor: Any, database: str) -> Any:
    return _web("menus").database_menu(datasette, actor, database)


@_datasette_hook
def table_actions(datasette: Any, database: str, table: str, request: Any) -> Any:
    return _web("menus").table_menu(datasette, database, table, request)
