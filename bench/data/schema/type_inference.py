"""Type inference: whether a column is numeric, categorical, text, a date, or numbers and words."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.data.schema import column_names, columns, dates, numbers, parsers, values
from bench.data.schema.categories import (
    MIN_DISTINCT_TEXTS,
    infer_categories,
    infer_names,
    is_free_text,
)
from bench.data.schema.column_schema import ColumnSchema
from bench.data.schema.columns import AmbiguousColumnError, ParsedColumn
from bench.data.schema.numbers import NumberScan
from bench.data.schema.roles import ColumnRoles
from bench.data.table import Table
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Mask

_MIN_CODE_ROWS = 5  # fewer values such as V57 or 007 are typing errors
_MEASUREMENT_UNIT = re.compile(
    r"[$€£¥]?([kKMB]|bn|%|°[CF]?|[mk]?g|lbs?|oz|[mck]?m|ft|in|mi|m?l|mL|[kKMGT]B|m?s|secs?|mins?"
    r"|h|hrs?|(second|minute|hour|day|week|month|year)s?|yrs?|USD|EUR|GBP)?"
)
_DAMAGED_NUMBER = r"^-?\d+(\.\d{3}){2,}$"  # a spreadsheet took the decimal point for grouping
_AMBIGUOUS_FIX = (
    "Write its values in one way, or list the column in dataset.numeric (other units are then "
    "missing values), dataset.categorical, dataset.text or dataset.drop."
)


def infer_column(table: Table, name: str, roles: ColumnRoles, decimal: str | None) -> ParsedColumn:
    """Parse a column as the kind that `roles` declares, or else infer the kind.

    Parameters
    ----------
    table : Table
    name : str
        The column to parse.
    roles : ColumnRoles
    decimal : str or None
        The decimal mark of the file, if known.

    Raises
    ------
    AmbiguousColumnError
        If the values can be parsed in more than one way.
    """
    raw_column = table.columns[name]
    if name in roles.ordinal:
        return columns.parse_categories(table, name, roles.ordinal[name])
    if name in roles.text:
        return columns.parse_text(table, name)
    if name in roles.dates:
        return parsers.infer_date(table, name, roles.day_first)
    if name in roles.numeric:
        return _parse_as_numeric(table, name, parsers.scan_numbers(table, name, roles, decimal))
    if name in roles.categorical or is_id_column(table, name):
        return infer_categories(table, name, roles)
    if values.is_categorical(raw_column):
        return infer_names(table, name, roles)
    if not column_names.is_code(name) and dates.are_dates(raw_column):
        return parsers.infer_date(table, name, roles.day_first)
    scan = parsers.scan_numbers(table, name, roles, decimal)
    if scan.unit or scan.is_word.any():
        return _infer_mixed(table, name, roles, scan)
    if column_names.is_date(name) and dates.may_be_serials(scan.values):
        return parsers.infer_date(table, name, roles.day_first)
    if _are_integer_codes(table, name, scan):
        return infer_categories(table, name, roles)
    if _are_zero_padded(raw_column, scan):
        return _add_numbers(table, infer_categories(table, name, roles), scan)
    column = parsers.infer_numeric(table, name, scan)
    if dates.are_recent_serials(column.values):
        note = f"{name} is used as numbers. If they are Excel's dates, list it in dataset.dates."
        return replace(column, notes=(*column.notes, note))
    return column


def is_id_column(table: Table, name: str) -> bool:
    """Whether the column is named as an ID and has no fractions."""
    return (
        column_names.is_id(name)
        and not (numbers.scan_column(table.columns[name]).values % 1 > 0).any()
    )


def _parse_as_numeric(table: Table, name: str, scan: NumberScan) -> ParsedColumn:
    """Parse a column of `dataset.numeric`, in which every word is a missing value."""
    column = parsers.infer_numeric(table, name, scan, ignores_words=True)
    is_word = np.isnan(column.values) & scan.is_unconvertible
    if is_word.any() and np.isnan(column.values).all():
        raise AmbiguousColumnError(
            parsers.format_invalid(table, name, is_word, "number"),
            "Remove the column from dataset.numeric: it has no numbers.",
        )
    notes = [parsers.format_missing_note(table, name, is_word)] if is_word.any() else []
    return replace(column, notes=(*notes, *column.notes))


def _infer_mixed(table: Table, name: str, roles: ColumnRoles, scan: NumberScan) -> ParsedColumn:
    """Parse a column with units or words. If it has numbers and words, it gives two features."""
    raw_column, distinct_numbers = table.columns[name], scan.distinct_numbers
    is_word = scan.is_unconvertible
    has_many_numbers = len(distinct_numbers) > parsers.MAX_LEVEL_COUNT
    are_measurements = all(map(_MEASUREMENT_UNIT.fullmatch, scan.units))
    if not is_word.any() and (has_many_numbers or are_measurements or (distinct_numbers % 1).any()):
        return parsers.infer_numeric(table, name, scan)
    words = raw_column.filter(is_word)
    is_mostly_words = 2 * len(words) > (~scan.is_missing).sum()
    has_few_numbers = len(distinct_numbers) < 2 or (
        not has_many_numbers and len(words.unique()) > len(distinct_numbers)
    )
    if column_names.is_code(name) or has_few_numbers or (is_mostly_words and is_free_text(words)):
        return infer_names(table, name, roles)
    has_mixed_units = has_many_numbers and are_measurements and scan.infer_unit_factors() is None
    if has_mixed_units and not column_names.is_category(name):
        other_units = scan.is_word & ~np.isnan(scan.magnitudes)
        expected = f"number in {scan.unit}" if scan.unit else "number without a unit"
        raise AmbiguousColumnError(
            parsers.format_invalid(table, name, other_units, expected), _AMBIGUOUS_FIX
        )
    if not (has_many_numbers or are_measurements) or _are_lettered_codes(raw_column, is_word, scan):
        are_codes = len(raw_column.unique()) < 0.8 * len(
            raw_column
        )  # otherwise they are identifiers
        return _add_numbers(table, infer_names(table, name, roles, are_codes), scan)
    return _add_words(table, parsers.infer_numeric(table, name, scan), scan)


def _are_lettered_codes(raw_column: pa.Array, is_word: Mask, scan: NumberScan) -> bool:
    """Whether the numbers are names as the words are, such as 250.01 beside V57."""
    words = raw_column.filter(is_word & ~values.match_regex(raw_column, _DAMAGED_NUMBER))
    if len(words.unique()) > len(raw_column.filter(~is_word & ~scan.is_missing).unique()):
        return True
    codes = words.filter(values.match_regex(words, r"\d"))
    if len(codes) < _MIN_CODE_ROWS or len(raw_column.unique()) >= 0.8 * len(raw_column):
        return False
    return 2 * len(codes.unique()) <= len(codes) or not (scan.distinct_numbers % 1).any()


def _add_numbers(table: Table, column: ParsedColumn, scan: NumberScan) -> ParsedColumn:
    """Add a numeric feature to a column of codes: the number in each, whatever its suffix."""
    if scan.ambiguous_value:
        return column
    factors = scan.infer_unit_factors() or dict.fromkeys(filter(None, scan.units), 1.0)
    numeric = parsers.infer_numeric(table, column.feature.name, scan, True, factors)
    column = columns.add_companion(table, column, numeric.feature.get_schema())
    note = (
        f"{column.feature.name} is used both as written and as a number, which "
        f"{np.count_nonzero(~np.isnan(numeric.values)):,} of its values contain."
    )
    return replace(column, notes=(*column.notes, note))


def _add_words(table: Table, column: ParsedColumn, scan: NumberScan) -> ParsedColumn:
    """Add a categorical or text feature for the words in a numeric column."""
    name = column.feature.name
    raw_column, is_parsed = table.columns[name], ~np.isnan(column.values)
    has_other_mark = (
        is_parsed & np.isnan(scan.magnitudes) & values.match_regex(raw_column, r"^\D*\d+[.,]\d")
    )
    if (has_other_mark := has_other_mark & ~values.match_regex(raw_column, "^[<>≤≥~≈]")).any():
        expected = "number with the decimal mark of the others"
        raise AmbiguousColumnError(
            parsers.format_invalid(table, name, has_other_mark, expected), _AMBIGUOUS_FIX
        )
    if not (is_word := scan.is_unconvertible & ~is_parsed).any():
        return column
    # Many distinct words, such as damaged numbers, share n-grams but seldom repeat as levels.
    words = values.list_spellings(raw_column, is_word)
    is_text = len(words) >= MIN_DISTINCT_TEXTS and is_free_text(raw_column.filter(is_word), True)
    note = (
        f"{name} is not a number in {format_count(is_word.sum(), 'row')}, which a second feature "
        f"holds as {'text' if is_text else 'categories'}: {format_list(words, 5)}."
    )
    column = columns.add_companion(table, column, ColumnSchema("text" if is_text else "nominal"))
    return replace(column, notes=(*column.notes, note))


def _are_integer_codes(table: Table, name: str, scan: NumberScan) -> bool:
    """Whether integers are names, by the column's name or declared type, or by their length."""
    raw_column = table.columns[name]
    if not scan.are_natural_numbers:
        return False
    is_exact = not pa.types.is_floating(raw_column.type)
    if column_names.is_code(name) or (is_exact and 2**53 < np.nanmax(scan.magnitudes) < 2**64):
        return True
    is_typed_text = values.is_text(raw_column) and name in table.metadata.text_columns
    return is_typed_text and bool(
        values.match_regex(raw_column.filter(~scan.is_missing), r"^\d+$").all()
    )


def _are_zero_padded(raw_column: pa.Array, scan: NumberScan) -> bool:
    """Whether integers have leading zeros and repeat, as codes do and padded amounts do not."""
    if not values.is_text(raw_column) or not scan.are_natural_numbers:
        return False
    padded_count = values.match_regex(
        values.sample_evenly(raw_column, 20_000), r"^0+[1-9]\d*$"
    ).sum()
    has_repeats = 2 * len(scan.distinct_numbers) <= (~scan.is_missing).sum()
    return bool(padded_count >= _MIN_CODE_ROWS and has_repeats)
