"""Parsing numbers: decimal marks, thousands separators, units and bounds."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from math import isnan, nan
from typing import Any

import numpy as np

from ..operation import Array, Operation, require
from .errors import AmbiguousDecimalError, AmbiguousValueError, OnInvalid
from .levels import MISSING_STRINGS, to_text

MISSING_NUMBER_STRINGS = frozenset(
    [text.lower() for text in MISSING_STRINGS]
    + ["none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "inf", "-inf", "infinity", "-infinity"]
    + ["#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"]
)
MAX_VALID_ABS = 1e30  # larger values, such as 3.4e38, are sentinels for a missing value

PERCENT_FACTOR = 0.01

_UNSCALED_SYMBOLS = "$€£¥+"
# By decimal mark, the most common notations, which bypass `parse_number_notations`.
_PLAIN_NUMBERS = {
    "": re.compile(r"-?\d+(?:\.\d+)?"),
    ".": re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?"),
    ",": re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?"),
}
_NEGATIVE = re.compile(r"\(([$€£¥]?[\d.,]+)\)|([\d.,]+)-")
_QUANTITY = re.compile(
    r"(-(?=[$€£¥]))?([$€£¥]?) ?([-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(\+?) ?((?:[^\W\d_]|[%°$€£¥])(?:[^\W\d_]|[/%°])*[23]?)?"
)
_POINT_NOTATION, _COMMA_NOTATION = (
    re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{separator}' ]\d{{3}})+)(?:\{mark}\d*)?(?:[eE].*)?")
    for mark, separator in (".,", ",.")
)
_BOUND = re.compile(r"(?:[<>]=?|[≤≥~≈]) ?(?=[-$€£¥.\d])")
_ACCOUNTING = re.compile(r"([$€£¥]) *(?:-|(\()? *([\d.,]+)\)?)")
_LAKHS = re.compile(r"-?\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_ELAPSED = re.compile(r"(?:(\d+):)??(\d+):([0-5]\d)")


@dataclass(frozen=True, eq=False)
class NumberParser(Operation, kind="number_column"):
    """Parses a numeric column. Strings are parsed in the notation of the training data.

    Attributes
    ----------
    decimal : {".", ",", ""}
        The decimal mark that disambiguates a value such as 1,234, or "" if it is unknown.
    units, factors : tuples
        The accepted units, and the multiplier of each. Without `units`, a currency sign is
        accepted, and so is a percentage if `max_abs` is at most 1.
    missing_strings : tuple of str
        Additional strings that denote a missing value in this column.
    max_valid_abs : float
        A larger absolute value is parsed as missing, as an infinity is.
    on_invalid : {"error", "missing"}
        How to handle a word or an unknown unit.
    max_abs : float
        The largest absolute value in the training data, or 0 if it is unknown.
    ignores_units : bool
        Accept any unit with factor 1. Models of format 1 did not store their units.

    Examples
    --------
    >>> NumberParser(decimal=",").parse_value("1.234,5 €")
    1234.5
    """

    decimal: str = ""
    units: tuple[str, ...] = ()
    factors: tuple[float, ...] = ()
    missing_strings: tuple[str, ...] = ()
    max_valid_abs: float = MAX_VALID_ABS
    on_invalid: OnInvalid = "error"
    max_abs: float = 0.0
    ignores_units: bool = False

    def check(self) -> None:
        require(len(self.units) == len(self.factors), "units and factors must have equal lengths")
        if self.decimal not in _PLAIN_NUMBERS:
            raise ValueError(f"decimal must be '.', ',' or '', got {self.decimal!r}")
        if self.on_invalid not in ("error", "missing"):
            raise ValueError(f"on_invalid must be 'error' or 'missing', got {self.on_invalid!r}")

    def parse_value(self, value: object) -> float:
        """Like `parse_strict`, but return NaN for an invalid value if `on_invalid="missing"`."""
        try:
            return self.parse_strict(value)
        except (TypeError, ValueError) as error:
            if self.on_invalid == "error" or isinstance(error, AmbiguousValueError):
                raise
            return nan

    def parse_strict(self, value: Any) -> float:
        """Parse a string or a typed value. Return NaN if it is missing, or raise a ValueError."""
        if type(value) is float or type(value) is int:
            number = value
        elif isinstance(value, str):
            text = value.strip()
            return nan if text in self._missing_string_set else self._parse_text(text)
        elif isinstance(value, timedelta):
            number = value.total_seconds()
        elif isinstance(value, np.timedelta64):
            number = value / np.timedelta64(1, "s")
        else:
            number = float(value) if to_text(value) else nan
        return number if abs(number) <= self._max_unitless else self._reject_unitless(number)

    def parse_array(self, numbers: Array) -> Array | None:
        """Vectorize `parse_strict` for floats. Return None if it would raise for an element."""
        magnitudes = np.abs(numbers)
        is_in_range = magnitudes <= self.max_valid_abs
        limit = self._max_unitless
        if limit < self.max_valid_abs and (is_in_range & (magnitudes > limit)).any():
            return None
        return np.where(is_in_range, numbers, np.nan)

    def get_unit_factor(self, unit: str) -> float:
        """Return the multiplier of `unit`, or NaN if this column does not accept it."""
        if not unit or self.ignores_units:
            return 1.0
        if self.units:
            return self._factors_by_unit.get(unit) or self._factors_by_unit.get(unit.lower(), nan)
        if unit == "%" and 0 < self.max_abs <= 1:
            return PERCENT_FACTOR
        return nan if unit.strip(_UNSCALED_SYMBOLS) else 1.0

    def convert_unit(self, number: float, unit: str) -> float:
        """Multiply by the factor of `unit`. 28% is exactly the float 0.28, as in a workbook."""
        factor = self.get_unit_factor(unit)
        return float(f"{number * factor:.15g}") if factor == PERCENT_FACTOR else number * factor

    def parse_both_notations(self, text: str) -> tuple[float, float, str]:
        """Apply `parse_number_notations`, with `normalize_number_notation` as a fallback.

        The result is NaN for digits that a spreadsheet has wrongly grouped into a huge integer.
        """
        with_point, with_comma, unit = parse_number_notations(text)
        if isnan(with_point) and isnan(with_comma):
            normalized = normalize_number_notation(text)
            return (nan, nan, "") if normalized == text else self.parse_both_notations(normalized)
        if self.max_abs and text.count(self.decimal or ".") > 1:  # as in -24.309.711.123
            number = with_comma if isnan(with_point) else with_point
            if abs(number) > 100 * self.max_abs:
                return nan, nan, ""
        return with_point, with_comma, unit

    def _parse_text(self, text: str) -> float:
        if text.isdecimal():
            number, unit = float(text), ""
        elif _PLAIN_NUMBERS[self.decimal].fullmatch(text):
            digits = text.replace(".", "").replace(",", ".") if self.decimal == "," else text
            number, unit = float(digits.replace(",", "")), ""
        else:
            with_point, with_comma, unit = self.parse_both_notations(text)
            if isnan(with_point) and isnan(with_comma):
                if is_missing_string(text):
                    return nan
                raise ValueError("is not a number")
            if not self.decimal and "," in text and abs(with_point - with_comma) > 0:
                raise AmbiguousDecimalError("has a comma that could mark decimals or thousands")
            uses_comma = isnan(with_point) or (self.decimal == "," and not isnan(with_comma))
            number = with_comma if uses_comma else with_point
        if not unit:
            return number if abs(number) <= self._max_unitless else self._reject_unitless(number)
        if isnan(number := self.convert_unit(number, unit)):
            expected = repr(self.units[0]) if self.units else "no unit"
            raise ValueError(f"has the unit {unit!r}, but the training data had {expected}")
        return number if abs(number) <= self.max_valid_abs else nan

    def _reject_unitless(self, number: float) -> float:
        """Handle a number above `_max_unitless`: return NaN for a sentinel, otherwise raise."""
        if abs(number) <= self.max_valid_abs:
            raise AmbiguousValueError(
                f"has no % sign and is out of range for a fraction in this column of percentages; "
                f"write {number:g}% or {number / 100:g}"
            )
        return nan

    @cached_property
    def _max_unitless(self) -> float:
        """The largest unitless value. Among percentages it is a fraction, so 28 is not 2800%."""
        if self.max_abs and self._factors_by_unit.get("%") == PERCENT_FACTOR:
            return min(10 * self.max_abs, max(1, 2 * self.max_abs))
        return self.max_valid_abs

    @cached_property
    def _factors_by_unit(self) -> dict[str, float]:
        return dict(zip(self.units, self.factors, strict=True))

    @cached_property
    def _missing_string_set(self) -> frozenset[str]:
        return frozenset(self.missing_strings)


def parse_number_notations(text: str) -> tuple[float, float, str]:
    """Parse a number with an optional unit, under both decimal marks.

    Returns
    -------
    with_point, with_comma : float
        The value if the decimal mark is "." and if it is ",", or NaN if `text` is then invalid.
    unit : str
        The currency sign and any suffix.

    Examples
    --------
    >>> parse_number_notations("1,234 kg")
    (1234.0, 1.234, 'kg')
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.endswith((")", "-")) and (negative := _NEGATIVE.fullmatch(text)):
        text = f"-{negative[1] or negative[2]}"
    if not (quantity := _QUANTITY.fullmatch(text)):
        return nan, nan, ""
    minus, currency, digits, plus, unit = quantity.groups("")
    sign, compact_digits = -1 if minus else 1, digits.replace(" ", "").replace("'", "")
    with_point = with_comma = nan
    if _POINT_NOTATION.fullmatch(digits):
        with_point = sign * float(compact_digits.replace(",", ""))
    if _COMMA_NOTATION.fullmatch(digits):
        with_comma = sign * float(compact_digits.replace(".", "").replace(",", "."))
    return with_point, with_comma, currency + plus + unit


def normalize_number_notation(text: str) -> str:
    """Rewrite a bound, an accounting amount, Indian digit grouping or a duration as a number.

    Examples
    --------
    >>> [normalize_number_notation(text) for text in ("<0.5", "$ (12)", "1,23,456", "41:07")]
    ['0.5', '-$12', '123456', '2467 s']
    """
    if bound := _BOUND.match(text):
        return text[bound.end() :]
    if amount := _ACCOUNTING.fullmatch(text):
        return f"{'-' if amount[2] else ''}{amount[1]}{amount[3] or 0}"
    if _LAKHS.fullmatch(text):
        return text.replace(",", "")
    if elapsed := _ELAPSED.fullmatch(text):
        hours, minutes, seconds = map(int, elapsed.groups("0"))
        return f"{3600 * hours + 60 * minutes + seconds} s"
    return text


def is_missing_string(text: str) -> bool:
    """Return whether `text` denotes a missing value in a numeric or date column."""
    return text.lower() in MISSING_NUMBER_STRINGS
