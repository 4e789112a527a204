"""Compute the scores of a record from its stored predictions."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench.results.metrics.base import ConfusionTotals, LabeledPredictions, Metric
from bench.results.predictions import Predictions
from bench.results.record import FoldScore, Record
from bench.spec.decision import DecisionSpec
from bench.utils.errors import UserError


def get_predictions_by_repeat(record: Record) -> list[LabeledPredictions]:
    """Get the predictions for the tested rows of each repeat, in the order of the dataset."""
    return _split_by_repeat(record.predictions, record.data.classes, record.spec.decision)


def rescore_record(record: Record, *metrics: Metric) -> Record:
    """Return a copy of `record` with its recalls and `metrics` recomputed, pooled and per fold.

    Metrics that do not apply are skipped, and the record keeps its other metrics.
    """
    if not record.predictions:
        return record
    fields = compute_score_fields(
        record.predictions, record.data.classes, record.spec.decision, record.folds, metrics
    )
    return replace(record, **fields | {"metrics": record.metrics | fields["metrics"]})


def compute_score_fields(
    predictions: Predictions,
    classes: Sequence[str],
    decision: DecisionSpec,
    folds: Iterable[FoldScore],
    metrics: Iterable[Metric],
) -> dict[str, Any]:
    """Compute the `metrics`, `recall` and `folds` fields of a record.

    The rows of a repeat are pooled before scoring, so that a rare class counts even if some folds
    lack it. The scores of the repeats are then averaged.

    Parameters
    ----------
    predictions : Predictions
    classes : sequence of str
    decision : DecisionSpec
    folds : iterable of FoldScore
        The scores of each fold are added to the costs that it already has.
    metrics : iterable of Metric
        Those that do not apply to `predictions` are skipped.

    Returns
    -------
    dict
        Keyword arguments for `Record`.
    """
    repeats = _split_by_repeat(predictions, classes, decision)
    metrics = [metric for metric in metrics if metric.applies_to(repeats[0])]

    def score_fold(fold: FoldScore) -> FoldScore:
        fold_indices = predictions.fold[fold.repeat]
        fold_predictions = repeats[fold.repeat].take(fold_indices[fold_indices >= 0] == fold.fold)
        scores = {metric.name: score_or_nan(metric, fold_predictions) for metric in metrics}
        return replace(fold, metrics=fold.metrics | scores)

    pooled = {metric.name: sum(map(metric.score, repeats)) / len(repeats) for metric in metrics}
    recalls = ConfusionTotals(*np.sum([repeat.totals for repeat in repeats], axis=0)).recalls
    recall_by_class = {
        name: recall
        for name, recall in zip(classes, recalls.tolist(), strict=True)
        if not np.isnan(recall)
    }
    with warnings.catch_warnings(action="ignore"):
        return {"metrics": pooled, "recall": recall_by_class, "folds": list(map(score_fold, folds))}


def _split_by_repeat(
    predictions: Predictions, classes: Sequence[str], decision: DecisionSpec
) -> list[LabeledPredictions]:
    optional_arrays = predictions.probabilities, predictions.review, predictions.log_scores
    repeats = []
    for repeat, fold_indices in enumerate(predictions.fold):
        rows = np.flatnonzero(fold_indices >= 0)
        probabilities, review, log_scores = (
            None if array is None else array[repeat, rows] for array in optional_arrays
        )
        labels = predictions.truth[rows], predictions.predicted[repeat, rows]
        repeats.append(
            LabeledPredictions(classes, *labels, probabilities, review, decision, log_scores)
        )
    return repeats


def score_or_nan(metric: Metric, predictions: LabeledPredictions) -> float:
    """Score `predictions`, or return NaN if a custom metric fails, as on rows that lack a class."""
    try:
        return metric.score(predictions)
    except UserError:
        return np.nan
