"""Plot scores and costs along a numeric axis, such as the code length."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from bench.analysis.score_table import format_setting_value
from bench.report.charts import style
from bench.report.charts.canvas import (
    Canvas,
    PlotOptions,
    make_marker_handle,
    make_strategy_handles,
    make_treatment_handles,
    set_log_axis,
    set_row_title,
    set_score_axis,
)
from bench.report.document import Chart, NumberFormat
from bench.report.formatting import (
    COST_FORMATS,
    ScoreFormatter,
    capitalize_first,
    format_axis,
    format_number,
    format_option,
    slugify,
    truncate_label,
)

_Y_LABELS = {
    "train_s": "Training time",
    "predict_us_per_row": "Prediction per row",
    "model_bytes": "Model size",
    "code_distance": "Code distance",
}


def plot_curves(
    formatter: ScoreFormatter, axis: str, points: pd.DataFrame, costs: list[str]
) -> Chart:
    """Plot the score and each of `costs` against `axis`, with a line per strategy and engine.

    `points` is `AxisCurves.points` with a column `setting`, each value of which gets a row of
    panels.
    """
    facets = points.groupby("setting", sort=False)
    n_rows = len(facets)
    height = 0.55 + (1.8 if n_rows == 1 else 1.5 if n_rows < 3 else 1.25) * n_rows
    canvas = Canvas(height, n_rows, 1 + len(costs), sharex="row")
    has_both_engines = points["engine_used"].nunique() > 1
    for panels, (setting, facet_points) in zip(canvas.axes, facets, strict=True):
        for axes, column in zip(panels, ["score", *costs], strict=True):
            for (strategy, engine), line in facet_points.groupby(["line", "engine_used"]):
                options: PlotOptions = {"color": style.get_strategy_color(strategy.name)}
                if has_both_engines and engine == "plain":
                    options |= {"ls": (0, (3, 1.5)), "mfc": "white"}
                name = f"{format_option('strategy', strategy)}, {engine} engine"
                _draw_line(canvas, axes, formatter, line, column, name, options)
            if column in COST_FORMATS:
                set_log_axis(axes, "y", facet_points[column], COST_FORMATS[column][1])
                axes.grid(axis="y")
            else:
                set_score_axis(axes, 4)
            axes.set_ylabel(_Y_LABELS.get(column, formatter.axis_label if n_rows < 3 else "Score"))
        _set_x_ticks(panels[0], facet_points, 4 if len(costs) > 2 else 5)
        set_row_title(panels[0], str(setting))
    for axes in canvas.axes[-1]:
        axes.set_xlabel(truncate_label(format_axis_label(axis)))
    handles = make_strategy_handles(strategy.name for strategy in points["line"])
    caption = f"{capitalize_first(formatter.metric_name)} and costs against {format_axis(axis)}. "
    if has_both_engines:
        handles.append(make_marker_handle("fused engine", ls="-", ms=3))
        handles.append(make_marker_handle("plain engine", ls="--", mfc="white", ms=3))
        caption += "Costs are on logarithmic axes."
    else:
        engine = points["engine_used"].iloc[0]
        caption += f"Costs are on logarithmic axes, with the {engine} engine."
    canvas.add_legend(handles)
    if not points["swept"].all():
        caption += " A code of fixed length is a single point."
    return canvas.to_chart(f"{slugify(axis)}-curves", caption)


def plot_treatment_curves(formatter: ScoreFormatter, axis: str, points: pd.DataFrame) -> Chart:
    """Plot the score against `axis`, with a panel per strategy and a line per treatment.

    `points` is `AxisCurves.treatment_points` with a column `setting`, each value of which gets a
    row of panels.
    """
    facets = points.groupby("setting", sort=False)
    strategies = sorted(
        {*points["line"]}, key=lambda strategy: (style.get_sort_key(strategy.name), strategy)
    )[:4]
    height = 0.6 + (2 if len(facets) == 1 else 1.5) * len(facets)
    canvas = Canvas(height, len(facets), len(strategies), sharex="row", sharey="row")
    for panels, (setting, facet_points) in zip(canvas.axes, facets, strict=True):
        for axes, strategy in zip(panels, strategies, strict=True):
            strategy_points = facet_points[facet_points["line"] == strategy]
            for treatment, line in strategy_points.groupby("treatment"):
                options: PlotOptions = {
                    "color": style.get_strategy_color(strategy.name),
                    "ms": 4.2,
                    "marker": style.get_treatment_marker(treatment.name),
                    "lw": 1.8 if treatment.name == "none" else 0.7,
                }
                if "global" in treatment.settings:
                    options["mfc"] = "white"
                name = format_option("imbalance", treatment)
                _draw_line(canvas, axes, formatter, line, "score", name, options)
            set_score_axis(axes)
        _set_x_ticks(panels[0], facet_points, 6)
        set_row_title(panels[0], str(setting))
        panels[0].set_ylabel(formatter.axis_label)
    for axes in canvas.axes[-1]:
        axes.set_xlabel(format_axis_label(axis))
    handles = make_strategy_handles(strategy.name for strategy in strategies)
    handles += make_treatment_handles(treatment.name for treatment in points["treatment"])
    if any("global" in treatment.settings for treatment in points["treatment"]):
        handles.append(make_marker_handle("global scope", mfc="white"))
    canvas.add_legend(handles)
    return canvas.to_chart(
        f"{slugify(axis)}-treatments",
        f"{capitalize_first(formatter.metric_name)} against {format_axis(axis)}, a panel per "
        "strategy and a line per treatment. The thick line is untreated.",
    )


def format_axis_label(axis: str) -> str:
    """Format `axis` as a heading. A single word is a parameter's name, and keeps its case."""
    name = format_axis(axis)
    return capitalize_first(name) if " " in name else name


def _draw_line(
    canvas: Canvas,
    axes: Axes,
    formatter: ScoreFormatter,
    line: pd.DataFrame,
    column: str,
    name: str,
    options: PlotOptions,
) -> None:
    """Draw `line[column]` against `line["x"]`, with tooltips that start with `name`."""
    format_value: NumberFormat = format_number
    y = line[column]
    if column == "score":
        y, format_value = formatter.factor * y, formatter.format_score
    elif column in COST_FORMATS:
        format_value = COST_FORMATS[column][1]
    defaults: PlotOptions = {"marker": "o", "ms": 3 if len(line) > 1 else 4.5, "mew": 0.7}
    axes.plot(line["x"], y, **defaults | options)
    points = line[["x", column]].dropna()
    tooltips = [f"{name}\n{format_value(value)} at {x:.4g}" for x, value in points.to_numpy()]
    canvas.add_tooltips(axes, points["x"], y[points.index], tooltips)


def _set_x_ticks(axes: Axes, points: pd.DataFrame, max_ticks: int) -> None:
    """Put ticks at the swept values that are far enough apart, on a log scale for a wide range."""
    low, high = points["x"].min(), points["x"].max()
    if low > 0 and high >= 6 * low:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    transform = axes.xaxis.get_transform().transform
    min_distance = (transform([high]) - transform([low]))[0] / (max_ticks + 1)
    ticks: list[float] = []
    for value in sorted(points.loc[points["swept"], "x"].unique(), reverse=True):
        if not ticks or (transform([ticks[-1]]) - transform([value]))[0] >= min_distance:
            ticks.append(value)
    axes.set_xticks(ticks, [format_setting_value(float(f"{tick:.4g}")) for tick in ticks])
