"""Detection of the rows of a grid that name its columns."""

import re

import numpy as np
import pyarrow as pa

from bench.data.io.grid import FieldGrid
from bench.data.schema.numbers import scan_column
from bench.data.schema.values import match_regex
from bench.data.table import ColumnHints
from bench.runtime.parsing.levels import MISSING_STRINGS
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Indices

_QUALTRICS_PREFIXES = ('{"ImportId"', "{'ImportId'")
_SURVEY_MONKEY_SUBHEADERS = {"Response", "Open-Ended Response"}
_NUMBER_OR_DATE = r"^[^\pL\pN]*\pN"
_MAX_HEADER_ROWS = 4
_MAX_SAMPLED_ROWS = 5000
_MAX_SAMPLED_COLUMNS = 40
_MAX_DATA_PROBABILITY = 1e-3


def find_header(
    grid: FieldGrid, rows: Indices, spec: DatasetSpec, hints: ColumnHints | None
) -> list[int]:
    """Return the indices of the header rows among `rows`, or none if there is no header.

    Raises
    ------
    UserError
        If a row can be either a header or data, and `spec` does not say which.
    """
    if spec.header is False:
        return []
    if spec.header_rows and spec.header_rows > 1:
        return rows[: spec.header_rows].tolist()
    is_count_unknown = not (spec.header_rows or spec.legacy_reading)
    if is_count_unknown and (header_row_count := _count_survey_header_rows(grid, rows)):
        return rows[:header_row_count].tolist()
    is_required = bool(spec.header or spec.header_rows)
    index = _find_first_header_row(grid, rows, is_required)
    if index is None:
        return [int(rows[0])] if is_required else []
    if is_count_unknown:
        _check_no_further_header(grid, rows[rows >= index], hints)
    return [index]


def merge_names(grid: FieldGrid, header: list[int]) -> list[str]:
    """Return the name of each column: its first non-empty field in the `header` rows."""
    rows = [grid.get_row(index) for index in header]
    return [
        next((row[index] for row in rows if index < len(row) and row[index]), "")
        for index in range(max(map(len, rows), default=0))
    ]


def _count_survey_header_rows(grid: FieldGrid, rows: Indices) -> int:
    """Return the header row count of a Qualtrics or SurveyMonkey export, or else 0."""
    for count, index in enumerate(rows[1:3], 2):
        if all(field.startswith(_QUALTRICS_PREFIXES) for field in grid.get_row(index) if field):
            return count
    if len(rows) < 3:
        return 0
    first, second = grid.get_row(rows[0]), grid.get_row(rows[1])
    indices = [index for index, field in enumerate(second) if field in _SURVEY_MONKEY_SUBHEADERS]
    # The respondent's ID comes first, and has no subheader.
    is_export = bool(indices and first[0] and not second[0]) and not any(
        second[index] in grid.get_column(index, rows[2:_MAX_SAMPLED_ROWS]).to_pylist()
        for index in indices
    )
    return 2 if is_export else 0


def _check_no_further_header(grid: FieldGrid, rows: Indices, hints: ColumnHints | None) -> None:
    """Reject rows of questions or units under the header, `rows[0]`."""
    names, data = grid.get_row(rows[0]), rows[_MAX_HEADER_ROWS:_MAX_SAMPLED_ROWS]
    extra_rows = []
    for index in rows[1:_MAX_HEADER_ROWS]:
        fields = grid.get_row(index)
        if fields == names or (hints and hints.accepts_row(names, fields)):
            break
        if _estimate_data_probability(grid, fields, data) > _MAX_DATA_PROBABILITY:
            break
        extra_rows.append(index)
    if extra_rows:
        subject = "Rows {} look" if len(extra_rows) > 1 else "Row {} looks"
        fields = [field[:40] for field in grid.get_row(extra_rows[0]) if field]
        raise UserError(
            f"{subject.format(format_list(grid.row_numbers[extra_rows]))} like more of the header: "
            f"{format_list(fields, 4)}. Set dataset.header_rows={len(extra_rows) + 1}, or "
            "dataset.header_rows=1 if the data starts there."
        )


def _estimate_data_probability(grid: FieldGrid, fields: list[str], data: Indices) -> float:
    """Estimate the probability that a row of data fits its columns as badly as `fields`.

    It is 1 if any field fits. An unseen category has the Good-Turing probability: the fraction of
    rows whose value occurs once.
    """
    probabilities = []
    for index in _sample_column_indices(len(fields)):
        if fields[index] in MISSING_STRINGS or not len(
            column := grid.get_column(index, data).drop_null()
        ):
            continue
        counts = column.value_counts()
        if fields[index] in counts.field("values").to_pylist():
            return 1.0
        if (numeric_count := match_regex(column, _NUMBER_OR_DATE).sum()) > len(column) / 2:
            if re.match(r"\W*\d", fields[index]):
                return 1.0
            unseen_count = len(column) - numeric_count
        else:
            unseen_count = (counts.field("counts").to_numpy() == 1).sum()
        probabilities.append((unseen_count + 1) / (len(column) + 1))
    # One odd field is a stray value, so the least probable column alone never decides.
    is_supported = sum(probability < 0.2 for probability in probabilities) > 1
    return float(np.prod(probabilities)) if is_supported else 1.0


def _sample_column_indices(width: int) -> list[int]:
    return np.unique(np.linspace(0, width - 1, _MAX_SAMPLED_COLUMNS).round().astype(int)).tolist()


def _find_first_header_row(grid: FieldGrid, rows: Indices, is_required: bool) -> int | None:
    """Return the first row that names the columns, if only sparser rows are above it."""
    median_filled = np.median(grid.filled_counts[rows])
    for position, index in enumerate(rows[:30]):
        next_filled = grid.filled_counts[rows[position + 1 : position + 2]]
        if grid.filled_counts[index] < 0.75 * median_filled and len(next_filled):
            continue
        # A row of group names is above a fuller row of names, and not above data.
        if grid.filled_counts[index] < next_filled.max(initial=0) and _is_header(
            grid, rows[position + 1 :]
        ):
            continue
        is_header = is_required or _is_header(grid, rows[position:])
        if is_header is None:
            raise UserError(
                f"Row {grid.row_numbers[index]} could be the header or data: "
                f"{format_list(grid.get_row(index), 6)}. "
                "Set dataset.header=true or dataset.header=false."
            )
        return int(index) if is_header else None
    return None


def _is_header(grid: FieldGrid, rows: Indices) -> bool | None:
    """Return whether `rows[0]` names the columns of the other rows, or None if ambiguous."""
    fields, data = grid.get_row(rows[0]), rows[1:_MAX_SAMPLED_ROWS]
    field_numbers = scan_column(pa.array(fields, pa.string())).values
    if not len(data):
        return bool(np.isnan(field_numbers).all())
    word_count = number_count = unseen_count = seen_count = 0
    for index in _sample_column_indices(len(fields)):
        if fields[index] in MISSING_STRINGS:
            continue
        column = grid.get_column(index, data).drop_null()
        parsed = scan_column(column[:50])
        if (~np.isnan(parsed.values)).sum() > parsed.is_word.sum():
            is_word = _is_word(fields[index], parsed.unit)
            word_count, number_count = word_count + is_word, number_count + (not is_word)
        elif fields[index] in (levels := column.unique().to_pylist()):
            seen_count += 1
        elif len(levels) <= len(column) / 2:
            unseen_count += 1
    if word_count > number_count or (not number_count and unseen_count >= seen_count):
        return True
    if len(set(fields)) < len(fields) or seen_count > unseen_count or not number_count:
        return False
    # Names can be numbers: 0, 1, 2 from pandas, or the wavelengths of a spectrum.
    steps = np.diff(field_numbers[~np.isnan(field_numbers)])
    is_monotonic = len(steps) >= 2 and ((steps > 0).all() or (steps < 0).all())
    is_range = len(steps) >= 3 and (steps == 1).all() and fields[0] == "0"
    if is_monotonic and (word_count or unseen_count or is_range):
        return True
    return None if word_count or (unseen_count and not seen_count) else False


def _is_word(field: str, unit: str) -> bool:
    parsed = scan_column(pa.array([field]))
    return bool(np.isnan(parsed.values[0])) or parsed.unit != unit
