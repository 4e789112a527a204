"""A minimal compressed sparse row (CSR) matrix, so that inference does not need SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .operation import Array, Operation, require, require_indices, require_shape

_MAX_PRODUCT_ELEMENTS = 2**20  # size limit of the temporary array in a matrix product


class CsrMatrix(Protocol):
    """The attributes that `SparseRows` and SciPy's CSR matrices have in common."""

    @property
    def data(self) -> Array: ...
    @property
    def indices(self) -> Array: ...
    @property
    def indptr(self) -> Array: ...
    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True, eq=False)
class SparseRows(Operation, kind="sparse"):
    """A CSR matrix with the attribute names of `scipy.sparse.csr_array`, so code can take either.

    Row i has the values `data[indptr[i]:indptr[i + 1]]`, in the columns that the same slice of
    `indices` gives. Column indices need not be sorted.
    """

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    @classmethod
    def from_csr(cls, matrix: CsrMatrix) -> Self:
        """Wrap the arrays of a CSR matrix without copying them."""
        n_rows, n_columns = matrix.shape
        return cls(matrix.data, matrix.indices, matrix.indptr, (int(n_rows), int(n_columns)))

    @classmethod
    def from_entries(
        cls, rows: Array, columns: Array, values: Array, shape: tuple[int, int]
    ) -> Self:
        """Build a matrix from coordinate arrays. The entries of each row keep their order."""
        order = rows.argsort(kind="stable")
        indptr = rows[order].searchsorted(np.arange(shape[0] + 1))
        return cls(values[order], columns[order], indptr, shape)

    @classmethod
    def hstack(cls, blocks: Sequence[Array | SparseRows]) -> SparseRows:
        """Concatenate dense and sparse blocks with the same number of rows horizontally."""
        n_rows, n_columns, values, columns, row_sizes = len(blocks[0]), 0, [], [], []
        for block in blocks:
            if isinstance(block, SparseRows):
                values.append(block.data)
                columns.append(block.indices + n_columns)
                row_sizes.append(block.indptr[1:] - block.indptr[:-1])
            else:
                rows, block_columns = block.nonzero()
                values.append(block[rows, block_columns])
                columns.append(block_columns + n_columns)
                row_sizes.append(np.bincount(rows, minlength=n_rows))
            n_columns += block.shape[1]
        data, indices = np.concatenate(values), np.concatenate(columns)
        if n_rows == 1:
            return cls(data, indices, np.array([0, len(data)]), (1, n_columns))
        rows = np.tile(np.arange(n_rows), len(blocks)).repeat(np.concatenate(row_sizes))
        return cls.from_entries(rows, indices, data, (n_rows, n_columns))

    def check(self) -> None:
        n_rows, n_columns = self.shape
        indices, indptr = self.indices, self.indptr
        is_signed = indices.dtype.kind == indptr.dtype.kind == "i"
        require(is_signed, "SparseRows.indices and indptr must be signed integers")
        require_shape("SparseRows.indptr", indptr, (n_rows + 1,))
        is_sorted = indptr[0] == 0 and (np.diff(indptr) >= 0).all()
        require(is_sorted, "SparseRows.indptr must start at 0 and be non-decreasing")
        require_shape("SparseRows.data", self.data, (int(indptr[-1]),))
        require_shape("SparseRows.indices", indices, self.data.shape)
        require_indices("SparseRows.indices", indices, n_columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> SparseRows:
        start, stop, _ = rows.indices(len(self))
        indptr = self.indptr[start : stop + 1]
        entries, shape = slice(indptr[0], indptr[-1]), (stop - start, self.shape[1])
        return SparseRows(self.data[entries], self.indices[entries], indptr - indptr[0], shape)

    def __matmul__(self, weights: Array) -> Array:
        """Multiply by a dense array of shape (n_columns,) or (n_columns, n_outputs)."""
        if len(self) == 1:
            return self.data[None] @ weights.take(self.indices, axis=0)
        if weights.ndim == 1:
            return np.bincount(self.get_row_indices(), self.data * weights[self.indices], len(self))
        if len(self.data) * weights.shape[1] > _MAX_PRODUCT_ELEMENTS:
            middle = len(self) // 2
            return np.concatenate([self[:middle] @ weights, self[middle:] @ weights])
        product = np.zeros((len(self), weights.shape[1]))
        nonempty_rows = np.flatnonzero(np.diff(self.indptr))
        terms = weights.take(self.indices, axis=0) * self.data[:, None]
        product[nonempty_rows] = np.add.reduceat(terms, self.indptr[nonempty_rows])
        return product

    def get_row_indices(self) -> Array:
        """Return the row index of each element of `data`."""
        return np.arange(len(self)).repeat(np.diff(self.indptr))

    def toarray(self) -> Array:
        """Convert to a dense float array."""
        array = np.zeros(self.shape)
        array[self.get_row_indices(), self.indices] = self.data
        return array
