"""Row operations that work the same on arrays, sparse matrices and DataFrames."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench.multiclass.errors import UnsuitableError
from bench.runtime.operation import Array

type Matrix = Any  # an array, a CSR matrix or a DataFrame, with one row per sample


def take_rows(X: Matrix, rows: Array) -> Matrix:
    """Select the rows of `X` at the integer positions `rows`."""
    return X[rows] if sparse.issparse(X) else X.take(rows, axis=0)


def stack_rows(blocks: list[Matrix]) -> Matrix:
    """Concatenate `blocks` vertically, into the container type of the first."""
    if isinstance(blocks[0], pd.DataFrame):
        return pd.concat(blocks, ignore_index=True)
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, format="csr")
    return np.concatenate(blocks)


def to_dense(X: Matrix) -> Array:
    """Convert a sparse matrix to an array, and return any other input unchanged."""
    return X.toarray() if sparse.issparse(X) else X


def to_coordinates(X: Matrix) -> Matrix:
    """Convert `X` to floats on which Euclidean distances are defined.

    The non-numeric columns of a DataFrame are one-hot encoded, and NaN in dense data is replaced
    by the column mean. A sparse matrix stays sparse.
    """
    if X.ndim != 2:
        raise UnsuitableError(
            "This code or treatment computes distances and needs a 2-D feature matrix, got shape "
            f"{X.shape}: texts must be encoded before CodeClassifier."
        )
    if isinstance(X, pd.DataFrame):
        X = pd.get_dummies(X).to_numpy(float, na_value=np.nan)
    X = X.astype(float, copy=False)
    if sparse.issparse(X) or not np.isnan(X).any():
        return X
    column_means = np.ma.masked_invalid(X).mean(axis=0).filled(0)
    return np.where(np.isnan(X), column_means, X)
