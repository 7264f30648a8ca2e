"""Every registered feature and ranking method."""

import importlib
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import pluggy

from . import hookspecs
from .errors import CbirError
from .features.base import Feature
from .features.blobs import register_kind
from .features.methods import Method

BUILT_IN = (
    "search.best",
    "features.look",
    "neural",
    "search.cascade",
    "features.octree",
    "features.odh",
    "features.lbg",
    "features.palette",
    "features.fingerprint",
)
COLUMN_NAME = re.compile(r"[a-z][a-z0-9_]*")


@cache
def manager() -> pluggy.PluginManager:
    """The plugin manager, with our own modules and the `datasette_cbir` entry points."""
    plugins = pluggy.PluginManager("datasette_cbir")
    plugins.add_hookspecs(hookspecs)
    for name in BUILT_IN:
        plugins.register(importlib.import_module(f"{__package__}.{name}"))
    plugins.load_setuptools_entrypoints("datasette_cbir")
    return plugins


def _by_name(results: Iterable[Iterable[Any]], what: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for result in reversed(list(results)):  # pluggy calls the last to register first.
        for item in result:
            if found.setdefault(item.name, item) is not item:
                raise CbirError(f"Two plugins register the {what} {item.name}")
    return found


def features() -> dict[str, Feature]:
    """Every feature, by name."""
    return _features(frozenset(manager().get_plugins()))


def learn_kinds() -> None:
    """Let the header of any plugin's blob be read back as its column's name."""
    features()


@lru_cache(maxsize=1)
def _features(registered: frozenset[object]) -> dict[str, Feature]:
    found = _by_name(manager().hook.register_features(), "feature")
    taken = {"id"}
    for feature in found.values():
        for column in feature.columns:
            if column in taken or not COLUMN_NAME.fullmatch(column):
                raise CbirError(f"The feature {feature.name} cannot have a column named {column!r}")
            taken.add(column)
            register_kind(column)
    return found


def methods() -> dict[str, Method]:
    """Every ranking method, by name."""
    return _methods(frozenset(manager().get_plugins()))


@lru_cache(maxsize=1)
def _methods(registered: frozenset[object]) -> dict[str, Method]:
    """Every search asks, so the hooks are called again only when the plugins have changed."""
    return _by_name(manager().hook.register_methods(), "method")


def feature_of(column: str) -> Feature:
    """The feature that computes a column."""
    by_column = {name: feature for feature in features().values() for name in feature.columns}
    if column not in by_column:
        raise CbirError(f"Unknown feature {column[:40]!r}: choose from {', '.join(by_column)}")
    return by_column[column]
