"""Keep a study's report and manifest in MLflow.

Both are artifacts of one run per study, its *study run*. All study runs are in the experiment
`REPORTS_EXPERIMENT`, so that a study's own experiment holds only its cells.
"""

import hashlib
import logging
import re
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench.results.active_records import select_latest_entries
from bench.results.manifest import Manifest
from bench.results.study import Study
from bench.tracking.connection import open_store
from bench.tracking.experiments import (
    ensure_experiment,
    find_study_experiment,
    update_experiment_tags,
)
from bench.tracking.store import (
    REPLACED_TAG,
    Artifacts,
    LoggedRun,
    NewRun,
    Store,
    resolve_tracking_uri,
)
from bench.tracking.view import format_view_url
from bench.utils.errors import UserError

REPORTS_EXPERIMENT = "bench: reports"  # not a valid study name, so it cannot collide with one
_MANIFEST_ARTIFACT = "study.json"
_DESCRIPTION_TAG = "mlflow.note.content"
_REPORT_URL_PATTERN = re.compile(r"#/experiments/\w+/runs/\w+/artifacts/report\.html[\w?=]*")


def log_report(study: Study, paths: Iterable[Path], uri: str | None = None) -> bool:
    """Upload the report files `paths`. On failure, log a warning and return False."""
    try:
        with open_store(resolve_tracking_uri(uri)) as store:
            publish_report(store, study, list(paths))
    except UserError as error:
        logging.getLogger("bench").warning("The report is not in MLflow. %s", error)
        return False
    return True


def publish_report(store: Store, study: Study, paths: list[Path]) -> None:
    """Upload `paths` unless the store has a newer report, and link to it from the experiment."""
    # Zero-padded, so that the tags compare as strings.
    mtime = f"{max((path.stat().st_mtime_ns for path in paths), default=0):020}"
    if paths and all(run.tags.get("report", "") < mtime for run in _list_study_runs(store, study)):
        artifacts = {path.name: path.read_bytes() for path in paths}
        _update_study_run(store, study, artifacts, {"report": mtime})
    experiment = find_study_experiment(store, study.name)
    if experiment and experiment.is_active and (report_url := find_report_url(store, study)):
        view_url = format_view_url(experiment.id)
        default = f"[Open the report]({report_url}), or the [scores and costs]({view_url})."
        # An existing description may be the user's, so only its links are updated.
        existing = _REPORT_URL_PATTERN.sub(report_url, experiment.tags.get(_DESCRIPTION_TAG, ""))
        update_experiment_tags(store, experiment, {_DESCRIPTION_TAG: existing or default})


def find_report_url(store: Store, study: Study) -> str | None:
    """Find the URL of the study's latest report, relative to MLflow's UI."""
    experiment = find_study_experiment(store, REPORTS_EXPERIMENT)
    runs = [run for run in _list_study_runs(store, study) if "report" in run.tags]
    if not (experiment and runs):
        return None
    latest = max(runs, key=lambda run: run.tags["report"])
    url = f"#/experiments/{experiment.id}/runs/{latest.id}/artifacts/report.html"
    return f"{url}?workflowType=machine_learning"


def publish_manifest(store: Store, study: Study, manifest: Manifest) -> None:
    """Merge `manifest` into the store's copy, to which other users may have added."""
    version = hashlib.sha256(manifest.to_json().encode()).hexdigest()[:12]
    if all(run.tags.get("manifest") != version for run in _list_study_runs(store, study)):
        merged = _merge_manifests([manifest, *_download_manifests(store, study)])
        artifacts = {_MANIFEST_ARTIFACT: merged.to_json().encode()}
        _update_study_run(store, study, artifacts, {"manifest": version})


def pull_manifest(store: Store, study: Study) -> None:
    """Merge the store's manifest, if it has one, into the local one."""
    if remote := _download_manifests(store, study):
        with study.lock("records"):  # a running sweep may be saving its plan or its race log
            local = [study.manifest()] if study.manifest_path.exists() else []
            study.save_manifest(_merge_manifests([*local, *remote]))


def _merge_manifests(manifests: list[Manifest]) -> Manifest:
    """Merge all planned cells. The question comes from the manifest that was run last."""
    merged, *others = sorted(
        manifests,
        key=lambda manifest: max((cell.timestamp for cell in manifest.planned), default=""),
        reverse=True,
    )
    for other in others:
        merged = merged.merge(other)
    return replace(merged, planned=select_latest_entries(merged.planned))


def _download_manifests(store: Store, study: Study) -> list[Manifest]:
    """Download the manifest of each study run, and skip those that are missing or invalid."""
    manifests = []
    for run in _list_study_runs(store, study):
        with tempfile.TemporaryDirectory() as directory:
            if run.is_downloadable:
                store.download_artifacts(run.id, [_MANIFEST_ARTIFACT], Path(directory))
            with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
                content = Path(directory, _MANIFEST_ARTIFACT).read_bytes()
                manifests.append(Manifest.from_json(content))
    return manifests


def _update_study_run(
    store: Store, study: Study, artifacts: Artifacts, tags: Mapping[str, str]
) -> None:
    """Add `artifacts` and `tags` to the study run, or create it. Delete incomplete study runs."""
    experiment_id, key = ensure_experiment(store, REPORTS_EXPERIMENT).id, _hash_study_name(study)
    runs = [run for run in store.list_runs(experiment_id, [key]) if _is_study_run(run, study)]
    store.delete_runs([run.id for run in runs if not run.is_complete])
    if existing := next((run for run in runs if run.is_complete and run.is_downloadable), None):
        store.update_run(existing.id, artifacts, tags)
    else:
        new_run = NewRun(study.name, {"cell": key, **tags}, artifacts, int(1000 * time.time()))
        store.add_runs(experiment_id, [new_run])


def _list_study_runs(store: Store, study: Study) -> list[LoggedRun]:
    experiment = find_study_experiment(store, REPORTS_EXPERIMENT)
    if experiment is None or not experiment.is_active:
        return []
    runs = store.list_runs(experiment.id, [_hash_study_name(study)])
    return [run for run in runs if run.is_complete and _is_study_run(run, study)]


def _is_study_run(run: LoggedRun, study: Study) -> bool:
    return run.tags["cell"] == _hash_study_name(study) and REPLACED_TAG not in run.tags


def _hash_study_name(study: Study) -> str:
    """Compute the `cell` tag of the study run."""
    return hashlib.sha256(study.name.encode()).hexdigest()[:12]
