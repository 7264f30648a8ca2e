"""A POST to `/-/cbir/DB/TABLE`: the pictures like one that a visitor sends."""

import base64
from typing import Any

from datasette import Response

from ...features.pixels import Pixels
from ...pictures import lossless, thumbnail
from ...search.queries import ByPicture
from ..addresses import data_url
from ..filters import read_filters, with_new_filter
from ..parameters import Parameters
from ..regions import Region
from ..results import ranked
from ..uploads import UPLOADS, parse_upload, read_body
from ..visit import CatalogVisit
from ..work import PICTURES


async def by_upload(visit: CatalogVisit) -> Response:
    with UPLOADS.held():
        kind, body = visit.request.headers.get("content-type", ""), await read_body(visit.request)
        upload = await PICTURES.run(lambda: parse_upload(kind, body))
    given = Parameters.parse(f"{visit.request.query_string}&{upload.fields}")
    visit.parameters = with_new_filter(given).changed(_next=given.get("_next"))
    filtering, region = await read_filters(visit), Region.parse(visit.parameters.get("_region"))
    pixels = Pixels.of_visible(Pixels(region.cut(upload.image) if region else upload.image))
    results = await ranked(visit, ByPicture(pixels, model=visit.settings.model or None), filtering)
    if visit.wants_json:
        return visit.json(results.as_json(visit))

    def shown() -> dict[str, Any]:
        kept = base64.b64encode(lossless(upload.image)).decode()
        return {
            "source": data_url(thumbnail(upload.image)),
            "kept": kept,
            "size": upload.image.size,
        }

    return await visit.html(
        "upload",
        results=results,
        filtering=filtering,
        region=region,
        upload=await PICTURES.run(shown),
    )
