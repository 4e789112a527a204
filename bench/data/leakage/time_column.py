"""Selection of the time column, and the decision whether to validate forward along it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bench.data.dataset import Dataset, Feature
from bench.data.leakage.comparison import AccuracyComparison
from bench.data.leakage.screening import separates_classes
from bench.data.leakage.temporal_leakage import measure_temporal_leakage
from bench.data.schema import column_names
from bench.data.schema.columns import ParsedColumn
from bench.utils.errors import UserError
from bench.utils.formatting import format_count
from bench.utils.splitting import TimeColumn
from bench.utils.types import Floats

_LIFETIME_DAYS = 20 * 365


def apply_time_column(dataset: Dataset, column: ParsedColumn) -> Dataset:
    """Enable forward validation along `column`. Raise a `UserError` if it defines no order."""
    feature, non_missing = column.feature, column.values[~np.isnan(column.values)]
    if feature.kind not in ("date", "numeric", "ordinal"):
        raise UserError(
            f"dataset.time needs dates or numbers, and {feature.name!r} is {feature.kind}. Name "
            "another column, or list this one in dataset.dates, dataset.numeric or dataset.ordinal."
        )
    if getattr(feature.parser, "resolution", None) == "year":
        raise UserError(
            f"No date in {feature.name!r} shows whether the day or the month comes first, so its "
            "order in time is unknown. Set dataset.day_first=true or false."
        )
    if not len(non_missing) or not np.ptp(non_missing):
        raise UserError(
            f"dataset.time needs at least 2 distinct values, and {feature.name!r} has fewer."
        )
    comparison = measure_temporal_leakage(dataset, column.values)
    timing = _describe_time_column(feature, comparison, is_forward=True, is_detected=False)
    return _set_time(dataset, column.values, timing, f"Validated forward along {feature.name}.")


def order_by_row(dataset: Dataset) -> Dataset:
    """Validate forward in the order of the file, as `dataset.time=row` requests."""
    row_numbers = np.arange(1.0, len(dataset.y) + 1)
    return apply_time_column(dataset, ParsedColumn(Feature("row"), row_numbers))


def detect_time_column(
    dataset: Dataset, columns: Iterable[ParsedColumn], required: bool
) -> Dataset:
    """Enable forward validation if `required`, or if shuffled folds score significantly higher.

    The time is the event date among `columns`. If there is none, `dataset` is returned unchanged.
    """
    if (date_column := _select_event_date(columns)) is None:
        return dataset
    name, time = date_column.feature.name, date_column.values
    if required:
        return apply_time_column(dataset, date_column)
    if separates_classes(time, dataset.y):
        return dataset.with_notes(
            f"Each class has its own period of {name}, so the past cannot teach the later ones, "
            f"and rows are shuffled. dataset.time={name} validates forward all the same."
        )
    if (comparison := measure_temporal_leakage(dataset, time)) is None:
        return dataset
    # The minimum inflation is a fifth of the error rate, clipped to [0.01, 0.02].
    is_inflated = comparison.is_inflated(
        np.clip((1 - comparison.shuffled_accuracy) / 5, 0.01, 0.02)
    )
    timing = _describe_time_column(date_column.feature, comparison, is_inflated, is_detected=True)
    if not is_inflated:
        return replace(dataset, timing=timing)
    note = (
        f"Validated forward along {name}, because shuffling inflates the score: a quick model gets "
        f"{comparison.shuffled_accuracy:.0%} of shuffled rows right, and "
        f"{comparison.strict_accuracy:.0%} of later ones. dataset.time=none shuffles."
    )
    return _set_time(dataset, time, timing, note)


def _describe_time_column(
    feature: Feature, comparison: AccuracyComparison | None, is_forward: bool, is_detected: bool
) -> TimeColumn:
    accuracies = (comparison.shuffled_accuracy, comparison.strict_accuracy) if comparison else ()
    return TimeColumn(feature.name, feature.kind == "date", is_forward, is_detected, *accuracies)


def _set_time(dataset: Dataset, time: Floats, timing: TimeColumn, note: str) -> Dataset:
    if n_undated := int(np.isnan(time).sum()):
        note += f" The folds leave out {format_count(n_undated, 'row')} without a time."
    return replace(dataset, time=time, timing=timing).with_notes(note)


def _select_event_date(columns: Iterable[ParsedColumn]) -> ParsedColumn | None:
    """Select the date that the file is sorted by, else the most complete, else the latest.

    Dates of birth are skipped. They are recognized by name, or by spanning decades in no order.
    """
    priorities = {}
    for column in columns:
        if "trend" not in column.feature.date_parts or column_names.is_birth(column.feature.name):
            continue
        non_missing = column.values[~np.isnan(column.values)]
        if len(non_missing) < max(len(column.values) / 2, 2):
            continue
        low, median, high = np.quantile(non_missing, [0.05, 0.5, 0.95])
        steps = np.diff(non_missing)
        is_sorted = min((steps < 0).mean(), (steps > 0).mean()) < 0.1
        if is_sorted or high - low < _LIFETIME_DAYS:
            priorities[column] = is_sorted, round(len(non_missing) / len(column.values), 2), median
    return max(priorities, key=priorities.__getitem__, default=None)
