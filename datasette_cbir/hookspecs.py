"""The hooks through which every feature and ranking method registers, ours included."""

from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("datasette_cbir")
hookimpl = pluggy.HookimplMarker("datasette_cbir")


@hookspec
def register_features() -> Any:
    """Return a list of `Feature`: what ingest computes from a picture."""


@hookspec
def register_methods() -> Any:
    """Return a list of `Method`: ways to rank a catalog."""
