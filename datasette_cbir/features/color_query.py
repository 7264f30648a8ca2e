"""A color search, and the text that stands for it: `teal:0.6,ff8800:10%`."""

import math
from dataclasses import dataclass

from PIL import ImageColor

from ..color import Rgb, parse_color, to_hex
from ..errors import CbirError

DEFAULT_TOLERANCE = 20.0
MAX_TOLERANCE = 100.0
MAX_WANTED = 5
MAX_SPEC_LENGTH = 400
SHARE_SLACK = 1e-9  # 0.1 + 0.2 + 0.7 is a little over 1.
CSS_NAME_OF = {parse_color(name): name for name in sorted(ImageColor.colormap, reverse=True)}


def check_tolerance(tolerance: object) -> float:
    """A tolerance as a float. Text is read as a number, since SQL parameters arrive as text."""
    try:
        number = float(tolerance) if isinstance(tolerance, int | float | str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not 0 <= number <= MAX_TOLERANCE:
        raise CbirError(f"The tolerance must be a number from 0 to {MAX_TOLERANCE:g}")
    return number


def _shortest(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


@dataclass(frozen=True)
class WantedColor:
    """A color to look for, and how much of the picture it should cover, if that matters."""

    color: Rgb
    share: float | None = None

    def __post_init__(self) -> None:
        if len(self.color) != 3 or not all(channel in range(256) for channel in self.color):
            raise CbirError("A color needs three whole numbers from 0 to 255")
        object.__setattr__(self, "color", tuple(map(int, self.color)))
        if self.share is not None and not 0 < self.share <= 1:
            raise CbirError("A share must be above 0 and at most 1: write 0.3 or 30%")

    def __str__(self) -> str:
        color = CSS_NAME_OF.get(self.color) or to_hex(self.color)[1:]
        return color if self.share is None else f"{color}:{_shortest(self.share)}"


@dataclass(frozen=True)
class ColorQuery:
    """A whole color search. `str` gives the spec that `parse_spec` reads back."""

    colors: tuple[WantedColor, ...]
    tolerance: float = DEFAULT_TOLERANCE
    ignore_backdrop: bool = False

    def __post_init__(self) -> None:
        if not 1 <= len(self.colors) <= MAX_WANTED:
            raise CbirError(f"Give 1 to {MAX_WANTED} colors, such as teal:0.6,ff8800:10%")
        if (total := sum(wanted.share or 0 for wanted in self.colors)) > 1 + SHARE_SLACK:
            raise CbirError(f"The shares add up to {100 * total:g}%, which is more than a picture")
        object.__setattr__(self, "tolerance", check_tolerance(self.tolerance))

    def __str__(self) -> str:
        items = [str(wanted) for wanted in self.colors]
        if self.tolerance != DEFAULT_TOLERANCE:
            items.append(f"tolerance={_shortest(self.tolerance)}")
        if self.ignore_backdrop:
            items.append("backdrop=ignore")
        return ",".join(items)


def _parse_wanted(item: str) -> WantedColor:
    name, colon, share = item.partition(":")
    color = parse_color(name)
    if not colon:
        return WantedColor(color)
    try:
        number = float(share[:-1] + "e-2" if share.endswith("%") else share)
    except ValueError:
        raise CbirError(f"{share[:40]!r} is not a share: write 0.3 or 30%") from None
    return WantedColor(color, number)


def parse_spec(spec: object) -> ColorQuery:
    """Read colors with optional shares, and the items `tolerance=N` and `backdrop=ignore`."""
    if not isinstance(spec, str) or len(spec) > MAX_SPEC_LENGTH:
        raise CbirError("A color search is a short text, such as teal:0.6,ff8800:10%")
    colors, tolerance, ignore_backdrop = [], DEFAULT_TOLERANCE, False
    for item in filter(None, "".join(spec.lower().split()).split(",")):
        if item.startswith("tolerance="):
            tolerance = check_tolerance(item.removeprefix("tolerance="))
        elif item == "backdrop=ignore":
            ignore_backdrop = True
        elif "=" in item:
            raise CbirError(f"{item[:40]!r} is not an option: give tolerance=N or backdrop=ignore")
        else:
            colors.append(_parse_wanted(item))
    return ColorQuery(tuple(colors), tolerance, ignore_backdrop)
