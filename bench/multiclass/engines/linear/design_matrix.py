"""The design matrix of the linear engines: the features, then a column of ones."""

import numpy as np
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix, stack_rows, take_rows, to_dense
from bench.multiclass.engines.linear.scorer import CompiledLinear
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinearScorer


class DesignMatrix:
    """The training matrix with an intercept column, shared by all problems of a fit.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n_rows, n_features)
    is_dense : bool
        Whether to store an ndarray instead of a CSR matrix.
    is_centered : bool
        Whether to subtract the feature means from a dense matrix. That leaves the model unchanged
        only if the intercept is not penalized.

    Attributes
    ----------
    A : ndarray or CSR matrix of shape (n_rows, n_features + 1)
    center : ndarray of shape (n_features,)
        The values that were subtracted.
    """

    def __init__(self, X: Matrix, *, is_dense: bool, is_centered: bool) -> None:
        self.is_dense = is_dense
        self.center = X.mean(axis=0) if is_dense and is_centered else np.zeros(X.shape[1])
        self.A = self._transform_features(X)
        self._last_selection = np.arange(X.shape[0]), self.A

    def select_rows(self, sample: Sample) -> Matrix:
        """Return the design matrix of `sample`, including its synthetic rows."""
        row_indices, A = self._last_selection
        # All code columns without zeros have the same rows, so the last selection is cached.
        if row_indices is not sample.row_indices and not np.array_equal(
            row_indices, sample.row_indices
        ):
            row_indices, A = sample.row_indices, take_rows(self.A, sample.row_indices)
            self._last_selection = row_indices, A
        if sample.synthetic is None:
            return A
        return stack_rows([A, self._transform_features(sample.synthetic)])

    def build_scorer(self, coefficients: Array) -> LinearScorer:
        """Build a scorer of uncentered rows from `coefficients` (n_columns, n_features + 1)."""
        weights = np.ascontiguousarray(coefficients[:, :-1].T, float)
        return CompiledLinear(weights, coefficients[:, -1] - self.center @ weights)

    def _transform_features(self, X: Matrix) -> Matrix:
        if self.is_dense:
            A = np.ones((X.shape[0], X.shape[1] + 1))
            np.subtract(to_dense(X), self.center, out=A[:, :-1])
            return A
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        return sparse.hstack([sparse.csr_array(X), ones], format="csr")
