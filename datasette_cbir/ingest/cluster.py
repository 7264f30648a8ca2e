"""Describing on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from ..errors import CbirError, MissingExtra

CONNECT_SECONDS = 10


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the cluster whose scheduler is at an address, and its count of threads."""
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtra("dask", "--dask") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise CbirError(f"No Dask scheduler answers at {address}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise CbirError(f"The Dask cluster at {address} has no workers")
        # Not pure: the same path may hold another picture than it did for an earlier run.
        yield client.get_executor(pure=False), threads
