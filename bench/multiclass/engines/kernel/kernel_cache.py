"""Evaluation of SVM kernels in blocks, and a size-limited cache of kernel matrix rows.

A block of the kernel matrix is one BLAS or sparse product, which a compiled loop then transforms
in place. The RBF kernel uses `|x - z|**2 = |x|**2 + |z|**2 - 2 * x @ z`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.fast_exp import exp_float32, exp_float64
from bench.runtime.scorers.base import split_row_blocks
from bench.runtime.scorers.points import compute_squared_norms


@dataclass(frozen=True)
class RowsWithNorms:
    """A matrix of shape (n_rows, n_features) and the squared Euclidean norm of each row."""

    X: Matrix
    squared_norms: Array

    @classmethod
    def from_matrix(cls, X: Matrix, dtype: type = np.float64) -> RowsWithNorms:
        return cls(X.astype(dtype, copy=False), compute_squared_norms(X).astype(dtype, copy=False))

    def __getitem__(self, rows: Array | slice) -> RowsWithNorms:
        return RowsWithNorms(self.X[rows], self.squared_norms[rows])

    def __len__(self) -> int:
        return len(self.squared_norms)


@dataclass(frozen=True)
class Kernel:
    """`exp(-gamma * |x - z|**2)` if `degree` is 0, else `(gamma * x @ z + coef0) ** degree`."""

    gamma: float
    degree: int = 0
    coef0: float = 0.0

    def compute_block(self, rows: RowsWithNorms, columns: RowsWithNorms) -> Array:
        """Compute the kernel matrix of shape (len(rows), len(columns))."""
        return self.transform_products(
            _compute_inner_products(rows, columns), rows.squared_norms, columns.squared_norms
        )

    def transform_products(self, products: Array, row_norms: Array, column_norms: Array) -> Array:
        """Overwrite inner products with kernel values, and return them.

        Parameters
        ----------
        products : C-contiguous ndarray of shape (n_rows, n_columns)
            float64, or float32 for the RBF kernel only.
        row_norms : ndarray of shape (n_rows,)
        column_norms : ndarray of shape (n_columns,)
            The squared norms of the two sets of points, with the dtype of `products`.
        """
        if self.degree:
            _apply_polynomial(products, self.gamma, self.coef0, self.degree)
        elif products.dtype == np.float64:
            _apply_rbf_float64(products, self.gamma, row_norms, column_norms)
        else:
            _apply_rbf_float32(products, self.gamma, row_norms, column_norms)
        return products


def _compute_inner_products(rows: RowsWithNorms, columns: RowsWithNorms) -> Array:
    products = rows.X @ columns.X.T
    return products if type(products) is np.ndarray else products.toarray(order="C")


class KernelRowCache:
    """A least-recently-used cache of rows of the kernel matrix of `points`.

    Parameters
    ----------
    kernel : Kernel
    points : RowsWithNorms
    buffer : one-dimensional float32 ndarray
        The memory for the rows, which determines the capacity.

    Attributes
    ----------
    rows : float32 ndarray of shape (capacity, n_points)
        The kernel row of point i is `rows[slot_of_point[i]]`.
    slot_of_point : ndarray of shape (n_points + 1,)
        Negative if the row is not cached. The last element is the dummy point of unused slots.
    last_used : ndarray of shape (capacity,)
        The logical time of each slot's last use, which the reader must update.
    """

    def __init__(self, kernel: Kernel, points: RowsWithNorms, buffer: Array) -> None:
        self.kernel, self.points, n_points = kernel, points, len(points)
        capacity = min(n_points, len(buffer) // n_points)
        self.rows = buffer[: capacity * n_points].reshape(capacity, n_points)
        self.slot_of_point, self.last_used = np.full(n_points + 1, -1), np.zeros(capacity, np.int64)
        # BLAS reads this layout fastest, and SciPy would otherwise convert it for every block.
        X = points.X.tocsc() if sparse.issparse(points.X) else np.asfortranarray(points.X)
        self._column_major = RowsWithNorms(X, points.squared_norms)
        self._point_of_slot, self._n_loaded = np.full(capacity, n_points), 0

    def load_rows(self, point_indices: Array) -> None:
        """Compute and cache the rows of these uncached points, evicting others if necessary."""
        start, self._n_loaded = self._n_loaded, self._n_loaded + len(point_indices)
        if self._n_loaded <= len(self.rows):
            slots = np.arange(start, self._n_loaded)
        else:
            slots = self.last_used.argpartition(len(point_indices) - 1)[: len(point_indices)]
            self.slot_of_point[self._point_of_slot[slots]] = -1
        self.slot_of_point[point_indices], self._point_of_slot[slots] = slots, point_indices
        points = self.points[point_indices]
        is_float32 = type(points.X) is np.ndarray and points.X.dtype == np.float32
        if is_float32 and self._n_loaded <= len(self.rows):
            # float32 implies the RBF kernel. The slots are contiguous, so no copy is needed.
            block = np.matmul(
                points.X, self._column_major.X.T, out=self.rows[start : self._n_loaded]
            )
            _apply_rbf_float32(
                block, self.kernel.gamma, points.squared_norms, self.points.squared_norms
            )
            return
        for batch in split_row_blocks(len(point_indices), len(self.points)):
            self.rows[slots[batch]] = self.kernel.compute_block(points[batch], self._column_major)


@compiled("void(f8[:, ::1], f8, f8[::1], f8[::1])")
def _apply_rbf_float64(
    products: Array, gamma: float, row_norms: Array, column_norms: Array
) -> None:
    """Apply the RBF kernel in place. The arrays are those of `Kernel.transform_products`."""
    for i in range(len(row_norms)):
        row, row_norm = products[i], row_norms[i]
        for j in range(len(column_norms)):
            row[j] = exp_float64(min(gamma * (2 * row[j] - row_norm - column_norms[j]), 0.0))


@compiled("void(f4[:, ::1], f4, f4[::1], f4[::1])")
def _apply_rbf_float32(
    products: Array, gamma: float, row_norms: Array, column_norms: Array
) -> None:
    """Apply the RBF kernel in place. The arrays are those of `Kernel.transform_products`."""
    for i in range(len(row_norms)):
        row, row_norm = products[i], row_norms[i]
        for j in range(len(column_norms)):
            row[j] = exp_float32(gamma * (row[j] + row[j] - row_norm - column_norms[j]))


@compiled("void(f8[:, ::1], f8, f8, i8)")
def _apply_polynomial(products: Array, gamma: float, coef0: float, degree: int) -> None:
    """Apply the polynomial kernel in place to `products`, of shape (n_rows, n_columns)."""
    values, bases = products.reshape(-1), np.empty(1024)
    for start in range(0, len(values), len(bases)):
        chunk = values[start : start + len(bases)]
        for j in range(len(chunk)):
            chunk[j] = bases[j] = gamma * chunk[j] + coef0
        for _ in range(degree - 1):
            for j in range(len(chunk)):
                chunk[j] *= bases[j]
