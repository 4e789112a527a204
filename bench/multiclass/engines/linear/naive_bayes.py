"""The fused engine for `GaussianNB`.

With the weighted mean m and variance v of each feature within a class, and the class's total
weight w, the log joint density is, up to a constant that is equal for all classes::

    x @ (m / v) - x**2 @ (0.5 / v) + log(w) - sum(log(v) + m**2 / v) / 2

That is linear in the features and their squares, so two matrix products score all columns.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import allow_at_least, has_supported_params
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import (
    LinearScorer,
    LinkedScorer,
    QuadraticScorer,
    Scorer,
    average_scorers,
)

if TYPE_CHECKING:
    from sklearn.naive_bayes import GaussianNB


class NaiveBayesEngine:
    """The `Engine` for `GaussianNB` on dense data."""

    @staticmethod
    def accepts(learner: GaussianNB, X: Matrix) -> bool:
        return not sparse.issparse(X) and has_supported_params(
            learner, {"var_smoothing": allow_at_least(1e-12)}
        )

    def __init__(self, learner: GaussianNB, X: Array, context: FitContext) -> None:
        self.var_smoothing, self.X, self.center = learner.var_smoothing, X, X.mean(axis=0)

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        coefficients = np.array(
            [np.mean([self._fit_coefficients(bag) for bag in bags], axis=0) for bags in columns]
        )
        return self._build_scorer(coefficients[:, 1] - coefficients[:, 0])

    def fit_native(self, bags: list[Sample]) -> Scorer:
        scorers = [self._build_scorer(self._fit_coefficients(bag)) for bag in bags]
        return average_scorers([LinkedScorer(scorer, "logits") for scorer in scorers])

    def _build_scorer(self, coefficients: Array) -> QuadraticScorer:
        linear_weights, square_weights = np.split(coefficients.T[:-1].copy(), 2)
        return QuadraticScorer(
            self.center, LinearScorer(linear_weights, coefficients[:, -1].copy()), square_weights
        )

    def _fit_coefficients(self, sample: Sample) -> Array:
        """Compute each label's coefficients of the centered x, of its square, and of 1.

        The result has shape (n_labels, 2 * n_features + 1).
        """
        X = np.ascontiguousarray(sample.get_features(self.X))
        labels = sample.labels.astype(np.int64)
        means, variances = _compute_moments(X, labels, sample.get_weights_or_ones())
        # scikit-learn scales var_smoothing by the largest unweighted variance over all rows.
        unweighted_means, unweighted_variances = (
            (means, variances)
            if sample.weights is None
            else _compute_moments(X, labels, np.ones(len(X)))
        )
        fractions = np.bincount(labels) / len(X)
        offsets = unweighted_means - unweighted_means[0]  # exactly 0 for a constant feature
        total_variances = fractions @ (unweighted_variances + (offsets - fractions @ offsets) ** 2)
        variances = variances + (self.var_smoothing * total_variances.max() or 1.0)
        means -= self.center
        log_priors = np.log(sample.sum_weights_by_label())
        intercepts = log_priors - (np.log(variances) + means**2 / variances).sum(1) / 2
        return np.column_stack([means / variances, -0.5 / variances, intercepts])


@compiled("UniTuple(f8[:, ::1], 2)(f8[:, ::1], i8[::1], f8[::1])")
def _compute_moments(X: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Compute the weighted mean and variance of each feature within each label, in two passes.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
    labels, weights : ndarray of shape (n_rows,)

    Returns
    -------
    means, variances : ndarray of shape (n_labels, n_features)
    """
    n_labels, n_features = labels.max() + 1, X.shape[1]
    means, variances = np.zeros((n_labels, n_features)), np.zeros((n_labels, n_features))
    label_weights = np.zeros(n_labels)
    for i in range(len(X)):
        label_weights[labels[i]] += weights[i]
    for i in range(len(X)):
        mean, fraction = means[labels[i]], weights[i] / label_weights[labels[i]]
        for k in range(n_features):
            mean[k] += fraction * X[i, k]
    for i in range(len(X)):
        mean, variance = means[labels[i]], variances[labels[i]]
        fraction = weights[i] / label_weights[labels[i]]
        for k in range(n_features):
            variance[k] += fraction * (X[i, k] - mean[k]) ** 2
    return means, variances
