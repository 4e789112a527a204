"""Plot each option's paired difference from the reference option, and its cost ratios."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bench.analysis.comparison import AxisComparison
from bench.report.charts import style
from bench.report.charts.canvas import (
    Canvas,
    make_marker_handle,
    make_patch_handle,
    set_log_axis,
    set_row_labels,
)
from bench.report.document import Chart
from bench.report.formatting import (
    COST_FORMATS,
    ScoreFormatter,
    capitalize_first,
    format_axis,
    format_option,
    format_ratio,
    slugify,
    truncate_label,
)

_COST_LABELS = {"train_s": "Training", "predict_us_per_row": "Prediction", "model_bytes": "Size"}
_FILL_STYLES = {"fused": "full", "plain": "none", "fused against plain": "left"}


def plot_differences(comparison: AxisComparison, formatter: ScoreFormatter) -> Chart:
    """Plot a row per option: its score difference with the interval, then each cost that varies."""
    axis, overall, ratios = comparison.axis, comparison.overall, comparison.cost_ratios
    if len(ratios):
        ratios = ratios[ratios["machine"] == ratios["machine"].mode()[0]]
    costs = [cost for cost in _COST_LABELS if (abs(ratios[f"{cost}_ratio"] - 1) > 0.005).any()]
    y_by_option = pd.Series(range(len(overall)), overall["option"])
    height = 0.85 + (0.24 if len(overall) < 8 else 0.18) * max(len(overall), 2)
    canvas = Canvas(height, 1, 1 + len(costs), sharey=True, width_ratios=[2.6, *(1 for _ in costs)])
    axes = canvas.axes[0, 0]
    handles = [make_marker_handle("mean, 95% interval", style.TEXT_COLOR, ls="-")]
    margin = formatter.factor * formatter.margin
    axes.axvspan(-margin, margin, color=style.BAND_COLOR, lw=0, zorder=0)
    axes.axvline(0, color=style.LIGHT_COLOR, lw=0.7)
    if (by_dataset := comparison.breakdowns.get("dataset")) is not None:
        x, y = formatter.factor * by_dataset["difference"], by_dataset["option"].map(y_by_option)
        axes.plot(x, y, "|", color=style.LIGHT_COLOR, ms=7, mew=1)
        tooltips = by_dataset["dataset"] + "\n" + by_dataset["effect"].map(formatter.format_effect)
        canvas.add_tooltips(axes, x, y, tooltips)
        handles.append(make_marker_handle("one dataset", style.LIGHT_COLOR, "|", ms=7))
    names = [format_option(axis, option) for option in overall["option"]]
    for y, row in enumerate(overall.itertuples()):
        color, marker = style.get_option_style(axis, row.option.name)
        x, low, high = (formatter.factor * value for value in (row.difference, row.low, row.high))
        axes.plot([low, high], [y, y], color=color, lw=1.5)
        axes.plot(x, y, marker, color=color, mec="white", mew=0.4, ms=6.5)
        label = formatter.format_difference(row.difference)
        axes.text(1.01, y, label, transform=axes.get_yaxis_transform(), va="center", weight="bold")
        canvas.add_tooltips(axes, [x], [y], [f"{names[y]}\n{formatter.format_effect(row.effect)}"])
    set_row_labels(axes, names)
    reference = format_option(axis, comparison.reference)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_xlabel(f"Score minus that of {truncate_label(reference, 28)}{formatter.unit_suffix}")
    handles.append(make_patch_handle("practically equal", style.BAND_COLOR))
    for panel, cost in zip(canvas.axes[0, 1:], costs, strict=True):
        positioned_ratios = ratios.assign(y=ratios["option"].map(y_by_option))
        _draw_cost_ratios(canvas, panel, axis, positioned_ratios, cost)
    if costs and ratios["engine"].nunique() > 1:
        handles += [
            make_marker_handle(engine, fillstyle=_FILL_STYLES.get(engine, "right"), mew=0.8, ms=4.8)
            for engine in sorted({*ratios["engine"]})
        ]
    canvas.add_legend(handles)
    better_side = "Right" if overall["effect"].iloc[0].sign > 0 else "Left"
    caption = (
        f"{capitalize_first(formatter.metric_name)} against {reference}, on cells that differ only "
        f"in {format_axis(axis)}. {better_side} of zero is better."
    )
    if costs:
        caption += f" Costs are multiples of those with {reference}, for each engine apart."
    return canvas.to_chart(f"{slugify(axis)}-differences", caption)


def _draw_cost_ratios(
    canvas: Canvas, axes: Axes, axis: str, ratios: pd.DataFrame, cost: str
) -> None:
    axes.axvline(1, color=style.LIGHT_COLOR, lw=0.7)
    values = ratios[f"{cost}_ratio"]
    for option, engine, x, y in zip(
        ratios["option"], ratios["engine"], values, ratios["y"], strict=True
    ):
        color, marker = style.get_option_style(axis, option.name)
        fill_style = _FILL_STYLES.get(engine, "right")
        axes.plot(x, y, marker, color=color, fillstyle=fill_style, mew=0.8, ms=4.8)
        detail = f"{COST_FORMATS[cost][0].lower()} {format_ratio(x)}, engine: {engine}"
        canvas.add_tooltips(axes, [x], [y], [f"{format_option(axis, option)}\n{detail}"])
    set_log_axis(axes, "x", [1, *values], format_ratio, 3, (0.15, 0.15))
    axes.grid(axis="y")
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(_COST_LABELS[cost])
