"""The blocks of "What to use": the recommended model, the reasons, and its export command."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from bench.analysis.alternatives import Alternative, AlternativeRole, AxisGain, DatasetAnalysis
from bench.analysis.effect import Outcome
from bench.analysis.recommendation import RACE_MARGIN_FACTOR
from bench.report.document import Banner, Block, Column, Finding, Findings, Table, Text, Tile
from bench.report.formatting import (
    COST_FORMATS,
    OUTCOME_VERBS,
    ScoreFormatter,
    capitalize_first,
    describe_cell,
    format_bytes,
    format_latency,
    format_microseconds,
    format_model,
    format_percent,
    format_seconds,
    format_settings,
    join_with_and,
    truncate_label,
)
from bench.results.ablation import Ablation
from bench.results.record import Record
from bench.spec import Limits
from bench.utils.formatting import format_count

type ExportCommandFormatter = Callable[[Record], str]

# By axis: the name of the technique, and the adjectives for the cells with and without it.
_TECHNIQUE_TERMS = {
    "imbalance": ("Treatment", "treated", "untreated"),
    "strategy": ("Decomposition", "decomposed", "native"),
}


def build_single_dataset_blocks(
    dataset: DatasetAnalysis,
    format_export_command: ExportCommandFormatter,
    caveats: Sequence[Finding],
    ablation: Ablation | None,
) -> list[Block]:
    """Build the banner, command, findings and alternatives, or explain why no cell qualifies.

    `ablation` is the recommended model's score without the suspect columns, if there are any.
    """
    if dataset.recommendation.cell is None:
        banner = Banner("No recommendation", "No cell meets the limits")
        return [banner, Findings([*_describe_unmet_limits(dataset), *caveats])]
    if dataset.record is None:
        banner = Banner("No recommendation", "No cell is shown to beat chance")
        return [banner, Findings([_describe_chance_level(dataset), *caveats])]
    findings = [*_describe_baseline_comparison(dataset), _explain_recommendation(dataset), *caveats]
    if not dataset.is_raced:
        formatter = ScoreFormatter.from_table(dataset.score_table)
        findings += [_describe_axis_gain(gain, formatter) for gain in dataset.compute_axis_gains()]
    banner = _build_banner(dataset, dataset.record, ablation)
    blocks: list[Block] = [banner, Text(format_export_command(dataset.record), "code")]
    if len(dataset.score_table.table) == 1:
        return [*blocks, Findings(findings)]
    if dataset.is_raced:  # the first screen compares the ensemble with the single models
        return [*blocks, _tabulate_alternatives(dataset), Findings(findings)]
    return [*blocks, Findings(findings), _tabulate_alternatives(dataset)]


def build_multi_dataset_blocks(
    datasets: Sequence[DatasetAnalysis],
    format_export_command: ExportCommandFormatter,
    formatter: ScoreFormatter,
) -> list[Block]:
    """Build a table with each dataset's recommendation, and the export command of the first."""
    columns = [
        Column("dataset", "Dataset"),
        Column("use", "Use"),
        Column("corrected", "Expect", formatter.format_score),
        Column("score", "Score", formatter.format_score),
        Column("interval", "95% interval", str),
        Column("gain", "Gain", formatter.format_difference),
        Column("train_s", "Training", format_seconds),
        Column("latency_us", "Latency", format_microseconds),
    ]
    frame = pd.DataFrame([_build_dataset_row(dataset, formatter) for dataset in datasets])
    if "over_system" in frame:
        columns.insert(3, Column("over_system", "Over the system in use", str))
    keys = dict.fromkeys([*(column.key for column in columns), *frame.columns])
    frame = frame.reindex(columns=list(keys))
    rule = f"the quickest to train of the cells within {formatter.format_margin()} of the best"
    if any(dataset.is_raced for dataset in datasets):
        rule = "the ensemble, unless a single model is shown to be as good"
    caption = f"What to use on each dataset: {rule}{_format_limits(datasets[0].limits)}."
    if any(dataset.recommendation.is_corrected for dataset in datasets):
        caption += " Expect: the score on new data, corrected for selection."
    else:
        columns = [column for column in columns if column.key != "corrected"]
    caption += (
        f" Gain{formatter.unit_suffix}: over the untreated baseline, native where it was run."
    )
    blocks: list[Block] = [Table("choices", caption, frame, columns)]
    if first_record := next((dataset.record for dataset in datasets if dataset.record), None):
        blocks.append(Text(format_export_command(first_record), "code"))
    return blocks


def _build_dataset_row(dataset: DatasetAnalysis, formatter: ScoreFormatter) -> dict[str, object]:
    recommendation, score_table = dataset.recommendation, dataset.score_table
    if dataset.record is None:
        if recommendation.cell:
            return {"dataset": dataset.variant_name, "use": "Nothing is shown to beat chance"}
        return {"dataset": dataset.variant_name, "use": "Nothing meets the limits"}
    cell, untreated = dataset.record.cell, dataset.find_alternative(AlternativeRole.UNTREATED)
    row: dict[str, object] = {
        "dataset": dataset.variant_name,
        "use": capitalize_first(describe_cell(score_table, cell)),
        "interval": formatter.format_interval(recommendation.low, recommendation.high),
        "gain": -untreated.effect.difference if untreated else None,
        "latency_us_text": format_latency(score_table, cell),
        **score_table.table.loc[cell, ["train_s", "latency_us", "engine_used"]],
        "score": recommendation.score,
        "corrected": recommendation.expected_score,
        "low": recommendation.low,
        "high": recommendation.high,
        "cell": recommendation.cell,
    }
    if baseline := dataset.baseline_comparison:
        baseline_formatter = ScoreFormatter(baseline.metric, baseline.effect.margin)
        row["over_system"] = baseline_formatter.format_effect(baseline.effect)
    return row


def _build_banner(dataset: DatasetAnalysis, record: Record, ablation: Ablation | None) -> Banner:
    score_table = dataset.score_table
    if record.is_ensemble:
        members = dataset.get_ensemble_members()
        details = [
            join_with_and(
                f"{weight:.0%} {format_model(score_table, cell)}" for cell, weight in members
            )
        ]
    else:
        details = [format_settings(score_table, score_table.table.loc[record.cell])]
        folds = format_count(len(record.folds), "fold")
        if tuned := [f"{text} in {n} of {folds}" for text, n in dataset.count_tuned_settings()]:
            details.append(f"tuned to {join_with_and(tuned)}")
    return Banner(
        label="Recommended" if len(score_table.table) > 1 else "The only cell with a score",
        text=capitalize_first(format_model(score_table, record.cell)),
        detail="; ".join([*filter(None, details), f"cell {record.cell}"]),
        tiles=[*_build_score_tiles(dataset, record, ablation), *_build_cost_tiles(dataset, record)],
    )


def _build_score_tiles(
    dataset: DatasetAnalysis, record: Record, ablation: Ablation | None
) -> Iterator[Tile]:
    recommendation = dataset.recommendation
    formatter = ScoreFormatter.from_table(dataset.score_table)
    interval = "one split, so no interval"
    if np.isfinite(recommendation.low):
        interval = f"95%: {formatter.format_interval(recommendation.low, recommendation.high)}"
    score = formatter.format_score(recommendation.score)
    yield Tile(capitalize_first(formatter.metric_name), score, interval)
    if recommendation.is_corrected:
        expected_score = formatter.format_score(recommendation.expected_score)
        yield Tile("Expect on new data", expected_score, "corrected for selection")
    if ablation:
        columns = record.data.suspect_columns
        name = format_count(len(columns), "column")
        if len(columns) == 1:
            name = truncate_label(columns[0], 12)
        yield Tile(f"Without {name}", formatter.format_score(ablation.score), "possible leakage")
    if baseline := dataset.baseline_comparison:
        baseline_formatter = ScoreFormatter(baseline.metric, baseline.effect.margin)
        note = baseline_formatter.metric_name
        if baseline_formatter == formatter:
            note = f"95%: {formatter.format_effect_interval(baseline.effect)}"
        difference = baseline_formatter.format_difference(baseline.effect.difference)
        yield Tile("Vs. system in use", difference, note)


def _build_cost_tiles(dataset: DatasetAnalysis, record: Record) -> list[Tile]:
    row = dataset.score_table.table.loc[record.cell]
    training_note = "all its members" if record.is_ensemble else f"{row['engine_used']} engine"
    if "tune_cpu_s" in record.metrics:
        training_note = f"{format_seconds(row['fit_cpu_s'])} without tuning"
    latency_note = "for one row, model alone" if record.format == 1 else "for one raw row"
    size_note = format_count(round(row["n_models"]), "learner")
    return [
        Tile("Training time", format_seconds(row["train_s"]), training_note),
        Tile("Latency", format_latency(dataset.score_table, record.cell), latency_note),
        Tile("Model size", format_bytes(row["model_bytes"]), size_note),
    ]


def _describe_chance_level(dataset: DatasetAnalysis) -> Finding:
    score_table, formatter = dataset.score_table, ScoreFormatter.from_table(dataset.score_table)
    n_classes = len(score_table.records[score_table.table.index[0]].recall)
    best_score = score_table.sort_best_first(score_table.table)["score"].iloc[0]
    return Finding(
        "Do not rely on any of these models.",
        f"Guessing earns a balanced accuracy of {format_percent(1 / n_classes)}, and on rows that "
        "had no part in choosing it, the best cell is not reliably above that. The best score "
        f"seen, {formatter.format_score(best_score)} {formatter.metric_name}, may be luck: look "
        "for more rows or more telling features.",
    )


def _describe_baseline_comparison(dataset: DatasetAnalysis) -> Iterator[Finding]:
    """Compare the recommended model with the predictions in the `dataset.baseline` column."""
    if baseline := dataset.baseline_comparison:
        formatter = ScoreFormatter(baseline.metric, baseline.effect.margin)
        detail = (
            f"On the same {baseline.n_rows:,} rows, that system's {formatter.metric_name} is "
            f"{formatter.format_score(baseline.baseline_score)}, and the change to expect is "
            f"{formatter.format_effect(baseline.effect)}."
        )
        if baseline.n_missing_rows:
            missing_rows = format_count(baseline.n_missing_rows, "other row")
            detail += f" It gave no known class to {missing_rows}."
        headline = f"It {OUTCOME_VERBS[baseline.effect.outcome]} the system in use."
        yield Finding(headline, detail, is_warning=baseline.effect.is_loss)


def _explain_recommendation(dataset: DatasetAnalysis) -> Finding:
    formatter = ScoreFormatter.from_table(dataset.score_table)
    limits = _format_limits(dataset.limits)
    if len(dataset.score_table.table) == 1:
        detail = "Add strategies, learners or treatments to the study to see if it can be beaten."
        return Finding("Nothing was compared.", detail)
    if dataset.record and dataset.record.is_ensemble:
        detail = (
            f"No single model{limits} is shown to come within "
            f"{formatter.format_margin(RACE_MARGIN_FACTOR)} of it. It is scored on rows that had "
            "no part in weighing its members."
        )
        if np.isfinite(single_score := dataset.estimate_best_single_score()):
            score = formatter.format_score(single_score)
            detail += f" Corrected for selection, the best single model scores {score}."
        return Finding("Why the ensemble.", detail)
    margin = formatter.format_margin(RACE_MARGIN_FACTOR if dataset.is_raced else 1)
    n_eligible, n_tied = len(dataset.eligible.table), len(dataset.recommendation.tied)
    candidates = format_count(n_eligible, "cell") + limits
    sentences = [f"It has the best score of the {candidates}, and no other is within {margin}."]
    if n_eligible == 1:
        sentences = [f"It is the only single model{limits}."]
    elif n_tied > 1:
        sentences = [
            f"Of the {candidates}, {n_tied} are within {margin} of the best score, and none of "
            "them trains clearly faster."
        ]
    if n_indistinguishable := dataset.count_indistinguishable_cells():
        cells = format_count(n_indistinguishable, "cell")
        sentences.append(f"{cells} cannot be told from the best on this much data.")
    if not dataset.is_tuned:
        sentences.append("No learner was tuned, and tune=grid may change the result.")
    return Finding("Why this one.", " ".join(sentences))


def _describe_axis_gain(gain: AxisGain, formatter: ScoreFormatter) -> Finding:
    """State whether a technique helps, in words that do not contradict the recommendation."""
    technique, applied, omitted = _TECHNIQUE_TERMS[gain.axis]
    if gain.effect.outcome is Outcome.BETTER:
        headline = f"{technique} pays."
    elif gain.is_recommended and gain.effect.is_gain:
        headline = f"The best {omitted} cell is only slightly behind."
    elif gain.is_recommended:
        headline = f"The best {omitted} cell may do as well."
    elif gain.effect.is_loss:
        headline = f"{technique} does harm."
    else:
        headline = f"{technique} is not shown to pay."
    effect = formatter.format_effect(gain.effect)
    if gain.is_corrected:
        effect += ", corrected for selection"
    return Finding(headline, f"The best {applied} cell against the best {omitted} one: {effect}.")


def _tabulate_alternatives(dataset: DatasetAnalysis) -> Table:
    """Tabulate the recommended cell and its alternatives, with all roles of a cell in one row."""
    score_table, formatter = dataset.score_table, ScoreFormatter.from_table(dataset.score_table)
    by_cell: dict[str, list[Alternative]] = {}
    for alternative in dataset.alternatives:
        by_cell.setdefault(alternative.cell, []).append(alternative)
    effects = [alternatives[0].effect for alternatives in by_cell.values()]
    roles = [
        "; ".join(_format_role(alternative, dataset.is_raced) for alternative in alternatives)
        for alternatives in by_cell.values()
    ]
    differences = [formatter.format_effect(effect, with_unit=False) for effect in effects[1:]]
    frame = score_table.table.loc[list(by_cell), ["score", "accuracy", *COST_FORMATS]].assign(
        role=list(map(capitalize_first, roles)),
        model=[capitalize_first(describe_cell(score_table, cell)) for cell in by_cell],
        difference=[effect.difference for effect in effects],
        difference_text=["", *differences],
        latency_us_text=[format_latency(score_table, cell) for cell in by_cell],
    )
    difference_heading = f"Against the choice{formatter.unit_suffix}"
    columns = [
        Column("role", "Role"),
        Column("model", "Model"),
        Column("score", "Score", formatter.format_score),
        Column("difference", difference_heading, formatter.format_difference),
        Column("train_s", "Training", format_seconds),
        Column("latency_us", "Latency", format_microseconds),
        Column("model_bytes", "Size", format_bytes),
    ]
    if formatter.metric != "accuracy" and not dataset.is_raced:
        columns.insert(4, Column("accuracy", "Accuracy", format_percent))
    caption = "The choice and its alternatives."
    if dataset.is_raced:
        caption += " A single model's score is that of a winner, and so a little flattered."
    return Table("alternatives", caption, frame.reset_index(), columns, highlighted_rows=[0])


def _format_role(alternative: Alternative, is_raced: bool) -> str:
    match alternative.role:
        case AlternativeRole.HALF_COST:
            return f"at half the {COST_FORMATS[alternative.key][0].lower()}"
        case AlternativeRole.OTHER_METRIC:
            return f"by {ScoreFormatter(alternative.key).metric_name}"
        case AlternativeRole.BEST:
            return "best single model" if is_raced else "best score"
    return {
        AlternativeRole.RECOMMENDED: "recommended",
        AlternativeRole.ENSEMBLE: "ensemble",
        AlternativeRole.CHEAPEST: "cheapest that is nearly as good",
        AlternativeRole.UNTREATED: "plain baseline",
        AlternativeRole.UNLIMITED: "without the limits",
    }[alternative.role]


def _format_limits(limits: Limits) -> str:
    """Format `limits` as a phrase with a leading space, or return "" if none is set."""
    clauses = []
    for column, limit in limits.to_column_limits().items():
        label, format_cost = COST_FORMATS[column]
        clauses.append(f"{label.lower()} up to {format_cost(limit)}")
    return f" within the limits ({join_with_and(clauses)})" if clauses else ""


def _describe_unmet_limits(dataset: DatasetAnalysis) -> Iterator[Finding]:
    """State how many cells meet each limit, and which cell is recommended without limits."""
    score_table, table = dataset.score_table, dataset.score_table.table
    for column, limit in dataset.limits.to_column_limits().items():
        label, format_cost = COST_FORMATS[column]
        detail = f"Met by {(table[column] <= limit).sum()} of {format_count(len(table), 'cell')}."
        if table[column].notna().any():
            cheapest = table[column].idxmin()
            min_cost = format_cost(table.at[cheapest, column])
            detail += f" The least is {min_cost}, for {describe_cell(score_table, cheapest)}."
        yield Finding(f"{label} up to {format_cost(limit)}.", detail)
    if cell := dataset.recommend_without_limits():
        score = ScoreFormatter.from_table(score_table).format_score(table.at[cell, "score"])
        detail = f"The choice is {describe_cell(score_table, cell)}, at {score}."
        yield Finding("Without the limits.", detail)
