"""The training rows that kernel machines and nearest neighbors store, and products with them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..operation import Array, Operation, require
from .base import EncodedRows, to_dense


@dataclass(frozen=True, eq=False)
class ReferencePoints(Operation, kind="points"):
    """Encoded training rows of shape (n_points, n_features), dense or sparse."""

    rows: EncodedRows

    def __len__(self) -> int:
        return self.rows.shape[0]

    @cached_property
    def squared_norms(self) -> Array:
        return compute_squared_norms(self.rows)

    def compute_inner_products(self, X: EncodedRows) -> Array:
        """Compute `X @ rows.T` as a dense array of shape (n_rows, n_points)."""
        if isinstance(self.rows, np.ndarray):
            return X @ self.rows.T
        if isinstance(X, np.ndarray):
            return np.ascontiguousarray((self.rows @ X.T).T)
        if not isinstance(self.rows, Operation):  # a SciPy matrix, and not `SparseRows`
            return to_dense(X @ self._transposed)
        indptr, point_indices, values = self._csc_arrays
        products = np.empty((X.shape[0], len(self)))
        for row, (start, stop) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
            features = X.indices[start:stop]
            counts = indptr[features + 1] - indptr[features]
            # Concatenate the ranges indptr[j]:indptr[j + 1] of the row's non-zero features j.
            entries = np.repeat(indptr[features + 1] - counts.cumsum(), counts)
            entries += np.arange(len(entries))
            terms = values[entries] * np.repeat(X.data[start:stop], counts)
            products[row] = np.bincount(point_indices[entries], terms, len(self))
        return products

    @cached_property
    def _transposed(self) -> EncodedRows:
        return self.rows.T.tocsr()

    @cached_property
    def _csc_arrays(self) -> tuple[Array, Array, Array]:
        """The indptr, indices and data of `rows` in compressed sparse column format."""
        order = np.argsort(self.rows.indices, kind="stable")
        indptr = np.searchsorted(self.rows.indices[order], np.arange(self.rows.shape[1] + 1))
        return indptr, _get_row_indices(self.rows)[order], self.rows.data[order]

    def check(self) -> None:
        shape = self.rows.shape
        require(len(shape) == 2, f"ReferencePoints.rows must be 2-dimensional, got shape {shape}")


def compute_squared_norms(X: EncodedRows) -> Array:
    """Compute the squared Euclidean norm of each row of a dense or CSR matrix."""
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X)
    squares = np.square(X.data, dtype=float)
    return np.bincount(_get_row_indices(X), squares, X.shape[0]).astype(float)


def _get_row_indices(X: EncodedRows) -> Array:
    """Return the row index of each stored value of a CSR matrix."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
