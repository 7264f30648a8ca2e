"""The plugin's settings, which may be given for the instance, a database or a table."""

from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import CbirError

PLUGIN = "datasette-cbir"


@dataclass(frozen=True)
class Settings:
    """What the configuration says for one catalog."""

    sources: dict[str, str] = field(default_factory=dict)
    """The folder of each source whose pictures may be opened large."""
    root: str = ""
    """The same, for the paths in a user's own table."""
    preload: list[str] = field(default_factory=list)
    """Methods whose indexes load at start-up, beside `best`."""
    model: str = ""
    """Where the catalog's model is, if it came from a folder."""


def settings_for(datasette: Any, database: str, table: str) -> Settings:
    """A catalog's settings. The nearest level that gives one decides it."""
    given: dict[str, Any] = {}
    for level in ({}, {"database": database}, {"database": database, "table": table}):
        given |= datasette.plugin_config(PLUGIN, **level) or {}
    defaults = Settings()
    for name, value in given.items():
        if name not in (names := [each.name for each in fields(Settings)]):
            raise CbirError(f"{PLUGIN} has no setting {name}: choose from {', '.join(names)}")
        if not isinstance(value, kind := type(getattr(defaults, name))):
            raise CbirError(f"The {PLUGIN} setting {name} must be a {kind.__name__}")
    return Settings(**given)
