"""`look`: one short vector for a picture's color, texture and layout."""

import numpy as np

from ...hookspecs import hookimpl
from ..base import Feature, Values
from ..methods import Method
from ..pixels import ImageLike, Pixels
from ..vectors import VECTOR_SIMILARITY, vector_blob
from .layout import SKETCH_DIMENSIONS
from .parts import Parts
from .projection import shipped

VERSION = 1
# A value is these three vectors, end to end. The first two are the picture's appearance.
COLOR_DIMENSIONS, STRUCTURE_DIMENSIONS = 45, 52
APPEARANCE_DIMENSIONS = COLOR_DIMENSIONS + STRUCTURE_DIMENSIONS
DIMENSIONS = APPEARANCE_DIMENSIONS + SKETCH_DIMENSIONS
# Each has a fixed length, so that a lack of texture cannot drown a picture's color.
# The sketch is too short to sway a search, and long enough to survive rounding.
COLOR_LENGTH, STRUCTURE_LENGTH, SKETCH_LENGTH = 0.63, 0.77, 0.2


def look(image: ImageLike | Pixels) -> bytes:
    """The signature of a Pillow image or an array, as ingest stores it.

    `vector_similarity` compares two. Transparent pixels count for nothing, and a picture
    that has no others is a `PictureError`.
    """
    return _signature(Pixels.of_visible(image))


def _signature(pixels: Pixels) -> bytes:
    parts = Parts.of(pixels)
    color = COLOR_LENGTH * shipped("color")(parts.color)
    structure = STRUCTURE_LENGTH * shipped("structure")(parts.structure)
    values = np.concatenate([color, structure, SKETCH_LENGTH * parts.sketch])
    return vector_blob("look", values, VERSION)


def describe(pixels: Pixels) -> Values:
    """The `look` column, unless nothing is visible."""
    return {"look": _signature(pixels)} if len(pixels.colors) else {}


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("look", {"look": bytes}, describe, VERSION)]


@hookimpl
def register_methods() -> list[Method]:
    return [Method("look", "look", VECTOR_SIMILARITY, "color, texture and layout")]
