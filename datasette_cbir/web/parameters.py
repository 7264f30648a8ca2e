"""Reading a request's parameters, and writing addresses that differ from it by a few."""

import math
from dataclasses import dataclass
from urllib.parse import parse_qsl

from ..errors import CbirError

MAX_PARAMETERS = 100
MAX_PAGE_SIZE = 1000


@dataclass(frozen=True)
class Parameters:
    """A query string's names and values, in order."""

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, query_string: str) -> "Parameters":
        """A form sends its empty fields too; ours then count as not given."""
        try:
            pairs = parse_qsl(query_string, keep_blank_values=True, max_num_fields=MAX_PARAMETERS)
        except ValueError:
            raise CbirError(f"An address may have at most {MAX_PARAMETERS} parameters") from None
        return cls(tuple(p for p in pairs if p[1] or p[0] == "_share" or is_column_filter(p[0])))

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name]

    def get(self, name: str) -> str | None:
        return next(reversed(self.all(name)), None)

    def number(self, name: str, lowest: float, highest: float) -> float | None:
        if (text := self.get(name)) is None:
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not lowest <= number <= highest:
            raise CbirError(f"{name} must be a number from {lowest:,} to {highest:,}")
        return number

    def whole_number(self, name: str, default: int, lowest: int, highest: int) -> int:
        number = self.number(name, lowest, highest)
        if number is not None and not number.is_integer():
            raise CbirError(f"{name} must be a whole number")
        return default if number is None else int(number)

    def size(self, default: int, most: int = MAX_PAGE_SIZE) -> int:
        return most if self.get("_size") == "max" else self.whole_number("_size", default, 1, most)

    def changed(self, /, **values: object) -> "Parameters":
        """These, from the first page on, with some replaced; None removes one."""
        kept = [pair for pair in self.pairs if pair[0] not in values and pair[0] != "_next"]
        return Parameters((*kept, *((k, str(v)) for k, v in values.items() if v is not None)))

    def without(self, *names: str) -> "Parameters":
        return self.changed(**dict.fromkeys(names))

    def first_page(self) -> "Parameters":
        return self.without("_next")


def is_column_filter(name: str) -> bool:
    """Datasette's rule, by which a column that starts with `_` is filtered as `_name__exact`."""
    return not name.startswith("_") or "__" in name
