"""Resample the scores of cells that share their folds, to estimate their sampling variation.

No model is refitted. A metric that is a function of sums over rows is bootstrapped from the stored
out-of-fold predictions: a draw is a vector of weights over sampling units, so the sums of all
draws are one matrix product. Any other metric is drawn from a t distribution fitted to the scores
of the folds. All cells get the same random numbers, so their differences are paired.

References
----------
B. Efron and R. J. Tibshirani, "An Introduction to the Bootstrap", Chapman & Hall, 1993.

C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine Learning 52, 2003.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bench.results.metrics.base import ConfusionTotals, Metric
from bench.results.metrics.scoring import get_predictions_by_repeat
from bench.results.predictions import Predictions
from bench.results.record import Record
from bench.runtime.operation import Array

N_DRAWS = 500
N_TIME_BLOCKS = 20
_MAX_UNITS = 20_000
_STRATUM_CAP_RANGE = 20, 500  # bounds on the maximum number of units in a stratum
_OUT_OF_BAG_FRACTION = np.exp(-1)  # the expected fraction of rows that a draw omits


@dataclass(frozen=True)
class ResampledScores:
    """Resampled scores with one row per cell. A column is the same resampling for all cells.

    Attributes
    ----------
    draws : ndarray of shape (n_cells, n_draws)
        Draws from the sampling distribution of each score, for intervals.
    selection_scores, holdout_scores : ndarray of shape (n_cells, n_splits)
        Scores on two disjoint parts of the test rows, for correcting selection bias: the in-bag
        and out-of-bag rows of each draw, or the other folds and one held-out fold.
    """

    draws: Array
    selection_scores: Array
    holdout_scores: Array

    def take(self, indices: Array) -> Self:
        """Select the cells at `indices`."""
        return type(self)(
            self.draws[indices], self.selection_scores[indices], self.holdout_scores[indices]
        )


def resample_scores(
    records: Sequence[Record], metric: Metric, n_draws: int = N_DRAWS
) -> ResampledScores:
    """Resample the scores on `metric` of `records`, which must share their data and folds."""
    # Seeded by the data: the same rows get the same draws, and other data independent ones.
    rng = np.random.default_rng(list(records[0].data.fingerprint.encode()))
    if is_bootstrapped(records, metric):
        return _bootstrap_rows(records, metric, n_draws, rng)
    return _resample_fold_scores(records, metric.name, n_draws, rng)


def is_bootstrapped(records: Sequence[Record], metric: Metric) -> bool:
    """Test whether `metric` is a function of sums over rows that every record stores."""
    if metric.input_kind == "totals":
        return True
    return metric.is_per_row and all(record.format > 1 for record in records)


def compute_interval(draws: Array) -> Array:
    """Compute the 95% percentile interval: shape (..., n_draws) becomes (2, ...)."""
    return np.quantile(draws, [0.025, 0.975], axis=-1)


def assign_time_blocks(time: Array, n_blocks: int) -> Array:
    """Assign each row to one of `n_blocks` periods of about equal size. Equal times share one."""
    return np.searchsorted(np.sort(time), time) * n_blocks // len(time)


def _bootstrap_rows(
    records: Sequence[Record], metric: Metric, n_draws: int, rng: np.random.Generator
) -> ResampledScores:
    """Run a paired, stratified bootstrap of the test rows."""
    shared, n_classes = records[0].predictions, len(records[0].data.classes)
    y_true, is_tested = shared.truth, shared.fold.max(axis=0) >= 0
    row_units = np.zeros(len(y_true), int)
    row_units[is_tested], unit_strata = _assign_sampling_units(shared, is_tested, rng)
    n_units = len(unit_strata)
    weights = _draw_unit_weights(y_true[is_tested], row_units[is_tested], unit_strata, n_draws, rng)

    def count_by_class(labels: Array, rows: Array) -> Array:
        """Count the weighted `rows` by label, giving shape (2 * n_draws, n_classes)."""
        entries = np.ones(len(rows), np.float32), (labels[rows], row_units[rows])
        return (sparse.csr_array(entries, (n_classes, n_units)) @ weights).T

    def average_rows(values: Array, rows: Array) -> Array:
        unit_sums = np.bincount(row_units[rows], values, n_units)
        unit_sizes = np.bincount(row_units[rows], None, n_units)
        return np.divide(*(np.array([unit_sums, unit_sizes], np.float32) @ weights))

    rows_by_repeat = [np.flatnonzero(fold_indices >= 0) for fold_indices in shared.fold]
    n_true_by_repeat = [count_by_class(y_true, rows) for rows in rows_by_repeat]

    def score_labels(repeat: int, predicted: Array) -> Array:
        # Only the misclassified rows are counted per cell, as they are usually few.
        rows, n_true = rows_by_repeat[repeat], n_true_by_repeat[repeat]
        error_rows = rows[(predicted != y_true)[rows]]
        n_correct = n_true - count_by_class(y_true, error_rows)
        n_predicted = n_correct + count_by_class(predicted, error_rows)
        return metric.function(ConfusionTotals(n_correct, n_true, n_predicted))

    def score_repeats(record: Record) -> list[Array]:
        if metric.is_per_row:
            row_scores = map(metric.function, get_predictions_by_repeat(record))
            return list(map(average_rows, row_scores, rows_by_repeat, strict=True))
        return [score_labels(*repeat) for repeat in enumerate(record.predictions.predicted)]

    scores = np.array([np.mean(score_repeats(record), axis=0) for record in records], float)
    in_bag, out_of_bag = np.hsplit(scores, 2)
    return ResampledScores(in_bag, in_bag, out_of_bag)


def _assign_sampling_units(
    predictions: Predictions, is_tested: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Assign the tested rows to the units that are drawn, and the units to strata.

    With a time column, a unit is a block of time. Otherwise it is a group, or a single row, and
    its stratum is its class; groups of several classes form one more stratum. To bound the memory,
    a large stratum is split at random into batches, whose sums have the variance of the rows' sums.

    Returns
    -------
    row_units : ndarray of shape (n_tested_rows,)
    unit_strata : ndarray of shape (n_units,)
    """
    if predictions.time is not None:
        time_blocks = assign_time_blocks(predictions.time[is_tested], N_TIME_BLOCKS)
        block_ids, row_units = np.unique(time_blocks, return_inverse=True)
        if len(block_ids) > 1:
            return row_units, np.zeros(len(block_ids), int)
    y_true, groups = predictions.truth[is_tested], predictions.groups
    groups = np.flatnonzero(is_tested) if groups is None else groups[is_tested]
    _, first_rows, row_groups = np.unique(groups, return_index=True, return_inverse=True)
    is_mixed = np.bincount(row_groups, y_true != y_true[first_rows][row_groups]) > 0
    group_strata = np.where(is_mixed, 0, 1 + y_true[first_rows])
    strata, group_batches = np.unique(group_strata), np.empty_like(group_strata)
    max_batches = np.clip(_MAX_UNITS // len(strata), *_STRATUM_CAP_RANGE)
    for stratum in strata:
        is_in_stratum = group_strata == stratum
        group_batches[is_in_stratum] = (
            rng.permutation(np.count_nonzero(is_in_stratum)) % max_batches
        )
    unit_ids, group_units = np.unique(
        group_strata * max_batches + group_batches, return_inverse=True
    )
    return group_units[row_groups], unit_ids // max_batches


def _draw_unit_weights(
    y_true: Array, row_units: Array, unit_strata: Array, n_draws: int, rng: np.random.Generator
) -> Array:
    """Draw the units with replacement within each stratum.

    Returns
    -------
    ndarray of shape (n_units, 2 * n_draws)
        The first `n_draws` columns count how often each unit was drawn. The others are 1 for the
        out-of-bag units of the same draws.
    """
    counts = np.empty((len(unit_strata), n_draws), np.float32)
    for stratum in np.unique(unit_strata):
        size = np.count_nonzero(unit_strata == stratum)
        # Offsetting each draw's indices lets one bincount serve all draws.
        indices = rng.integers(size, size=(n_draws, size)) + size * np.arange(n_draws)[:, None]
        flat_counts = np.bincount(indices.ravel(), minlength=indices.size)
        counts[unit_strata == stratum] = flat_counts.reshape(indices.shape).T
    weights = np.hstack([counts, counts == 0])
    # A class that a column lacks gets all its rows: omitting it would inflate macro averages.
    for label in np.unique(y_true):
        class_units = np.unique(row_units[y_true == label])
        empty_columns = np.flatnonzero(~weights[class_units].any(axis=0))
        mean_weights = np.where(empty_columns < n_draws, 1, _OUT_OF_BAG_FRACTION)
        weights[np.ix_(class_units, empty_columns)] = mean_weights
    return weights


def _resample_fold_scores(
    records: Sequence[Record], metric_name: str, n_draws: int, rng: np.random.Generator
) -> ResampledScores:
    """Draw from a multivariate t with Nadeau and Bengio's variance correction for overlap.

    A single fold has no variance estimate, and gives NaN.
    """
    pooled = np.array([[record.metrics[metric_name]] for record in records])
    fold_scores = np.array(
        [[fold.metrics[metric_name] for fold in record.folds] for record in records]
    )
    n_folds = fold_scores.shape[1]
    if n_folds == 1:
        return ResampledScores(np.full((len(records), n_draws), np.nan), pooled, pooled * np.nan)
    test_train_ratio = np.mean([fold.n_test / fold.n_train for fold in records[0].folds])
    deviations = fold_scores - fold_scores.mean(axis=1, keepdims=True)
    noise = rng.normal(size=(n_folds, n_draws)) / np.sqrt(rng.chisquare(n_folds - 1, n_draws))
    draws = pooled + np.sqrt(1 / n_folds + test_train_ratio) * deviations @ noise
    # Each fold is held out once, together with the folds of the same index in other repeats.
    fold_indices = np.array([fold.fold for fold in records[0].folds])
    split_indices = fold_indices if fold_indices.any() else np.arange(n_folds)
    is_held_out = split_indices[:, None] == np.unique(split_indices)
    selection_scores, holdout_scores = (
        pooled + deviations @ (mask / mask.sum(axis=0)) for mask in (~is_held_out, is_held_out)
    )
    return ResampledScores(draws, selection_scores, holdout_scores)
