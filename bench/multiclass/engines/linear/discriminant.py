"""The fused engine for `LinearDiscriminantAnalysis`, which has a closed-form solution.

With the class means m[c], their unweighted mean m, the class counts n[c] and the pooled
within-class covariance S, the logit of class c is `x @ w[c] + b[c]`, where::

    w[c] = inv(S) @ (m[c] - m)
    b[c] = log(n[c]) - w[c] @ (m + m[c]) / 2

This differs from the textbook logit by a term that is equal for all classes. `solver="lsqr"`
shrinks S toward a multiple of the identity, and `solver="svd"` uses a pseudo-inverse.

References
----------
T. Hastie, R. Tibshirani and J. Friedman, "The Elements of Statistical Learning", 2nd edition,
Springer, 2009, section 4.3.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.linear.design_matrix import DesignMatrix
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import (
    allow_at_least,
    allow_one_of,
    allow_positive,
    has_supported_params,
)
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinkedScorer, Scorer, average_scorers

if TYPE_CHECKING:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

_SUPPORTED_PARAMS = {
    "solver": allow_one_of("lsqr"),
    "shrinkage": allow_positive,
    "tol": allow_at_least(1e-6),
}
_MAX_SVD_FEATURES = 400  # above this, an SVD of the rows can be much cheaper than the covariance


class DiscriminantEngine:
    """The `Engine` for `LinearDiscriminantAnalysis` on dense data."""

    @staticmethod
    def accepts(learner: LinearDiscriminantAnalysis, X: Matrix) -> bool:
        if sparse.issparse(X) or not has_supported_params(learner, _SUPPORTED_PARAMS):
            return False
        if learner.solver == "lsqr":
            return learner.shrinkage is not None
        return learner.shrinkage is None and X.shape[-1] <= _MAX_SVD_FEATURES

    def __init__(self, learner: LinearDiscriminantAnalysis, X: Array, context: FitContext) -> None:
        self.learner, self.design = learner, DesignMatrix(X, is_dense=True, is_centered=True)

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        coefficients = np.array(
            [[self._fit_coefficients(bag) for bag in bags] for bags in columns]
        ).mean(axis=1)
        return self.design.build_scorer(coefficients[:, 1] - coefficients[:, 0])

    def fit_native(self, bags: list[Sample]) -> Scorer:
        scorers = [self.design.build_scorer(self._fit_coefficients(bag)) for bag in bags]
        return average_scorers([LinkedScorer(scorer, "logits") for scorer in scorers])

    def _fit_coefficients(self, sample: Sample) -> Array:
        """Compute the coefficients of each label's logit, of shape (n_labels, n_features + 1)."""
        X, counts = self.design.select_rows(sample)[:, :-1], np.bincount(sample.labels)
        means = np.eye(len(counts)).take(sample.labels, axis=0).T @ X / counts[:, None]
        residuals = X - means.take(sample.labels, axis=0)
        covariance, centroid = residuals.T @ residuals / len(X), means.sum(axis=0) / len(means)
        offsets = means - centroid
        if self.learner.solver == "svd":
            weights = _apply_pseudo_inverse(covariance, offsets, means, self.learner.tol)
        else:
            shrinkage, mean_variance = self.learner.shrinkage, covariance.trace() / len(centroid)
            target = shrinkage * mean_variance * np.eye(len(centroid))
            shrunk = (1 - shrinkage) * covariance + target
            weights = np.linalg.solve(shrunk, offsets.T).T if mean_variance > 0 else 0 * offsets
        intercepts = np.log(counts) - np.vecdot(weights, centroid + offsets / 2)
        return np.concatenate([weights, intercepts[:, None]], axis=1)


def _apply_pseudo_inverse(covariance: Array, offsets: Array, means: Array, tol: float) -> Array:
    """Multiply `offsets`, of shape (n_labels, n_features), by a pseudo-inverse of `covariance`.

    It omits features whose standard deviation is only rounding error relative to `means`, and
    eigenvectors of the correlation matrix with an eigenvalue of at most `tol**2`.
    """
    std = np.sqrt(covariance.diagonal())
    std = np.where(std > 1e-12 * np.abs(means).max(axis=0), std, np.inf)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(std, std))
    is_retained = eigenvalues > tol**2
    projected = offsets / std @ eigenvectors[:, is_retained] / eigenvalues[is_retained]
    return projected @ eigenvectors[:, is_retained].T / std
