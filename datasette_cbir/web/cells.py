"""Thumbnails and swatches in Datasette's own table, row and query pages."""

import re
import sqlite3
from contextlib import suppress
from functools import partial
from typing import Any

from markupsafe import Markup

from .. import plugins
from ..catalog.keys import parse_key
from ..catalog.names import Part
from ..catalog.record import Catalog
from ..catalog.rows import PictureRow, current_rows, key_of_row, thumbnail_of
from ..errors import CbirError
from ..features.blobs import is_feature_blob
from ..features.inspection import inspect
from .addresses import Addresses, data_url
from .known import catalog_record, catalogs_in

STORED_COLOR = re.compile(r"#[0-9a-f]{6}")
THUMBNAIL_STARTS = (b"\xff\xd8\xff", b"RIFF")
MAX_INLINE_BYTES = 200_000
MAX_BARS = 128

LINK = Markup('<a href="{}" title="{}">{}</a>')
IMAGE = Markup('<img class="cbir-cell-picture" src="{}" alt="{}" loading="lazy">')
CHIP = Markup('<span class="cbir-cell-chip" style="background:{0}"></span>{0}')
BAND = Markup('<span style="background:{};flex:{:.4f}"></span>')
BAR = Markup('<span style="height:{:.0%}"></span>')
FIGURE = Markup('<span class="cbir-cell-{}" role="img" aria-label="{}">{}</span>')


async def render(
    datasette: Any, database: str, table: str | None, row: Any, column: str, value: Any
) -> Markup | None:
    """HTML for a cell that is ours to show, or None. `table` is None on a query page."""
    if not isinstance(value, str | bytes):
        return None
    names = await catalogs_in(datasette, database)
    if table is None:
        return await _query_cell(datasette, database, names, row, column, value)
    for name in names:
        if table.startswith(name) and (part := table.removeprefix(name)) in ("", *Part):
            urls = Addresses(datasette, database, name)
            with suppress(CbirError, LookupError):  # Not ours after all, or no key is in the row.
                catalog = await catalog_record(datasette, database, name)
                if part:
                    return _side_cell(urls, part, row, column, value)
                if column == (catalog.column or "path"):
                    return await _described(
                        datasette.databases[database], catalog, urls, row, value
                    )
    return None


async def _query_cell(
    datasette: Any, database: str, names: list[str], row: Any, column: str, value: str | bytes
) -> Markup | None:
    """A query does not say which catalog a value came from, so a link needs proof."""
    if column == "thumbnail":
        for name in names:
            with suppress(CbirError, LookupError):
                catalog = await catalog_record(datasette, database, name)
                key, urls = parse_key(catalog, row["id"]), Addresses(datasette, database, name)
                stored = partial(thumbnail_of, catalog=catalog, key=key)
                if await datasette.databases[database].execute_fn(stored) == value:
                    return _linked_thumbnail(urls, key, urls.page("thumbnail", key))
        return _inline_thumbnail(value)
    if isinstance(value, str):
        return _color(value, Addresses(datasette, database, names[0]) if len(names) == 1 else None)
    with suppress(CbirError):
        return _figure(inspect(value)) if is_feature_blob(value) else None
    return None


def _color(text: str, urls: Addresses | None) -> Markup | None:
    if not STORED_COLOR.fullmatch(text):
        return None
    chip = CHIP.format(text)
    return LINK.format(urls.color(text), "Search for this color", chip) if urls else chip


def _inline_thumbnail(value: str | bytes) -> Markup | None:
    if isinstance(value, str) or len(value) > MAX_INLINE_BYTES:
        return None
    return (
        IMAGE.format(data_url(value), "Thumbnail") if value.startswith(THUMBNAIL_STARTS) else None
    )


def _plain(row: Any, column: str) -> Any:
    value = row[column]
    return value["value"] if isinstance(value, dict) else value  # A labeled foreign key.


def _linked_thumbnail(urls: Addresses, key: Any, source: str) -> Markup:
    image = IMAGE.format(source, f"Images similar to {key}")
    return LINK.format(urls.page("similar", key), "Similar images", image)


async def _described(
    db: Any, catalog: Catalog, urls: Addresses, row: Any, value: str | bytes
) -> Markup | None:
    """The cell that holds a picture, or its path or address."""
    parts = [_plain(row, name) for name in catalog.key_columns]

    def find(conn: sqlite3.Connection) -> list[PictureRow]:
        key = key_of_row(conn, catalog, parts)
        return [] if key is None else current_rows(conn, catalog, [key])

    for picture in await db.execute_fn(find):
        text = value if isinstance(value, str) else f"{len(value):,} bytes"
        return _linked_thumbnail(urls, picture.key, urls.thumbnail(picture)) + text
    return None


def _side_cell(
    urls: Addresses, part: str, row: Any, column: str, value: str | bytes
) -> Markup | None:
    """A cell of one of our tables."""
    if isinstance(value, str):
        return None if part == Part.FAILURES else _color(value, urls)
    if part == Part.THUMBNAILS:
        key = _plain(row, "id")
        return _linked_thumbnail(urls, key, urls.page("thumbnail", key))
    if part in (Part.FILES, Part.SOURCES):
        return Markup("<code>{}</code>").format(value.hex())
    if not is_feature_blob(value):
        return None
    figure = _figure(inspect(value))
    by = {"_by": column} if column in plugins.methods() else {}
    return LINK.format(urls.page("similar", _plain(row, "id"), **by), "Similar images", figure)


def _figure(contents: dict[str, Any]) -> Markup:
    """A feature's value as a strip of colors, a row of bars, or its name."""
    kind = contents["kind"]
    if colors := contents.get("colors") or contents.get("clusters"):
        bands = Markup().join(BAND.format(each["color"], each["share"]) for each in colors)
        return FIGURE.format("colors", f"{kind}: {len(colors)} colors", bands)
    if (numbers := contents.get("shares")) and len(numbers) <= MAX_BARS:
        bars = Markup().join(BAR.format(number / max(numbers)) for number in numbers)
        return FIGURE.format("bars", f"{kind}: {len(numbers)} bins", bars)
    count = len(contents.get("values") or numbers or ())
    return Markup("{}").format(f"{count} numbers" if count else kind)
