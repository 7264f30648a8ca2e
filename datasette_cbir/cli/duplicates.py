"""`datasette cbir duplicates`."""

from pathlib import Path

import click

from .shared import database_argument, echo_json, echo_table, json_option, opened, table_option


@click.command()
@database_argument
@table_option
@json_option
def duplicates(database: Path, table: str | None, as_json: bool) -> None:
    """List groups of near-duplicates, largest copy first. Nothing is deleted."""
    from ..duplicates.groups import duplicate_keys, group_json, largest_first

    with opened(database, table) as (conn, catalog):
        found = (largest_first(conn, catalog, keys) for keys in duplicate_keys(conn, catalog))
        groups = [rows for rows in found if rows]
    if as_json:
        echo_json([group_json(rows) for rows in groups])
    elif groups:
        cells = [
            (number, row.key, f"{row.width} x {row.height}", row.file_size, row.location)
            for number, rows in enumerate(groups, 1)
            for row in rows
        ]
        echo_table(["group", "id", "pixels", "bytes", "picture"], cells, "rrrrl")
    else:
        click.echo("No near-duplicates were found.", err=True)
