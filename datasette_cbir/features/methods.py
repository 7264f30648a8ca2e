"""Ranking methods, and what one may ask of a catalog without knowing how it is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from .base import Measure, Rows, Scores, Value

Result = TypeVar("Result")
Key = int | str
Keys = NDArray[Any]  # (n,) int64, or str objects


@dataclass(frozen=True)
class Stage:
    """One step of a method that narrows its candidates."""

    name: str
    limit: float | None
    """The distance within which it kept rows, or None where it applied none."""
    kept: int


@dataclass(frozen=True)
class Ranking:
    """Rows, best first, with ties in key order."""

    keys: Keys
    scores: Scores
    stages: tuple[Stage, ...] = ()


class Index(Protocol):
    """One column's values at one moment, in key order, without its NULLs."""

    @property
    def keys(self) -> Keys:
        """Every row's key, ascending."""

    def positions(self, keys: Keys) -> Rows:
        """Where each key is in `keys`, or -1."""

    def top(
        self, query: Any, k: int, among: Keys | None = None, exclude: Keys | None = None
    ) -> Ranking:
        """The exact best `k`. `among` is ascending and has no repeats."""

    def scores(self, query: Any, rows: Rows | None = None) -> Scores:
        """The score of the rows at some ascending positions, or of all."""

    def gather(self, rows: Rows, part: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
        """`part(block)[row]` for one or more positions, in the order given."""

    def derived(self, compute: Callable[["Index"], Result]) -> Result:
        """`compute(self)`, remembered until the catalog changes."""


class Search(Protocol):
    """One question to one catalog."""

    @property
    def k(self) -> int:
        """How many rows to return."""

    @property
    def among(self) -> Keys | None:
        """The only keys that may be returned, ascending; or None for all."""

    @property
    def exclude(self) -> Keys:
        """Keys that must not be returned, such as the query's own."""

    @property
    def options(self) -> Mapping[str, float]:
        """Settings of the method that the user has changed."""

    def value(self, column: str) -> Value | None:
        """The query's value for a column, or None if it has none and none can be computed."""

    def index(self, column: str, measure: Measure[Any]) -> Index:
        """The catalog's values for a column. Empty if it has no such column."""


@dataclass(frozen=True)
class Method:
    """A way to rank: by `measure` on `column`, unless it has a `rank` of its own."""

    name: str
    column: str
    """The column that a catalog needs in order to offer this method."""
    measure: Measure[Any]
    summary: str = ""
    """A few words for the page's menu."""
    rank: Callable[[Search], Ranking] | None = None


NO_MATCHES = Ranking(np.empty(0, np.int64), np.empty(0))
