"""The executor for worker processes on this machine."""

from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import joblib
import psutil

from bench.runner.executors.child_process import START_METHOD
from bench.runner.executors.protocol import Job
from bench.runner.executors.worker import Worker


class LocalExecutor:
    """An `Executor` that starts workers on demand, and replaces those that die.

    Parameters
    ----------
    n_workers : int
    start_method : {"fork_server", "spawn"}
    initializer : callable
        Called once in each new worker.
    """

    def __init__(
        self,
        n_workers: int,
        start_method: str = START_METHOD,
        initializer: Callable[[], object] = tuple,
    ) -> None:
        self.n_workers, self._start_method, self._initializer = n_workers, start_method, initializer
        self._idle: list[Worker] = []
        self._busy: list[Worker] = []

    @property
    def has_capacity(self) -> bool:
        return len(self._busy) < self.n_workers

    @property
    def is_compiling(self) -> bool:
        return any(worker.is_compiling for worker in self._busy)

    def submit(self, job: Job) -> None:
        self._idle = [worker for worker in self._idle if worker.is_alive]
        worker = self._idle.pop() if self._idle else Worker(self._start_method, self._initializer)
        self._busy.append(worker)
        worker.start(job)

    def collect_completed(self, timeout_s: float) -> list[tuple[Job, Any]]:
        wait([worker.child.connection for worker in self._busy], timeout_s)
        completed = []
        for worker in list(self._busy):
            if outcome := worker.poll():
                completed.append(outcome)
                self._busy.remove(worker)
                self._idle.append(worker)
        return completed

    def cancel(self, job: Job) -> None:
        for worker in [worker for worker in self._busy if worker.job is job]:
            self._busy.remove(worker)
            worker.child.stop()

    def close(self) -> None:
        while workers := self._busy or self._idle:
            workers.pop().child.stop()


def compute_default_worker_count(bytes_per_worker: float) -> int:
    """Return the number of usable cores, or of workers that fit in memory if that is lower."""
    return max(1, min(joblib.cpu_count(), int(_get_available_memory() // bytes_per_worker)))


def _get_available_memory() -> int:
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's limit; "max" if it has none
        return min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available
