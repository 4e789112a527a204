"""Tracking a running task: creating its jobs, and turning their outcomes into records."""

import math
from dataclasses import replace
from typing import cast

from bench.results.record import Record
from bench.runner.aggregation import aggregate_folds, compute_fold_scores
from bench.runner.executors.protocol import Job, JobFailure
from bench.runner.task import Task
from bench.runner.trial import FITTED_STAGE, CellTermination, FoldResult, Trial, TrialResult
from bench.spec import CellSpec


class TaskState:
    """The progress of one task.

    Attributes
    ----------
    task : Task
    timeout_s : float
        The time limit for all folds together.
    results : dict
        For each unfinished cell, its results by fold index.
    pending_folds : list of int
        The folds that have not started.
    running_jobs : list of Job
    retries : list of Task
        Single-cell tasks that the searcher should run after a shared job failed.
    trial_durations_s : list of float
        The wall time of each completed trial.
    """

    def __init__(self, task: Task, timeout_s: float | None = None) -> None:
        self.task, self.timeout_s = task, timeout_s or math.inf
        self.results: dict[CellSpec, dict[int, FoldResult]] = {cell: {} for cell in task.cells}
        self.pending_folds = list(range(len(task.data.folds)))
        self.running_jobs: list[Job] = []
        self.retries: list[Task] = []
        self.trial_durations_s: list[float] = []
        self._fit_durations_s: list[float] = []

    @property
    def is_finished(self) -> bool:
        return not self.results

    @property
    def has_pending_trial(self) -> bool:
        return bool(self.pending_folds and self.results)

    def create_next_job(self) -> Job:
        """Create the job of the next pending fold, with the remaining time as its timeout."""
        trial = Trial(list(self.results), self.pending_folds.pop(0))
        self.running_jobs.append(
            Job(trial, self.task.data, self.timeout_s - sum(self.trial_durations_s))
        )
        return self.running_jobs[-1]

    def handle_outcome(self, job: Job, outcome: TrialResult | JobFailure) -> list[Record]:
        """Store the outcome of `job`, and return the records of the cells that it finishes."""
        self.running_jobs.remove(job)
        if isinstance(outcome, JobFailure):
            return self._handle_failure(outcome)
        trial = cast(Trial, job.work)
        self.trial_durations_s.append(outcome.wall_s)
        self._fit_durations_s.append(outcome.fit_s)
        records = []
        for cell, result in zip(trial.cells, outcome.outcomes, strict=True):
            if cell not in self.results:  # terminated in another fold
                continue
            if isinstance(result, CellTermination):
                records.append(self.terminate_cell(cell, result))
                continue
            self.results[cell][trial.fold_index] = result
            if len(self.results[cell]) == len(self.task.data.folds):
                records.append(self._complete_cell(cell))
        if self.results and sum(self.trial_durations_s) >= self.timeout_s:
            records += self._handle_failure(JobFailure("timeout", ""))
        return records

    def terminate_cell(self, cell: CellSpec, termination: CellTermination) -> Record:
        """Stop `cell` early, and return its record. A pruned cell keeps its folds' scores."""
        results = self.results.pop(cell)
        folds = (
            compute_fold_scores(cell, results, self.task.data)
            if termination.status == "pruned"
            else []
        )
        return self.task.create_record(
            cell, termination.status, message=termination.message, folds=folds
        )

    def _complete_cell(self, cell: CellSpec) -> Record:
        try:
            fields = aggregate_folds(cell, self.results[cell], self.task.data)
        except ValueError as error:  # for example, from a custom metric
            return self.terminate_cell(cell, CellTermination("failed", str(error)))
        del self.results[cell]
        return self.task.create_record(cell, "ok", **fields)

    def _handle_failure(self, failure: JobFailure) -> list[Record]:
        """Retry the cells separately if one of them may be the cause, or else terminate all."""
        message, may_be_cell_specific = failure.message, True
        if failure.status == "timeout":
            message = f"Stopped after timeout_s={self.timeout_s:g}."
            total_fit_s = len(self.task.data.folds) * max(self._fit_durations_s, default=0)
            may_be_cell_specific = bool(self._fit_durations_s or FITTED_STAGE in failure.stages)
            may_be_cell_specific &= total_fit_s < self.timeout_s
        if len(self.results) > 1 and may_be_cell_specific:
            self.retries = [replace(self.task, cells=[cell]) for cell in self.results]
            self.results = {}
        return [
            self.terminate_cell(cell, CellTermination(failure.status, message))
            for cell in list(self.results)
        ]
