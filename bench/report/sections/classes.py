"""The section on each class: the recommended model's confusion matrix, and recall by treatment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.diagnostics import compute_mean_confusion, tabulate_recall_by_treatment
from bench.report.charts.heatmaps import plot_recall_and_confusion
from bench.report.document import Chart, Column, Finding, Section, Table
from bench.report.formatting import (
    capitalize_first,
    describe_cell,
    format_number,
    format_option,
    format_percent,
)
from bench.utils.formatting import format_count

_MAX_PLOTTED_CLASSES = 14
_MAX_PLOTTED_TREATMENTS = 6
_MAX_CLASS_PAIRS = 2000
_ROW_COUNT_COLUMN = Column("rows", "Rows", format_number)


def build_classes_section(datasets: Sequence[DatasetAnalysis]) -> Section:
    """Build a finding, a chart and two tables for each dataset. Each must have a `record`."""
    section = Section("Class by class")
    for number, dataset in enumerate(datasets, 1):
        assert dataset.record is not None
        cell, name, dataset_name = dataset.record.cell, f"classes-{number}", dataset.variant_name
        confusion = compute_mean_confusion(dataset.record)
        counts = confusion.to_numpy()
        y_true, predicted = np.nonzero(counts)
        pairs = pd.DataFrame(
            {"truth": confusion.index[y_true], "predicted": confusion.index[predicted]}
        ).assign(rows=counts[y_true, predicted])
        recall = tabulate_recall_by_treatment(dataset.score_table, cell)
        recall.columns = [
            format_option("imbalance", treatment) if treatment else "the choice"
            for treatment in recall
        ]
        section.findings.append(_describe_top_error(dataset_name, pairs[y_true != predicted]))
        section.blocks += [
            _plot_weakest_classes(dataset, cell, recall, confusion, name),
            _tabulate_recall(dataset_name, recall, confusion.sum(axis=1), name),
            _tabulate_class_pairs(dataset_name, pairs, name),
        ]
    return section


def _describe_top_error(dataset_name: str, errors: pd.DataFrame) -> Finding:
    if errors.empty:
        return Finding(f"On {dataset_name} the choice made no error.")
    true_class, predicted_class, n_rows = errors.loc[errors["rows"].idxmax()]
    all_errors = format_count(round(errors["rows"].sum()), "error")
    return Finding(
        f"On {dataset_name}, the commonest error takes class {true_class} for {predicted_class}.",
        f"That is {n_rows:,.0f} of the choice's {all_errors}.",
    )


def _plot_weakest_classes(
    dataset: DatasetAnalysis, cell: str, recall: pd.DataFrame, confusion: pd.DataFrame, name: str
) -> Chart:
    """Plot the classes of lowest recall, largest first. One column sums all other predictions."""
    class_counts = confusion.sum(axis=1)
    weakest = recall.iloc[:, 0].nsmallest(_MAX_PLOTTED_CLASSES).index
    classes = class_counts[weakest].sort_values(ascending=False).index
    matrix = confusion.loc[classes, classes]
    caption = (
        f"The true classes of {dataset.variant_name}, with their test rows. Right: the confusion "
        f"matrix of the choice, {describe_cell(dataset.score_table, cell)}, shaded by the share of "
        "each row. "
    )
    if recall.shape[1] > 1:
        caption += "Left: its recall, then that of the same model under other treatments."
    else:
        caption += "Left: its recall."
    if len(classes) < len(confusion):
        remainder = (class_counts[classes] - matrix.sum(axis=1)).rename("all others")
        matrix = pd.concat([matrix, remainder], axis=1)
        caption += f" These are its {len(classes)} weakest classes of {len(confusion)}."
    plotted_recall = recall.loc[classes].iloc[:, :_MAX_PLOTTED_TREATMENTS]
    return plot_recall_and_confusion(name, caption, plotted_recall, matrix, class_counts[classes])


def _tabulate_recall(
    dataset_name: str, recall: pd.DataFrame, class_counts: pd.Series, name: str
) -> Table:
    frame = recall.add_prefix("recall ").assign(rows=class_counts)
    frame = frame.rename_axis("class").reset_index()
    columns = [Column("class", "Class"), _ROW_COUNT_COLUMN]
    columns += [Column(f"recall {key}", capitalize_first(key), format_percent) for key in recall]
    caption = f"Recall of each class on {dataset_name}."
    return Table(f"{name}-recall", caption, frame, columns, max_pdf_rows=0)


def _tabulate_class_pairs(dataset_name: str, pairs: pd.DataFrame, name: str) -> Table:
    """Tabulate the nonzero entries of the confusion matrix."""
    columns = [Column("truth", "True class"), Column("predicted", "Predicted"), _ROW_COUNT_COLUMN]
    truncation = f", the {_MAX_CLASS_PAIRS:,} commonest" if len(pairs) > _MAX_CLASS_PAIRS else ""
    frame = pairs.nlargest(_MAX_CLASS_PAIRS, "rows").sort_index()
    caption = f"The choice's answers on {dataset_name}{truncation}."
    return Table(f"{name}-confusion", caption, frame, columns, max_pdf_rows=0)
