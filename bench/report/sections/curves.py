"""The section on a numeric axis, such as the code length: how scores and costs change along it."""

from collections.abc import Iterator

import pandas as pd

from bench.analysis.curves import LENGTH_AXIS, AxisCurves, Facet, FacetTrend
from bench.analysis.recommendation import COST_TIE_RATIO
from bench.analysis.score_table import format_setting_value
from bench.report.charts.curves import format_axis_label, plot_curves, plot_treatment_curves
from bench.report.charts.style import get_sort_key
from bench.report.document import Block, Column, Finding, Section, Table
from bench.report.formatting import (
    COST_FORMATS,
    ScoreFormatter,
    capitalize_first,
    format_axis,
    format_option,
    format_ratio,
    join_with_and,
    slugify,
)

_MAX_FACETS = 6
_MAX_LINES = 4
_COSTS = ["train_s", "predict_us_per_row", "model_bytes"]


def build_curves_section(curves: AxisCurves, formatter: ScoreFormatter) -> Section:
    """Build a finding and a row of panels for each facet, and tables of all points."""
    axis, trends = curves.axis, curves.trends[:_MAX_FACETS]
    findings = [_describe_trend(curves, trend, formatter) for trend in trends]
    facets = [trend.facet for trend in trends]
    blocks: list[Block] = []
    if curves.treatment_points is not None:
        points = _add_facet_labels(curves.treatment_points)
        blocks.append(plot_treatment_curves(formatter, axis, points[points["facet"].isin(facets)]))
        blocks.append(_tabulate_points(formatter, axis, points, "treatments"))
    points = _add_facet_labels(curves.points)
    costs = ["code_distance", *_COSTS[:2]] if axis == LENGTH_AXIS else _COSTS
    blocks.append(plot_curves(formatter, axis, points[points["facet"].isin(facets)], costs))
    blocks.append(_tabulate_points(formatter, axis, points, "curves"))
    return Section(f"The effect of {_format_axis_with_article(axis)}", findings, blocks)


def _describe_trend(curves: AxisCurves, trend: FacetTrend, formatter: ScoreFormatter) -> Finding:
    lines = sorted(trend.lines, key=lambda line: get_sort_key(line.strategy.name))[:_MAX_LINES]
    changes = [
        f"from {formatter.format_score(line.first_score)} to "
        f"{formatter.format_score(line.last_score)} for {format_option('strategy', line.strategy)}"
        for line in lines
    ]
    metric = f"untreated {formatter.metric_name}" if curves.is_untreated else formatter.metric_name
    min_x, max_x = format_setting_value(trend.min_x), format_setting_value(trend.max_x)
    if curves.axis.startswith("dataset."):
        conclusion, remarks = _describe_robustness(trend, formatter)
    else:
        conclusion, remarks = _describe_saturation(trend)
    sentences = [
        f"As {_format_axis_with_article(curves.axis)} rises from {min_x} to {max_x}, {metric} goes "
        f"{join_with_and(changes)}.",
        *remarks,
        *_describe_cost_growth(trend),
    ]
    treatments = [
        f"{format_option('imbalance', row.treatment)} for {format_option('strategy', row.line)} "
        f"({formatter.format_score(row.score)})"
        for row in trend.best_treatments.itertuples()
    ]
    if treatments:
        best = join_with_and(treatments, _MAX_LINES)
        sentences.append(f"At {max_x} the best treatment is {best}.")
    return Finding(f"{_format_facet(trend.facet)}: {conclusion}.", " ".join(sentences))


def _describe_saturation(trend: FacetTrend) -> tuple[str, list[str]]:
    """State where a hyperparameter stops improving the score: a conclusion, and any remarks."""
    improving = [
        format_option("strategy", line.strategy)
        for line in trend.lines
        if line.saturation_x == trend.max_x
    ]
    saturated = [
        f"{format_setting_value(line.saturation_x)} for {format_option('strategy', line.strategy)}"
        for line in trend.lines
        if line.saturation_x < trend.max_x
    ]
    if improving:
        verb, max_x = "gains" if len(improving) == 1 else "gain", format_setting_value(trend.max_x)
        conclusion = f"{join_with_and(improving, 3)} still {verb} at {max_x}"
    else:
        last_gain_x = max(line.saturation_x for line in trend.lines)
        conclusion = f"no clear gain past {format_setting_value(last_gain_x)}"
    if saturated and len(trend.lines) > 1:
        return conclusion, [f"Clear gains end at {join_with_and(saturated)}."]
    return conclusion, []


def _describe_robustness(trend: FacetTrend, formatter: ScoreFormatter) -> tuple[str, list[str]]:
    """State which strategy loses least along a dataset axis: a conclusion, and any remarks."""
    if (difference := trend.change_difference) is None:
        return f"the score changes by {formatter.format_effect(trend.lines[0].change)}", []
    best, worst = (format_option("strategy", trend.lines[i].strategy) for i in (0, -1))
    effect = formatter.format_effect(difference)
    remark = f"The change for {best} minus that for {worst} is {effect}."
    if difference.is_gain:
        return f"{best} holds up better than {worst}", [remark]
    return "no strategy clearly holds up better", [remark]


def _describe_cost_growth(trend: FacetTrend) -> Iterator[str]:
    """State, by engine, how training time grows and how two strategies compare at `max_x`."""
    for engine, growth in trend.cost_growth.groupby("engine_used"):
        growth = growth.sort_values(
            "line", key=lambda strategies: strategies.map(lambda option: get_sort_key(option.name))
        )
        names = [format_option("strategy", strategy) for strategy in growth["line"]]
        changes = [
            f"{format_ratio(ratio)} for {name}"
            for name, ratio in zip(names, growth["train_s"], strict=True)
            if not 1 / COST_TIE_RATIO < ratio < COST_TIE_RATIO
        ]
        clauses = [f"training time changes {join_with_and(changes, _MAX_LINES)}"] if changes else []
        if len(growth) > 1:
            final_costs = growth[[f"{cost}_far" for cost in _COSTS]].clip(1e-9)
            train, predict, size = (final_costs.iloc[0] / final_costs.iloc[1]).map(format_ratio)
            clauses.append(
                f"at {format_setting_value(trend.max_x)}, {names[0]} takes {train} the time of "
                f"{names[1]} to train and {predict} to predict, at {size} the size"
            )
        if clauses:
            yield f"{capitalize_first(str(engine))} engine: {'; '.join(clauses)}."


def _format_axis_with_article(axis: str) -> str:
    name = format_axis(axis)
    return f"the {name}" if " " in name else name


def _format_facet(facet: Facet) -> str:
    learner = capitalize_first(format_option("learner", facet.learner))
    label = f"{learner} on {join_with_and(facet.datasets, 3)}"
    return f"{label} ({facet.machine})" if facet.machine else label


def _add_facet_labels(points: pd.DataFrame) -> pd.DataFrame:
    return points.assign(setting=points["facet"].map(_format_facet))


def _tabulate_points(
    formatter: ScoreFormatter, axis: str, points: pd.DataFrame, name_suffix: str
) -> Table:
    frame = points.assign(
        strategy=[format_option("strategy", strategy) for strategy in points["line"]],
        interval=list(map(formatter.format_interval, points["low"], points["high"], strict=True)),
    )
    columns = [
        Column("strategy", "Strategy"),
        Column("x", format_axis_label(axis), "{:.4g}".format),
        Column("score", "Score", formatter.format_score),
        Column("interval", "95% interval", str),
    ]
    if "treatment" in frame:
        frame["treatment"] = [format_option("imbalance", option) for option in frame["treatment"]]
        columns.insert(1, Column("treatment", "Treatment"))
    else:
        columns += [Column(cost, *COST_FORMATS[cost]) for cost in _COSTS]
        columns.append(Column("engine_used", "Engine"))
    columns.append(Column("setting", "Setting"))
    frame = frame[[*(column.key for column in columns), "low", "high", "code_distance"]]
    caption = f"The points of the curves against {format_axis(axis)}, over the matched settings."
    max_pdf_rows = len(frame) if len(frame) <= 30 else 0
    return Table(f"{slugify(axis)}-{name_suffix}", caption, frame, columns, max_pdf_rows)
