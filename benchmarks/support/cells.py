"""Plan and evaluate cells in this process, without workers and without writing files."""

from dataclasses import replace
from functools import cache

import numpy as np

from bench.config.keywords import build_plans_from_keywords
from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.runner.stopwatch import Stopwatch
from bench.runner.task import build_tasks, load_cell_dataset
from bench.runner.task_state import TaskState


def plan_command_line(line):
    """Build the plans of a `bench run` command line, given as a string or as arguments."""
    arguments = line.split() if isinstance(line, str) else list(line)
    return build_plans_from_keywords({}, "bench run", arguments)


def evaluate_task(task, stopwatch=Stopwatch()):  # noqa: B008
    """Run `task` in this process, and return its records in the order of its cells."""
    state, records_by_key = TaskState(task), {}
    while state.has_pending_trial:
        job = state.create_next_job()
        result = replace(job.work, stopwatch=stopwatch)(job.data)
        records_by_key |= {record.cell: record for record in state.handle_outcome(job, result)}
    return [records_by_key[task.compute_key(cell)] for cell in task.cells]


def evaluate_command_line(line, dataset=None, stopwatch=Stopwatch()):  # noqa: B008
    """Run a command line in this process, and return its records without storing them."""
    (plan,) = plan_command_line(line)
    loader = load_cell_dataset if dataset is None else lambda cell: dataset
    tasks = build_tasks(plan.cells, loader)
    return [record for task in tasks for record in evaluate_task(task, stopwatch)]


@cache
def load_bundled_split(name):
    """Return encoded X, y, X_test, y_test. Without an official split, test every fourth row."""
    (plan,) = plan_command_line(f"dataset={name}")
    data = load_cell_dataset(plan.cells[0])
    is_test = np.arange(len(data.y)) % 4 == 0 if data.is_test is None else data.is_test
    X = encode_dataset(fit_encoder(data.take(np.flatnonzero(~is_test)), "dense", 0)[0], data)
    return X[~is_test], data.y[~is_test], X[is_test], data.y[is_test]
