"""`look`: one short vector for a picture's color, texture and layout."""

import numpy as np

from ...errors import PictureError
from ...hookspecs import hookimpl
from ..base import Feature, Values
from ..methods import Method
from ..pixels import ImageLike, Pixels
from ..vectors import VECTOR_SIMILARITY, vector_blob
from .layout import SKETCH_DIMENSIONS
from .parts import Parts
from .projection import shipped

DIMENSIONS = 128
APPEARANCE_DIMENSIONS = DIMENSIONS - SKETCH_DIMENSIONS
"""A value starts with this many learned numbers, and ends with the picture's sketch."""
SKETCH_LENGTH = 0.2
"""Beside the appearance's 1: too short to sway a search, long enough to survive rounding."""


def describe(pixels: Pixels) -> Values:
    """The `look` column, unless nothing is visible."""
    if not len(pixels.colors):
        return {}
    parts = Parts.of(pixels)
    values = np.concatenate([shipped()(parts.joined()), SKETCH_LENGTH * parts.sketch])
    return {"look": vector_blob("look", values)}


def look(image: ImageLike | Pixels) -> bytes:
    """The signature of a Pillow image or an array, as ingest stores it.

    `vector_similarity` compares two. Transparent pixels count for nothing, and a picture
    that has no others is a `PictureError`.
    """
    value = describe(Pixels.of(image)).get("look")
    if not isinstance(value, bytes):
        raise PictureError("The picture has no visible pixels")
    return value


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("look", {"look": bytes}, describe)]


@hookimpl
def register_methods() -> list[Method]:
    return [Method("look", "look", VECTOR_SIMILARITY, "color, texture and layout")]
