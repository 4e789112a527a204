"""Plot score against a cost, with the Pareto front and the recommended cell."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.recommendation import is_within_limits, select_pareto_front
from bench.report.charts import style
from bench.report.charts.canvas import (
    Canvas,
    PlotOptions,
    make_marker_handle,
    make_patch_handle,
    make_strategy_handles,
    make_treatment_handles,
    mark_better_corner,
    set_log_axis,
    set_score_axis,
)
from bench.report.document import Chart
from bench.report.formatting import (
    COST_FORMATS,
    ScoreFormatter,
    capitalize_first,
    describe_cell,
    format_option,
    format_settings,
    truncate_labels,
)

_MAX_STRATEGY_COLORS = 6
_MAX_TREATMENT_MARKERS = 5
_MAX_LABELS = 6
_CHARACTER_WIDTH_PT = 3.7


def plot_pareto_fronts(datasets: Sequence[DatasetAnalysis], cost: str, name: str) -> Chart:
    """Plot each cell's score against `cost`, a key of `COST_FORMATS`, with a panel per dataset."""
    formatter, is_single = ScoreFormatter.from_table(datasets[0].score_table), len(datasets) == 1
    tables = [_select_points(dataset) for dataset in datasets]
    all_points = pd.concat(tables)
    recommended = [dataset.record.cell for dataset in datasets if dataset.record]
    # The options of the recommended and the best cells get their own color or marker.
    ranked = pd.concat(
        [all_points.loc[recommended], datasets[0].score_table.sort_best_first(all_points)]
    )
    strategies = ranked["strategy"].unique()[:_MAX_STRATEGY_COLORS]
    treatments = ranked["imbalance"].unique()[:_MAX_TREATMENT_MARKERS]
    n_columns = len(datasets) if len(datasets) < 4 else 2 if len(datasets) == 4 else 3
    n_rows = -(-len(datasets) // n_columns)
    canvas = Canvas(2.7 if is_single else 0.6 + 1.8 * n_rows, n_rows, n_columns)
    titles = truncate_labels([dataset.variant_name for dataset in datasets], 36)
    panels = zip(canvas.axes.flat, datasets, tables, titles, strict=False)
    for axes, dataset, points, title in panels:
        points["color"] = [
            style.get_strategy_color(strategy) if strategy in strategies else style.LIGHT_COLOR
            for strategy in points["strategy"]
        ]
        points["marker"] = [
            style.get_treatment_marker(treatment) if treatment in treatments else "."
            for treatment in points["imbalance"]
        ]
        _draw_panel(axes, dataset, points, cost, is_single)
        tooltips = _format_tooltips(dataset, points, cost)
        canvas.add_tooltips(axes, points[cost], points["y"], tooltips)
        axes.set_title("" if is_single else title)
    for axes in canvas.axes.flat[len(datasets) :]:
        axes.remove()
    for axes in canvas.axes[:, 0]:
        axes.set_ylabel(formatter.axis_label)
    _add_legends(canvas, all_points, strategies, treatments, bool(recommended))
    if is_single and recommended:
        canvas.apply_layout()
        _label_front(canvas.axes[0, 0], datasets[0], all_points, cost)
    cost_label = COST_FORMATS[cost][0].lower()
    caption = f"{capitalize_first(formatter.metric_name)} against {cost_label}, one point per cell."
    if len(all_points) < sum(len(dataset.score_table.table) for dataset in datasets):
        caption += " Each panel holds only the cells timed on the machine of its choice."
    return canvas.to_chart(name, caption)


def _select_points(dataset: DatasetAnalysis) -> pd.DataFrame:
    """Select the cells timed on the recommended cell's machine, and add the plotted columns."""
    table = dataset.score_table.table
    machine = table.at[dataset.recommendation.cell or table.index[0], "machine"]
    table = table[table["machine"] == machine]
    return table.assign(
        y=ScoreFormatter.from_table(dataset.score_table).factor * table["score"],
        is_eligible=is_within_limits(table, dataset.limits),
        strategy=table["strategy"].mask(table["is_ensemble"], "ensemble"),
        imbalance=table["imbalance"].mask(table["is_ensemble"], "ensemble"),
    )


def _add_legends(
    canvas: Canvas,
    points: pd.DataFrame,
    strategies: Sequence[str],
    treatments: Sequence[str],
    has_recommendation: bool,
) -> None:
    """Explain the colors and markers above the panels, and the annotations below."""
    upper = make_strategy_handles({*strategies} - {"ensemble"})
    if points["strategy"].nunique() > len(strategies):
        upper.append(make_patch_handle("other", style.LIGHT_COLOR))
    if len(treatments) > 1:
        upper += make_treatment_handles(treatments)
    if points["imbalance"].nunique() > len(treatments):
        upper.append(make_marker_handle("other", marker="."))
    canvas.add_legend(upper)
    lower = []
    if not points["is_eligible"].all():
        lower.append(make_marker_handle("over a limit", mfc="white", ms=4.5))
    if has_recommendation:
        front_label = "front: nothing is both better and cheaper"
        lower += [
            make_marker_handle("the choice", style.TEXT_COLOR, mfc="none", ms=9),
            make_patch_handle("practically as good as the best", style.BAND_COLOR),
            make_marker_handle(front_label, style.LIGHT_COLOR, "", ls="-"),
        ]
    canvas.add_legend(lower, "lower")


def _draw_panel(
    axes: Axes, dataset: DatasetAnalysis, points: pd.DataFrame, cost: str, is_large: bool
) -> None:
    sign, formatter = dataset.score_table.sign, ScoreFormatter.from_table(dataset.score_table)
    margin, (cost_label, format_cost) = formatter.factor * formatter.margin, COST_FORMATS[cost]
    marker_size = (5.5 if is_large else 4.5) * (1 if len(points) < 150 else 0.7)
    for (color, marker, is_eligible), group in points.groupby(["color", "marker", "is_eligible"]):
        axes.plot(
            group[cost],
            group["y"],
            marker,
            ms=1.7 * marker_size if marker == "*" else marker_size,
            mfc=color if is_eligible else "white",
            mec="white" if is_eligible else color,
            mew=0.3 if is_eligible else 0.6,
            zorder=2 if color == style.LIGHT_COLOR else 3,
        )
    left_padding = 0.3 if is_large else 0.14  # for the labels
    set_log_axis(axes, "x", points[cost], format_cost, 8 if is_large else 4, (left_padding, 0.06))
    low, high = points["y"].min(), points["y"].max()
    y_range, y_center = max(high - low, 4 * margin), (low + high) / 2
    below, above = (0.06, 0.14 if is_large else 0.22)[::sign]  # more padding on the better side
    axes.set_ylim(y_center - (0.5 + below) * y_range, y_center + (0.5 + above) * y_range)
    if dataset.record:
        front = select_pareto_front(points[points["is_eligible"]], cost, sign)
        x, y = [*front[cost], axes.get_xlim()[1]], [*front["y"], front["y"].iloc[-1]]
        axes.step(x, y, where="post", color=style.LIGHT_COLOR, lw=1, zorder=1.5)
        axes.axhspan(y[-1], y[-1] - sign * margin, color=style.BAND_COLOR, lw=0, zorder=0)
        center, ring_size = points.loc[dataset.record.cell, [cost, "y"]], 2.2 * marker_size
        axes.plot(*center, "o", ms=ring_size, mfc="none", mec=style.TEXT_COLOR, mew=1.1, zorder=4)
    set_score_axis(axes, 6 if is_large else 5)
    if formatter.factor > 1:  # the padding may extend above 100%, but no tick does
        bottom, top = axes.get_ylim()
        axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= min(top, 100)])
    mark_better_corner(axes, sign)
    axes.set_xlabel(f"{cost_label} (log scale)")


def _label_front(axes: Axes, dataset: DatasetAnalysis, points: pd.DataFrame, cost: str) -> None:
    """Label the recommended cell, and the cells of the front whose label would overlap nothing."""
    sign, recommended = dataset.score_table.sign, dataset.recommendation.cell
    data_xy = points[[cost, "y"]]
    pixels = pd.DataFrame(axes.transData.transform(data_xy.to_numpy()), points.index, ["x", "y"])
    front = select_pareto_front(points[points["is_eligible"]], cost, sign)
    candidates = points.loc[list(dict.fromkeys([recommended, *front.index[::-1]]))]
    labels = truncate_labels(_format_distinct_labels(dataset, candidates), 44)
    label_boxes: list[tuple[float, float, float]] = []  # left, right, y
    for cell, label in zip(candidates.index, labels, strict=True):
        right, y = pixels.loc[cell] + [-8, 3 * sign]
        left = right - _CHARACTER_WIDTH_PT * len(label)
        covers_point = (pixels["x"].between(left, right) & pixels["y"].between(y - 6, y + 6)).any()
        avoids_labels = all(
            other_right < left or other_left > right or abs(other_y - y) > 9
            for other_left, other_right, other_y in label_boxes
        )
        has_space = avoids_labels and not covers_point and len(label_boxes) < _MAX_LABELS
        if left > axes.bbox.x0 and (cell == recommended or has_space):
            label_boxes.append((left, right, y))
            options: PlotOptions = {"ha": "right", "va": "center", "textcoords": "offset points"}
            options |= {"weight": "bold"} if cell == recommended else {"color": style.MUTED_COLOR}
            axes.annotate(label, tuple(data_xy.loc[cell]), (-8, 3 * sign), **options)


def _format_distinct_labels(dataset: DatasetAnalysis, cells: pd.DataFrame) -> list[str]:
    """Label each of `cells` with only the options that distinguish it from the others."""
    score_table = dataset.score_table
    texts_by_axis = {
        axis: [format_option(axis, name) for name in cells[axis]]
        for axis in ("learner", "strategy", "imbalance")
    }
    texts_by_axis["settings"] = [format_settings(score_table, row) for _, row in cells.iterrows()]
    label_parts: list[tuple[str, ...]] = [()] * len(cells)
    for texts in texts_by_axis.values():
        # An axis is added where it differs among the cells whose labels are equal so far.
        n_values = pd.Series(texts).groupby(pd.Series(label_parts).map(str)).transform("nunique")
        label_parts = [
            parts if count == 1 else (*parts, text)
            for parts, text, count in zip(label_parts, texts, n_values, strict=True)
        ]
    swept_axis = next((axis for axis in texts_by_axis if axis in score_table.swept_keys), "learner")
    return [", ".join(filter(None, parts)) or texts_by_axis[swept_axis][0] for parts in label_parts]


def _format_tooltips(dataset: DatasetAnalysis, points: pd.DataFrame, cost: str) -> list[str]:
    score_table, (cost_label, format_cost) = dataset.score_table, COST_FORMATS[cost]
    formatter = ScoreFormatter.from_table(score_table)
    return [
        f"{describe_cell(score_table, cell)}\n"
        f"{formatter.metric_name} {formatter.format_score(score)}\n"
        f"{cost_label.lower()} {format_cost(value)}\ncell {cell}"
        for cell, score, value in points[["score", cost]].itertuples()
    ]
