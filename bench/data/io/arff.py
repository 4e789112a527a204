"""ARFF, dense and sparse, and KEEL's dialect of it.

SciPy's reader has no strings or sparse rows, and no library reads KEEL or rows that are
separated by spaces, which Weka accepts.
"""

import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bench.data.drop_reasons import DropReason
from bench.data.io.grid import FieldGrid, Row
from bench.data.io.java_dates import convert_to_iso
from bench.data.io.limits import check_limit
from bench.data.table import SourceMetadata, Table, deduplicate_names, to_canonical_csr
from bench.runtime.parsing.levels import normalize_text
from bench.utils.errors import UserError
from bench.utils.formatting import format_count

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_FIELD = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|%.*$)")
_WORD = re.compile(rf"%.*|({_QUOTED}|[^\s,{{}}%]+)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+))")
_WEIGHT = re.compile(r"[\s,]+\{\s*[-+.\deE]+\s*\}\s*(%.*)?$")
_MISSING_TOKENS = ("?", "<null>")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_QUOTE_OR_COMMENT = re.compile("['\"%]")

type Line = tuple[int, str]
type Attributes = dict[str, list[str] | str]  # by name: the levels, or a type


def is_arff(head: str) -> bool:
    """Return whether `head`, the start of a file, has an ARFF declaration."""
    return bool(re.search(r"(?im)^[ \t]*@(relation|attribute)\s", head))


def read_table(text: Iterable[str], legacy: bool = False) -> Table:
    """Read the lines of an ARFF file. With `legacy`, escapes and date formats are ignored."""
    if legacy:
        text = (re.sub(r"\\(\\)|\\(\w)", lambda match: match[2] or match[0], line) for line in text)
    stripped = enumerate(map(str.strip, text), 1)
    lines = ((line_number, line) for line_number, line in stripped if line and line[0] != "%")
    attributes, inputs, outputs, date_formats = _parse_header(lines)
    if (first_line := next(lines, None)) is None:
        raise UserError("The file has no rows after @data.")
    last_name = next(reversed(attributes))
    target_names = [name for name in attributes if name in outputs] or [
        name for name in attributes if name.lower() == "class"
    ]
    target = (
        target_names[0]
        if target_names
        else last_name
        if isinstance(attributes[last_name], list)
        else None
    )
    parse_rows = _parse_sparse_rows if first_line[1].startswith("{") else _parse_dense_rows
    weighted_lines: list[int] = []
    table = parse_rows(
        _strip_weights(itertools.chain([first_line], lines), weighted_lines), attributes, target
    )
    iso_dates = {
        name: convert_to_iso(table.columns[name], pattern, name)
        for name, pattern in date_formats.items()
        if pattern and not legacy
    }
    level_orders = {
        name: tuple(map(normalize_text, kind))
        for name, kind in attributes.items()
        if type(kind) is list
    }
    non_inputs = (
        attributes.keys() - {*inputs} if inputs and attributes.keys() >= {*inputs} else set()
    )
    metadata = SourceMetadata(
        level_orders,
        text_columns=frozenset(name for name, kind in attributes.items() if kind == "string"),
        unused_columns={name: DropReason.NOT_AN_INPUT for name in attributes if name in non_inputs},
    )
    notes = (
        [f"The weights of {format_count(len(weighted_lines), 'row')} are not used."]
        if weighted_lines
        else []
    )
    return replace(table, columns=table.columns | iso_dates, metadata=metadata, notes=tuple(notes))


def _strip_weights(lines: Iterable[Line], weighted_lines: list[int]) -> Iterator[Line]:
    """Yield the lines without instance weights, and append those line numbers to the list."""
    for line_number, line in lines:
        if "{" in line[1:] and (weight := _WEIGHT.search(line)):
            weighted_lines.append(line_number)
            line = line[: weight.start()]
        yield line_number, line


def _parse_header(lines: Iterator[Line]) -> tuple[Attributes, list[str], list[str], dict[str, str]]:
    """Return the attributes, KEEL's inputs and outputs, and each attribute's date format."""
    names, types, inputs, outputs, date_formats = [], [], [], [], []
    for line_number, line in lines:
        keyword, *rest = line.split(None, 1)
        if keyword.lower() == "@data":
            break
        if keyword.lower() in ("@output", "@outputs"):
            outputs = _split_fields("".join(rest))
        elif keyword.lower() in ("@input", "@inputs"):
            inputs = _split_fields("".join(rest))
        elif keyword.lower() == "@attribute":
            if not (match := _ATTRIBUTE.match(line)) or (match[3] or "").lower() == "relational":
                raise UserError(f"Row {line_number} is not a plain attribute: {line[:60]!r}.")
            names.append(_unquote_token(match[1]))
            types.append(match[3].lower() if match[3] else _split_fields(match[2]))
            is_date = types[-1] == "date"
            date_formats.append(_parse_date_format(line[match.end() :]) if is_date else "")
            check_limit("sparse columns", len(names))
    if not names:
        raise UserError("The file declares no @attribute.")
    names = deduplicate_names(names)
    formats_by_name = dict(zip(names, date_formats, strict=True))
    return dict(zip(names, types, strict=True)), inputs, outputs, formats_by_name


def _parse_date_format(declaration: str) -> str:
    """Return the pattern that follows the keyword `date`, or an empty string for ISO 8601."""
    quoted = re.match(rf"\s*({_QUOTED})", declaration)
    return _unquote_token(quoted[1]) if quoted else declaration.partition("%")[0].strip()


def _parse_dense_rows(lines: Iterable[Line], attributes: Attributes, target: str | None) -> Table:
    def iterate_rows() -> Iterator[Row]:
        for line_number, line in lines:
            if len(fields := _split_fields(line)) != len(attributes):
                fields = [_unquote_token(word) for word in _WORD.findall(line) if word]
            if len(fields) != len(attributes):
                raise UserError(
                    f"Row {line_number} has {format_count(len(fields), 'value')}, and the header "
                    f"declares {len(attributes)}."
                )
            yield line_number, fields

    grid = FieldGrid.from_rows(iterate_rows())
    all_rows = np.arange(len(grid.row_numbers))
    columns = {
        name: _encode_if_nominal(grid.get_column(index, all_rows), kind)
        for index, (name, kind) in enumerate(attributes.items())
    }
    return Table(columns, grid.row_numbers, target=target)


def _parse_sparse_rows(lines: Iterable[Line], attributes: Attributes, target: str | None) -> Table:
    """Parse `{index value, ...}` rows. An omitted value is 0, or the attribute's first level.

    Numeric and binary attributes go into `Table.matrix`, and the target and the others are dense.
    """
    names, kinds = list(attributes), list(attributes.values())
    sparse_kinds = ("numeric", "real", "integer", ["0", "1"])
    dense_values: dict[int, dict[int, str]] = {
        j: {} for j, name in enumerate(names) if name == target or kinds[j] not in sparse_kinds
    }
    line_numbers, indptr, indices, data = array("q"), array("q", [0]), array("q"), array("d")
    for line_number, line in lines:
        words = [_unquote_token(word) for word in _WORD.findall(line) if word]
        try:
            for index, value in zip(map(int, words[::2]), words[1::2], strict=True):
                if not 0 <= index < len(names):
                    raise ValueError(f"there is no attribute {index}")
                if index in dense_values:
                    dense_values[index][len(line_numbers)] = value
                else:
                    indices.append(index)
                    data.append(float(value or "nan"))
        except ValueError as error:
            raise UserError(
                f"Row {line_number} is not pairs of index and value: {error}."
            ) from error
        line_numbers.append(line_number)
        indptr.append(len(indices))
    check_limit("values", len(data) + len(dense_values) * len(line_numbers))
    columns = {}
    for j, values_by_row in dense_values.items():
        default = kinds[j][0] if isinstance(kinds[j], list) else "" if kinds[j] == "date" else "0"
        column = [values_by_row.get(row, default) or None for row in range(len(line_numbers))]
        columns[names[j]] = _encode_if_nominal(pa.array(column, pa.string()), kinds[j])
    sparse_indices = [j for j in range(len(names)) if j not in dense_values]
    matrix = sparse.csr_array((data, indices, indptr), (len(line_numbers), len(names)))[
        :, sparse_indices
    ]
    sparse_names = tuple(names[j] for j in sparse_indices)
    return Table(columns, np.array(line_numbers), to_canonical_csr(matrix), sparse_names, target)


def _encode_if_nominal(column: pa.Array, kind: list[str] | str) -> pa.Array:
    return pc.dictionary_encode(column) if isinstance(kind, list) else column


def _split_fields(line: str) -> list[str]:
    if _QUOTE_OR_COMMENT.search(line):
        fields = _FIELD.findall(line + ",")
    elif "?" in line or "<" in line or " " in line or "\t" in line:
        fields = line.split(",")
    else:
        return line.split(",")
    return [_unquote_token(field.strip()) for field in fields]


def _unquote_token(token: str) -> str:
    """Remove quotes and escapes. A missing value becomes "", but a quoted "?" is a level."""
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return _ESCAPE.sub(_decode_escape, token[1:-1])
    return "" if token in _MISSING_TOKENS else token


def _decode_escape(match: re.Match[str]) -> str:
    """Return the character of a control, octal or Unicode escape, or the escaped character."""
    code = match[1]
    if len(code) == 1:
        return _CONTROL_CHARACTERS.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
