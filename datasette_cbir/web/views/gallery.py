"""`/-/cbir/DB/TABLE`: the gallery, and its searches by color and by words."""

import json
import sqlite3

from datasette import Response

from ...catalog.browse import ORDERS, Position, browse, count_passing
from ...catalog.keys import parse_key
from ...catalog.names import Part
from ...catalog.rows import count_rows, current_rows
from ...errors import CbirError
from ...pictures import extra_installed
from ...search.cache import catalog_size
from ...search.queries import ByText
from .. import host
from ..colors import Picker, color_query, with_colors
from ..filters import Filtering, read_filters, with_new_filter
from ..parameters import Parameters
from ..results import Results, ranked
from ..tiles import Tile
from ..visit import CatalogVisit

PAGE_SIZE = 60


async def gallery(visit: CatalogVisit) -> Response:
    parameters, colors = visit.parameters, color_query(visit.parameters)
    from_form = len(parameters.all("_color")) > 1 or parameters.all("_share")
    if not visit.wants_json and (from_form or parameters.get("_filter_op")):
        return Response.redirect(visit.address(with_colors(with_new_filter(parameters), colors)))

    filtering, words = await read_filters(visit), parameters.get("_text")
    if colors and words:
        raise CbirError("Search by colors or by words, not by both at once")
    if query := colors or (words and ByText(words, visit.settings.model or None)):
        results = await ranked(visit, query, filtering)
    else:
        results = await _listed(visit, filtering)
    if visit.wants_json:
        return visit.json(results.as_json(visit))
    return await visit.html(
        "gallery",
        results=results,
        filtering=filtering,
        picker=Picker(parameters, colors),
        words=words,
        orders=None if query else ORDERS,
        order=_order(parameters),
        takes_words="neural" in visit.catalog.features and extra_installed("neural"),
        failures=await _failures(visit),
    )


def _order(parameters: Parameters) -> str:
    descending = parameters.get("_sort_desc")
    order = parameters.get("_sort") or (f"-{descending}" if descending else "id")
    if order not in ORDERS:
        raise CbirError(f"_sort must be one of {', '.join(ORDERS)}")
    return order


def _position(visit: CatalogVisit) -> Position | None:
    if (text := visit.parameters.get("_next")) is None:
        return None
    try:
        value, key = json.loads(text)
        value = value.encode().decode() if isinstance(value, str) else float(value)
        return value, parse_key(visit.catalog, key)
    except (ValueError, TypeError, OverflowError, RecursionError, CbirError):
        raise CbirError("_next must be the value that the page before gave") from None


async def _listed(visit: CatalogVisit, filtering: Filtering) -> Results:
    catalog, filter = visit.catalog, filtering.filter
    order, size, after = (
        _order(visit.parameters),
        visit.parameters.size(PAGE_SIZE),
        _position(visit),
    )
    count = total = await visit.db.execute_fn(lambda conn: catalog_size(conn, catalog))
    if filter:
        count = await visit.read(lambda conn: count_passing(conn, catalog, filter))
    share, label = count / max(total, 1), await visit.label_column()
    page = await visit.read(lambda conn: browse(conn, catalog, order, size, after, filter, share))

    def tiles(conn: sqlite3.Connection) -> list[Tile]:
        return [Tile(row, visit.urls) for row in current_rows(conn, catalog, page.keys, label)]

    end = page.end and visit.parameters.changed(_next=json.dumps(page.end, separators=(",", ":")))
    return Results(await visit.work(tiles), end, count)


async def _failures(visit: CatalogVisit) -> tuple[int, str] | None:
    """How many pictures could not be read, and where they are listed, if the visitor may see."""
    count = await visit.db.execute_fn(lambda conn: count_rows(conn, visit.catalog, Part.FAILURES))
    table = visit.catalog.tables.plain(Part.FAILURES)
    if count and await host.can_view(visit.datasette, visit.request.actor, visit.database, table):
        return count, visit.datasette.urls.table(visit.database, table)
    return None
