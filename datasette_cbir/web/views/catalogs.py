"""`/-/cbir`: the catalogs that the visitor may see."""

import sqlite3
from typing import Any

from datasette import Response

from ...catalog.browse import browse
from ...catalog.rows import current_rows
from ...errors import CbirError
from ...search.cache import catalog_size
from ..addresses import Addresses
from ..known import catalog_record
from ..permissions import visible_catalogs
from ..visit import Visit

COVER_PICTURES = 6


async def _summary(datasette: Any, database: str, table: str) -> dict[str, Any]:
    urls = Addresses(datasette, database, table)
    summary = {"database": database, "table": table, "url": urls.page()}

    def read(conn: sqlite3.Connection) -> dict[str, Any]:
        rows = current_rows(conn, catalog, browse(conn, catalog, "id", COVER_PICTURES).keys)
        return {"count": catalog_size(conn, catalog), "thumbnails": list(map(urls.thumbnail, rows))}

    try:
        catalog = await catalog_record(datasette, database, table)
        return summary | await datasette.databases[database].execute_fn(read)
    except (CbirError, sqlite3.Error) as error:  # One broken catalog must not hide the others.
        return summary | {"error": str(error)}


async def catalogs(visit: Visit) -> Response:
    found = [
        await _summary(visit.datasette, database, table)
        for database in list(visit.datasette.databases)
        for table in await visible_catalogs(visit.datasette, visit.request.actor, database)
    ]
    if visit.wants_json:
        return visit.json({"catalogs": found})
    return await visit.html("catalogs", catalogs=found)
