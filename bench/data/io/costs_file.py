"""Reading of a costs file. Its content goes into the config, so an edit creates new cells."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.io.reader import read_table
from bench.data.schema.numbers import infer_decimal_mark, scan_column
from bench.data.table import Table
from bench.runtime.parsing.levels import normalize_level
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Floats


def read_costs(path: str | Path) -> dict[str, Any]:
    """Read a table with a row for each true class and a column for each predicted class.

    Returns
    -------
    dict
        The fields of `CostMatrix`: `name`, the sorted `classes`, `matrix` of shape
        (n_classes, n_classes), and `review` of shape (n_classes,) or None.
    """
    path = Path(path).expanduser()
    table = read_table(path, DatasetSpec(header=False))  # an empty corner defeats detection
    try:
        return {"name": path.name} | _parse_cost_table(table)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from error


def _parse_cost_table(table: Table) -> dict[str, Any]:
    raw_columns = [
        column.cast("string")
        for column in table.columns.values()
        if column.null_count < len(column)
    ]
    if len(raw_columns) < 3:
        raise UserError(
            "A costs file has the true class in its first column, then a column for each "
            "predicted class, and perhaps one named review."
        )
    classes = [normalize_level(name or "") for name in raw_columns[0][1:].to_pylist()]
    names = [normalize_level(column[0].as_py() or "") for column in raw_columns[1:]]
    review = next(
        (
            candidate
            for candidate in names
            if candidate.lower() == "review" and candidate not in classes
        ),
        None,
    )
    _check_names(classes, names, review)
    columns = {name: column[1:] for name, column in zip(names, raw_columns[1:], strict=True)}
    decimal = infer_decimal_mark(columns.values())
    costs = {
        name: _parse_cost_column(column, name, classes, decimal) for name, column in columns.items()
    }
    order = np.argsort(classes)
    matrix = np.column_stack([costs[classes[index]][order] for index in order])
    return {
        "classes": sorted(classes),
        "matrix": matrix.tolist(),
        "review": None if review is None else costs[review][order].tolist(),
    }


def _check_names(rows: list[str], columns: list[str], review: str | None) -> None:
    for kind, names in (("row", rows), ("column", columns)):
        if duplicates := [name for name, count in Counter(names).items() if count > 1]:
            raise UserError(
                f"There is more than one {kind} for {format_list(map(repr, duplicates))}."
            )
    problems = []
    if unmatched := [name for name in rows if name not in columns]:
        problems.append(f"a row and no column for {format_list(map(repr, unmatched))}")
    if unmatched := [name for name in columns if name not in (*rows, review)]:
        problems.append(f"a column and no row for {format_list(map(repr, unmatched))}")
    if problems:
        raise UserError(f"There is {', and '.join(problems)}. Each class needs one of each.")


def _parse_cost_column(
    column: pa.Array, name: str, classes: list[str], decimal: str | None
) -> Floats:
    # A sheet in currency format has a sign on some cells, and a bare 0 on others.
    amounts = pc.utf8_trim(column, "$€£¥ ")
    scan = scan_column(amounts, decimal)
    if scan.ambiguous_value:
        raise UserError(
            f"The cost {scan.ambiguous_value!r} in the column {name!r} is ambiguous. "
            "Write it without a comma."
        )
    for row in np.flatnonzero(~(scan.values >= 0))[:1]:
        raw_value = column[row].as_py()
        state = "missing" if raw_value is None else repr(raw_value)
        raise UserError(
            f"The cost in the row {classes[row]!r} and the column {name!r} is {state}. "
            "Each cost must be a number >= 0."
        )
    return scan.values
