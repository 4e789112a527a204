"""Encoders of numeric and categorical columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..operation import Array, Operation, require, require_indices, require_ndim, require_shape
from ..sparse import SparseRows
from .text import Texts


@dataclass(frozen=True, eq=False)
class Scaler(Operation, kind="scaled"):
    """Computes `(clip(x, low, high) - center) * scale`, and outputs `fill_values` for NaN.

    All fields have shape (n_outputs,).
    """

    columns: Array
    low: Array
    high: Array
    center: Array
    scale: Array
    fill_values: Array

    def check(self) -> None:
        for name in ("low", "high", "center", "scale", "fill_values"):
            require_shape(f"Scaler.{name}", getattr(self, name), self.columns.shape)

    @property
    def n_outputs(self) -> int:
        return len(self.columns)

    def apply(self, X: Array, texts: Texts) -> Array:
        values = X.take(self.columns, axis=1)
        np.maximum(values, self.low, out=values)
        np.minimum(values, self.high, out=values)
        values -= self.center
        values *= self.scale
        np.copyto(values, self.fill_values, where=np.isnan(values))
        return values


@dataclass(frozen=True, eq=False)
class PiecewiseLinearEncoder(Operation, kind="curves"):
    """Maps each column by linear interpolation, and outputs `fill_values` for NaN."""

    columns: Array  # (n_outputs,)
    knots: Array  # (n_outputs, n_knots), increasing in each row
    knot_values: Array  # (n_outputs, n_knots)
    fill_values: Array  # (n_outputs,)

    def check(self) -> None:
        require_ndim("PiecewiseLinearEncoder.knots", self.knots, 2)
        require(self.knots.size, "PiecewiseLinearEncoder.knots must not be empty")
        require_shape("PiecewiseLinearEncoder.knot_values", self.knot_values, self.knots.shape)
        require(
            len(self.knots) == len(self.fill_values) == self.n_outputs,
            f"PiecewiseLinearEncoder.knots and fill_values must have length {self.n_outputs}",
        )

    @property
    def n_outputs(self) -> int:
        return len(self.columns)

    def apply(self, X: Array, texts: Texts) -> Array:
        values = X.take(self.columns, axis=1)
        is_missing = np.isnan(values)
        for column, knots, knot_values in zip(values.T, self.knots, self.knot_values, strict=True):
            column[:] = np.interp(column, knots, knot_values)
        np.copyto(values, self.fill_values, where=is_missing)
        return values


@dataclass(frozen=True, eq=False)
class LookupEncoder(Operation, kind="lookup"):
    """Replaces each level of a categorical column by a number from `table`.

    Attributes
    ----------
    columns, level_counts : int ndarrays of shape (n_outputs,)
        The index of each input column, and the number of its levels that have their own entry.
    table : ndarray of shape (sum(level_counts + 2),)
        For each column in turn: the entry for a missing value, one entry for each level, and the
        entry for all higher level indices, which includes unseen levels.
    """

    columns: Array
    level_counts: Array
    table: Array

    def check(self) -> None:
        counts = self.level_counts
        is_valid = counts.dtype.kind == "i" and (counts >= 0).all()
        require(is_valid, "LookupEncoder.level_counts must be non-negative integers")
        require_shape("LookupEncoder.level_counts", counts, self.columns.shape)
        require_shape("LookupEncoder.table", self.table, (int((counts + 2).sum()),))

    @property
    def n_outputs(self) -> int:
        return len(self.columns)

    @cached_property
    def _level_offsets(self) -> Array:
        """The index into `table` of each column's level 0."""
        return np.cumsum(self.level_counts + 2) - self.level_counts - 1

    def apply(self, X: Array, texts: Texts) -> Array:
        codes = np.fmax(X.take(self.columns, axis=1), -1).astype(np.intp)  # NaN becomes -1
        return self.table.take(np.minimum(codes, self.level_counts) + self._level_offsets)


@dataclass(frozen=True, eq=False)
class OneHotEncoder(Operation, kind="flags"):
    """Sparse one-hot encoding. `column_lookup` maps a level to its output column, or -1 if none."""

    column_lookup: LookupEncoder
    n_outputs: int

    def check(self) -> None:
        table = self.column_lookup.table
        require(
            table.dtype.kind == "i" and (table < self.n_outputs).all(),
            f"OneHotEncoder.column_lookup must hold integers below n_outputs={self.n_outputs}",
        )

    @property
    def columns(self) -> Array:
        return self.column_lookup.columns

    def apply(self, X: Array, texts: Texts) -> SparseRows:
        output_columns = self.column_lookup.apply(X, texts)
        has_column = output_columns >= 0
        indices = output_columns[has_column]
        indptr = has_column.nonzero()[0].searchsorted(np.arange(len(X) + 1))
        return SparseRows(np.ones(len(indices)), indices, indptr, (len(X), self.n_outputs))


def check_columns(name: str, columns: Array, n_columns: int) -> None:
    """Raise a ValueError unless `columns`, the field called `name`, is a vector of indices."""
    is_vector = columns.ndim == 1 and columns.dtype.kind == "i"
    require(is_vector, f"{name} must be a 1-dimensional array of signed integers")
    require_indices(name, columns, n_columns)
