"""Running jobs on an executor: in order, within a memory budget, and past any crash."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from pathlib import Path

from ..catalog.writer import Entry, Failure
from ..errors import CbirError
from ..features.base import Feature
from .describe import (
    Described,
    Job,
    NeedsRoom,
    Outcome,
    Unseen,
    describe_all,
    read_here,
    warm_up,
)
from .processes import Processes, core_count
from .report import Progress

SHARED_ROOM = 1 << 30
"""Split evenly among the workers."""
LARGE_ROOM = 1 << 30
"""For decodes that need more than a worker's share. One that needs more than this runs alone."""
HELD_BYTES = 256 << 20
"""Of BLOBs and downloads that are waiting for a worker."""
CHUNK_JOBS = 16
CHUNK_BYTES = 8 << 20
CHUNKS_PER_WORKER = 3
JOBS_AHEAD_PER_WORKER = 8 * CHUNK_JOBS
SLOW_START_SECONDS = 5
ANSWER_SECONDS = 300
CRASHED = Failure("Its decoder crashed, hung or ran out of memory", passing=True)


@dataclass
class Slot:
    """An entry's place in the order of results."""

    entry: Entry
    job: Job | None
    outcome: Described | Failure | None = None
    suspect: bool = False
    """It was under way when a worker died, so it is now run with nothing beside it."""


class Pool:
    """The caller's executor, or processes of our own. Ours also take over from a broken one."""

    def __init__(self, workers: int, executor: Executor | None, progress: Progress) -> None:
        self._workers, self._progress = workers, progress
        self._executor = executor or Processes(workers)
        self._share = SHARED_ROOM // workers
        self._slots: deque[Slot] = deque()
        self._waiting: deque[list[Slot]] = deque()
        self._running: dict[Future[list[Outcome]], list[Slot]] = {}

    def warm_up(self, features: Sequence[Feature]) -> None:
        """Have one worker compile the kernels, which the others then find on disk."""
        future = self._executor.submit(warm_up, features, {f.name: f.version for f in features})
        if futures.wait([future], SLOW_START_SECONDS).not_done:
            self._progress("Compiling for this machine, which only the first run needs", 0, 0)
        if error := future.exception():
            raise CbirError(f"The workers could not start: {error}".splitlines()[0]) from error

    def run(
        self, jobs: Iterable[tuple[Entry, Job | Failure]], total: int
    ) -> Iterator[tuple[Entry, Described | Failure]]:
        """The outcome of each job, in the order of the jobs."""
        size = max(1, min(CHUNK_JOBS, total // (self._workers * CHUNKS_PER_WORKER)))
        chunks = self._chunks(jobs, size)
        while True:
            while self._has_room_ahead() and (chunk := next(chunks, None)) is not None:
                self._slots.extend(chunk)
                if to_run := [slot for slot in chunk if slot.job]:
                    self._waiting.append(to_run)
                self._start_waiting()
            if not self._slots:
                return
            self._start_waiting()
            while self._slots and (outcome := self._slots[0].outcome):
                yield self._slots.popleft().entry, outcome
            for future in futures.wait(self._running, return_when=futures.FIRST_COMPLETED).done:
                self._collect(future)

    def close(self) -> None:
        """Stop our own processes. The caller's executor is left open."""
        if isinstance(self._executor, Processes):
            self._executor.shutdown()
        else:
            for future in self._running:
                future.cancel()

    def _chunks(
        self, jobs: Iterable[tuple[Entry, Job | Failure]], size: int
    ) -> Iterator[list[Slot]]:
        chunk: list[Slot] = []
        for entry, job in jobs:
            if isinstance(job, Failure):
                chunk.append(Slot(entry, None, job))
            else:
                chunk.append(Slot(entry, replace(job, room=self._share)))
            if len(chunk) == size or sum(job.size for job in _jobs(chunk)) >= CHUNK_BYTES:
                yield chunk
                chunk = []
        if chunk:
            yield chunk

    def _has_room_ahead(self) -> bool:
        chunks = [*self._waiting, *self._running.values()]
        jobs = (job for chunk in chunks for job in _jobs(chunk))
        return (
            len(chunks) < self._workers * CHUNKS_PER_WORKER
            and len(self._slots) < self._workers * JOBS_AHEAD_PER_WORKER
            and sum(job.size for job in jobs if isinstance(job.content, bytes)) < HELD_BYTES
        )

    def _start_waiting(self) -> None:
        while self._waiting and self._may_start(self._waiting[0]):
            chunk = self._waiting.popleft()
            self._running[self._submit(_jobs(chunk))] = chunk

    def _submit(self, jobs: list[Job]) -> Future[list[Outcome]]:
        try:
            return self._executor.submit(describe_all, jobs)
        except Exception as error:  # Each kind of executor has its own way to say that it is dead.
            failed: Future[list[Outcome]] = Future()
            failed.set_exception(error)
            return failed

    def _may_start(self, chunk: list[Slot]) -> bool:
        firsts = [first for first, *_ in (chunk, *self._running.values())]
        large = [job.room for job in _jobs(firsts) if job.room > self._share]
        return not self._running or (
            not any(slot.suspect for slot in firsts)
            and (len(large) < 2 or sum(large) <= LARGE_ROOM)
        )

    def _collect(self, future: Future[list[Outcome]]) -> None:
        if future not in self._running:
            return
        chunk = self._running.pop(future)
        if _has_failed(future):
            self._recover(chunk)
            return
        outcomes = future.result()
        again = [slot for slot, got in zip(chunk, outcomes, strict=True) if self._settle(slot, got)]
        self._waiting.extendleft([slot] for slot in reversed(again))

    def _settle(self, slot: Slot, outcome: Outcome) -> bool:
        """Take a job's outcome, and return whether it must run again."""
        job = slot.job
        assert job
        if isinstance(outcome, NeedsRoom):
            slot.job = replace(job, room=outcome.room)
            return True
        if isinstance(outcome, Unseen) and isinstance(job.content, Path):
            content = read_here(job.content)  # A worker is sent what its machine cannot see.
            if isinstance(content, bytes):
                slot.job = replace(job, content=content)
                return True
            outcome = content
        slot.job, slot.outcome = None, outcome
        return False

    def _recover(self, chunk: list[Slot]) -> None:
        """Find the picture that killed a worker, by trying each one that was under way alone."""
        futures.wait(self._running, ANSWER_SECONDS)  # Or one of them could kill the probe too.
        probe = self._submit([])
        if futures.wait([probe], ANSWER_SECONDS).not_done or _has_failed(probe):
            chunk = chunk + [slot for other in self._running.values() for slot in other]
            self._replace_executor()
        if chunk[0].suspect:
            chunk[0].job, chunk[0].outcome = None, CRASHED
            return
        for slot in reversed(chunk):
            slot.suspect = True
            self._waiting.appendleft([slot])

    def _replace_executor(self) -> None:
        if not isinstance(self._executor, Processes):
            self._progress("The executor has stopped working, so this machine does the rest", 0, 0)
        self.close()
        self._running.clear()
        self._executor = Processes(min(self._workers, core_count()))


def _has_failed(future: Future[list[Outcome]]) -> bool:
    return future.cancelled() or future.exception() is not None


def _jobs(slots: Iterable[Slot]) -> list[Job]:
    return [slot.job for slot in slots if slot.job]
