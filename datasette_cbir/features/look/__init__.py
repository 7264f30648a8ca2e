"""`look`: one short vector for a picture's color, texture and layout."""

import numpy as np

from ...errors import PictureError
from ...hookspecs import hookimpl
from ..base import Feature, Values
from ..methods import Method
from ..pixels import ImageLike, Pixels
from ..vectors import VECTOR_SIMILARITY, vector_blob


def describe(pixels: Pixels) -> Values:
    """The `look` column, unless nothing is visible."""
    if not len(pixels.colors):
        return {}
    boxes = pixels.colors.astype(np.intp) * 5 // 256 @ [25, 5, 1]
    shares = np.sqrt(np.bincount(boxes, minlength=128) / len(boxes))
    return {"look": vector_blob("look", shares - shares.mean())}


def look(image: ImageLike | Pixels) -> bytes:
    """The signature of a Pillow image or an array, for `vector_similarity` to compare."""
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
