"""The one way into a view: check permission, open the catalog, and turn errors into pages."""

import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

from datasette import Forbidden, Response
from datasette.database import QueryInterrupted
from datasette.utils import tilde_decode

from ..errors import CbirError, NotFound, PictureTooLarge
from . import host
from .known import catalog_record, catalogs_in
from .permissions import can_view_catalog
from .settings import settings_for
from .visit import CatalogVisit, Visit
from .work import Busy, StillWorking

RETRY_SECONDS = "2"
TOO_SLOW = "The filter took longer than this site allows. Try a simpler one."


async def dispatch(
    view: Callable[[Any], Awaitable[Response]] | None, datasette: Any, request: Any
) -> Response:
    """A view's response, or an error page that says what went wrong."""
    visit = Visit(datasette, request)
    try:
        if "table" in request.url_vars:
            visit = await _enter(datasette, request)
        elif not await host.can_view_instance(datasette, request.actor):
            raise Forbidden("view-instance")
        if view is None:
            return await visit.error(405, f"This address does not take {request.method[:10]}")
        return await view(visit)
    except NotFound as error:
        return await visit.error(404, str(error))
    except PictureTooLarge as error:
        return await visit.error(413, str(error))
    except StillWorking as error:
        return await visit.error(
            503, str(error), dict.fromkeys(("Retry-After", "Refresh"), RETRY_SECONDS)
        )
    except Busy as error:
        return await visit.error(503, str(error), {"Retry-After": RETRY_SECONDS})
    except CbirError as error:
        return await visit.error(400, str(error))
    except (QueryInterrupted, sqlite3.Error) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if isinstance(error, QueryInterrupted) or code == sqlite3.SQLITE_INTERRUPT:
            return await visit.error(400, TOO_SLOW)
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            message = "The catalog is being written to. Try again in a moment."
            return await visit.error(503, message, {"Retry-After": RETRY_SECONDS})
        return await visit.error(400, f"SQLite could not run this search: {error}")


async def _enter(datasette: Any, request: Any) -> CatalogVisit:
    database, table = (tilde_decode(request.url_vars[name]) for name in ("database", "table"))
    if database in datasette.databases:
        if not await can_view_catalog(datasette, request.actor, database, table):
            raise Forbidden("view-table")
    elif not await host.can_view_instance(datasette, request.actor):
        raise Forbidden("view-instance")
    # Only the exact name will do: it is the one whose permission was checked.
    if table not in await catalogs_in(datasette, database):
        raise NotFound("There is no catalog at this address")
    catalog = await catalog_record(datasette, database, table)
    return CatalogVisit(
        datasette, request, database, catalog, settings_for(datasette, database, table)
    )
