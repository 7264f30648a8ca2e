"""Ties a catalog's side tables, and its database's SQL and download, to the catalog's table."""

import json
from contextvars import ContextVar
from typing import Any

from ..catalog.names import Part, Tables, same_name
from . import host
from .known import catalogs_in

READS_EVERY_TABLE = ("execute-sql", "view-database-download")
SHOWN_BY_PAGES = (Part.FEATURES, Part.THUMBNAILS, Part.PALETTE)
CROSS_DATABASE = "_memory"  # With --crossdb, SQL here reads every other database.

_deciding = ContextVar("cbir_deciding", default=False)


async def can_view_catalog(datasette: Any, actor: Any, database: str, table: str) -> bool:
    """Whether a visitor may see all that our pages show of a table."""
    if not await host.can_view(datasette, actor, database, table):
        return False
    if table in await catalogs_in(datasette, database):
        for part in SHOWN_BY_PAGES:
            if await host.is_singled_out(datasette, actor, database, table + part):
                return False
    return True


async def visible_catalogs(datasette: Any, actor: Any, database: str) -> list[str]:
    """The catalogs of a database that a visitor may see."""
    names = await catalogs_in(datasette, database)
    return [name for name in names if await can_view_catalog(datasette, actor, database, name)]


async def _reaches_refused(datasette: Any, actor: Any, database: str) -> bool:
    crosses = database == CROSS_DATABASE and datasette.crossdb
    for name in list(datasette.databases) if crosses else [database]:
        if await visible_catalogs(datasette, actor, name) != await catalogs_in(datasette, name):
            return True
    return False


async def verdict(datasette: Any, actor: Any, action: str, resource: Any) -> bool | None:
    """Datasette 0.65's question: False to refuse, None to leave it to others."""
    if action in READS_EVERY_TABLE and isinstance(resource, str):
        return False if await _reaches_refused(datasette, actor, resource) else None
    if action == "view-table" and resource:
        database, table = resource
        for name in await catalogs_in(datasette, database):
            if same_name(Tables(name).side_names, table):
                return None if await host.can_view(datasette, actor, database, name) else False
    return None


async def _side_table_rules(datasette: Any, actor: Any) -> list[tuple[str, str | None, bool]]:
    found: list[tuple[str, str | None, bool]] = []
    for database in list(datasette.databases):
        for name in await catalogs_in(datasette, database):
            token = _deciding.set(True)  # The check below would call this hook again.
            try:
                allowed = await host.can_view(datasette, actor, database, name)
            finally:
                _deciding.reset(token)
            found += [
                (database, name + part, allowed) for part in (SHOWN_BY_PAGES if allowed else Part)
            ]
    return found


async def rules(datasette: Any, actor: Any, action: str) -> Any:
    """Datasette 1.0's question: rows that allow or refuse. A refusal beats an equal allowance."""
    found: list[tuple[str, str | None, bool]] = []
    if action in READS_EVERY_TABLE:
        names = list(datasette.databases)
        found = [(n, None, False) for n in names if await _reaches_refused(datasette, actor, n)]
    elif action == "view-table" and not _deciding.get():
        found = await _side_table_rules(datasette, actor)
    if not found:
        return None
    from datasette.permissions import PermissionSQL

    return PermissionSQL(
        "select json_extract(value, '$[0]') as parent, json_extract(value, '$[1]') as child,"
        " json_extract(value, '$[2]') as allow, 'follows a picture catalog' as reason"
        " from json_each(:cbir_rules)",
        {"cbir_rules": json.dumps(found)},
    )
