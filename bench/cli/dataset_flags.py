"""The flags that describe a data file. Each stands for the `dataset` key of the same name."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager

from bench.utils.errors import UserError

_SINGLE_COLUMN_FLAGS = {
    "target": "needed unless it is evident",
    "group": "rows with one value stay in one fold; none looks for no groups",
    "split": "says train or test",
    "time": "validate forward along it; row follows the file's order; none shuffles",
    "baseline": "the predictions of the system in use",
}
_MULTI_COLUMN_FLAGS = {
    "drop": "columns to leave out",
    "keep": "columns that screening would drop",
    "categorical": "columns of names",
    "numeric": "columns of numbers, in which a word is a missing value",
    "text": "columns of free text",
    "dates": "columns of dates",
}
_FORMAT_KEYS = (
    "sheet",
    "header",
    "header_rows",
    "separator",
    "quote",
    "escape",
    "decimal",
    "encoding",
)
_PLAIN_KEYS = (*_SINGLE_COLUMN_FLAGS, *_MULTI_COLUMN_FLAGS, *_FORMAT_KEYS, "day_first")
_KEY_PATTERN = re.compile(
    rf"(?<![\w/.-])(?P<quote>[\"']?)dataset\.(?P<key>{'|'.join(_PLAIN_KEYS)}|ordinal)\b"
    r"(?:=(?P<value>\[[^]]*\]|\{[^}]*\}|'[^']*'|[\w-]+|\.))?(?P=quote)"
    r"(?P<alternative> or false)?"
)


def add_dataset_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the roles and types of columns, and those for the file's format."""
    add = parser.add_argument_group("the roles and kinds of columns").add_argument
    for name, help_text in _SINGLE_COLUMN_FLAGS.items():
        add(f"--{name}", metavar="COLUMN", help=help_text)
    for name, help_text in _MULTI_COLUMN_FLAGS.items():
        add(f"--{name}", nargs="+", action="extend", metavar="COLUMN", help=help_text)
    add("--ordinal", nargs="+", action="append", metavar=("COLUMN", "LEVEL"), help="lowest first")
    add("--day-first", action=argparse.BooleanOptionalAction, help="for dates such as 01/02/2024")
    add_format_flags(parser)


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that override the detected format of a file."""
    add = parser.add_argument_group("how the file is written (found out unless given)").add_argument
    add("--sheet")
    add("--header", action=argparse.BooleanOptionalAction)
    add("--header-rows", type=int, metavar="COUNT", help="rows that the header spans")
    add("--separator", metavar="CHARACTER", help="or tab, space, none")
    add("--quote", metavar="CHARACTER", help="or double, single, none")
    add("--escape", metavar="CHARACTER", help="or backslash, none")
    add("--decimal", metavar="MARK")
    add("--encoding")


def get_read_options(options: argparse.Namespace) -> dict[str, object]:
    """Get the dataset flags that were passed, as keys of `DatasetSpec`."""
    read_options = {
        key: value for key in _PLAIN_KEYS if (value := getattr(options, key, None)) is not None
    }
    if ordinal_flags := getattr(options, "ordinal", None):
        read_options["ordinal"] = {column: levels for column, *levels in ordinal_flags}
        if not all(read_options["ordinal"].values()):
            raise UserError("--ordinal takes a column and then its levels: --ordinal size S M L")
    return read_options


@contextmanager
def translate_keys_to_flags() -> Iterator[None]:
    """Apply `format_flags` to the message of a `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(format_flags(str(error))) from error


def format_flags(message: str) -> str:
    """Rewrite the `dataset` keys in `message` as flags: `dataset.drop=[a,b]` is `--drop a b`."""

    def format_flag(match: re.Match[str]) -> str:
        name, value = match["key"].replace("_", "-"), match["value"] or ""
        if match["key"] in ("header", "day_first") and value in ("true", "false"):
            if match["alternative"]:
                return f"--{name} or --no-{name}"
            return f"--{name}" if value == "true" else f"--no-{name}"
        if value.startswith(("[", "{")):
            value = " ".join(re.findall(r"'[^']*'|[^][{},:\s]+", value))
        return f"--{name} {value}".rstrip() + (match["alternative"] or "")

    return _KEY_PATTERN.sub(format_flag, message)
