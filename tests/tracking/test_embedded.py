"""`EmbeddedStore`, which writes to MLflow's SQLite database with SQL."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from bench.results.study import Study
from bench.tracking import embedded
from bench.tracking.connection import TrackingError, open_store
from bench.tracking.reports import REPORTS_EXPERIMENT, log_report
from bench.tracking.synchronizer import MlflowSynchronizer, pull_study
from tests.runner.harness import (
    assert_mlflow_matches_records,
    create_mlflow_client,
    search_mlflow_runs,
)
from tests.tracking.stores import create_store_uri, get_record_run, read_artifact


def execute_sql(query, path="mlflow.db"):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query).fetchall()


def test_embedded_store_writes_same_rows_as_mlflow_client(study, working_directory):
    def publish_and_dump_rows(backend):
        (working_directory / backend).mkdir()
        MlflowSynchronizer(study, create_store_uri(working_directory / backend, backend)).publish()
        table_rows = set()
        with closing(sqlite3.connect(working_directory / backend / "mlflow.db")) as db:
            db.row_factory = sqlite3.Row
            names = dict(db.execute("SELECT run_uuid, name FROM runs").fetchall())
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                for row in map(dict, db.execute(f"SELECT * FROM {table}")):
                    row["run_uuid"] = names.get(row.get("run_uuid"))
                    ignored_columns = [
                        "artifact_uri",
                        "artifact_location",
                        "creation_time",
                        "last_update_time",
                    ]
                    if row["run_uuid"] == study.name:  # the manifest's, which is logged just now
                        ignored_columns += ["start_time", "end_time"]
                    table_rows.add(
                        (table, *(item for item in row.items() if item[0] not in ignored_columns))
                    )
        return table_rows

    assert publish_and_dump_rows("embedded") == publish_and_dump_rows("client")
    with open_store(create_store_uri(working_directory, "embedded")) as store:
        assert isinstance(store, embedded.EmbeddedStore)


def test_unsupported_revision_falls_back_to_mlflow_client(study, embedded_uri, monkeypatch):
    monkeypatch.setattr(embedded, "SUPPORTED_REVISIONS", set())
    monkeypatch.delattr(embedded.EmbeddedStore, "add_runs")
    assert MlflowSynchronizer(study, embedded_uri).publish() == 4
    assert_mlflow_matches_records()


def test_unknown_revision_is_not_written_to(study, embedded_uri):
    execute_sql("UPDATE alembic_version SET version_num = 'f00'")
    with pytest.raises(TrackingError, match="mlflow db upgrade"):
        MlflowSynchronizer(study, embedded_uri).publish()
    assert execute_sql("SELECT * FROM runs") == []


@pytest.mark.parametrize("deleted_directory", [None, "mlruns"])
def test_moved_directory_keeps_its_artifacts(working_directory, iris_records, deleted_directory):
    old, uri = (
        Study("default", working_directory / "old"),
        f"sqlite:///{working_directory}/old/mlflow.db",
    )
    old.save_record(iris_records[0])
    MlflowSynchronizer(old, uri).publish()
    (working_directory / "report.html").write_text("the report")
    log_report(old, [working_directory / "report.html"], uri)
    model = create_mlflow_client(working_directory / "old").create_logged_model("1")
    create_mlflow_client(working_directory / "old").log_model_artifact(
        model.model_id, str(working_directory / "report.html")
    )
    new = (working_directory / "old").rename(working_directory / "new é")
    if deleted_directory:
        shutil.rmtree(new / deleted_directory)
    MlflowSynchronizer(Study("default", new), f"sqlite:///{new}/mlflow.db").publish()
    assert_mlflow_matches_records(new)
    assert "setosa" in read_artifact(
        get_record_run(iris_records[0], directory=new), "confusion_matrix.html", new
    )
    assert (
        create_mlflow_client(new).get_experiment("1").artifact_location
        == (new / "mlruns/1").as_uri()
    )
    if not deleted_directory:
        assert (
            read_artifact(search_mlflow_runs(new, REPORTS_EXPERIMENT)[0], "report.html", new)
            == "the report"
        )
        location = create_mlflow_client(new).get_logged_model(model.model_id).artifact_location
        assert location == next(new.glob("mlruns/1/models/*/artifacts")).as_uri()


@pytest.mark.parametrize("root", ["mlflow-artifacts:/", "s3://bucket/mlruns/"])
def test_relocation_ignores_remote_artifact_uris(study, embedded_uri, working_directory, root):
    MlflowSynchronizer(study, embedded_uri).publish()
    shutil.rmtree(working_directory / "mlruns")
    execute_sql(f"UPDATE experiments SET artifact_location = '{root}' || experiment_id")
    execute_sql(f"UPDATE runs SET artifact_uri = '{root}' || experiment_id || '/' || run_uuid")
    tables = [f"SELECT * FROM {table}" for table in ("experiments", "runs")]
    before = list(map(execute_sql, tables))
    assert MlflowSynchronizer(study, embedded_uri).publish() == 0
    assert list(map(execute_sql, tables)) == before
    with pytest.raises(ValueError, match="--tracking-uri"):
        pull_study(Study("default", working_directory / "colleague"), embedded_uri)


@pytest.mark.parametrize("kept_bytes", [0, 9000])
def test_sync_recreates_damaged_store_after_deletion(
    bench, study, embedded_uri, working_directory, caplog, kept_bytes
):
    store = working_directory / "mlflow.db"
    store.write_bytes(store.read_bytes()[:kept_bytes] + b"not a database" * 99)
    assert not log_report(study, [])
    assert "mlflow.db is damaged" in caplog.text
    assert "Rename or delete that file" in bench("sync").stderr
    store.unlink()
    assert "published 4 of 4" in bench("sync").stdout
