"""Application of a schema to a column. Training, export, rerun and explanation all use it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.dataset import Feature
from bench.data.schema import dates, numbers, values
from bench.data.schema.column_schema import ColumnSchema
from bench.data.table import Table, deduplicate_names
from bench.runtime.parsing import DateParser, NumberParser
from bench.runtime.parsing.columns import factorize_texts
from bench.runtime.parsing.levels import (
    MISSING_STRINGS,
    NUMBER_LEVEL,
    normalize_level,
    normalize_text,
)
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Floats

_BOOLEANS = ("false", "true")


class AmbiguousColumnError(UserError):
    """A column that can be parsed in more than one way. `fix` names the option that decides."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A parsed column. `companion` is the second feature of one with both numbers and words."""

    feature: Feature
    values: Floats
    notes: tuple[str, ...] = ()
    companion: ParsedColumn | None = None


def expand_columns(columns: Iterable[ParsedColumn]) -> list[ParsedColumn]:
    """List each column, followed by its companion if it has one."""
    return [part for column in columns for part in (column, column.companion) if part]


def parse_column(table: Table, name: str, schema: ColumnSchema) -> ParsedColumn:
    """Parse the column `name` as `schema` specifies."""
    if isinstance(schema.parser, NumberParser):
        parsed = numbers.parse_values(table.columns[name], schema.parser)[0]
        column = build_numeric(name, schema.parser, parsed)
    elif isinstance(schema.parser, DateParser):
        days = dates.parse_days(table.columns[name], schema.parser)[0]
        column = build_date(name, schema.parser, days, schema.date_parts)
    elif schema.kind == "text":
        column = parse_text(table, name)
    else:
        column = apply_aliases(parse_categories(table, name, schema.order), dict(schema.aliases))
    return add_companion(table, column, schema.companion) if schema.companion else column


def build_numeric(name: str, parser: NumberParser, parsed: Floats) -> ParsedColumn:
    """Wrap values that `parser` produces, and set its `max_abs` if that is unknown."""
    if not parser.max_abs:
        parser = replace(parser, max_abs=numbers.compute_max_abs(parsed))
    return ParsedColumn(Feature(name, schema=ColumnSchema("numeric", parser)), parsed)


def build_date(name: str, parser: DateParser, days: Floats, parts: tuple[str, ...]) -> ParsedColumn:
    """Wrap the days since 1970 that `parser` produces."""
    return ParsedColumn(
        Feature(name, "date", (), parts, schema=ColumnSchema("date", parser, parts)), days
    )


def add_companion(table: Table, column: ParsedColumn, schema: ColumnSchema) -> ParsedColumn:
    """Add the numbers of a categorical or text column, or the words of a numeric one."""
    name, parser = column.feature.name, column.feature.parser
    if isinstance(parser, NumberParser) and schema.kind == "nominal":
        companion = _parse_words(table.columns[name], column, parser)
    else:
        companion = parse_column(table, name, schema)
    suffix = "words" if isinstance(parser, NumberParser) else "number"
    feature = replace(
        companion.feature,
        name=deduplicate_names([*table.names, f"{name} ({suffix})"])[-1],
        source=name,
    )
    combined_schema = replace(column.feature.get_schema(), companion=feature.get_schema())
    return replace(
        column,
        feature=replace(column.feature, schema=combined_schema),
        companion=replace(companion, feature=feature),
    )


def _parse_words(raw_column: pa.Array, column: ParsedColumn, parser: NumberParser) -> ParsedColumn:
    """Make a category with a level for each word, and `NUMBER_LEVEL` for all numbers."""
    codes, levels = values.encode_levels(
        pc.if_else(np.isnan(column.values), raw_column, NUMBER_LEVEL)
    )
    return ParsedColumn(
        Feature(column.feature.name, "nominal", levels, number_parser=parser), codes
    )


def parse_text(table: Table, name: str) -> ParsedColumn:
    """Parse a column as free text. Each value is an index into the distinct texts."""
    distinct_values, codes = values.factorize(table.columns[name])
    indices, texts = factorize_texts(
        None if text in MISSING_STRINGS else text
        for text in values.normalize_texts(distinct_values, normalize_text)
    )
    return ParsedColumn(Feature(name, "text", tuple(texts)), values.expand_to_rows(indices, codes))


def parse_categories(
    table: Table, name: str, order: Sequence[object] | None = None, sort: bool = True
) -> ParsedColumn:
    """Parse a column as categories, which are ordinal if `order` or the source orders them."""
    raw_column = table.columns[name]
    ordered_levels = tuple(dict.fromkeys(map(normalize_level, order or ())))
    codes, levels = values.encode_levels(raw_column, MISSING_STRINGS - set(ordered_levels), sort)
    if order:
        if set(map(str.lower, ordered_levels)) == set(_BOOLEANS):  # YAML capitalizes them
            ranks = values.recode(codes, map(str.lower, levels), map(str.lower, ordered_levels))
        else:
            ranks = values.recode(codes, levels, ordered_levels)
        if (is_unlisted := np.isnan(ranks) & ~np.isnan(codes)).any():
            raise UserError(
                f"{table.format_first_value(name, is_unlisted)} is not in its dataset.ordinal "
                f"order: {format_list(ordered_levels)}. Add it there."
            )
        schema = ColumnSchema("ordinal", order=ordered_levels)
        return ParsedColumn(Feature(name, "ordinal", ordered_levels, schema=schema), ranks)
    if 0 < len(levels) < 9 and set(map(str.lower, levels)) <= set(_BOOLEANS):
        codes = values.recode(codes, map(str.lower, levels), _BOOLEANS)
        return ParsedColumn(Feature(name, "nominal", _BOOLEANS), codes)
    return ParsedColumn(
        Feature(name, "ordinal" if values.is_ordered(raw_column) else "nominal", levels), codes
    )


def apply_aliases(column: ParsedColumn, aliases: dict[str, str]) -> ParsedColumn:
    """Replace each level that is a key of `aliases` with its value."""
    if not aliases:
        return column
    feature = column.feature
    levels = tuple(spelling for spelling in feature.levels if spelling not in aliases)
    codes = values.recode(
        column.values, (aliases.get(level, level) for level in feature.levels), levels
    )
    schema = replace(feature.get_schema(), aliases=aliases)
    return ParsedColumn(replace(feature, levels=levels, schema=schema), codes)
