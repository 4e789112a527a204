"""Reconstruction of the dataset that a record was scored on, from what the record stores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from bench.data import format1, format2
from bench.data.assembly import extract_labels, mask_huge_values, with_features
from bench.data.dataset import Dataset
from bench.data.drop_reasons import DropReason
from bench.data.labels import LabelType, infer_label_type
from bench.data.leakage.exclusion import exclude_rows
from bench.data.schema import numbers
from bench.data.schema.column_schema import DEFAULT_SCHEMA, ColumnSchema
from bench.data.schema.columns import ParsedColumn, expand_columns, parse_column
from bench.data.schema.roles import ColumnRoles
from bench.data.subsets import subsample_dataset
from bench.data.table import SourceMetadata, Table
from bench.runtime.parsing.levels import normalize_level
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

_MAX_ATTEMPTS = 500  # combinations of candidate schemas that are hashed for format 2


@dataclass(frozen=True)
class RecordedDataset:
    """What a record stores about its dataset.

    Attributes
    ----------
    format : int
        The format version of the record.
    fingerprint, target, classes, notes
        As in `Dataset`.
    dropped : mapping
        `Dataset.dropped_columns`.
    schema : mapping or None
        Maps a column name to `ColumnSchema.to_json()`. Columns of plain numbers are omitted. None
        for records of formats 1 and 2.
    attributes : mapping
        Fields of `Dataset` that are restored verbatim, such as `groups` and `time`.
    drop_codes : mapping
        The `DropReason` value of each column in `dropped`. Empty in older records.
    label_type : str or None
        `Dataset.label_type`. None in older records.
    """

    format: int
    fingerprint: str
    target: str
    classes: Sequence[str]
    dropped: Mapping[str, str]
    notes: Sequence[str] = ()
    schema: Mapping[str, Any] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    drop_codes: Mapping[str, str] = field(default_factory=dict)
    label_type: LabelType | None = None

    def restore(self, dataset: Dataset) -> Dataset | None:
        """Set the stored attributes on `dataset`. Return None if its fingerprint then differs."""
        if list(map(normalize_level, dataset.classes)) == list(map(normalize_level, self.classes)):
            dataset = replace(dataset, classes=tuple(self.classes))  # format 2 stored +1 as 1
        arrays = (value for value in self.attributes.values() if isinstance(value, np.ndarray))
        if any(len(array) != len(dataset.y) for array in arrays):
            return None
        drop_reasons = {
            name: DropReason.from_record(self.drop_codes.get(name), description)
            for name, description in self.dropped.items()
        }
        dataset = replace(
            dataset,
            drop_reasons=drop_reasons,
            label_type=self.label_type or infer_label_type(dataset.classes),
            notes=tuple(self.notes),
            **self.attributes,
        )
        return dataset if dataset.fingerprint == self.fingerprint else None


def rebuild_dataset(
    table: Table, spec: DatasetSpec, seed: int, recorded: RecordedDataset
) -> Dataset | None:
    """Apply the recorded schema to `table`. Return None if the data has changed."""
    if recorded.format == 1:  # it ignored declared types and the declared order of classes
        table = replace(table, metadata=SourceMetadata(raw_headers=table.metadata.raw_headers))
    roles = ColumnRoles.from_spec(table, replace(spec, target=recorded.target))
    table, labels = extract_labels(spec.name, table, roles, allow_continuous=True)
    excluded = {*roles.non_feature_columns, *recorded.dropped}
    names = [name for name in table.columns if name not in excluded]
    if not names and table.matrix is None:
        return None
    for parsed_columns in _parse_columns(table, names, roles, recorded):
        dataset = with_features(labels, table, expand_columns(parsed_columns))
        if recorded.format > 1:
            dataset = mask_huge_values(dataset)
        dataset = exclude_rows(dataset, recorded.attributes.get("groupings", ()))
        if restored := recorded.restore(subsample_dataset(dataset, spec, seed)):
            return restored
    return None


def _parse_columns(
    table: Table, names: Sequence[str], roles: ColumnRoles, recorded: RecordedDataset
) -> Iterator[Sequence[ParsedColumn]]:
    """Yield the parsed columns: once if the schema is known, and else for each candidate."""
    if recorded.schema is not None:
        yield [parse_column(table, name, _load_schema(recorded.schema, name)) for name in names]
        return
    decimal = numbers.infer_decimal_mark(table.untyped_columns, roles.decimal)
    if recorded.format == 1:
        schemas = {name: format1.recover_schema(table, name, roles, decimal) for name in names}
        yield [parse_column(table, name, schema) for name, schema in schemas.items()]
        return
    candidates = [
        format2.list_candidates(table, name, roles, decimal, recorded.notes) for name in names
    ]
    if all(candidates):
        yield from islice(_combine_candidates(candidates), _MAX_ATTEMPTS)


def _load_schema(stored: Mapping[str, Any], name: str) -> ColumnSchema:
    try:
        return ColumnSchema.from_json(stored[name]) if name in stored else DEFAULT_SCHEMA
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"The record has an invalid schema for column {name!r}: {error}. Run the study again."
        ) from error


def _combine_candidates(
    candidates: Sequence[Sequence[ParsedColumn]],
) -> Iterator[list[ParsedColumn]]:
    """Yield each combination, ordered by how many columns do not use their first candidate."""
    uncertain = [index for index, options in enumerate(candidates) if len(options) > 1]
    for size in range(len(uncertain) + 1):
        for indices in combinations(uncertain, size):
            for choices in product(*(candidates[index][1:] for index in indices)):
                replacements = dict(zip(indices, choices, strict=True))
                yield [replacements.get(i, options[0]) for i, options in enumerate(candidates)]
