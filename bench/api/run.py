"""Run a plan in its study: resume, fit, summarize, report and publish to MLflow."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench.analysis.suspect_columns import find_leakage_warnings
from bench.api.observer import RunObserver
from bench.api.sweep import Sweep, prepare_sweep
from bench.results.predictions import Predictions
from bench.results.record import Record, ResolvedCell
from bench.results.study import Study
from bench.results.summary import find_varying_keys, get_cell_parameters
from bench.runner.inspection.ablation import Ablator
from bench.runner.search.budget import RaceClock
from bench.runner.task import DatasetLoader, Task, load_cell_dataset
from bench.spec import Plan
from bench.tracking.publisher import Publisher
from bench.tracking.reports import log_report
from bench.tracking.store import resolve_tracking_uri
from bench.tracking.synchronizer import MlflowSynchronizer
from bench.utils.errors import UserError

_PUBLISH_TIMEOUT_AFTER_INTERRUPT_S = 1


@dataclass(frozen=True)
class RunResult:
    """The resumed and new records of one plan. New ones can lack their predictions."""

    records: list[Record]

    @property
    def is_success(self) -> bool:
        """Whether some cell has a score, and none failed or timed out."""
        has_score = any(record.status == "ok" for record in self.records)
        return has_score and not any(record.is_failure for record in self.records)


def run_plan(
    plan: Plan,
    observer: RunObserver,
    clock: RaceClock | None = None,
    loader: DatasetLoader = load_cell_dataset,
) -> RunResult:
    """Run the cells of `plan` that have no reusable record, and write the study's outputs.

    After a `KeyboardInterrupt` or a `UserError`, finished cells are saved and in summary.csv.

    Parameters
    ----------
    plan : Plan
        Its study is in the working directory.
    observer : RunObserver
        Receives the progress.
    clock : RaceClock, optional
        The clock of the first race's budget. By default it starts now.
    loader : callable, default=load_cell_dataset
        Loads the dataset of a cell.

    Returns
    -------
    RunResult
    """
    clock, start_time = clock or RaceClock(), time.monotonic()
    study = Study(plan.study)
    sweep = prepare_sweep(plan, study, loader)
    observer.on_sweep_prepared(sweep)
    stored_records, _ = study.read_records()
    varying_keys = _find_varying_keys([*stored_records, *sweep.planned.values()])
    with closing(_start_publisher(plan, study, varying_keys, observer)) as publisher:
        try:
            records = _fit_cells(sweep, varying_keys, clock, publisher, observer)
        except KeyboardInterrupt, UserError:
            publisher.request_finish()
            with suppress(UserError):  # the disk may be full
                study.write_summary()
            publisher.wait(_PUBLISH_TIMEOUT_AFTER_INTERRUPT_S)
            raise
        observer.on_cells_finished(records, time.monotonic() - start_time)
        _write_outputs(plan, study, publisher, sweep.build_ablator(), observer)
    observer.on_sweep_finished(sweep, study)
    return RunResult(records)


def finish_plan(plan: Plan, cell_keys: set[str], observer: RunObserver) -> RunResult:
    """Write the study's outputs after other processes have run the cells with `cell_keys`."""
    study = Study(plan.study)
    study_records = study.write_summary()
    varying_keys = _find_varying_keys(study_records)
    records = [record for record in study_records if record.cell in cell_keys]
    observer.on_jobs_collected(records, varying_keys)
    observer.on_cells_finished(records, None)
    with closing(_start_publisher(plan, study, varying_keys, observer)) as publisher:
        _write_outputs(plan, study, publisher, Ablator([study]), observer)
    return RunResult(records)


def _find_varying_keys(cells: Iterable[ResolvedCell]) -> list[str]:
    return find_varying_keys([get_cell_parameters(cell) for cell in cells])


def _start_publisher(
    plan: Plan, study: Study, varying_keys: Sequence[str], observer: RunObserver
) -> Publisher:
    uri = resolve_tracking_uri(plan.tracking_uri)
    synchronizer = MlflowSynchronizer(study, uri, varying_keys if plan.search == "grid" else None)
    return Publisher(synchronizer, observer.on_publish_error)


def _fit_cells(
    sweep: Sweep,
    varying_keys: Sequence[str],
    clock: RaceClock,
    publisher: Publisher,
    observer: RunObserver,
) -> list[Record]:
    """Run the sweep. Return the last record of each cell, resumed cells included."""

    def on_tick(running: Sequence[Task], is_compiling: bool) -> None:
        publisher.poll()
        observer.on_tick(running, is_compiling)

    records = {record.cell: record for record in sweep.resumed}
    observer.on_fit_start(sweep, varying_keys)
    try:
        with closing(sweep.run(on_tick, clock)) as new_records:
            for record in new_records:
                records.pop(record.cell, None)  # keeps the order of completion
                records[record.cell] = replace(record, predictions=Predictions())  # saves memory
                observer.on_record(record)
    finally:
        observer.on_fit_stop()
    return list(records.values())


def _write_outputs(
    plan: Plan, study: Study, publisher: Publisher, ablator: Ablator, observer: RunObserver
) -> None:
    """Write summary.csv and the report while `publisher` finishes, then log the report."""
    publisher.request_finish()
    records = study.write_summary()
    observer.on_study_summarized(records, plan.metric)
    warnings = find_leakage_warnings(records, plan.metric, plan.limits, ablator)
    observer.on_leakage_checked(study, warnings)
    report_paths = []
    if plan.report:
        report_paths = _write_report(plan, study, ablator)
        observer.on_report_written(report_paths)
    publisher.wait()
    uri = resolve_tracking_uri(plan.tracking_uri)
    if report_paths and not publisher.error_message:
        log_report(study, report_paths, uri)
    observer.on_publish_finished(study, uri, publisher.error_message)


def _write_report(plan: Plan, study: Study, ablator: Ablator) -> list[Path]:
    """Write the report, and return its HTML and PDF paths, or none if no cell has a score."""
    with study.lock("outputs"):
        records = study.records()
        if not any(plan.metric in record.metrics for record in records):
            return []
        from bench.api.report import create_report

        report = create_report(
            records,
            [study],
            study.report_folder,
            study.name,
            plan.metric,
            plan.limits,
            ablator=ablator,
        )
        return [report.html_path, report.pdf_path]
