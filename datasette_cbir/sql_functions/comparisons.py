"""The functions of two values that SQL calls once a row."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .. import plugins
from ..errors import CbirError
from ..features import histograms, layers, scalars, vectors
from ..features.blobs import REFUSED, Encoding, refusal
from ..jit import entry_point


@dataclass(frozen=True)
class BlobComparison:
    """A kernel of two blobs."""

    kernel: Callable[[bytes, bytes], float]
    encoding: Encoding

    def compiled(self) -> Callable[[Any, Any], float]:
        """The quickest form. It returns `REFUSED` or raises `TypeError` for bad values."""
        return entry_point(self.kernel, b"", b"")

    def checked(self, a: object, b: object) -> float:
        """The score, or an error that names the cause."""
        if (
            isinstance(a, bytes)
            and isinstance(b, bytes)
            and (score := self.kernel(a, b)) != REFUSED
        ):
            return score
        plugins.learn_kinds()
        raise refusal(a, b, self.encoding)


class ColorComparison:
    """The distance of two colors, with the same two forms."""

    def compiled(self) -> Callable[[Any, Any], float]:
        distance = entry_point(scalars.hex_distance, b"", b"")
        spellings: dict[str, bytes] = {}  # How the query's color, the same on every row, is stored.

        def compare(a: str, b: str) -> float:
            first, second = a.encode(), b.encode()
            score = distance(spellings.get(a, first), spellings.get(b, second))
            if score < 0:
                spellings.clear()
                with suppress(CbirError):
                    spellings.update({text: scalars.canonical(text) for text in (a, b)})
            return score

        return compare

    def checked(self, a: object, b: object) -> float:
        return scalars.hex_distance(scalars.canonical(a), scalars.canonical(b))


COMPARISONS: dict[str, BlobComparison | ColorComparison] = {
    "hist_intersect": BlobComparison(histograms.hist_intersect, Encoding.HISTOGRAM),
    "hist_cosine": BlobComparison(histograms.hist_cosine, Encoding.HISTOGRAM),
    "layer_distance": BlobComparison(layers.layer_distance, Encoding.CLUSTERS),
    "vector_similarity": BlobComparison(vectors.vector_similarity, Encoding.VECTOR),
    "dominant_dist": ColorComparison(),
    "average_dist": ColorComparison(),
}
