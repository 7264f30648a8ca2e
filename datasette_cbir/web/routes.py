"""Our addresses. A view's module is imported when it is first asked for."""

import importlib
import re
from collections.abc import Callable
from typing import Any

CATALOG = r"/-/cbir/(?P<database>[^/]+)/(?P<table>[^/]+?)"
KEY = r"/(?P<key>[^/]*?)"
JSON = r"(?P<json>\.json)?$"

VIEWS = {
    "/-/cbir" + JSON: "catalogs.catalogs",
    CATALOG + JSON: "gallery.gallery",
    CATALOG + "/duplicates" + JSON: "duplicates.duplicates",
    CATALOG + "/statistics" + JSON: "figures.statistics",
    CATALOG + "/similar" + KEY + JSON: "similar.similar",
    CATALOG + "/figures" + KEY + JSON: "figures.figures",
    CATALOG + "/match" + KEY + JSON: "figures.match",
    CATALOG + "/thumbnail" + KEY + "$": "media.thumbnail",
    CATALOG + "/large" + KEY + "$": "media.large",
    CATALOG + "/reduced" + KEY + "$": "media.reduced",
}
UPLOAD_PATH = re.compile(CATALOG + JSON)
POST_VIEWS = {UPLOAD_PATH.pattern: "upload.by_upload"}


def _view(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    return getattr(importlib.import_module(f".views.{module}", __package__), function)


def _route(pattern: str) -> Callable[..., Any]:
    async def route(datasette: Any, request: Any) -> Any:
        from .dispatch import dispatch

        views = {"GET": VIEWS, "HEAD": VIEWS, "POST": POST_VIEWS}.get(request.method, {})
        return await dispatch(
            _view(views[pattern]) if pattern in views else None, datasette, request
        )

    return route


def routes() -> list[tuple[str, Callable[..., Any]]]:
    """Every route, each behind `dispatch` and so behind its check of permissions."""
    return [("^" + pattern, _route(pattern)) for pattern in VIEWS]


def is_upload(scope: dict[str, Any], base_url: str) -> bool:
    """Whether a request is a search by upload, which changes nothing and needs no CSRF token."""
    path = scope.get("raw_path") or scope["path"].encode()
    path = path.decode("latin-1").partition("?")[0]
    return bool(UPLOAD_PATH.match("/" + path.removeprefix(base_url).removeprefix("/")))
