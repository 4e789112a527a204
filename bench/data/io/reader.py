"""Reading of a file by the reader of its format, which is detected from the content alone."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import pyarrow as pa

from bench.data.io import arff, delimited, json_records, libsvm, parquet, workbook
from bench.data.io.batching import split_table
from bench.data.io.encoding import detect_encoding, is_unicode
from bench.data.io.limits import check_limit
from bench.data.table import ColumnHints, Table
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[..., Any]] = {
    (b"\x1f\x8b",): gzip.open,
    # "BZh" alone can start a column name, so the level and the block signature are included.
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
}
# In Parquet, the signature is followed by a page header, or by the footer if there are no rows.
_PARQUET_SIGNATURE = b"PAR1\x15"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_IO_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_BLOCK_BYTES = 2**22
_HEAD_CHARACTERS = 2**18


def read_table(path: Path, spec: DatasetSpec) -> Table:
    """Read a whole file.

    Parameters
    ----------
    path
        A file of any supported format, optionally compressed.
    spec
        Its `sheet`, `header`, `header_rows`, `separator`, `quote`, `escape`, `decimal` and
        `encoding` replace what is detected.

    Raises
    ------
    UserError
        If the file is missing, damaged, ambiguous or over a limit.
    """
    with _open_file(path, spec) as stream:
        (table,) = _read_tables(stream, spec, None, None)
        return table


def read_batches(
    path: Path, spec: DatasetSpec, n_rows: int, hints: ColumnHints | None = None
) -> Iterator[Table]:
    """Read a file in batches of about `n_rows` rows and `MAX_BATCH_BYTES` bytes at most.

    Delimited text and JSON Lines are streamed, and may have any length.

    Parameters
    ----------
    path, spec
        As for `read_table`.
    n_rows
        The approximate maximum row count of a batch.
    hints
        The columns that a model expects. They tell data from titles and totals in a short file.
    """
    with _open_file(path, spec) as stream:
        yield from _read_tables(stream, spec, n_rows, hints)


def read_rows(path: Path) -> list[list[str]]:
    """Read the non-empty rows of a small delimited file, with no header or footer detection."""
    spec = DatasetSpec()
    with _open_file(path, spec) as stream:
        _check_size(stream, is_text=True)
        with _decode_stream(stream, detect_encoding(stream)) as (text, head):
            rows = delimited.parse_rows(text, delimited.detect_dialect(text, head, spec))
            stripped_rows = ([field.strip() for field in fields] for _, fields in rows)
            return [fields for fields in stripped_rows if any(fields)]


@contextmanager
def _open_file(path: Path, spec: DatasetSpec) -> Iterator[BinaryIO]:
    """Open and decompress `path`, and add its name to every error."""
    if not path.is_file():
        problem = "is a directory, not a file" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {problem}. Paths start from {Path.cwd()}.")
    _check_header_options(spec)
    try:
        with path.open("rb") as file:
            signature = file.read(16)
        openers = (opener for key, opener in _DECOMPRESSORS.items() if signature.startswith(key))
        with next(openers, open)(path, "rb") as stream:
            yield stream
    except _IO_ERRORS as error:
        raise UserError(f"{path.name} is damaged or unreadable: {error}") from error
    except MemoryError as error:
        raise UserError(f"{path.name} does not fit in memory. Save a sample of it.") from error
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from error


def _check_header_options(spec: DatasetSpec) -> None:
    if spec.header not in (None, True, False):
        raise UserError(
            f"dataset.header must be true or false, got {spec.header!r}. "
            "For several header rows, set dataset.header_rows."
        )
    if spec.header_rows is None:
        return
    if type(spec.header_rows) is not int or spec.header_rows < 1:
        raise UserError(f"dataset.header_rows must be an integer >= 1, got {spec.header_rows!r}.")
    if spec.header is False:
        raise UserError("dataset.header_rows contradicts dataset.header=false. Remove one of them.")


def _check_size(stream: BinaryIO, is_text: bool) -> None:
    """Check the limits block by block, so that an oversized file takes no memory."""
    line_feed_count = carriage_return_count = 0
    while block := stream.read(_BLOCK_BYTES):
        check_limit("bytes", stream.tell(), "Expanded, the file")
        if is_text:
            line_feed_count += block.count(b"\n")
            carriage_return_count += block.count(b"\r")
            check_limit("rows", max(line_feed_count, carriage_return_count), "The file")
    stream.seek(0)


def _read_tables(
    stream: BinaryIO, spec: DatasetSpec, n_rows: int | None, hints: ColumnHints | None
) -> Iterator[Table]:
    """Yield batches, or exactly one table if `n_rows` is None."""
    signature = stream.read(8)
    stream.seek(0)
    is_text = not signature.startswith((_PARQUET_SIGNATURE, *_WORKBOOK_SIGNATURES))
    if n_rows is None or not is_text:
        _check_size(stream, is_text)
    if is_text:
        yield from _read_text_tables(stream, spec, n_rows, hints)
    elif signature.startswith(_PARQUET_SIGNATURE):
        yield from parquet.read_tables(stream.read(), n_rows, spec.legacy_reading)
    else:
        yield from split_table(workbook.read_table(stream.read(), spec, hints), n_rows)


def _read_text_tables(
    stream: BinaryIO, spec: DatasetSpec, n_rows: int | None, hints: ColumnHints | None
) -> Iterator[Table]:
    encoding = str(spec.encoding or detect_encoding(stream, spec.legacy_reading))
    notes = []
    if not spec.encoding and not is_unicode(encoding):
        notes.append(f"Read as {encoding}. If names look garbled, set dataset.encoding.")
    # An older model needs the values that it was trained on, but not the old splitting into rows.
    layout_spec = replace(spec, legacy_reading=False) if n_rows else spec
    with _decode_stream(stream, encoding) as (text, head):
        if arff.is_arff(head):
            tables = split_table(arff.read_table(text, spec.legacy_reading), n_rows)
        elif json_records.is_json(head) and not layout_spec.legacy_reading:
            tables = json_records.read_tables(text, n_rows)
        elif libsvm.is_libsvm(head):
            tables = split_table(libsvm.read_table(text), n_rows)
        else:
            tables = delimited.read_tables(text, head, layout_spec, n_rows, hints)
        for table in tables:
            yield replace(table, notes=(*table.notes, *notes))


@contextmanager
def _decode_stream(stream: BinaryIO, encoding: str) -> Iterator[tuple[TextIO, str]]:
    """Yield the decoded stream and its first characters."""
    try:
        # utf-8-sig also reads UTF-8 that has no byte order mark.
        is_utf8 = encoding.lower() in ("utf-8", "utf8", "utf_8")
        text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
    except LookupError as error:
        raise UserError(f"dataset.encoding={encoding} is not a known text encoding.") from error
    try:
        head = text.read(_HEAD_CHARACTERS)
        text.seek(0)
        if not head.strip():
            raise UserError("The file is empty.")
        yield text, head
    except UnicodeError as error:
        raise UserError(
            f"The file is not {encoding} text ({error}). Set dataset.encoding."
        ) from error
