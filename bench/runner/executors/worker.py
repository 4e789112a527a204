"""A worker process that runs one job at a time: the driver's handle, and the child's loop."""

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import threadpool_limits

from bench.runner.executors.child_process import WorkerProcess
from bench.runner.executors.compilation import listen_for_compilation
from bench.runner.executors.protocol import Job, JobFailure
from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT


class Worker:
    """The driver's handle of a worker. A job's timeout excludes start-up and compilation."""

    def __init__(self, start_method: str, initializer: Callable[[], object]) -> None:
        self.child = WorkerProcess(_serve_jobs, initializer, method=start_method)
        self.job: Job
        self.is_compiling = False
        self._data: Any = None
        self._deadline = math.inf
        self._stages: list[str] = []

    @property
    def is_alive(self) -> bool:
        return self.child.process.is_alive()

    def start(self, job: Job) -> None:
        """Send `job` to the process, with its data only if that differs from the previous job's."""
        self.job, self._deadline, self._stages = job, math.inf, []
        new_data = None if job.data is self._data else job.data
        self._data = job.data
        with suppress(ConnectionError):  # `poll` reports the dead process
            self.child.connection.send((job.work, new_data))

    def poll(self) -> tuple[Job, Any] | None:
        """Return the job with its result or `JobFailure`, or None if it is still running."""
        was_alive = self.is_alive
        with suppress(EOFError, OSError):
            while self.child.connection.poll():
                kind, value = self.child.connection.recv()
                if kind == "result":
                    return self.job, value
                self._handle_message(kind, value)
            if was_alive and time.monotonic() <= self._deadline:
                return None
            if was_alive:
                self.child.stop()
                return self.job, JobFailure(
                    "timeout", "The job exceeded its timeout.", tuple(self._stages)
                )
        deadline = time.monotonic() + 1  # the pipe can close shortly before the process exits
        while self.is_alive and time.monotonic() < deadline:
            time.sleep(0.005)
        return self.job, JobFailure(
            "failed", _describe_exit(self.child.stop()), tuple(self._stages)
        )

    def _handle_message(self, kind: str, value: Any) -> None:
        if kind == "compiling":
            self.is_compiling = value
        else:
            self._stages.append(value)
        if self.is_compiling:
            self._deadline = math.inf
        elif self._stages and (kind == "compiling" or value == "started"):
            self._deadline = time.monotonic() + self.job.timeout_s


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"The worker process exited with code {exit_code}."
    if exit_code == -9:
        return "The worker process was killed, most likely for lack of memory. Try fewer workers."
    return f"The worker process crashed: {signal.strsignal(-exit_code)} (signal {-exit_code})."


def _serve_jobs(connection: Connection, initializer: Callable[[], object]) -> None:
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    threadpool_limits(1)  # permanently: idle threads that wake up would add to a cell's CPU time
    initializer()
    data = None
    with listen_for_compilation(lambda is_compiling: connection.send(("compiling", is_compiling))):
        while True:
            work, new_data = connection.recv()
            data = data if new_data is None else new_data
            connection.send(("result", work(data, lambda name: connection.send(("stage", name)))))
