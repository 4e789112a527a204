"""Select and order the sections of a report: the conclusion first, then its support."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.comparison import AxisComparison
from bench.analysis.published import compare_with_published
from bench.analysis.study_analysis import StudyAnalysis
from bench.report.charts.pareto import plot_pareto_fronts
from bench.report.charts.style import use_report_style
from bench.report.document import Banner, Chart, Document, Finding, Findings, Section, Text
from bench.report.fonts import find_missing_glyphs
from bench.report.formatting import FORMAT1_LATENCY_NOTE, ScoreFormatter, join_with_and
from bench.report.report_data import ReportData
from bench.report.sections.all_cells import build_all_cells_section
from bench.report.sections.axis import build_axis_section
from bench.report.sections.caveats import (
    collect_caveats,
    describe_collapsed_cells,
    describe_failures,
    describe_leakage,
)
from bench.report.sections.classes import build_classes_section
from bench.report.sections.codes import build_codes_section
from bench.report.sections.curves import build_curves_section
from bench.report.sections.explanation import build_importance_section, build_timeline_section
from bench.report.sections.methods import build_methods_section
from bench.report.sections.notes import build_notes_section, tabulate_unscored_cells
from bench.report.sections.probabilities import build_calibration_section, build_review_section
from bench.report.sections.published import build_published_section
from bench.report.sections.race import build_race_section
from bench.report.sections.recommendation import (
    build_multi_dataset_blocks,
    build_single_dataset_blocks,
)
from bench.results.dataset_names import qualify_dataset_names
from bench.results.record import Record
from bench.utils.formatting import format_count

_GLOSSARY = (
    "A cell is one combination of options. OvO: one-vs-one. OvR: one-vs-rest. ECOC: "
    "error-correcting output codes. Native: the learner's own multiclass mode. A range in "
    "brackets is a 95% interval."
)
_AVERAGES_NOTE = (
    "These are means over all other settings, on these datasets. The cell to use is a single one, "
    "chosen for its own score and cost, and may well have other options."
)
_CHANCE_WARNING = Finding(
    "No cell is shown to beat chance.", "Any difference in score may be luck.", is_warning=True
)
_PARETO_CHART_NAMES = {
    "train_s": "score-against-cost",
    "predict_us_per_row": "score-against-prediction",
}
_MAX_PARETO_PANELS = 6
_MAX_DETAILED_DATASETS = 3


def build_document(data: ReportData) -> Document:
    """Build the sections of the report, and draw their charts."""
    metadata, analysis = data.metadata, data.analysis
    score_table = analysis.score_table if analysis else None
    records = qualify_dataset_names(data.records)
    unscored = [
        record for record in records if not score_table or record.cell not in score_table.records
    ]
    notes = build_notes_section(records, score_table, metadata.missing)
    unscored_tables = tabulate_unscored_cells(unscored, data.metric)
    if analysis is None:
        metric_name = ScoreFormatter(data.metric).metric_name
        banner = Banner("No recommendation", f"No cell has a score on {metric_name}")
        errors = Section("What went wrong", [], [banner, *unscored_tables])
        sections = [errors, notes, build_methods_section(records, None)]
    else:
        notes.blocks += unscored_tables
        with use_report_style():
            result_sections = _build_result_sections(data, analysis)
        sections = [section for section in result_sections if section and section.visible_blocks]
        sections += [
            notes,
            build_methods_section(records, analysis),
            build_all_cells_section(analysis),
        ]
        glossary = _GLOSSARY
        if analysis.score_table.table["has_old_latency"].any():
            glossary += f" {FORMAT1_LATENCY_NOTE}"
        sections[0].blocks += [Findings(list(describe_failures(unscored))), Text(glossary, "note")]
    if detail := metadata.format_incomplete_warning():
        sections[0].findings.insert(0, Finding("The study is not complete.", detail, True))
    subtitle = _format_subtitle(records, unscored, data.metric)
    document = Document(data.title, subtitle, metadata.manifest.question.text or "", sections)
    if missing_glyphs := find_missing_glyphs(document.collect_text()):
        code_points = join_with_and((f"U+{ord(char):04X}" for char in missing_glyphs), 4)
        warning = (
            f"No font on this system has {code_points}, so the PDF shows boxes in their place. "
            "Install one, such as Noto, and run bench report again."
        )
        sections[0].blocks.append(Text(warning, "note"))
    return document


def select_records_to_explain(data: ReportData) -> list[Record]:
    """Select the recommended records whose entry in `data.explanations` the report would show."""
    if (analysis := data.analysis) is None:
        return []
    return [
        record
        for _, record in _select_detailed_datasets(analysis)
        if _is_deployment_candidate(data, analysis, record) or record.predictions.time is not None
    ]


def _select_detailed_datasets(analysis: StudyAnalysis) -> list[tuple[DatasetAnalysis, Record]]:
    """Select the datasets whose recommended model gets its own sections, each with its record."""
    datasets = analysis.select_weakest_datasets(_MAX_DETAILED_DATASETS)
    return [(dataset, dataset.record) for dataset in datasets if dataset.record]


def _is_deployment_candidate(data: ReportData, analysis: StudyAnalysis, record: Record) -> bool:
    """Return whether the user may deploy `record`, so that its importances and calibration matter.

    That excludes a study that asks a research question, and bundled datasets among several.
    """
    if analysis.focus_axes or data.metadata.manifest.question.published:
        return False
    return len(analysis.datasets) == 1 or record.spec.dataset.credit is None


def _build_result_sections(data: ReportData, analysis: StudyAnalysis) -> list[Section | None]:
    """Build the sections on scores and costs in display order. Some may be None or empty."""
    published_errors, datasets = data.metadata.manifest.question.published, analysis.datasets
    # Cells that follow a paper's settings differ in several options, so they are not paired.
    axis_sections = _build_axis_sections(analysis) if not published_errors or data.reference else {}
    focus_sections = [
        axis_sections.pop(axis) for axis in analysis.focus_axes if axis in axis_sections
    ]
    if published_errors:
        comparison = compare_with_published(data.records, published_errors)
        focus_sections.append(build_published_section(comparison))
    recommendation = _build_recommendation_section(data, analysis)
    pareto = Section("Score against cost")
    if len(analysis.score_table.table) > len(datasets) and len(datasets) <= _MAX_PARETO_PANELS:
        pareto.blocks += [
            plot_pareto_fronts(datasets, cost, name) for cost, name in _PARETO_CHART_NAMES.items()
        ]
    details = list(_build_model_sections(data, analysis))
    codes = None
    if not datasets[0].is_raced:
        codes = build_codes_section(analysis.score_table.select_comparable())
    other_axes = list(axis_sections.values())
    if focus_sections:
        summary = _extract_summary(focus_sections)
        summary.findings += describe_leakage(analysis, data.leakage_warnings)
        summary.findings += describe_collapsed_cells(analysis)
        return [summary, *focus_sections, *other_axes, codes, recommendation, pareto, *details]
    if len(datasets) == 1:
        return [recommendation, pareto, *details, *other_axes, codes]
    if other_axes:
        headlines = dict.fromkeys(Finding(section.findings[0].headline) for section in other_axes)
        recommendation.blocks += [
            Text("On average", "heading"),
            Findings(list(headlines)),
            Text(_AVERAGES_NOTE, "note"),
        ]
    return [recommendation, pareto, *other_axes, codes, *details]


def _build_recommendation_section(data: ReportData, analysis: StudyAnalysis) -> Section:
    datasets, caveats = analysis.datasets, collect_caveats(analysis)
    format_command = partial(_format_export_command, data, analysis)
    if len(datasets) == 1:
        ablation = data.leakage_warnings[0].ablation if data.leakage_warnings else None
        blocks = build_single_dataset_blocks(datasets[0], format_command, caveats, ablation)
    else:
        formatter = ScoreFormatter.from_table(analysis.score_table)
        blocks = build_multi_dataset_blocks(datasets, format_command, formatter)
        blocks.append(Findings(caveats))
    return Section("What to use", describe_leakage(analysis, data.leakage_warnings), blocks)


def _format_export_command(data: ReportData, analysis: StudyAnalysis, record: Record) -> str:
    """Format the `bench export` command that selects `record`."""
    study = data.metadata.study_by_cell.get(record.cell)
    score_tables = [dataset.score_table for dataset in analysis.datasets]
    dataset_names = [scores.records[scores.table.index[0]].data.name for scores in score_tables]
    arguments = ["bench", "export", study.name if study else "STUDY", "--out", "model"]
    if len(data.metadata.studies) > 1 or dataset_names.count(record.data.name) > 1:
        arguments += ["--cell", record.cell]
    elif len(dataset_names) > 1:
        arguments += ["--dataset", record.data.name]
    arguments += ["--metric", data.metric, *data.export_flags]
    for key, limit in asdict(data.limits).items():
        if limit is not None:
            arguments += [f"--{key.replace('_', '-')}", f"{limit:.15g}"]
    return shlex.join(arguments)


def _build_axis_sections(analysis: StudyAnalysis) -> dict[str, Section]:
    formatter, sections = ScoreFormatter.from_table(analysis.score_table), {}
    main_axes = analysis.focus_axes or list(analysis.axes)[:1]
    for axis, result in analysis.axes.items():
        if isinstance(result, AxisComparison):
            is_main = axis in main_axes
            sections[axis] = build_axis_section(result, analysis.datasets, formatter, is_main)
        else:
            sections[axis] = build_curves_section(result, formatter)
        if not analysis.beats_chance:
            sections[axis].findings.insert(0, _CHANCE_WARNING)
    return sections


def _build_model_sections(data: ReportData, analysis: StudyAnalysis) -> Iterator[Section]:
    """Build the sections that examine the recommended models one by one."""
    detailed = _select_detailed_datasets(analysis)
    for number, (dataset, record) in enumerate(detailed, 1):
        score_table, explanation = dataset.score_table, data.explanations.get(record.cell)
        formatter = ScoreFormatter.from_table(score_table)
        suffix = f"-{number}" if len(detailed) > 1 else ""
        sections = [
            build_race_section(dataset, data.metadata.races, suffix) if dataset.is_raced else None,
            build_review_section(record, suffix),
            build_timeline_section(record, score_table.metric, formatter, explanation, suffix),
        ]
        if _is_deployment_candidate(data, analysis, record):
            sections.append(build_importance_section(explanation, formatter, suffix))
            sections.append(build_calibration_section(record, suffix))
        for section in filter(None, sections):
            if len(analysis.datasets) > 1:
                section.title += f": {dataset.variant_name}"
            yield section
    yield build_classes_section([dataset for dataset, _ in detailed])


def _extract_summary(sections: list[Section]) -> Section:
    """Move the findings of `sections`, and the leading chart of the first, into a new section."""
    summary = Section("The answer")
    for section in sections:
        summary.findings += [item for item in section.findings if item not in summary.findings]
        section.findings = []
    if isinstance(sections[0].blocks[0], Chart):
        summary.blocks.append(sections[0].blocks.pop(0))
    return summary


def _format_subtitle(records: Sequence[Record], unscored: Sequence[Record], metric: str) -> str:
    names = sorted({record.data.name for record in records})
    datasets = join_with_and(names) if len(names) < 5 else f"{len(names)} datasets"
    cells = f"{format_count(len(records), 'cell')} on {datasets}"
    status_labels = {"timeout": "timed out", "ok": "without a score"}
    if counts := Counter(status_labels.get(record.status, record.status) for record in unscored):
        cells += f" ({', '.join(f'{count:,} {label}' for label, count in sorted(counts.items()))})"
    date = max(record.finished for record in records)[:10]
    return f"{cells} · judged by {ScoreFormatter(metric).metric_name} · {date}"
