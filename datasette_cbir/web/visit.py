"""What a view works with: the request, its catalog, and ways to read and to answer."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datasette import Response
from datasette.utils import sqlite_timelimit, tilde_decode

from ..catalog.keys import no_such_picture, parse_key
from ..catalog.record import Catalog
from ..catalog.rows import PictureRow, current_rows, thumbnail_of
from ..features.methods import Key
from ..ingest import original_under
from .addresses import Addresses, with_query
from .menus import asset
from .parameters import Parameters
from .settings import Settings
from .work import SEARCHES, Pool, Result, connection, shared

Reader = Callable[[sqlite3.Connection], Result]


@dataclass
class Visit:
    """One request."""

    datasette: Any
    request: Any

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters.parse(self.request.query_string)

    @property
    def wants_json(self) -> bool:
        return bool(self.request.url_vars.get("json"))

    def json(
        self, data: dict[str, Any], status: int = 200, headers: dict[str, str] | None = None
    ) -> Response:
        cors = {"Access-Control-Allow-Origin": "*"} if self.datasette.cors else {}
        return Response.json(
            {"ok": status < 400} | data, status=status, headers=cors | (headers or {})
        )

    async def html(
        self,
        template: str,
        status: int = 200,
        headers: dict[str, str] | None = None,
        /,
        **context: Any,
    ) -> Response:
        context |= {"visit": self, "asset": asset}
        page = await self.datasette.render_template(
            f"cbir/{template}.html", context, request=self.request
        )
        return Response.html(page, status=status, headers=headers)

    async def error(
        self, status: int, message: str, headers: dict[str, str] | None = None
    ) -> Response:
        if self.wants_json:
            return self.json({"error": message, "status": status}, status, headers)
        return await self.html("error", status, headers, message=message, status=status)


@dataclass
class CatalogVisit(Visit):
    """A request for a catalog that the visitor may see."""

    database: str
    catalog: Catalog
    settings: Settings

    @property
    def db(self) -> Any:
        return self.datasette.databases[self.database]

    @cached_property
    def urls(self) -> Addresses:
        return Addresses(self.datasette, self.database, self.catalog.name)

    def address(self, parameters: Parameters, as_json: bool | None = None) -> str:
        """This page with other parameters."""
        path = self.request.scope.get("route_path", self.request.path).removesuffix(".json")
        as_json = self.wants_json if as_json is None else as_json
        return with_query(self.datasette.urls.path(path) + ".json" * as_json, parameters.pairs)

    async def read(self, reader: Reader[Result]) -> Result:
        """Quick reads and visitors' filters: on Datasette's connection, within its time limit."""

        def limited(conn: sqlite3.Connection) -> Result:
            with sqlite_timelimit(conn, self.datasette.sql_time_limit_ms):
                return reader(conn)

        return await self.db.execute_fn(limited)

    async def work(self, reader: Reader[Result], pool: Pool = SEARCHES) -> Result:
        """Heavy work: on a thread and a connection of our own, with no time limit."""
        return await pool.run(lambda: reader(connection(self.db)))

    async def whole_catalog(
        self, compute: Callable[[sqlite3.Connection, Catalog], Result]
    ) -> Result:
        """Work on the whole catalog, which goes on in the background if it takes long."""
        db, catalog = self.db, self.catalog
        return await shared((db, catalog.name, compute), lambda: compute(connection(db), catalog))

    async def label_column(self) -> str | None:
        """The column that Datasette labels the table's rows with."""
        label = await self.db.label_column_for_table(self.catalog.name)
        return None if label == self.catalog.column else label

    @property
    def key(self) -> Key:
        """The key in the address."""
        return parse_key(self.catalog, tilde_decode(self.request.url_vars["key"]))

    async def picture(self, key: Key) -> PictureRow:
        """One picture, if its row still holds what was described."""
        label = await self.label_column()
        rows = await self.db.execute_fn(lambda conn: current_rows(conn, self.catalog, [key], label))
        if not rows:
            raise no_such_picture(self.catalog, key)
        return rows[0]

    async def thumbnail(self, key: Key) -> bytes:
        """One picture's thumbnail, on the same condition."""
        found = await self.db.execute_fn(lambda conn: thumbnail_of(conn, self.catalog, key))
        if not isinstance(found, bytes):
            raise no_such_picture(self.catalog, key)
        return found

    def original(self, row: PictureRow) -> Path | None:
        """Where a picture's file should be, if the settings name its folder."""
        folder = self.settings.sources.get(row.source) if row.source else self.settings.root
        if not folder or not row.path or "://" in row.path:
            return None
        return original_under(Path(folder).expanduser(), row.path, follow_links=bool(row.source))
