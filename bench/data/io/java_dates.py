"""Dates in the format that an ARFF attribute declares: a pattern of Java's SimpleDateFormat."""

import re
from datetime import datetime

import pyarrow as pa

from bench.utils.errors import UserError

_TOKEN = re.compile(r"'(?P<literal>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*|.")
_DIRECTIVES = {
    "y": "%Y",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "z": "%Z",
    "Z": "%z",
    "X": "%z",
}
_EXACT_DIRECTIVES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}


def convert_to_iso(column: pa.Array, pattern: str, name: str) -> pa.Array:
    """Rewrite the dates of the attribute `name`, which follow `pattern`, in ISO 8601."""
    python_format = _translate_pattern(pattern, name)
    has_date = re.search("%[YymdjbB]", python_format)
    has_time = re.search("%[HIMS]", python_format)
    encoded, iso_texts = column.dictionary_encode(), []
    for text in encoded.dictionary.to_pylist():
        try:
            # The year is prefixed for a pattern without one, so that 29 February is valid.
            prefix = ("", "") if "%y" in python_format.lower() else ("2000 ", "%Y ")
            value = datetime.strptime(prefix[0] + text, prefix[1] + python_format)
        except (ValueError, re.PatternError) as error:
            raise UserError(
                f"The value {text[:60]!r} of the attribute {name!r} does not match its date "
                f"format {pattern!r}. Correct the value or the format."
            ) from error
        part = value if has_date and has_time else value.timetz() if has_time else value.date()
        iso_texts.append(str(part))
    return pa.array(iso_texts, pa.string()).take(encoded.indices)


def _translate_pattern(pattern: str, name: str) -> str:
    """Return the `strptime` format for `pattern`."""
    parts = []
    for token in _TOKEN.finditer(pattern):
        if not (letter := token["letter"]):
            literal = token[0] if token["literal"] is None else token["literal"] or "'"
            parts.append(literal.replace("%", "%%"))
        elif directive := _EXACT_DIRECTIVES.get(token[0]) or _DIRECTIVES.get(letter):
            parts.append(directive)
        else:
            raise UserError(
                f"The date format {pattern!r} of the attribute {name!r} has the unsupported "
                f"field {token[0]!r}. Write the dates as yyyy-MM-dd."
            )
    return "".join(parts)
