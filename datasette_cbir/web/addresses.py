"""The addresses of a catalog's pages, and the keys in them."""

import base64
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from datasette.utils import tilde_encode

from ..catalog.rows import PictureRow
from ..features.methods import Key
from ..pictures import media_type


def with_query(path: str, pairs: Any) -> str:
    """A path and a query string in which colors stay readable."""
    return f"{path}?{urlencode(pairs, safe=':,')}" if pairs else path


def data_url(picture: bytes) -> str:
    """A small picture that a page carries in itself."""
    return f"data:{media_type(picture)};base64,{base64.b64encode(picture).decode()}"


@dataclass(frozen=True)
class Addresses:
    """Builds every address of one catalog, under Datasette's `base_url`."""

    datasette: Any
    database: str
    table: str

    @cached_property
    def _gallery(self) -> str:
        names = f"{tilde_encode(self.database)}/{tilde_encode(self.table)}"
        return str(self.datasette.urls.path(f"/-/cbir/{names}"))

    def page(self, name: str = "", key: Key | None = None, /, **parameters: Any) -> str:
        parts = [self._gallery, *([name] if name else [])]
        parts += [] if key is None else [tilde_encode(str(key))]
        return with_query("/".join(parts), parameters)

    def color(self, color: str) -> str:
        """The search for a color that is written `#rrggbb`."""
        return f"{self._gallery}?_color={color[1:]}"

    def thumbnail(self, row: PictureRow) -> str:
        return self.page("thumbnail", row.key, _v=row.version)

    def row(self, key: Key, compound: bool) -> str:
        """Datasette's own page for a row."""
        parts = json.loads(str(key)) if compound else [key]
        path = ",".join(tilde_encode(str(part)) for part in parts)
        return f"{self.datasette.urls.table(self.database, self.table)}/{path}"
