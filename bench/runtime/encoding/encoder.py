"""The encoder of a complete table, and encoders that combine several columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..operation import Array, Operation, require, require_ndim, require_shape
from ..parsing import ParsedRows
from ..sparse import CsrMatrix, SparseRows
from .columns import LookupEncoder, OneHotEncoder, PiecewiseLinearEncoder, Scaler, check_columns
from .dates import CalendarEncoder
from .text import NgramEncoder, Texts


@dataclass(frozen=True, eq=False)
class TargetEncoder(Operation, kind="summary"):
    """Reduces the wide, sparse output of `parts` by a linear map that was fitted to the target."""

    parts: tuple[OneHotEncoder | NgramEncoder, ...]
    weights: Array  # (total n_outputs of the parts, n_outputs)
    bias: Array  # (n_outputs,)

    def check(self) -> None:
        for i, part in enumerate(self.parts):
            require(
                isinstance(part, OneHotEncoder | NgramEncoder),
                f"TargetEncoder.parts[{i}] must be OneHotEncoder or NgramEncoder, "
                f"got {type(part).__name__}",
            )
        require_ndim("TargetEncoder.bias", self.bias, 1)
        n_inputs = sum(part.n_outputs for part in self.parts)
        require_shape("TargetEncoder.weights", self.weights, (n_inputs, self.n_outputs))

    @property
    def n_outputs(self) -> int:
        return len(self.bias)

    @property
    def columns(self) -> Array:
        return np.concatenate([part.columns for part in self.parts])

    def apply(self, X: Array, texts: Texts) -> Array:
        sums, start = self.bias, 0
        for part in self.parts:
            sums = sums + part.apply(X, texts) @ self.weights[start : start + part.n_outputs]
            start += part.n_outputs
        return sums


@dataclass(frozen=True, eq=False)
class SparseScaler(Operation, kind="sparse_numbers"):
    """Scales the numeric columns of a sparse table, and extracts the others as a dense array."""

    scale: Array  # (n_columns,)
    dense_columns: Array  # increasing indices of the columns that other encoders handle

    def check(self) -> None:
        check_columns("SparseScaler.dense_columns", self.dense_columns, len(self.scale))
        is_increasing = (np.diff(self.dense_columns) > 0).all()
        require(is_increasing, "SparseScaler.dense_columns must be increasing")

    @property
    def n_outputs(self) -> int:
        return len(self.scale) - len(self.dense_columns)

    def split_and_scale(self, X: CsrMatrix, texts: Texts) -> tuple[SparseRows, Array, Texts]:
        """Split the sparse parsed rows `X` by column.

        Returns
        -------
        scaled : SparseRows of shape (n_rows, n_outputs)
            The numeric columns times `scale`, with 0 for a missing value.
        dense : ndarray of shape (n_rows, len(dense_columns))
        dense_texts : mapping
            `texts`, keyed by column index into `dense`.
        """
        shape, dense_columns = (X.shape[0], self.n_outputs), self.dense_columns
        values = np.where(np.isnan(X.data), 0, X.data * self.scale.take(X.indices))
        dense = np.zeros((shape[0], len(dense_columns)))
        if not len(dense_columns):
            return SparseRows(values, X.indices, X.indptr, shape), dense, texts
        rows = SparseRows.from_csr(X).get_row_indices()
        n_dense_before = dense_columns.searchsorted(X.indices)
        is_dense = dense_columns.take(n_dense_before, mode="clip") == X.indices
        dense[rows[is_dense], n_dense_before[is_dense]] = X.data[is_dense]
        entries = rows[~is_dense], (X.indices - n_dense_before)[~is_dense], values[~is_dense]
        dense_texts = {int(dense_columns.searchsorted(j)): texts[j] for j in texts}
        return SparseRows.from_entries(*entries, shape), dense, dense_texts


ColumnEncoder = (
    Scaler | PiecewiseLinearEncoder | LookupEncoder | OneHotEncoder | NgramEncoder | TargetEncoder
)


@dataclass(frozen=True, eq=False)
class TableEncoder(Operation, kind="encoder"):
    """Concatenates the outputs of column encoders, like scikit-learn's `ColumnTransformer`.

    Attributes
    ----------
    n_columns : int
        The number of input columns.
    sparse_numbers : SparseScaler or None
        For sparse input. Its output comes first, and the later steps see only its dense columns.
    calendar : CalendarEncoder or None
        Appends its features to the input of `parts`.
    parts : tuple of column encoders
    is_sparse : bool
        Whether the output is sparse.
    category_ranges : ndarray of shape (n_categorical, 2)
        The start and stop of each categorical feature's output columns.
    """

    n_columns: int
    sparse_numbers: SparseScaler | None
    calendar: CalendarEncoder | None
    parts: tuple[ColumnEncoder, ...]
    is_sparse: bool
    category_ranges: Array

    def check(self) -> None:
        for i, part in enumerate(self.parts):
            require(
                isinstance(part, ColumnEncoder),
                f"TableEncoder.parts[{i}] must be a column encoder, got {type(part).__name__}",
            )
        require(self.n_outputs > 0, "TableEncoder must have at least one output column")
        n_columns = self.n_columns
        if self.sparse_numbers is not None:
            require_shape("SparseScaler.scale", self.sparse_numbers.scale, (n_columns,))
            n_columns = len(self.sparse_numbers.dense_columns)
        if self.calendar is not None:
            date_columns = np.append(self.calendar.columns, self.calendar.pairs)
            check_columns("CalendarEncoder.columns and pairs", date_columns, n_columns)
            n_columns += self.calendar.n_outputs
        for part in self.parts:
            check_columns(f"{type(part).__name__}.columns", part.columns, n_columns)

    @cached_property
    def n_outputs(self) -> int:
        encoders = (self.sparse_numbers, *self.parts)
        return sum(encoder.n_outputs for encoder in encoders if encoder is not None)

    @property
    def categorical_groups(self) -> list[list[int]] | None:
        """The output columns of each categorical feature, which SMOTE must copy together.

        None for sparse numeric input, where they are unknown.
        """
        if self.sparse_numbers is not None and not len(self.category_ranges):
            return None
        return [list(range(start, stop)) for start, stop in self.category_ranges.tolist()]

    def transform(self, parsed: ParsedRows) -> Array | SparseRows:
        """Encode parsed rows as a matrix of shape (n_rows, n_outputs)."""
        X, texts = parsed.X, parsed.texts
        blocks: list[Array | SparseRows] = []
        if self.sparse_numbers is not None:
            scaled, X, texts = self.sparse_numbers.split_and_scale(X, texts)
            blocks.append(scaled)
        if self.calendar is not None:
            X = self.calendar.append_features(X)
        blocks += [part.apply(X, texts) for part in self.parts]
        if self.is_sparse:
            return SparseRows.hstack(blocks)
        arrays = [block.toarray() if isinstance(block, SparseRows) else block for block in blocks]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=1)
