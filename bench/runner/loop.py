"""The main loop of a sweep: a searcher selects the trials, and an executor runs them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from bench.results.record import Record
from bench.runner.executors.local import LocalExecutor, compute_default_worker_count
from bench.runner.executors.protocol import Executor, Job
from bench.runner.task import Task
from bench.runner.task_state import TaskState
from bench.spec import Plan

_POLL_INTERVAL_S = 0.1

# Called at least every _POLL_INTERVAL_S, with the running tasks and whether a worker is compiling.
type ProgressCallback = Callable[[Sequence[Task], bool], object]


class Searcher(Protocol):
    """The ask-and-tell interface of `GridSearcher` and `Race`."""

    def ask(self) -> TaskState | None:
        """Return the task whose next trial should start now, or None."""

    def tell(self, state: TaskState | None, records: list[Record]) -> list[Record]:
        """Report that a trial of `state` produced `records`, or with None that time has passed.

        Return the records to store, including those of cells that the searcher prunes.
        """


def run_search(
    searcher: Searcher, executor: Executor, on_progress: ProgressCallback | None = None
) -> Iterator[Record]:
    """Run trials until `searcher` has no more, and yield each cell's record when it finishes."""
    running: dict[Job, TaskState] = {}
    records: list[Record] = []
    while True:
        for job in [job for job, state in running.items() if state.is_finished]:
            executor.cancel(job)
            del running[job]
        while executor.has_capacity and (state := searcher.ask()):
            running[job := state.create_next_job()] = state
            executor.submit(job)
        yield from records  # after submitting, so that no worker waits for the consumer
        if not running and not records:
            return
        records = []
        for job, outcome in executor.collect_completed(_POLL_INTERVAL_S) if running else ():
            state = running.pop(job)
            records += searcher.tell(state, state.handle_outcome(job, outcome))
        records += searcher.tell(None, [])
        if on_progress:
            on_progress([state.task for state in running.values()], executor.is_compiling)


def create_executor(plan: Plan, tasks: Sequence[Task]) -> Executor:
    """Create the plan's executor. By default, the workers are limited by cores and memory."""
    n_workers = plan.workers or compute_default_worker_count(
        max(task.data.worker_bytes for task in tasks)
    )
    if plan.backend == "local":
        return LocalExecutor(n_workers)
    from bench.runner.executors.cluster import ClusterExecutor
    from bench.runner.worker_environment import describe_environment

    return ClusterExecutor(plan.address, n_workers, describe_environment(plan.cells))
