"""Screening for columns that inflate a score: identifiers, counters and copies of the target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.data.drop_reasons import DropReason
from bench.data.leakage.comparison import AccuracyComparison
from bench.data.leakage.keys import detect_key_leakage
from bench.data.schema import column_names
from bench.data.schema.columns import ParsedColumn
from bench.utils.types import Floats, Indices, Mask

_DROP_ADVICE = "Drop it with dataset.drop unless it is known before the class is."
_GROUP_ADVICE = (
    "If new rows will have new values of it, make it dataset.group, or the scores will be too high."
)


@dataclass(frozen=True)
class ScreeningResult:
    """What to do with one column.

    Attributes
    ----------
    drop_reason : DropReason or None
        Why the column is dropped, or None if it stays a feature.
    is_group_key : bool
        Whether it identifies entities that have several rows each.
    note : str or None
        A warning about a column that stays a feature.
    comparison : AccuracyComparison or None
        The test that showed it to be a key.
    """

    drop_reason: DropReason | None = None
    is_group_key: bool = False
    note: str | None = None
    comparison: AccuracyComparison | None = None


def screen_column(
    column: ParsedColumn, y: Indices, classes: Sequence[str], dates: Sequence[Floats]
) -> ScreeningResult:
    """Decide whether to drop `column`, to group by it, or to warn about it.

    Neither high predictive power nor the order of the file is a reason to drop a column.

    Parameters
    ----------
    column : ParsedColumn
    y : ndarray of shape (n_rows,)
        Indices into `classes`.
    classes : sequence of str
    dates : sequence of ndarray of shape (n_rows,)
        The values of each date column, in days.
    """
    is_present = ~np.isnan(column.values)
    if not is_present.any():
        return ScreeningResult(DropReason.EMPTY)
    result = ScreeningResult()
    if column.feature.kind == "date":
        if len(y) >= 20 and separates_classes(column.values, y):
            result = ScreeningResult(
                note=_format_separation_note(column.feature.name, _DROP_ADVICE)
            )
    elif (result := _screen_values(column, is_present, y, dates)).drop_reason:
        return result
    if (class_index := _find_single_class(is_present, y)) is not None:
        note = f"{column.feature.name} is filled in only where the class is {classes[class_index]}."
        return replace(result, note=f"{note} {_DROP_ADVICE}")
    if (class_index := _find_single_class(~is_present, y)) is not None and not is_present[
        y == class_index
    ].any():
        note = f"{column.feature.name} is empty just where the class is {classes[class_index]}."
        return replace(result, note=f"{note} {_DROP_ADVICE}")
    return result


def _screen_values(
    column: ParsedColumn, is_present: Mask, y: Indices, dates: Sequence[Floats]
) -> ScreeningResult:
    feature, values, name = column.feature, column.values[is_present], column.feature.name
    distinct, codes = np.unique(values, return_inverse=True)
    n_rows, n_values, n_classes = len(codes), len(distinct), int(y.max()) + 1
    if n_values == 1:
        return ScreeningResult()
    class_by_value = np.empty(n_values, int)
    class_by_value[codes] = y[is_present]
    determines_class = (
        bool((class_by_value[codes] == y[is_present]).all()) and n_rows >= 2 * n_values
    )
    if determines_class and n_values == n_classes == len(set(class_by_value)):
        return ScreeningResult(DropReason.RECODED_TARGET)
    dates = [days[is_present] for days in dates]
    if feature.kind == "text":
        if comparison := detect_key_leakage(feature, codes, y[is_present], dates):
            return ScreeningResult(
                DropReason.GROUP_KEY if is_pure_key(column) else None, True, comparison=comparison
            )
        return ScreeningResult()
    is_numeric, has_id_name = feature.kind == "numeric", column_names.is_id(name)
    is_integer = not (distinct % 1).any()
    if is_numeric and is_integer and _is_row_counter(values, distinct):
        return ScreeningResult(DropReason.ROW_COUNTER)
    is_mostly_unique = n_values > n_rows / 2 and (n_values > 20 or n_values == len(y))
    if (
        has_id_name
        and is_integer
        and (is_mostly_unique or (determines_class and n_values > 2 * n_classes))
    ):
        return ScreeningResult(DropReason.IDENTIFIER, is_group_key=n_values < n_rows)
    is_subject = has_id_name or column_names.is_person(name) or column_names.is_event(name)
    if feature.kind != "ordinal" and (
        comparison := detect_key_leakage(feature, codes, y[is_present], dates)
    ):
        return ScreeningResult(
            DropReason.GROUP_KEY if is_pure_key(column) else None, True, comparison=comparison
        )
    if is_numeric and is_integer and _is_assigned_number(distinct, n_rows, name):
        return ScreeningResult(DropReason.IDENTIFIER)
    if feature.kind == "nominal" and is_mostly_unique:
        return ScreeningResult(DropReason.IDENTIFIER)
    if len(y) >= 20 and is_present.all() and is_numeric and separates_classes(values, y):
        return ScreeningResult(note=_format_separation_note(name, _DROP_ADVICE))
    if len(y) >= 20 and is_present.all() and determines_class:
        return ScreeningResult(
            note=_format_separation_note(name, f"{_GROUP_ADVICE} {_DROP_ADVICE}")
        )
    if is_integer and (has_id_name or (is_subject and n_values > 2) or name.lower() == "group"):
        return ScreeningResult(note=f"{name} is used as a feature. {_GROUP_ADVICE}")
    return ScreeningResult()


def is_pure_key(column: ParsedColumn) -> bool:
    """Test whether a key only identifies its group. An order's total also describes it."""
    feature, name = column.feature, column.feature.name
    if feature.kind == "text":
        return not any(" " in level for level in feature.levels[:50])
    if feature.kind != "numeric":
        return True
    distinct = np.unique(column.values[~np.isnan(column.values)])
    name_tests = (
        column_names.is_id,
        column_names.is_person,
        column_names.is_event,
        column_names.may_be_document,
    )
    is_serial = any(test(name) for test in name_tests) or np.ptp(distinct) < 2 * len(distinct)
    return bool(is_serial and not (distinct % 1).any())


def _format_separation_note(name: str, advice: str) -> str:
    return f"{name} alone tells the class of every row. {advice}"


def _find_single_class(mask: Mask, y: Indices) -> int | None:
    """Return the class of the rows in `mask`, if they have only one and not by chance."""
    labels = y[mask]
    if not len(labels) or np.ptp(labels):
        return None
    return int(labels[0]) if np.mean(y == labels[0]) ** len(labels) < 1e-8 else None


def find_one_hot_copies(columns: Mapping[str, Floats], y: Indices) -> list[str]:
    """Find the columns that are indicators of one class each, if they jointly determine `y`."""
    class_by_column = {}
    for name, values in columns.items():
        is_one = values == 1
        if (
            is_one.any()
            and (is_one == (y == y[is_one.argmax()])).all()
            and not values[~is_one].any()
        ):
            class_by_column[name] = y[is_one.argmax()]
    return (
        list(class_by_column) if len(set(class_by_column.values())) >= max(int(y.max()), 2) else []
    )


def _is_row_counter(values: Floats, distinct: Floats) -> bool:
    """Whether values are evenly spaced, or count up with a few restarts as in joined files."""
    if len(distinct) == len(values) >= 5 and not np.ptp(np.diff(distinct)):
        return True
    return len(distinct) > max(len(values) / 20, 31) and (np.diff(values) == 1).mean() > 0.9


def _is_assigned_number(distinct: Floats, n_rows: int, name: str) -> bool:
    """Whether integers repeat far less often than measurements of that density would."""
    if column_names.is_index(name):
        return len(distinct) > 0.9 * n_rows
    expected_repeats = len(distinct) / (2 * np.median(np.diff(distinct)))
    return bool(expected_repeats >= 12 and n_rows - len(distinct) < expected_repeats / 12)


def separates_classes(values: Floats, y: Indices) -> bool:
    """Test whether the ranges of `values` in the classes of `y` are disjoint."""
    minima = np.full(y.max() + 1, np.inf)
    maxima = -minima
    np.fmin.at(minima, y, values)
    np.fmax.at(maxima, y, values)
    order = minima.argsort()
    return bool(np.isfinite(minima).all() and (maxima[order][:-1] < minima[order][1:]).all())
