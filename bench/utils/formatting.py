"""Formatting of counts, lists and values for messages, reports and CSV files."""

import re
from collections.abc import Iterable
from typing import SupportsIndex

_SIGNED_NUMBER = re.compile(r"[-+]([.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?%?)?")


def format_setting(value: object) -> str:
    """Format a config value as on a command line: 10, not 10.0."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_count(count: SupportsIndex, noun: str, plural: str = "") -> str:
    """Format `count` with `noun`, or with `plural`, which defaults to `noun + "s"`.

    Examples
    --------
    >>> format_count(1, "row"), format_count(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Iterable[object], max_items: int = 10, last_separator: str = ", ") -> str:
    """Join `items` with commas. Beyond `max_items`, give only the number of further items.

    Examples
    --------
    >>> format_list("abc", last_separator=" and ")
    'a, b and c'
    >>> format_list("abcd", max_items=2)
    'a, b and 2 more'
    """
    names = [str(item) for item in items]
    if len(names) > max_items:
        return f"{', '.join(names[:max_items])} and {len(names) - max_items:,} more"
    return last_separator.join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate, but not to -0.5 or +."""
    if not isinstance(value, str) or _SIGNED_NUMBER.fullmatch(value):
        return value
    return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
