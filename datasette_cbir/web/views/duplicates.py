"""`/-/cbir/DB/TABLE/duplicates`: groups of near-duplicates."""

import sqlite3

from datasette import Response

from ...catalog.rows import PictureRow
from ...duplicates.groups import duplicate_keys, group_json, largest_first
from ..tiles import Tile
from ..visit import CatalogVisit

PAGE_SIZE, MAX_PAGE_SIZE = 20, 200
MAX_GROUP_ROWS = 500  # A group of a million blank scans must not make a page of them all.


async def duplicates(visit: CatalogVisit) -> Response:
    catalog, parameters = visit.catalog, visit.parameters
    start = parameters.whole_number("_next", 0, 0, 10**9)
    stop = start + parameters.size(PAGE_SIZE, MAX_PAGE_SIZE)
    keys = await visit.whole_catalog(duplicate_keys)
    label = await visit.label_column()

    def read(conn: sqlite3.Connection) -> list[tuple[list[PictureRow], int]]:
        found = (
            (
                largest_first(conn, catalog, group[:MAX_GROUP_ROWS], label),
                len(group[MAX_GROUP_ROWS:]),
            )
            for group in keys[start:stop]
        )
        return [(rows, more) for rows, more in found if rows]

    groups = await visit.work(read)
    following = visit.address(parameters.changed(_next=stop)) if stop < len(keys) else None
    if visit.wants_json:
        listed = [group_json(rows) | {"more": more} for rows, more in groups]
        return visit.json({"groups": listed, "count": len(keys), "next_url": following})
    tiles = [([Tile(row, visit.urls) for row in rows], more) for rows, more in groups]
    return await visit.html(
        "duplicates", groups=tiles, count=len(keys), start=start, next_url=following
    )
