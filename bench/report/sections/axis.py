"""The section on a categorical axis, such as the strategy: its options by score and by cost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.comparison import AxisComparison, OptionSummary
from bench.analysis.effect import Outcome
from bench.analysis.pairing import Option
from bench.report.charts.differences import plot_differences
from bench.report.charts.heatmaps import plot_breakdowns
from bench.report.document import Block, Column, Finding, Section, Table
from bench.report.formatting import (
    OUTCOME_VERBS,
    ScoreFormatter,
    capitalize_first,
    format_axis,
    format_number,
    format_option,
    format_percent,
    format_ratio,
    format_seconds,
    join_with_and,
    slugify,
)
from bench.report.sections.scoreboard import build_scoreboard_blocks, describe_significance_tests
from bench.utils.formatting import format_count

_TITLES = {
    "strategy": "Strategies",
    "imbalance": "Treating the imbalance",
    "scope": "Treating each binary problem, or all classes at once",
    "decoder": "Decoders",
    "learner": "Learners",
    "engine": "Engines",
    "tune": "Tuning",
}
# The name of the option "none" in a headline, since "beats no treatment" is ambiguous.
_NONE_OPTION_NAMES = {"imbalance": "the untreated model", "tune": "the untuned model"}
# The pairs of options that textbooks make claims about, each of which gets a finding.
_TEXTBOOK_PAIRS = [
    ("smote", "oversample"),
    ("easy_ensemble", "undersample"),
    ("threshold", "smote"),
    ("sum", "vote"),
    ("euclidean", "hamming"),
    ("hinge", "hamming"),
    ("hinge", "euclidean"),
]


def build_axis_section(
    comparison: AxisComparison,
    datasets: Sequence[DatasetAnalysis],
    formatter: ScoreFormatter,
    is_main: bool,
) -> Section:
    """Build the section on `comparison.axis`. Its first finding is the headline.

    With `is_main`, it has more findings, and its tests across datasets appear in the PDF.
    """
    axis = comparison.axis
    findings = [_describe_summary(comparison, datasets, formatter), *_describe_costs(comparison)]
    findings += describe_significance_tests(comparison, is_main)
    if is_main:
        findings += _describe_interactions(comparison, formatter)
        findings += _describe_textbook_pairs(comparison, formatter)
    blocks: list[Block] = [
        plot_differences(comparison, formatter),
        *_build_breakdown_blocks(comparison, formatter, is_main),
        *_build_difference_tables(comparison, formatter),
        *build_scoreboard_blocks(comparison, formatter, is_main),
        *_tabulate_costs(comparison, formatter, is_main),
    ]
    section = Section(_TITLES.get(axis, f"The effect of {format_axis(axis)}"), findings, blocks)
    if comparison.tie_rates is not None:
        _add_tie_rates(section, comparison.tie_rates)
    return section


def format_headline(axis: str, summary: OptionSummary, has_user_reference: bool = False) -> str:
    """State how `summary.option` compares with each other option, as far as the intervals show."""

    def format_name(option: Option) -> str:
        if option.name == "none" and axis in _NONE_OPTION_NAMES:
            return _NONE_OPTION_NAMES[axis]
        return format_option(axis, option)

    subject, effects = format_name(summary.option), summary.effects
    if summary.is_identical:
        return "No prediction changes."
    if summary.best_ranked and not has_user_reference:
        best_ranked = format_name(summary.best_ranked)
        return capitalize_first(
            f"{subject} has the best mean score, but {best_ranked} the best mean rank."
        )
    beats_all = all(effect.outcome is Outcome.BETTER for effect in effects.values())
    if beats_all and len(effects) > 3 and not summary.unpaired:
        return capitalize_first(f"{subject} beats every other {format_axis(axis)}.")
    clauses = []
    for outcome, verb in OUTCOME_VERBS.items():
        if others := [option for option, effect in effects.items() if effect.outcome is outcome]:
            clauses.append(f"{verb} {join_with_and(map(format_name, others), 4)}")
    return capitalize_first(f"{subject} {'; it '.join(clauses)}.")


def _describe_summary(
    comparison: AxisComparison, datasets: Sequence[DatasetAnalysis], formatter: ScoreFormatter
) -> Finding:
    """State the headline, with the differences behind it."""
    axis, summary, pairwise = comparison.axis, comparison.summary, comparison.pairwise
    headline = format_headline(axis, summary, comparison.has_user_reference)
    if summary.is_identical:
        pairs = format_count(comparison.overall["pairs"].sum(), "pair")
        return Finding(headline, f"The answers are identical in all {pairs} of cells.")
    differences = [
        f"{formatter.format_effect(effect, with_unit=i == 0)} against {format_option(axis, other)}"
        for i, (other, effect) in enumerate(summary.effects.items())
    ]
    pair_counts = pairwise.loc[pairwise["option"] == summary.option, "pairs"]
    settings = format_count(pair_counts.max(), "matched setting")
    scope = f"Over {settings}" if pair_counts.nunique() == 1 else f"Over up to {settings}"
    not_run = []
    if all(dataset.is_raced for dataset in datasets):
        learners = sorted({format_option("learner", name) for name in comparison.costs["learner"]})
        scope = f"With the winning learner, {join_with_and(learners)}, on equal settings"
        compared = {option.name for option in (summary.option, *summary.effects)}
        not_run = [
            format_option(axis, name) for name in ("ovo", "ovr", "ecoc") if name not in compared
        ]
    subject = format_option(axis, summary.option)
    sentences = [f"{scope}, {subject} scores {join_with_and(differences, 4)}."]
    if not_run:
        sentences.append(f"The race did not run {join_with_and(not_run)} in full beside it.")
    if summary.unpaired:
        unpaired = join_with_and(format_option(axis, option) for option in summary.unpaired)
        sentences.append(f"Never run beside it: {unpaired}.")
    has_gain = any(effect.is_gain for effect in summary.effects.values())
    if has_gain and not comparison.has_user_reference:
        sentences += _explain_differing_recommendation(
            axis, summary.option.name, datasets, formatter
        )
    return Finding(headline, " ".join(sentences))


def _explain_differing_recommendation(
    axis: str, best_option: str, datasets: Sequence[DatasetAnalysis], formatter: ScoreFormatter
) -> list[str]:
    """Add a sentence if a recommended cell lacks the option with the best mean score."""
    differing = [
        dataset
        for dataset in datasets
        if dataset.record
        and not dataset.record.is_ensemble
        and dataset.recommends_other_option(axis, best_option)
    ]
    if not differing:
        return []
    if len(datasets) > 1:
        names = join_with_and((dataset.variant_name for dataset in differing), 3)
        return [f"That is a mean: on {names} the one cell to use has another {format_axis(axis)}."]
    (dataset,), option_name = differing, format_option(axis, best_option)
    if (best_cell := dataset.find_best_cell_with(axis, best_option)) is None:
        return [f"No cell with {option_name} meets the limits."]
    table = dataset.score_table.table
    recommended, best = table.loc[dataset.recommendation.cell], table.loc[best_cell]
    return [
        "That is a mean. The recommended cell scores "
        f"{formatter.format_score(recommended['score'])} and trains in "
        f"{format_seconds(recommended['train_s'])}, where the best with {option_name} scores "
        f"{formatter.format_score(best['score'])} and takes {format_seconds(best['train_s'])}."
    ]


def _describe_costs(comparison: AxisComparison) -> Iterator[Finding]:
    axis, ratios = comparison.axis, comparison.cost_ratios
    if axis not in ("strategy", "engine") or ratios.empty:
        return
    reference = format_option(axis, comparison.reference)
    sentences = [
        f"Training time, prediction time and size, as multiples of those with {reference}."
    ]
    for engine, engine_ratios in ratios.drop_duplicates(["option", "engine"]).groupby("engine"):
        clauses = [
            f"{format_option(axis, row.option)} {format_ratio(row.train_s_ratio)}, "
            f"{format_ratio(row.predict_us_per_row_ratio)} and "
            f"{format_ratio(row.model_bytes_ratio)}"
            for row in engine_ratios.nsmallest(4, "train_s_ratio").itertuples()
        ]
        sentences.append(f"{capitalize_first(str(engine))}: {'; '.join(clauses)}.")
    fastest = [format_option(axis, option) for option in comparison.fastest_options]
    headline = f"{join_with_and(fastest, 3)} {'trains' if len(fastest) == 1 else 'train'} fastest."
    if not fastest:
        headline = "Which trains fastest depends on the learner and engine."
    elif len(fastest) > len(comparison.overall):
        headline = "Training takes about equally long."
    yield Finding(capitalize_first(headline), " ".join(sentences))


def _describe_interactions(
    comparison: AxisComparison, formatter: ScoreFormatter
) -> Iterator[Finding]:
    """State how the best option's difference from the reference varies along the other axes."""
    axis, best_option, ranges = comparison.axis, comparison.overall["option"].iloc[0], []
    for other_axis, breakdown in comparison.breakdowns.items():
        rows = breakdown[breakdown["option"] == best_option]
        rows = rows.sort_values("difference", ascending=False)
        difference_range = rows["difference"].max() - rows["difference"].min()
        if other_axis != "dataset" and difference_range >= formatter.margin:
            extremes = rows.iloc[[0, -1]]
            highest, lowest = (
                f"{formatter.format_effect(effect, with_unit=False)} with "
                f"{format_option(other_axis, value)}"
                for effect, value in zip(extremes["effect"], extremes[other_axis], strict=True)
            )
            ranges.append(f"from {highest} to {lowest}")
    if ranges:
        reference = format_option(axis, comparison.reference)
        headline = f"{format_option(axis, best_option)} against {reference}, by setting."
        yield Finding(capitalize_first(headline), f"It runs {', and '.join(ranges)}.")


def _describe_textbook_pairs(
    comparison: AxisComparison, formatter: ScoreFormatter
) -> Iterator[Finding]:
    for pair in comparison.pairwise.itertuples():
        first, second = pair.option, pair.option_ref
        is_comparable = first.settings == second.settings and "global" not in first.settings
        if (first.name, second.name) in _TEXTBOOK_PAIRS and is_comparable:
            names = [format_option(comparison.axis, option) for option in (first, second)]
            detail = f"The difference is {formatter.format_effect(pair.effect)}"
            if abs(pair.train_s_ratio - 1) > 0.005:
                detail += f", and training takes {format_ratio(pair.train_s_ratio)} as long"
            headline = f"{names[0]} {OUTCOME_VERBS[pair.effect.outcome]} {names[1]}."
            yield Finding(capitalize_first(headline), f"{detail}.")


def _build_breakdown_blocks(
    comparison: AxisComparison, formatter: ScoreFormatter, is_main: bool
) -> Iterator[Block]:
    """Show the differences from the reference for each value of the other axes."""
    axis = comparison.axis
    breakdowns = {key: table for key, table in comparison.breakdowns.items() if key != "dataset"}
    if not breakdowns:
        return
    frame = pd.concat(
        table.assign(within=[format_option(other_axis, value) for value in table[other_axis]])
        for other_axis, table in breakdowns.items()
    )
    name, reference = f"{slugify(axis)}-breakdown", format_option(axis, comparison.reference)
    caption = f"Differences from {reference} by {join_with_and(map(format_axis, breakdowns))}."
    if is_main or axis == "imbalance":
        yield plot_breakdowns(comparison, breakdowns, formatter, name)
    yield replace(_tabulate_effects(axis, formatter, name, caption, frame, "With"), max_pdf_rows=0)


def _build_difference_tables(
    comparison: AxisComparison, formatter: ScoreFormatter
) -> Iterator[Table]:
    """Tabulate each option against the reference, and then all pairs of options."""
    axis, slug = comparison.axis, slugify(comparison.axis)
    caption = (
        f"Paired differences in {formatter.metric_name} from "
        f"{format_option(axis, comparison.reference)}. In an identical pair not one prediction "
        "differs."
    )
    if comparison.confounded_keys:
        caption += f" Paired cells also differ in {join_with_and(comparison.confounded_keys)}."
    yield _tabulate_effects(axis, formatter, f"{slug}-differences", caption, comparison.overall)
    if len(comparison.overall) > 1:
        pairs, caption = comparison.pairwise, "Each against each."
        pairs = pairs.assign(within=[format_option(axis, other) for other in pairs["option_ref"]])
        table = _tabulate_effects(axis, formatter, f"{slug}-duels", caption, pairs, "Against")
        yield replace(table, max_pdf_rows=0)


def _tabulate_effects(
    axis: str,
    formatter: ScoreFormatter,
    name: str,
    caption: str,
    effects: pd.DataFrame,
    within_heading: str = "",
) -> Table:
    """Tabulate `effects`, with its column `within` if `within_heading` is given."""
    frame = effects.assign(
        name=[format_option(axis, option) for option in effects["option"]],
        interval=effects["effect"].map(formatter.format_effect_interval),
    )
    columns = [Column("name", capitalize_first(format_axis(axis)))]
    if within_heading:
        columns.append(Column("within", within_heading))
    columns += [
        Column("difference", f"Difference{formatter.unit_suffix}", formatter.format_difference),
        Column("interval", "95% interval", str),
    ]
    if formatter.metric != "accuracy":
        format_accuracy = ScoreFormatter("accuracy").format_difference
        columns.append(Column("accuracy", "In accuracy (points)", format_accuracy))
    columns.append(Column("pairs", "Pairs", format_number))
    columns.append(Column("identical", "Identical pairs", format_number))
    return Table(name, caption, frame.drop(columns="effect"), columns)


def _tabulate_costs(
    comparison: AxisComparison, formatter: ScoreFormatter, is_main: bool
) -> Iterator[Table]:
    axis, group_axis, costs = comparison.axis, comparison.cost_group_axis, comparison.costs
    if costs.empty:
        return
    frame = costs.assign(
        name=[format_option(axis, option) for option in costs["option"]],
        within=[format_option(group_axis, value) for value in costs[group_axis]],
    )
    columns = [
        Column("name", capitalize_first(format_axis(axis))),
        Column("within", capitalize_first(format_axis(group_axis))),
        Column("score", "Score", formatter.format_score),
        Column("train_s", "Training", format_seconds),
        Column("train_s_ratio", "Training ratio", format_ratio),
        Column("predict_us_per_row_ratio", "Prediction ratio", format_ratio),
        Column("latency_us_ratio", "Latency ratio", format_ratio),
        Column("model_bytes_ratio", "Size ratio", format_ratio),
        Column("n_models", "Learners", format_number),
        Column("train_rows", "Rows", format_number),
        Column("engine", "Engine"),
    ]
    if frame["machine"].nunique() > 1:
        columns.append(Column("machine", "Machine"))
    caption = (
        f"Costs, with ratios to {format_option(axis, comparison.reference)}, and the learners and "
        "training rows, which no machine changes. All are geometric means."
    )
    max_pdf_rows = len(frame) if len(frame) <= (30 if is_main else 8) else 0
    yield Table(f"{slugify(axis)}-costs", caption, frame, columns, max_pdf_rows)


def _add_tie_rates(section: Section, tie_rates: pd.DataFrame) -> None:
    """Add a finding, and a table if any is nonzero, on how often each decoder ties."""
    rates = [
        f"{row.option} with {format_option('strategy', row.strategy)} "
        f"({format_percent(row.tie_rate)})"
        for row in tie_rates[tie_rates["tie_rate"] > 0].itertuples()
    ]
    if not rates:
        section.findings.append(Finding("No decoder tied on any row."))
        return
    detail = f"The share of rows that tie is {join_with_and(rates, 4)}."
    section.findings.append(Finding("Ties.", detail))
    columns = [
        Column("option", "Decoder"),
        Column("strategy", "Strategy"),
        Column("tie_rate", "Rows tied", format_percent),
    ]
    caption = "The share of test rows on which a decoder's own rule leaves two classes level."
    section.blocks.append(Table("decoder-ties", caption, tie_rates, columns, min(len(rates), 15)))
