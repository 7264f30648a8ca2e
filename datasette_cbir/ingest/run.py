"""What every ingest does: open the catalog, describe the pending entries, and report."""

import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ..catalog.database import checkpoint, open_for_writing
from ..catalog.ledger import Ledger, set_decoders, set_features
from ..catalog.record import Catalog
from ..catalog.residue import clear_residue, has_residue
from ..catalog.schema import create_catalog
from ..catalog.survey import Survey
from ..catalog.target import find_target
from ..catalog.writer import Description, Entry, Failure, Writer
from ..errors import CbirError
from .describe import Job, read_here
from .models import with_models
from .moves import digest_files
from .pool import Pool
from .processes import core_count
from .recipe import Recipe
from .report import Progress, Report

Content = Path | bytes | Failure
Saved = tuple[Entry, Description | Failure]

COMMIT_SECONDS = 1.0
COMMIT_PICTURES = 1000
CAUSES_SHOWN = 5
DECODERS = ("datasette-cbir", "pillow")


@dataclass(frozen=True)
class Options:
    """The arguments that `ingest` and `ingest_table` share."""

    workers: int | None
    with_features: Collection[str]
    without_features: Collection[str]
    model: str | None
    gps: bool | None
    executor: Executor | None
    progress: Progress | None


@dataclass
class Run:
    """One ingest, with its catalog open and ready for the features."""

    conn: sqlite3.Connection
    catalog: Catalog
    ledger: Ledger
    recipe: Recipe
    options: Options

    def __post_init__(self) -> None:
        self.report = Report(self.catalog.name)
        self.features = tuple(self.recipe.features)
        self.writer = Writer(self.conn, self.catalog, self.ledger.generation)
        self.progress: Progress = self.options.progress or (lambda stage, done, total: None)

    def confirm_unchanged(self, survey: Survey, read: Callable[[Entry], bytes | None]) -> bool:
        """Spare files whose dates changed but whose bytes did not. Returns whether any may be."""
        entries, total = survey.restamped()
        digests = digest_files(entries, total, read, self.progress)
        self.writer.restamp(entry for entry, digest in digests if digest == entry.digest)
        return total > 0

    def describe(
        self,
        contents: Iterable[tuple[Entry, Content]],
        total: int,
        is_new: Callable[[Entry], bool],
    ) -> None:
        """Describe and store each entry, in order."""
        if not total:
            return
        models = self.recipe.models()
        with self._pool(total) as pool:
            jobs = self._jobs(contents, pool, total)
            outcomes = with_models(pool.run(jobs, total), models)
            for batch in _by_time(self._counted(outcomes, total)):
                self.writer.save(batch)
                new = [is_new(entry) for entry, got in batch if isinstance(got, Description)]
                self.report.added += sum(new)
                self.report.updated += len(new) - sum(new)

    def preview(self, files: list[tuple[Entry, Path]]) -> Iterator[tuple[Entry, Description]]:
        """The facts and thumbnail of each file that can be read. Nothing is stored."""
        if not files:
            return
        jobs = ((entry, Job(path, entry.size or 0, ())) for entry, path in files)
        with self._pool(len(files)) as pool:
            for entry, outcome in pool.run(jobs, len(files)):
                if not isinstance(outcome, Failure):
                    yield entry, outcome.description

    def _pool(self, jobs: int) -> closing[Pool]:
        workers = min(self.options.workers or core_count(), jobs)
        return closing(Pool(workers, self.options.executor, self.progress))

    def finish(self, survey: Survey) -> Report:
        """Leave the catalog whole in its one file, and say what was done."""
        report = self.report
        report.failed, report.causes = survey.failed(CAUSES_SHOWN)
        report.outdated = survey.count_outdated()
        if has_residue(self.conn, self.catalog.tables):
            self.progress("Clearing the last traces of what was erased", 0, 0)
            clear_residue(self.conn, self.catalog.tables)
        if not checkpoint(self.conn):
            report.notes.append(
                "This database is in WAL mode, and a reader kept some changes in its -wal file:"
                " run the same command again before copying it."
            )
        return report

    def _jobs(
        self, contents: Iterable[tuple[Entry, Content]], pool: Pool, total: int
    ) -> Iterator[tuple[Entry, Job | Failure]]:
        """The workers start with the first job: a broken link is no reason to wait for them."""
        started = False
        for entry, content in contents:
            job = self._job(entry, content)
            if isinstance(job, Job) and not started:
                pool.warm_up(self.features)
                self.progress("Describing", 0, total)
                started = True
            yield entry, job

    def _job(self, entry: Entry, content: Content) -> Job | Failure:
        if isinstance(content, Path) and entry.stamp is None:
            content = read_here(content)
        if isinstance(content, Failure):
            return content
        size = len(content) if isinstance(content, bytes) else entry.size or 0
        digest = None if entry.generation is None else entry.digest
        lacking = self.ledger.lacking(entry.generation)
        return Job(content, size, self.features, self.catalog.gps, digest, lacking)

    def _counted(self, outcomes: Iterable[Saved], total: int) -> Iterator[Saved]:
        for done, outcome in enumerate(outcomes, 1):
            self.progress("Describing", done, total)
            yield outcome


@contextmanager
def start(path: Path, table: str | None, column: str | None, options: Options) -> Iterator[Run]:
    """Open a catalog or make one, once it is clear that its features can be computed."""
    if options.workers is not None and options.workers < 1:
        raise CbirError("There must be at least one worker")
    recipe = Recipe.asked(options.with_features, options.without_features, options.model)
    is_new = not path.exists()
    if is_new:  # So that a refusal leaves no file behind.
        recipe.follow(None)
    with open_for_writing(path) as conn:
        target = find_target(conn, table, column)
        if target.catalog or not is_new:
            recipe.follow(target.catalog)
        catalog = target.catalog or create_catalog(conn, target)
        gps = catalog.gps if options.gps is None else options.gps
        catalog, ledger = set_features(conn, catalog, recipe.features, recipe.model_names, gps)
        set_decoders(conn, catalog, ", ".join(f"{name} {version(name)}" for name in DECODERS))
        yield Run(conn, catalog, ledger, recipe, options)


def _by_time(outcomes: Iterable[Saved]) -> Iterator[list[Saved]]:
    batch: list[Saved] = []
    started = time.monotonic()
    for outcome in outcomes:
        batch.append(outcome)
        if len(batch) == COMMIT_PICTURES or time.monotonic() - started > COMMIT_SECONDS:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch
