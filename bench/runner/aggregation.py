"""Aggregating the results of a cell's folds into the fields of its record."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bench.models.decision import (
    FoldAssignment,
    calibrate_and_decide,
    calibrate_out_of_fold,
    collect_decision_arrays,
    compute_score_fields,
)
from bench.results.metrics.base import Metric
from bench.results.metrics.registry import METRICS, find_metric
from bench.results.predictions import Predictions
from bench.results.record import FoldScore
from bench.runner.fold_cache import FoldedData
from bench.runner.trial import FoldResult
from bench.runtime.operation import Array
from bench.spec import CellSpec

_TIME_METRICS = ("fit_cpu_s", "fit_wall_s", "tune_cpu_s", "predict_us_per_row", "latency_us")

type FoldResults = Mapping[int, FoldResult]  # by index into `FoldedData.folds`


def aggregate_folds(cell: CellSpec, results: FoldResults, data: FoldedData) -> dict[str, Any]:
    """Compute the keyword arguments of `Task.create_record` from the results of all folds.

    Quality metrics are computed on the pooled predictions of each repeat. Times are medians over
    the folds, and other measures are means.
    """
    fold_results = [results[index] for index in sorted(results)]
    custom_metrics = [find_metric(cell.custom_metric)] if cell.custom_metric else []
    fields = _calibrate_and_score(cell, results, data, [*METRICS.values(), *custom_metrics])
    for name in fold_results[0].measures:
        average = np.median if name in _TIME_METRICS else np.mean  # robust to one slow fold
        values = [result.measures[name] for result in fold_results if name in result.measures]
        fields["metrics"][name] = float(average(values))
    notes = list(dict.fromkeys(note for result in fold_results for note in result.notes))
    if cell.imbalance.is_global_threshold and not fields["calibration"].balance:
        notes.append("No threshold was moved: the scores are no better than the class frequencies.")
    return fields | {"engine": fold_results[0].engine, "code": fold_results[0].code, "notes": notes}


def compute_fold_scores(cell: CellSpec, results: FoldResults, data: FoldedData) -> list[FoldScore]:
    """Score the completed folds, without the custom metric, which may be undefined on them."""
    return _calibrate_and_score(cell, results, data, METRICS.values())["folds"] if results else []


def calibrate_completed_folds(
    results: FoldResults, data: FoldedData
) -> tuple[Array, FoldAssignment]:
    """Return the calibrated probabilities and the folds of the first repeat, as far as it ran."""
    log_scores, _, folds = _assemble_repeat(results, data, repeat=0)
    return calibrate_out_of_fold(log_scores, folds)[0], folds


def _calibrate_and_score(
    cell: CellSpec, results: FoldResults, data: FoldedData, metrics: Iterable[Metric]
) -> dict[str, Any]:
    dataset, n_repeats = data.dataset, data.folds[max(results)].repeat + 1
    decisions_by_repeat = [
        calibrate_and_decide(
            *_assemble_repeat(results, data, repeat),
            cell.decision,
            cell.imbalance.is_global_threshold,
        )
        for repeat in range(n_repeats)
    ]
    log_scores = np.full((n_repeats, len(dataset.y), len(dataset.classes)), np.nan, np.float32)
    for index, result in results.items():
        log_scores[data.folds[index].repeat, data.folds[index].test] = result.log_scores
    predictions = Predictions.from_arrays(
        truth=dataset.y,
        groups=dataset.groups,
        time=dataset.time,
        baseline=dataset.baseline,
        fold=[decisions.folds.fold_indices for decisions in decisions_by_repeat],
        probabilities=[decisions.probabilities for decisions in decisions_by_repeat],
        log_scores=log_scores,
        **collect_decision_arrays(decisions_by_repeat),
    )
    folds = []
    for index, result in sorted(results.items()):
        fold = data.folds[index]
        sizes = len(fold.train), len(fold.test)
        folds.append(
            FoldScore(fold.repeat, fold.index, *sizes, result.tuned_params, result.measures)
        )
    fields = compute_score_fields(predictions, dataset.classes, cell.decision, folds, metrics)
    return fields | {"predictions": predictions, "calibration": decisions_by_repeat[0].calibration}


def _assemble_repeat(
    results: FoldResults, data: FoldedData, repeat: int
) -> tuple[Array, Array, FoldAssignment]:
    """Arrange one repeat's clipped log-scores and predictions by row of the dataset."""
    dataset = data.dataset
    fold_indices, predicted = np.full((2, len(dataset.y)), -1)
    log_scores = np.zeros((len(dataset.y), len(dataset.classes)), np.float32)
    for index, result in results.items():
        if (fold := data.folds[index]).repeat == repeat:
            fold_indices[fold.test], predicted[fold.test] = fold.index, result.predicted
            log_scores[fold.test] = result.clipped_log_scores
    return log_scores, predicted, FoldAssignment(dataset.classes, dataset.splitter, fold_indices)
