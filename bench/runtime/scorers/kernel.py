"""Scoring with kernel machines, such as SVMs, that have one column for each binary problem.

The columns of a code have many support vectors in common, so the kernel is evaluated once for their
union. The coefficient matrix, support vectors by columns, is mostly zero for a code like
one-vs-one. It is therefore stored as dense blocks, each of which needs one matrix product.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..operation import Array, Operation, require, require_indices, require_shape
from .base import EncodedRows, Scorer, split_row_blocks, to_dense
from .points import ReferencePoints, compute_squared_norms

_MAX_SINGLE_BAND_SIZE = 50_000  # up to this many coefficients, one product is faster than several


@dataclass(frozen=True, eq=False)
class CoefficientBand(Operation, kind="band"):
    """The dual coefficients of consecutive support vectors, in the columns that use any of them."""

    start: int  # the index of the first support vector
    columns: Array  # (n_band_columns,)
    coefficients: Array  # (n_band_vectors, n_band_columns)

    @cached_property
    def vectors(self) -> slice:
        return slice(self.start, self.start + len(self.coefficients))


@dataclass(frozen=True, eq=False)
class KernelMachine(Scorer, kind="kernel"):
    """Computes `kernel(X, support) @ coefficients + bias`.

    Attributes
    ----------
    gamma, degree, coef0
        The kernel is exp(-gamma |a - b|^2) if `degree` is 0, otherwise (gamma a.b + coef0)^degree.
    center : ndarray of shape (n_features,) or None
        Has been subtracted from `support`, since distances lose precision far from the origin.
    support : ReferencePoints
        The support vectors of all columns.
    bands : tuple of CoefficientBand
        The coefficients, in the order of `support`.
    bias : ndarray of shape (n_columns,)
    """

    gamma: float
    degree: int
    coef0: float
    center: Array | None
    support: ReferencePoints
    bands: tuple[CoefficientBand, ...]
    bias: Array

    @classmethod
    def from_coefficients(
        cls,
        kernel: tuple[float, int, float],
        center: Array | None,
        support: EncodedRows,
        entries: tuple[Array, Array, Array],
        bias: Array,
    ) -> Self:
        """Group the support vectors into bands.

        Parameters
        ----------
        kernel : (gamma, degree, coef0)
        center : ndarray of shape (n_features,) or None
        support : ndarray or sparse matrix of shape (n_vectors, n_features)
            The support vectors, minus `center`.
        entries : three ndarrays of shape (n_coefficients,)
            The support vector index, column and value of each coefficient. Duplicates are summed.
        bias : ndarray of shape (n_columns,)
        """
        vectors, columns, values = entries
        n_vectors = support.shape[0]
        if n_vectors * len(bias) <= max(_MAX_SINGLE_BAND_SIZE, 4 * len(values)):
            groups = np.zeros(n_vectors, int)
        else:
            groups = _group_vectors(vectors, 2 * columns + (values > 0), n_vectors)
        order = np.argsort(groups, kind="stable")
        sorted_vectors = np.argsort(order)[vectors]
        starts = np.unique(groups[order], return_index=True)[1].tolist()
        bands = []
        for start, stop in zip(starts, [*starts[1:], n_vectors], strict=False):
            in_band = np.flatnonzero((sorted_vectors >= start) & (sorted_vectors < stop))
            band_columns, column_indices = np.unique(columns[in_band], return_inverse=True)
            shape = stop - start, len(band_columns)
            flat_indices = (sorted_vectors[in_band] - start) * shape[1] + column_indices
            sums = np.bincount(flat_indices, values[in_band], shape[0] * shape[1]).astype(float)
            bands.append(CoefficientBand(start, band_columns, sums.reshape(shape)))
        return cls(*kernel, center, ReferencePoints(support[order]), tuple(bands), bias)

    def compute_scores(self, X: EncodedRows) -> Array:
        scores = np.empty((X.shape[0], len(self.bias)))
        scores[:] = self.bias
        for rows in split_row_blocks(len(scores), len(self.support)):
            kernel = self.compute_kernel(self.support, self._center_rows(X[rows]))
            block_scores = scores[rows]
            for band in self.bands:
                if len(band.columns) == len(self.bias):
                    block_scores += kernel[:, band.vectors] @ band.coefficients
                else:
                    block_scores[:, band.columns] += kernel[:, band.vectors] @ band.coefficients
        return scores

    def score_column(self, column: int, X: EncodedRows) -> Array:
        if isinstance(self.support.rows, Operation):  # `SparseRows` cannot select rows by index
            return self.compute_scores(X)[:, column]
        vectors, coefficients = self._support_by_column[column]
        support, scores = ReferencePoints(self.support.rows[vectors]), np.empty(X.shape[0])
        for rows in split_row_blocks(len(scores), len(support)):
            scores[rows] = self.compute_kernel(support, self._center_rows(X[rows])) @ coefficients
        return scores + self.bias[column]

    def compute_kernel(self, support: ReferencePoints, X: EncodedRows) -> Array:
        """Compute the kernel matrix of the centered rows `X`, of shape (n_rows, len(support))."""
        kernel = support.compute_inner_products(X)
        if self.degree:
            base = self.gamma * kernel + self.coef0
            kernel[:] = base
            for _ in range(self.degree - 1):
                kernel *= base
            return kernel
        kernel *= 2 * self.gamma
        kernel -= self.gamma * support.squared_norms
        kernel -= self.gamma * compute_squared_norms(X)[:, None]
        return np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)  # denormals are slow

    def _center_rows(self, X: EncodedRows) -> EncodedRows:
        return X if self.center is None else to_dense(X) - self.center

    @cached_property
    def _support_by_column(self) -> list[tuple[Array, Array]]:
        """For each column, the indices of its support vectors and their coefficients."""
        by_column = [(np.empty(0, int), np.empty(0))] * len(self.bias)
        for band in self.bands:
            for column, band_coefficients in zip(band.columns, band.coefficients.T, strict=True):
                vectors, coefficients = by_column[column]
                nonzero = np.flatnonzero(band_coefficients)
                by_column[column] = (
                    np.append(vectors, band.start + nonzero),
                    np.append(coefficients, band_coefficients[nonzero]),
                )
        return by_column

    def check(self) -> None:
        degree = self.degree
        require(0 <= degree <= 100, f"KernelMachine.degree must be in [0, 100], got {degree}")
        require_shape("KernelMachine.center", self.center, self.support.rows.shape[1:])
        stop, n_vectors = 0, len(self.support)
        for band in self.bands:
            require(band.start == stop, f"CoefficientBand.start must be {stop}, got {band.start}")
            require_shape("CoefficientBand.columns", band.columns, band.coefficients.shape[1:])
            require_indices("CoefficientBand.columns", band.columns, len(self.bias))
            stop = band.vectors.stop
        require(stop == n_vectors, f"KernelMachine.bands cover {stop} of {n_vectors} vectors")


def _group_vectors(vectors: Array, sides: Array, n_vectors: int) -> Array:
    """Label the connected components of vectors that are on the same side of some column.

    `vectors` and `sides` have an element for each coefficient. For one-vs-one, the components are
    the classes.
    """
    groups = np.arange(n_vectors)
    while True:
        min_group_by_side, merged = np.full(sides.max() + 1, n_vectors), groups.copy()
        np.minimum.at(min_group_by_side, sides, groups[vectors])
        np.minimum.at(merged, vectors, min_group_by_side[sides])
        if (merged == groups).all():
            return groups
        groups = merged
