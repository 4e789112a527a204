"""Generic plots for the sections on one model: x-y series in panels, and interval estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bench.report.charts import style
from bench.report.charts.canvas import (
    Canvas,
    PlotOptions,
    make_marker_handle,
    set_log_axis,
    set_row_labels,
    set_score_axis,
)
from bench.report.document import Chart, NumberFormat
from bench.utils.types import Floats

type Coordinates = Sequence[float] | Floats | pd.Series

_SERIES_STYLES: dict[str, PlotOptions] = {
    "line": {"color": style.ACCENT_COLOR, "marker": "", "ls": "-"},
    "line_with_markers": {"color": style.ACCENT_COLOR, "marker": "o", "ls": "-", "ms": 3.5},
    "steps": {"color": style.ACCENT_COLOR, "marker": "", "ls": "-", "drawstyle": "steps-post"},
    "scatter": {"color": style.LIGHT_COLOR, "marker": "o", "ls": "", "ms": 3},
    "reference_line": {"color": style.MUTED_COLOR, "marker": "", "ls": "--", "lw": 0.8},
    "warning": {"color": style.get_strategy_color("ovr"), "marker": "o", "ls": "", "ms": 4.5},
    "star": {"color": style.TEXT_COLOR, "marker": "*", "ls": "", "ms": 9},
}


@dataclass(frozen=True)
class Series:
    """Points that are drawn in one style.

    Attributes
    ----------
    label : str
        The legend entry, or "" for none.
    style_name : str
        A key of `_SERIES_STYLES`.
    x, y : array-like of shape (n_points,)
    tooltips : sequence of str
        One per point, or none.
    """

    label: str
    style_name: str
    x: Coordinates
    y: Coordinates
    tooltips: Sequence[str] = ()


@dataclass(frozen=True)
class Panel:
    """Series that share one pair of axes. `is_logarithmic` applies to both axes."""

    x_label: str
    y_label: str
    series: Sequence[Series]
    format_x: NumberFormat | None = None
    is_logarithmic: bool = False


def plot_series(name: str, caption: str, panels: Sequence[Panel]) -> Chart:
    """Plot `panels` side by side, under one legend."""
    canvas, handles = Canvas(2.3, 1, len(panels)), {}
    for axes, panel in zip(canvas.axes[0], panels, strict=True):
        for series in [series for series in panel.series if len(series.x)]:
            options = _SERIES_STYLES[series.style_name]
            axes.plot(series.x, series.y, **options)
            if series.tooltips:
                canvas.add_tooltips(axes, series.x, series.y, series.tooltips)
            if series.label:
                handles[series.label] = make_marker_handle(series.label, **options)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        set_score_axis(axes, 6)
        if panel.is_logarithmic:
            for which in "xy":
                values = np.concatenate([getattr(series, which) for series in panel.series])
                set_log_axis(axes, which, values, "{:g}".format)
        if format_x := panel.format_x:
            axes.xaxis.set_major_locator(MaxNLocator(6 // len(panels)))
            tick_formatter = FuncFormatter(lambda x, _, format_x=format_x: format_x(x))
            axes.xaxis.set_major_formatter(tick_formatter)
    canvas.add_legend(list(handles.values()))
    return canvas.to_chart(name, caption)


def plot_intervals(
    name: str,
    caption: str,
    x_label: str,
    row_labels: Sequence[str],
    estimates: Floats,
    tooltips: Sequence[str],
) -> Chart:
    """Plot an estimate per row. `estimates` has shape (n_rows, 3): the value, low and high."""
    canvas = Canvas(0.55 + 0.18 * max(len(row_labels), 2))
    axes, y, (x, low, high) = canvas.axes[0, 0], range(len(row_labels)), np.transpose(estimates)
    axes.axvline(0, color=style.LIGHT_COLOR, lw=0.7)
    axes.hlines(y, low, high, style.ACCENT_COLOR, lw=1.5)
    axes.plot(x, y, "o", color=style.ACCENT_COLOR, ms=4.5)
    canvas.add_tooltips(axes, x, y, tooltips)
    set_row_labels(axes, row_labels)
    axes.grid(axis="x")
    axes.set_xlabel(x_label)
    return canvas.to_chart(name, caption)
