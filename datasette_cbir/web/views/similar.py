"""`/-/cbir/DB/TABLE/similar/ID`: the pictures like one picture, or like a region of it."""

from datasette import Response

from ...features.pixels import Pixels
from ...pictures import read_picture
from ...search.engine import Query
from ...search.queries import ByPicture, ByRow
from ..filters import read_filters, with_new_filter
from ..regions import Region
from ..results import ranked
from ..tiles import Tile
from ..visit import CatalogVisit
from ..work import PICTURES


async def similar(visit: CatalogVisit) -> Response:
    if visit.parameters.get("_filter_op") and not visit.wants_json:
        return Response.redirect(visit.address(with_new_filter(visit.parameters)))
    row, filtering = await visit.picture(visit.key), await read_filters(visit)
    query: Query = ByRow(row.key)
    if region := Region.parse(visit.parameters.get("_region")):
        stored, cut = await visit.thumbnail(row.key), region.cut
        pixels = await PICTURES.run(lambda: Pixels.of_visible(cut(read_picture(stored).image)))
        query = ByPicture(pixels, model=visit.settings.model or None, leave_out=row.key)
    results, picture = await ranked(visit, query, filtering), Tile(row, visit.urls)
    if visit.wants_json:
        return visit.json({"query": picture.as_json(), **results.as_json(visit)})
    return await visit.html(
        "similar",
        picture=picture,
        results=results,
        filtering=filtering,
        region=region,
        has_original=visit.original(row) is not None,
    )
