"""A model's input schema, and the parsing of raw rows with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..operation import Array, Operation, require
from ..sparse import SparseRows
from .dates import DateParser
from .errors import AmbiguousValueError, InputError, InvalidValueError, OnInvalid
from .levels import CategoryParser, TextParser, normalize_text
from .numbers import NumberParser

ColumnParser = NumberParser | CategoryParser | DateParser | TextParser
type RawRows = Sequence[Mapping[Any, object]] | Mapping[Any, Any]

MAX_BATCH_CHARACTERS = 2**19  # n-gram hashing allocates about 100 bytes per character


@dataclass(frozen=True, eq=False)
class FactorizedColumn:
    """A column as its distinct `values`, and in `codes` each row's index into them."""

    values: Sequence[object]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True, eq=False)
class ParsedRows:
    """Input rows as numbers, before encoding.

    Attributes
    ----------
    X : float ndarray or CSR matrix of shape (n_rows, n_features)
        NaN is a missing value. A date is in days since 1970-01-01. A category is its level's
        index; an unseen level is `len(levels)`, or NaN in an ordinal feature.
    texts : mapping
        For each text feature j, the distinct strings that `X[:, j]` indexes.
    unseen : mapping
        By feature index, the number of rows with an unseen level.
    invalid : mapping
        By feature index, the number of invalid values that were parsed as missing.
    """

    X: Any
    texts: Mapping[int, Sequence[str]] = field(default_factory=dict)
    unseen: Mapping[int, int] = field(default_factory=dict)
    invalid: Mapping[int, int] = field(default_factory=dict)

    def split_long_texts(self) -> tuple[ParsedRows, ParsedRows] | None:
        """Split the rows in half if their texts exceed `MAX_BATCH_CHARACTERS` in total."""
        if not self.texts or (n_rows := self.X.shape[0]) < 2:
            return None
        X = self.X if isinstance(self.X, np.ndarray) else SparseRows.from_csr(self.X)
        n_characters = 0
        for j, texts in self.texts.items():
            if isinstance(X, SparseRows):  # code 0 is not stored
                codes = X.data[X.indices == j]
                codes = np.pad(codes, (0, n_rows - len(codes)))
            else:
                codes = X[:, j]
            indices = codes[~np.isnan(codes)].astype(int).tolist()
            n_characters += sum(map(len, map(texts.__getitem__, indices)))
        if n_characters <= MAX_BATCH_CHARACTERS:
            return None
        middle = n_rows // 2
        return ParsedRows(X[:middle], self.texts), ParsedRows(X[middle:], self.texts)


@dataclass(frozen=True, eq=False)
class InputSchema(Operation, kind="columns"):
    """The features of a model, and the parser of each.

    Attributes
    ----------
    names, parsers : tuples of length n_features
    is_sparse : bool
        Whether parsed rows are sparse. A column that a row omits is then 0.
    target : str
        The name of the target column in the training data.
    headerless_names : tuple of str
        If the training data had no header, the generated names of all its columns, in order.
    sources : tuple of str
        The input column of each feature; several features may have the same. Empty means `names`.
    """

    names: tuple[str, ...]
    parsers: tuple[ColumnParser, ...]
    is_sparse: bool = False
    target: str = "class"
    headerless_names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    def check(self) -> None:
        n_features = len(self.names)
        require(
            len(self.parsers) == n_features and len(self.sources) in (0, n_features),
            f"InputSchema.parsers and sources must have length {n_features}",
        )
        for j, parser in enumerate(self.parsers):
            if not isinstance(parser, ColumnParser):
                raise ValueError(f"InputSchema.parsers[{j}] is of type {type(parser).__name__}")

    @cached_property
    def feature_indices(self) -> dict[str, list[int]]:
        """The indices of the features that are parsed from each input column."""
        indices: dict[str, list[int]] = {}
        for j, source in enumerate(self.sources or self.names):
            indices.setdefault(source, []).append(j)
        return indices

    @cached_property
    def source_names(self) -> tuple[str, ...]:
        """The distinct input columns."""
        return tuple(self.feature_indices)

    def parse_rows(self, rows: RawRows, on_invalid: OnInvalid = "error") -> ParsedRows:
        """Parse raw rows, or raise an `InputError`.

        Parameters
        ----------
        rows : list of dicts, dict of columns or DataFrame
            Strings or typed values. Keys that are not input columns are ignored.
        on_invalid : {"error", "missing"}
            How to handle a value that is not a valid number or date.
        """
        if hasattr(rows, "keys"):
            return self.parse_columns(dict(rows), on_invalid=on_invalid)
        if len(rows) == 1 and not self.is_sparse:
            try:
                row = rows[0]
                try:
                    return self._parse_single_row(row)
                except KeyError:  # a key may have extra spaces
                    return self._parse_single_row(
                        {normalize_text(str(key)): row[key] for key in row} | dict(row)
                    )
            except LookupError, TypeError, ValueError:
                pass  # `parse_columns` applies `on_invalid`, and locates errors
        if not all(isinstance(row, Mapping) for row in rows):
            raise InputError("rows must be a list of dicts that map column names to values.")
        keys = set().union(*rows) if rows else self.source_names
        default = 0.0 if self.is_sparse else None
        columns: dict[str, list[object]] = {}
        for key in sorted(keys, key=self.feature_indices.__contains__):  # an exact name is last
            if (name := normalize_text(str(key))) in self.feature_indices:
                previous = columns.get(name) or [default] * len(rows)
                columns[name] = [
                    row.get(key, value) for row, value in zip(rows, previous, strict=True)
                ]
        return self.parse_columns(columns, len(rows), on_invalid)

    def parse_columns(
        self, columns: Mapping[Any, Any], n_rows: int = 0, on_invalid: OnInvalid = "error"
    ) -> ParsedRows:
        """Like `parse_rows`, for a dict of sequences or of `FactorizedColumn` objects.

        `n_rows` is used only if `columns` has no input column, which sparse rows allow.
        """
        columns = self._select_columns(columns)
        if len(lengths := set(map(len, columns.values())) or {n_rows}) > 1:
            raise InputError(f"All columns must have the same length, got {sorted(lengths)}.")
        features, texts, unseen, invalid = {}, {}, {}, {}
        for name, column in columns.items():
            for j in self.feature_indices[name]:
                parser = self.parsers[j]
                if isinstance(parser, TextParser):
                    features[j], texts[j] = _parse_texts(parser, column)
                    continue
                features[j], n_invalid = _parse_column(name, parser, column, on_invalid)
                if n_invalid:
                    invalid[j] = n_invalid
                if (
                    isinstance(parser, CategoryParser)
                    and (is_unseen := features[j] == len(parser.levels)).any()
                ):
                    unseen[j] = int(is_unseen.sum())
                    if parser.ordered:
                        features[j][is_unseen] = np.nan
        return ParsedRows(self._stack_features(features, lengths.pop()), texts, unseen, invalid)

    def find_empty_columns(self, parsed: ParsedRows) -> list[str]:
        """List the input columns in which every value is missing."""
        X = parsed.X
        if isinstance(X, np.ndarray):
            missing_counts = np.isnan(X).sum(axis=0)
        else:
            missing_counts = np.bincount(X.indices[np.isnan(X.data)], minlength=len(self.names))
        is_empty = missing_counts == X.shape[0]
        names = dict.fromkeys((self.sources or self.names)[j] for j in np.flatnonzero(is_empty))
        return [name for name in names if is_empty[self.feature_indices[name]].all()]

    def _parse_single_row(self, row: Mapping[Any, object]) -> ParsedRows:
        """Parse one dense row without the overhead of building columns."""
        values, texts, unseen = [], {}, {}
        sources = self.sources or self.names
        for j, (name, parser) in enumerate(zip(sources, self.parsers, strict=True)):
            if type(parser) is NumberParser:
                value = parser.parse_strict(row[name])
            elif isinstance(parser, TextParser):
                text = parser.parse_text(row[name])
                texts[j], value = ([], np.nan) if text is None else ([text], 0.0)
            else:
                value = parser.parse_value(row[name])
                if isinstance(parser, CategoryParser) and value == len(parser.levels):
                    unseen[j], value = 1, np.nan if parser.ordered else value
            values.append(value)
        return ParsedRows(np.array([values], float), texts, unseen)

    def _select_columns(self, columns: Mapping[Any, Any]) -> dict[str, Any]:
        """Select the input columns by normalized name, and check that all are present."""
        selected = {}
        for key, column in columns.items():
            name = normalize_text(str(key))
            if name in self.feature_indices and (key == name or name not in columns):
                selected[name] = column
        if not self.is_sparse and (missing := [n for n in self.source_names if n not in selected]):
            raise InputError(
                f"The model needs columns that are missing: {', '.join(missing[:20])}."
            )
        if any(
            isinstance(column, str) or not hasattr(column, "__len__")
            for column in selected.values()
        ):
            raise InputError("A dict must hold a list for each column. Put a single row in a list.")
        return selected

    def _stack_features(self, features: Mapping[int, Array], n_rows: int) -> Array | SparseRows:
        indices = np.array(sorted(features), int)
        X = np.column_stack([features[j] for j in indices] or [np.empty((n_rows, 0))])
        if not self.is_sparse:
            return X
        rows, columns = X.nonzero()
        shape = n_rows, len(self.names)
        return SparseRows.from_entries(rows, indices[columns], X[rows, columns], shape)


def factorize_texts(texts: Iterable[str | None]) -> tuple[Array, list[str]]:
    """Return each text's index among the distinct texts, or NaN for None, and those texts."""
    indices: dict[str, int] = {}
    codes = [np.nan if text is None else indices.setdefault(text, len(indices)) for text in texts]
    return np.array(codes, float), list(indices)


def _parse_texts(parser: TextParser, column: Any) -> tuple[Array, list[str]]:
    if not isinstance(column, FactorizedColumn):
        return factorize_texts(map(parser.parse_text, column))
    codes, texts = factorize_texts(map(parser.parse_text, column.values))
    return codes[column.codes], texts


def _parse_column(
    name: str,
    parser: NumberParser | CategoryParser | DateParser,
    column: Any,
    on_invalid: OnInvalid,
) -> tuple[Array, int]:
    """Parse each distinct value once. Also return the number of invalid values set to NaN."""
    if not isinstance(column, FactorizedColumn):
        if (parsed := _parse_typed_column(parser, column)) is not None:
            return parsed, 0
        column = _factorize(name, column.tolist() if hasattr(column, "iloc") else list(column))
    tolerates_invalid = "missing" in (on_invalid, getattr(parser, "on_invalid", None))
    parse = parser.parse_strict if isinstance(parser, NumberParser) else parser.parse_value
    numbers, invalid_codes = [], []
    for code, value in enumerate(column.values):
        try:
            numbers.append(parse(value))
        except (TypeError, ValueError) as error:
            if isinstance(error, AmbiguousValueError) or not tolerates_invalid:
                reason = str(error)
                if isinstance(error, TypeError):
                    reason = f"has the unsupported type {type(value).__name__}"
                row_index = int((column.codes == code).argmax())
                raise InvalidValueError(row_index, name, value, reason) from error
            numbers.append(np.nan)
            invalid_codes.append(code)
    n_invalid = int(np.isin(column.codes, invalid_codes).sum()) if invalid_codes else 0
    return np.array(numbers, float)[column.codes], n_invalid


def _parse_typed_column(
    parser: NumberParser | CategoryParser | DateParser, column: Any
) -> Array | None:
    """Parse a numeric or datetime64 column in one vectorized step. Return None for any other."""
    dtype = getattr(column, "dtype", None)
    kind = dtype.kind if isinstance(dtype, np.dtype) else "O"
    if isinstance(parser, DateParser) and kind == "M":
        return parser.parse_array(np.asarray(column))
    if isinstance(parser, NumberParser) and (
        kind in "iuf" or set(map(type, column)) <= {float, int, type(None)}
    ):
        return parser.parse_array(np.array(column, float))
    return None


def _factorize(name: str, values: list[Any]) -> FactorizedColumn:
    """Find the distinct values by type and value, since True and 1 are different levels."""
    is_mixed = len(set(map(type, values)) - {str, type(None)}) > 1
    keys = list(zip(map(type, values), values, strict=True)) if is_mixed else values
    try:
        codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    except TypeError as error:
        row_index = next(i for i, value in enumerate(values) if not _is_hashable(value))
        raise InvalidValueError(row_index, name, values[row_index], "is not a scalar") from error
    distinct_values = [value for _, value in codes] if is_mixed else list(codes)
    return FactorizedColumn(
        distinct_values, np.fromiter(map(codes.__getitem__, keys), int, len(keys))
    )


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
