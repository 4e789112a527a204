"""Tracking URIs, including relative ones in a process that changes its working directory."""

import pytest

from bench.results.study import Study
from bench.tracking.export import log_model
from bench.tracking.store import get_sqlite_path, make_uri_absolute
from bench.tracking.synchronizer import MlflowSynchronizer
from tests.runner.harness import create_mlflow_client
from tests.tracking.stores import create_store_uri, get_record_run


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db", "sqlite:///mlflow.db?timeout=30"])
def test_relative_uri_follows_working_directory(tmp_path, monkeypatch, iris_records, uri):
    record = iris_records[0]
    for directory in (tmp_path / "first", tmp_path / "second é"):
        (directory / "model").mkdir(parents=True)
        (directory / "model/MLmodel").write_text("flavors: {}")
        create_store_uri(directory, "embedded")
        monkeypatch.chdir(directory)
        study = Study("default")
        study.save_record(record)
        assert MlflowSynchronizer(study, uri).publish() == 1
        assert (
            log_model(directory / "model", study, record, uri, "router").uri == "models:/router/1"
        )
        version = create_mlflow_client().get_model_version("router", "1")
        assert version.run_id == get_record_run(record).info.run_id


def test_make_uri_absolute_escapes_working_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "50%25 done?").mkdir()
    monkeypatch.chdir(directory)
    uri = make_uri_absolute("sqlite:///mlflow.db")
    monkeypatch.chdir(tmp_path)
    assert get_sqlite_path(uri) == directory.resolve() / "mlflow.db"


@pytest.mark.parametrize("uri", ["sqlite:////data/mlflow.db", "sqlite:///:memory:", "databricks"])
def test_make_uri_absolute_keeps_other_uris(uri):
    assert make_uri_absolute(uri) == uri
