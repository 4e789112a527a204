"""A compiled linear scorer for dense batches with few columns, where BLAS mostly copies data."""

from functools import cached_property

import numpy as np

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.compiled import compiled
from bench.multiclass.simd import LANES, broadcast, load, round_up_to_lanes, store
from bench.runtime.scorers.base import LinearScorer

_MAX_COLUMNS = 48
_MIN_ROWS = 64


class CompiledLinear(LinearScorer):
    """A `LinearScorer` with a compiled matrix product for C-contiguous float64 batches.

    In CPU time on one AMD EPYC core, with 8 to 200 features and 4 to 45 columns, it is 1.6 to 2.1
    times as fast as the NumPy scorer for 100 rows, and 0.9 to 1.2 times for 10,000 rows. The scores
    differ by rounding. Fewer than `_MIN_ROWS` rows are scored by NumPy.
    """

    def compute_scores(self, X: Matrix) -> Array:
        n_columns = len(self.bias)
        if type(X) is not np.ndarray or len(X) < _MIN_ROWS or n_columns > _MAX_COLUMNS:
            return super().compute_scores(X)
        if X.dtype != float or not X.flags.c_contiguous or X.shape[1] != len(self.weights):
            return super().compute_scores(X)
        scores = np.empty((n_columns, len(X)))
        _multiply_rows(X, self._padded_coefficients, scores)
        return scores.T

    @cached_property
    def _padded_coefficients(self) -> Array:
        padding = round_up_to_lanes(len(self.bias)) - len(self.bias)
        return np.pad(np.vstack([self.weights, self.bias]), ((0, 0), (0, padding)))


@compiled("void(Array(f8, 2, 'C', True), f8[:, ::1], f8[:, ::1])")
def _multiply_rows(X: Array, coefficients: Array, scores: Array) -> None:
    """Compute `(X @ weights + bias).T` in tiles of four rows and `LANES` columns.

    Four independent sums hide the latency of the additions. The last tile may overlap the
    previous one.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        At least four rows.
    coefficients : ndarray of shape (n_features + 1, n_padded_columns)
        The weights, then the bias, with the columns padded to a multiple of `LANES`.
    scores : ndarray of shape (n_columns, n_rows)
        The output.
    """
    (n_rows, n_features), stride, tile = X.shape, coefficients.shape[1], np.empty((4, LANES))
    for start in range(0, n_rows, 4):
        row0 = np.uint64(min(start, n_rows - 4))
        row1, row2, row3 = row0 + np.uint64(1), row0 + np.uint64(2), row0 + np.uint64(3)
        for offset in range(0, stride, LANES):
            sum0 = sum1 = sum2 = sum3 = load(coefficients, n_features * stride + offset)
            for j in range(n_features):
                weights = load(coefficients, j * stride + offset)
                sum0 = sum0 + broadcast(X[row0, j]) * weights
                sum1 = sum1 + broadcast(X[row1, j]) * weights
                sum2 = sum2 + broadcast(X[row2, j]) * weights
                sum3 = sum3 + broadcast(X[row3, j]) * weights
            store(tile, 0, sum0)
            store(tile, LANES, sum1)
            store(tile, 2 * LANES, sum2)
            store(tile, 3 * LANES, sum3)
            for k in range(min(LANES, len(scores) - offset)):
                column = np.uint64(offset + k)
                scores[column, row0], scores[column, row1] = tile[0, k], tile[1, k]
                scores[column, row2], scores[column, row3] = tile[2, k], tile[3, k]
