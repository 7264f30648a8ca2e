"""What a run tells its caller, as it goes and at its end."""

from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the pictures done and their total. A total of 0 is a message."""


@dataclass
class Report:
    """What a run did, counted in pictures."""

    table: str
    added: int = 0
    updated: int = 0
    """Described again, since the picture or the features changed."""
    moved: int = 0
    """Found under another path or key, and not decoded."""
    unchanged: int = 0
    failed: int = 0
    """All that cannot be read now, whichever run found that out."""
    pruned: int = 0
    missing: int = 0
    """Rows that were kept though their file was not found."""
    outdated: int = 0
    """Rows anywhere in the catalog that still lack a feature."""
    causes: list[tuple[str, str]] = field(default_factory=list)
    """The path and the error of the first few failures."""
    notes: list[str] = field(default_factory=list)
    """Whatever else the user should know."""
