"""Pictures themselves. Each is encoded by us, so none carries a file's metadata."""

import zlib
from pathlib import Path

from datasette import Response

from ...errors import NotFound, PictureError
from ...figures import SHOWN_METHODS
from ...ingest import stream_digest
from ...pictures import encode, lossless, media_type, read_picture
from ...reduce import reduce_colors
from ..visit import CatalogVisit
from ..work import PICTURES

LARGE_SIDE = 2048
# An address with a version names one picture. Even so, a table may be made private later.
VERSIONED_SECONDS, PLAIN_SECONDS = 86_400, 60


def _respond(visit: CatalogVisit, data: bytes, kind: str) -> Response:
    sent = visit.request.headers
    is_anonymous = visit.request.actor is None and not {"cookie", "authorization"} & set(sent)
    seconds = VERSIONED_SECONDS if visit.parameters.get("_v") else PLAIN_SECONDS
    headers = {
        "Cache-Control": f"{'public' if is_anonymous else 'private'}, max-age={seconds}",
        "ETag": f'"{len(data):x}-{zlib.crc32(data):x}"',
        "X-Content-Type-Options": "nosniff",
    }
    if sent.get("if-none-match") == headers["ETag"]:
        return Response(b"", status=304, headers=headers, content_type=kind)
    return Response(data, headers=headers, content_type=kind)


async def thumbnail(visit: CatalogVisit) -> Response:
    data = await visit.thumbnail(visit.key)
    return _respond(visit, data, media_type(data))


def _enlarged(path: Path, version: str) -> bytes:
    """Only the file that was described will do: another may have taken its name."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                if stream_digest(file).hex().startswith(version):
                    file.seek(0)
                    return encode(read_picture(file, side=LARGE_SIDE).image)
    except (OSError, ValueError, PictureError):
        pass
    raise NotFound(
        "The original is not where the settings say, or has changed since it was described"
    )


async def large(visit: CatalogVisit) -> Response:
    row = await visit.picture(visit.key)
    if (path := visit.original(row)) is None:
        raise NotFound("This site serves only thumbnails of this picture")
    data = await PICTURES.run(lambda: _enlarged(path, row.version))
    return _respond(visit, data, media_type(data))


async def reduced(visit: CatalogVisit) -> Response:
    stored, method = await visit.thumbnail(visit.key), visit.parameters.get("_by")
    if method not in SHOWN_METHODS:
        raise NotFound(f"_by must be one of {', '.join(SHOWN_METHODS)}")
    data = await PICTURES.run(
        lambda: lossless(reduce_colors(read_picture(stored).image, method).image)
    )
    return _respond(visit, data, "image/png")
