"""Run the cells of a study again from its records, and compare the results."""

import shlex
from collections.abc import Mapping, Sequence

from bench.analysis.diff import diff_studies
from bench.api.diff import DiffResult
from bench.api.observer import RunObserver
from bench.api.run import run_plan
from bench.data.dataset import Dataset
from bench.models.recorded_data import load_recorded_dataset
from bench.results.metrics.registry import find_metric
from bench.results.record import Record
from bench.results.study import Study
from bench.runner.search.ensemble import build_ensemble_record
from bench.runner.task import DatasetLoader, Task, build_tasks, load_cell_dataset
from bench.spec import CellSpec, Plan
from bench.utils.errors import UserError

_MAX_PREFIX_LENGTH = 74  # with "-rerun", the 80 characters that a study's name can have


def rerun_study(study: Study, observer: RunObserver, n_workers: int | None = None) -> DiffResult:
    """Run each cell with a score again, in the study `NAME-rerun`.

    This runs the code that the records name.

    Parameters
    ----------
    study : Study
    observer : RunObserver
        Receives the progress.
    n_workers : int, optional
        By default as many as the machine's cores and memory allow.

    Returns
    -------
    DiffResult
        From `study` to the new study.
    """
    manifest = study.manifest()
    records = [record for record in study.records() if record.status == "ok"]
    if not records:
        raise UserError(f"No cell of {study.name} has a score, so there is nothing to run again.")
    new_study = Study(f"{study.name[:_MAX_PREFIX_LENGTH]}-rerun")
    plan = Plan(
        [record.spec for record in records if not record.is_ensemble],
        study=new_study.name,
        question=manifest.question,
        metric=manifest.metric,
        limits=manifest.limits,
        workers=n_workers,
        force=True,
        report=False,
        command=f"bench rerun {shlex.quote(study.name)}",
    )
    loader = _build_loader(records)
    run_plan(plan, observer, loader=loader)
    slots_by_cell = {record.cell: record.slot for record in records}
    for record in records:
        if record.is_ensemble:
            _rebuild_ensemble(record, slots_by_cell, new_study, loader)
    diff = diff_studies(records, new_study.write_summary())
    return DiffResult(study.name, new_study.name, diff, find_metric(plan.metric))


def _build_loader(records: Sequence[Record]) -> DatasetLoader:
    """Load each dataset with its recorded schema. Changed data gets a newly inferred schema."""
    records_by_slot = {record.slot: record for record in records}

    def load_dataset(cell: CellSpec) -> Dataset:
        return load_recorded_dataset(records_by_slot[cell.slot]) or load_cell_dataset(cell)

    return load_dataset


def _rebuild_ensemble(
    original: Record, slots_by_cell: Mapping[str, str], new_study: Study, loader: DatasetLoader
) -> None:
    """Fit and save an ensemble again, if all of its candidates have a score in `new_study`."""
    calibration = original.require_calibration()
    new_records = {record.slot: record for record in new_study.records() if record.status == "ok"}
    candidates = [
        new_records[slots_by_cell[cell]]
        for cell in calibration.candidates
        if slots_by_cell.get(cell) in new_records
    ]
    if len(candidates) == len(calibration.candidates):
        (task,) = build_tasks([candidates[0].spec], loader)
        ensemble_task = Task([original.spec], task.data, original.made.code)
        metric = find_metric(calibration.metric)
        new_study.save_record(
            build_ensemble_record(ensemble_task, candidates, metric, calibration.limit_fractions)
        )
