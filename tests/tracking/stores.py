"""Helpers that create tracking stores and read their runs."""

from dataclasses import replace
from pathlib import Path

from bench.tracking.connection import open_store
from tests.runner.harness import create_mlflow_client, search_mlflow_runs

FUTURE_TIMESTAMP = "2999-01-01T00:00:00.000000+00:00"


def create_store_uri(directory, backend):
    """Create an SQLite store. A query string in the URI selects MLflow's client."""
    embedded_uri = f"sqlite:///{directory}/mlflow.db"
    with open_store(embedded_uri):
        return embedded_uri if backend == "embedded" else f"{embedded_uri}?timeout=30"


def with_later_finish(record, **changes):
    return replace(record.with_provenance(finished=FUTURE_TIMESTAMP), **changes)


def with_key(record, key, **changes):
    """Copy `record` as another cell, with `key` as both its key and its slot."""
    return replace(record, cell=key, spec=replace(record.spec, slot=key), **changes)


def get_record_run(record, **search_options):
    (run,) = [
        run
        for run in search_mlflow_runs(**search_options)
        if run.data.tags.get("cell") == record.cell
    ]
    return run


def read_artifact(run, name, directory=None, uri=None):
    path = create_mlflow_client(directory, uri).download_artifacts(run.info.run_id, name)
    return Path(path).read_text(encoding="utf-8")
