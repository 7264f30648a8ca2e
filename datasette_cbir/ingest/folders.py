"""Ingesting folders and files."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path

from .. import pictures
from ..catalog.folder_survey import FolderSurvey, StoredFile
from ..catalog.sources import Sources
from ..catalog.writer import Entry
from ..errors import CbirError
from .moves import digest_files, match
from .paths import file_digest, locate_original, stamp_of
from .places import Given, Place, Places, check_paths
from .report import Progress, Report
from .run import Options, Run, start
from .swaps import FILES_PER_FOLDER, refuse_swaps
from .walk import Walk, is_passed_over

PathLike = str | os.PathLike[str]


def ingest(
    db_path: PathLike,
    paths: PathLike | Iterable[PathLike],
    *,
    table: str | None = None,
    workers: int | None = None,
    with_features: Collection[str] = (),
    without_features: Collection[str] = (),
    model: str | None = None,
    prune: bool = False,
    replace: bool = False,
    gps: bool | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Add folders and files to a catalog, or bring it up to date with them.

    The catalog remembers its features and `gps`; `gps=False` erases the positions. Pictures are
    described by `workers` processes, one per core by default, or on `executor`.
    """
    given = check_paths([paths] if isinstance(paths, str | os.PathLike) else paths)
    options = Options(workers, with_features, without_features, model, gps, executor, progress)
    with start(Path(db_path), table, None, options) as run:
        return FolderRun(run).update(given, prune, replace)


class FolderRun:
    """The steps of an ingest of folders. Each can be cut short and taken again."""

    def __init__(self, run: Run) -> None:
        self.run, self.report = run, run.report
        self.survey = FolderSurvey(run.conn, run.catalog, run.ledger)
        self.sources = Sources(run.conn, run.catalog)
        self.places = Places(self.sources, self.survey)
        self.walks: dict[str, Walk] = {}
        self.doubted: Counter[Path] = Counter()

    def update(self, given: list[Given], prune: bool, replace: bool) -> Report:
        self.run.writer.remove(self.survey.orphans())
        for place in self.places.place(given):
            self._find_files(place)
        self._compare()
        if self.places.merge_moved():
            self._compare()
        if self.run.confirm_unchanged(self.survey, self._digest):
            self._compare()
        self._follow_moves()
        if not replace:
            suspects = self.survey.overwritten(FILES_PER_FOLDER)
            refuse_swaps(self.survey, self.run.preview([(e, self._locate(e)) for e in suspects]))
        contents = ((entry, self._locate(entry)) for entry in self.survey.pending())
        self.run.describe(contents, self.survey.count_pending(), lambda entry: entry.key is None)
        self._settle_missing(prune)
        self.sources.forget_empty()
        report = self.run.finish(self.survey)
        self._explain_doubts(given)
        return report

    def _find_files(self, place: Place) -> None:
        source, location = place.source, place.given.location
        if not place.given.is_folder:
            status = location.stat()
            file = place.path, stamp_of(status), status.st_size
            self.survey.add(source, place.path, False, [file])
            return
        walk = self.walks.setdefault(source, Walk(self.places.roots[source], self.sources.at))
        self.survey.add(source, place.path, True, walk.files(location, place.path))
        while walk.inner_sources:
            inner, folder = walk.inner_sources.popitem()
            self.places.merge(inner, source, folder)

    def _compare(self) -> None:
        self.report.unchanged = self.survey.compare(pictures.extra_installed)

    def _follow_moves(self) -> None:
        rows = [row for row, covered in self.survey.unconfirmed() if self._has_left(row, covered)]
        sizes = {row.size for row in rows}
        files = (
            [entry for entry in self.survey.changed_files() if entry.size in sizes] if rows else []
        )
        moves = match(list(digest_files(files, len(files), self._digest, self.run.progress)), rows)
        with_source = min(self.places.moved, self.report.unchanged)
        self.report.unchanged -= with_source
        self.report.moved = len(moves) + with_source
        if moves:
            self.survey.move(moves)
            self.survey.compare(pictures.extra_installed)

    def _has_left(self, row: StoredFile, covered: bool) -> bool:
        if row.source not in self.places.roots or (covered and not is_passed_over(row.path)):
            return True
        return not os.path.lexists(self._locate(row))

    def _settle_missing(self, prune: bool) -> None:
        missing = self._missing()
        if prune and not self.places.recognized:
            self.report.pruned = self.run.writer.remove(missing)
            return
        self.report.missing = self.survey.mark_missing(missing)
        if prune and self.report.missing:
            self.report.notes.append(
                "Nothing was pruned, since a folder was found in a new place and could be a"
                " partial copy. If it is not, run the same command again."
            )
        elif self.report.missing:
            self.report.notes.append("Rows whose files are gone were kept: --prune removes them.")

    def _missing(self) -> Iterator[int]:
        """The rows whose file is surely gone."""
        for key, source, path in self.survey.unseen():
            root = self.places.roots[source]
            if (folder := self.walks[source].doubts(path)) is not None:
                self.doubted[locate_original(root, folder)] += 1
            elif not (is_passed_over(path) and os.path.lexists(locate_original(root, path))):
                yield key

    def _explain_doubts(self, given: list[Given]) -> None:
        for folder, count in self.doubted.items():
            kept = f"{folder} is empty or cannot be read, so its rows were kept ({count:,})"
            if any(folder == path.location for path in given):
                raise CbirError(f"{kept}: is its drive mounted?")
            self.report.missing += count
            self.report.notes.append(
                f"{kept}. Delete the folder itself to let --prune remove them."
            )

    def _locate(self, file: Entry | StoredFile) -> Path:
        return locate_original(self.places.roots[file.source], file.path)

    def _digest(self, entry: Entry) -> bytes | None:
        return file_digest(self._locate(entry), entry.size)
