"""Date columns: detection, the order of day and month, parsing, and the usable components."""

from math import isnan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.schema import values
from bench.runtime.parsing import DateParser
from bench.runtime.parsing.dates import DAY_FIRST, MONTH_FIRST, parse_datetime
from bench.runtime.parsing.numbers import is_missing_string, parse_number_notations
from bench.utils.types import Floats, Mask

_EXCEL_SERIAL_RANGE = (10_000, 75_000)  # as Excel counts the years 1927 to 2105
_RECENT_SERIAL_RANGE = (36_526, 51_136)  # the years 2000 to 2039
_UNIX_S, _UNIX_MS = (1e9, 2.9e9), (1e12, 2.9e12)  # the years 2001 to 2061
_YYYYMMDD_RANGE = (1900_01_01, 2100_12_31)
_VALID_DAY_RANGE = np.array(["0002", "9999"], "datetime64[D]").astype(int)
_DAY_US = 86_400_000_000


def are_dates(column: pa.Array) -> bool:
    """Whether most distinct values in a sample of the column are dates or times."""
    if not values.is_text(column):
        return False
    sample = values.to_strings(values.sample_evenly(column.drop_null(), 500))
    distinct_values = [text for text in dict.fromkeys(sample) if not is_missing_string(text)]
    if not any(map(_is_date, distinct_values[:12])):  # fast path for other columns
        return False
    return 2 * sum(map(_is_date, distinct_values)) > len(distinct_values)


def is_sentinel_date(days: Floats) -> Mask:
    """Mark the dates in the years 1 and 9999, which databases write for a missing date."""
    return (days < _VALID_DAY_RANGE[0]) | (days >= _VALID_DAY_RANGE[1])


def _is_date(text: str) -> bool:
    with_point, with_comma, _ = parse_number_notations(text)
    if len(text) > 50 or not (isnan(with_point) and isnan(with_comma)):
        return False
    parsed = parse_datetime(text, DAY_FIRST) or parse_datetime(text, MONTH_FIRST)
    return parsed is not None and (parsed.year > 1800 or len(text) >= 10)


def may_be_serials(numbers: Floats) -> bool:
    """Whether all numbers could be Excel serial dates, Unix times, or dates such as 20240131."""
    non_missing = numbers[~np.isnan(numbers)]
    if not len(non_missing):
        return False
    if _YYYYMMDD_RANGE[0] <= non_missing.min() and non_missing.max() <= _YYYYMMDD_RANGE[1]:
        return all(parse_datetime(f"{number:.12g}", "") for number in np.unique(non_missing))
    ranges = _EXCEL_SERIAL_RANGE, _UNIX_S, _UNIX_MS
    return any(low <= non_missing.min() and non_missing.max() <= high for low, high in ranges)


def are_recent_serials(numbers: Floats) -> bool:
    """Whether the numbers vary, and all are in the range of Excel's recent day numbers."""
    minimum, maximum = (ufunc.reduce(numbers, initial=np.nan) for ufunc in (np.fmin, np.fmax))
    return bool(_RECENT_SERIAL_RANGE[0] <= minimum < maximum < _RECENT_SERIAL_RANGE[1])


def infer_day_order(column: pa.Array) -> tuple[str, str | None]:
    """Infer whether the day or the month comes first.

    Returns
    -------
    order : str
        `DAY_FIRST` or `MONTH_FIRST`, by a vote of the dates that are valid in only one order. Empty
        if there is no such date.
    ambiguous_value : str or None
        If `order` is empty, a date whose meaning depends on the order.
    """
    texts, _ = values.factorize(column)
    texts = texts.filter(values.match_regex(texts, r"^\D*\d\d?[-/., ]+\d\d?[-/., ]+\d\d"))
    date_texts = values.to_strings(
        pc.replace_substring_regex(texts, r"[ T,]+\d\d?:.*", "").unique()
    )
    pairs = {
        text: (parse_datetime(text, DAY_FIRST), parse_datetime(text, MONTH_FIRST))
        for text in date_texts
    }
    n_day_first = sum(
        1 for as_day_first, as_month_first in pairs.values() if as_day_first and not as_month_first
    )
    n_month_first = sum(
        1 for as_day_first, as_month_first in pairs.values() if as_month_first and not as_day_first
    )
    if n_day_first or n_month_first:
        return DAY_FIRST if n_day_first > n_month_first else MONTH_FIRST, None
    return "", next(
        (
            text
            for text, (as_day_first, as_month_first) in pairs.items()
            if as_day_first != as_month_first
        ),
        None,
    )


def parse_days(column: pa.Array, parser: DateParser) -> tuple[Floats, Mask]:
    """Return each row's days since 1970, and a mask of the values that `parser` rejects."""
    if parser.resolution == "all" and (days := _cast_iso_days(column)) is not None:
        return np.where(is_sentinel_date(days), np.nan, days), np.zeros(len(days), bool)
    return values.parse_distinct(column, parser.parse_value)


def _cast_iso_days(column: pa.Array) -> Floats | None:
    """Cast ISO timestamps with Arrow, or return None. They seldom repeat, so Python is slow."""
    if not values.is_text(column):
        return None
    try:
        column[:50].cast(pa.timestamp("us"))
        microseconds = column.cast(pa.timestamp("us")).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return microseconds.to_numpy(zero_copy_only=False) / _DAY_US


def select_date_parts(days: Floats, resolution: str) -> tuple[str, ...]:
    """Select the calendar components of `days` that vary and that `resolution` allows.

    Dates that are all on the first of a month have no day or weekday.
    """
    non_missing = days[~np.isnan(days)]
    calendar = np.unique(np.floor(non_missing)).astype(int).astype("datetime64[D]")
    months = calendar.astype("datetime64[M]")
    has_days = resolution == "all" and len(calendar) > 1 and bool((calendar != months).any())
    varies = {
        "trend": len(calendar) > 1,
        "month": resolution == "all" and len(set(months.astype(int) % 12)) > 1,
        "day": has_days,
        "weekday": has_days,
        "hour": len(non_missing) > 0 and np.ptp(non_missing % 1) > 1e-6,
    }
    return tuple(part for part, is_varying in varies.items() if is_varying) or ("trend",)
