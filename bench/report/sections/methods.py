"""The Methods section: a paragraph for a paper, and the commands that reproduce the study."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from bench.analysis.bootstrap import N_DRAWS, N_TIME_BLOCKS, is_bootstrapped
from bench.analysis.comparison import AxisComparison
from bench.analysis.score_table import ScoreTable, format_setting_value
from bench.analysis.study_analysis import StudyAnalysis
from bench.report.document import Block, Section, Text
from bench.report.formatting import ScoreFormatter, capitalize_first, format_option, join_with_and
from bench.report.sections.scoreboard import ZERO_DIFFERENCE_NOTE
from bench.results.record import Record
from bench.utils.formatting import format_count, format_list
from bench.utils.redaction import redact_command

_MAX_COMMANDS = 8
_SCOPE_PHRASES = {"binary": "inside each binary problem", "global": "once, before decomposing"}
_SUBSET_PHRASES = {
    "max_rows": "at most {} rows",
    "n_classes": "{} classes",
    "imbalance_ratio": "an imbalance ratio of {}",
}


def build_methods_section(records: Sequence[Record], analysis: StudyAnalysis | None) -> Section:
    """Describe the design, statistics and environment. Without `analysis`, only the last."""
    provenances = [record.made for record in sorted(records, key=lambda record: record.finished)]
    machines = dict.fromkeys(str(provenance.machine) for provenance in provenances)
    versions = dict.fromkeys(
        ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
        for provenance in provenances
    )
    sentences: list[str] = []
    if analysis:
        sentences += [*_describe_design(analysis.score_table), *_describe_statistics(analysis)]
    sentences += [
        f"The seed was {join_with_and(sorted({record.spec.seed for record in records}), 30)}.",
        f"The machine: {'; '.join(machines)}.",
        f"Versions: {'; '.join(versions)}.",
    ]
    blocks: list[Block] = [Text(" ".join(sentences))]
    distinct_commands = dict.fromkeys(provenance.command for provenance in provenances)
    if commands := [redact_command(command) for command in distinct_commands if command]:
        if (n_omitted := len(commands) - _MAX_COMMANDS) > 0:
            commands[:n_omitted] = [f"# and {n_omitted} earlier"]
        blocks.append(Text("\n".join(commands), "code"))
    return Section("Methods", [], blocks)


def _describe_design(score_table: ScoreTable) -> Iterator[str]:
    """Yield the sentences on the options, data, validation protocol and tuning."""
    table = score_table.table[~score_table.table["is_ensemble"]]
    records = [score_table.records[cell] for cell in table.index]
    tuned_specs = [record.spec for record in records if record.spec.tune.search]

    def list_options(axis: str, noun: str, plural: str = "") -> str:
        names = sorted({format_option(axis, name) for name in table[axis]}, key=str.lower)
        return f"{format_count(len(names), noun, plural)} ({join_with_and(names, 30)})"

    yield (
        f"We evaluated {list_options('strategy', 'multiclass strategy', 'multiclass strategies')} "
        f"with {list_options('learner', 'learner')} and "
        f"{list_options('imbalance', 'imbalance setting')} on "
        f"{list_options('dataset', 'dataset')}, using multiclass-bench."
    )
    yield from _describe_subsets(records)
    protocols = " or ".join(dict.fromkeys(map(_describe_protocol, records)))
    yield (
        f"Each configuration (a cell) was scored by {protocols}, "
        "and cells were compared only on the same splits. Imputation, encoding, scaling and "
        "resampling were fitted on the training rows alone."
    )
    scopes = [text for scope, text in _SCOPE_PHRASES.items() if (table["scope"] == scope).any()]
    if scopes:
        yield f"Imbalance was treated {' or '.join(scopes)}."
    if table["is_raced"].any():
        yield (
            "Cells and their hyperparameters were raced within a budget of time. Those that were "
            "pruned before their last fold, and the ensemble, take no part in paired comparisons."
        )
    elif swept_keys := [key for key in score_table.swept_keys if "." in key]:
        ranges = (f"{key} over {_format_set(table[key].dropna().unique())}" for key in swept_keys)
        yield f"The study swept {join_with_and(ranges, 30)}."
    grids = dict.fromkeys(
        f"{format_option('learner', learner.name)}: "
        + join_with_and(f"{key} in {_format_set(values)}" for key, values in learner.grid.items())
        for learner in (spec.learner for spec in tuned_specs)
        if learner.grid
    )
    if grids:
        tune = tuned_specs[0].tune
        yield (
            f"Tuned cells chose their hyperparameters on {ScoreFormatter(tune.metric).metric_name} "
            f"by grid search with {tune.folds}-fold validation inside each training set "
            f"({'; '.join(grids)}), and that time counts as training."
        )
    elif not table["is_raced"].any():
        yield "Hyperparameters were set in advance, not tuned within the folds."


def _describe_subsets(records: Sequence[Record]) -> Iterator[str]:
    for key, phrase in _SUBSET_PHRASES.items():
        subsets = [
            (record.data.name, value)
            for record in records
            if (value := getattr(record.spec.dataset, key)) is not None
        ]
        if subsets:
            values = map(format_setting_value, sorted({value for _, value in subsets}))
            sizes = phrase.format(format_list(values, 30, " or "))
            names = join_with_and(sorted({name for name, _ in subsets}), 30)
            yield f"Subsets of {sizes} were taken of {names}."


def _describe_statistics(analysis: StudyAnalysis) -> Iterator[str]:
    """Yield the sentences on the metric, intervals, selection bias, tests and timing."""
    score_table = analysis.score_table
    formatter, records = ScoreFormatter.from_table(score_table), list(score_table.records.values())
    metric_name = capitalize_first(formatter.metric_name)
    yield f"{metric_name} was computed on the pooled test predictions of each repeat."
    if is_bootstrapped(records, score_table.metric):
        units = " or ".join(dict.fromkeys(map(_describe_bootstrap_unit, records)))
        yield (
            f"95% intervals come from a paired bootstrap ({N_DRAWS} draws of {units}), "
            "and so leave out the variation between training sets."
        )
    elif any(len(record.folds) > 1 for record in records):
        yield (
            "95% intervals come from the folds' scores, with the variance correction of Nadeau and "
            "Bengio (2003)."
        )
    yield f"Scores within {formatter.format_margin()} count as practically equal."
    if any(dataset.recommendation.is_corrected for dataset in analysis.datasets):
        yield (
            "The score of a selected cell was corrected by selecting on one part of the test "
            "predictions and scoring on the rest (Tsamardinos et al., 2018), and its interval "
            "widened by that correction."
        )
    if score_table.table["dataset"].nunique() > 1:
        references = [
            format_option(result.axis, result.reference)
            for result in analysis.axes.values()
            if isinstance(result, AxisComparison) and result.has_user_reference
        ]
        pairs = f"the pairs with {references[0]}" if references else "all pairs"
        yield (
            "Datasets count equally in means. Options were compared across them by Friedman's test "
            "and exact two-sided Wilcoxon signed-rank tests at 0.05, with Holm's correction over "
            f"{pairs}. {ZERO_DIFFERENCE_NOTE}"
        )
    yield (
        "Times are CPU time on one thread, the median over folds. Costs were averaged "
        "geometrically, and only within one machine and engine."
    )


def _format_set(values: Collection[Any]) -> str:
    """Format the user's config values in braces, sorted if they are numbers."""
    is_numeric = all(isinstance(value, int | float) for value in values)
    texts = map(format_setting_value, sorted(values) if is_numeric else values)
    return "{" + ", ".join(texts) + "}"


def _describe_bootstrap_unit(record: Record) -> str:
    if record.predictions.time is not None:
        return f"{N_TIME_BLOCKS} blocks of time"
    return "rows within classes" + _describe_groups(record)


def _describe_groups(record: Record) -> str:
    """Return "" without groups, and for older records whose single group had to be shuffled."""
    return ", with groups kept whole" if _count_groups(record) > 1 else ""


def _count_groups(record: Record) -> int:
    groups = record.predictions.groups
    return 0 if groups is None else len(set(groups.tolist()))


def _describe_protocol(record: Record) -> str:
    cv, n_repeats = record.spec.cv, len(record.predictions.fold)
    repeated = f" repeated {n_repeats} times" if n_repeats > 1 else ""
    if cv.protocol == "holdout":
        return f"a held-out test set{repeated}"
    if record.predictions.time is not None:
        return f"forward validation in {len(record.folds)} folds, each trained on earlier rows"
    group_count = _count_groups(record)
    fold_count = min(cv.folds, group_count) if group_count > 1 else cv.folds
    return f"stratified {fold_count}-fold cross-validation{repeated}{_describe_groups(record)}"
