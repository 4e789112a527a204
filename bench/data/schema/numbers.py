"""Scanning of a raw column for numbers: the decimal mark, the units, and non-numeric values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.schema import values
from bench.runtime.parsing import NumberParser
from bench.runtime.parsing.numbers import (
    MAX_VALID_ABS,
    MISSING_NUMBER_STRINGS,
    PERCENT_FACTOR,
    normalize_number_notation,
    parse_number_notations,
)
from bench.utils.errors import UserError
from bench.utils.types import Floats, Indices, Mask

_MISSING_STRINGS = pa.array(sorted(MISSING_NUMBER_STRINGS))
_CURRENCIES = tuple("$€£¥")
_SECONDS_BY_SPELLINGS = {
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86_400,
    "wk wks week weeks": 604_800,
    "mo mos month months": 2_629_800,
    "y yr yrs year years": 31_557_600,
}
_SECONDS_BY_UNIT = {
    unit: seconds for units, seconds in _SECONDS_BY_SPELLINGS.items() for unit in units.split()
}
_MULTIPLIERS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9}
_MAX_SQUARABLE = 1e150  # the square of a larger number overflows


@dataclass(frozen=True, eq=False)
class NumberScan:
    """The number and the unit of each value of a column.

    Attributes
    ----------
    magnitudes : ndarray of shape (n_rows,)
        The number without its unit, or NaN.
    is_missing : ndarray of shape (n_rows,)
        Marks nulls and strings such as "NA".
    units : tuple of str
        The units that occur, most frequent first. "" stands for no unit.
    unit_indices : ndarray of shape (n_rows,) or (1,)
        Indices into `units`.
    decimal : str
        The decimal mark if parsing depends on it, and otherwise empty.
    ambiguous_value : str or None
        A value, such as 1,234, whose meaning depends on an unknown decimal mark.
    is_plain : bool
        Whether Arrow cast every value, so that `magnitudes` needs no further parsing.
    """

    magnitudes: Floats
    is_missing: Mask
    units: tuple[str, ...] = ("",)
    unit_indices: Indices = field(default_factory=lambda: np.zeros(1, int))
    decimal: str = ""
    ambiguous_value: str | None = None
    is_plain: bool = False

    @property
    def unit(self) -> str:
        """The most frequent unit."""
        return self.units[0]

    @property
    def values(self) -> Floats:
        """The numbers that are in the most frequent unit, and NaN elsewhere."""
        return np.where(self.unit_indices == 0, self.magnitudes, np.nan)

    @property
    def is_word(self) -> Mask:
        """Marks the values that are neither missing nor a number in the most frequent unit."""
        return np.isnan(self.values) & ~self.is_missing

    @property
    def is_unconvertible(self) -> Mask:
        """Marks words, and numbers whose unit cannot be converted to the most frequent one."""
        if self.infer_unit_factors() is None:
            return self.is_word
        return np.isnan(self.magnitudes) & ~self.is_missing

    @cached_property
    def distinct_numbers(self) -> Floats:
        return np.unique(self.magnitudes[~np.isnan(self.magnitudes)])

    @property
    def are_natural_numbers(self) -> bool:
        """Whether there are numbers, and all are non-negative integers."""
        present = self.magnitudes[~self.is_missing]
        return bool(len(present) and ((present >= 0) & (present == np.floor(present))).all())

    def convert_units(self, parser: NumberParser) -> Floats:
        """Scale `magnitudes` by the unit factors of `parser`, with NaN for an unknown unit."""
        factors = np.array([parser.get_unit_factor(unit) for unit in self.units])
        return self.magnitudes * factors[self.unit_indices]

    def infer_unit_factors(self) -> dict[str, float] | None:
        """Map each unit to the factor that converts it to a common one, or return None.

        Durations and multipliers such as k and M are convertible. A "+", as in "500+", is ignored.
        """
        units = {unit.replace("+", "") for unit in self.units}
        is_unitless = np.array([not unit.strip("+") for unit in self.units])[self.unit_indices]
        are_unitless_zero = not (is_unitless & (np.abs(self.magnitudes) > 0)).any()
        named_units = units - {""}
        currency = next(
            (
                symbol
                for symbol in _CURRENCIES
                if any(unit.startswith(symbol) for unit in named_units)
            ),
            "",
        )
        if len(units) == 1 or (
            len(named_units) == 1 and (are_unitless_zero or named_units == {currency})
        ):
            factors = get_factors(named_units)
        elif (
            are_unitless_zero and {unit.lower() for unit in named_units} <= _SECONDS_BY_UNIT.keys()
        ):
            base_seconds = _SECONDS_BY_UNIT[
                next(unit for unit in self.units if unit.strip("+")).strip("+").lower()
            ]
            factors = {unit: seconds / base_seconds for unit, seconds in _SECONDS_BY_UNIT.items()}
            factors = dict(sorted(factors.items(), key=lambda item: item[1] != 1))
        elif (
            len(named_units) > 1
            and {unit.removeprefix(currency) for unit in named_units} <= _MULTIPLIERS.keys()
        ):
            factors = {
                currency + unit: multiplier
                for unit, multiplier in _MULTIPLIERS.items()
                if currency + unit
            }
        else:
            return None
        return factors | {
            unit: factors.get(unit.replace("+", ""), 1.0) for unit in self.units if "+" in unit
        }


def get_factors(units: Iterable[str]) -> dict[str, float]:
    """Map units that need no conversion to their factors. A percentage is parsed as a fraction."""
    return {unit: PERCENT_FACTOR if unit == "%" else 1.0 for unit in units if unit}


def scan_column(column: pa.Array, decimal: str | None = None) -> NumberScan:
    """Scan `column`. `decimal` is the file's mark, used if the column does not determine one."""
    if (magnitudes := _cast_plain(column, decimal)) is not None:
        is_missing = ~np.isfinite(magnitudes)
        mark = "," if decimal == "," and values.is_text(column) else ""
        return NumberScan(
            np.where(is_missing, np.nan, magnitudes), is_missing, decimal=mark, is_plain=True
        )
    texts, codes = values.factorize(column)
    return _scan_texts(texts, codes, decimal)


def parse_values(column: pa.Array, parser: NumberParser) -> tuple[Floats, Mask]:
    """Apply the runtime's `parser`. Return the values, and a mask of those that it rejects."""
    magnitudes = None if parser.missing_strings else _cast_plain(column, parser.decimal)
    if magnitudes is not None and (parsed := parser.parse_array(magnitudes)) is not None:
        return parsed, np.zeros(len(parsed), bool)
    return values.parse_distinct(column, parser.parse_value)


def compute_max_abs(parsed: Floats) -> float:
    """Return the largest absolute value, or 0 if all values are missing."""
    return float(np.fmax.reduce(np.abs(parsed), initial=0.0))


def _cast_plain(column: pa.Array, decimal: str | None) -> Floats | None:
    """Cast with Arrow, which needs no Python call per value. Return None unless all are plain."""
    return None if _try_cast(column[:50], decimal) is None else _try_cast(column, decimal)


def scan_normalized_notation(
    column: pa.Array, scan: NumberScan, decimal: str | None
) -> NumberScan | None:
    """Scan again with notations such as <0.5 and 41:07 converted to numbers.

    Returns None if the first 20 non-numeric values of `scan` have no such notation.
    """
    words = column.filter(np.isnan(scan.magnitudes) & ~scan.is_missing)[:20]
    if not values.is_text(column) or all(
        normalize_number_notation(text) == text for text in values.to_strings(words)
    ):
        return None
    texts, codes = values.factorize(column)
    normalized = pa.array(map(normalize_number_notation, values.to_strings(texts)), pa.string())
    return _scan_texts(normalized, codes, decimal)


def _try_cast(column: pa.Array, decimal: str | None) -> Floats | None:
    if values.is_categorical(column):
        return None
    if values.is_text(column):
        if decimal == ",":
            if pc.any(pc.match_substring(column, ".")).as_py():
                return None
            column = pc.replace_substring(column, ",", ".")
        if (is_missing := pc.is_in(pc.ascii_lower(column), _MISSING_STRINGS)).true_count:
            column = pc.if_else(is_missing, None, column)
    try:
        return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _scan_texts(texts: pa.Array, codes: Indices, decimal: str | None) -> NumberScan:
    """Scan the distinct `texts` under both decimal marks, and expand the result by `codes`."""
    is_missing = values.expand_to_rows(
        values.to_mask(pc.is_in(pc.utf8_lower(texts), _MISSING_STRINGS)), codes, True
    )
    number_indices = np.flatnonzero(values.match_regex(texts, r"^\PL{0,4}\pN"))
    candidates = values.to_strings(texts.take(number_indices))
    notations = np.array(list(map(parse_number_notations, candidates)), object).reshape(-1, 3)
    if not len(valid := np.flatnonzero(~np.isnan(notations[:, :2].astype(float)).all(axis=1))):
        return NumberScan(np.full(len(codes), np.nan), is_missing)
    (with_point, with_comma), units = (
        notations[valid, :2].T.astype(float),
        notations[valid, 2].astype(str),
    )
    number_indices = number_indices[valid]
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:][number_indices]
    # Positive if more rows are valid only with a decimal comma than only with a decimal point.
    comma_margin = counts @ np.isnan(with_point) - counts @ np.isnan(with_comma)
    mark = "," if comma_margin > 0 else "." if comma_margin < 0 else decimal or "."
    comma_indices = np.flatnonzero(values.match_regex(texts.take(number_indices), ","))
    unit_names, unit_codes = np.unique(units, return_inverse=True)
    unit_order = np.argsort(-np.bincount(unit_codes, counts), kind="stable")
    magnitudes, unit_ranks = np.full(len(texts), np.nan), np.zeros(len(texts), int)
    magnitudes[number_indices] = with_comma if mark == "," else with_point
    unit_ranks[number_indices] = unit_order.argsort()[unit_codes]
    return NumberScan(
        values.expand_to_rows(magnitudes, codes),
        is_missing,
        tuple(unit_names[unit_order].tolist()),
        values.expand_to_rows(unit_ranks, codes, 0),
        mark if mark == "," or len(comma_indices) else "",
        candidates[valid[comma_indices[0]]]
        if len(comma_indices) and not comma_margin and not decimal
        else None,
    )


def find_ambiguous_point(column: pa.Array, scan: NumberScan, min_integer: int) -> str | None:
    """Find a value such as 3.740, if every point in the column could separate thousands.

    The column must also have a value without a point that is at least `min_integer`, such as 160.
    """
    absolute_values = np.nan_to_num(np.abs(scan.magnitudes))
    if (
        scan.decimal
        or not values.is_text(column)
        or not min_integer <= absolute_values.max() < 1000
    ):
        return None
    for sample in column[:200], column:
        has_point = (
            values.to_mask(pc.match_substring(sample, ".")) & ~scan.is_missing[: len(sample)]
        )
        if not values.match_regex(sample.filter(has_point), r"^\D*[1-9]\d{0,2}\.\d{3}\D*$").all():
            return None
    if has_point.any() and absolute_values[~has_point].max(initial=0) >= min_integer:
        return column[int(has_point.argmax())].as_py()
    return None


def compute_overflow_threshold(numbers: Floats) -> float:
    """Compute the absolute value above which `numbers` are placeholders, not measurements."""
    absolute_values = np.abs(numbers)
    if not (absolute_values > MAX_VALID_ABS).any():
        return MAX_VALID_ABS
    median = min(np.median(absolute_values[absolute_values > 0]), _MAX_SQUARABLE)
    return float(np.clip(median * 1e15, MAX_VALID_ABS, _MAX_SQUARABLE))


def infer_decimal_mark(columns: Iterable[pa.Array], user_mark: object = None) -> str | None:
    """Return `user_mark`, or the mark that the first 200 rows favor over 10 to 1, or None."""
    if user_mark not in (None, ".", ","):
        raise UserError(
            f"The decimal mark (dataset.decimal) must be '.' or ',', got {user_mark!r}."
        )
    heads = [column[:200] for column in columns if values.is_text(column)]
    if user_mark or not heads:
        return user_mark
    texts = pa.concat_arrays(heads)
    texts = texts.filter(values.match_regex(texts, r"^[-+\d' ]*[.,][-+\d.,' eE]*$"))
    notations = [
        parse_number_notations(text)[:2]
        for text in values.to_strings(values.sample_evenly(texts, 2000))
    ]
    is_point_valid, is_comma_valid = ~np.isnan(np.array(notations).reshape(-1, 2).T)
    n_point_only, n_comma_only = (
        (is_point_valid & ~is_comma_valid).sum(),
        (is_comma_valid & ~is_point_valid).sum(),
    )
    return (
        "."
        if n_point_only > 10 * n_comma_only
        else ","
        if n_comma_only > 10 * n_point_only
        else None
    )
