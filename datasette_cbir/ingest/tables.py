"""Ingesting a column of a table that the user already has."""

import os
from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path

from .. import pictures
from ..catalog.record import digest
from ..catalog.table_survey import Cell, TableSurvey
from ..catalog.writer import Entry, Failure
from ..errors import CbirError
from .addresses import Address, download_in_order, is_address
from .paths import file_digest, stamp_of
from .report import Progress, Report
from .run import Content, Options, Run, start


def ingest_table(
    db_path: str | os.PathLike[str],
    table: str,
    column: str,
    *,
    root: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    with_features: Collection[str] = (),
    without_features: Collection[str] = (),
    model: str | None = None,
    gps: bool | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Describe the pictures that a column holds or points to, leaving its table as it is.

    A cell is a BLOB, an http(s) address, or a path under `root`, by default the current folder.
    What describes a deleted row always goes. The rest is as `ingest`.
    """
    folder = Path(root or "").resolve()
    if not folder.is_dir():
        raise CbirError(f"There is no folder {root}: is its drive mounted?")
    if not Path(db_path).is_file():
        raise CbirError(f"There is no database {db_path}")
    options = Options(workers, with_features, without_features, model, gps, executor, progress)
    with start(Path(db_path), table, column, options) as run:
        return TableRun(run, folder).update()


class TableRun:
    """The steps of an ingest of a table."""

    def __init__(self, run: Run, root: Path) -> None:
        self.run, self.root = run, root
        self.survey = TableSurvey(run.conn, run.catalog, run.ledger)

    def update(self) -> Report:
        run, survey, report = self.run, self.survey, self.run.report
        if keyless := survey.read(self._examine):
            report.notes.append(f"Rows with no key of their own were skipped ({keyless:,}).")
        report.moved, report.pruned = survey.follow_rows(run.writer)
        unchanged = survey.compare(pictures.extra_installed)
        if run.confirm_unchanged(survey, self._digest):
            unchanged = survey.compare(pictures.extra_installed)
        report.unchanged = max(0, unchanged - report.moved)
        replaced = survey.replaced_keys()
        with closing(download_in_order(self._contents())) as contents:
            run.describe(
                contents,
                survey.count_pending(),
                lambda entry: entry.digest is None and entry.key not in replaced,
            )
        return run.finish(survey)

    def _examine(self, cell: Cell, cell_digest: bytes) -> tuple[int | None, int | None]:
        """The stamp of a cell and of its file, if it names one, and that file's size."""
        stamp = int.from_bytes(cell_digest[:8], signed=True)
        if isinstance(cell, bytes) or is_address(str(cell)):
            return stamp, None
        try:
            status = (self.root / str(cell)).stat()
        except (OSError, ValueError):
            return None, None
        return stamp ^ stamp_of(status), status.st_size

    def _contents(self) -> Iterator[tuple[Entry, Content | Address]]:
        return ((entry, self._content(entry)) for entry in self.survey.pending())

    def _content(self, entry: Entry) -> Content | Address:
        cell = self.survey.cell(entry.key)
        if cell is None or digest(cell) != entry.cell:
            return Failure("The row changed during the ingest", passing=True)
        if isinstance(cell, bytes):
            return cell
        if is_address(str(cell)):
            return Address(str(cell).strip())
        try:
            path = Path(os.path.realpath(self.root / str(cell)))
        except ValueError:
            return Failure("It is neither a path nor an http(s) address")
        if not path.is_relative_to(self.root):
            return Failure("Its path leads outside the folder given as --root", passing=True)
        return path

    def _digest(self, entry: Entry) -> bytes | None:
        content = self._content(entry)
        return file_digest(content, entry.size) if isinstance(content, Path) else None
