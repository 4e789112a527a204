"""Train/test splitting that respects classes, groups and time, for outer and inner validation."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bench.utils.types import Floats, Indices, Mask

type GroupingKind = Literal[
    "named", "key", "prefix", "duplicates", "runs", "near_duplicates", "interpolated", "crossing"
]

# A forward fold with fewer training rows says little about a model that is fitted on all rows.
_MIN_TRAIN_FRACTION = 0.4


@dataclass(frozen=True, eq=False)
class Fold:
    """The training and test row indices of fold number `index` in repeat number `repeat`."""

    train: Indices
    test: Indices
    index: int = 0
    repeat: int = 0


@dataclass(frozen=True)
class TimeColumn:
    """The column that orders the rows in time, and the result of the temporal leakage test.

    Attributes
    ----------
    column : str
    is_date : bool
        Whether it holds dates, as opposed to plain numbers.
    forward : bool
        Whether forward validation is enabled.
    detected : bool
        Whether it was detected, as opposed to named by the user.
    shuffled_accuracy, forward_accuracy : float or None
        The probe model's scores under shuffled and forward validation, if they were compared.
    """

    column: str
    is_date: bool
    forward: bool
    detected: bool
    shuffled_accuracy: float | None = None
    forward_accuracy: float | None = None


@dataclass(frozen=True)
class Grouping:
    """One reason to put certain rows in the same fold, or to exclude them from all folds.

    Attributes
    ----------
    kind : GroupingKind
    column : str or None
        The column that holds the key, or that orders the runs.
    shuffled_accuracy, grouped_accuracy : float or None
        The probe model's scores without and with the grouping, if they were compared.
    excluded_rows : str or None
        An encoded mask over the labeled rows of the table. It marks "interpolated" rows, or
        "crossing" duplicates, which lie in groups that are too large to merge.
    """

    kind: GroupingKind
    column: str | None = None
    shuffled_accuracy: float | None = None
    grouped_accuracy: float | None = None
    excluded_rows: str | None = None


@dataclass(frozen=True, eq=False)
class Splitter:
    """Splits rows into stratified folds, or with `time` into folds that train on earlier rows.

    No row is tested twice in one repeat. With `time`, the earliest rows and those whose time is
    NaN are never tested.

    Attributes
    ----------
    y : ndarray of shape (n_rows,)
        Class indices.
    groups : ndarray of shape (n_rows,) or None
        Group indices. No fold has rows of one group in both its training and its test set.
    time : ndarray of shape (n_rows,) or None
        Enables forward validation.
    """

    y: Indices
    groups: Indices | None = None
    time: Floats | None = None

    def take(self, rows: Indices) -> Self:
        """Return the splitter of a subset of the rows."""
        groups = None if self.groups is None else self.groups[rows]
        time = None if self.time is None else self.time[rows]
        return replace(self, y=self.y[rows], groups=groups, time=time)

    def make_folds(
        self,
        n_folds: int,
        seed: int | None,
        repeat: int = 0,
        min_train_fraction: float = _MIN_TRAIN_FRACTION,
    ) -> list[Fold]:
        """Make forward folds if `make_forward_folds` gives any, otherwise stratified folds.

        Parameters
        ----------
        n_folds : int
            The maximum. There are no more folds than groups, rows or distinct times.
        seed : int or None
        repeat : int
            The index of the repeat. Each repeat of stratified folds is shuffled differently.
        min_train_fraction : float
            See `make_forward_folds`.

        Examples
        --------
        >>> splitter = Splitter(np.array([0, 1, 0, 1, 0, 1]), time=np.arange(6.0))
        >>> [(fold.train.tolist(), fold.test.tolist()) for fold in splitter.make_folds(2, seed=0)]
        [([0, 1], [2, 3]), ([0, 1, 2, 3], [4, 5])]
        """
        if forward_folds := self.make_forward_folds(n_folds, seed, min_train_fraction):
            return [replace(fold, repeat=repeat) for fold in forward_folds]
        rng = _make_random_state(seed, repeat)
        fold_ids = self._assign_stratified_folds(min(n_folds, len(self.y)), rng)
        return [
            Fold(np.flatnonzero(fold_ids != k), np.flatnonzero(fold_ids == k), index, repeat)
            for index, k in enumerate(np.unique(fold_ids))
        ]

    def make_forward_folds(
        self, n_folds: int, seed: int | None, min_train_fraction: float = _MIN_TRAIN_FRACTION
    ) -> list[Fold]:
        """Make folds that each test a block of time, and train on all earlier rows.

        The first block starts after about `min_train_fraction` of the rows. Rows with equal times
        are in the same block, and a fold with only one class in training is omitted. Without
        `time`, the result is empty.
        """
        if self.time is None:
            return []
        first_fraction = max(min_train_fraction, 1 / (n_folds + 1))
        cuts = _find_cut_times(self.time, np.linspace(first_fraction, 1, n_folds, endpoint=False))
        folds: list[Fold] = []
        for start, stop in pairwise([*cuts, np.inf]):
            is_test = (start <= self.time) & (self.time < stop)
            train, test = self._remove_group_overlap(self.time < start, is_test, seed)
            if len(test) and len(train) and np.ptp(self.y[train]):
                folds.append(Fold(train, test, len(folds)))
        return folds

    def make_holdout(self, test_fraction: float, seed: int | None, repeat: int = 0) -> Fold:
        """Make one fold that tests about `test_fraction` of the rows: with `time`, the latest."""
        fractions = np.array([1 - test_fraction, test_fraction])
        if self.time is not None and len(cut := _find_cut_times(self.time, fractions[:1])):
            train, test = self._remove_group_overlap(self.time < cut, self.time >= cut, seed)
            return Fold(train, test, 0, repeat)
        rng = _make_random_state(seed, repeat)
        is_test = _assign_folds(self.y, self.groups, fractions, rng) == 1
        return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test), 0, repeat)

    def find_late_classes(self) -> Indices:
        """Return the classes that are absent from the training rows of the first forward fold."""
        folds = self.make_forward_folds(2, 0)
        return np.setdiff1d(self.y, self.y[folds[0].train] if folds else self.y)

    def _assign_stratified_folds(self, n_folds: int, rng: np.random.RandomState) -> Indices:
        from sklearn.model_selection import StratifiedKFold  # `bench predict` must not import it

        if self.groups is not None or np.bincount(self.y).max() < n_folds:
            return _assign_folds(self.y, self.groups, np.ones(n_folds), rng)
        fold_ids = np.empty(len(self.y), np.int64)
        splitter = StratifiedKFold(n_folds, shuffle=True, random_state=rng)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about rare classes
            for index, (_, test) in enumerate(splitter.split(self.y, self.y)):
                fold_ids[test] = index
        return fold_ids

    def _remove_group_overlap(
        self, is_train: Mask, is_test: Mask, seed: int | None
    ) -> tuple[Indices, Indices]:
        """Return training and test indices that have no group in common.

        A group that is in both sets is removed from training. If that would remove over a quarter
        of the training rows, as with customers who return all year, a random half of these groups
        is removed from the test set instead.
        """
        if self.groups is not None:
            overlap = np.intersect1d(self.groups[is_train], self.groups[is_test])
            if np.isin(self.groups[is_train], overlap).mean() > 0.25:
                train_groups = _make_random_state(seed, 0).permutation(overlap)[::2]
                is_test = is_test & ~np.isin(self.groups, train_groups)
            is_train = is_train & ~np.isin(self.groups, self.groups[is_test])
        return np.flatnonzero(is_train), np.flatnonzero(is_test)


def _find_cut_times(time: Floats, fractions: Floats) -> Floats:
    """Return the distinct times that have most nearly these `fractions` of the rows before them."""
    times, counts = np.unique(time[~np.isnan(time)], return_counts=True)
    if len(times) < 2:
        return times[:0]
    fractions_before = counts.cumsum()[:-1] / counts.sum()
    nearest = np.interp(fractions, fractions_before, np.arange(len(times) - 1)).round().astype(int)
    return times[1:][np.unique(nearest)]


def predict_out_of_fold[T: np.generic](
    folds: Iterable[Fold], predict: Callable[[Fold], NDArray[T]]
) -> tuple[Indices, NDArray[T]]:
    """Concatenate the predictions for the test rows of each fold.

    Parameters
    ----------
    folds : iterable of Fold
    predict : callable
        Fits on `fold.train`, and returns an array of shape (len(fold.test), ...).

    Returns
    -------
    rows : ndarray of shape (n_tested,)
        The row index of each prediction.
    predictions : ndarray of shape (n_tested, ...)
    """
    folds = list(folds)
    rows = np.concatenate([fold.test for fold in folds])
    return rows, np.concatenate([predict(fold) for fold in folds])


def _make_random_state(seed: int | None, repeat: int) -> np.random.RandomState:
    """Match scikit-learn's `random_state=seed` in repeat 0, and no other seed in later repeats."""
    return np.random.RandomState(np.array([seed, repeat]) if repeat else seed)


def _assign_folds(
    y: Indices, groups: Indices | None, fold_weights: Floats, rng: np.random.RandomState
) -> Indices:
    """Assign each row a fold, keeping groups intact and each class proportional to `fold_weights`.

    Groups of several rows are assigned greedily, from the largest, to the fold in which their
    classes are most underrepresented. Single rows then balance each class. This replaces
    `StratifiedGroupKFold`, which takes seconds on thousands of groups.
    """
    n_folds, class_sizes = len(fold_weights), np.bincount(y)
    group_ids = np.arange(len(y))
    if groups is not None and np.ptp(groups):  # a single group cannot be held out, so ignore it
        group_ids = np.unique(groups, return_inverse=True)[1]
    group_sizes = np.bincount(group_ids)
    group_class_counts = sparse.csr_array((np.ones(len(y)), (group_ids, y)))
    fold_class_counts, fold_sizes = np.zeros((n_folds, len(class_sizes))), np.zeros(n_folds)
    group_folds = np.empty(len(group_sizes), int)
    shuffled = rng.permutation(len(group_sizes))
    large_groups = shuffled[group_sizes[shuffled] > 1]
    # Sort by the integer logarithm of the size, so that the order still varies between repeats.
    order = np.argsort(-np.log2(group_sizes[large_groups]).astype(int), kind="stable")
    for group in large_groups[order]:
        entries = slice(*group_class_counts.indptr[group : group + 2])
        classes, counts = group_class_counts.indices[entries], group_class_counts.data[entries]
        class_weights = counts / class_sizes[classes] ** 2
        occupancy = (fold_class_counts[:, classes] + counts / 2) @ class_weights / fold_weights
        group_folds[group] = fold = np.lexsort((fold_sizes / fold_weights, occupancy))[0]
        fold_class_counts[fold, classes] += counts
        fold_sizes[fold] += group_sizes[group]
    single_rows = rng.permutation(np.flatnonzero(group_sizes[group_ids] == 1))
    for label in np.unique(y[single_rows]):
        rows = single_rows[y[single_rows] == label]
        folds = np.argsort(fold_sizes / fold_weights, kind="stable")
        # occupancy[i, j] is that of folds[i] when it receives its row number j of this class.
        midpoint_counts = fold_class_counts[folds, label, None] + np.arange(len(rows)) + 0.5
        occupancy = midpoint_counts / fold_weights[folds, None]
        lowest = np.argsort(occupancy, axis=None, kind="stable")[: len(rows)]
        group_folds[group_ids[rows]] = row_folds = folds[lowest // len(rows)]
        fold_sizes += np.bincount(row_folds, minlength=n_folds)
    return group_folds[group_ids]
