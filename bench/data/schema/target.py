"""The target column: inferring which one it is, and parsing its labels and a baseline's."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.io.limits import check_limit
from bench.data.schema import column_names, columns, numbers, values
from bench.data.table import Table
from bench.runtime.parsing import CategoryParser
from bench.runtime.parsing.levels import MISSING_STRINGS, normalize_level
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Floats, Indices

_TARGET_NAMES = ("target", "label", "labels")
_EDGE_TARGET_NAMES = ("class", "y")  # in other positions, a ticket's class or a coordinate


def infer_target(table: Table, assigned: Collection[str]) -> str:
    """Infer the target among the columns that are not `assigned` to another role.

    In order of priority, it is the column that the format declares, the only column with a name
    such as "label", or the only column that could hold classes, if that is first or last.

    Raises
    ------
    UserError
        If no rule applies. The message lists the candidates.
    """
    if table.target and table.target not in assigned:
        return table.target
    excluded = {*assigned, *table.metadata.unused_columns}
    unassigned = [name for name in table.columns if name not in excluded]
    edge_columns = unassigned[:1] + unassigned[-1:]
    candidates = {
        name: n_classes
        for name in unassigned
        if (n_classes := _count_possible_classes(table.columns[name]))
    }
    name_matches = [
        name
        for name in unassigned
        if name.lower() in _TARGET_NAMES
        or (name.lower() in _EDGE_TARGET_NAMES and name in edge_columns and name in candidates)
    ]
    if len(name_matches) == 1:
        return name_matches[0]
    # A feature with a few fractional values is listed, but competes only if it is first or last.
    likely = [
        name for name in candidates if name in edge_columns or not _has_fractions(table, name)
    ]
    if len(likely) == 1 and likely[0] in edge_columns:
        return likely[0]
    descriptions = (f"{name} ({n_classes} values)" for name, n_classes in candidates.items())
    hint = f"Candidates: {format_list(descriptions, 40)}."
    if not candidates:
        hint = f"No column looks like classes. The columns are: {format_list(table.names, 30)}."
    raise UserError(f"Which column is the target? Name it with dataset.target=COLUMN. {hint}")


def _has_fractions(table: Table, name: str) -> bool:
    scan = numbers.scan_column(table.columns[name])
    return not scan.is_word.any() and bool((scan.distinct_numbers % 1).any())


def _count_possible_classes(column: pa.Array) -> int:
    """Count the distinct values if they could be classes, or else return 0."""
    if pa.types.is_dictionary(column.type):
        return len(values.encode_levels(column)[1])
    distinct = pc.unique(column.drop_null())
    if not 2 <= len(distinct) <= max(len(column) / 2, 3):
        return 0
    scan = numbers.scan_column(distinct)
    has_fractions = (scan.values % 1 > 0).any()
    max_count = min(len(column) / 10, 10) if has_fractions else max(len(column) / 10, 10)
    return len(distinct) if scan.is_word.any() or len(distinct) <= max_count else 0


def parse_labels(
    table: Table, name: str, order: Sequence[object] | None, allow_continuous: bool
) -> tuple[Floats, tuple[str, ...]]:
    """Parse the column `name` as class labels.

    Among non-numeric labels, only an empty value and "?" are missing: NA and None may be classes.

    Parameters
    ----------
    order : sequence or None
        The order of the classes, from `dataset.ordinal`.
    allow_continuous : bool
        Whether to accept a column that looks like a measurement or an identifier.

    Returns
    -------
    codes : ndarray of shape (n_rows,)
        Indices into `classes`, or NaN for a missing label.
    classes : tuple of str
    """
    column = table.columns[name]
    codes, classes = values.encode_levels(column, ("", "?"))
    scan = numbers.scan_column(pa.array(classes, pa.string()))
    is_numeric = not scan.is_word.any() and (~np.isnan(scan.values)).sum() > 1
    if is_numeric and not pa.types.is_dictionary(column.type):
        codes, classes = values.encode_levels(column)
    n_rows, n_classes = int((~np.isnan(codes)).sum()), len(classes)
    if n_classes < 2:
        content = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise UserError(f"The target {name!r} has {content}. There must be two classes or more.")
    is_continuous = n_classes > max(n_rows / 2, 5)
    if is_numeric and (scan.values % 1 > 0).any():
        is_continuous |= n_classes > 20
    elif is_numeric:
        is_continuous |= n_classes > max(n_rows / 5, 30)
        if not (
            values.is_categorical(column) or column_names.is_code(name) or column_names.is_id(name)
        ):
            is_continuous |= _is_integer_measurement(codes, scan.values)
    if is_continuous and not allow_continuous:
        kind = "continuous" if is_numeric else "an identifier or free text"
        raise UserError(
            f"The target {name!r} is {kind}: "
            f"{n_classes:,} different values in {n_rows:,} rows. Choose a column of classes or "
            "cut this one into bins. If they are classes, list it in dataset.categorical."
        )
    check_limit("classes", n_classes, f"The target {name!r}")
    ordered: Sequence[str] = table.metadata.level_orders.get(name, ())
    if order:
        ordinal = columns.parse_categories(table, name, order)
        codes, classes = ordinal.values, ordinal.feature.levels
        ordered = classes
    if ordered:
        ranks = {
            normalize(level): k
            for normalize in (normalize_level, str)
            for k, level in enumerate(ordered)
        }
        present = [classes[int(k)] for k in np.unique(codes[~np.isnan(codes)])]
        ordered = tuple(sorted(present, key=lambda level: ranks.get(level, len(ranks))))
        codes, classes = values.recode(codes, classes, ordered), ordered
    return codes, _restore_plus_signs(column, classes)


def _restore_plus_signs(column: pa.Array, classes: Sequence[str]) -> tuple[str, ...]:
    """Name a class +1, not 1, if every row writes it with the sign."""
    texts = values.factorize(column)[0]
    if not (is_signed := values.match_regex(texts, r"^\+\d")).any():
        return tuple(classes)
    signed, unsigned = (
        set(map(normalize_level, values.to_strings(texts.filter(mask))))
        for mask in (is_signed, ~is_signed)
    )
    signed -= unsigned
    return tuple(f"+{name}" if name in signed and name.isdecimal() else name for name in classes)


def _is_integer_measurement(codes: Floats, numbers: Floats) -> bool:
    """Whether integer labels are many and rare, or have a tail of scattered single values."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    is_sparse_range = np.nanmax(numbers) - np.nanmin(numbers) > 1.2 * len(counts)
    has_tail = len(counts) > 30 and is_sparse_range and (counts == 1).mean() >= 0.1
    return bool(has_tail or (len(counts) > 100 and counts.mean() < 10 and counts.std() > 1))


def parse_baseline(table: Table, name: str, classes: tuple[str, ...]) -> tuple[Indices, list[str]]:
    """Parse the column `name` as the predictions of an existing system.

    Returns
    -------
    predicted : ndarray of shape (n_rows,)
        Indices into `classes`, or -1 where the value is not a class.
    notes : list of str
        A note on those rows, if there are any.
    """
    texts, codes = values.factorize(table.columns[name])
    predicted = values.expand_to_rows(
        map(CategoryParser(classes).parse_value, values.to_strings(texts)), codes
    )
    if not (is_class := predicted < len(classes)).any():
        raise UserError(
            f"dataset.baseline must hold predicted classes, such as {format_list(classes, 3)}, and "
            f"{name!r} holds {format_list(values.to_strings(texts[:3])) or 'nothing'}."
        )
    notes = []
    if not is_class.all():
        unknown_labels = values.to_strings(texts.take(np.unique(codes[predicted == len(classes)])))
        examples = format_list(
            [*unknown_labels, "empty cells"] if np.isnan(predicted).any() else unknown_labels, 5
        )
        rows = format_count((~is_class).sum(), "row")
        notes.append(
            f"The baseline {name} names no class in {rows}, which count as wrong: {examples}."
        )
    return np.where(is_class, predicted, -1).astype(np.int64), notes


def build_label_notes(classes: Sequence[str], unlabeled_rows: Sequence[int]) -> list[str]:
    """Build notes on the row numbers `unlabeled_rows`, and on classes that may be mistakes."""
    notes = []
    if len(unlabeled_rows):
        rows = format_count(len(unlabeled_rows), "row")
        notes.append(f"Left out {rows} without a label: row {format_list(unlabeled_rows, 5)}.")
    if missing_like := [name for name in classes if name in MISSING_STRINGS]:
        notes.append(
            f"{format_list(missing_like)} is read as a class. "
            "Empty those cells if it means no label."
        )
    spellings = Counter(name.lower() for name in classes)
    if case_variants := [name for name in classes if spellings[name.lower()] > 1]:
        notes.append(
            f"Classes that differ only in letter case are kept apart: {format_list(case_variants)}."
        )
    return notes
