"""Parsing dates and times of day."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from math import nan

import numpy as np

from ..operation import Array, Operation, require
from .errors import AmbiguousDateError
from .levels import to_text
from .numbers import is_missing_string

DAY_FIRST, MONTH_FIRST = "%d %m", "%m %d"
ORDER_NAMES = {DAY_FIRST: "day-first", MONTH_FIRST: "month-first"}

_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
# Databases write a date in the year 1 or 9999 for a missing value.
_MIN_YEAR, _MAX_YEAR = 2, 9998
_EXCEL_EPOCH = datetime(1899, 12, 30)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[-+:.\dZ]+)?")
_EXCEL_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_UNIX = re.compile(r"[12]\d{9}(\d{3})?(\.\d+)?|[12](\.\d+)?e\+12")  # seconds or milliseconds
_TIME_SUFFIX = re.compile(r"(?i)(?:^|[ T,_-]+|(?<=\D\d{4}):)(\d\d?:\d\d.*)")
_COLONLESS_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[-_ T](\d\d)([-.])(\d\d)\3(\d\d(?:\.\d+)?)")
_TIME = re.compile(r"(?i)(\d\d?)(:[\d:.,]+) ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|GMT)?([-+][\d:]+)?")
_IGNORED_PARTS = re.compile(
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[-/.,年月日]"
)
_MONTH_NAME = re.compile(r"(?i)\b([a-z]{3})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b")
# strptime formats by layout. Y is a 4-digit field, n a shorter one, b a month name, {} the order.
_FORMATS = {
    "Ynn": "%Y %m %d",
    "Ybn": "%Y %b %d",
    "nbY": "%d %b %Y",
    "nbn": "%d %b %y",
    "bnY": "%b %d %Y",
    "Yn": "%Y %m",
    "nY": "%m %Y",
    "bY": "%b %Y",
    "nnY": "{} %Y",
    "nnn": "{} %y",
}


@dataclass(frozen=True, eq=False)
class DateParser(Operation, kind="date_column"):
    """Parses a date column to fractional days since 1970-01-01. An offset is converted to UTC.

    Attributes
    ----------
    order : str
        `DAY_FIRST` or `MONTH_FIRST`, or "" if no training value determined the order.
    resolution : {"all", "year", "time"}
        What is retained. "year" is the year and the time of day, for a training column in which
        days and months were ambiguous. "time" is only the time of day.
    missing_strings : tuple of str
        Additional strings that denote a missing value in this column.
    """

    order: str = ""
    resolution: str = "all"
    missing_strings: tuple[str, ...] = ()

    def check(self) -> None:
        order, resolution = self.order, self.resolution
        require(order in ("", DAY_FIRST, MONTH_FIRST), f"unknown DateParser.order {order!r}")
        is_supported = resolution in ("all", "year", "time")
        require(is_supported, f"unknown DateParser.resolution {resolution!r}")

    def parse_value(self, value: object) -> float:
        """Parse a string or a typed value. Return NaN if it is missing, or raise a ValueError."""
        text = to_text(value).strip()
        if is_missing_string(text) or text in self.missing_strings:
            return nan
        parsed = parse_datetime(text, self.order or DAY_FIRST)
        if not self.order:
            month_first = parse_datetime(text, MONTH_FIRST)
            if parsed and month_first and parsed != month_first and self.resolution == "all":
                raise AmbiguousDateError(
                    "could have its day or its month first; write it as 2024-01-31"
                )
            parsed = parsed or month_first
        if parsed is None:
            order = f" in {ORDER_NAMES[self.order]} order" if self.order else ""
            raise ValueError(f"is not a date{order}; write it as 2024-01-31")
        return self.to_days(parsed) if _MIN_YEAR <= parsed.year <= _MAX_YEAR else nan

    def parse_array(self, timestamps: Array) -> Array | None:
        """Vectorize `parse_value` for a datetime64 array. Return None unless `resolution="all"`."""
        if self.resolution != "all":
            return None
        years = timestamps.astype("M8[Y]").view(np.int64) + _EPOCH.year
        days = timestamps.astype("M8[us]").view(np.int64) / (_DAY // _DAY.resolution)
        return np.where((years >= _MIN_YEAR) & (years <= _MAX_YEAR), days, np.nan)

    def to_days(self, timestamp: datetime) -> float:
        """Convert a naive datetime to days since 1970-01-01, at this parser's `resolution`."""
        if self.resolution != "all":
            timestamp = timestamp.replace(
                timestamp.year if self.resolution == "year" else _EPOCH.year, 1, 1
            )
        return (timestamp - _EPOCH) / _DAY

    def format_days(self, days: float) -> str:
        """Format a result of `to_days` as an ISO date or time."""
        timestamp = _EPOCH + timedelta(seconds=round(days * 86_400, 3))
        return str(timestamp.time() if self.resolution == "time" else timestamp).removesuffix(
            " 00:00:00"
        )


def parse_datetime(text: str, order: str) -> datetime | None:
    """Parse an ISO date, an Excel serial number, a Unix time, or a date in a common layout.

    Parameters
    ----------
    text : str
    order : str
        `DAY_FIRST` or `MONTH_FIRST`, for a date such as 01/02/2024.

    Returns
    -------
    datetime or None
        A naive datetime, in UTC if `text` has an offset, and on 1970-01-01 if it has no date.
        None if `text` is not valid in this order.

    Examples
    --------
    >>> parse_datetime("01/02/2024 3:30 pm", DAY_FIRST)
    datetime.datetime(2024, 2, 1, 15, 30)
    """
    try:
        if _ISO.fullmatch(text):
            timestamp = datetime.fromisoformat(text)
        elif _EXCEL_SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86_400)
            timestamp = _EXCEL_EPOCH + timedelta(seconds=seconds)
        elif _UNIX.fullmatch(text):
            timestamp = _EPOCH + timedelta(
                seconds=float(text) / (1000 if float(text) >= 1e12 else 1)
            )
        elif time_suffix := _TIME_SUFFIX.search(text):
            day = _parse_date(text[: time_suffix.start()], order) if time_suffix.start() else _EPOCH
            timestamp = datetime.combine(day, _parse_time(time_suffix[1]))
        elif colonless := _COLONLESS_TIME.fullmatch(text):
            timestamp = datetime.fromisoformat(colonless.expand(r"\1 \2:\4:\5"))
        else:
            timestamp = _parse_date(text, order)
        return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
    except ValueError, OverflowError:
        return None


@lru_cache(2**14)
def _parse_date(text: str, order: str) -> datetime:
    if len(text) == 8 and text.isdecimal():
        return datetime.fromisoformat(text)
    fields = _MONTH_NAME.sub(r"\1", _IGNORED_PARTS.sub(" ", text)).split()
    layout = "".join(
        "b" if field.isalpha() else "Y" if len(field) == 4 else "n" for field in fields
    )
    if layout not in _FORMATS:
        raise ValueError(text)
    return datetime.strptime(" ".join(fields), _FORMATS[layout].format(order))


@lru_cache(2**17)
def _parse_time(text: str) -> time:
    if not (match := _TIME.fullmatch(text)):
        raise ValueError(text)
    hour, minutes_and_seconds, meridiem, offset = match.groups("")
    if meridiem:
        hour = str(int(hour) % 12 + (12 if meridiem in "pP" else 0))
    return time.fromisoformat(f"{hour:0>2}{minutes_and_seconds}{offset}")
