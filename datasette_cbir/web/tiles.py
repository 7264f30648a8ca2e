"""Pictures as a grid shows them, and as JSON lists them."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from ..catalog.rows import PictureRow
from ..errors import CbirError
from ..features.palette import Swatch, read_palette
from .addresses import Addresses

NARROWEST, WIDEST = 0.4, 2.6  # A picture of a more extreme shape is fitted inside its tile.


@dataclass(frozen=True)
class Tile:
    """One picture in a list."""

    row: PictureRow
    urls: Addresses
    score: float | None = None

    @property
    def shape(self) -> float:
        """Width over height, known before the thumbnail loads."""
        return round(min(max((self.row.width or 1) / (self.row.height or 1), NARROWEST), WIDEST), 3)

    @cached_property
    def swatches(self) -> list[Swatch]:
        with suppress(CbirError):  # Nothing is visible, or the value is being computed again.
            return read_palette(self.row.palette)
        return []

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.row.key,
            "score": self.score,
            **self.row.facts(),
            "colors": [asdict(swatch) for swatch in self.swatches],
            "thumbnail": self.urls.thumbnail(self.row),
            "similar": self.urls.page("similar", self.row.key),
        }
