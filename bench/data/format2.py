"""Candidate schemas for a record of format 2, which stores none.

The record's notes name the columns whose words were missing values. For the other columns that
are inferred differently today, its fingerprint selects among the candidates.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bench.data.format1 import has_few_integers
from bench.data.schema import columns, dates, parsers, type_inference, values
from bench.data.schema.categories import infer_categories, infer_names
from bench.data.schema.columns import ParsedColumn
from bench.data.schema.numbers import NumberScan
from bench.data.schema.roles import ColumnRoles
from bench.data.table import Table
from bench.runtime.parsing import NumberParser
from bench.utils.errors import UserError


def list_candidates(
    table: Table, name: str, roles: ColumnRoles, decimal: str | None, notes: Sequence[str]
) -> list[ParsedColumn]:
    """Parse the column `name` in each way that format 2 may have, the most probable first."""
    raw_column = table.columns[name]
    scan = parsers.scan_numbers(table, name, roles, decimal)
    had_missing_words = any(note.startswith(f"Read as missing in {name}, in ") for note in notes)

    def parse_current() -> ParsedColumn:
        column = type_inference.infer_column(table, name, roles, decimal)
        if column.feature.kind == "numeric":
            return _parse_numeric(table, name, scan)
        schema = replace(column.feature.get_schema(), companion=None)
        return ParsedColumn(replace(column.feature, schema=schema), column.values)

    def parse_numeric() -> ParsedColumn:
        return _parse_numeric(table, name, scan)

    def parse_categories() -> ParsedColumn:
        return infer_categories(table, name, roles)

    def parse_names() -> ParsedColumn:
        has_numbers = (~np.isnan(scan.magnitudes)).mean() > 0.3
        are_codes = has_numbers and len(raw_column.unique()) < 0.8 * len(raw_column)
        return infer_names(table, name, roles, bool(are_codes))

    def parse_date() -> ParsedColumn:
        return parsers.infer_date(table, name, roles.day_first)

    def parse_text() -> ParsedColumn:
        return columns.parse_text(table, name)

    alternatives: list[Callable[[], ParsedColumn]] = [parse_names, parse_categories, parse_text]
    has_role = name in (
        *roles.ordinal,
        *roles.text,
        *roles.dates,
        *roles.numeric,
        *roles.categorical,
    )
    if has_role or not values.is_text(raw_column) or type_inference.is_id_column(table, name):
        candidates = [parse_current]
    elif dates.are_dates(raw_column):
        candidates = [parse_current, *alternatives]
    elif not scan.unit and not scan.is_word.any():
        is_padded = scan.are_natural_numbers and values.match_regex(raw_column, r"^0\d+$").any()
        has_repeats = is_padded and 2 * len(scan.distinct_numbers) <= (~scan.is_missing).sum()
        candidates = [parse_categories, parse_current] if has_repeats else [parse_current]
    elif had_missing_words:
        candidates = [parse_numeric if len(scan.distinct_numbers) else parse_date, parse_date]
    elif not len(scan.distinct_numbers):
        candidates = [parse_current]
    elif scan.is_unconvertible.any():
        candidates = alternatives
    elif has_few_integers(scan):
        candidates = [parse_categories, parse_numeric]
    else:
        candidates = [parse_numeric]
    by_kind: dict[str, ParsedColumn] = {}
    for parse in candidates:
        with suppress(UserError):
            column = parse()
            by_kind.setdefault(column.feature.kind, column)
    return list(by_kind.values())


def _parse_numeric(table: Table, name: str, scan: NumberScan) -> ParsedColumn:
    """Parse 5% as 5, and list each value without a number in the main unit as a missing word."""
    column = parsers.infer_numeric(table, name, replace(scan, ambiguous_value=None))
    schema, parser = column.feature.get_schema(), column.feature.parser
    assert isinstance(parser, NumberParser)
    factors = (1.0,) * len(parser.units) if "%" in scan.units else parser.factors
    is_word = scan.is_unconvertible
    if factors == parser.factors and not is_word.any():
        return column
    missing_strings = values.list_spellings(table.columns[name], is_word)
    parser = replace(
        parser, factors=factors, missing_strings=missing_strings, on_invalid="error", max_abs=0.0
    )
    return columns.parse_column(table, name, replace(schema, parser=parser))
