"""Synchronize a study's records with its MLflow experiment, which has one run per cell.

A cell can have several results, from retries or from other users. The one with the highest
priority is kept: a reusable result before a failure, and then the one that finished last.
"""

import logging
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench.results.active_records import select_active_records
from bench.results.manifest import Manifest
from bench.results.record import Record
from bench.results.storage import DamagedRecordError, parse_record
from bench.results.study import Study
from bench.results.summary import find_varying_keys, get_cell_parameters
from bench.tracking.connection import open_store
from bench.tracking.experiments import (
    ensure_experiment,
    find_study_experiment,
    update_experiment_tags,
)
from bench.tracking.reports import (
    REPORTS_EXPERIMENT,
    publish_manifest,
    publish_report,
    pull_manifest,
)
from bench.tracking.runs import ARRAYS_DIRECTORY, build_run
from bench.tracking.store import REPLACED_TAG, LoggedRun, NewRun, Store
from bench.tracking.view import SavedView
from bench.utils.errors import UserError

_BATCH_SIZE = 500

type _RecordStates = dict[tuple[str, str], bool]  # is a local record active, by (cell, finished)
type _Priority = tuple[bool, str]  # (is_reusable, finished)


@dataclass
class MlflowSynchronizer:
    """Publishes a study's records. Repeated calls handle only the records that have changed.

    Attributes
    ----------
    study : Study
    uri : str
        The tracking store.
    varied_keys : sequence of str, optional
        The config keys whose values appear in run names. By default, those that the records vary.
    """

    study: Study
    uri: str
    varied_keys: Sequence[str] | None = None
    _published_states: _RecordStates = field(default_factory=dict)
    _published_manifest: Manifest | None = None
    _view: SavedView = field(default_factory=SavedView)

    def publish(self) -> int:
        """Log the records that the store lacks, and return their number.

        It is idempotent, and safe to kill. The runs of cells that the local study does not know
        belong to another user, and are not changed.
        """
        with open_store(self.uri) as store, self.study.lock("mlflow"):
            stored, manifest = self.study.read_records()[0], self.study.manifest()
            active = select_active_records(stored, manifest.planned)
            outdated = self.study.read_records("outdated")[0]
            states = {(record.cell, record.finished): False for record in stored + outdated}
            states |= {(record.cell, record.finished): True for record in active}
            n_published = 0
            if states != self._published_states:
                n_published = self._update_runs(store, active, states, manifest.metric)
            self._published_states = states
            if active and manifest != self._published_manifest:
                publish_manifest(store, self.study, manifest)
                self._published_manifest = manifest
        return n_published

    def _update_runs(
        self, store: Store, records: list[Record], states: _RecordStates, metric: str
    ) -> int:
        """Delete, restore and add the runs of the cells whose state has changed."""
        changed_cells = {cell for (cell, _), _ in states.items() - self._published_states.items()}
        changed_records = [record for record in records if record.cell in changed_cells]
        experiment = ensure_experiment(store, self.study.name)
        cell_filter = changed_cells if self._published_states else None
        runs = store.list_runs(experiment.id, cell_filter, include_deleted=True)
        active_runs = [run for run in runs if run.is_active]
        unpublished, obsolete_run_ids = _reconcile_runs(active_runs, changed_records, states)
        store.delete_runs(obsolete_run_ids)
        without_run = _restore_deleted_runs(store, runs, unpublished)
        varied_keys = self.varied_keys
        if varied_keys is None:
            varied_keys = find_varying_keys(list(map(get_cell_parameters, records)))
        for start in range(0, len(without_run), _BATCH_SIZE):
            batch = without_run[start : start + _BATCH_SIZE]
            store.add_runs(experiment.id, self._build_runs(batch, varied_keys))
        self._view.add_records(changed_records, varied_keys)
        update_experiment_tags(store, experiment, self._view.to_tags(metric))
        return len(unpublished)

    def _build_runs(self, records: Sequence[Record], varied_keys: Sequence[str]) -> list[NewRun]:
        runs = []
        for record in records:
            with suppress(FileNotFoundError):  # another sweep has just archived the record
                runs.append(build_run(record, self.study.get_record_files(record), varied_keys))
        return runs


def push_study(study: Study, uri: str) -> int:
    """Publish the study's records and its report, and return the number of new records."""
    n_published = MlflowSynchronizer(study, uri).publish()
    report_paths = [study.report_folder / name for name in ("report.html", "report.pdf")]
    with open_store(uri) as store:
        publish_report(store, study, [path for path in report_paths if path.is_file()])
    return n_published


def pull_study(study: Study, uri: str) -> int:
    """Download the manifest, and the records that are new or of higher priority than local ones.

    Records that are no longer active afterwards are archived. Return the number of downloaded
    records that are active.
    """
    priorities = {record.cell: _get_record_priority(record) for record in study.read_records()[0]}
    downloaded_cells = set()
    with open_store(uri) as store:
        experiment = find_study_experiment(store, study.name)
        for run in store.list_runs(experiment.id) if experiment else ():
            cell, priority = run.tags["cell"], _get_run_priority(run)
            is_valid = _is_current(run) and re.fullmatch(r"[\w-]+", cell)  # it names a file
            is_preferred = priority > priorities.get(cell, (False, ""))
            if is_valid and is_preferred and _download_record(store, run, study):
                priorities[cell] = priority
                downloaded_cells.add(cell)
        pull_manifest(store, study)
    active_cells = {record.cell for record in study.records()}
    for cell in priorities.keys() - active_cells:
        study.archive_record(study.get_record_path(cell))
    return len(downloaded_cells & active_cells)


def list_remote_studies(uri: str) -> list[str]:
    """List the names of the studies that have an active experiment in the store."""
    with open_store(uri) as store:
        experiments = store.list_experiments()
    names = {experiment.study_name for experiment in experiments if experiment.is_active}
    return sorted(names - {REPORTS_EXPERIMENT})


def find_cell_run(store: Store, study: Study, cell: str) -> tuple[str, str | None]:
    """Get the ids of the study's experiment and of the cell's run, restoring them if deleted."""
    experiment_id = ensure_experiment(store, study.name).id
    runs = store.list_runs(experiment_id, [cell], include_deleted=True)
    candidates = [run for run in runs if run.tags["cell"] == cell and _is_current(run)]
    run = max(candidates, key=lambda run: (_get_run_priority(run), run.is_active), default=None)
    if run and not run.is_active:
        store.restore_runs([run])
    return experiment_id, run.id if run else None


def _reconcile_runs(
    runs: list[LoggedRun], records: list[Record], states: _RecordStates
) -> tuple[list[Record], list[str]]:
    """Return the records that need a run, and the ids of the runs to delete.

    A run is deleted if its record is inactive, it is incomplete, or another result for its cell
    has a higher priority. A run that the user restored is never deleted.
    """
    unpublished, obsolete_run_ids, runs_by_cell = [], [], defaultdict(list)
    for run in runs:
        if REPLACED_TAG in run.tags:
            continue
        if states.get((run.tags["cell"], run.tags.get("finished", "")), True):
            runs_by_cell[run.tags["cell"]].append(run)
        else:
            obsolete_run_ids.append(run.id)
    for record in records:
        cell_runs = runs_by_cell[record.cell]
        priorities = {run.id: _get_run_priority(run) for run in cell_runs if run.is_complete}
        max_priority = max([_get_record_priority(record), *priorities.values()])
        if max_priority not in priorities.values():
            unpublished.append(record)
        obsolete_run_ids += [run.id for run in cell_runs if priorities.get(run.id) != max_priority]
    return unpublished, obsolete_run_ids


def _restore_deleted_runs(
    store: Store, runs: Sequence[LoggedRun], records: Sequence[Record]
) -> list[Record]:
    """Restore the deleted runs of `records`, since a copy would lack their models and notes.

    Return the records that have no such run.
    """
    deleted_runs = {
        (run.tags["cell"], _get_run_priority(run)): run
        for run in sorted(runs, key=lambda run: REPLACED_TAG not in run.tags)
        if run.is_complete and not run.is_active
    }
    matches = [
        (record, deleted_runs.get((record.cell, _get_record_priority(record))))
        for record in records
    ]
    store.restore_runs([run for _, run in matches if run])
    return [record for record, run in matches if run is None]


def _download_record(store: Store, run: LoggedRun, study: Study) -> bool:
    """Save the run's record in `study`. If it is incomplete, log a warning and return False."""
    if not run.is_downloadable:
        raise UserError(
            f"The artifacts of study '{study.name}' were logged through a tracking server, and can "
            "be downloaded only from it. Pass its URL as --tracking-uri."
        )
    with tempfile.TemporaryDirectory() as name:
        directory, json_name = Path(name), f"{run.tags['cell']}.json"
        store.download_artifacts(run.id, [json_name, ARRAYS_DIRECTORY], directory)
        try:
            content = (directory / json_name).read_bytes()
            study.save_record(parse_record(content, directory / ARRAYS_DIRECTORY, f"Run {run.id}"))
        except FileNotFoundError, DamagedRecordError:
            message = "Skipped run %s: its record is missing or invalid."
            logging.getLogger("bench").warning(message, run.id)
            return False
    return True


def _is_current(run: LoggedRun) -> bool:
    return run.is_complete and REPLACED_TAG not in run.tags


def _get_record_priority(record: Record) -> _Priority:
    return record.is_reusable, record.finished


def _get_run_priority(run: LoggedRun) -> _Priority:
    return run.tags.get("status") in ("ok", "skipped"), run.tags.get("finished", "")
