"""The warnings of the first page: leakage, failed cells, weak classes and notes on the data."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.diagnostics import ClassScore, compute_class_scores
from bench.analysis.study_analysis import StudyAnalysis
from bench.analysis.suspect_columns import CONFIG_KEYS, LeakageWarning
from bench.models.decision import compute_reliability_table
from bench.report.document import Finding
from bench.report.formatting import (
    ScoreFormatter,
    describe_cell,
    format_percent,
    join_with_and,
    truncate_label,
)
from bench.results.record import Record
from bench.utils.formatting import format_count, format_list
from bench.utils.redaction import redact_secrets

_MAX_DATASETS = 3
_MAX_NOTES = 8


def collect_caveats(analysis: StudyAnalysis) -> list[Finding]:
    """Collect the findings on collapsed cells, weak classes, calibration and dropped columns."""
    findings = list(describe_collapsed_cells(analysis))
    if len(analysis.datasets) > 1:
        findings += _describe_failing_classes(analysis.datasets)
    elif record := analysis.datasets[0].record:
        findings += [_describe_class_recall(record), *_describe_miscalibration(record)]
    by_dataset = {record.data.name: record for record in analysis.score_table.records.values()}
    is_single = len(by_dataset) == 1
    # Among several datasets, the bundled ones (which have a credit) get no notes here.
    records = [
        record for record in by_dataset.values() if is_single or record.spec.dataset.credit is None
    ]
    for record in records[:_MAX_DATASETS]:
        findings += _describe_data_notes(record, "" if is_single else f" of {record.data.name}")
    return findings


def describe_leakage(analysis: StudyAnalysis, warnings: Sequence[LeakageWarning]) -> list[Finding]:
    """Describe each dataset's suspect columns, and its expected score with and without them."""
    formatter, findings = ScoreFormatter.from_table(analysis.score_table), []
    for warning in warnings:
        location = f" in {warning.dataset}" if len(analysis.datasets) > 1 else ""
        headline = f"Possible target leakage{location}: {warning.format_headline()}"
        detail = warning.format_detail(formatter.format_score, *CONFIG_KEYS)
        findings.append(Finding(headline, detail, is_warning=True))
    return findings


def describe_collapsed_cells(analysis: StudyAnalysis) -> Iterator[Finding]:
    """Yield a warning if any cell is less accurate than the majority class and at chance level."""
    score_table = analysis.score_table
    formatter = ScoreFormatter.from_table(score_table)
    cells = [
        f"{describe_cell(score_table, row.Index)} on {row.data} "
        f"({formatter.format_score(row.score)}, and an accuracy of {format_percent(row.accuracy)})"
        for row in score_table.table[score_table.table["is_collapsed"]].itertuples()
    ]
    if cells:
        yield Finding(
            f"{format_count(len(cells), 'cell')} collapsed.",
            "Less accurate than naming the largest class, no better than guessing on the metric, "
            f"and so kept out of every average: {join_with_and(cells, 3)}.",
            is_warning=True,
        )


def describe_failures(records: Sequence[Record]) -> Iterator[Finding]:
    """Yield a warning with the most frequent error message, if any record failed or timed out."""
    if failed := [record for record in records if record.is_failure]:
        messages = Counter(redact_secrets(record.message) for record in failed)
        message, count = messages.most_common(1)[0]
        yield Finding(
            f"{format_count(len(failed), 'cell')} failed or timed out.",
            f"For {count} the message is: {truncate_label(message, 300)}",
            is_warning=True,
        )


def _format_class_score(score: ClassScore) -> str:
    return f"{score.name} ({score.n_correct:,} of {score.n_rows:,} right)"


def _describe_class_recall(record: Record) -> Finding:
    scores = compute_class_scores(record)
    if failing := [score for score in scores if score.is_failing]:
        headline = f"{format_count(len(failing), 'class fails', 'classes fail')}."
        classes = join_with_and(map(_format_class_score, failing), 5)
        return Finding(headline, f"Recall is under half for {classes}.", is_warning=True)
    weakest = _format_class_score(scores[0])
    return Finding("No class fails.", f"The lowest recall is that of {weakest}.")


def _describe_failing_classes(datasets: Sequence[DatasetAnalysis]) -> Iterator[Finding]:
    clauses = []
    for dataset in datasets:
        scores = compute_class_scores(dataset.record) if dataset.record else []
        if failing := [_format_class_score(score) for score in scores if score.is_failing]:
            clauses.append(f"on {dataset.variant_name}, {join_with_and(failing, 2)}")
    if clauses and len(datasets) <= _MAX_DATASETS:
        detail = f"Recall is under half: {'; '.join(clauses)}."
        yield Finding("Some classes fail.", detail, is_warning=True)


def _describe_miscalibration(record: Record) -> Iterator[Finding]:
    reliability = compute_reliability_table(record)
    if reliability is None or not reliability.is_miscalibrated.any():
        return
    clauses = [
        f"{name} has a mean probability of {100 * probability:.2g}% and makes up "
        f"{100 * frequency:.2g}% of rows"
        for name, probability, frequency, is_miscalibrated in zip(
            record.data.classes,
            reliability.mean_probability,
            reliability.class_frequency,
            reliability.is_miscalibrated,
            strict=True,
        )
        if is_miscalibrated
    ]
    headline = f"{format_count(len(clauses), 'class is', 'classes are')} badly calibrated."
    yield Finding(headline, f"The class {join_with_and(clauses, 3)}.", is_warning=True)


def _describe_data_notes(record: Record, dataset_suffix: str) -> Iterator[Finding]:
    data = record.data
    if data.dropped:
        columns = (f"{name} ({reason})" for name, reason in data.dropped.items())
        headline = f"{format_count(len(data.dropped), 'column')}{dataset_suffix} left out."
        yield Finding(headline, f"{format_list(columns, _MAX_NOTES)}.")
    if data.notes:
        detail = " ".join(data.notes[:_MAX_NOTES])
        if len(data.notes) > _MAX_NOTES:
            detail += ' The others are under "Data and notes".'
        yield Finding(f"About the data{dataset_suffix}.", detail)
