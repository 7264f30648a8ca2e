"""Our entries in Datasette's menus, and the addresses of our static files."""

import zlib
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from .known import catalogs_in
from .permissions import visible_catalogs

Links = list[dict[str, str]]


@cache
def _checksum(name: str) -> int:
    return zlib.crc32((files("datasette_cbir") / "static" / name).read_bytes())


def asset(name: str) -> str:
    """A static file's address under `base_url`. It changes when the file does."""
    return f"/-/static-plugins/datasette_cbir/{name}?{_checksum(name):x}"


async def main_menu(datasette: Any, actor: Any) -> Links:
    for database in list(datasette.databases):
        if await visible_catalogs(datasette, actor, database):
            return [{"href": datasette.urls.path("/-/cbir"), "label": "Picture catalogs"}]
    return []


async def database_menu(datasette: Any, actor: Any, database: str) -> Links:
    links = []
    for table in await visible_catalogs(datasette, actor, database):
        from .addresses import Addresses

        links.append(
            {"href": Addresses(datasette, database, table).page(), "label": f"Gallery of {table}"}
        )
    return links


async def table_menu(datasette: Any, database: str, table: str, request: Any) -> Links:
    """The same rows as a gallery. Datasette has checked that the visitor may see the table."""
    if table not in await catalogs_in(datasette, database):
        return []
    from .addresses import Addresses, with_query
    from .filters import is_filter

    given = parse_qsl(request.query_string if request else "", keep_blank_values=True)
    pairs = [(name, value) for name, value in given if is_filter(name)]
    href = with_query(Addresses(datasette, database, table).page(), pairs)
    return [{"href": href, "label": "View these rows as a gallery"}]
