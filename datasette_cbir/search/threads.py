"""Sharing a scan among the cores. Kernels run without the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # A scan is limited by memory, which more would not speed up.


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(4 * MAX_THREADS, "cbir-scan")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`work` of each item, in order, on up to so many threads.

    The caller is one of them, so it never waits for a pool that other searches have filled.
    """
    results: dict[int, Result] = {}
    waiting = enumerate(items)

    def drain() -> None:
        for number, item in waiting:
            results[number] = work(item)

    count = min(threads, len(items), MAX_THREADS, _cores()) if threads > 1 else 1
    helpers = [_pool().submit(drain) for _ in range(count - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[number] for number in range(len(items))]
