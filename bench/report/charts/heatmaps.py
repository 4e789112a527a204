"""Plot annotated heatmaps: effects by setting, recall by class, and confusion matrices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize

from bench.analysis.comparison import AxisComparison
from bench.report.charts import style
from bench.report.charts.canvas import WIDTH_INCHES, Canvas, PlotOptions
from bench.report.document import Chart
from bench.report.formatting import ScoreFormatter, format_axis, format_option, truncate_labels

_MAX_SIDE_BY_SIDE_COLUMNS = 12
_GRID_WIDTH_INCHES = WIDTH_INCHES - 1.3  # the rest is for the row labels
_CHARACTERS_PER_INCH = 17
_LUMA_WEIGHTS = [0.3, 0.59, 0.11]


def plot_breakdowns(
    comparison: AxisComparison,
    breakdowns: dict[str, pd.DataFrame],
    formatter: ScoreFormatter,
    name: str,
) -> Chart:
    """Plot a heatmap of effects for each of `breakdowns`, a subset of `comparison.breakdowns`.

    Its rows are the options of the compared axis, and its columns the values of the other axis.
    """
    axis, options = comparison.axis, list(comparison.overall["option"])
    column_counts = [table[other_axis].nunique() for other_axis, table in breakdowns.items()]
    large_differences = [table["difference"].abs().quantile(0.95) for table in breakdowns.values()]
    color_limit = 2 * max(3 * formatter.margin, *large_differences)
    if (n_columns := sum(column_counts)) <= _MAX_SIDE_BY_SIDE_COLUMNS:
        height = (1.1 if n_columns > 7 else 0.7) + 0.18 * len(options)
        canvas = Canvas(height, 1, len(breakdowns), sharey=True, width_ratios=column_counts)
        columns_per_row = [n_columns] * len(breakdowns)
    else:
        canvas = Canvas(len(breakdowns) * (0.85 + 0.16 * len(options)), len(breakdowns), 1)
        columns_per_row = column_counts
    for axes, (other_axis, table), column_count in zip(
        canvas.axes.flat, breakdowns.items(), columns_per_row, strict=True
    ):
        is_identical = table["identical"] == table["pairs"]
        table = table.assign(
            gain=[effect.gain for effect in table["effect"]],
            text=table["difference"].map(formatter.format_difference).mask(is_identical, "same"),
            is_significant=[effect.is_gain or effect.is_loss for effect in table["effect"]],
        )
        grid = table.pivot(index="option", columns=other_axis).reindex(options)
        values = sorted(table[other_axis].unique(), key=style.get_sort_key)
        gains, texts, is_bold = (grid[key][values] for key in ("gain", "text", "is_significant"))
        texts.index = [format_option(axis, option) for option in options]
        texts.columns = [format_option(other_axis, value) for value in values]
        limits, column_inches = (-color_limit, color_limit), _GRID_WIDTH_INCHES / column_count
        _draw_heatmap(axes, gains, texts, style.DIVERGING_COLORMAP, limits, column_inches, is_bold)
        axes.set_title(f"By {format_axis(other_axis)}")
    reference = format_option(axis, comparison.reference)
    return canvas.to_chart(
        name,
        f"Change in {formatter.metric_name} from {reference}{formatter.unit_suffix}: "
        'purple gains, orange loses. Bold: the 95% interval excludes zero. "Same": not one '
        "prediction changed.",
    )


def plot_recall_and_confusion(
    name: str, caption: str, recall: pd.DataFrame, confusion: pd.DataFrame, class_counts: pd.Series
) -> Chart:
    """Plot recall beside the confusion matrix.

    `recall`, `confusion` and `class_counts` are indexed by the same true classes. `recall` has a
    column per treatment, and `confusion` one per predicted class.
    """
    widths = [max(recall.shape[1], 1.2) * 1.15, confusion.shape[1]]
    canvas = Canvas(1.0 + 0.175 * len(recall), 1, 2, sharey=True, width_ratios=widths)
    column_inches = _GRID_WIDTH_INCHES / sum(widths)
    names = truncate_labels(list(class_counts.index), 38)
    labels = [f"{name} ({count:,.0f})" for name, count in zip(names, class_counts, strict=True)]
    if max(map(len, class_counts.index)) > 12:  # too long to repeat under the columns
        numbers = {name: str(number) for number, name in enumerate(class_counts.index, 1)}
        labels = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
        confusion = confusion.rename(columns=numbers)
    left, right = canvas.axes[0]
    colormap = style.SEQUENTIAL_COLORMAP
    recall_texts = recall.map("{:.0%}".format).map(lambda text: text.rstrip("%"))
    _draw_heatmap(left, recall, recall_texts, colormap, (0, 1), column_inches)
    count_texts = confusion.map(lambda count: f"{count:.0f}" if count >= 0.5 else "")
    fractions = confusion.div(class_counts, axis=0)
    _draw_heatmap(right, fractions, count_texts.set_axis(labels), colormap, (0, 1), column_inches)
    left.set_title("Recall (%)")
    right.set_title("Rows predicted as")
    return canvas.to_chart(name, caption)


def _draw_heatmap(
    axes: Axes,
    values: pd.DataFrame,
    texts: pd.DataFrame,
    colormap: Colormap,
    limits: tuple[float, float],
    column_inches: float,
    bold_mask: pd.DataFrame | None = None,
) -> None:
    """Color a grid by `values` and annotate it with `texts`, whose index and columns label it."""
    matrix, norm = values.to_numpy(float), Normalize(*limits)
    axes.pcolormesh(matrix, cmap=colormap, norm=norm, edgecolors="white", lw=0.8)
    is_dark = colormap(norm(matrix))[..., :3] @ _LUMA_WEIGHTS < 0.52
    is_bold = np.zeros(matrix.shape, bool) if bold_mask is None else bold_mask.eq(True).to_numpy()
    annotations = texts.to_numpy()
    positions = [(y, x) for y, x in np.argwhere(np.isfinite(matrix)) if annotations[y, x]]
    lines = [line for position in positions for line in annotations[position].split("\n")]
    font_size = min(7.2, 72 * column_inches / (0.62 * max(map(len, lines), default=1) + 0.3))
    for y, x in positions:
        axes.text(
            x + 0.5,
            y + 0.53,
            annotations[y, x],
            ha="center",
            va="center",
            size=font_size,
            color="white" if is_dark[y, x] else style.TEXT_COLOR,
            weight="bold" if is_bold[y, x] else "normal",
            in_layout=False,
        )
    _set_column_labels(axes, list(texts.columns), _CHARACTERS_PER_INCH * column_inches)
    axes.set_yticks(np.arange(len(texts)) + 0.5, truncate_labels(list(texts.index), 56))
    axes.set_ylim(len(texts), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _set_column_labels(axes: Axes, names: list[str], max_length: float) -> None:
    """Wrap the labels if each has at most three words below `max_length`, or else rotate them."""
    labels = truncate_labels(names, 24)
    max_word_length = max(len(word) for label in labels for word in label.split() or [""])
    options: PlotOptions = {}
    if max_word_length < max_length and max(label.count(" ") for label in labels) < 3:
        labels = [text if len(text) < max_length else text.replace(" ", "\n") for text in labels]
    else:
        options = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(labels)) + 0.5, labels, **options)
