"""Parsing the `Table` of a file with the input schema of a model.

Arrow casts plain numbers and ISO dates to typed arrays, which saves a Python call for each value.
Every other value is passed to the parsers of the runtime unchanged.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.table import ColumnHints, Table
from bench.runtime.operation import Array
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    DateParser,
    FactorizedColumn,
    InputSchema,
    NumberParser,
    ParsedRows,
    TextParser,
)
from bench.runtime.parsing.errors import AmbiguousValueError, OnInvalid
from bench.runtime.parsing.numbers import MISSING_NUMBER_STRINGS
from bench.runtime.positional_rows import reindex_columns
from bench.runtime.sparse import SparseRows
from bench.utils.errors import UserError
from bench.utils.formatting import format_list

_MISSING_STRINGS = pa.array(sorted(MISSING_NUMBER_STRINGS))
_TYPED_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]\d+)?")
_PROBE_ROWS = 50  # a failing cast is slow, so it is tried on the first rows


def build_hints(schema: InputSchema) -> ColumnHints:
    """Tell the file readers which columns and values the model expects."""

    def is_value(name: str, text: str) -> bool:
        return any(_is_valid(schema.parsers[j], text) for j in schema.feature_indices[name])

    return ColumnHints(frozenset(schema.source_names), is_value)


def restore_percent_signs(schema: InputSchema, table: Table) -> Table:
    """Write a workbook's 0.05 with a percent format as 5%, so that the parser checks the unit."""
    restored = {}
    for name in table.metadata.percentage_columns & schema.feature_indices.keys():
        parser = schema.parsers[schema.feature_indices[name][0]]
        # Before format 3, a model trained on such a workbook stored neither `units` nor `max_abs`.
        if isinstance(parser, NumberParser) and (parser.units or parser.max_abs):
            mark, texts = table.metadata.decimal_marks[name], table.columns[name].to_pylist()
            restored[name] = pa.array([_format_percent(text, mark) for text in texts], pa.string())
    return replace(table, columns=table.columns | restored)


def align_table(schema: InputSchema, table: Table) -> Table:
    """Give `table` the model's column names, or raise a UserError that lists the missing ones."""
    if table.is_headerless and table.matrix is None and schema.headerless_names:
        table = _rename_by_position(schema, table)
    present = set(table.names)
    missing = [name for name in schema.source_names if name not in present]
    if table.is_headerless and table.matrix is not None:  # LIBSVM omits trailing zero columns
        missing = [name for name in missing if not name.isdecimal()]
    if missing:
        raise UserError(
            f"The model needs columns that are missing: {format_list(missing, 20)}. "
            f"The columns given are: {format_list(table.names, 20)}."
        )
    return table


def parse_table(schema: InputSchema, table: Table, on_invalid: OnInvalid = "error") -> ParsedRows:
    """Parse the rows of an aligned table. Raises the runtime's `InvalidValueError`."""
    n_rows = len(table.row_numbers)
    values: dict[str, Array | FactorizedColumn] = {}
    if table.matrix is not None:
        table = table.densify_columns(_select_dense_columns(schema))
        if not schema.is_sparse:
            values = dict.fromkeys(schema.source_names, np.zeros(n_rows))
    for name, column in table.columns.items():
        if indices := schema.feature_indices.get(name):
            values[name] = _convert_column(column, [schema.parsers[j] for j in indices])
    parsed = schema.parse_columns(values, n_rows, on_invalid)
    if table.matrix is None or not schema.is_sparse:
        return parsed
    sparse_part = reindex_columns(SparseRows.from_csr(table.matrix), table.matrix_names, schema)
    return replace(parsed, X=_merge_entries(parsed.X, sparse_part))


def _is_valid(parser: ColumnParser, text: str) -> bool:
    if isinstance(parser, TextParser):
        return True
    parse = parser.parse_strict if isinstance(parser, NumberParser) else parser.parse_value
    try:
        parsed = parse(text)
    except ValueError as error:
        return isinstance(error, AmbiguousValueError)
    return not (isinstance(parser, CategoryParser) and parsed == len(parser.levels))


def _format_percent(text: str | None, decimal: str) -> str | None:
    if text is None or not _TYPED_NUMBER.fullmatch(text):
        return text
    return f"{100 * float(text.replace(',', '.')):.15g}%".replace(".", decimal)


def _rename_by_position(schema: InputSchema, table: Table) -> Table:
    """Give a headerless table the column names of the training file, with or without the target."""
    without_target = [name for name in schema.headerless_names if name != schema.target]
    layouts = [
        names
        for names in (schema.headerless_names, without_target)
        if len(names) == len(table.columns)
    ]
    if not layouts:
        raise UserError(
            f"Without a header, rows need the {len(schema.headerless_names)} columns of the "
            f"training file, with or without the target, got {len(table.columns)} columns."
        )
    new_names = dict(zip(table.columns, layouts[0], strict=True))
    decimals = {new_names[name]: mark for name, mark in table.metadata.decimal_marks.items()}
    percentages = frozenset(new_names[name] for name in table.metadata.percentage_columns)
    return replace(
        table,
        columns={new_names[name]: column for name, column in table.columns.items()},
        metadata=replace(table.metadata, decimal_marks=decimals, percentage_columns=percentages),
    )


def _select_dense_columns(schema: InputSchema) -> list[str]:
    pairs = zip(schema.sources or schema.names, schema.parsers, strict=True)
    return [
        name for name, parser in pairs if not (schema.is_sparse and type(parser) is NumberParser)
    ]


def _convert_column(column: pa.Array, parsers: list[ColumnParser]) -> Array | FactorizedColumn:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if len(parsers) == 1 and (typed := _cast_column(column, parsers[0])) is not None:
        return typed
    encoded = column.dictionary_encode(null_encoding="encode")
    return FactorizedColumn(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def _cast_column(column: pa.Array, parser: ColumnParser) -> Array | None:
    """Convert `column` to floats or timestamps with Arrow, or return None if that is unsafe."""
    is_text = pa.types.is_string(column.type)
    if isinstance(parser, NumberParser) and not is_text:
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if not is_text or not isinstance(parser, NumberParser | DateParser):
        return None
    try:
        _cast_text(column[:_PROBE_ROWS], parser)
        return _cast_text(column, parser)
    except ValueError:
        return None


def _cast_text(column: pa.Array, parser: NumberParser | DateParser) -> Array:
    """Raise a ValueError unless Arrow and `parser` agree on every value."""
    if parser.missing_strings:
        column = pc.if_else(pc.is_in(column, pa.array(parser.missing_strings)), None, column)
    is_missing = pc.is_in(pc.ascii_lower(column), _MISSING_STRINGS)
    if is_missing.true_count:
        column = pc.if_else(is_missing, None, column)
    if isinstance(parser, DateParser):
        if pc.equal(pc.binary_length(column), len("2024-01-31T10")).true_count:
            raise ValueError("an hour without minutes")
        return column.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    if parser.decimal == ",":
        if pc.match_substring_regex(column, r"\.|,(\D|$)").true_count:
            raise ValueError("a point, or a comma without decimals")
        column = pc.replace_substring(column, ",", ".")
    numbers = column.cast(pa.float64())
    if pc.is_finite(numbers).false_count:
        raise ValueError("a spelling of NaN or infinity that is not in MISSING_NUMBER_STRINGS")
    return numbers.to_numpy(zero_copy_only=False)


def _merge_entries(first: SparseRows, second: SparseRows) -> SparseRows:
    """Add two matrices that have no column in common. Column indices come out sorted."""
    rows = np.concatenate([first.get_row_indices(), second.get_row_indices()])
    indices = np.concatenate([first.indices, second.indices])
    data, order = np.concatenate([first.data, second.data]), np.lexsort((indices, rows))
    return SparseRows.from_entries(rows[order], indices[order], data[order], first.shape)
