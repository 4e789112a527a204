"""Plot published test errors beside the measured ones."""

import pandas as pd

from bench.report.charts import style
from bench.report.charts.canvas import Canvas, make_marker_handle, set_row_labels
from bench.report.document import Chart


def plot_published_errors(table: pd.DataFrame) -> Chart:
    """Plot the rows of `compare_with_published` that were run, named by a column `method`."""
    canvas = Canvas(0.8 + 0.19 * len(table))
    axes = canvas.axes[0, 0]
    for y, row in enumerate(table.itertuples()):
        color = style.TEXT_COLOR
        if "strategy" in row.key:
            color = style.get_strategy_color(row.key["strategy"])
        axes.plot([row.low, row.high], [y, y], color=color, lw=1.3)
        axes.plot(row.measured, y, "o", color=color, ms=4.5)
        axes.plot(row.published, y, "|", color=style.TEXT_COLOR, ms=10, mew=1.3)
        weight = "bold" if row.verdict == "differs" else "normal"
        axes.text(
            1.02, y, row.verdict, transform=axes.get_yaxis_transform(), va="center", weight=weight
        )
    labels = [f"{row.dataset}: {row.method}" for row in table.itertuples()]
    tooltips = [
        f"{label}\npublished {row.published:.2f}%, measured {row.measured:.2f}%"
        for label, row in zip(labels, table.itertuples(), strict=True)
    ]
    canvas.add_tooltips(axes, table["measured"], range(len(table)), tooltips)
    set_row_labels(axes, labels)
    axes.set_xlim(left=0)
    axes.set_xlabel("Test error (%)")
    axes.grid(axis="x")
    canvas.add_legend(
        [
            make_marker_handle("measured, with its 95% interval", ls="-", ms=4.5),
            make_marker_handle("published", style.TEXT_COLOR, "|", ms=10, mew=1.3),
        ]
    )
    return canvas.to_chart("published", "Published and measured test error. Left is better.")
