"""Threads of our own for heavy work, so that Datasette's stay free; and limits on its amount."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ..errors import CbirError

Result = TypeVar("Result")


class Busy(CbirError):
    """More work is waiting than this site takes on."""

    def __init__(self) -> None:
        super().__init__("Too many searches are running. Try again in a moment.")


class StillWorking(CbirError):
    """Work on a whole catalog has started, and goes on."""

    def __init__(self) -> None:
        super().__init__("Still going through the catalog. This page will refresh itself.")


class Limit:
    """Refuses, at once, whatever would be one too many."""

    def __init__(self, most: int) -> None:
        self._places = threading.BoundedSemaphore(most)

    def enter(self) -> None:
        if not self._places.acquire(blocking=False):
            raise Busy

    def leave(self, *_: object) -> None:
        self._places.release()

    @contextmanager
    def held(self) -> Iterator[None]:
        self.enter()
        try:
            yield
        finally:
            self.leave()


class Pool:
    """Some threads, and a bounded queue for them."""

    def __init__(self, threads: int, most: int) -> None:
        self._executor, self._limit = ThreadPoolExecutor(threads, "cbir-web"), Limit(most)

    def start(self, work: Callable[[], Result]) -> Future[Result]:
        self._limit.enter()
        future = self._executor.submit(work)
        future.add_done_callback(self._limit.leave)
        return future

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.start(work))


SEARCHES = Pool(threads=6, most=64)
PICTURES = Pool(threads=2, most=32)
"""Decoding, figures and models: slow work, which searches should not wait behind."""
WHOLE_CATALOG = Pool(threads=1, most=16)
PATIENCE_SECONDS = 15

FRESH_SECONDS = 30

_under_way: dict[Hashable, Future[tuple[Any, float]]] = {}


async def shared(what: Hashable, work: Callable[[], Result]) -> Result:
    """Slow work, done once for all who ask meanwhile. Its result waits a while for them."""
    future = _under_way.get(what)
    if future is None or _is_stale(future):
        future = _under_way[what] = WHOLE_CATALOG.start(lambda: (work(), time.monotonic()))
    await asyncio.wait([asyncio.wrap_future(future)], timeout=PATIENCE_SECONDS)
    if not future.done():
        raise StillWorking
    _under_way.pop(what, None)
    return future.result()[0]


def _is_stale(future: Future[tuple[Any, float]]) -> bool:
    """Whether work failed, or ended so long ago that the catalog may have changed since."""
    return future.done() and (
        future.exception() is not None or time.monotonic() - future.result()[1] > FRESH_SECONDS
    )


class _Connections(threading.local):
    def __init__(self) -> None:
        self.of: WeakKeyDictionary[Any, sqlite3.Connection] = WeakKeyDictionary()


_connections = _Connections()


def connection(db: Any) -> sqlite3.Connection:
    """This thread's own read-only connection to one of Datasette's databases."""
    if db not in _connections.of:
        _connections.of[db] = conn = db.connect()
        conn.text_factory = lambda text: text.decode(errors="replace")
    return _connections.of[db]
