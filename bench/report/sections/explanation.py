"""The sections on the recommended model's score over time, and its permutation importances."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import pandas as pd

from bench.analysis.diagnostics import compute_scores_over_time
from bench.report.charts.series import Panel, Series, plot_intervals, plot_series
from bench.report.document import Column, Finding, NumberFormat, Section, Table
from bench.report.formatting import (
    ScoreFormatter,
    capitalize_first,
    format_number,
    format_percent,
    join_with_and,
    truncate_label,
)
from bench.results.explanation import Explanation
from bench.results.metrics.base import Metric
from bench.results.record import Record
from bench.utils.formatting import format_count

_MAX_PLOTTED_COLUMNS = 15


def build_timeline_section(
    record: Record,
    metric: Metric,
    formatter: ScoreFormatter,
    explanation: Explanation | None,
    name_suffix: str,
) -> Section | None:
    """Build the section on the score in each period, or return None if the rows have no time."""
    if record.predictions.time is None or (frame := compute_scores_over_time(record, metric)).empty:
        return None
    time_column, format_score = record.data.time, formatter.format_score
    assert time_column is not None
    format_time: NumberFormat = _format_date if time_column.is_date else "{:g}".format
    frame["period"] = frame["start"].map(format_time) + " to " + frame["end"].map(format_time)
    midpoints = (frame["start"] + frame["end"]) / 2
    time_range = frame[["start", "end"]].stack().iloc[[0, -1]]
    tooltips = frame["period"] + f"\n{formatter.metric_name} " + frame["score"].map(format_score)
    y, pooled_score = formatter.factor * frame["score"], record.metrics[metric.name]
    series = [
        Series("a period", "line_with_markers", midpoints, y, list(tooltips)),
        Series("all periods", "reference_line", time_range, [formatter.factor * pooled_score] * 2),
    ]
    worst = frame.loc[(metric.sign * frame["score"]).idxmin()]
    findings = [
        *_describe_shuffling_bias(record, formatter, explanation),
        Finding(
            f"The latest period scores {format_score(frame['score'].iloc[-1])}.",
            f"All periods together score {format_score(pooled_score)}, and the worst, "
            f"{worst['period']}, {format_score(worst['score'])}. Each has about "
            f"{frame['rows'].median():,.0f} rows, so single periods are noisy.",
        ),
    ]
    columns = [
        Column("period", "Period"),
        Column("score", "Score", format_score),
        Column("accuracy", "Accuracy", format_percent),
        Column("rows", "Rows", format_number),
    ]
    name = f"over-time{name_suffix}"
    table = Table(name, "The score in each period.", frame, columns, max_pdf_rows=0)
    panel = Panel(truncate_label(time_column.column), formatter.axis_label, series, format_time)
    caption = (
        f"{capitalize_first(formatter.metric_name)} of the choice over time, always trained on "
        "earlier rows."
    )
    return Section("Over time", findings, [plot_series(name, caption, [panel]), table])


def build_importance_section(
    explanation: Explanation | None, formatter: ScoreFormatter, name_suffix: str
) -> Section | None:
    """Build the section on permutation importances, or return None if there are none."""
    if explanation is None or not explanation.importances:
        return None
    frame = pd.DataFrame(
        [(item.column, item.score_drop, item.low, item.high) for item in explanation.importances],
        columns=["column", "drop", "low", "high"],
    )
    metric_name, unit_suffix = formatter.metric_name, formatter.unit_suffix
    low, high = (frame[bound].map(formatter.format_difference) for bound in ("low", "high"))
    frame["interval"] = low + " to " + high
    significant, top = frame[frame["low"] > 0], frame.head(_MAX_PLOTTED_COLUMNS)
    finding = Finding("No single column is shown to matter.", "Others may stand in for each.")
    if len(significant):
        drops = [
            f"{row.column} ({formatter.format_unitless(row.drop)})"
            for row in significant.itertuples()
        ]
        finding = Finding(
            f"It leans most on {significant['column'].iloc[0]}.",
            f"Shuffling a column clearly worsens {metric_name}{unit_suffix} for {len(significant)} "
            f"of {explanation.n_columns}: {join_with_and(drops, 5)}.",
        )
    caption = (
        "Permutation importance for the choice on "
        f"{format_count(explanation.n_rows, 'held-out row')}, with 95% intervals"
        f"{_format_subsampling(explanation)}. Columns that say the same hide each other's worth."
    )
    x_label = f"Worsening of {metric_name} when the column is shuffled{unit_suffix}"
    tooltips = [
        f"{row.column}\n{formatter.format_points(row.drop)} ({row.interval})"
        for row in top.itertuples()
    ]
    estimates = formatter.factor * top[["drop", "low", "high"]].to_numpy()
    columns = [
        Column("column", "Column"),
        Column("drop", f"Worsening{unit_suffix}", formatter.format_difference),
        Column("interval", "95% interval", str),
    ]
    name = f"importance{name_suffix}"
    table = Table(name, "The importance of each column.", frame, columns, max_pdf_rows=0)
    chart = plot_intervals(name, caption, x_label, list(top["column"]), estimates, tooltips)
    return Section("Which columns matter", [finding], [chart, table])


def _describe_shuffling_bias(
    record: Record, formatter: ScoreFormatter, explanation: Explanation | None
) -> Iterator[Finding]:
    """Compare the scores under shuffled and forward folds, if `explanation` has both."""
    if explanation is None:
        return
    shuffled, forward = explanation.shuffled_score, explanation.forward_score
    if shuffled is None or forward is None:
        return
    headline = (
        f"Shuffled folds give {formatter.format_score(shuffled)}, forward ones "
        f"{formatter.format_score(forward)}."
    )
    detail = (
        f"That is a gap of {formatter.format_points(shuffled - forward)} in the recommended "
        f"model's {formatter.metric_name}{_format_subsampling(explanation)}. It has no interval, "
        "and a small one may be noise."
    )
    time_column = record.data.time
    if time_column and time_column.detected and time_column.forward_accuracy is not None:
        detail += (
            " Forward validation was chosen on another gap, that in a quick model's accuracy: "
            f"{time_column.shuffled_accuracy:.0%} shuffled and "
            f"{time_column.forward_accuracy:.0%} forward."
        )
    yield Finding(headline, detail)


def _format_subsampling(explanation: Explanation) -> str:
    fraction = explanation.train_fraction
    return f", when fitted on {fraction:.0%} of the training rows" if fraction < 1 else ""


def _format_date(days_since_epoch: float) -> str:
    return (datetime(1970, 1, 1) + timedelta(days_since_epoch)).date().isoformat()
