"""Detecting the decimal mark and the day order of each column in a file of new rows.

Only the model's input columns are inspected. In order of priority, a column's notation is the
one that the user passed, the one that its own values require, the one to which other input columns
have changed since training, or the one of the training data. It holds for the entire file.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import isnan
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bench.data.table import Table
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    DateParser,
    InputSchema,
    NumberParser,
)
from bench.runtime.parsing.dates import DAY_FIRST, MONTH_FIRST, ORDER_NAMES, parse_datetime
from bench.utils.errors import UserError

DECIMAL_HINT = "Pass --decimal . or --decimal , for the file's decimal mark."
DAY_ORDER_HINT = "Pass --day-first or --month-first."

_NOTATION_NAMES = ORDER_NAMES | {".": "decimal point", ",": "decimal comma"}
_AMBIGUOUS_NUMBER = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}([^\d.,]+[23]?)?$"
_SHOWS_MARK = {".": r"^[^.]*\.[^.,]*$|,\d{3},", ",": r"^[^,]*,[^.,]*$|\.\d{3}\."}
_UNGROUPED_THOUSANDS = r"\d{4}|\d[eE][-+]?\d|\d[ ']\d{3}"
_INTEGER_HUNDREDS = r"^[^\d.,]*[1-9]\d\d[^\d.,]*$"
_NUMERIC_DATE = r"^\D*(?P<date>\d\d?[-/., ]+\d\d?[-/., ]+\d{2,4})"


class _Example(NamedTuple):
    text: str
    row_number: int

    def __str__(self) -> str:
        return f"{self.text[:60]!r} in row {self.row_number}"


@dataclass
class _ColumnNotation:
    """The notations observed so far in one input column.

    Attributes
    ----------
    examples : dict
        For each notation, a value that is valid in that notation alone.
    ambiguous : _Example or None
        A value that is valid in both notations, with different results. To save time, it
        is not searched for while a numeric column shows only the training notation.
    """

    name: str
    parser: NumberParser | DateParser
    examples: dict[str, _Example] = field(default_factory=dict)
    ambiguous: _Example | None = None
    has_ungrouped_thousands: bool = False
    has_integer_hundreds: bool = False

    @property
    def training_notation(self) -> str:
        parser = self.parser
        return parser.order if isinstance(parser, DateParser) else parser.decimal or "."

    @property
    def is_lenient(self) -> bool:
        """Whether training accepted stray values, which may look like another notation."""
        return isinstance(self.parser, NumberParser) and self.parser.on_invalid == "missing"

    @property
    def observed_notation(self) -> str | None:
        """A notation that some value requires, with priority for that of the training data."""
        if self.training_notation in self.examples:
            return self.training_notation
        return next(iter(self.examples), None)

    @property
    def is_decided(self) -> bool:
        """Whether the rows so far can be parsed without looking at the rest of the file."""
        if self.is_lenient:
            return not self.ambiguous or self.training_notation in self.examples
        return not self.ambiguous or bool(self.examples)

    def add_dates(self, column: pa.Array, table: Table) -> None:
        """Update `examples` and `ambiguous` from a date column of `table`."""
        dates = pc.struct_field(pc.extract_regex(column, _NUMERIC_DATE), "date")
        for text in dates.unique().drop_null().to_pylist():
            parsed = {order: parse_datetime(text, order) for order in ORDER_NAMES}
            valid_orders = [order for order in parsed if parsed[order]]
            if len(valid_orders) == 1 and valid_orders[0] not in self.examples:
                self.examples[valid_orders[0]] = _locate_example(text, dates, table)
            elif len(valid_orders) == 2 and not self.ambiguous and len(set(parsed.values())) == 2:
                self.ambiguous = _locate_example(text, dates, table)

    def add_numbers(self, parser: NumberParser, column: pa.Array, table: Table) -> None:
        """Update `examples`, `ambiguous` and the magnitude flags from a numeric column."""
        for mark in ".,":
            if mark in self.examples or (self.examples and not _may_contain(column, mark)):
                continue
            if text := _find_unambiguous_value(parser, column, mark):
                self.examples[mark] = _locate_example(text, column, table)
        if not self.ambiguous and self.examples.keys() != {self.training_notation}:
            for text in _select_matches(column, _AMBIGUOUS_NUMBER).unique().to_pylist():
                if not isnan(parser.get_unit_factor(parser.parse_both_notations(text)[2])):
                    self.ambiguous = _locate_example(text, column, table)
                    break
        if not self.examples:
            self.has_ungrouped_thousands |= len(_select_matches(column, _UNGROUPED_THOUSANDS)) > 0
            self.has_integer_hundreds |= len(_select_matches(column, _INTEGER_HUNDREDS)) > 0

    def check_consistency(self) -> None:
        """Raise a UserError if the column mixes two notations in a way that affects a value."""
        is_date = isinstance(self.parser, DateParser)
        if len(self.examples) == 2 and (is_date or (self.ambiguous and not self.is_lenient)):
            first, second = (
                f"{_NOTATION_NAMES[notation]} ({example})"
                for notation, example in self.examples.items()
            )
            hint = DAY_ORDER_HINT if is_date else DECIMAL_HINT
            raise UserError(f"Column {self.name!r} mixes {first} and {second}. {hint}")

    def check_magnitude(self, parser: NumberParser, mark: str) -> None:
        """Raise if `mark` would put the ambiguous value about 1,000 times off the training data."""
        if not self.ambiguous:
            return
        max_factor = max((1, *parser.factors))
        if mark in self.ambiguous.text:  # it is parsed as a value below 1,000
            expects_thousands = parser.max_abs >= 1000 * max_factor or (
                self.has_integer_hundreds and mark == "." and not parser.decimal
            )
            is_suspect = expects_thousands and not self.has_ungrouped_thousands
        else:
            is_suspect = 0 < parser.max_abs < 100
        if is_suspect:
            raise UserError(
                f"Column {self.name!r} holds {self.ambiguous}, whose separator could mark decimals "
                f"or thousands. {DECIMAL_HINT}"
            )


class NotationDetector:
    """Inspects a file batch by batch, and adapts a model's parsers to the file's notation.

    Parameters
    ----------
    schema : InputSchema
    decimal : {".", ","} or None
    day_first : bool or None
        The notation that the user passed, or None to detect it.
    """

    def __init__(self, schema: InputSchema, decimal: str | None, day_first: bool | None) -> None:
        if decimal not in (None, ".", ","):
            raise UserError(f"--decimal must be '.' or ',', got {decimal!r}.")
        self._schema, self._decimal = schema, decimal
        self._order = None if day_first is None else DAY_FIRST if day_first else MONTH_FIRST
        self._states: dict[str, _ColumnNotation] = {}

    @property
    def is_decided(self) -> bool:
        return all(state.is_decided for state in self._states.values())

    @property
    def needs_rescan(self) -> bool:
        """Whether a column mixes decimal marks, so that earlier batches must be checked again."""
        return any(
            len(state.examples) == 2 and not state.is_lenient for state in self._states.values()
        )

    def add_batch(self, table: Table) -> None:
        """Inspect the values of `table`. Raise a UserError if a column mixes two notations."""
        for name, _, parser in self._select_parsers(table):
            decimal = table.metadata.decimal_marks.get(name) or self._decimal
            if self._order if isinstance(parser, DateParser) else decimal:
                continue
            state = self._states.setdefault(name, _ColumnNotation(name, parser))
            column = table.columns[name].cast(pa.string())
            if parser.missing_strings:
                column = pc.if_else(
                    pc.is_in(column, pa.array(parser.missing_strings)), None, column
                )
            if isinstance(parser, DateParser):
                state.add_dates(column, table)
            else:
                state.add_numbers(parser, column, table)
            state.check_consistency()

    def adapt_schema(self, table: Table) -> InputSchema:
        """Return the schema that parses `table`. Requires `is_decided`, or the whole file."""
        parsers: list[ColumnParser] = list(self._schema.parsers)
        for name, j, parser in self._select_parsers(table):
            if isinstance(parser, DateParser):
                parsers[j] = replace(parser, order=self._order or self._infer_notation(name))
                continue
            mark = (
                table.metadata.decimal_marks.get(name)
                or self._decimal
                or self._infer_notation(name)
            )
            parsers[j] = number_parser = replace(parser, decimal=mark)
            for k in self._schema.feature_indices[name]:
                if (
                    isinstance(category_parser := parsers[k], CategoryParser)
                    and category_parser.number_parser is not None
                ):
                    parsers[k] = replace(category_parser, number_parser=number_parser)
        if all(new is old for new, old in zip(parsers, self._schema.parsers, strict=True)):
            return self._schema
        return replace(self._schema, parsers=tuple(parsers))

    def format_notes(self) -> list[str]:
        """Name each column whose ambiguous values rest on an assumption or a changed notation."""
        notes = []
        for name, state in self._states.items():
            if not state.ambiguous or not (notation := self._infer_notation(name)):
                continue
            prefix = f"Column {name!r} is parsed with the notation {_NOTATION_NAMES[notation]!r}"
            if state.training_notation and notation != state.training_notation:
                source = state.examples.get(notation, "another column")
                notes.append(f"{prefix}, unlike the training data, because of {source}.")
            elif (
                isinstance(state.parser, DateParser)
                and state.training_notation
                and not state.examples
            ):
                notes.append(f"{prefix}, as in training: no date shows its order. {DAY_ORDER_HINT}")
        return notes

    def _select_parsers(self, table: Table) -> Iterator[tuple[str, int, NumberParser | DateParser]]:
        """Yield the column name, feature index and parser wherever the notation can matter."""
        for name, column in table.columns.items():
            if pa.types.is_string(column.type) or pa.types.is_dictionary(column.type):
                for j in self._schema.feature_indices.get(name, ()):
                    parser = self._schema.parsers[j]
                    if isinstance(parser, NumberParser) or (
                        isinstance(parser, DateParser) and parser.resolution == "all"
                    ):
                        yield name, j, parser

    def _infer_notation(self, name: str) -> str:
        """Choose the notation of the column `name`, by the priorities in the module docstring."""
        state = self._states[name]
        parser = state.parser
        stored_notation = parser.order if isinstance(parser, DateParser) else parser.decimal
        if state.observed_notation or not state.ambiguous:
            return state.observed_notation or stored_notation
        others = [
            other
            for other in self._states.values()
            if other.observed_notation
            and type(other.parser) is type(parser)
            and not other.is_lenient
        ]
        changed = [
            other.observed_notation
            for other in others
            if other.observed_notation != other.training_notation
        ]
        notation = changed[0] if len(set(changed)) == 1 else None
        if isinstance(parser, NumberParser):
            if not changed and any(
                other.observed_notation == state.training_notation for other in others
            ):
                return state.training_notation
            state.check_magnitude(parser, notation or state.training_notation)
        return notation or stored_notation


def _find_unambiguous_value(parser: NumberParser, column: pa.Array, mark: str) -> str | None:
    """Return a value that is a number only if `mark` is the decimal mark."""
    for values in column[:20], column:  # the first values usually suffice
        candidates = _select_matches(values, _SHOWS_MARK[mark])
        is_ambiguous = pc.match_substring_regex(candidates, _AMBIGUOUS_NUMBER)
        for text in candidates.filter(pc.invert(is_ambiguous)).unique().to_pylist():
            with_point, with_comma, unit = parser.parse_both_notations(text)
            with_mark, other = (with_point, with_comma) if mark == "." else (with_comma, with_point)
            if isnan(other) and not isnan(with_mark * parser.get_unit_factor(unit)):
                return text
    return None


def _may_contain(column: pa.Array, character: str) -> bool:
    """Search the column's data buffer, which is much faster than a kernel that visits values."""
    return character.encode() in bytes(column.buffers()[2] or b"")


def _select_matches(column: pa.Array, pattern: str) -> pa.Array:
    return column.filter(pc.match_substring_regex(column, pattern))


def _locate_example(text: str, column: pa.Array, table: Table) -> _Example:
    return _Example(text, int(table.row_numbers[column.index(text).as_py()]))
