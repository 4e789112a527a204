"""Cholesky factorization and solution of small dense systems, callable from compiled code."""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import compiled


@compiled()
def factor_cholesky(matrix: Array, start: int, size: int) -> None:
    """Overwrite the lower triangle of `matrix[:size, :size]` with L, where `L @ L.T = matrix`.

    The rows before `start` must already be factored. Each pivot is at least 1e-13 times its
    diagonal element, so a singular matrix still has a finite factor.
    """
    for i in range(start, size):
        row = matrix[i]
        min_pivot = 1e-13 * row[i] + 1e-300
        for j in range(i + 1):
            pivot_row, remainder = matrix[j], row[j]
            for k in range(j):
                remainder -= row[k] * pivot_row[k]
            row[j] = np.sqrt(max(remainder, min_pivot)) if i == j else remainder / pivot_row[j]


@compiled()
def solve_cholesky(factor: Array, x: Array, size: int) -> None:
    """Overwrite `x`, of shape (size,), with `inv(L @ L.T) @ x`. L is `tril(factor)`."""
    for i in range(size):
        remainder = x[i]
        for k in range(i):
            remainder -= factor[i, k] * x[k]
        x[i] = remainder / factor[i, i]
    for i in range(size - 1, -1, -1):
        x[i] /= factor[i, i]
        value = x[i]
        for k in range(i):
            x[k] -= factor[i, k] * value
