"""The learned maps from a picture's parts to a few numbers. `benchmarks/fit_look.py` fits them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..vectors import LARGEST
from .planes import Floats, multiply

SHIPPED_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Projection:
    """The directions in which scenes differ much, and views of one scene little."""

    mean: Floats  # (measurements,)
    matrix: Floats  # (measurements, dimensions)

    def __call__(self, parts: list[Floats]) -> Floats:
        """A vector of length 1."""
        values = multiply((np.concatenate(parts) - self.mean)[None], self.matrix)[0]
        return values / np.sqrt(np.square(values).sum())

    def save(self, path: Path) -> None:
        """Write the matrix at a byte a number, with a scale for each row."""
        scales = np.maximum(np.abs(self.matrix).max(axis=1, keepdims=True), 1e-9) / LARGEST
        matrix = np.rint(self.matrix / scales).astype(np.int8)
        np.savez_compressed(path, mean=self.mean, matrix=matrix, scales=scales)

    @classmethod
    def load(cls, path: Path) -> "Projection":
        with np.load(path) as arrays:
            return cls(arrays["mean"], np.ascontiguousarray(arrays["matrix"] * arrays["scales"]))


@cache
def shipped(name: str) -> Projection:
    """A projection that comes with the package."""
    return Projection.load(SHIPPED_FOLDER / f"{name}.npz")
