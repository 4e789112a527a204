"""The training rows that a fitted model stores, each once however many columns use it."""

import numpy as np

from bench.multiclass.arrays import Array, Matrix, stack_rows
from bench.multiclass.sample import Sample


class RowCollector:
    """Collects the rows of several samples into one matrix without repeating a row of `X`.

    Until `compact` is called a row is known by its id: its index for a row of `X`, and the next
    number from `len(X)` for a synthetic row.
    """

    def __init__(self, X: Matrix) -> None:
        self._blocks, self._n_ids, self._is_used = [X], X.shape[0], np.zeros(X.shape[0], bool)

    def add_sample(self, sample: Sample) -> Array:
        """Mark the rows of `sample` for storage, and return their ids."""
        self._is_used[sample.row_indices] = True
        if sample.synthetic is None:
            return sample.row_indices
        self._blocks.append(sample.synthetic)
        start, self._n_ids = self._n_ids, self._n_ids + sample.synthetic.shape[0]
        return np.concatenate([sample.row_indices, np.arange(start, self._n_ids)])

    def compact(self) -> tuple[Matrix, Array]:
        """Return the matrix of the marked rows, and an array that maps an id to its index there."""
        X, *synthetic = self._blocks
        is_stored = np.concatenate([self._is_used, np.ones(self._n_ids - X.shape[0], bool)])
        rows = stack_rows([X if self._is_used.all() else X[self._is_used], *synthetic])
        return rows, is_stored.cumsum() - 1
