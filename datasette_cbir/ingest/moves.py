"""Matching files to the rows whose bytes they hold."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..catalog.folder_survey import StoredFile
from ..catalog.writer import Entry
from .report import Progress

Digested = tuple[Entry, bytes]


def digest_files(
    entries: Iterable[Entry], total: int, read: Callable[[Entry], bytes | None], progress: Progress
) -> Iterator[Digested]:
    """The entries whose file can be read, each with its digest."""
    for done, entry in enumerate(entries, 1):
        if digest := read(entry):
            yield entry, digest
        progress("Checking", done, total)


def match(files: Sequence[Digested], rows: Iterable[StoredFile]) -> dict[int, Entry]:
    """The file that each row has moved to. Among copies, one that kept its name comes first."""
    rows = list(rows)
    moves: dict[int, Entry] = {}
    for name_of in (posixpath.basename, lambda path: ""):
        waiting = defaultdict(list)
        for row in reversed(rows):
            if row.id not in moves:
                waiting[row.digest, name_of(row.path)].append(row.id)
        taken = set(moves.values())
        for entry, digest in files:
            keys = waiting.get((digest, name_of(entry.path)))
            if keys and entry not in taken:
                moves[keys.pop()] = entry
    return _without_evictions(moves)


def _without_evictions(moves: dict[int, Entry]) -> dict[int, Entry]:
    """A file that took the place of one that is gone counts as an edit, so no row is lost."""
    arriving = {entry.key: key for key, entry in moves.items() if entry.key is not None}
    for staying in [key for key in arriving if key not in moves]:
        while staying in arriving:
            staying = arriving[staying]
            del moves[staying]
    return moves
