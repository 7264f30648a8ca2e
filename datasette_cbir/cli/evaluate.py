"""`datasette cbir evaluate`."""

import sys
from pathlib import Path

import click

from .progress import Bars
from .shared import (
    NEW_FILE,
    database_argument,
    echo_json,
    echo_table,
    json_option,
    opened,
    printable,
    refuse_to_overwrite,
    table_option,
)


@click.command()
@database_argument
@click.option(
    "--label", metavar="COLUMN", required=True, help="The column that gives each picture's class."
)
@click.option(
    "--by", "methods", metavar="METHOD", multiple=True, help="A method to measure. [default: all]"
)
@click.option(
    "--queries",
    type=click.IntRange(min=1),
    help="The most queries to take. [default: 100 to 2,000, by the catalog's size]",
)
@click.option(
    "--report", metavar="FILE.html", type=NEW_FILE, help="Also write curves and per-class bars."
)
@table_option
@json_option
def evaluate(
    database: Path,
    label: str,
    methods: tuple[str, ...],
    queries: int | None,
    report: Path | None,
    table: str | None,
    as_json: bool,
) -> None:
    """Measure how well each method finds pictures of the query's class.

    \b
    datasette cbir evaluate corel.db --label folder --report corel.html
    """
    from ..evaluate import evaluate as measure
    from ..evaluate.metrics import FIGURES
    from ..evaluate.report import render_report

    if report:
        refuse_to_overwrite(report, database)
    with opened(database, table) as (conn, catalog), Bars() as bars:
        found = measure(
            conn, catalog, label, methods, queries, bars if sys.stderr.isatty() else None
        )
    click.echo(printable(found.basis), err=True)
    if as_json:
        echo_json(found.as_dict())
    else:
        cells = [
            [name, *(f"{figure:.3f}" for figure in each.overall.figures)]
            for name, each in found.methods.items()
        ]
        echo_table(["method", *FIGURES], cells, "lrrrr")
    if report:
        report.write_text(render_report(found), encoding="utf-8")
