"""The `datasette cbir` commands. Each imports what it needs only when it runs."""

import sqlite3
from typing import Any

import click

from ..errors import CbirError
from .duplicates import duplicates
from .evaluate import evaluate
from .ingest import ingest
from .reduce import reduce
from .search import search
from .shared import printable


class OneLineErrors(click.Group):
    """Reports a user's mistake as one line, with no traceback and no usage text."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except (CbirError, sqlite3.Error, OSError, UnicodeError) as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(cls=OneLineErrors, commands=[ingest, search, duplicates, evaluate, reduce])
def cbir() -> None:
    """Search pictures by what they look like"""
