"""`Dataset` and `Feature`: the parsed data that the runner cross-validates."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import isnan
from typing import Any, Self

import numpy as np
from scipy import sparse

from bench.data.drop_reasons import DropReason
from bench.data.labels import LabelType
from bench.data.schema.column_schema import DEFAULT_SCHEMA, ColumnSchema, FeatureKind
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    DateParser,
    InputSchema,
    NumberParser,
    ParsedRows,
    TextParser,
)
from bench.runtime.parsing.levels import NUMBER_LEVEL
from bench.utils.splitting import Grouping, Splitter, TimeColumn
from bench.utils.types import Floats, Indices, Mask

type RawValue = str | float | None

_PER_ROW_FIELDS = ("X", "y", "groups", "is_test", "time", "baseline")
_DEFAULT_NUMBER_PARSER, _DEFAULT_DATE_PARSER = NumberParser(), DateParser()


@dataclass(frozen=True)
class Feature:
    """A column of `Dataset.X`, and how to interpret its values.

    Attributes
    ----------
    name : str
    kind : {"numeric", "ordinal", "nominal", "text", "date"}
    levels : tuple of str
        The categories, or the distinct texts. A value in `X` is an index into them.
    date_parts : tuple of str
        For a date, whose value is days since 1970: the usable components, among "trend", "month",
        "day", "weekday" and "hour".
    schema : ColumnSchema or None
        How the column was parsed. None if `kind` determines that.
    source : str or None
        For the second feature of a column with numbers and words, the name of that column.
    number_parser : NumberParser or None
        For the categorical feature of such words, the parser of the numbers beside them.
    """

    name: str
    kind: FeatureKind = "numeric"
    levels: tuple[str, ...] = ()
    date_parts: tuple[str, ...] = ()
    schema: ColumnSchema | None = field(default=None, compare=False)
    source: str | None = None
    number_parser: NumberParser | None = field(default=None, compare=False)

    def get_schema(self) -> ColumnSchema:
        """Return `schema`, or the default for `kind`."""
        if self.schema or self.kind == "numeric":
            return self.schema or DEFAULT_SCHEMA
        return ColumnSchema(
            self.kind, _DEFAULT_DATE_PARSER if self.kind == "date" else None, self.date_parts
        )

    @property
    def parser(self) -> ColumnParser:
        """The runtime parser that converts a raw value of this feature to its value in `X`."""
        if self.kind == "text":
            return TextParser()
        if self.kind in ("ordinal", "nominal"):
            return CategoryParser(self.levels, self.kind == "ordinal", self.number_parser)
        return self.get_schema().parser or _DEFAULT_NUMBER_PARSER


@dataclass(frozen=True, eq=False)
class Dataset:
    """Parsed features and labels, with the groups and times that determine the folds.

    Attributes
    ----------
    name : str
    X : ndarray or csr_array of shape (n_rows, n_features)
        Floats, with NaN for a missing value.
    y : ndarray of shape (n_rows,)
        Indices into `classes`.
    classes : tuple of str
        The class names, in natural order unless the source or the config declares one.
    features : tuple of Feature
        One for each column of `X`.
    groups : ndarray of shape (n_rows,) or None
        Rows with equal values stay in one fold.
    is_test : ndarray of shape (n_rows,) or None
        Marks the test rows of an official split.
    drop_reasons : dict
        Maps each source column that was dropped to the reason.
    notes : tuple of str
        Messages for the user on how the data was read and split.
    target : str
        The name of the target column.
    positional_names : tuple of str
        The names of all source columns if the source has no header, and otherwise empty.
    time : ndarray of shape (n_rows,) or None
        If set, validation runs forward in this order. NaN where a row has no time.
    baseline : ndarray of shape (n_rows,) or None
        The class index that an existing system predicted, or -1 for no valid prediction.
    timing : TimeColumn or None
        The time column that was tested, even if `time` is None, and the result of the test.
    baseline_column : str or None
        The column that `baseline` comes from.
    raw_headers : dict
        Maps a feature name to the source's header, where normalization changed that.
    groupings : tuple of Grouping
        Why rows share a value of `groups`, or were excluded.
    suspect_columns : tuple of str
        Features that nearly determine the class, and so may be derived from it.
    label_type : {"bool", "int", "str"} or None
        The type that `decode_labels` converts `classes` to. None until loading is complete.
    """

    name: str
    X: Any
    y: Indices
    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    groups: Indices | None = None
    is_test: Mask | None = None
    drop_reasons: dict[str, DropReason] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    target: str = "class"
    positional_names: tuple[str, ...] = ()
    time: Floats | None = None
    baseline: Indices | None = None
    timing: TimeColumn | None = None
    baseline_column: str | None = None
    raw_headers: dict[str, str] = field(default_factory=dict)
    groupings: tuple[Grouping, ...] = ()
    suspect_columns: tuple[str, ...] = ()
    label_type: LabelType | None = None

    def take(self, rows: Indices) -> Self:
        """Return the dataset of the row indices `rows`. `classes` and `features` are unchanged."""
        arrays = {name: getattr(self, name) for name in _PER_ROW_FIELDS}
        selected = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, **selected)

    def with_notes(self, *notes: str) -> Self:
        """Return a copy with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    @property
    def dropped_columns(self) -> dict[str, str]:
        """Maps each dropped column to the description of its reason."""
        return {name: reason.description for name, reason in self.drop_reasons.items()}

    @property
    def splitter(self) -> Splitter:
        """The splitter that stratifies by `y`, and respects `groups` and `time`."""
        return Splitter(self.y, self.groups, self.time)

    @property
    def parsed_rows(self) -> ParsedRows:
        """`X` and the texts that it indexes, as the runtime's encoders take them."""
        texts = {
            j: feature.levels for j, feature in enumerate(self.features) if feature.kind == "text"
        }
        return ParsedRows(self.X, texts)

    @cached_property
    def input_schema(self) -> InputSchema:
        """The schema that parses new raw rows as these were parsed. It holds no training texts."""
        names, parsers = zip(
            *((feature.name, feature.parser) for feature in self.features), strict=True
        )
        has_companions = any(feature.source for feature in self.features)
        sources = (
            tuple(feature.source or feature.name for feature in self.features)
            if has_companions
            else ()
        )
        is_sparse = sparse.issparse(self.X)
        return InputSchema(
            names, parsers, is_sparse, self.target, self.positional_names, sources=sources
        )

    def build_raw_rows(self, rows: Iterable[int]) -> list[dict[str, RawValue]]:
        """Convert the rows at the indices `rows` back to dicts, as a user would send them.

        The dict of a sparse row omits the numeric features that are 0.
        """
        X = self.X[np.fromiter(rows, int)]
        if sparse.issparse(X):
            spans = map(slice, X.indptr[:-1], X.indptr[1:], strict=True)
            stored_values = [
                zip(X.indices[span].tolist(), X.data[span].tolist(), strict=True) for span in spans
            ]
            implicit_zeros = {
                j: 0.0 for j, feature in enumerate(self.features) if feature.kind != "numeric"
            }
            values = [implicit_zeros | dict(row) for row in stored_values]
        else:
            values = [dict(enumerate(row)) for row in X.tolist()]
        return [_build_raw_row(self.features, row) for row in values]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change a score.

        Stored studies hold it, so the text and the arrays that are hashed must never change.
        """
        X, features = self.X, [_format_feature(feature) for feature in self.features]
        description = f"({_format_tuple(map(repr, self.classes))}, {_format_tuple(features)})"
        digest = hashlib.sha256(description.encode())
        arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
        for array in (*arrays, self.y, self.groups, self.is_test):
            digest.update(b"|" if array is None else np.ascontiguousarray(array, float).data)
        for label, optional_array in (b"time", self.time), (b"baseline", self.baseline):
            if optional_array is not None:
                digest.update(label + np.asarray(optional_array, float).tobytes())
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        """Return the JSON metadata that a record stores as `dataset`."""
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "target": self.target,
            "rows": len(self.y),
            "features": len(self.features),
            "classes": list(self.classes),
            "counts": np.bincount(self.y, minlength=len(self.classes)).tolist(),
            "label_type": self.label_type,
            "dropped": self.dropped_columns,
            "drop_codes": {name: reason.value for name, reason in self.drop_reasons.items()},
            "notes": list(self.notes),
            "time": self.timing and asdict(self.timing),
            "groupings": [asdict(grouping) for grouping in self.groupings],
            "baseline": self.baseline_column,
            "schema": {
                feature.name: schema.to_json()
                for feature in self.features
                if not feature.source and not (schema := feature.get_schema()).is_default
            },
            "suspect_columns": list(self.suspect_columns),
        }


def _build_raw_row(features: Sequence[Feature], row: Mapping[int, float]) -> dict[str, RawValue]:
    """Map each input column to one value. A word replaces the missing number beside it."""
    raw_row = {}
    for index in sorted(row):
        feature = features[index]
        value = _decode_value(feature, row[index])
        if not feature.source:
            raw_row[feature.name] = value
        elif feature.kind != "numeric" and value != NUMBER_LEVEL:
            raw_row[feature.source] = value
    return raw_row


def _decode_value(feature: Feature, value: float) -> RawValue:
    if isnan(value):
        return None
    if feature.levels:
        return feature.levels[int(value)]
    return parser.format_days(value) if isinstance(parser := feature.parser, DateParser) else value


def _format_feature(feature: Feature) -> str:
    """Format `feature` as `Dataset.fingerprint` hashes it. The text must never change."""
    is_date = feature.kind == "date"
    kind = "numeric" if is_date else feature.kind
    has_default_parts = feature.date_parts in ((), ("trend",))
    parts = "" if has_default_parts else f", parts={' '.join(feature.date_parts)}"
    levels = _format_tuple(map(repr, feature.levels))
    return (
        f"Feature(name={feature.name!r}, kind='{kind}', levels={levels}, is_date={is_date}{parts})"
    )


def _format_tuple(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
