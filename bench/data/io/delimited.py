"""CSV, TSV and space-separated text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TextIO

from bench.data.io.aligned import is_space_separated
from bench.data.io.batching import split_items
from bench.data.io.dialect import Dialect, parse_dialect_options, read_sample, sniff_dialect
from bench.data.io.grid import FieldGrid, Row
from bench.data.io.layout import build_table, locate_table
from bench.data.io.limits import check_limit
from bench.data.table import ColumnHints, Table, collect_raw_headers
from bench.runtime.parsing.levels import normalize_text
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

_MAX_FOOTER_ROWS = 100
_MAX_FIELD_CHARACTERS = 2**24
_NO_SEPARATOR = "\x1f"  # the csv module requires a delimiter, so one column gets an unused one


def read_tables(
    text: TextIO, head: str, spec: DatasetSpec, n_rows: int | None, hints: ColumnHints | None
) -> Iterator[Table]:
    """Yield batches of about `n_rows` rows, or one table if `n_rows` is None."""
    dialect = detect_dialect(text, head, spec, hints)
    rows = parse_rows(text, dialect, check_quotes=not spec.legacy_reading)
    if n_rows:
        yield from _read_batches(rows, spec, n_rows, hints)
        return
    grid = FieldGrid.from_rows(rows)
    layout = locate_table(grid, spec, ragged=False)
    table, _ = build_table(grid, layout, ragged=False)
    if layout.header and dialect.separator != " ":
        lines = islice(io.StringIO(head), grid.row_numbers[layout.header[0]] - 1, None)
        raw_names = next(_create_reader(lines, dialect, skipinitialspace=False), ())
        table = replace(
            table, metadata=replace(table.metadata, raw_headers=collect_raw_headers(raw_names))
        )
    yield table


def detect_dialect(
    text: TextIO, head: str, spec: DatasetSpec, hints: ColumnHints | None = None
) -> Dialect:
    """Return the dialect of `text`. Only what `spec` and `hints` leave open is detected."""
    if "\0" in head:
        raise UserError("The file has NUL characters, so it is not plain text. Export it again.")
    options = parse_dialect_options(spec)
    if "separator" not in options:
        first_line = head.lstrip().partition("\n")[0]
        if hints and normalize_text(first_line.strip('"')) in hints.names:
            options["separator"] = ""
        elif is_space_separated(head):
            options["separator"] = " "
    separator = options.get("separator")
    if separator in ("", " ") or (separator and "quote" in options):
        return Dialect(**options)
    dialect = sniff_dialect(read_sample(text), separator, allow_apostrophe=spec.legacy_reading)
    if spec.legacy_reading:
        return Dialect(dialect.separator, dialect.quote or '"')
    return replace(dialect, **options)


def parse_rows(lines: Iterable[str], dialect: Dialect, check_quotes: bool = True) -> Iterator[Row]:
    """Yield the line number and the fields of each row.

    With `check_quotes`, a row with several lines or with a backslash before a quote must be
    validly quoted, since the csv module would otherwise merge rows or garble the field.
    """
    csv.field_size_limit(_MAX_FIELD_CHARACTERS)
    if dialect.separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    if dialect.escape:
        lines = _protect_literal_escapes(lines, dialect)
    row_lines: list[str] = []
    reader = _create_reader(_record_lines(lines, dialect, row_lines), dialect)
    line_number = 1
    try:
        for fields in reader:
            is_multiline = len(row_lines) > 1 or (fields and "\n" in fields[-1])
            if check_quotes and (is_multiline or '\\"' in row_lines[0]):
                next(_create_reader(row_lines, dialect, strict=True))
            yield line_number, fields
            line_number += len(row_lines)
            row_lines.clear()
    except csv.Error as error:
        raise UserError(
            f"Row {line_number} has a quote that is not closed at the end of a field ({error}). "
            "Correct the row, or set dataset.quote=none or dataset.escape=backslash."
        ) from error


def _create_reader(
    lines: Iterable[str], dialect: Dialect, skipinitialspace: bool = True, strict: bool = False
) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=dialect.separator or _NO_SEPARATOR,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape or None,
        skipinitialspace=skipinitialspace,
        strict=strict,
    )


def _protect_literal_escapes(lines: Iterable[str], dialect: Dialect) -> Iterator[str]:
    r"""Double an escape character that escapes nothing, as in `C:\temp` or `\N`, to keep it."""
    escapable = dialect.escape + dialect.quote + dialect.separator + "\n"
    pattern = re.compile(f"{re.escape(dialect.escape)}(.?)", re.DOTALL)

    def protect_escape(match: re.Match[str]) -> str:
        return match[0] if match[1] and match[1] in escapable else dialect.escape + match[0]

    return (pattern.sub(protect_escape, line) for line in lines)


def _record_lines(lines: Iterable[str], dialect: Dialect, recorded: list[str]) -> Iterator[str]:
    """Append each line to `recorded`, and reject an oversized one before it is split."""
    for line in lines:
        if len(line) > _MAX_FIELD_CHARACTERS:
            check_limit("columns", line.count(dialect.separator or _NO_SEPARATOR))
        recorded.append(line)
        yield line


def _read_batches(
    rows: Iterable[Row], spec: DatasetSpec, n_rows: int, hints: ColumnHints | None
) -> Iterator[Table]:
    """Read every batch under the header of the first. Only the last can have a footer."""
    rows = (row for row in rows if any(row[1]))
    chunks = split_items(rows, max(n_rows, 2 * _MAX_FOOTER_ROWS), lambda row: sum(map(len, row[1])))
    header_rows: list[Row] = []
    batch, is_first = next(chunks, []), True
    for next_batch in chain(chunks, [[]]):
        if next_batch:  # the footer can start in this batch
            end = len(batch) - min(_MAX_FOOTER_ROWS, len(batch) // 4)
            batch, next_batch = batch[:end], batch[end:] + next_batch
        grid = FieldGrid.from_rows(header_rows + batch)
        layout = locate_table(
            grid, spec, ragged=False, hints=hints, is_start=is_first, is_end=not next_batch
        )
        yield build_table(grid, layout, ragged=False, keep_sparse_columns=True)[0]
        if is_first:
            header_rows = [row for row in batch if row[0] in grid.row_numbers[list(layout.header)]]
            spec = replace(spec, header=bool(header_rows), header_rows=len(header_rows) or None)
        batch, is_first = next_batch, False
