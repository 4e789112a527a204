"""Inference of the parser of a numeric or date column, with notes on values that are missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.data.schema import columns, dates, numbers, values
from bench.data.schema.columns import AmbiguousColumnError, ParsedColumn
from bench.data.schema.numbers import NumberScan
from bench.data.schema.roles import ColumnRoles
from bench.data.table import Table
from bench.runtime.parsing import DateParser, NumberParser
from bench.runtime.parsing.dates import DAY_FIRST, MONTH_FIRST, parse_datetime
from bench.runtime.parsing.numbers import is_missing_string
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Mask

MAX_LEVEL_COUNT = 10  # this many distinct numbers, such as <2.5 and >2.5, can be names of levels

_MAX_DATE_PLACEHOLDERS = 10  # distinct values with digits, such as 0000-00-00


def scan_numbers(table: Table, name: str, roles: ColumnRoles, decimal: str | None) -> NumberScan:
    """Find the numbers, units and decimal mark of a column. `decimal` is the mark of the file."""
    raw_column, typed_decimal = table.columns[name], table.metadata.decimal_marks.get(name)
    scan = numbers.scan_column(raw_column, typed_decimal or decimal)
    normalized = numbers.scan_normalized_notation(raw_column, scan, typed_decimal or decimal)
    if normalized and len(normalized.distinct_numbers) > MAX_LEVEL_COUNT:
        scan = normalized
    if typed_decimal or roles.decimal:
        return replace(scan, decimal=scan.decimal or typed_decimal or roles.decimal or "")
    # If other columns have decimal points, only larger integers make a point ambiguous.
    ambiguous = numbers.find_ambiguous_point(raw_column, scan, 100 if decimal else 1)
    return replace(scan, ambiguous_value=scan.ambiguous_value or ambiguous)


def infer_numeric(
    table: Table,
    name: str,
    scan: NumberScan,
    ignores_words: bool = False,
    factors: dict[str, float] | None = None,
) -> ParsedColumn:
    """Parse a numeric column. Without `factors`, its units are converted to a common one.

    With `ignores_words`, or if the column has words, the parser treats every word as missing,
    also in new rows.
    """
    if scan.ambiguous_value:
        mark = "comma" if "," in scan.ambiguous_value else "point"
        raise AmbiguousColumnError(
            f"Column {name!r} holds {scan.ambiguous_value}, whose {mark} could mark decimals or "
            "thousands.",
            "Name the decimal mark: \"dataset.decimal=','\" or dataset.decimal=. "
            "(as a flag, --decimal).",
        )
    raw_column, notes = table.columns[name], []
    unit = "%" if name in table.metadata.percentage_columns else scan.unit
    factors = factors or scan.infer_unit_factors() or numbers.get_factors([unit])
    parser = NumberParser(scan.decimal, tuple(factors), tuple(factors.values()))
    estimates = scan.convert_units(parser)
    parser = replace(parser, max_valid_abs=numbers.compute_overflow_threshold(estimates))
    is_huge = np.abs(estimates) > parser.max_valid_abs
    parsed = np.where(is_huge, np.nan, estimates)
    if ignores_words or scan.is_unconvertible.any():
        parser = replace(parser, on_invalid="missing")
    if not scan.is_plain:
        parser = replace(parser, max_abs=numbers.compute_max_abs(parsed))
        parsed, is_rejected = numbers.parse_values(raw_column, parser)
        parser = replace(parser, missing_strings=values.list_spellings(raw_column, is_rejected))
    if len(set(factors.values())) > 1:
        units = format_list(filter(None, scan.units), 6)
        base_unit = next((unit for unit in scan.units if factors.get(unit) == 1), "") or "ones"
        notes.append(f"{name} mixes {units}, and is read in {base_unit}.")
    if is_huge.any():
        notes.append(format_missing_note(table, name, is_huge))
    return replace(columns.build_numeric(name, parser, parsed), notes=tuple(notes))


def infer_date(table: Table, name: str, day_first: bool | None) -> ParsedColumn:
    """Parse a date column. Words such as "open" are missing values."""
    raw_column, notes = table.columns[name], []
    order, ambiguous = dates.infer_day_order(raw_column)
    if not order and day_first is not None:
        order, ambiguous = DAY_FIRST if day_first else MONTH_FIRST, None
    parser = DateParser(order, "year" if ambiguous else "all")
    days, is_word = dates.parse_days(raw_column, parser)
    words = values.list_spellings(raw_column, is_word)
    if words and (np.isnan(days).all() or _has_other_date_format(words, order)):
        is_invalid = is_word & values.match_regex(raw_column.cast("string"), r"\d")
        raise AmbiguousColumnError(
            format_invalid(
                table, name, is_invalid if is_invalid.any() else is_word, "date like the others"
            ),
            "Write dates in one way, best as 2024-01-31, or list the column in "
            "dataset.categorical or dataset.drop.",
        )
    placeholders = [
        text
        for text in values.list_spellings(raw_column, np.isnan(days))
        if not is_missing_string(text)
    ]
    if placeholders:
        notes.append(format_missing_note(table, name, values.is_in(raw_column, placeholders)))
    if ambiguous:
        notes.append(
            f"No date in {name} shows whether the day or the month comes first, as in "
            f"{ambiguous}, so only the year and the time of day are used. Set dataset.day_first."
        )
    resolution = "time" if not ambiguous and not np.nansum(np.abs(days // 1)) else parser.resolution
    column = columns.build_date(
        name, DateParser(order, resolution, words), days, dates.select_date_parts(days, resolution)
    )
    return replace(column, notes=tuple(notes))


def _has_other_date_format(words: Sequence[str], order: str) -> bool:
    """Whether the unparsed `words` are probably dates, which must not become missing values."""
    with_digits = [word for word in words if any(map(str.isdigit, word))]
    other_order = MONTH_FIRST if order == DAY_FIRST else DAY_FIRST
    return len(with_digits) > _MAX_DATE_PLACEHOLDERS or any(
        parse_datetime(word, other_order) for word in with_digits
    )


def format_invalid(table: Table, name: str, is_invalid: Mask, expected: str) -> str:
    """Name the first invalid value and its row, and count the others."""
    other_count = is_invalid.sum() - 1
    others = f" (nor are {format_count(other_count, 'more value')})" if other_count > 1 else ""
    return f"{table.format_first_value(name, is_invalid)} is not a {expected}{others}."


def format_missing_note(table: Table, name: str, is_missing: Mask) -> str:
    """Count and list the values of a column that are treated as missing."""
    spellings = format_list(values.list_spellings(table.columns[name], is_missing), 5)
    return f"Read as missing in {name}, in {format_count(is_missing.sum(), 'row')}: {spellings}."
