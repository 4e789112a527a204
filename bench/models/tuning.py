"""Grid search for a learner's parameters, by cross-validation inside a training set."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from bench.data.dataset import Dataset
from bench.models.decision import FoldAssignment, calibrate_and_decide
from bench.models.pipeline import decide_over_classes, fit_encoded, select_encoding
from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.multiclass import CodeClassifier, reuse_kernel_cache
from bench.multiclass.arrays import Array
from bench.results.metrics.base import LabeledPredictions, Metric
from bench.results.metrics.registry import find_metric
from bench.spec import CellSpec
from bench.utils.splitting import Fold, predict_out_of_fold


def clone_with_params(classifier: CodeClassifier, parameters: Mapping[str, Any]) -> CodeClassifier:
    """Clone `classifier`, and set `parameters` on its base estimator."""
    return clone(classifier).set_params(**{f"estimator__{k}": v for k, v in parameters.items()})


def expand_grid(grid: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """List every combination of the values in `grid`. The last key varies fastest."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def search_best_params(
    cell: CellSpec, classifier: CodeClassifier, train: Dataset
) -> dict[str, Any]:
    """Return the point of `cell.learner.grid` with the best `cell.tune.metric` on `train`.

    The metric is computed on the pooled predictions of the inner folds. The first point wins a tie.
    """
    metric, grid = find_metric(cell.tune.metric), expand_grid(cell.learner.grid)
    if len(grid) == 1:
        return grid[0]

    def predict_fold(fold: Fold) -> Array:
        """Return an array of shape (n_test_rows, n_grid_points, 1 + 2 * n_classes).

        Its last axis holds the predicted index, the clipped log-scores and the log-scores.
        """
        inner_train = train.take(fold.train)
        encoder, X = fit_encoder(inner_train, select_encoding(cell, classifier), cell.seed)
        X_test, outputs = encode_dataset(encoder, train.take(fold.test)), []
        with reuse_kernel_cache():
            for params in grid:
                candidate = clone_with_params(classifier, params)
                fitted = fit_encoded(candidate, encoder, X, inner_train).classifier
                predicted, clipped, _, log_scores = decide_over_classes(
                    fitted, X_test, train.classes
                )
                outputs.append(np.column_stack([predicted, clipped, log_scores]).astype(np.float32))
        return np.stack(outputs, axis=1)

    folds = train.splitter.make_folds(cell.tune.folds, cell.seed)
    with warnings.catch_warnings(action="ignore"):  # they do not concern the final model
        test_indices, outputs = predict_out_of_fold(folds, predict_fold)
    fold_indices = np.full(len(train.y), -1)
    for fold in folds:
        fold_indices[fold.test] = fold.index
    assignment = FoldAssignment(train.classes, train.splitter, fold_indices)
    scores = [
        _score_grid_point(cell, metric, point_outputs, test_indices, assignment)
        for point_outputs in outputs.swapaxes(0, 1)
    ]
    return grid[np.argmax(np.nan_to_num(metric.sign * np.array(scores), nan=-np.inf))]


def _score_grid_point(
    cell: CellSpec, metric: Metric, outputs: Array, test_indices: Array, folds: FoldAssignment
) -> float:
    """Score one grid point's `outputs`, with the calibration and costs that `cell` will use."""
    balance_classes = cell.imbalance.is_global_threshold
    if metric.input_kind == "totals" and not (cell.decision.costs or balance_classes):
        return metric.score(
            LabeledPredictions(folds.classes, folds.y_true[test_indices], outputs[:, 0].astype(int))
        )
    outputs_by_row = np.zeros((len(folds.fold_indices), outputs.shape[1]), outputs.dtype)
    outputs_by_row[test_indices] = outputs
    predicted = outputs_by_row[:, 0].astype(int)
    clipped, log_scores = np.hsplit(outputs_by_row[:, 1:], 2)
    decisions = calibrate_and_decide(clipped, predicted, folds, cell.decision, balance_classes)
    predictions = decisions.scored_predictions
    return metric.score(replace(predictions, log_scores=log_scores[folds.tested_indices]))
