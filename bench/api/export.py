"""Export a cell of a study: select it, refit it on all rows, and save it as a model directory.

Heavy libraries are imported where they are first needed, so that invalid arguments fail quickly.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bench.api.selection import Selection, select_cell_by_prefix, select_recommended_cell
from bench.api.studies import ScoredRecords, SelectionCriteria, find_study, load_scored_records
from bench.results.dataset_names import qualify_dataset_names
from bench.results.record import Record
from bench.results.study import Study
from bench.results.trust import TrustStore
from bench.utils.errors import UserError
from bench.utils.files import check_output_directory, create_directory_atomically
from bench.utils.formatting import format_list

if TYPE_CHECKING:
    from bench.analysis import Recommendation
    from bench.analysis.suspect_columns import LeakageWarning
    from bench.models.export.contents import ExportContents
    from bench.tracking.export import LoggedModel


class ExportObserver:
    """Receives the progress of `export_model`. This base class ignores it."""

    def on_note(self, note: str) -> None:
        """Handle a note on the study, the selected cell or its fit."""

    def on_recommendation(self, recommendation: Recommendation, metric: str) -> None:
        """Handle the recommendation. There is none if the user named the cell."""

    def on_leakage_warning(self, warning: LeakageWarning) -> None:
        """Handle possible target leakage in the dataset of the recommended cell."""

    def on_refit_start(self, selection: Selection) -> None:
        """Handle the start of the refit."""

    def on_tuned(self, tuned_params: dict[str, object]) -> None:
        """Handle the parameters that the cell's search selected on all rows."""


@dataclass(frozen=True)
class ExportResult:
    """A saved model, and the study and record that it comes from."""

    output_directory: Path
    study: Study
    record: Record
    contents: ExportContents

    def log_to_mlflow(self, uri: str, registered_name: str | None = None) -> LoggedModel:
        """Copy the model to the store at `uri`, and with `registered_name` to its registry."""
        from bench.tracking.export import log_model

        return log_model(self.output_directory, self.study, self.record, uri, registered_name)


def export_model(
    study_name: str | None,
    output_directory: Path,
    criteria: SelectionCriteria,
    observer: ExportObserver,
    *,
    cell_prefix: str | None = None,
    dataset_name: str | None = None,
    trusted_names: Sequence[str] = (),
) -> ExportResult:
    """Refit a cell on all rows, and save it atomically.

    Parameters
    ----------
    study_name : str or None
        None selects the study that ran last.
    output_directory : Path
        A new or empty directory.
    criteria : SelectionCriteria
        What to recommend a cell by. Its costs and review limit also apply to the saved model.
    observer : ExportObserver
    cell_prefix : str, optional
        The start of a cell's key. By default the recommended cell is exported.
    dataset_name : str, optional
        The dataset to recommend a cell for. Required if the study has several.
    trusted_names : sequence of str, default=()
        Dotted names of the study's code that may run although the user has not run it here.

    Returns
    -------
    ExportResult
    """
    check_output_directory(output_directory)
    study = find_study(study_name)
    scored = load_scored_records([study], criteria)
    if scored.incomplete_warning:
        observer.on_note(scored.incomplete_warning)
    if cell_prefix is None:
        selection = _recommend_cell(study, scored, dataset_name, observer)
    else:
        selection = select_cell_by_prefix(scored.records, scored.metric, cell_prefix)
    if criteria.changes_decisions and not selection.record.calibration:
        raise UserError(
            f"--costs and --max-review need probabilities, which cell {selection.record.cell} "
            "lacks. Run the study again."
        )
    _check_trust(selection, [*trusted_names, scored.metric])
    contents = _refit_and_save(selection, output_directory, observer)
    return ExportResult(output_directory, study, selection.record, contents)


def _recommend_cell(
    study: Study, scored: ScoredRecords, dataset_name: str | None, observer: ExportObserver
) -> Selection:
    from bench.analysis.suspect_columns import find_leakage_warnings
    from bench.runner.inspection.ablation import Ablator

    records = _select_dataset_records(scored.records, dataset_name)
    selection = select_recommended_cell(
        records, scored.metric, scored.limits, alternative="name a cell with --cell"
    )
    assert selection.recommendation is not None
    observer.on_recommendation(selection.recommendation, scored.metric)
    for warning in find_leakage_warnings(records, scored.metric, scored.limits, Ablator([study])):
        observer.on_leakage_warning(warning)
    if selection.record.format == 1 and scored.limits.max_latency_us is not None:
        observer.on_note(
            "Its latency was measured without reading a raw row. Run the study again to check it."
        )
    # A member of an ensemble can be recorded under another name of the same data.
    return replace(selection, candidates=scored.records)


def _select_dataset_records(records: list[Record], dataset_name: str | None) -> list[Record]:
    names_by_cell = {record.cell: record.data.name for record in qualify_dataset_names(records)}
    names = sorted(set(names_by_cell.values()))
    if not dataset_name and len(names) == 1:
        return records
    if dataset_name not in names:
        raise UserError(
            f"Name the dataset with --dataset. This study has: {format_list(names, 30)}."
        )
    return [record for record in records if names_by_cell[record.cell] == dataset_name]


def _check_trust(selection: Selection, trusted_names: list[str]) -> None:
    """Refuse to refit code that the user has neither run in this directory nor named."""
    from bench.models.recorded_data import check_source_unchanged, get_member_records

    record, trust, untrusted_names = selection.record, TrustStore(), set[str]()
    for member in (record, *get_member_records(record, selection.candidates)):
        check_source_unchanged(member)
        untrusted_names |= trust.find_untrusted(member.spec, trusted_names)
    if untrusted_names:
        flags = shlex.join(word for name in sorted(untrusted_names) for word in ("--trust", name))
        raise UserError(
            f"Cell {record.cell} names code that you have not run in this directory with these "
            f"parameters. If you trust the study's source, add {flags}."
        )


def _refit_and_save(
    selection: Selection, output_directory: Path, observer: ExportObserver
) -> ExportContents:
    from bench.models.export.contents import describe_origin, write_contents
    from bench.models.export.signature import build_input_columns, find_missing_value_levels
    from bench.models.monitoring.expected_metrics import ExpectedMetrics
    from bench.models.recorded_data import require_recorded_dataset

    observer.on_refit_start(selection)
    record = selection.record
    dataset = require_recorded_dataset(record)
    fitted = selection.refit(dataset)
    if fitted.tuned_params:
        observer.on_tuned(fitted.tuned_params)
    missing_value_levels, missing_value_notes = find_missing_value_levels(dataset)
    for note in (*fitted.notes, *missing_value_notes):
        observer.on_note(note)
    expected = ExpectedMetrics.from_record(
        record, dataset, selection.metric, selection.expected_scores
    )
    metadata = {
        "about": describe_origin(record, fitted.tuned_params),
        "expected_metrics": expected.to_dict(),
        "missing_levels": missing_value_levels,
    }

    from bench.tracking.export import save_model

    with create_directory_atomically(output_directory) as (scratch_directory, model_directory):
        contents = write_contents(fitted.model, metadata, scratch_directory)
        save_model(fitted.model, build_input_columns(dataset), contents, model_directory)
    return contents
