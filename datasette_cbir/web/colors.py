"""The color picker: its form, read as a search, and the links that change the search."""

from dataclasses import dataclass, replace

from ..color import parse_color, to_hex
from ..features.color_names import NAMED_COLORS
from ..features.color_query import DEFAULT_TOLERANCE, MAX_WANTED, ColorQuery, WantedColor
from ..search.queries import by_color
from .parameters import Parameters

FIELDS = ("_color", "_share", "_tolerance", "_backdrop")


def color_query(parameters: Parameters) -> ColorQuery | None:
    """The search in `_color`. The form sends one for each color, with a `_share` in percent."""
    colors, shares = parameters.all("_color"), parameters.all("_share")
    if not colors:
        return None
    for i, share in enumerate(shares[: len(colors)]):
        colors[i] += f":{share}%" if share else ""
    tolerance = parameters.number("_tolerance", 0, 100)
    return by_color(",".join(colors), tolerance, parameters.get("_backdrop") == "ignore")


def with_colors(parameters: Parameters, query: ColorQuery | None) -> Parameters:
    """The parameters with a search written in its shortest form, or with none."""
    others = parameters.without(*FIELDS)
    if query is None:
        return others
    return others.changed(
        _color=",".join(map(str, query.colors)),
        _tolerance=None if query.tolerance == DEFAULT_TOLERANCE else f"{query.tolerance:g}",
        _backdrop="ignore" if query.ignore_backdrop else None,
    )


@dataclass(frozen=True)
class Picker:
    """What the picker shows for a request."""

    parameters: Parameters
    query: ColorQuery | None

    @property
    def chosen(self) -> dict[str, WantedColor]:
        return {
            to_hex(wanted.color): wanted for wanted in (self.query.colors if self.query else ())
        }

    @property
    def is_full(self) -> bool:
        return self.query is not None and len(self.query.colors) >= MAX_WANTED

    @property
    def named(self) -> dict[str, str]:
        return NAMED_COLORS

    def toggled(self, color: str) -> Parameters:
        """The search with a color taken out, or put in; in place of the last, if it is full."""
        colors = [wanted for key, wanted in self.chosen.items() if key != color]
        if color not in self.chosen:
            colors = [*colors[: MAX_WANTED - 1], WantedColor(parse_color(color))]
        query = (
            replace(self.query or ColorQuery(tuple(colors)), colors=tuple(colors))
            if colors
            else None
        )
        return with_colors(self.parameters.without("_text", "_sort"), query)
