"""The data of two report figures: the review curve and the reliability diagram."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bench.models.decision.rescoring import recompute_decisions
from bench.results.metrics.registry import bin_probabilities, compute_row_costs
from bench.results.metrics.scoring import get_predictions_by_repeat
from bench.results.record import Record
from bench.runtime.operation import Array

_REVIEW_FRACTIONS = np.linspace(0, 1, 101)
_MAX_FREQUENCY_RATIO = 1.5  # between a class's mean probability and its frequency


@dataclass(frozen=True, eq=False)
class ReviewCurve:
    """The effect of sending rows to manual review. Each array has shape (101,).

    Attributes
    ----------
    review_fraction : ndarray
        The fraction of rows reviewed, from 0 to 1.
    mean_cost : ndarray
        The mean cost of all rows, including the cost of the reviews.
    error_rate : ndarray
        The error rate of the rows that are not reviewed.
    """

    review_fraction: Array
    mean_cost: Array
    error_rate: Array


@dataclass(frozen=True, eq=False)
class ReliabilityTable:
    """Predicted probabilities against observed frequencies.

    Attributes
    ----------
    bin_counts, bin_confidence, bin_accuracy : ndarray of shape (n_bins,)
        For each non-empty bin of the highest probability: its number of rows, their mean highest
        probability, and the fraction of them in which that class is correct.
    mean_probability, class_frequency : ndarray of shape (n_classes,)
    is_miscalibrated : ndarray of shape (n_classes,)
        Whether those two differ by a factor of over 1.5, and significantly at a
        Bonferroni-corrected level of 5%.
    """

    bin_counts: Array
    bin_confidence: Array
    bin_accuracy: Array
    mean_probability: Array
    class_frequency: Array
    is_miscalibrated: Array


def compute_review_curve(record: Record) -> ReviewCurve | None:
    """Compute the curve, averaged over repeats, or return None without probabilities.

    Rows are reviewed in descending order of the expected saving.
    """
    if not record.calibration:
        return None
    costs, errors = [], []
    for decisions in recompute_decisions(record):
        order = np.argsort(-decisions.savings[decisions.folds.tested_indices], kind="stable")
        predictions, n_rows = (
            replace(decisions.scored_predictions.take(order), review=None),
            len(order),
        )
        n_reviewed = np.minimum((_REVIEW_FRACTIONS * n_rows + 1e-9).astype(int), n_rows)
        automatic_costs = compute_row_costs(predictions)
        cost_changes = (
            compute_row_costs(replace(predictions, review=np.ones(n_rows, bool))) - automatic_costs
        )
        costs.append(
            automatic_costs.mean() + np.append(0, cost_changes.cumsum())[n_reviewed] / n_rows
        )
        cumulative_errors = np.append(0, np.cumsum(predictions.y_true != predictions.predicted))
        errors.append(
            (cumulative_errors[-1] - cumulative_errors[n_reviewed]) / (n_rows - n_reviewed).clip(1)
        )
    return ReviewCurve(_REVIEW_FRACTIONS, np.mean(costs, axis=0).clip(0), np.mean(errors, axis=0))


def compute_reliability_table(record: Record) -> ReliabilityTable | None:
    """Compute the table, or return None if `record` has no probabilities.

    Only the first repeat is used, so that no row counts twice.
    """
    predictions = get_predictions_by_repeat(record)[0]
    if (probabilities := predictions.probabilities) is None:
        return None
    is_correct = probabilities.argmax(axis=1) == predictions.y_true
    bins = np.array(bin_probabilities(probabilities.max(axis=1), is_correct))
    bin_counts, confidence_sums, correct_counts = bins[:, bins[0] > 0]
    expected, observed = probabilities.sum(axis=0, dtype=float), predictions.totals.n_true
    larger, smaller = np.maximum(expected, observed), np.minimum(expected, observed)
    chance_margin = -ndtri(0.025 / len(observed)) * np.sqrt(expected + 1)
    is_miscalibrated = (larger > _MAX_FREQUENCY_RATIO * smaller) & (
        larger - smaller > chance_margin
    )
    by_class = expected / len(is_correct), observed / len(is_correct), is_miscalibrated
    return ReliabilityTable(
        bin_counts.astype(int), confidence_sums / bin_counts, correct_counts / bin_counts, *by_class
    )
