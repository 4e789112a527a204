"""The searcher of `search=grid`, which runs all folds of all cells."""

from collections import deque
from collections.abc import Iterable

from bench.results.record import Record
from bench.runner.task import Task
from bench.runner.task_state import TaskState


class GridSearcher:
    """Runs tasks in order. A task's folds run in parallel only when no other task is pending."""

    def __init__(self, tasks: Iterable[Task], timeout_s: float | None = None) -> None:
        self._pending, self._timeout_s = deque(tasks), timeout_s
        self._started: list[TaskState] = []

    def ask(self) -> TaskState | None:
        ready = [state for state in self._started if state.has_pending_trial]
        if idle := next((state for state in ready if not state.running_jobs), None):
            return idle
        if self._pending:
            self._started.append(TaskState(self._pending.popleft(), self._timeout_s))
            return self._started[-1]
        # Require one completed fold, so that a fit that hangs blocks only one worker.
        return next((state for state in ready if state.trial_durations_s), None)

    def tell(self, state: TaskState | None, records: list[Record]) -> list[Record]:
        if state and state.is_finished and state in self._started:
            self._started.remove(state)
            self._pending.extendleft(state.retries)
        return records
