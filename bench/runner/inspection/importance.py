"""Permutation importance of the original columns, measured on held-out rows.

References
----------
Breiman (2001). Random forests. Machine Learning 45, 5-32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, stats
from sklearn.feature_selection import f_classif

from bench.data.dataset import Dataset
from bench.multiclass.arrays import Array, Matrix, to_dense
from bench.results.explanation import Importance
from bench.results.metrics.base import LabeledPredictions, Metric

_N_BLOCKS = 20
_MAX_SCREENING_ROWS = 5_000


@dataclass(frozen=True)
class HeldOutFold:
    """A fold's test rows, and the prediction function of a model fitted without them."""

    test_indices: Array
    predict: Callable[[Dataset], LabeledPredictions]


def compute_permutation_importances(
    data: Dataset,
    folds: Sequence[HeldOutFold],
    metric: Metric,
    columns: Sequence[int],
    n_shuffles: int,
) -> tuple[Importance, ...]:
    """Measure how much `metric` worsens when each of `columns` is permuted.

    Parameters
    ----------
    data : Dataset
    folds : sequence of HeldOutFold
    metric : Metric
    columns : sequence of int
        Indices into `data.features`.
    n_shuffles : int
        The number of copies of the test rows that are permuted together.

    Returns
    -------
    tuple of Importance
        In descending order. The 95% intervals are from a jackknife over blocks of rows, which keep
        groups and periods together.
    """
    rng, rows = np.random.default_rng(0), np.concatenate([fold.test_indices for fold in folds])
    test_sets = [data.take(np.tile(fold.test_indices, n_shuffles)) for fold in folds]
    row_blocks = np.empty(len(data.y), int)
    row_blocks[rows] = _assign_blocks(data.take(rows))
    blocks = np.concatenate([np.tile(row_blocks[fold.test_indices], n_shuffles) for fold in folds])
    subsets = [
        np.arange(len(blocks)),
        *(np.flatnonzero(blocks != block) for block in np.unique(blocks)),
    ]

    def score_subsets(datasets: Sequence[Dataset]) -> Array:
        predictions = concatenate_predictions(
            [fold.predict(test) for fold, test in zip(folds, datasets, strict=True)]
        )
        return metric.sign * np.array(
            [metric.score(predictions.take(subset)) for subset in subsets]
        )

    baseline_scores, importances, n_blocks = score_subsets(test_sets), [], len(subsets) - 1
    for j in columns:
        permuted = [replace(test, X=_permute_column(test.X, j, rng)) for test in test_sets]
        drop, *jackknife_drops = (baseline_scores - score_subsets(permuted)).tolist()
        standard_error = np.std(jackknife_drops) * np.sqrt(n_blocks - 1)
        margin = float(standard_error * stats.t.ppf(0.975, n_blocks - 1))
        importances.append(Importance(data.features[j].name, drop, drop - margin, drop + margin))
    return tuple(sorted(importances, key=lambda importance: -importance.score_drop))


def screen_columns(data: Dataset, max_columns: int) -> list[int]:
    """Select up to `max_columns` columns: text and dates first, then by a univariate test.

    The statistic is ANOVA's F, or for a nominal column chi-squared per degree of freedom.
    """
    if len(data.features) <= max_columns:
        return list(range(len(data.features)))
    sample = data.take(np.random.default_rng(0).permutation(len(data.y))[:_MAX_SCREENING_ROWS])
    X = sample.X.copy()
    np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False)
    ratios = np.nan_to_num(f_classif(X, sample.y)[0])
    for j, feature in enumerate(data.features):
        if feature.kind in ("text", "date"):
            ratios[j] = np.inf
        elif feature.kind == "nominal":
            counts = stats.contingency.crosstab(
                np.fmax(_get_dense_column(sample.X, j), -1), sample.y
            ).count
            test = stats.chi2_contingency(counts)
            ratios[j] = test.statistic / max(test.dof, 1)
    return np.argsort(-ratios, kind="stable")[:max_columns].tolist()


def _assign_blocks(data: Dataset) -> Array:
    if data.time is not None:
        return data.time.argsort().argsort() * _N_BLOCKS // len(data.y)
    row_blocks = np.empty(len(data.y), int)
    for fold in data.splitter.make_folds(_N_BLOCKS, seed=0):
        row_blocks[fold.test] = fold.index
    return row_blocks


def _permute_column(X: Matrix, column: int, rng: np.random.Generator) -> Matrix:
    values = rng.permutation(_get_dense_column(X, column))
    if sparse.issparse(X):
        permuted_column = sparse.csr_array(values[:, None])
        return sparse.hstack([X[:, :column], permuted_column, X[:, column + 1 :]], "csr")
    X = X.copy()
    X[:, column] = values
    return X


def _get_dense_column(X: Matrix, column: int) -> Array:
    return to_dense(X[:, [column]]).ravel()


def concatenate_predictions(predictions: Sequence[LabeledPredictions]) -> LabeledPredictions:
    """Concatenate the rows of all array fields. Other fields come from the first element."""
    names = [name for name, value in vars(predictions[0]).items() if isinstance(value, np.ndarray)]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(fold_predictions, name) for fold_predictions in predictions])
        for name in names
    }
    return replace(predictions[0], **arrays)
