"""Parsing arrays and SciPy matrices, for a model whose training data had no column names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .parsing import InputError, InputSchema, NumberParser, ParsedRows
from .sparse import SparseRows


def has_column_names(rows: Any, schema: InputSchema) -> bool:
    """Return whether the user's `rows` identify their columns by name, and not by position.

    A DataFrame with pandas' default labels 0, 1, 2, ... is positional if `schema` is too.
    """
    if isinstance(rows, list | tuple):
        return not rows or not isinstance(rows[0], list | tuple | np.ndarray)
    if hasattr(rows, "columns"):
        return list(rows.columns) != list(range(rows.shape[1])) or not _is_positional(schema)
    return not hasattr(rows, "shape")


def parse_positional_rows(rows: Any, schema: InputSchema) -> ParsedRows:
    """Parse an array-like or a sparse matrix that has the columns of the training data.

    The target column is optional, and a sparse matrix may omit trailing columns.
    """
    if not _is_positional(schema):
        raise InputError(f"The model needs columns by name: {', '.join(schema.source_names[:20])}.")
    training_names, target = schema.headerless_names, schema.target
    is_sparse = hasattr(rows, "tocsr")
    if not is_sparse:
        rows = np.asarray(rows, object if isinstance(rows, list | tuple) else None)
    if rows.ndim != 2:
        raise InputError(
            f"rows must be 2-dimensional, got shape {rows.shape}. Put a single row in a list."
        )
    first_number = int("0" not in schema.feature_indices)
    names = [str(number) for number in range(first_number, first_number + rows.shape[1])]
    if training_names and not is_sparse:
        has_target = len(names) == len(training_names)
        names = [name for name in training_names if name != target or has_target]
        if len(names) != rows.shape[1]:
            raise InputError(
                f"Without a header, rows need the {len(training_names)} columns of the training "
                f"data, with or without the target, got {rows.shape[1]} columns."
            )
    if is_sparse and schema.is_sparse and all(isinstance(p, NumberParser) for p in schema.parsers):
        return ParsedRows(reindex_columns(SparseRows.from_csr(rows.tocsr()), names, schema))
    columns = dict(zip(names, (rows.toarray() if is_sparse else rows).T, strict=True))
    return schema.parse_rows(columns)


def reindex_columns(rows: SparseRows, names: Sequence[str], schema: InputSchema) -> SparseRows:
    """Move each numeric column of `rows`, named by `names`, to its feature index in `schema`.

    Unused columns are dropped, and a value beyond its parser's `max_valid_abs` becomes NaN.
    """
    indices_by_name = schema.feature_indices
    indices = np.array([indices_by_name.get(name, [-1])[0] for name in names])[rows.indices]
    is_used, shape = indices >= 0, (len(rows), len(schema.names))
    limits = np.array([getattr(parser, "max_valid_abs", np.inf) for parser in schema.parsers])
    values = np.where(np.abs(rows.data) <= limits[indices], rows.data.astype(float), np.nan)
    row_indices = rows.get_row_indices()
    return SparseRows.from_entries(row_indices[is_used], indices[is_used], values[is_used], shape)


def _is_positional(schema: InputSchema) -> bool:
    return all(map(str.isdecimal, schema.source_names))
