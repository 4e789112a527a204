"""Compute scores and costs as functions of a numeric axis, such as the length of a code.

A facet is one panel of a figure, with one learner. It has a line for each strategy, and a line has
a point for each position `x` on the axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.analysis.effect import Effect, Outcome
from bench.analysis.pairing import (
    MEASURE_COLUMNS,
    Option,
    build_averaging_matrix,
    compute_log_measures,
    get_options,
)
from bench.analysis.score_table import COST_COLUMNS, ScoreTable, assign_blocks
from bench.results.record import DataInfo

LENGTH_AXIS, IMBALANCE_RATIO_AXIS = "strategy.length", "dataset.imbalance_ratio"

# The value of each subsetting key in the loaded data, which is defined even if the key is unset.
_MEASURE_BY_AXIS: dict[str, Callable[[DataInfo], float]] = {
    "dataset.n_classes": lambda data: len(data.classes),
    "dataset.max_rows": lambda data: data.rows,
    IMBALANCE_RATIO_AXIS: lambda data: round(max(data.counts) / max(min(data.counts), 1), 1),
}


@dataclass(frozen=True, order=True)
class Facet:
    """A learner on the datasets that have the same positions on the axis.

    `machine` is empty unless the study ran on several.
    """

    datasets: tuple[str, ...]
    learner: Option
    machine: str = ""


@dataclass(frozen=True)
class LineSummary:
    """The change in one strategy's score along the axis.

    Attributes
    ----------
    first_score, last_score : float
        At the smallest and the largest position.
    change : Effect
        `last_score` minus `first_score`.
    saturation_x : float
        The smallest position that the best one does not significantly beat by the margin.
    """

    strategy: Option
    first_score: float
    last_score: float
    change: Effect
    saturation_x: float


@dataclass(frozen=True)
class FacetTrend:
    """The changes from `min_x` to `max_x` in one facet.

    Attributes
    ----------
    lines : list of LineSummary
        In descending order of gain.
    change_difference : Effect or None
        The change of the first line minus that of the last. None for a single line.
    cost_growth : DataFrame
        By `line` and `engine_used`, each cost at the largest position divided by that at the
        smallest. The columns with the suffix `_far` have the costs at the largest.
    best_treatments : DataFrame
        The best `treatment` of each `line` at `max_x`, and its `score`.
    """

    facet: Facet
    min_x: float
    max_x: float
    lines: list[LineSummary]
    change_difference: Effect | None
    cost_growth: pd.DataFrame
    best_treatments: pd.DataFrame


@dataclass(frozen=True)
class AxisCurves:
    """The result of `compute_axis_curves`. Its tables have the columns of `compute_points`.

    Attributes
    ----------
    points : DataFrame
        By `facet`, `line` and `engine_used`.
    treatment_points : DataFrame or None
        By `facet`, `line` and `treatment`. Only for the imbalance ratio, with several treatments.
    is_untreated : bool
        Whether `points` and `trends` are then restricted to the cells without a treatment.
    trends : list of FacetTrend
    """

    axis: str
    points: pd.DataFrame
    treatment_points: pd.DataFrame | None
    is_untreated: bool
    trends: list[FacetTrend]


def find_numeric_axes(score_table: ScoreTable) -> list[str]:
    """Find the keys that have at least two numeric values."""
    dataset_keys = [key for key in score_table.variant_keys if key.startswith("dataset.")]
    keys = dataset_keys + score_table.setting_keys
    return [key for key in keys if _get_positions(score_table, key).nunique() > 1]


def compute_axis_curves(score_table: ScoreTable, axis: str) -> AxisCurves | None:
    """Compute the curves along `axis`, or None if no two cells differ on that axis alone."""
    cells = _select_cells_on_axis(score_table, axis)
    if not cells["swept"].any():
        return None
    cells, treatment_points, is_untreated = cells.assign(facet=_assign_facets(cells)), None, False
    if axis == IMBALANCE_RATIO_AXIS and cells["treatment"].nunique() > 1:
        treatment_points = compute_points(score_table, cells, ["facet", "line", "treatment"])
        if is_untreated := bool((cells["imbalance"] == "none").any()):
            cells = cells[cells["imbalance"] == "none"]
    points = compute_points(score_table, cells, ["facet", "line", "engine_used"])
    score_points = compute_points(score_table, cells[cells["swept"]], ["facet", "line"])
    trends = [
        _summarize_facet(score_table, facet_points, points, treatment_points)
        for _, facet_points in score_points.groupby("facet")
    ]
    return AxisCurves(axis, points, treatment_points, is_untreated, trends)


def compute_points(
    score_table: ScoreTable, cells: pd.DataFrame, keys: Sequence[str]
) -> pd.DataFrame:
    """Average the cells at each position `x` in each group of `keys`.

    A group uses only its blocks with the most positions, so that a block that ends early does not
    distort the curve.

    Returns
    -------
    DataFrame
        One row per point, with `keys`, `x`, the geometric means of `MEASURE_COLUMNS`, the mean
        `score` and `code_distance`, the score's interval `low` and `high`, its `draws`, and
        `swept`, which is False for a code of fixed length.
    """
    n_positions = cells.groupby([*keys, "block"])["x"].transform("nunique")
    max_positions = n_positions.groupby([cells[key] for key in keys]).transform("max")
    cells = cells[n_positions == max_positions]
    groups, weights = build_averaging_matrix(cells, [*keys, "x"])
    mean_logs = weights @ compute_log_measures(cells[MEASURE_COLUMNS])
    points = pd.DataFrame(np.exp(mean_logs), groups, MEASURE_COLUMNS)
    for column in ("score", "code_distance", "swept"):
        points[column] = weights @ cells[column].to_numpy(float)
    draws = weights @ score_table.draws[cells["row"]]
    points["low"], points["high"] = score_table.compute_score_interval(draws)
    points["draws"] = list(draws)
    points = points.reset_index().astype({"swept": bool})
    return points.assign(x=points["x"].where(points["swept"], points["n_models"].round()))


def _select_cells_on_axis(score_table: ScoreTable, axis: str) -> pd.DataFrame:
    """Select the cells whose `block` of otherwise equal cells has several positions `x`.

    On the axis of code length, codes of fixed length are included too, with `swept` False.
    """
    table = score_table.table
    # A key that the position determines, as the classes may the rows, is part of the axis.
    by_position = table.groupby(["dataset", axis], dropna=False)
    independent_keys = [
        key for key in score_table.variant_keys if by_position[key].nunique(dropna=False).max() > 1
    ]
    fixed_keys = ["dataset", *independent_keys] if axis in score_table.variant_keys else ["data"]
    fixed_keys += [key for key in score_table.setting_keys if key != axis]
    cells = table.assign(
        x=_get_positions(score_table, axis),
        block=assign_blocks(table, fixed_keys),
        line=get_options(score_table, "strategy", axis),
        model=get_options(score_table, "learner", axis),
        treatment=get_options(score_table, "imbalance", axis),
    )
    cells["swept"] = cells.groupby("block")["x"].transform("nunique") > 1
    swept_cells = cells[cells["swept"]].dropna(subset="x")
    if axis != LENGTH_AXIS:
        return swept_cells
    has_fixed_length = ~cells["line"].isin(swept_cells["line"]) & (cells["strategy"] != "native")
    return pd.concat([swept_cells, cells[has_fixed_length].assign(x=0.0)])


def _get_positions(score_table: ScoreTable, axis: str) -> pd.Series:
    """Get each cell's value on `axis` as a float, or NaN where it is not a number."""
    values = score_table.table[axis]
    is_number = [isinstance(value, int | float) and not isinstance(value, bool) for value in values]
    configured = values.where(is_number).astype(float)
    if axis not in _MEASURE_BY_AXIS:
        return configured
    measure, cells = _MEASURE_BY_AXIS[axis], values.index
    measured = pd.Series([measure(score_table.records[cell].data) for cell in cells], cells)
    return configured.fillna(measured) if axis == IMBALANCE_RATIO_AXIS else measured.astype(float)


def _assign_facets(cells: pd.DataFrame) -> list[Facet]:
    positions = {name: {*x} for name, x in cells[cells["swept"]].groupby("dataset")["x"]}
    pooled_names = {
        name: tuple(other for other in positions if positions[other] == x)
        for name, x in positions.items()
    }
    machines = cells["machine"] if cells["machine"].nunique() > 1 else [""] * len(cells)
    datasets = [pooled_names.get(name, (name,)) for name in cells["dataset"]]
    return list(map(Facet, datasets, cells["model"], machines, strict=True))


def _summarize_facet(
    score_table: ScoreTable,
    facet_points: pd.DataFrame,
    engine_points: pd.DataFrame,
    treatment_points: pd.DataFrame | None,
) -> FacetTrend:
    """Summarize the scores of one facet. The other two tables cover all facets."""
    facet = facet_points["facet"].iloc[0]
    min_x, max_x = facet_points["x"].min(), facet_points["x"].max()
    points_by_line = dict(iter(facet_points.groupby("line")))
    lines = [_summarize_line(score_table, points) for points in points_by_line.values()]
    lines.sort(key=lambda line: -line.change.gain)
    change_difference = None
    if len(lines) > 1:
        top_draws, bottom_draws = (
            points_by_line[line.strategy]["draws"].to_numpy() for line in (lines[0], lines[-1])
        )
        change_difference = score_table.build_effect(
            lines[0].change.difference - lines[-1].change.difference,
            (top_draws[-1] - top_draws[0]) - (bottom_draws[-1] - bottom_draws[0]),
        )
    is_in_facet = (engine_points["facet"] == facet) & engine_points["swept"]
    costs = engine_points[is_in_facet].groupby(["line", "engine_used"])[COST_COLUMNS]
    cost_growth = (costs.last() / costs.first()).join(costs.last().add_suffix("_far")).reset_index()
    best_treatments = pd.DataFrame(columns=["line", "treatment", "score"])
    if treatment_points is not None:
        is_at_end = (treatment_points["facet"] == facet) & (treatment_points["x"] == max_x)
        ordered = score_table.sort_best_first(treatment_points[is_at_end])
        best_treatments = ordered.drop_duplicates("line")[best_treatments.columns]
    return FacetTrend(facet, min_x, max_x, lines, change_difference, cost_growth, best_treatments)


def _summarize_line(score_table: ScoreTable, points: pd.DataFrame) -> LineSummary:
    scores, draws = points["score"].to_numpy(), points["draws"].to_numpy()
    best = (score_table.sign * scores).argmax()
    gains = [
        score_table.build_effect(scores[best] - score, draws[best] - point_draws)
        for score, point_draws in zip(scores, draws, strict=True)
    ]
    saturation = next(i for i, gain in enumerate(gains) if gain.outcome is not Outcome.BETTER)
    change = score_table.build_effect(scores[-1] - scores[0], draws[-1] - draws[0])
    strategy, saturation_x = points["line"].iloc[0], points["x"].iloc[saturation]
    return LineSummary(strategy, scores[0], scores[-1], change, saturation_x)
