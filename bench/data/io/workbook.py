"""Excel workbooks: .xlsx and .xls."""

import io
import re
import warnings
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.io.grid import FieldGrid, Row
from bench.data.io.layout import build_table, locate_table
from bench.data.io.limits import check_limit
from bench.data.schema.numbers import scan_column
from bench.data.schema.values import match_regex
from bench.data.table import ColumnHints, Table, collect_raw_headers
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Indices, Mask

type SheetRows = Iterable[Iterable[tuple[object, str]]]  # each value with its number format

_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_DURATION_FORMAT = re.compile(r"(?i)\[(h+|m+|s+)\]")


def read_table(data: bytes, spec: DatasetSpec, hints: ColumnHints | None = None) -> Table:
    """Read `spec.sheet`, or else the only sheet that holds a table."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            rows = _open_xlsx(data) if data.startswith(b"PK") else _open_xls(data, spec)
            if spec.sheet is not None and str(spec.sheet) not in rows:
                raise UserError(
                    f"The workbook has no sheet {spec.sheet!r}. Its sheets: {format_list(rows)}."
                )
            names = list(rows) if spec.sheet is None else [str(spec.sheet)]
            sheets = {name: _Sheet(rows[name], spec.legacy_reading) for name in names}
    except UserError, MemoryError:
        raise
    except Exception as error:  # the libraries raise whatever their parsers do
        raise UserError(f"The file is not a readable workbook ({error}). Save it again.") from error
    filled = {
        name: sheet.grid.filled_counts[sheet.grid.filled_counts > 1]
        for name, sheet in sheets.items()
    }
    if len(candidates := [name for name in sheets if len(filled[name]) >= 10]) > 1:
        raise UserError(
            f"Several sheets hold tables: {format_list(candidates)}. Choose one with dataset.sheet."
        )
    largest = max(sheets, key=lambda name: filled[name].sum())
    table = sheets[largest].build_table(spec, hints)
    notes = [f"Read the sheet {largest}, the only one with a table."] if len(sheets) > 1 else []
    return replace(table, notes=(*table.notes, *notes))


def _open_xlsx(data: bytes) -> dict[str, SheetRows]:
    import openpyxl

    parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    check_limit("bytes", sum(part.file_size for part in parts), "Expanded, the file")
    if not any(part.filename.startswith("xl/") for part in parts):
        raise UserError("The file is a zip archive, not an Excel workbook. Extract it, or use CSV.")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # the declared size is often wrong, and can be huge
    return {
        sheet.title: (
            [(cell.value, cell.number_format if cell.data_type == "n" else "") for cell in row]
            for row in sheet.iter_rows()
        )
        for sheet in book.worksheets
    }


def _open_xls(data: bytes, spec: DatasetSpec) -> dict[str, SheetRows]:
    import pandas as pd
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    frames = pd.read_excel(book, None, header=None, dtype=object, na_filter=False, engine="xlrd")

    def convert_cell(value: object, cell: xlrd.sheet.Cell) -> tuple[object, str]:
        number_format = formats[cell.xf_index]
        is_duration = type(cell.value) is float and _DURATION_FORMAT.search(number_format)
        if is_duration and not spec.legacy_reading:  # pandas makes a date or a time of it
            return timedelta(milliseconds=round(cell.value * 86_400_000)), number_format
        return value, number_format

    return {
        name: [
            list(map(convert_cell, values, book.sheet_by_name(name).row(index), strict=False))
            for index, values in enumerate(frame.to_numpy().tolist())
        ]
        for name, frame in frames.items()
    }


@lru_cache
def _is_percent_format(number_format: str) -> bool:
    return "%" in _FORMAT_LITERAL.sub("", number_format)


class _Sheet:
    """A sheet's values as text, with the grid indices of its floats and its percentages."""

    def __init__(self, rows: SheetRows, legacy: bool) -> None:
        self._float_indices, self._percent_indices = array("q"), array("q")
        self._first_rows: dict[int, list[str]] = {}
        self.grid = FieldGrid.from_rows(self._format_rows(rows, legacy))

    def _format_rows(self, rows: SheetRows, legacy: bool) -> Iterator[Row]:
        index = 0
        for row_number, row in enumerate(rows, 1):
            check_limit("rows", row_number)
            texts = []
            for value, number_format in row:
                if type(value) is timedelta and not legacy:
                    value = value.total_seconds()
                if type(value) is float:
                    self._float_indices.append(index)
                if type(value) in (int, float) and _is_percent_format(number_format):
                    self._percent_indices.append(index)
                texts.append("" if value is None else str(value))
                index += 1
            if row_number <= 100:
                self._first_rows[row_number] = texts
            yield row_number, texts

    def build_table(self, spec: DatasetSpec, hints: ColumnHints | None) -> Table:
        grid = self.grid
        layout = locate_table(grid, spec, ragged=True, hints=hints)
        table, column_indices = build_table(grid, layout, ragged=True)
        is_float, is_percent = map(self._build_mask, (self._float_indices, self._percent_indices))
        columns, decimals, percentages = dict(table.columns), {}, set()
        for name, index in column_indices.items():
            float_rows = self._select_column(is_float, index, layout.body)
            percent_rows = self._select_column(is_percent, index, layout.body)
            if percent_rows.any():
                percentages.add(name)
            if float_rows.any() or percent_rows.any():
                columns[name], decimals[name] = _unify_decimal_mark(
                    columns[name], float_rows, spec.decimal
                )
        raw_names = (
            self._first_rows.get(grid.row_numbers[layout.header[0]]) if layout.header else None
        )
        declared = replace(
            table.metadata,
            decimal_marks=decimals,
            raw_headers=collect_raw_headers(raw_names or ()),
            percentage_columns=frozenset(percentages),
        )
        return replace(table, columns=columns, metadata=declared)

    def _build_mask(self, indices: array[int]) -> Mask:
        mask = np.zeros(len(self.grid.fields) + self.grid.lengths.max(), bool)
        mask[np.array(indices, int)] = True
        return mask

    def _select_column(self, mask: Mask, index: int, rows: Indices) -> Mask:
        return mask[self.grid.starts[rows] + index] & (index < self.grid.lengths[rows])


def _unify_decimal_mark(
    column: pa.Array, is_float: Mask, user_mark: str | None
) -> tuple[pa.Array, str]:
    """Write the typed floats in the decimal mark of the column's text values, and return it."""
    texts = column.filter(~is_float & match_regex(column, "[.,]"))
    mark = "," if len(texts) and scan_column(texts, user_mark).decimal == "," else "."
    return pc.if_else(is_float, pc.replace_substring(column, ".", mark), column), mark
