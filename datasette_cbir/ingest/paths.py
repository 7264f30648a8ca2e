"""Files as a catalog knows them: by a path that is valid text, a stamp and a digest."""

import hashlib
import io
import os
import re
from pathlib import Path
from typing import BinaryIO

from ..catalog.record import DIGEST_BYTES, digest

ESCAPE = "\ufffd"
NEEDS_ESCAPE = re.compile(f"[{ESCAPE}\ud800-\udfff]")
ESCAPED_BYTES = re.compile(f"(?:{ESCAPE}[0-9A-F]{{2}})+")


def stored_name(name: str) -> str:
    """A name as SQLite can hold it: a byte that is not UTF-8 becomes U+FFFD and two hex digits."""
    if name.isascii():
        return name
    return NEEDS_ESCAPE.sub(
        lambda match: "".join(f"{ESCAPE}{byte:02X}" for byte in os.fsencode(match[0])), name
    )


def locate_original(folder: Path, stored_path: str) -> Path:
    """The file that a row's `path` names in its source's folder. Whether it exists is unchecked."""
    return folder / ESCAPED_BYTES.sub(
        lambda match: os.fsdecode(bytes.fromhex(match[0].replace(ESCAPE, ""))), stored_path
    )


def original_under(folder: Path, stored_path: str, follow_links: bool) -> Path | None:
    """`locate_original`, unless the path leads out of the folder; by a link, it may if asked."""
    settle = os.path.abspath if follow_links else os.path.realpath
    try:
        path = Path(settle(locate_original(folder, stored_path)))
    except ValueError:  # It holds a null character.
        return None
    return path if path.is_relative_to(settle(folder)) else None


def stamp_of(status: os.stat_result) -> int:
    """A number that changes when a file does, and gives away none of its dates.

    The time of the last change of status catches editors that put the other date back.
    """
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def stream_digest(file: BinaryIO) -> bytes:
    """`record.digest` of an open file, read a piece at a time."""
    if isinstance(file, io.BytesIO):  # hashlib would ask for its buffer, which copies it.
        return digest(file.getvalue())
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES]  # type: ignore[call-overload]


def file_digest(path: Path, size: int | None) -> bytes | None:
    """The digest of a file, or None if it cannot be read or has another size."""
    try:
        if path.is_file() and path.stat().st_size == size:
            with path.open("rb") as file:
                return stream_digest(file)
    except OSError:
        pass
    return None
