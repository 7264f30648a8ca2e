"""`datasette cbir ingest`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .progress import Bars
from .shared import printable

if TYPE_CHECKING:
    from ..ingest import Report

COUNTS = ("added", "updated", "moved", "unchanged", "pruned", "missing", "failed")
ALWAYS_COUNTED = ("added", "failed")


@click.command()
@click.argument("database", metavar="DB", type=click.Path(path_type=Path))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--table", help="The catalog's table. [default: images]")
@click.option("--column", help="Describe this column of --table: paths, BLOBs or addresses.")
@click.option(
    "--root",
    type=click.Path(path_type=Path),
    help="The folder that the column's paths are under. [default: the current one]",
)
@click.option(
    "--with",
    "with_features",
    metavar="FEATURE",
    multiple=True,
    help="Also compute an optional feature, now and in later runs.",
)
@click.option(
    "--without",
    "without_features",
    metavar="FEATURE",
    multiple=True,
    help="Erase an optional feature, and stop computing it.",
)
@click.option("--model", metavar="NAME_OR_FOLDER", help="The model for --with neural.")
@click.option("--prune", is_flag=True, help="Remove the rows of files that are gone.")
@click.option(
    "--replace",
    is_flag=True,
    help="Let a folder of other pictures take over the rows of its names.",
)
@click.option(
    "--gps/--no-gps",
    default=None,
    help="Store where pictures were taken, now and in later runs; or erase that.",
)
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes to describe with. [default: all cores]"
)
@click.option("--dask", metavar="ADDRESS", help="Describe on the Dask cluster at this address.")
def ingest(
    database: Path,
    paths: tuple[Path, ...],
    table: str | None,
    column: str | None,
    root: Path | None,
    dask: str | None,
    prune: bool,
    replace: bool,
    **options: Any,
) -> None:
    """Add pictures to a catalog, or bring it up to date.

    \b
    datasette cbir ingest photos.db ~/Pictures
    datasette cbir ingest museum.db --table objects --column image_url
    """
    from ..ingest import ingest as ingest_paths
    from ..ingest import ingest_table
    from ..ingest.cluster import dask_executor

    if column is not None and (paths or table is None):
        raise click.ClickException("--column needs --table, and no folders")
    if column is None and root is not None:
        raise click.ClickException("--root needs --table and --column")
    with ExitStack() as stack:
        if dask:
            options["executor"], threads = stack.enter_context(dask_executor(dask))
            options["workers"] = options["workers"] or threads
        options["progress"] = stack.enter_context(Bars())
        if table is not None and column is not None:
            report = ingest_table(database, table, column, root=root, **options)
        else:
            report = ingest_paths(
                database, paths, table=table, prune=prune, replace=replace, **options
            )
    for line in summary(report, database):
        click.echo(click.format_filename(line))


def summary(report: "Report", database: Path) -> list[str]:
    """What a run did, and how to look at it."""
    from datasette.utils import tilde_encode

    from ..catalog.names import Part

    counts = {name: getattr(report, name) for name in COUNTS}
    shown = (f"{n:,} {name}" for name, n in counts.items() if n or name in ALWAYS_COUNTED)
    lines = [f"Pictures: {', '.join(shown)}."]
    lines += [f"  {printable(path)}: {error}" for path, error in report.causes]
    if report.failed:
        lines.append(f"The table {report.table}{Part.FAILURES} lists every failure.")
    lines += report.notes
    if report.outdated:
        lines.append(f"{report.outdated:,} still lack a feature, until they are read again.")
    if not any(counts.values()):
        return [*lines, "No pictures were found."]
    name = tilde_encode(click.format_filename(database.stem))
    return [
        *lines,
        f"To look at them, run: datasette {shlex.quote(str(database))}",
        f"and open http://127.0.0.1:8001/-/cbir/{name}/{tilde_encode(report.table)}",
    ]
