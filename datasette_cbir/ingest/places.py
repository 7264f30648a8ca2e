"""Which source each given path belongs to, though its folder may have moved."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..catalog.folder_survey import FolderSurvey, StoredFile
from ..catalog.sources import Sources
from ..errors import CbirError
from .paths import file_digest, locate_original, stamp_of, stored_name
from .walk import Walk

SAMPLE_FILES = 16


@dataclass(frozen=True)
class Given:
    """A folder or a file that a run was given."""

    location: Path
    """With the links among its folders resolved."""
    as_typed: Path
    is_folder: bool

    @property
    def folder(self) -> Path:
        return self.location if self.is_folder else self.location.parent


@dataclass(frozen=True)
class Place:
    """A given path, as a path in a source."""

    given: Given
    source: str
    path: str


def check_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Given]:
    """The paths of a run, outermost first. Any that cannot be read is an error."""
    found = set()
    for path in map(Path, paths):
        if path.is_dir():
            os.scandir(path).close()
            found.add(Given(path.resolve(), path.absolute(), True))
        elif path.is_file():
            found.add(Given(path.parent.resolve() / path.name, path.absolute(), False))
        else:
            raise CbirError(f"There is no folder or file {path}: is its drive mounted?")
    if not found:
        raise CbirError("Give a folder of pictures, or --table and --column")
    return sorted(found, key=lambda given: (len(given.folder.parts), given.location))


class Places:
    """The sources that a run has found, and the ways to find more."""

    def __init__(self, sources: Sources, survey: FolderSurvey) -> None:
        self.sources, self.survey = sources, survey
        self.roots: dict[str, Path] = {}
        self.moved = 0
        self.recognized: set[str] = set()
        """The sources that this run knows only by their contents."""
        self._samples: dict[str, list[StoredFile]] = {}

    def place(self, paths: list[Given]) -> Iterator[Place]:
        """Find or make the source of each path, once those around it have been walked."""
        for given in paths:  # Those that are where they were cannot be taken for moved.
            self._known(given)
        for given in paths:
            yield self._known(given) or self._moved(given) or self._new(given)

    def merge(self, inner: str, source: str, folder: str) -> bool:
        """Make a source that was found inside another a part of it."""
        count = self.sources.merge(inner, source, folder)
        self.moved += count
        return count > 0

    def merge_moved(self) -> bool:
        """Merge the sources whose files are among the new ones. Returns whether any were."""
        merged = False
        for name in self._unfound() if self.survey.count_pending() else ():
            sample = self._sample(name)
            votes = Counter(
                (entry.source, entry.path.removesuffix(file.path).rstrip("/"))
                for entry in self.survey.new_files_of_size(file.size for file in sample)
                for file in sample
                if entry.size == file.size and f"/{entry.path}".endswith(f"/{file.path}")
            )
            for (source, folder), _ in votes.most_common(SAMPLE_FILES):
                location = locate_original(self.roots[source], folder)
                if self._is_at(name, location) and self.merge(name, source, folder):
                    self.recognized.add(source)
                    merged = True
                    break
        return merged

    def _known(self, given: Given) -> Place | None:
        """By the nearest folder that is a source. The path as typed may lead through its links."""
        for path in (given.location, given.as_typed):
            for folder in (path, *path.parents):
                root = folder if path is given.location else folder.resolve()
                inner = path.relative_to(folder)
                if ".." not in inner.parts and (source := self.sources.at(root)):
                    self.roots[source] = root
                    return Place(given, source, stored_name("/".join(inner.parts)))
        return None

    def _moved(self, given: Given) -> Place | None:
        for folder in (given.folder, *given.folder.parents):
            for old in self._unfound():
                if self._is_at(old, folder):
                    name, count = self.sources.relocate(old, folder, _name_of(folder))
                    self.moved += count
                    self.recognized.add(name)
                    return self._known(given)
        return None

    def _new(self, given: Given) -> Place:
        source = self.sources.add(given.folder, _name_of(given.folder))
        self.roots[source] = given.folder
        return Place(given, source, "" if given.is_folder else stored_name(given.location.name))

    def _unfound(self) -> list[str]:
        return [name for name in self.sources.names if name not in self.roots]

    def _sample(self, source: str) -> list[StoredFile]:
        if source not in self._samples:
            self._samples[source] = self.survey.sample(source, SAMPLE_FILES)
        return self._samples[source]

    def _is_at(self, source: str, folder: Path) -> bool:
        """Whether a source has moved to a folder, as opposed to being copied there."""
        if not self._has_same_files(folder, source) and not self._is_whole_copy(folder, source):
            return False
        return not any(
            self.sources.at(other) == source
            and self._holds(other, source)
            and not other.samefile(folder)
            for other in _neighbors(folder)
        )

    def _has_same_files(self, folder: Path, source: str) -> bool:
        """A folder that is renamed or mounted elsewhere keeps its files' stamps. A copy cannot."""
        sample = self._sample(source)
        statuses = ((_status(folder, file), file.stamp) for file in sample)
        same = sum(1 for status, stamp in statuses if status and stamp_of(status) == stamp)
        return 2 * same > len(sample)

    def _is_whole_copy(self, folder: Path, source: str) -> bool:
        """As a move to another drive leaves it. With a new name, it must hold nothing else."""
        sample = self._sample(source)
        if not sample or not all(_has_bytes(folder, file) for file in sample):
            return False
        count = self.survey.count_failures(source)
        for file in self.survey.present(source):
            if not (status := _status(folder, file)) or status.st_size != file.size:
                return False
            count += 1
        found = Walk(folder, lambda location: None).files(folder, "")
        return source == _name_of(folder) or sum(1 for _ in found) <= count

    def _holds(self, folder: Path, source: str) -> bool:
        sample = self._sample(source)
        return 2 * sum(_has_bytes(folder, file) for file in sample) > len(sample)


def _has_bytes(folder: Path, file: StoredFile) -> bool:
    return file_digest(locate_original(folder, file.path), file.size) == file.digest


def _status(folder: Path, file: StoredFile) -> os.stat_result | None:
    with suppress(OSError):
        return locate_original(folder, file.path).stat()
    return None


def _name_of(folder: Path) -> str:
    return stored_name(folder.name) or "root"


def _neighbors(folder: Path) -> Iterator[Path]:
    """Where the original of a copy is likely to be: only a hash of its location is kept."""
    for ancestor in (folder, *folder.parents):
        with suppress(OSError):
            for sibling in ancestor.parent.iterdir():
                yield from (sibling, sibling / folder.relative_to(ancestor), sibling / folder.name)
