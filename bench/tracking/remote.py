"""A `Store` that uses MLflow's client, for a tracking server or any other backend."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from mlflow import MlflowClient, entities
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.store.entities import PagedList

from bench.tracking.files import write_artifacts
from bench.tracking.retries import enable_rate_limit_retries
from bench.tracking.store import (
    MADE_BY,
    REPLACED_TAG,
    Artifacts,
    Experiment,
    LoggedRun,
    NewRun,
    make_uri_absolute,
)

_PAGE_SIZE = 200
# MLflow's filters have no OR, so each cell takes a query. For more cells, all runs are listed.
_MAX_CELL_QUERIES = 30


class RemoteStore:
    """The store at any URI that MLflow accepts. `Store` documents the methods."""

    def __init__(self, uri: str) -> None:
        if not uri.startswith(("http", "databricks")):
            from mlflow.store.db import utils

            utils.MAX_RETRY_COUNT = 2  # the default waits minutes for an unreachable database
        enable_rate_limit_retries()
        self.client = MlflowClient(make_uri_absolute(uri))

    def list_experiments(self) -> list[Experiment]:
        is_managed = f"tags.made_by = '{MADE_BY}'"
        search = partial(self.client.search_experiments, ViewType.ALL, filter_string=is_managed)
        return [_convert_experiment(experiment) for experiment in _iter_results(search)]

    def find_experiment(self, name: str) -> Experiment | None:
        experiment = self.client.get_experiment_by_name(name)
        return _convert_experiment(experiment) if experiment else None

    def create_experiment(self, name: str) -> str:
        return self.client.create_experiment(name)

    def restore_experiment(self, experiment_id: str) -> None:
        self.client.restore_experiment(experiment_id)
        runs = self.list_runs(experiment_id)
        self.delete_runs([run.id for run in runs if REPLACED_TAG in run.tags])

    def set_experiment_tags(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.client.set_experiment_tag(experiment_id, key, value)

    def list_runs(
        self,
        experiment_id: str,
        cells: Collection[str] | None = None,
        include_deleted: bool = False,
    ) -> list[LoggedRun]:
        view_type = ViewType.ALL if include_deleted else ViewType.ACTIVE_ONLY
        filters = [""]
        if cells is not None and len(cells) <= _MAX_CELL_QUERIES:
            filters = [f"tags.cell = '{cell}'" for cell in cells]
        return [
            LoggedRun(
                run.info.run_id,
                run.data.tags,
                is_complete=run.info.status != "RUNNING",
                is_active=run.info.lifecycle_stage == "active",
            )
            for filter_string in filters
            for run in _iter_results(
                partial(self.client.search_runs, [experiment_id], filter_string, view_type)
            )
            if "cell" in run.data.tags
        ]

    def add_runs(self, experiment_id: str, runs: Sequence[NewRun]) -> None:
        for run in runs:
            created_run = self.client.create_run(experiment_id, run.start_ms, run.tags, run.name)
            run_id = created_run.info.run_id
            metrics = [Metric(key, value, run.end_ms, step) for key, value, step in run.metrics]
            self.client.log_batch(run_id, metrics, [Param(*item) for item in run.params.items()])
            self._upload_artifacts(run_id, run.artifacts)
            self.client.set_terminated(run_id, run.status, run.end_ms)  # last: marks it complete

    def update_run(self, run_id: str, artifacts: Artifacts, tags: Mapping[str, str]) -> None:
        self._upload_artifacts(run_id, artifacts)
        self.client.log_batch(run_id, tags=[RunTag(*item) for item in tags.items()])

    def delete_runs(self, run_ids: Sequence[str]) -> None:
        for run_id in run_ids:
            self.client.set_tag(run_id, REPLACED_TAG, "true")
            self.client.delete_run(run_id)

    def restore_runs(self, runs: Sequence[LoggedRun]) -> None:
        for run in runs:
            self.client.restore_run(run.id)
            if REPLACED_TAG in run.tags:
                self.client.delete_tag(run.id, REPLACED_TAG)

    def download_artifacts(self, run_id: str, names: Collection[str], directory: Path) -> None:
        for artifact in self.client.list_artifacts(run_id):
            if artifact.path in names:
                self.client.download_artifacts(run_id, artifact.path, str(directory))

    def close(self) -> None:
        """Do nothing, as the client owns no resource."""

    def _upload_artifacts(self, run_id: str, artifacts: Artifacts) -> None:
        with tempfile.TemporaryDirectory() as directory:
            write_artifacts(artifacts, Path(directory))
            self.client.log_artifacts(run_id, directory)


def _convert_experiment(experiment: entities.Experiment) -> Experiment:
    is_active = experiment.lifecycle_stage == "active"
    return Experiment(experiment.experiment_id, experiment.name, experiment.tags, is_active)


def _iter_results[T](search: Callable[..., PagedList[T]]) -> Iterator[T]:
    """Yield the results of every page of a paginated search."""
    page = search(max_results=_PAGE_SIZE)
    yield from page
    while page.token:
        page = search(max_results=_PAGE_SIZE, page_token=page.token)
        yield from page
