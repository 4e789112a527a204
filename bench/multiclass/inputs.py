"""Validate and convert the arguments of `fit` and `predict`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from bench.multiclass.arrays import Array, Matrix, take_rows


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The validated arguments of `fit`. Each array has shape (n_rows,)."""

    X: Matrix
    y: Array
    weights: Array | None
    groups: Array | None  # integer codes
    time: Array | None  # ranks, as floats
    input_indices: Array  # each row's index in the `X` that was passed to `fit`

    def select_rows(self, mask: Array) -> TrainingSet:
        """Return the rows where the boolean `mask` is true."""
        if mask.all():
            return self
        rows, columns = np.flatnonzero(mask), (self.weights, self.groups, self.time)
        weights, groups, time = (None if values is None else values[rows] for values in columns)
        return TrainingSet(
            take_rows(self.X, rows), self.y[rows], weights, groups, time, self.input_indices[rows]
        )


def validate_training_set(
    model: BaseEstimator,
    X: Matrix,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    time: ArrayLike | None,
) -> TrainingSet:
    """Validate the arguments of `model.fit`, and drop the rows of weight 0.

    Sets `n_features_in_` and `feature_names_in_` on `model`.
    """
    validate_data(model, X, y, skip_check_array=True)
    X, labels = _to_indexable(X), column_or_1d(np.asarray(y), warn=True)
    check_consistent_length(X, labels, groups, time)
    n_rows, learner = len(labels), getattr(model, "estimator", model)
    if get_tags(learner).input_tags.pairwise and X.shape != (n_rows, n_rows):
        raise ValueError(f"X is a precomputed kernel and must be square, got shape {X.shape}.")
    if pd.isna(labels).any():
        raise ValueError("y contains NaN or None. Drop the rows that have no label.")
    if labels.dtype.kind not in "iub" and pd.api.types.infer_dtype(labels) != "string":
        check_classification_targets(
            check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        )
    group_codes = time_ranks = None
    if groups is not None:
        group_codes = pd.factorize(column_or_1d(groups), use_na_sentinel=False)[0]
    if time is not None:  # a missing time gets rank -1, the earliest
        time_ranks = pd.factorize(column_or_1d(time), sort=True)[0].astype(float)
    if sample_weight is None:
        return TrainingSet(X, labels, None, group_codes, time_ranks, np.arange(n_rows))
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True)
    if weights.shape != labels.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has {labels.shape}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    training_set = TrainingSet(X, labels, weights, group_codes, time_ranks, np.arange(n_rows))
    return training_set.select_rows(weights > 0)


def encode_labels(y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Number the classes by decreasing total weight, and then by first appearance.

    Everything inside the estimator uses this numbering. Renaming the classes therefore never
    changes a prediction, not even through a tie or a random draw.

    Returns
    -------
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    order : ndarray of shape (n_classes,)
        Indices into `classes`, the largest class first.
    labels : ndarray of shape (n_rows,)
        Indices into `order`, so that `classes[order[labels]]` equals `y`.
    """
    codes, uniques = pd.factorize(y)
    if len(uniques) < 2:
        raise ValueError("y has only one class, but a classifier needs at least 2.")
    size_order = np.argsort(-np.bincount(codes, weights), kind="stable")
    classes, order = np.unique(uniques[size_order].astype(y.dtype), return_inverse=True)
    return classes, order, size_order.argsort()[codes]


def get_label_order(y: ArrayLike) -> pd.Index:
    """Return the categories of an ordered categorical, and otherwise an empty index."""
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return dtype.categories
    return pd.Index([])


def rank_labels(label_order: pd.Index, class_labels: Array) -> Array:
    """Return the rank of each label in `label_order` or, if that is empty, in sorted order."""
    sort_keys = label_order.get_indexer(class_labels) if len(label_order) else class_labels
    return sort_keys.argsort().argsort()


def validate_rows(model: BaseEstimator, X: Matrix) -> Matrix:
    """Validate rows to predict against the features that `model` was fitted on.

    A float64 matrix of the right width skips scikit-learn's checks, which take longer than
    predicting one row.
    """
    is_valid = _is_float_matrix(X) and X.shape[1] == getattr(model, "n_features_in_", None)
    if not is_valid or hasattr(model, "feature_names_in_"):
        X = _to_indexable(X)
        validate_data(model, X, reset=False, skip_check_array=True)
    return X


def to_float_matrix(X: Matrix, allow_nan: bool) -> Matrix:
    """Convert `X` to a float64 array or CSR array, and raise a ValueError if it has infinities."""
    if _is_float_matrix(X):
        values = X.ravel("K") if type(X) is np.ndarray else X.data
        # A finite sum of squares proves every value finite, in one pass and without a copy.
        if math.isfinite(np.vdot(values, values)) or (allow_nan and not np.isinf(values).any()):
            return X
    finiteness = "allow-nan" if allow_nan else True
    X = check_array(X, "csr", dtype=np.float64, ensure_all_finite=finiteness, input_name="X")
    return sparse.csr_array(X) if sparse.issparse(X) else X


def to_single_row(row: Matrix) -> Matrix:
    """Convert a Series, a string, a 1-D array or a one-row matrix to a batch of one row."""
    if isinstance(row, pd.Series):
        row = row.to_frame().T.infer_objects()
    if isinstance(row, str):
        return [row]
    X = row if isinstance(row, pd.DataFrame) or sparse.issparse(row) else np.atleast_2d(row)
    if X.shape[0] != 1:
        raise ValueError(f"explain takes one row, got {X.shape[0]}.")
    return X


def _is_float_matrix(X: Matrix) -> bool:
    is_array_or_csr = type(X) is np.ndarray or type(X) is sparse.csr_array
    return is_array_or_csr and X.dtype == np.float64 and X.ndim == 2 and all(X.shape)


def _to_indexable(X: Matrix) -> Matrix:
    """Convert the container only: the learner may be a pipeline that accepts any dtype and NaN."""
    if isinstance(X, pd.DataFrame) or _is_float_matrix(X):
        return X
    if _is_document_list(X):
        return np.fromiter(X, object)
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)


def _is_document_list(X: Matrix) -> bool:
    """Check whether each row is one string or one dict, for a pipeline to vectorize."""
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return is_flat and isinstance(next(iter(X), None), str | bytes | Mapping)
