"""The input of the renderer: a study's records, their analysis, and results that need a refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bench.analysis.score_table import build_score_table
from bench.analysis.study_analysis import StudyAnalysis, analyze_study
from bench.analysis.study_metadata import StudyMetadata
from bench.analysis.suspect_columns import LeakageWarning, check_suspect_columns
from bench.results.explanation import Explanation
from bench.results.record import Record
from bench.results.study import Study
from bench.spec import Limits
from bench.utils.errors import UserError


@dataclass(frozen=True)
class ReportData:
    """Everything that a report shows.

    Attributes
    ----------
    records : sequence of Record
        The records of any status, from one study or several.
    title : str
    metadata : StudyMetadata
        The question, the missing cells and the race logs of the studies.
    metric : str
    limits : Limits
    analysis : StudyAnalysis or None
        None if no record has a score on `metric`.
    reference : str or None
        The option that the user named as the reference of its axis.
    export_flags : sequence of str
        Extra arguments for the `bench export` command that the report prints.
    leakage_warnings : sequence of LeakageWarning
        One per dataset with suspect columns, with its ablation if one was computed.
    explanations : mapping of str to Explanation
        By cell key. A recommended cell without an entry gets no section on importances.
    """

    records: Sequence[Record]
    title: str
    metadata: StudyMetadata
    metric: str
    limits: Limits
    analysis: StudyAnalysis | None
    reference: str | None = None
    export_flags: Sequence[str] = ()
    leakage_warnings: Sequence[LeakageWarning] = ()
    explanations: Mapping[str, Explanation] = field(default_factory=dict)


def analyze_records(
    records: Sequence[Record],
    studies: Sequence[Study],
    title: str,
    metric: str | None = None,
    limits: Limits | None = None,
    *,
    reference: str | None = None,
    export_flags: Sequence[str] = (),
) -> ReportData:
    """Compute the recommendations and comparisons of a report, from the records alone.

    The parameters are those of `write_report`.

    Returns
    -------
    ReportData
        Without explanations, and with leakage warnings that have no ablation.
    """
    if not records:
        raise UserError(f"There are no cells to report on in '{title}'. Run some with `bench run`.")
    metadata = StudyMetadata.from_studies(records, studies)
    manifest = metadata.manifest
    metric, limits = metric or manifest.metric, limits or manifest.limits
    study_names = {cell: study.name for cell, study in metadata.study_by_cell.items()}
    analysis, warnings = None, []
    if (score_table := build_score_table(records, metric, study_names)) is not None:
        analysis = analyze_study(score_table, limits, manifest.question.focus or (), reference)
        warnings = [
            warning
            for dataset in analysis.datasets
            if (warning := check_suspect_columns(dataset, None))
        ]
    return ReportData(
        records, title, metadata, metric, limits, analysis, reference, export_flags, warnings
    )
