"""Detection of the separator, quote and escape character of delimited text, by DuckDB."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from bench.spec import DatasetSpec
from bench.utils.errors import UserError

_NAMED_CHARACTERS = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "double": '"',
    "single": "'",
    "backslash": "\\",
    "none": "",
}
_SEPARATORS = ",;\t|"  # DuckDB's candidates
_QUOTED_TEXT = re.compile(r'"[^"]*"')
# Captures a row's first 300 fields. DuckDB's time and memory grow with the column count.
_WIDE_ROW = re.compile(
    r'^((?:(?:"[^"]*"|[^,;\t|\n])*+[,;\t|]){300})(?:"[^"]*"|[^\n])*+', re.MULTILINE
)
_SAMPLE_CHARACTERS = 2**16
_MAX_LINE_CHARACTERS = 2**19
_MAX_PREAMBLE_LINES = 30
_NO_CHARACTER = "(empty)"  # in DuckDB's result


@dataclass(frozen=True)
class Dialect:
    """How delimited text is split into fields.

    Attributes
    ----------
    separator
        A space stands for any run of spaces and tabs. Empty if there is one column.
    quote
        Empty if no field is quoted.
    escape
        Empty if a quote inside a quoted field is doubled, as in RFC 4180.
    """

    separator: str = ","
    quote: str = '"'
    escape: str = ""


def parse_dialect_options(spec: DatasetSpec) -> dict[str, str]:
    """Return the fields of `Dialect` that `spec` sets."""
    options = {}
    for key, examples in (
        ("separator", "tab, space or none"),
        ("quote", "double, single or none"),
        ("escape", "backslash or none"),
    ):
        if (value := getattr(spec, key)) is None:
            continue
        options[key] = _NAMED_CHARACTERS.get(str(value), str(value))
        if len(options[key]) > 1 or options[key] in ("\n", "\r"):
            raise UserError(f"dataset.{key} must be one character, {examples}, got {value!r}.")
    if len(set(characters := list(filter(None, options.values())))) < len(characters):
        raise UserError("dataset.separator, dataset.quote and dataset.escape must all differ.")
    return options


def sniff_dialect(sample: str, separator: str | None, allow_apostrophe: bool = False) -> Dialect:
    """Detect the dialect of `sample`.

    Parameters
    ----------
    sample
        Complete rows, of which the first has the table's column count.
    separator
        The separator, if it is known.
    allow_apostrophe
        Whether `'` is a candidate for the quote. RFC 4180 makes it an ordinary character.
    """
    import duckdb

    # sniff_csv takes no list of candidates, so an excluded character is masked in the sample.
    sample = sample if allow_apostrophe else sample.replace("'", "_")
    arguments = {"delim": separator} if separator else {}
    query = (
        "SELECT Delimiter, Quote, Escape FROM sniff_csv($path, all_varchar = true, comment = '', "
        f"ignore_errors = true{', delim = $delim' if separator else ''})"
    )
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory() as directory,
        duckdb.connect(config={"threads": 1, **offline}) as connection,
    ):
        (path := Path(directory, "sample.csv")).write_bytes(sample.encode())
        try:
            (result,) = connection.execute(query, {"path": str(path), **arguments}).fetchall()
        except duckdb.Error as error:
            raise UserError(
                "Cannot detect how its fields are separated and quoted. "
                "Set dataset.separator and dataset.quote."
            ) from error
    separator, quote, escape = ("" if value == _NO_CHARACTER else value for value in result)
    # No quote means only that the sample needs none. Of the formats, TSV alone can lack quoting.
    quote = quote or ("" if separator == "\t" else '"')
    return Dialect(separator, quote, "" if escape == quote else escape)


def read_sample(text: TextIO) -> str:
    """Read the first rows of the table and the first rows with a quote, and rewind `text`."""
    sample = _remove_preamble(_read_lines(text))
    while '"' not in sample and (block := _read_lines(text)):
        if (index := block.find('"')) >= 0:
            sample += block[block.rfind("\n", 0, index) + 1 :]
    # An odd count of quotes can mean that the sample ends inside a multi-line field.
    if sample.count('"') % 2:
        rest = text.read(_MAX_LINE_CHARACTERS)
        lines = (sample + rest).split("\n")
        is_balanced = np.cumsum([line.count('"') for line in lines]) % 2 == 0
        start = sample.count("\n")
        if len(ends := np.flatnonzero(is_balanced[start : -1 if text.read(1) else None])):
            sample = "\n".join(lines[: start + ends[0] + 1])
    text.seek(0)
    return _WIDE_ROW.sub(r"\1", sample) if _WIDE_ROW.match(sample) else sample


def _read_lines(text: TextIO) -> str:
    return text.read(_SAMPLE_CHARACTERS) + text.readline(_MAX_LINE_CHARACTERS)


def _remove_preamble(sample: str) -> str:
    """Remove the titles and comments above the table: lines with fewer separators than a row."""
    lines = [line for line in _QUOTED_TEXT.sub("x", sample).split("\n")[:200] if line.strip()]
    if not lines:
        return sample
    counts = np.array([[line.count(separator) for separator in _SEPARATORS] for line in lines])
    row_counts = np.quantile(counts, 1 / 3, axis=0, method="higher")
    is_row = ((counts >= row_counts) & (row_counts > 0)).any(axis=1)
    preamble_length = int(is_row[:_MAX_PREAMBLE_LINES].argmax())
    preamble = re.match(rf'(?:\s*(?:"[^"]*"|[^\n])++\n){{{preamble_length}}}\n*', sample)
    return sample[preamble.end() :] if preamble else sample
