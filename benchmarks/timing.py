"""Timing things side by side."""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

Row = tuple[str, str, str, str, str]
HEADINGS = ("work", "ours", "peer", "ours / peer", "target")
ROUNDS = 5


def milliseconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def side_by_side(
    *contenders: Callable[[Any], object], inputs: Sequence[Any] = (None,), rounds: int = ROUNDS
) -> list[float]:
    """Each one's mean time an input, in the median round. They take turns, after a warm-up."""
    for contender in contenders:
        contender(inputs[0])
    times = [
        [sum(milliseconds(each, item) for item in inputs) / len(inputs) for each in contenders]
        for _ in range(rounds)
    ]
    return [median(column) for column in zip(*times, strict=True)]


def amount(number: float, unit: str) -> str:
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f} {unit}"


def row(work: str, ours: float, peer: float, unit: str, peer_name: str, target: str) -> Row:
    """The ratio is always ours over the peer's."""
    ratio = f"{ours / peer:.{2 if ours > peer / 10 else 3}f}"
    return work, amount(ours, unit), f"{amount(peer, unit)}, {peer_name}", ratio, target


def print_table(headings: Sequence[str], rows: Any) -> None:
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
