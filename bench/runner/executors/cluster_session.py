"""A Dask worker's state for one driver: child processes and a copy of the user's modules."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import distributed

from bench.runner.executors.local import LocalExecutor
from bench.runner.executors.protocol import Environment, Job, JobFailure, StageReporter
from bench.utils import plugins
from bench.utils.errors import UserError

IDLE_TIMEOUT_S = 15  # for a driver that was killed before it could close its session
_POLL_INTERVAL_S = 0.1
_CLOSE_TIMEOUT_S = 2


class _Session:
    """Shared by the threads of a worker. Each running job has a child process of its own."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._is_closed = False
        self._running_count = 0
        self._idle_executors: list[LocalExecutor] = []
        self._directory: Path | None = None
        self._timer: threading.Timer | None = None

    def run_job(self, job: Job, environment: Environment) -> object:
        executor = None
        with self._condition:
            self._running_count += 1
        try:
            executor, is_new = self._acquire_executor(environment)
            if is_new:
                _check_versions(self._wait_for(executor, _create_probe(environment)), environment)
            outcome = self._wait_for(executor, job)
            with self._condition:
                self._idle_executors.append(executor)
            return outcome
        except BaseException:
            if executor:
                executor.close()
            raise
        finally:
            self._finish_job()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.wait_for(lambda: not self._running_count, _CLOSE_TIMEOUT_S)
            self._release_if_idle()

    def _acquire_executor(self, environment: Environment) -> tuple[LocalExecutor, bool]:
        with self._condition:
            self._raise_if_cancelled()
            if self._idle_executors:
                return self._idle_executors.pop(), False
            if self._directory is None:
                # Dask purges the local directory of a killed worker when the next one starts.
                parent = distributed.get_worker().local_directory
                self._directory = Path(tempfile.mkdtemp(prefix="bench-", dir=parent))
                plugins.write_sources(environment.sources, self._directory)
            initializer = partial(plugins.prefer_sources, environment.sources, self._directory)
            return LocalExecutor(1, "spawn", initializer), True  # a threaded process cannot fork

    def _wait_for(self, executor: LocalExecutor, job: Job) -> object:
        executor.submit(job)
        while not (completed := executor.collect_completed(_POLL_INTERVAL_S)):
            self._raise_if_cancelled()
        return completed[0][1]

    def _raise_if_cancelled(self) -> None:
        """Dask cannot stop a running task, so the task polls its own state."""
        worker = distributed.get_worker()
        if self._is_closed or worker.state.tasks[worker.get_current_task()].state == "cancelled":
            raise InterruptedError

    def _finish_job(self) -> None:
        with self._condition:
            self._running_count -= 1
            self._condition.notify_all()
            if self._timer:
                self._timer.cancel()
            if not self._running_count:
                timeout_s = 0 if self._is_closed else IDLE_TIMEOUT_S
                self._timer = threading.Timer(timeout_s, self._release_if_idle)
                self._timer.daemon = True
                self._timer.start()

    def _release_if_idle(self) -> None:
        with self._condition:
            if self._running_count:
                return
            while self._idle_executors:
                self._idle_executors.pop().close()
            if self._directory:
                shutil.rmtree(self._directory, ignore_errors=True)
                self._directory = None


_sessions: dict[str, _Session] = {}  # a closed one stays, to refuse jobs that start late


def run_job(session_id: str, environment: Environment, job: Job, data: object) -> object:
    """Run `job` in a child process of this Dask worker, and return its result or a `JobFailure`."""
    session = _sessions.setdefault(session_id, _Session())
    return session.run_job(replace(job, data=data), environment)


def close_session(session_id: str) -> None:
    """Stop the session's child processes, and delete its copy of the user's modules."""
    _sessions.setdefault(session_id, _Session()).close()


def _create_probe(environment: Environment) -> Job:
    return Job(partial(_probe_versions, environment.get_versions), None, float("inf"))


def _probe_versions(
    get_versions: Callable[[], object], data: None, report_stage: StageReporter
) -> object:
    return get_versions()


def _check_versions(versions: object, environment: Environment) -> None:
    worker = f"The Dask worker at {distributed.get_worker().address}"
    if isinstance(versions, JobFailure):
        raise UserError(f"{worker} cannot report its library versions. {versions.message}")
    assert isinstance(versions, Mapping)
    # A missing library may be one that only the loader needs. Otherwise its cells report it.
    if differences := [
        f"{name} {versions[name]} (driver: {expected})"
        for name, expected in environment.versions.items()
        if versions.get(name, expected) != expected
    ]:
        raise UserError(
            f"{worker} has {', '.join(differences)}. Records name the driver's versions, so "
            "install those on every worker, then run the same command again."
        )
