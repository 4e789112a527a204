"""Detect collapsed cells: those that failed to train, and score no better than chance."""

from collections.abc import Sequence

import numpy as np

from bench.analysis.bootstrap import compute_interval, resample_scores
from bench.results.metrics.base import Metric
from bench.results.metrics.chance import compute_chance_score
from bench.results.metrics.registry import METRICS
from bench.results.record import Record
from bench.runtime.operation import Array

_MIN_ACCURACY_DEFICIT = 0.01
_TOLERANCE = 1e-6  # the draws are in single precision


def find_collapsed_cells(records: Sequence[Record], metric: Metric, draws: Array) -> Array:
    """Find the cells that failed to train, whose scores must not enter comparisons.

    A collapsed cell is significantly less accurate than predicting the largest class. On `metric`
    it is also significantly worse than chance, or not significantly better while at least half of
    the cells are. A cell with an imbalance treatment is exempt if its balanced accuracy beats
    chance, because a treatment is meant to trade accuracy for recall.

    Parameters
    ----------
    records : sequence of Record
        Cells that share their data and folds.
    metric : Metric
    draws : ndarray of shape (n_cells, n_draws)
        Their resampled scores on `metric`.

    Returns
    -------
    ndarray of bool, of shape (n_cells,)
    """
    predictions = records[0].predictions
    y_true = predictions.truth[predictions.is_tested]
    majority_accuracy = np.bincount(y_true).max() / len(y_true)
    standard_error = np.sqrt(majority_accuracy * (1 - majority_accuracy) / len(y_true))
    accuracies = np.array([record.metrics["accuracy"] for record in records])
    is_inaccurate = accuracies < majority_accuracy - max(2 * standard_error, _MIN_ACCURACY_DEFICIT)
    if not is_inaccurate.any():
        return is_inaccurate
    chance_score = compute_chance_score(records[0], metric)
    min_gains, max_gains = compute_interval(metric.sign * draws) - metric.sign * chance_score
    is_worse = max_gains < -_TOLERANCE
    if 2 * np.count_nonzero(min_gains > _TOLERANCE) >= len(records):
        is_worse = min_gains <= _TOLERANCE
    is_collapsed = is_inaccurate & is_worse
    for i in np.flatnonzero(is_collapsed).tolist():
        if records[i].spec.imbalance.name != "none":
            balanced_draws = resample_scores([records[i]], METRICS["balanced_accuracy"]).draws[0]
            balanced_chance = 1 / len(records[i].recall)
            is_collapsed[i] = compute_interval(balanced_draws)[0] <= balanced_chance + _TOLERANCE
    return is_collapsed
