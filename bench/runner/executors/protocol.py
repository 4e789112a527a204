"""The interface of executors, and the types of their inputs and outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

# A job calls this with the name of each stage that it reaches. "started" starts its timeout.
type StageReporter = Callable[[str], object]


@dataclass(frozen=True, eq=False)
class Job:
    """A call of `work(data, report_stage)` in a worker. `data` is sent to each worker once."""

    work: Callable[[Any, StageReporter], Any]
    data: Any
    timeout_s: float


@dataclass(frozen=True)
class JobFailure:
    """The outcome of a job that crashed or timed out, with the stages that it had reported."""

    status: Literal["failed", "timeout"]
    message: str
    stages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Environment:
    """The code that every worker must run.

    Attributes
    ----------
    sources : mapping
        The user's source files, by import path.
    get_versions : callable
        Returns the library versions of the process that calls it.
    versions : mapping
        The driver's result of `get_versions`.
    """

    sources: Mapping[str, bytes]
    get_versions: Callable[[], Mapping[str, str]]
    versions: Mapping[str, str]


class Executor(Protocol):
    """Runs each job in a single-threaded worker process. Workers are reused between jobs."""

    @property
    def n_workers(self) -> int:
        """The number of jobs that can run at the same time."""

    @property
    def has_capacity(self) -> bool:
        """Whether another job should be submitted now."""

    @property
    def is_compiling(self) -> bool:
        """Whether numba is compiling in any worker."""

    def submit(self, job: Job) -> None:
        """Start `job` without waiting for it."""

    def collect_completed(self, timeout_s: float) -> list[tuple[Job, Any]]:
        """Wait up to `timeout_s`, and return each finished job with its result or `JobFailure`."""

    def cancel(self, job: Job) -> None:
        """Stop `job`. `collect_completed` will not return it."""

    def close(self) -> None:
        """Stop all workers."""
