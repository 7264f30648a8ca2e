"""How well each method finds pictures with the query's label."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..catalog.keys import key_array
from ..catalog.record import Catalog
from ..catalog.values import labels as read_labels
from ..errors import CbirError
from ..features.methods import Keys, Ranking
from ..search.engine import CatalogSearch, available_methods, prepare
from ..search.index import locate
from ..search.queries import ByRow
from .metrics import TOP, Quality, mean, quality

SEED = 0
FEWEST_QUERIES, MOST_QUERIES = 100, 2000
COMPARISONS = 10_000_000  # Queries times pictures, by default, between those two limits.


@dataclass(frozen=True)
class MethodQuality:
    """One method's means over all queries, and over those of each class."""

    overall: Quality
    classes: dict[str, Quality]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found."""

    table: str
    label: str
    pictures: int
    queries: int
    sampled: bool
    methods: dict[str, MethodQuality]

    def as_dict(self) -> dict[str, Any]:
        return {
            name: found.overall.as_dict()
            | {"classes": {label: each.as_dict() for label, each in found.classes.items()}}
            for name, found in self.methods.items()
        }

    @property
    def basis(self) -> str:
        """What the figures rest on, as a sentence."""
        queries = f"a seeded sample of {self.queries:,}" if self.sampled else f"{self.queries:,}"
        return f"{self.pictures:,} pictures labeled by {self.label}, with {queries} as queries."


def _shuffle_ties(ranking: Ranking, random: np.random.Generator) -> Keys:
    """Keys follow the folders, and so the labels: ties in key order would flatter a method."""
    runs = (np.diff(ranking.scores, prepend=np.nan) != 0).cumsum()
    return ranking.keys[(runs + random.random(len(runs))).argsort(kind="stable")]


def _ranked_keys(search: CatalogSearch, random: np.random.Generator) -> Keys:
    ranking = search.rank()
    keys = _shuffle_ties(ranking, random)
    if ranking.stages:  # Asked for every row, a method that prunes has pruned nothing.
        is_first = locate(np.sort(replace(search, k=TOP).rank().keys), keys) >= 0
        keys = np.concatenate([keys[is_first], keys[~is_first]])
    return keys


def evaluate(
    conn: sqlite3.Connection,
    catalog: Catalog,
    label: str,
    methods: Sequence[str] = (),
    queries: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Evaluation:
    """Rank the labeled pictures for each query in turn; by default with every method."""
    labeled = read_labels(conn, catalog, label)
    keys = key_array(catalog, list(labeled))
    names, classes, sizes = np.unique(
        np.array(list(labeled.values()), object), return_inverse=True, return_counts=True
    )
    eligible = np.flatnonzero(sizes[classes] > 1)
    if not len(eligible):
        raise CbirError(f"No two pictures have the same {label}, so there is nothing to find")
    count = queries or min(max(COMPARISONS // len(keys), FEWEST_QUERIES), MOST_QUERIES)
    chosen = np.sort(np.random.default_rng(SEED).permutation(eligible)[:count])

    results = {}
    for method in methods or available_methods(conn, catalog):
        random, found = np.random.default_rng(SEED), defaultdict(list)
        for done, row in enumerate(chosen, 1):
            search = prepare(conn, catalog, ByRow(keys.item(row)), method, len(keys))
            if len(ranked := _ranked_keys(replace(search, among=keys), random)):
                relevant = classes[locate(keys, ranked)] == classes[row]
                found[names[classes[row]]].append(quality(relevant, sizes[classes[row]] - 1))
            if progress:
                progress(method, done, len(chosen))
        if not found:
            raise CbirError(f"No labeled picture has a value for the method {method}")
        overall = mean([each for group in found.values() for each in group])
        results[method] = MethodQuality(
            overall, {name: mean(found[name]) for name in sorted(found)}
        )
    return Evaluation(
        catalog.name, label, len(keys), len(chosen), len(chosen) < len(eligible), results
    )
