"""The functions that search, describe and inspect."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import plugins
from ..catalog.keys import parse_key, parse_keys
from ..catalog.record import Catalog, catalog_names, open_catalog
from ..errors import CbirError
from ..features import color_search, overlap
from ..features.base import Value
from ..features.blobs import is_feature_blob
from ..features.inspection import inspect
from ..features.pixels import Pixels
from ..pictures import MAX_PIXELS, read_picture
from ..search.cache import cold_loads
from ..search.engine import Query, search
from ..search.queries import ByPicture, ByRow, ByValue
from . import Session

MAX_SERVED_PIXELS = 4_200_000
# SQLite looks at a time limit once in 1,000 steps, which can be hundreds of slow calls apart.
THOUSAND_STEPS = (
    "with recursive steps(n) as (select 1 union all select n + 1 from steps where n < 80)"
    " select count(*) from steps"
)


def _keep_to_time_limit(session: Session) -> None:
    if session.served:
        session.conn.execute(THOUSAND_STEPS).fetchall()


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise CbirError(f"The {what} must be text")
    return value


def _count(k: Any) -> int:
    try:
        if not isinstance(k, bytes) and float(k) == int(k):
            return int(k)
    except (ValueError, OverflowError):
        pass
    raise CbirError("k must be a whole number")


def _picture(session: Session, data: object) -> ByPicture:
    if not isinstance(data, bytes):
        raise CbirError("Expected the bytes of a picture, as a BLOB")
    picture = read_picture(data, max_pixels=MAX_SERVED_PIXELS if session.served else MAX_PIXELS)
    return ByPicture(Pixels(picture.image), run_models=not session.served)


def _query(session: Session, catalog: Catalog, query: object) -> Query:
    if not isinstance(query, bytes):
        return ByRow(parse_key(catalog, query))
    return ByValue(query) if is_feature_blob(query) else _picture(session, query)


def _search(
    session: Session, catalog: Catalog, query: Query, k: object, by: str | None, among: list[Any]
) -> str:
    keys = parse_keys(catalog, among[0]) if among else None
    loads = cold_loads.count
    matches = search(session.conn, catalog, query, by, _count(k), keys)
    session.waited |= cold_loads.count != loads
    return json.dumps(matches.rows(), separators=(",", ":"), ensure_ascii=False)


def cbir_similar(session: Session, table: object, query: object, k: object, *rest: Any) -> str:
    catalog = open_catalog(session.conn, _text(table, "table's name"))
    by = _text(rest[0], "method") if rest else None
    return _search(session, catalog, _query(session, catalog, query), k, by, list(rest[1:]))


def cbir_by_color(session: Session, table: object, spec: object, k: object, *among: Any) -> str:
    catalog = open_catalog(session.conn, _text(table, "table's name"))
    return _search(session, catalog, color_search.parse_spec(spec), k, None, list(among))


def cbir_describe(session: Session, data: object, feature: object) -> Value | None:
    models: dict[str, str | None] = {}
    if plugins.feature_of(_text(feature, "feature's name")).load_model:
        for name in catalog_names(session.conn):  # Use the model that this database uses.
            stored = open_catalog(session.conn, name).features
            models = {name: each.model for name, each in stored.items()} | models
    return _picture(session, data).value(str(feature), models)


def cbir_inspect(session: Session, blob: object) -> str:
    return json.dumps(inspect(blob))


PER_ROW: dict[str, Callable[..., Any]] = {
    "color_share": color_search.color_share,
    "color_match": color_search.color_match,
    "unmatched_share": overlap.unmatched_share,
}
SLOWER: list[Callable[..., Any]] = [
    cbir_similar,
    cbir_by_color,
    cbir_describe,
    cbir_inspect,
]


def _guarded(function: Callable[..., Any], session: Session, *arguments: object) -> Any:
    if None in arguments:
        return None
    _keep_to_time_limit(session)
    return function(session, *arguments)


def bind(session: Session, name: str) -> Callable[..., Any]:
    """The function of this name, for one connection."""
    plugins.learn_kinds()
    if name in PER_ROW:
        return PER_ROW[name]
    return partial(_guarded, next(each for each in SLOWER if each.__name__ == name), session)
