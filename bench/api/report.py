"""The report workflow of `bench report` and `bench run`: analyze, refit, then render."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.analysis.suspect_columns import check_suspect_columns
from bench.report.outline import select_records_to_explain
from bench.report.report_data import analyze_records
from bench.report.writer import write_report_files
from bench.results.ablation import AblationProvider
from bench.results.record import Record
from bench.results.study import Study
from bench.runner.inspection.ablation import Ablator
from bench.runner.inspection.explanation import create_explainer
from bench.spec import Limits


@dataclass(frozen=True)
class ReportResult:
    """The files of a report. `paths` has all of them, with the figures and tables."""

    html_path: Path
    pdf_path: Path
    paths: list[Path]


def create_report(
    records: Sequence[Record],
    studies: Sequence[Study],
    output_directory: Path,
    title: str,
    metric: str | None = None,
    limits: Limits | None = None,
    *,
    reference: str | None = None,
    export_flags: Sequence[str] = (),
    ablator: AblationProvider | None = None,
) -> ReportResult:
    """Analyze `records`, inspect the recommended models, and write the report.

    The inspection refits models: without the suspect columns, and for permutation importances.
    Its results are cached in `studies`, and are left out of the report if a refit is impossible.

    Parameters
    ----------
    records, studies, output_directory, title, metric, limits, reference, export_flags
        As for `bench.report.write_report`. `studies` must not be empty.
    ablator : AblationProvider, optional
        Scores a recommended cell without its suspect columns. By default, `Ablator(studies)`.

    Returns
    -------
    ReportResult
    """
    data = analyze_records(
        records, studies, title, metric, limits, reference=reference, export_flags=export_flags
    )
    if data.analysis is not None:
        ablator, explain = ablator or Ablator(studies), create_explainer(studies)
        leakage_warnings = [
            warning
            for dataset in data.analysis.datasets
            if (warning := check_suspect_columns(dataset, ablator))
        ]
        explanations = {
            record.cell: explanation
            for record in select_records_to_explain(data)
            if (explanation := explain(record, data.metric))
        }
        data = replace(data, leakage_warnings=leakage_warnings, explanations=explanations)
    paths = write_report_files(data, output_directory)
    return ReportResult(html_path=paths[0], pdf_path=paths[1], paths=paths)
