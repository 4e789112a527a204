"""The section on a race: the best score over time, and the members of the ensemble."""

from collections.abc import Sequence

from bench.analysis.alternatives import AlternativeRole, DatasetAnalysis, RaceHistory
from bench.report.charts.series import Panel, Series, plot_series
from bench.report.document import Block, Column, Finding, Section, Table
from bench.report.formatting import (
    ScoreFormatter,
    capitalize_first,
    describe_cell,
    format_microseconds,
    format_seconds,
)
from bench.results.manifest import RaceLog
from bench.utils.formatting import format_count


def build_race_section(
    dataset: DatasetAnalysis, race_logs: Sequence[RaceLog], name_suffix: str
) -> Section:
    """Build the section, which is empty if `dataset` has neither a race log nor an ensemble."""
    section = Section("The race")
    if history := dataset.build_race_history(race_logs):
        section.findings.append(_describe_history(history))
        section.blocks += _build_history_blocks(dataset, history, f"race{name_suffix}")
    if weights := dict(dataset.get_ensemble_members()):
        section.blocks.append(_tabulate_members(dataset, weights, f"ensemble{name_suffix}"))
    return section


def _describe_history(history: RaceHistory) -> Finding:
    log = history.log
    return Finding(
        f"No single model gained much after {format_seconds(history.converged_s)}.",
        f"In {format_seconds(log.elapsed_s)} of a budget of {format_seconds(log.budget_s)}, "
        f"{format_count(len(log.steps), 'cell')} ran, {len(history.steps)} of them in full.",
    )


def _build_history_blocks(dataset: DatasetAnalysis, history: RaceHistory, name: str) -> list[Block]:
    """Plot and tabulate the completed cells by the time at which they ended."""
    score_table, steps = dataset.score_table, history.steps
    formatter = ScoreFormatter.from_table(score_table)
    steps = steps.assign(model=[describe_cell(score_table, cell) for cell in steps["cell"]])
    tooltips = steps["model"] + "\n" + steps["score"].map(formatter.format_score)
    tooltips += " after " + steps["seconds"].map(format_seconds)
    x, end_s = steps["seconds"], max(history.log.elapsed_s, steps["seconds"].max())
    y, best_y = formatter.factor * steps["score"], formatter.factor * steps["best"]
    series = [
        Series("a cell that ran in full", "scatter", x, y, list(tooltips)),
        Series("the best so far", "steps", [*x, end_s], [*best_y, best_y.iloc[-1]]),
    ]
    if ensemble := dataset.find_alternative(AlternativeRole.ENSEMBLE):
        score = score_table.table.at[ensemble.cell, "score"]
        ensemble_y, tooltip = (
            formatter.factor * score,
            f"the ensemble\n{formatter.format_score(score)}",
        )
        series.append(Series("the ensemble", "star", [end_s], [ensemble_y], [tooltip]))
    columns = [
        Column("seconds", "After", format_seconds),
        Column("score", "Score", formatter.format_score),
        Column("model", "Model"),
    ]
    panel = Panel("Seconds into the race", formatter.axis_label, series)
    return [
        plot_series(name, f"The best {formatter.metric_name} against time.", [panel]),
        Table(name, "The cells in the order in which they ended.", steps, columns, max_pdf_rows=0),
    ]


def _tabulate_members(dataset: DatasetAnalysis, weights: dict[str, float], name: str) -> Table:
    score_table, cells = dataset.score_table, list(weights)
    frame = score_table.table.loc[cells, ["score", "train_s", "latency_us"]].assign(
        weight=weights.values(),
        model=[capitalize_first(describe_cell(score_table, cell)) for cell in cells],
    )
    columns = [
        Column("model", "Model"),
        Column("weight", "Weight", "{:.0%}".format),
        Column("score", "Score", ScoreFormatter.from_table(score_table).format_score),
        Column("train_s", "Training", format_seconds),
        Column("latency_us", "Latency", format_microseconds),
        Column("cell", "Cell"),
    ]
    return Table(name, "The ensemble's members.", frame.rename_axis("cell").reset_index(), columns)
