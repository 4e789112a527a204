"""Candidate groupings from consecutive rows of one class, such as a sensor's recordings."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.leakage.candidates import GroupingCandidate
from bench.data.leakage.embedding import standardize
from bench.utils.types import Floats, Indices, Mask

_MIN_MEAN_LENGTH = 3
_MIN_RUNS_PER_CLASS = 3
_MAX_COLUMNS = 64
_MAX_SAMPLED_ROWS = 20_000


def propose_runs(
    dataset: Dataset, order: Indices, column: str | None
) -> Iterator[GroupingCandidate]:
    """Propose the runs of one class in `order`, which sorts by `column` or is the file's.

    A file that is sorted by class has one run per class, which is cut where the features jump.
    """
    y = dataset.y[order]
    is_mislabeled = np.r_[False, (y[:-2] == y[2:]) & (y[1:-1] != y[2:]), False]
    priors = np.bincount(y) / len(y)
    if np.mean(y[1:] != y[:-1]) > min(1 / _MIN_MEAN_LENGTH, (1 - priors @ priors) / 2):
        return
    y = np.where(is_mislabeled, np.roll(y, 1), y)  # one odd row does not end a run
    is_start = np.r_[True, y[1:] != y[:-1]]
    sort_columns = _find_sort_columns(dataset, order)
    subject = "Consecutive rows of one class"
    if np.median(np.bincount(y[is_start])) < _MIN_RUNS_PER_CLASS or _is_sorted_by_class(y):
        if (is_jump := _find_jumps(dataset, order, sort_columns)) is None:
            return
        is_start |= is_jump
        subject = "Consecutive, similar rows of one class"
    groups = np.empty_like(order)
    groups[order] = is_start.cumsum() - 1
    subject += f", in the order of {column}," if column else ""
    yield GroupingCandidate("runs", groups, subject, column, sort_columns)


def _is_sorted_by_class(y: Indices) -> bool:
    """Whether the class explains most variance of the row index, as after sorting by its cause."""
    indices = np.arange(len(y))
    class_means = np.bincount(y, indices) / np.maximum(np.bincount(y), 1)
    return bool(class_means[y].var() > 0.6 * indices.var())


def _find_jumps(dataset: Dataset, order: Indices, sort_columns: frozenset[int]) -> Mask | None:
    """Mark the rows that are far from their predecessor, if most rows are close to it.

    Jumps must be as long as the distance between random rows of a class. A file that is sorted by
    a measurement changes gradually instead.
    """
    if sparse.issparse(dataset.X):
        return None
    is_measured = [
        feature.kind == "numeric" and j not in sort_columns
        for j, feature in enumerate(dataset.features)
    ]
    if len(columns := np.flatnonzero(is_measured)[:_MAX_COLUMNS]) < 2:
        return None
    points, y = standardize(dataset.X[:, columns])[order], dataset.y[order]
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    shuffled = np.random.default_rng(0).permutation(len(y))[:_MAX_SAMPLED_ROWS]
    shuffled = shuffled[y[shuffled].argsort(kind="stable")]
    random_steps = np.linalg.norm(np.diff(points[shuffled], axis=0), axis=1)
    threshold, typical_step = np.quantile(random_steps, [0.3, 0.5])
    is_jump = steps > threshold
    if not is_jump.any() or is_jump.mean() > 1 / _MIN_MEAN_LENGTH:
        return None
    is_abrupt = np.median(steps[is_jump]) >= typical_step > 1.5 * np.median(steps)
    return np.r_[True, is_jump] if is_abrupt else None


def _find_sort_columns(dataset: Dataset, order: Indices) -> frozenset[int]:
    """Indices of the features that `order` sorts by, and of those that follow from them."""
    if sparse.issparse(dataset.X):
        return frozenset()
    X = dataset.X[order[:_MAX_SAMPLED_ROWS]]
    return frozenset(j for j, column in enumerate(X.T) if _is_sort_column(column))


def _is_sort_column(column: Floats) -> bool:
    column = column[~np.isnan(column)]
    steps, counts = np.diff(column), np.unique(column, return_counts=True)[1]
    change_count = np.count_nonzero(steps)
    expected_changes = len(column) - counts @ counts / max(len(column), 1)
    is_monotonic = min((steps > 0).sum(), (steps < 0).sum()) < 0.1 * change_count
    has_one_run_per_value = change_count < len(counts) < 0.6 * len(column)
    return bool(is_monotonic or has_one_run_per_value or change_count < expected_changes / 4)
