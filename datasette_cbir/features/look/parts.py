"""Everything that is measured in a picture, before it is projected to a short vector."""

from dataclasses import dataclass

import numpy as np

from ..pixels import Pixels
from .hues import color_histograms
from .layout import edge_grid, sketch
from .planes import Floats, Planes
from .texture import texture_histograms


@dataclass(frozen=True)
class Parts:
    """A picture's histograms, by what they describe, and its sketch."""

    color: list[Floats]
    texture: list[Floats]
    edge_grid: Floats
    sketch: Floats

    @classmethod
    def of(cls, pixels: Pixels) -> "Parts":
        """Texture at three scales, and the rest at the middle one. Some pixel must be visible."""
        fine = Planes.of(pixels)
        medium = fine.halved()
        return cls(
            color_histograms(medium),
            [h for planes in (fine, medium, medium.halved()) for h in texture_histograms(planes)],
            edge_grid(medium),
            sketch(medium),
        )

    def in_order(self) -> list[Floats]:
        """Every part, in the order that the projection reads them."""
        return [*self.color, *self.texture, self.edge_grid, self.sketch]

    def joined(self) -> Floats:
        """Every part, end to end."""
        return np.concatenate(self.in_order())
