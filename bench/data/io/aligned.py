"""Recognition of tables whose fields are separated by spaces, as many UCI files are."""

import re
from statistics import mode

_FIELD = re.compile(r'"[^"]*"|\S+')
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_MIN_ROWS_WITHOUT_NUMBERS = 5


def is_space_separated(head: str) -> bool:
    """Return whether `head` starts a space-separated table, and not CSV or one column of text."""
    lines = head.split("\n")[:100]
    lines = [line for line in lines[:-1] or lines if line.strip() and line[0] not in "#%"]
    if not lines:
        return False
    first, *rest = map(_FIELD.findall, lines)
    width = mode(map(len, rest or [first]))
    rows = [fields for fields in rest or [first] if len(fields) == width]
    if min(width, len(first)) < 2 or len(rows) < 0.9 * len(rest):
        return False
    if any(_has_separator(field) for fields in rows for field in fields):
        return False
    # Tabs separate, unless the columns are also padded with spaces.
    if any("\t" in line.strip() for line in lines) and not all("  " in line for line in lines[1:]):
        return False
    numeric_count = sum(
        2 * sum(bool(_NUMBER.fullmatch(field)) for field in column) > len(column)
        for column in zip(*rows, strict=True)
    )
    if len(first) == width - 1 and first[0].startswith('"'):  # R writes no name for row names
        return True
    if len(first) != width:  # a title
        return 2 * numeric_count > width and not any(map(_has_separator, first))
    if any(map(_has_separator, first)):
        return False
    return numeric_count > 0 or (width > 2 and len(rows) >= _MIN_ROWS_WITHOUT_NUMBERS)


def _has_separator(field: str) -> bool:
    is_quoted = field[0] == field[-1] == '"' and len(field) > 1
    return not is_quoted and not _NUMBER.fullmatch(field) and bool(re.search("[,;|]", field))
