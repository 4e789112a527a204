"""Builders of data, plans and records that tests of several packages share."""

import numpy as np
from sklearn.datasets import make_blobs

from bench.runner.stopwatch import Timed
from benchmarks.support.cells import (
    evaluate_command_line,
    evaluate_task,
    load_bundled_split,
    plan_command_line,
)

__all__ = [
    "FixedStopwatch",
    "evaluate_command_line",
    "evaluate_task",
    "load_bundled_split",
    "make_class_blobs",
    "plan_command_line",
]


class FixedStopwatch:
    """A `Stopwatch` that makes each call once, and reports a constant time for it."""

    def time_call(self, call):
        return Timed(call(), cpu_s=0.005, wall_s=0.005)

    def time_per_row(self, function, rows, take, n_rows):
        return function(rows), 1e-6


def make_class_blobs(class_counts, spread=3.0, n_features=4, seed=0):
    """Generate `X` and `y` with one Gaussian blob for each class."""
    X, y = make_blobs(
        class_counts, n_features, cluster_std=spread, center_box=(-4, 4), random_state=seed
    )
    return np.asarray(X), y
