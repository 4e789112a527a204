"""Detection of the remarks and totals under a table."""

import re

import numpy as np
import pyarrow as pa

from bench.data.io.grid import FieldGrid
from bench.data.schema.numbers import scan_column
from bench.data.schema.values import match_regex
from bench.utils.types import Indices

_TOTAL_LABEL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_MIN_ROWS_WITHOUT_COINCIDENCE = 10


def has_total_label(fields: list[str]) -> bool:
    """Return whether the first non-empty field is a word such as `Total` or `Average`."""
    return bool(_TOTAL_LABEL.fullmatch(next(filter(None, fields))))


def is_totals_row(grid: FieldGrid, row: int, data: Indices) -> bool:
    """Return whether a row with a total's label aggregates the `data` rows.

    `Average` and `Total` can be categories, so the label alone is no evidence. It must be in a
    column of numbers or dates, or the row's numbers must be those of an aggregate.
    """
    fields = grid.get_row(row)
    label_index, *value_indices = (index for index, field in enumerate(fields) if field)
    labels = grid.get_column(label_index, data).drop_null()
    if fields[label_index] in labels.to_pylist():
        return False
    if match_regex(labels, r"^[^\pL\pN]*\pN[^\pL]*$").sum() > len(labels) / 2:
        return True
    is_aggregate = []
    for index in value_indices[:40]:
        column = pa.concat_arrays([grid.get_column(index, data), pa.array([fields[index]])])
        parsed = scan_column(column).magnitudes
        value, values = parsed[-1], parsed[:-1][~np.isnan(parsed[:-1])]
        if not np.isnan(value) and len(values):
            is_aggregate.append(_is_aggregate(fields[index], value, values))
    if not is_aggregate:  # as when the formulas of a workbook have no saved values
        return len(data) >= _MIN_ROWS_WITHOUT_COINCIDENCE and not value_indices
    return 2 * sum(is_aggregate) >= len(is_aggregate)


def is_sparse_data_row(grid: FieldGrid, row: int, data: Indices) -> bool:
    """Return whether a row's only non-empty field fits its column, as a remark does not."""
    *_, field = fields = grid.get_row(row)
    column = grid.get_column(len(fields) - 1, data).drop_null()
    if field in column.to_pylist():
        return True
    is_number = ~np.isnan(
        scan_column(pa.concat_arrays([column[:50], pa.array([field])])).magnitudes
    )
    return bool(is_number[-1] and 2 * is_number[:-1].sum() > len(is_number) - 1)


def _is_aggregate(field: str, value: float, values: np.ndarray) -> bool:
    """Return whether `value`, written as `field`, is the sum or the mean of `values`."""
    decimals = re.search(r"[.,](\d+)\D*$", field)
    tolerance = 0.5 * 10.0 ** -len(decimals[1] if decimals else "") + 1e-9 * abs(value)
    if abs(value - values.sum()) <= tolerance:
        return True
    # The sum of a filtered or batched table covers other rows, and exceeds each of these.
    return len(values) >= _MIN_ROWS_WITHOUT_COINCIDENCE and bool(
        abs(value - values.mean()) <= tolerance or abs(value) > 2 * np.abs(values).max()
    )
