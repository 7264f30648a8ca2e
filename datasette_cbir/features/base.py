"""What a plugin registers: features, and the measures that compare their values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .pixels import Pixels

Value = bytes | str | int | float
Values = Mapping[str, Value | None]
Rows = NDArray[np.int64]  # (n,) positions in a block
Scores = NDArray[np.float64]  # (n,)
Block = TypeVar("Block")


class Model(Protocol):
    """A pretrained model that a feature has loaded."""

    @property
    def name(self) -> str:
        """What the catalog records, and `load_model` takes again. Never a path.

        It may end in `@` and a revision, which is kept when the rest is asked for again.
        """

    def describe(self, batch: Sequence[Pixels]) -> Sequence[Values]:
        """The feature's values for each picture."""

    def describe_text(self, words: str) -> Values:
        """Values to rank pictures by, or a `CbirError` if the model reads no text."""


@dataclass(frozen=True)
class Feature:
    """Columns of `T_cbir` that are computed together from one picture.

    Give `describe`, or `load_model` for a feature that runs a model. A column that is left
    out of the result is NULL, as every column is for a picture with nothing visible.
    """

    name: str
    columns: Mapping[str, type]
    """Each column's type: `bytes`, `str`, `int` or `float`."""
    describe: Callable[[Pixels], Values] | None = None
    version: int = 1
    """Raise it whenever values change, and the next ingest computes them again."""
    optional: bool = False
    """Computed only after `ingest --with NAME`."""
    load_model: Callable[[str | None], Model] | None = None
    """Loads a model by its name, or the default one. It should cache what it loads."""


@dataclass(frozen=True)
class Measure(Generic[Block]):
    """A way to compare values, as SQL and over many rows at once. The two agree exactly."""

    sql: str
    """An SQL expression over `{a}`, a stored value, and `{b}`, the query."""
    higher_is_better: bool
    pack: Callable[[Sequence[Any]], Block]
    """Lays out stored values, none of them NULL, for `scan`. Checks each one."""
    scan: Callable[[Block, Any, Rows | None], Scores]
    """Scores a query against some rows of a block, or against all. Checks the query."""
    contenders: Callable[[Block, Any, float], Rows] | None = None
    """Finds, sooner than `scan`, ascending rows that include all with this score or better."""
