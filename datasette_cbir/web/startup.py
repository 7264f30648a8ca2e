"""Getting catalogs ready before the first visitor. A Datasette with none loads nothing."""

import logging
import sqlite3
from functools import partial
from typing import Any

from ..catalog.names import Part
from ..errors import CbirError
from . import host
from .known import catalogs_in
from .served_sql import watch

BOOKKEEPING = (Part.FILES, Part.SOURCES, Part.CHANGES, Part.INFO)
logger = logging.getLogger("datasette_cbir")


async def start(datasette: Any) -> None:
    """Compile the kernels, and load the indexes of `best` and of the `preload` setting."""
    for database, db in list(datasette.databases.items()):
        watch(db)
        for table in await catalogs_in(datasette, database):
            from .settings import settings_for
            from .warm import warm

            host.hide_tables(datasette, database, [table + part for part in BOOKKEEPING])
            try:
                methods = settings_for(datasette, database, table).preload
                await db.execute_fn(partial(warm, table=table, methods=methods))
            except (CbirError, sqlite3.Error) as error:  # Its pages will say so too.
                logger.warning("datasette-cbir: %s/%s: %s", database, table, error)
