"""The names of a catalog's tables."""

from dataclasses import dataclass
from enum import StrEnum

DEFAULT_TABLE = "images"
# SQLite uses an index on an expression only for a query that spells it alike.
SORT_DATE, SORT_HUE = "coalesce({}taken_at, '')", "coalesce({}hue, 1000)"


class Part(StrEnum):
    """The side tables of a catalog over `T`, by what follows `T` in their names."""

    FEATURES = "_cbir"
    PALETTE = "_cbir_palette"
    THUMBNAILS = "_cbir_thumbnails"
    FAILURES = "_cbir_failures"
    FILES = "_cbir_files"
    SOURCES = "_cbir_sources"
    CHANGES = "_cbir_changes"
    INFO = "_cbir_info"


def quote(name: str) -> str:
    """An SQL identifier. Backticks, since SQLite reads a missing "name" as a string."""
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Tables:
    """Where a catalog's tables are."""

    name: str
    schema: str = "main"

    def sql(self, part: Part | str = "") -> str:
        """The described table, or one of its side tables."""
        return f"{quote(self.schema)}.{quote(self.plain(part))}"

    def plain(self, part: Part | str) -> str:
        """The same table's name, with no schema and not quoted."""
        return self.name + part

    @property
    def side_names(self) -> list[str]:
        """The plain names of the side tables."""
        return [self.plain(part) for part in Part]


def same_name(names: list[str], wanted: str) -> str | None:
    """The name that SQLite takes `wanted` for. It ignores the case of ASCII letters."""
    folded = wanted.encode(errors="replace").lower()
    return next((name for name in names if name.encode().lower() == folded), None)
