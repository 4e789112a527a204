"""Assembly of a `Dataset` from a `Table`: parse the labels and features, then screen them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset, Feature
from bench.data.drop_reasons import DropReason
from bench.data.leakage.detection import detect_dependent_rows, group_by_column
from bench.data.leakage.exclusion import exclude_rows
from bench.data.leakage.keys import MIN_ROWS_PER_KEY, has_compound_identifiers
from bench.data.leakage.screening import (
    ScreeningResult,
    find_one_hot_copies,
    is_pure_key,
    screen_column,
)
from bench.data.leakage.time_column import apply_time_column, detect_time_column, order_by_row
from bench.data.schema import numbers, target
from bench.data.schema.column_schema import ColumnSchema
from bench.data.schema.columns import AmbiguousColumnError, ParsedColumn, expand_columns
from bench.data.schema.dates import are_dates
from bench.data.schema.roles import ColumnRoles, parse_split_column
from bench.data.schema.type_inference import infer_column
from bench.data.table import Table, to_canonical_csr
from bench.runtime.parsing import NumberParser
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Floats


def assemble_dataset(name: str, table: Table, roles: ColumnRoles) -> Dataset:
    """Infer the features of `table`, drop leaking columns, and find its groups and time.

    Parameters
    ----------
    name : str
        The name of the dataset.
    table : Table
        The raw columns.
    roles : ColumnRoles
        The columns that the config names, such as the target.

    Returns
    -------
    Dataset
        Without the rows that have no label, and those that leakage detection excludes.

    Raises
    ------
    UserError
        If a column is ambiguous, or no feature remains.
    """
    is_declared_categorical = roles.target in (*roles.categorical, *roles.ordinal)
    table, dataset = extract_labels(name, table, roles, is_declared_categorical)
    dropped = {
        column: reason
        for column, reason in table.metadata.unused_columns.items()
        if column not in roles.keep and column not in roles.non_feature_columns
    }
    dropped |= dict.fromkeys(roles.drop, DropReason.REQUESTED)
    excluded = {*roles.non_feature_columns, *dropped}
    candidates = [column for column in table.columns if column not in excluded]
    parsed = _infer_columns(table, roles, candidates)
    screening = _screen_columns(parsed, roles, dataset)
    for column, result in screening.items():
        if result.drop_reason:
            dropped.setdefault(column, result.drop_reason)
    feature_columns = expand_columns(
        parsed[column] for column in candidates if column not in dropped
    )
    if not feature_columns and table.matrix is None:
        reasons = format_list(
            f"{column} is {reason.description}" for column, reason in dropped.items()
        )
        raise UserError(f"{name} has no features beside its target. {reasons}".strip())
    dataset = with_features(dataset, table, feature_columns)
    dataset = replace(mask_huge_values(dataset), drop_reasons=dropped)
    dataset = _prevent_leakage(dataset, table, roles, parsed, screening)
    dropped = dataset.drop_reasons
    feature_columns = expand_columns(
        parsed[column] for column in candidates if column not in dropped
    )
    notes = [note for column in feature_columns for note in column.notes]
    notes += [
        result.note for column, result in screening.items() if result.note and column not in dropped
    ]
    if roles.baseline:
        baseline, baseline_notes = target.parse_baseline(table, roles.baseline, dataset.classes)
        dataset = replace(dataset, baseline=baseline, baseline_column=roles.baseline)
        dataset = dataset.with_notes(*baseline_notes)
    return exclude_rows(dataset, dataset.groupings).with_notes(
        *notes, *_build_feature_notes(feature_columns)
    )


def _prevent_leakage(
    dataset: Dataset,
    table: Table,
    roles: ColumnRoles,
    columns: dict[str, ParsedColumn],
    screening: dict[str, ScreeningResult],
) -> Dataset:
    """Apply `dataset.group`, the screened keys, the time column, and then detected groupings."""
    if roles.group:
        dataset = group_by_column(dataset, table, roles.group, "named")
    for name, result in screening.items():
        if result.is_group_key and roles.detects_groups:
            dataset = group_by_column(dataset, table, name, "key", result.comparison)
    if roles.orders_by_row:
        dataset = order_by_row(dataset)
    elif roles.time:
        dataset = apply_time_column(dataset, columns[roles.time])
    elif roles.detects_time:
        dataset = detect_time_column(dataset, columns.values(), roles.needs_time)
    if roles.shuffles_rows:
        return dataset
    keys = [columns[name] for name in screening if name != roles.time]
    order_columns = [
        column
        for name, column in columns.items()
        if column.feature.kind == "date"
        or name == roles.time
        or (
            dataset.drop_reasons.get(name) in (DropReason.ROW_COUNTER, DropReason.IDENTIFIER)
            and not column.feature.levels
        )
    ]
    dataset = detect_dependent_rows(dataset, keys, order_columns, not roles.follows_split)
    key_names = {grouping.column for grouping in dataset.groupings if grouping.kind == "key"}
    pure_keys = {
        key.feature.name for key in keys if key.feature.name in key_names and is_pure_key(key)
    }
    return _drop_keys(dataset, pure_keys)


def _drop_keys(dataset: Dataset, names: set[str]) -> Dataset:
    """Remove the features of the columns `names`: their values do not recur in held-out groups."""
    indices = [
        j
        for j, feature in enumerate(dataset.features)
        if (feature.source or feature.name) not in names
    ]
    if len(indices) == len(dataset.features):
        return dataset
    return replace(
        dataset,
        X=dataset.X[:, indices],
        features=tuple(dataset.features[j] for j in indices),
        drop_reasons=dict.fromkeys(sorted(names), DropReason.GROUP_KEY) | dataset.drop_reasons,
        raw_headers={
            name: header for name, header in dataset.raw_headers.items() if name not in names
        },
    )


def extract_labels(
    name: str, table: Table, roles: ColumnRoles, allow_continuous: bool
) -> tuple[Table, Dataset]:
    """Parse the target and the split column.

    Parameters
    ----------
    allow_continuous : bool
        Whether to accept a target that looks like a measurement or an identifier.

    Returns
    -------
    table : Table
        The rows that have a label, with the mostly non-zero sparse columns densified.
    dataset : Dataset
        The labels of those rows. `X` is None until `with_features` sets it.
    """
    positional_names = tuple(table.names) if table.is_headerless and table.matrix is None else ()
    table = table.densify_columns(_select_dense_columns(table, roles))
    codes, classes = target.parse_labels(
        table, roles.target, roles.ordinal.get(roles.target), allow_continuous
    )
    is_unlabeled = np.isnan(codes)
    unlabeled_rows = table.row_numbers[is_unlabeled].tolist()
    notes = (*table.notes, *target.build_label_notes(classes, unlabeled_rows))
    if is_unlabeled.any():
        table = table.take(np.flatnonzero(~is_unlabeled))
    return table, Dataset(
        name,
        None,
        codes[~is_unlabeled].astype(np.int64),
        classes,
        features=(),
        is_test=parse_split_column(table, roles.split) if roles.split else None,
        notes=notes,
        target=roles.target,
        positional_names=positional_names,
    )


def with_features(dataset: Dataset, table: Table, columns: Sequence[ParsedColumn]) -> Dataset:
    """Return a copy of `dataset` whose features are `table.matrix`, followed by `columns`."""
    features = (*map(Feature, table.matrix_names), *(column.feature for column in columns))
    all_headers = table.metadata.raw_headers
    headers = {
        feature.name: all_headers[feature.name]
        for feature in features
        if feature.name in all_headers
    }
    X = _stack_columns(table.matrix, [column.values for column in columns])
    return replace(dataset, X=X, features=features, raw_headers=headers)


def _stack_columns(
    matrix: sparse.csr_array | None, dense_columns: list[Floats]
) -> Floats | sparse.csr_array:
    if matrix is None:
        return np.column_stack(dense_columns)
    return to_canonical_csr(
        sparse.hstack([matrix, np.column_stack(dense_columns)]) if dense_columns else matrix
    )


def _select_dense_columns(table: Table, roles: ColumnRoles) -> Iterable[str]:
    """Select the sparse columns that need type inference: named ones, and mostly non-zero ones."""
    if table.matrix is None:
        return []
    n_rows, n_columns = table.matrix.shape
    if table.matrix.nnz > n_rows * n_columns / 2:
        return table.names
    dense_indices = np.flatnonzero(
        np.bincount(table.matrix.indices, minlength=n_columns) > n_rows / 2
    )
    return [*roles.non_numeric_columns, *(table.matrix_names[j] for j in dense_indices)]


def _infer_columns(table: Table, roles: ColumnRoles, names: list[str]) -> dict[str, ParsedColumn]:
    """Parse the columns `names` and the time column. One error lists all ambiguous columns.

    A column of `dataset.drop` is parsed too if it may be a key or a date, because dropping it does
    not make the rows independent.
    """
    decimal = numbers.infer_decimal_mark(table.untyped_columns, roles.decimal)
    parsed, errors = {}, []
    for name in dict.fromkeys(filter(None, [*names, roles.time])):
        try:
            parsed[name] = infer_column(table, name, roles, decimal)
        except AmbiguousColumnError as error:
            errors.append(error)
    if len(errors) > 1:
        causes = [f"  {error.cause}" for error in errors[:50]]
        fixes = dict.fromkeys(error.fix for error in errors)
        raise UserError("\n".join([f"{len(errors):,} columns are ambiguous:", *causes, *fixes]))
    if errors:
        raise errors[0]
    for name in (name for name in roles.drop if name not in parsed):
        raw_column = table.columns[name]
        if (
            has_compound_identifiers(raw_column)
            or len(raw_column.unique()) * MIN_ROWS_PER_KEY <= len(raw_column)
            or are_dates(raw_column)
        ):
            with suppress(UserError):
                parsed[name] = infer_column(table, name, roles, decimal)
    return parsed


def _screen_columns(
    parsed: dict[str, ParsedColumn], roles: ColumnRoles, dataset: Dataset
) -> dict[str, ScreeningResult]:
    dates = [column.values for column in parsed.values() if "day" in column.feature.date_parts]
    screening = {
        name: screen_column(column, dataset.y, dataset.classes, dates)
        for name, column in parsed.items()
        if name not in roles.keep
    }
    for name in find_one_hot_copies({name: parsed[name].values for name in parsed}, dataset.y):
        if name not in roles.keep:
            screening[name] = ScreeningResult(DropReason.ONE_HOT_TARGET)
    return screening


def mask_huge_values(dataset: Dataset) -> Dataset:
    """Replace the overflowing values of a sparse `X` with NaN, in place, and add a note.

    Dense columns need no masking, because their parsers do it.
    """
    X = dataset.X
    if not sparse.issparse(X) or not (np.abs(X.data) > NumberParser().max_valid_abs).any():
        return dataset
    parser = NumberParser(max_valid_abs=numbers.compute_overflow_threshold(X.data))
    is_huge, schema = np.abs(X.data) > parser.max_valid_abs, ColumnSchema("numeric", parser)
    X.data[is_huge] = np.nan
    features = tuple(
        replace(feature, schema=schema)
        if feature.kind == "numeric" and not feature.schema
        else feature
        for feature in dataset.features
    )
    dataset = replace(dataset, features=features)
    if not is_huge.any():
        return dataset
    names = format_list(features[j].name for j in np.unique(X.indices[is_huge]))
    return dataset.with_notes(
        f"Read as missing in {names}: {format_count(is_huge.sum(), 'huge value')}."
    )


def _build_feature_notes(feature_columns: list[ParsedColumn]) -> list[str]:
    notes = []
    if constant_names := [
        column.feature.name
        for column in feature_columns
        if (column.values == column.values[0]).all()
    ]:
        notes.append(f"Constant, and so of no use: {format_list(constant_names)}.")
    if n_missing := sum(int(np.isnan(column.values).sum()) for column in feature_columns):
        notes.append(f"{format_count(n_missing, 'missing value')}, handled within each fold.")
    return notes
