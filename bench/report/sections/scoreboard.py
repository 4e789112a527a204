"""The table of an axis's options by dataset, and the significance tests across datasets."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.analysis.comparison import AxisComparison
from bench.analysis.pairing import Option
from bench.analysis.ranking import ALPHA, PairTest, Ranking
from bench.report.charts.ranks import plot_critical_difference
from bench.report.document import Block, Column, Finding, Table
from bench.report.formatting import (
    NBSP,
    ScoreFormatter,
    capitalize_first,
    format_option,
    format_p_value,
    join_with_and,
    slugify,
)
from bench.utils.formatting import format_count

ZERO_DIFFERENCE_NOTE = (
    "A dataset on which the difference is exactly zero is left out of that pair's test."
)
_SIGNIFICANCE_SYMBOLS = {1: f"{NBSP}•", -1: f"{NBSP}◦", 0: ""}
_MAX_PDF_OPTIONS = 6


def describe_significance_tests(comparison: AxisComparison, is_main: bool) -> Iterator[Finding]:
    """Yield a finding on the tests across datasets. With too few datasets, only if `is_main`."""
    axis, ranking = comparison.axis, comparison.scoreboard.ranking
    if ranking is None or axis == "engine":
        return
    pairs, n_datasets = ranking.pairs, ranking.n_datasets
    tallies = [
        f"{format_option(axis, pair.first)} against {format_option(axis, pair.second)} "
        f"{_format_tally(pair)}"
        for pair in (pairs if comparison.has_user_reference else pairs[:1])
    ]
    detail = f"{_format_friedman_test(ranking)} Wins/ties/losses: {join_with_and(tallies, 4)}."
    if n_datasets < ranking.min_datasets:
        if is_main:
            yield Finding(
                "Too few datasets to generalise.",
                f"These tests need {ranking.min_datasets} to find any difference, and there are "
                f"{n_datasets}. {detail}",
            )
        return
    both_directions = [*pairs, *(pair.reverse() for pair in pairs)]
    significant = [
        f"{format_option(axis, pair.first)} over {format_option(axis, pair.second)}"
        for pair in sorted(both_directions, key=lambda pair: pair.p_value)
        if pair.winner == pair.first
    ]
    if significant:
        count = f"{len(significant)} of {format_count(len(pairs), 'pair')}"
        verb = "differs" if len(significant) == 1 else "differ"
        yield Finding(
            f"Across the {n_datasets} datasets, {count} {verb}.",
            f"Significant at {ALPHA}: {join_with_and(significant, 4)}. {detail}",
        )
    else:
        detail += f" No pair is significant at {ALPHA}, which does not prove them equal."
        yield Finding(f"No difference is shown to hold across the {n_datasets} datasets.", detail)


def build_scoreboard_blocks(
    comparison: AxisComparison, formatter: ScoreFormatter, is_main: bool
) -> Iterator[Block]:
    """Yield the scores by dataset, then any critical-difference diagram and pairwise tests."""
    axis, ranking = comparison.axis, comparison.scoreboard.ranking
    is_in_pdf = is_main and (ranking is not None or comparison.has_user_reference)
    yield _tabulate_by_dataset(comparison, formatter, is_in_pdf)
    if ranking is None:
        return
    has_power = ranking.n_datasets >= ranking.min_datasets
    if is_main and has_power and len(ranking.mean_ranks) > 2 and not comparison.has_user_reference:
        yield plot_critical_difference(axis, ranking)
    frame = pd.DataFrame(map(vars, ranking.pairs)).rename(columns={"p_value": "p"})
    frame = frame.sort_values("p", kind="stable")
    for key in ("first", "second"):
        frame[key] = [format_option(axis, option) for option in frame[key]]
    difference_heading = f"Mean difference{formatter.unit_suffix}"
    columns = [
        Column("first", "Option"),
        Column("second", "Against"),
        Column("difference", difference_heading, formatter.format_difference),
        *(Column(key, key.capitalize(), str) for key in ("wins", "ties", "losses")),
        Column("p", "Corrected p", format_p_value),
    ]
    caption = (
        "Wilcoxon's two-sided test, with Holm's correction over "
        f"{format_count(len(ranking.pairs), 'pair')}. {_format_friedman_test(ranking)} A tie is a "
        f"dataset on which two are within {formatter.format_margin()}. {ZERO_DIFFERENCE_NOTE}"
    )
    name = f"{slugify(axis)}-pairwise"
    yield Table(name, caption, frame, columns, max_pdf_rows=21 if is_main else 0)


def _tabulate_by_dataset(
    comparison: AxisComparison, formatter: ScoreFormatter, is_in_pdf: bool
) -> Table:
    """Tabulate a row per dataset and a column per option, with the best mean rank first."""
    axis, board, format_value = comparison.axis, comparison.scoreboard, formatter.format_unitless
    options = list(board.ranks.mean().sort_values(kind="stable").index)
    frame, columns = pd.DataFrame({"dataset": board.scores.index}), [Column("dataset", "Dataset")]
    for option in options:
        scores, stds, ranks, signs = (
            table[option].to_numpy()
            for table in (board.scores, board.fold_stds, board.ranks, board.significance_signs)
        )
        key = f"score {option}"
        frame[key], frame[f"deviation {option}"], frame[f"rank {option}"] = scores, stds, ranks
        frame[f"{key}_text"] = [
            format_value(score)
            + (f" ± {format_value(std)}" if np.isfinite(std) else "")
            + f" ({rank:g}){_SIGNIFICANCE_SYMBOLS[sign]}"
            for score, std, rank, sign in zip(scores, stds, ranks, signs, strict=True)
        ]
        columns.append(Column(key, capitalize_first(format_option(axis, option)), format_value))
    rank_matrix = board.ranks[options].to_numpy()
    is_best = rank_matrix == rank_matrix.min(axis=1, keepdims=True)
    best_entries = [(i, j + 1) for i, j in np.argwhere(is_best).tolist()]
    footer = _build_footer(comparison, options, formatter)
    reference = format_option(axis, comparison.reference)
    caption = (
        f"{formatter.axis_label} on each dataset, averaged over the matched settings, ± the "
        "standard deviation over folds, with the rank. The best is in bold."
    )
    if comparison.reference in options:
        caption += f" • and ◦: better and worse than {reference}, by the paired 95% interval."
    if len(footer) > 2:
        caption += f" The last two rows are against {reference}."
    if axis != "strategy":
        strategies = (format_option("strategy", strategy) for strategy in board.strategies)
        caption += f" Strategies: {join_with_and(strategies)}."
    return Table(
        f"{slugify(axis)}-by-dataset",
        caption,
        frame,
        columns,
        max_pdf_rows=40 if is_in_pdf and len(options) <= _MAX_PDF_OPTIONS else 0,
        bold_entries=best_entries,
        footer=footer,
    )


def _build_footer(
    comparison: AxisComparison, options: list[Option], formatter: ScoreFormatter
) -> list[list[str]]:
    """Build the rows of means, and those of the tests against the reference."""
    board = comparison.scoreboard
    if not board.ranking:
        return []
    footer = [
        ["Mean", *board.scores[options].mean().map(formatter.format_unitless)],
        ["Mean rank", *board.ranking.mean_ranks[options].map("{:.2f}".format)],
    ]
    if comparison.reference in options:
        tests_by_option = board.ranking.get_tests_against(comparison.reference)
        tests = [tests_by_option.get(option) for option in options]
        footer += [
            ["Wins/ties/losses", *(_format_tally(test) if test else "" for test in tests)],
            ["Corrected p", *(format_p_value(test.p_value) if test else "" for test in tests)],
        ]
    return footer


def _format_friedman_test(ranking: Ranking) -> str:
    degrees = format_count(len(ranking.mean_ranks) - 1, "degree")
    p_value = format_p_value(ranking.friedman_p)
    relation = p_value.replace("<", "< ") if p_value.startswith("<") else f"= {p_value}"
    statistic = ranking.friedman_statistic
    return f"Friedman's statistic is {statistic:.2f} on {degrees} of freedom (p {relation})."


def _format_tally(pair: PairTest) -> str:
    return f"{pair.wins}/{pair.ties}/{pair.losses}"
