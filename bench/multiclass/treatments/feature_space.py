"""The training matrix as treatments use it: to measure distances and to interpolate rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix, take_rows, to_coordinates, to_dense
from bench.multiclass.inputs import to_float_matrix

_NUMERIC = -1  # the categorical feature index of a numeric column


class FeatureSpace:
    """The training matrix, and which of its columns are categorical.

    Parameters
    ----------
    X : matrix of shape (n_rows, n_features)
        The rows in the format that the engine takes.
    categorical : list of list of int, or None
        The columns of each categorical feature, or None to infer them.
    input_X : matrix of shape (n_rows, n_features), default=None
        The same rows before they were converted for the engine.

    Attributes
    ----------
    user_X : matrix of shape (n_rows, n_features)
        The rows for a user's design or sampler: `input_X` if it is a DataFrame, and otherwise `X`.
    """

    def __init__(
        self, X: Matrix, categorical: Sequence[Sequence[int]] | None, input_X: Matrix = None
    ) -> None:
        self.X, self.categorical = X, categorical
        self.user_X = input_X if isinstance(input_X, pd.DataFrame) else X

    def to_engine_format(self, rows: Matrix) -> Matrix:
        """Convert `rows` from the format of `user_X` to that of `X`."""
        if isinstance(self.X, pd.DataFrame):
            return pd.DataFrame(rows, columns=self.X.columns)
        return to_float_matrix(rows, allow_nan=True) if self.X.dtype == float else rows

    @cached_property
    def points(self) -> Matrix:
        """`X` as floats without NaN, for the neighbor search."""
        return to_coordinates(self.X)

    @cached_property
    def _feature_indices(self) -> Array:
        """For each column, the index of its categorical feature, or `_NUMERIC`."""
        if self.categorical is None:
            # All inferred columns form one feature, which keeps any one-hot block valid.
            return np.where(_infer_categorical_columns(self.X), 0, _NUMERIC)
        feature_indices = np.full(self.X.shape[1], _NUMERIC)
        for index, columns in enumerate(self.categorical):
            feature_indices[list(columns)] = index
        return feature_indices

    def interpolate_rows(self, starts: Array, ends: Array, rng: np.random.Generator) -> Matrix:
        """Draw a row `(1 - t) * X[start] + t * X[end]` for each pair of row indices.

        `t` is uniform on [0, 1). Each categorical feature is copied from `end` with probability
        `t`, and otherwise from `start`. In an array, a value that is NaN in either parent is copied
        from the nearer one.

        Returns
        -------
        matrix of shape (len(starts), n_features)
            In the container type of `X`.
        """
        features = self._feature_indices
        t = rng.random((len(starts), 1))
        # A step of 0 or 1 per categorical feature, and last `t`, which `_NUMERIC` indexes.
        steps = np.hstack([rng.random((len(starts), features.max() + 1)) < t, t])
        X_start, X_end = take_rows(self.X, starts), take_rows(self.X, ends)
        if sparse.issparse(X_start):
            X_start, X_end = X_start.tocoo().astype(float), X_end.tocoo().astype(float)
            X_start.data *= 1 - steps[X_start.row, features[X_start.col]]
            X_end.data *= steps[X_end.row, features[X_end.col]]
            return (X_start + X_end).tocsr()
        if not isinstance(X_start, pd.DataFrame):
            step = steps[:, features]
            X_new = X_start * (1 - step) + X_end * step
            if (is_missing := np.isnan(X_new)).any():
                return np.where(is_missing, np.where(step < 0.5, X_start, X_end), X_new)
            return X_new
        X_new, X_end = X_start.reset_index(drop=True), X_end.reset_index(drop=True)
        for name, feature in zip(X_new.columns, features, strict=True):
            step = steps[:, feature]
            if feature == _NUMERIC:
                X_new[name] = X_new[name] * (1 - step) + X_end[name] * step
            else:
                X_new[name] = X_new[name].where(step == 0, X_end[name])
        return X_new


def _infer_categorical_columns(X: Matrix) -> Array:
    """Return a mask of the columns that are not numeric or have at most two distinct values."""
    if isinstance(X, pd.DataFrame):
        return np.array([X[name].dtype.kind not in "fiu" or X[name].nunique() <= 2 for name in X])
    if sparse.issparse(X):
        column_maxima = to_dense(X.max(axis=0)).ravel()
        is_third_value = (X.data != column_maxima[X.indices]) & (X.data != 0)
        return np.bincount(X.indices[is_third_value], minlength=X.shape[1]) == 0
    return ~((np.fmin.reduce(X) < X) & (np.fmax.reduce(X) > X)).any(axis=0)
