"""`datasette cbir search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .shared import (
    EXISTING_FILE,
    database_argument,
    echo_json,
    echo_table,
    json_option,
    opened,
    table_option,
)

if TYPE_CHECKING:
    from ..catalog.record import Catalog
    from ..search.engine import Query


@click.command()
@database_argument
@click.argument("image", required=False, type=EXISTING_FILE)
@click.option("--id", "key", help="Find pictures like the row with this key.")
@click.option("--color", metavar="SPEC", help="Find colors, as in teal:0.6,ff8800:10%.")
@click.option("--tolerance", type=float, help="How far from --color still counts, from 0 to 100.")
@click.option("--ignore-backdrop", is_flag=True, help="Leave plain backdrops out of --color.")
@click.option("--text", metavar="WORDS", help="Find what words describe (ingest --with neural).")
@click.option("--model", metavar="FOLDER", help="The catalog's model, if it came from a folder.")
@click.option("--by", metavar="METHOD", help="How to rank. [default: best]")
@click.option(
    "-n",
    "count",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    help="How many matches.",
)
@click.option("--where", metavar="SQL", help="Search only the rows that pass this condition.")
@table_option
@json_option
def search(
    database: Path,
    by: str | None,
    count: int,
    where: str | None,
    table: str | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Find the pictures most like a row, a file, some colors or some words.

    \b
    datasette cbir search photos.db --id 12
    datasette cbir search photos.db sketch.png --by layer1
    datasette cbir search photos.db --color teal --where "taken_at like '2024%'"
    """
    if sum(asked[name] is not None for name in ("image", "key", "color", "text")) != 1:
        raise click.UsageError("Give one of IMAGE, --id, --color and --text")
    if asked["color"] is None and (asked["tolerance"] is not None or asked["ignore_backdrop"]):
        raise click.UsageError("--tolerance and --ignore-backdrop go with --color")
    if asked["color"] is not None and by is not None:
        raise click.UsageError("--by does not go with --color, which has one way to rank")

    from ..catalog.rows import Filter, filtered_keys, picture_rows
    from ..search import engine

    with opened(database, table) as (conn, catalog):
        among = filtered_keys(conn, catalog, Filter(where) if where else None)
        matches = engine.search(conn, catalog, _query(catalog, **asked), by, count, among).rows()
        rows = picture_rows(conn, catalog, [match["id"] for match in matches])
    found = [match | row.facts() for match, row in zip(matches, rows, strict=True)]
    if as_json:
        echo_json(found)
    else:
        cells = [
            (row.key, f"{each['score']:.4f}", row.location)
            for each, row in zip(found, rows, strict=True)
        ]
        echo_table(["id", "score", "picture"], cells, "rrl")


def _query(
    catalog: "Catalog",
    image: Path | None,
    key: str | None,
    color: str | None,
    tolerance: float | None,
    ignore_backdrop: bool,
    text: str | None,
    model: str | None,
) -> "Query":
    from ..catalog.keys import parse_key
    from ..features.pixels import Pixels
    from ..pictures import read_picture
    from ..search.queries import ByPicture, ByRow, ByText, by_color

    if image is not None:
        with image.open("rb") as file:
            return ByPicture(Pixels.of_visible(read_picture(file).image), model=model)
    if color is not None:
        return by_color(color, tolerance, ignore_backdrop)
    return ByRow(parse_key(catalog, key)) if text is None else ByText(text, model)
