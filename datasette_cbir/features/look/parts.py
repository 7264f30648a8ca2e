"""Everything that is measured in a picture, before it is projected to a short vector."""

from dataclasses import dataclass

from ..pixels import Pixels
from .hues import color_histograms
from .layout import edge_grid, sketch
from .planes import Floats, Planes
from .texture import texture_histograms


@dataclass(frozen=True)
class Parts:
    """A picture's histograms, in the order that the projections read them, and its sketch."""

    color: list[Floats]
    structure: list[Floats]
    sketch: Floats

    @classmethod
    def of(cls, pixels: Pixels) -> "Parts":
        """Texture at three scales, and the rest at the middle one. Some pixel must be visible."""
        fine = Planes.of(pixels)
        medium = fine.halved()
        scales = fine, medium, medium.halved()
        texture = [histogram for planes in scales for histogram in texture_histograms(planes)]
        outline = sketch(medium)
        return cls(color_histograms(medium), [*texture, edge_grid(medium), outline], outline)
