"""What the commands have in common."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..catalog.record import Catalog

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

database_argument = click.argument("database", metavar="DB", type=EXISTING_FILE)
table_option = click.option(
    "--table", help="The catalog's table. [default: images, or the only one]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextmanager
def opened(database: Path, table: str | None) -> Iterator[tuple[sqlite3.Connection, "Catalog"]]:
    """A read-only connection with our SQL functions, and the catalog in it."""
    from ..catalog.readers import connect_read_only
    from ..catalog.record import open_catalog
    from ..sql_functions import register

    with closing(connect_read_only(database)) as conn:
        sqlite3.enable_callback_tracebacks(False)  # Importing Datasette turned them on.
        session = register(conn, log=False)
        try:
            yield conn, open_catalog(conn, table)
        except sqlite3.Error as error:
            session.explain(error)
            raise


def refuse_to_overwrite(output: Path, source: Path) -> None:
    """Stop before a result takes the place of what it was made from."""
    if output.exists() and output.samefile(source):
        raise click.ClickException(
            f"Writing to {output} would destroy the input: choose another file"
        )


def printable(text: str) -> str:
    """A name or label may hold line breaks, or codes that a terminal obeys."""
    return "".join(character if character.isprintable() else "?" for character in text)


def echo_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def echo_table(headers: Sequence[str], rows: Sequence[Sequence[Any]], alignment: str) -> None:
    """Print rows of text. `alignment` has an `l` or an `r` for each column."""
    from tabulate import tabulate

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    sides = [{"l": "left", "r": "right"}[side] for side in alignment]
    click.echo(tabulate(cells, headers, colalign=sides if cells else None, disable_numparse=True))
