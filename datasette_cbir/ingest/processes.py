"""Worker processes on this machine."""

import faulthandler
import importlib
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

PATIENCE_SECONDS = 600
PARENT_CHECK_SECONDS = 0.2
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def core_count() -> int:
    """The cores that this process may use, which in a container are not all that it sees."""
    import loky

    return loky.cpu_count()


class Processes(Executor):
    """A pool whose processes end with their parent, or when a task hangs.

    loky's do not run the main script again, so a caller needs no `__main__` guard.
    """

    def __init__(self, count: int) -> None:
        import loky

        # A decoder's crash becomes a row in the failures table, so its trace is not wanted.
        env = dict.fromkeys(THREAD_VARIABLES, "1") | {"PYTHONFAULTHANDLER": ""}
        self._pool = loky.ProcessPoolExecutor(
            count, initializer=_start_worker, initargs=(os.getpid(),), env=env
        )

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._pool.submit(_watched, PATIENCE_SECONDS, function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait, kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    importlib.import_module("datasette_cbir.plugins").features()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


def _watched(seconds: float, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        # This timer needs no GIL, so it ends a process that is stuck in C.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return function(*args, **kwargs)
        finally:
            faulthandler.cancel_dump_traceback_later()
