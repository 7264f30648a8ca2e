"""The papers' figures: for a picture, for a match, and for a catalog."""

from dataclasses import asdict
from typing import Any

from datasette import Response

from ...catalog.keys import parse_key
from ...catalog.values import row_values
from ...errors import CbirError
from ...features.layers import THRESHOLDS, layer_distance, matched_sets, read_layer
from ...features.methods import Key
from ...figures import SHOWN_METHODS, cluster_distribution, cube_edges, picture_figures
from ...pictures import read_picture
from ..tiles import Tile
from ..visit import CatalogVisit
from ..work import PICTURES


def _choice(visit: CatalogVisit, choices: Any, default: str) -> str:
    if (choice := visit.parameters.get("_by") or default) not in choices:
        raise CbirError(f"_by must be one of {', '.join(choices)}")
    return choice


async def _layers(visit: CatalogVisit, key: Key) -> dict[str, Any]:
    values = await visit.read(lambda conn: row_values(conn, visit.catalog, key))
    if any(values.get(name) is None for name in THRESHOLDS):
        raise CbirError("This picture has no color clusters: nothing in it is visible")
    return {name: values[name] for name in THRESHOLDS}


async def figures(visit: CatalogVisit) -> Response:
    by, row = _choice(visit, SHOWN_METHODS, "odh27"), await visit.picture(visit.key)
    layers, stored = await _layers(visit, row.key), await visit.thumbnail(row.key)
    found = await PICTURES.run(lambda: picture_figures(read_picture(stored).image))
    found["clusters"] = {name: list(map(asdict, read_layer(blob))) for name, blob in layers.items()}
    if visit.wants_json:
        return visit.json(found)
    picture = Tile(row, visit.urls)
    return await visit.html("figures", picture=picture, by=by, edges=cube_edges(), **found)


async def match(visit: CatalogVisit) -> Response:
    by, other = _choice(visit, THRESHOLDS, "layer1"), visit.parameters.get("_with")
    if other is None:
        raise CbirError("Give the other picture's key as _with")
    rows = [await visit.picture(key) for key in (visit.key, parse_key(visit.catalog, other))]
    first, second = [(await _layers(visit, row.key))[by] for row in rows]
    sets, distance = matched_sets(first, second), layer_distance(first, second)
    if visit.wants_json:
        return visit.json({"method": by, "distance": distance, "sets": list(map(asdict, sets))})
    pictures = [Tile(row, visit.urls) for row in rows]
    return await visit.html(
        "match", pictures=pictures, by=by, levels=THRESHOLDS, sets=sets, distance=distance
    )


async def statistics(visit: CatalogVisit) -> Response:
    counts = await visit.whole_catalog(cluster_distribution)
    if visit.wants_json:
        return visit.json({"clusters": counts})
    return await visit.html("statistics", counts=counts, levels=THRESHOLDS)
