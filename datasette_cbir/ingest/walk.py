"""Finding the pictures under a folder."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .. import pictures
from .paths import stamp_of, stored_name

Found = tuple[str, int | None, int]  # path, stamp, size
Subfolder = tuple[str, os.DirEntry[str]]

CLUTTER = frozenset(
    {
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "@__thumb",
        "@eadir",
        "@recently-snapshot",
        "@recycle",
        "__macosx",
        "lost+found",
        "recycler",
        "system volume information",
    }
)


def is_hidden(name: str) -> bool:
    """Whether a name is hidden, or what a system keeps its previews and deleted files under."""
    return name.startswith(".") or name.lower() in CLUTTER


def is_picture_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in pictures.SUFFIXES


def is_passed_over(path: str) -> bool:
    """Whether a walk would not find a file, so that it is in a catalog only by being named."""
    return not is_picture_name(path) or any(map(is_hidden, path.split("/")))


@dataclass
class Walk:
    """The walks of one source. Paths are as stored, relative to its folder."""

    root: Path
    source_at: Callable[[str], str | None]
    doubtful: set[str] = field(default_factory=set)
    """Empty or unreadable folders, and broken links: any could be a drive that is not mounted."""
    inner_sources: dict[str, str] = field(default_factory=dict)
    """The folder at which each other source was met."""
    _followed: set[Path] = field(default_factory=set)

    def files(self, folder: Path, path: str) -> Iterator[Found]:
        """The pictures under a folder. What cannot be examined has no stamp."""
        self._followed.add(folder)
        found = None
        for found in self._files(folder, path):
            yield found
        if found is None:  # A stray file in a mount point does not make it the drive.
            self.doubtful.add(path)

    def _files(self, folder: Path, path: str) -> Iterator[Found]:
        stack = [(str(folder), path, False)]
        while stack:
            location, path, linked = stack.pop()
            if path and (other := self.source_at(location)):
                if linked:  # It is in the catalog under its own name.
                    self.doubtful.add(path)
                    continue
                self.inner_sources[other] = path
            folders: list[Subfolder] = []
            try:
                yield from self._list(location, path, folders)
            except OSError:
                self.doubtful.add(path)
                yield path, None, 0
            stack += reversed(list(self._to_enter(folders, linked)))

    def doubts(self, path: str) -> str | None:
        """The doubtful folder that a path is in, if any."""
        while path and path not in self.doubtful:
            path = path.rpartition("/")[0]
        return path if path in self.doubtful else None

    def _to_enter(self, folders: list[Subfolder], linked: bool) -> Iterator[tuple[str, str, bool]]:
        for path, entry in sorted(folders, key=lambda folder: folder[0]):
            if entry.is_symlink():
                if self._is_new(target := Path(entry.path).resolve()):
                    self._followed.add(target)
                    yield str(target), path, True
            elif not (linked and Path(entry.path) in self._followed):
                yield entry.path, path, linked

    def _list(self, location: str, path: str, folders: list[Subfolder]) -> Iterator[Found]:
        prefix, empty = f"{path}/" if path else "", True
        with os.scandir(location) as entries:
            for entry in entries:
                if is_hidden(entry.name):
                    continue
                inner, empty = prefix + stored_name(entry.name), False
                try:
                    if entry.is_dir():
                        folders.append((inner, entry))
                    elif is_picture_name(entry.name):
                        if stat.S_ISREG((status := entry.stat()).st_mode):
                            yield inner, stamp_of(status), status.st_size
                    elif entry.is_symlink():
                        entry.stat()  # Raises if the link is broken.
                except OSError:
                    self.doubtful.add(inner)
                    if is_picture_name(entry.name):
                        yield inner, None, 0
        if empty:
            self.doubtful.add(path)

    def _is_new(self, target: Path) -> bool:
        """Whether a link leads neither round in a loop nor to what the walk finds anyway."""
        if self.root.is_relative_to(target) or target in self._followed:
            return False
        return all(
            any(map(is_hidden, target.relative_to(walked).parts))
            for walked in (self.root, *self._followed)
            if target.is_relative_to(walked)
        )
