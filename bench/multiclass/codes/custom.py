"""Parse and validate a code matrix that the user supplies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bench.multiclass.arrays import Array
from bench.multiclass.codes.matrix import check_code, prune_columns


def parse_code(code: Any) -> tuple[list[str] | None, Array]:
    """Convert an array-like, a mapping or a DataFrame to a validated code matrix.

    Returns
    -------
    labels : list of str or None
        The label of each row: the keys of a mapping, or the index of a DataFrame.
    matrix : ndarray of int8 of shape (n_codewords, n_columns)
    """
    labels: list[str] | None = None
    if isinstance(code, pd.DataFrame):
        labels, codewords = list(map(str, code.index)), code.to_numpy().tolist()
    elif isinstance(code, Mapping):
        labels, codewords = list(map(str, code)), list(code.values())
    else:
        codewords = list(code) if np.iterable(code) else []
    if len(codewords) < 2:
        raise ValueError(
            f"code must be a strategy's name or a matrix of at least 2 rows, got {code!r}."
        )
    row_names = labels or [str(row + 1) for row in range(len(codewords))]
    for name, codeword in zip(row_names, codewords, strict=True):
        if row_names.count(name) > 1:
            raise ValueError(f"The code has two rows for class {name}.")
        if np.ndim(codeword) != 1 or len(codeword) != len(codewords[0]):
            raise ValueError(
                f"Row {name} of the code must be a list as long as the first row, got {codeword!r}."
            )
    rows = [pd.to_numeric(list(codeword), errors="coerce") for codeword in codewords]
    matrix = np.array(rows, float)
    check_code(matrix, row_names)
    return labels, matrix.astype(np.int8)


def align_custom_code(code: object, classes: Array) -> Array:
    """Parse `code`, and return a row for each of `classes`.

    Labeled rows may include classes that are absent from the training set. These are dropped, with
    the columns that are invalid without them.
    """
    labels, matrix = parse_code(code)
    if labels is None:
        if len(matrix) != len(classes):
            raise ValueError(f"The code has {len(matrix)} rows for {len(classes)} classes.")
        return matrix
    if missing := [str(label) for label in classes if str(label) not in labels]:
        raise ValueError(
            f"The code has no row for class {', '.join(missing)}. Its rows: {', '.join(labels)}."
        )
    return prune_columns(matrix[[labels.index(str(label)) for label in classes]])
