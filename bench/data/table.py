"""`Table`: the raw columns of a source, before type inference, and conversions to it."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from bench.data.drop_reasons import DropReason
from bench.data.io.limits import check_limit
from bench.runtime.parsing.levels import normalize_text, to_text
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Indices, Mask


@dataclass(frozen=True)
class SourceMetadata:
    """What a source declares about its columns, in addition to their values.

    Attributes
    ----------
    level_orders : mapping
        The declared order of each column's levels. It orders the classes of a target.
    text_columns : frozenset of str
        The columns that are typed as text. Digits in them are category names.
    decimal_marks : mapping
        The decimal mark of each column whose typed numbers a reader converted to text.
    unused_columns : mapping
        Maps each column that cannot be a feature to the reason.
    raw_headers : mapping
        Maps a column name to the source's header, where normalization changed that.
    percentage_columns : frozenset of str
        The columns of fractions that a workbook displays as percentages.
    """

    level_orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    unused_columns: Mapping[str, DropReason] = field(default_factory=dict)
    raw_headers: Mapping[str, str] = field(default_factory=dict)
    percentage_columns: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ColumnHints:
    """What a model knows about the columns of a new file.

    Attributes
    ----------
    names
        The columns that the model needs.
    is_value
        Given one of `names` and a text, whether the text is a valid value of that column.
    """

    names: frozenset[str]
    is_value: Callable[[str, str], bool]

    def accepts_row(self, header: Iterable[str], fields: Iterable[str]) -> bool:
        """Return whether a row has non-empty fields in the model's columns, all of them valid."""
        pairs = zip(map(normalize_text, header), fields, strict=False)
        values = [(name, text) for name, text in pairs if text and name in self.names]
        return bool(values) and all(self.is_value(name, text) for name, text in values)


@dataclass(frozen=True, eq=False)
class Table:
    """Raw columns of text, numbers or declared categories, and optionally a sparse matrix.

    Attributes
    ----------
    columns : dict
        Maps a name to an Arrow array of length n_rows. An empty value is null.
    row_numbers : ndarray of shape (n_rows,)
        The line of the file or the row of the sheet, counted from 1, for messages.
    matrix : csr_array of shape (n_rows, n_sparse_columns) or None
        The sparse numeric columns.
    matrix_names : tuple of str
        The names of the columns of `matrix`.
    target : str or None
        The column that the file format declares as the target.
    is_headerless : bool
        Whether the source has no header, so that the names are positions.
    notes : tuple of str
        Messages for the user on how the source was read.
    metadata : SourceMetadata
    """

    columns: dict[str, pa.Array]
    row_numbers: Indices
    matrix: sparse.csr_array | None = None
    matrix_names: tuple[str, ...] = ()
    target: str | None = None
    is_headerless: bool = False
    notes: tuple[str, ...] = ()
    metadata: SourceMetadata = SourceMetadata()

    @property
    def names(self) -> list[str]:
        """The names of the sparse columns, followed by those of `columns`."""
        return [*self.matrix_names, *self.columns]

    @property
    def untyped_columns(self) -> list[pa.Array]:
        """The columns that are in the source's own notation, and so show its decimal mark."""
        return [
            column
            for name, column in self.columns.items()
            if name not in self.metadata.decimal_marks
        ]

    def resolve_name(self, requested: object, key: str) -> str:
        """Return the column name that equals `requested`, ignoring letter case if that is unique.

        Raises a `UserError` otherwise, which starts with `key`, the option that named the column.
        """
        name, names = normalize_text(str(requested)), self.names
        matches = (
            [name] if name in names else [other for other in names if other.lower() == name.lower()]
        )
        if len(matches) == 1:
            return matches[0]
        suggestions = (
            [] if self.is_headerless else difflib.get_close_matches(name, names[:5000], n=1)
        )
        hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
        introduction = (
            "There is no header, so the columns are" if self.is_headerless else "The columns are"
        )
        raise UserError(
            f"{key}: there is no column {name!r}.{hint} {introduction}: {format_list(names, 30)}."
        )

    def format_first_value(self, name: str, mask: Mask) -> str:
        """Format the first value of the column `name` that `mask` selects, with its row number."""
        index = int(mask.argmax())
        text = str(self.columns[name][index].as_py())[:60]
        return f"Row {self.row_numbers[index]}, column {name!r}: {text!r}"

    def take(self, rows: Indices) -> Self:
        """Return the table of the row indices `rows`."""
        columns = {name: values.take(rows) for name, values in self.columns.items()}
        matrix = None if self.matrix is None else self.matrix[rows]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows], matrix=matrix)

    def densify_columns(self, names: Iterable[str]) -> Self:
        """Return a copy in which the columns `names` are in `columns` instead of `matrix`."""
        requested = set(names)
        is_requested = np.array([name in requested for name in self.matrix_names], bool)
        if self.matrix is None or not is_requested.any():
            return self
        check_limit("values", int(is_requested.sum()) * len(self.row_numbers))
        matrix_names = np.array(self.matrix_names, object)
        dense_columns = map(pa.array, self.matrix[:, is_requested].toarray().T)
        return replace(
            self,
            columns=dict(zip(matrix_names[is_requested], dense_columns, strict=True))
            | self.columns,
            matrix=None if is_requested.all() else self.matrix[:, ~is_requested],
            matrix_names=tuple(matrix_names[~is_requested]),
        )


def convert_to_table(X: Any, names: Iterable[object] | None = None, legacy: bool = False) -> Table:
    """Convert in-memory data to a `Table` whose row numbers start at 1.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
    names : iterable, optional
        The column names. By default those of a DataFrame, or else positions from 1.
    legacy : bool, default=False
        `DatasetSpec.legacy_reading`.
    """
    is_headerless = names is None and not hasattr(X, "columns")
    if not sparse.issparse(X):
        if (n_dimensions := np.ndim(X)) != 2:
            raise UserError(f"X must be 2-dimensional (rows and columns), got ndim={n_dimensions}.")
        X = pd.DataFrame(X)
    n_rows, n_columns = X.shape
    check_limit("sparse columns" if sparse.issparse(X) else "columns", n_columns)
    check_limit("rows", n_rows)
    check_limit("values", X.size)
    column_names = deduplicate_names(
        range(1, n_columns + 1) if is_headerless else names or X.columns
    )
    row_numbers = np.arange(1, n_rows + 1)
    if sparse.issparse(X):
        return Table(
            {}, row_numbers, to_canonical_csr(X), tuple(column_names), is_headerless=is_headerless
        )
    columns, text_columns, unused_columns = {}, set(), {}
    for name, (_, series) in zip(column_names, X.items(), strict=True):
        if isinstance(series.dtype, pd.ArrowDtype):
            series = _convert_arrow_dtype(series)
        columns[name] = convert_to_arrow(series, legacy)
        if isinstance(series.dtype, pd.StringDtype):
            text_columns.add(name)
        elif series.dtype == object and any(map(_is_nested, series.dropna()[:1])):
            unused_columns[name] = DropReason.NESTED
    if (
        len(text_columns) == n_columns
    ):  # the frame was read without types, so they carry no information
        text_columns.clear()
    metadata = SourceMetadata(
        text_columns=frozenset(text_columns),
        unused_columns=unused_columns,
        raw_headers=collect_raw_headers(X.columns),
    )
    return Table(columns, row_numbers, is_headerless=is_headerless, metadata=metadata)


def _convert_arrow_dtype(values: pd.Series) -> pd.Series:
    """Convert the Arrow dtypes that `convert_to_arrow` cannot handle to pandas dtypes."""
    arrow_type = values.dtype.pyarrow_dtype
    if pa.types.is_dictionary(arrow_type):
        return pa.array(values).to_pandas()
    is_object = pa.types.is_nested, pa.types.is_decimal, pa.types.is_binary
    if any(check(arrow_type) for check in is_object):
        return pd.Series(pa.array(values).to_pylist(), dtype=object)
    return values


def _is_nested(value: object) -> bool:
    if isinstance(value, bytes):
        return to_text(value) == value.hex()
    return isinstance(value, list | tuple | set | dict | np.ndarray)


def convert_to_arrow(values: pd.Series, legacy: bool = False) -> pa.Array:
    """Convert a Series to an Arrow array of numbers, categories or stripped text.

    Durations become seconds. `legacy` is `DatasetSpec.legacy_reading`.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        levels = convert_to_arrow(pd.Series(values.cat.categories)).cast(pa.string())
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, levels, ordered=values.cat.ordered)
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if values.dtype == object:
        values = _infer_object_dtype(values, legacy)
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype.kind in "iuf":
        array = pa.array(values, from_pandas=True)
    else:
        text = values.astype("str").str.strip()
        array = pa.array(text.mask(text == ""), from_pandas=True).cast(pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _infer_object_dtype(objects: pd.Series, legacy: bool) -> pd.Series:
    """Convert a Series of Python objects to the dtype that they have in common, if any."""
    kind = pd.api.types.infer_dtype(objects)
    if kind == "timedelta":
        return pd.to_timedelta(objects)
    if kind == "bytes":
        return objects.map(to_text)
    if kind == "decimal" and not legacy and all(map(_is_integral, objects.dropna())):
        integers = [None if pd.isna(value) else int(value) for value in objects]
        kind, objects = "integer", pd.Series(integers, dtype=object)
    if kind == "integer":
        return _convert_integers(objects)
    if kind in ("floating", "mixed-integer-float", "decimal"):
        return pd.to_numeric(objects)
    return objects


def _is_integral(value: Decimal) -> bool:
    return value.is_finite() and value == value.to_integral_value()


def _convert_integers(integers: pd.Series) -> pd.Series:
    """Use a 64-bit type if one holds every value. Longer integers stay objects, and become text."""
    present = integers.dropna()
    for dtype in "Int64", "UInt64":
        bounds = np.iinfo(dtype.lower())
        if bounds.min <= min(present, default=0) and max(present, default=0) <= bounds.max:
            return integers.astype(dtype)
    return integers


def to_canonical_csr(matrix: sparse.sparray | sparse.spmatrix) -> sparse.csr_array:
    """Copy `matrix` to CSR format, with one representation for equal rows.

    Infinities become NaN, and the indices are int32, as libsvm requires.
    """
    X = sparse.csr_array(matrix, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    X.data[np.isinf(X.data)] = np.nan
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def deduplicate_names(names: Iterable[object]) -> list[str]:
    """Normalize `names`, and add a suffix such as " (2)" to each repeated one."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in (normalize_text(str(name)) for name in names):
        candidate = name
        while candidate in counts:
            counts[name] += 1
            candidate = f"{name} ({counts[name]})"
        counts[candidate] = 1
        unique_names.append(candidate)
    return unique_names


def collect_raw_headers(headers: Iterable[object]) -> dict[str, str]:
    """Map each normalized header to the original, for those that normalization changes."""
    return {
        normalize_text(text): text for text in map(str, headers) if normalize_text(text) != text
    }
