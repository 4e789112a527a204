"""Build, measure and validate code matrices.

A code matrix has shape (n_classes, n_columns), and entries -1, 0 and +1. It is valid if each column
has both signs, no two columns are equal or mirrored (equal after negation), and each pair of
classes has opposite signs in some column.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.multiclass.arrays import Array
from bench.multiclass.errors import UnsuitableError


def count_classes(y: Array) -> int:
    """Count the distinct labels in `y`."""
    return len(pd.unique(y))


def check_length(n_classes: int, length: int, max_length: int = 5_000) -> None:
    """Raise an `UnsuitableError` for a code of over `max_length` columns, before it is built."""
    if length > max_length:
        length_text = f"{length:,}" if length < 10**15 else f"over 10^{len(str(length)) - 1}"
        raise UnsuitableError(
            f"For {n_classes} classes this code has {length_text} columns, and the limit is "
            f"{max_length:,}. Use a shorter one, such as ecoc or ovr."
        )


def build_ovr_matrix(n_classes: int) -> Array:
    """Build the one-vs-rest code: +1 on the diagonal, and -1 elsewhere."""
    return 2 * np.eye(n_classes, dtype=np.int8) - 1


def build_ovo_matrix(n_classes: int) -> Array:
    """Build the one-vs-one code: a column per pair i < j in lexicographic order, with j as +1."""
    identity = np.eye(n_classes, dtype=np.int8)
    negative_classes, positive_classes = np.triu_indices(n_classes, 1)
    return identity[:, positive_classes] - identity[:, negative_classes]


def compute_min_distance(matrix: Array) -> float:
    """Compute the minimum Hamming distance between two rows, in which a zero counts 1/2."""
    signs = matrix.astype(np.float32)
    inner_products = (signs @ signs.T)[np.triu_indices(len(signs), 1)]
    return float(matrix.shape[1] - inner_products.max()) / 2


def count_opposing_columns(matrices: Array) -> Array:
    """Count, for each pair of classes, the columns in which they have opposite signs.

    `matrices` has shape (..., n_classes, n_columns), and the result (..., n_classes, n_classes).
    """
    positive, negative = (matrices > 0).astype(np.float32), (matrices < 0).astype(np.float32)
    directed_counts = positive @ negative.swapaxes(-1, -2)
    return directed_counts + directed_counts.swapaxes(-1, -2)


def compute_column_keys(matrix: Array) -> list[bytes]:
    """Compute a hashable key per column, which is the same for equal and for mirrored columns."""
    first_signs = matrix[np.argmax(matrix != 0, axis=0), np.arange(matrix.shape[1])]
    columns = np.ascontiguousarray((matrix * first_signs).T, dtype=np.int8)
    return columns.view(f"V{len(matrix)}").ravel().tolist()


def prune_columns(matrix: Array) -> Array:
    """Drop the columns that lack a sign, and those that repeat or mirror an earlier column."""
    matrix = matrix[:, (matrix > 0).any(axis=0) & (matrix < 0).any(axis=0)]
    # In reverse, so that the first column with a key overwrites the later ones.
    reversed_keys = compute_column_keys(matrix)[::-1]
    first_columns = dict(zip(reversed_keys, range(matrix.shape[1] - 1, -1, -1), strict=True))
    return matrix[:, sorted(first_columns.values())]


def check_code(matrix: Array, row_names: Sequence[object]) -> None:
    """Raise a ValueError for the first invalid entry, column or pair of rows of `matrix`.

    The message counts columns from 1, and takes the names of rows from `row_names`.
    """
    for row, column in np.argwhere(matrix != np.sign(matrix)):
        raise ValueError(
            f"The code has {matrix[row, column]} in row {row_names[row]}, column {column + 1}. "
            "Entries must be -1, 0 or +1."
        )
    for sign in (1, -1):
        for column in np.flatnonzero(~(matrix == sign).any(axis=0)):
            raise ValueError(
                f"Column {column + 1} of the code has no {sign:+d}. Each column needs "
                "classes on both sides; a 0 leaves a class out."
            )
    first_columns: dict[bytes, int] = {}
    for column, key in enumerate(compute_column_keys(matrix)):
        if first_columns.setdefault(key, column) != column:
            raise ValueError(
                f"Column {column + 1} of the code repeats or mirrors column "
                f"{first_columns[key] + 1}. Remove one of them."
            )
    for i, j in np.argwhere(np.triu(count_opposing_columns(matrix) == 0, 1)):
        raise ValueError(
            f"Rows {row_names[i]} and {row_names[j]} of the code have opposite signs in no column. "
            "Add a column that separates these classes."
        )
