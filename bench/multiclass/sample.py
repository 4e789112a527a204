"""The training rows of one fit, which a treatment transforms and an engine trains on."""

from dataclasses import dataclass

import numpy as np

from bench.multiclass.arrays import Array, Matrix, stack_rows, take_rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of the training matrix, followed by any synthetic rows, with labels and weights.

    Attributes
    ----------
    row_indices : ndarray of shape (n_real,)
        Indices into the training matrix. They may repeat.
    labels : ndarray of shape (n_real + n_synthetic,)
        Class indices or, in a binary problem, 1 for the +1 side and 0 for the -1 side.
    weights : ndarray of shape (n_real + n_synthetic,) or None
        The sample weights.
    synthetic : matrix of shape (n_synthetic, n_features) or None
        The rows that a treatment generated.
    """

    row_indices: Array
    labels: Array
    weights: Array | None = None
    synthetic: Matrix | None = None

    def get_features(self, X: Matrix) -> Matrix:
        """Return this sample's rows of the training matrix `X`, followed by its synthetic rows."""
        real_rows = take_rows(X, self.row_indices)
        return real_rows if self.synthetic is None else stack_rows([real_rows, self.synthetic])

    def select_rows(self, indices: Array) -> Sample:
        """Select by `indices` into `labels`. With synthetic rows, they must be sorted."""
        weights = None if self.weights is None else self.weights[indices]
        if self.synthetic is None:
            return Sample(self.row_indices[indices], self.labels[indices], weights)
        is_real = indices < len(self.row_indices)
        synthetic = take_rows(self.synthetic, indices[~is_real] - len(self.row_indices))
        return Sample(self.row_indices[indices[is_real]], self.labels[indices], weights, synthetic)

    def binarize(self, column: Array) -> Sample:
        """Build the binary problem of a code column, dropping the classes whose entry is 0."""
        signs = column[self.labels]
        if column.all():
            return Sample(self.row_indices, (signs > 0).view(np.int8), self.weights)
        # `| 1` turns the zeros, which no remaining row has, into +1.
        return self.select_rows(np.flatnonzero(signs)).binarize(column | 1)

    def sum_weights_by_label(self) -> Array:
        """Sum the weights, or count the rows, of each label."""
        return np.bincount(self.labels, self.weights)

    def group_by_label(self) -> list[Array]:
        """Return, for each label, the indices at which `labels` has it."""
        return [np.flatnonzero(self.labels == label) for label in range(self.labels.max() + 1)]

    def get_weights_or_ones(self) -> Array:
        """Return `weights`, or ones if the sample is unweighted."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights
