"""JSON and JSON Lines, with one object for each row."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TextIO

import numpy as np
import pandas as pd

from bench.data.io.batching import split_items
from bench.data.io.limits import check_limit
from bench.data.schema.values import is_text
from bench.data.table import Table, convert_to_table
from bench.utils.errors import UserError
from bench.utils.formatting import format_list

type JsonValue = dict[str, JsonValue] | list[JsonValue] | str | float | bool | None
type Record = dict[str, JsonValue]
type NumberedRecord = tuple[int, Record]

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*(\[\s*["\d-]|\]\s*$)')
_COMMENT_LINE = re.compile(r"^(//|#|```).*", re.MULTILINE)  # or a Markdown fence
_EXPECTED_SHAPE = 'Save an array with one object for each row, as in [{"x": 1, "class": "a"}].'


def is_json(head: str) -> bool:
    """Return whether `head` starts a JSON object, or an array of objects or arrays."""
    return bool(_JSON_START.match(_COMMENT_LINE.sub("", head)))


def read_tables(text: TextIO, n_rows: int | None) -> Iterator[Table]:
    """Yield batches of about `n_rows` rows, or one table if `n_rows` is None.

    The keys of nested objects become columns named `outer.inner`. A key that an object lacks is
    a missing value.
    """
    records: Iterable[NumberedRecord]
    try:
        if not _is_json_lines(text):
            records = list(enumerate(map(_flatten_record, _load_records(text)), 1))
            names = _collect_names(records)
        elif n_rows is None:
            records = list(_parse_lines(text))
            names = _collect_names(records)
        else:  # a first pass gives every batch the same columns
            names = _collect_names(_parse_lines(text))
            records = _parse_lines(text)
        for batch in split_items(records, n_rows, _measure_record):
            yield _build_table(batch, names)
    except RecursionError as error:
        raise UserError(f"The JSON is nested too deeply. {_EXPECTED_SHAPE}") from error


def _is_json_lines(text: TextIO) -> bool:
    """Return whether the first line is a whole object, and another line follows."""
    lines = filter(_has_content, iter(lambda: text.readline(2**24), ""))
    first_line, second_line = next(lines, "").strip(), next(lines, "").strip()
    text.seek(0)
    return first_line.startswith("{") and first_line.endswith("}") and second_line.startswith("{")


def _has_content(line: str) -> bool:
    return not line.isspace() and not _COMMENT_LINE.match(line)


def _parse_json(source: str, first_line_number: int = 1) -> JsonValue:
    try:
        return json.loads(source, strict=False)
    except ValueError as error:
        line_number = first_line_number + getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", error)
        raise UserError(f"Line {line_number} is not valid JSON: {reason}.") from error


def _parse_lines(text: TextIO) -> Iterator[NumberedRecord]:
    text.seek(0)
    for line_number, line in enumerate(text, 1):
        if _has_content(line):
            if not isinstance(record := _parse_json(line.strip(), line_number), dict):
                raise UserError(f"Line {line_number} is not a JSON object, as the first line is.")
            yield line_number, _flatten_record(record)


def _load_records(text: TextIO) -> list[Record]:
    blocks, size = [], 0
    while block := text.read(2**22):
        check_limit("bytes", size := size + len(block), "Expanded, the file")
        blocks.append(block)
    source = "".join(blocks)
    blocks.clear()
    document = _parse_json(_COMMENT_LINE.sub("", source))
    items = _extract_items(document) if isinstance(document, dict) else document
    if not isinstance(items, list) or not items:
        raise UserError(f"The file has no rows. {_EXPECTED_SHAPE}")
    records = [item for item in items if isinstance(item, dict)]
    if len(records) < len(items):
        index = next(index for index, item in enumerate(items) if not isinstance(item, dict))
        raise UserError(f"Element {index + 1} of its array is not an object. {_EXPECTED_SHAPE}")
    return records


def _extract_items(document: Record) -> list[JsonValue]:
    """Return the rows of a top-level object: a wrapped array, or a layout that pandas writes."""
    columns, data = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(data, list):  # orient="split"
        rows = [row for row in data if isinstance(row, list) and len(row) == len(columns)]
        if len(rows) == len(data):
            return [dict(zip(map(str, columns), row, strict=True)) for row in rows]
    arrays = dict(_find_record_arrays(document))
    if len(arrays) > 1:
        raise UserError(
            f"The file has several arrays of objects: {format_list(arrays)}. Save only one."
        )
    if arrays:
        return arrays.popitem()[1]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:  # a list for each column
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    objects = {key: value for key, value in document.items() if isinstance(value, dict)}
    if len(objects) < len(document):
        return [document]
    inner_keys = dict.fromkeys(key for value in objects.values() for key in value)
    if all(map(str.isdecimal, inner_keys)):  # orient="columns"
        check_limit("values", len(inner_keys) * len(objects))
        return [{name: value.get(key) for name, value in objects.items()} for key in inner_keys]
    return list(objects.values())  # orient="index"


def _find_record_arrays(document: Record) -> Iterator[tuple[str, list[JsonValue]]]:
    """Yield the arrays of objects at the shallowest level that has any."""
    level = list(document.items())
    while level:
        arrays = [
            (path, value)
            for path, value in level
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if arrays:
            yield from arrays
            return
        level = [
            (f"{path}.{key}", child)
            for path, value in level
            if isinstance(value, dict)
            for key, child in value.items()
        ]


def _flatten_record(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flatten_record(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _collect_names(records: Iterable[NumberedRecord]) -> list[str]:
    names = list(dict.fromkeys(name for _, record in records for name in record))
    check_limit("columns", len(names))
    return names


def _measure_record(numbered_record: NumberedRecord) -> int:
    return sum(len(value) if type(value) is str else 8 for value in numbered_record[1].values())


def _build_table(batch: list[NumberedRecord], names: list[str]) -> Table:
    check_limit("values", len(batch) * len(names))
    columns = {name: [record.get(name) for _, record in batch] for name in names}
    table = convert_to_table(pd.DataFrame(columns, dtype=object))
    # Numbers beside strings have become text, with a point whatever the other columns have.
    decimals = {
        name: "."
        for (name, array), values in zip(table.columns.items(), columns.values(), strict=True)
        if is_text(array) and float in map(type, values)
    }
    rows = np.array([number for number, _ in batch])
    return replace(
        table, row_numbers=rows, metadata=replace(table.metadata, decimal_marks=decimals)
    )
