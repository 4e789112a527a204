"""Synchronizing a study with its experiment, without losing changes that users make in MLflow."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from bench.results.manifest import Manifest, PlannedCell
from bench.results.study import Study
from bench.spec import Question
from bench.tracking.reports import REPORTS_EXPERIMENT, log_report
from bench.tracking.synchronizer import (
    MlflowSynchronizer,
    list_remote_studies,
    pull_study,
    push_study,
)
from tests.runner.harness import (
    ROOT,
    assert_mlflow_matches_records,
    create_mlflow_client,
    search_mlflow_runs,
)
from tests.tracking.stores import (
    FUTURE_TIMESTAMP,
    create_store_uri,
    get_record_run,
    read_artifact,
    with_key,
    with_later_finish,
)

NOTE_TAG = "mlflow.note.content"


def test_publish_replaces_failed_run_with_retry(study, uri, iris_records):
    study.archive_record(study.get_record_path(iris_records[0].cell))
    study.save_record(replace(iris_records[0], status="failed", metrics={}, folds=[]))
    synchronizer = MlflowSynchronizer(study, uri)
    synchronizer.publish()
    assert sorted(run.info.status for run in search_mlflow_runs()) == ["FAILED", *["FINISHED"] * 3]
    study.save_record(with_later_finish(iris_records[0]))
    assert synchronizer.publish() == 1
    assert_mlflow_matches_records()


def test_publish_deletes_incomplete_and_outdated_runs_only(study, uri, iris_records):
    synchronizer = MlflowSynchronizer(study, uri)
    synchronizer.publish()
    mlflow, first = create_mlflow_client(), get_record_run(iris_records[0])
    tags = {key: first.data.tags[key] for key in ("cell", "status", "finished")}
    experiment = first.info.experiment_id
    other_run_ids = [
        mlflow.create_run(experiment, tags=run_tags).info.run_id
        for run_tags in ({}, {"cell": "theirs"})
    ]
    study.archive_record(study.get_record_path(iris_records[1].cell))
    synchronizer.publish()
    assert len(search_mlflow_runs()) == 5
    mlflow.create_run(experiment, tags=tags)
    MlflowSynchronizer(study, uri).publish()
    assert {run.info.run_id for run in search_mlflow_runs()} >= set(other_run_ids)
    for run_id in other_run_ids:
        mlflow.delete_run(run_id)
    assert_mlflow_matches_records()


def test_publish_replaces_run_of_superseded_record(study, embedded_uri, iris_records):
    MlflowSynchronizer(study, embedded_uri).publish()
    study.save_record(with_later_finish(iris_records[0], cell="newer"))
    MlflowSynchronizer(study, embedded_uri).publish()
    cells = [run.data.tags["cell"] for run in search_mlflow_runs()]
    assert sorted(cells) == sorted(["newer", *(record.cell for record in iris_records[1:])])


@pytest.mark.parametrize("deleted_by", ["bench", "user"])
def test_publish_keeps_run_restored_by_user(study, uri, iris_records, deleted_by):
    MlflowSynchronizer(study, uri).publish()
    run_id = get_record_run(iris_records[0]).info.run_id
    create_mlflow_client().set_tag(run_id, NOTE_TAG, "Shipped in May")
    if deleted_by == "bench":
        study.save_record(with_later_finish(iris_records[0]))
    else:
        create_mlflow_client().delete_run(run_id)
    assert MlflowSynchronizer(study, uri).publish() == 1
    create_mlflow_client().restore_run(run_id)
    assert MlflowSynchronizer(study, uri).publish() == 0
    assert [
        item.info.run_id
        for item in search_mlflow_runs()
        if item.data.tags.get(NOTE_TAG) == "Shipped in May"
    ] == [run_id]


@pytest.mark.parametrize("tag", ["cell", "status", "finished"])
def test_publish_logs_run_again_after_tag_removal(study, embedded_uri, iris_records, tag):
    MlflowSynchronizer(study, embedded_uri).publish()
    create_mlflow_client().delete_tag(get_record_run(iris_records[0]).info.run_id, tag)
    assert [MlflowSynchronizer(study, embedded_uri).publish() for _ in range(2)] == [1, 0]
    assert get_record_run(iris_records[0]).data.tags["status"] == "ok"


def test_publish_follows_renamed_experiment(study, uri, iris_records):
    MlflowSynchronizer(study, uri).publish()
    create_mlflow_client().rename_experiment(search_mlflow_runs()[0].info.experiment_id, "other")
    assert MlflowSynchronizer(study, uri).publish() == 0
    assert create_mlflow_client().get_experiment_by_name("default") is None
    Study("other").save_record(iris_records[0])
    assert MlflowSynchronizer(Study("other"), uri).publish() == 1
    assert (list_remote_studies(uri), len(search_mlflow_runs(study="other"))) == (
        ["default", "other"],
        4,
    )


def test_publish_restores_deleted_experiment_without_replaced_runs(study, uri, iris_records):
    MlflowSynchronizer(study, uri).publish()
    study.save_record(with_later_finish(iris_records[0]))
    MlflowSynchronizer(study, uri).publish()
    create_mlflow_client().delete_experiment(search_mlflow_runs()[0].info.experiment_id)
    assert list_remote_studies(uri) == []
    assert MlflowSynchronizer(study, uri).publish() == 0
    assert_mlflow_matches_records()


def test_publish_and_pull_merge_records_of_two_users(study, uri, iris_records, working_directory):
    other_study = Study("default", working_directory / "colleague")
    newer, other_record = (
        with_later_finish(iris_records[0]),
        with_key(iris_records[1], "own"),
    )
    other_study.save_record(newer)
    other_study.save_record(other_record)
    for participant in (study, other_study, study):
        MlflowSynchronizer(participant, uri).publish()
    assert [pull_study(participant, uri) for participant in (study, other_study, study)] == [
        2,
        3,
        0,
    ]
    assert study.records() == other_study.records()
    assert newer in study.records()
    assert_mlflow_matches_records()


def test_pull_downloads_latest_question_and_missing_cells(
    study, uri, iris_records, working_directory
):
    planned_cells = [PlannedCell.from_record(record) for record in iris_records]
    unfinished = replace(
        planned_cells[0], cell="unfinished", slot="unfinished", timestamp=FUTURE_TIMESTAMP
    )
    other_study = Study("default", working_directory / "colleague")
    for participant, question, planned in [
        (study, "First?", planned_cells),
        (study, "Then?", [unfinished]),
    ]:
        participant.save_manifest(Manifest(Question(question), "mcc", planned=planned))
        MlflowSynchronizer(participant, uri).publish()
        pull_study(other_study, uri)
        assert (other_study.manifest().question.text, other_study.manifest().metric) == (
            question,
            "mcc",
        )
    assert other_study.missing() == [unfinished]


def test_pull_skips_run_without_arrays(
    study, embedded_uri, iris_records, working_directory, caplog
):
    MlflowSynchronizer(study, embedded_uri).publish()
    shutil.rmtree(
        working_directory
        / "mlruns/1"
        / get_record_run(iris_records[0]).info.run_id
        / "artifacts/arrays"
    )
    assert pull_study(Study("default", working_directory / "colleague"), embedded_uri) == 3
    assert "its record is missing or invalid" in caplog.text


def test_format1_runs_are_pulled_and_not_logged_again(uri, working_directory):
    stored_study = Study("format1", ROOT / "tests/results/stored")
    records, mlflow = stored_study.records()[:2], create_mlflow_client()
    experiment = mlflow.create_experiment("format1", tags={"made_by": "multiclass-bench"})
    for item in records:
        tags = {
            "cell": item.cell,
            "status": item.status,
            "finished": item.finished,
            "revision": "0a1b",
        }
        run_id = mlflow.create_run(experiment, tags=tags).info.run_id
        mlflow.log_artifact(run_id, str(stored_study.get_record_path(item.cell)))
        mlflow.set_terminated(run_id)
    assert pull_study(Study("format1"), uri) == 2
    assert Study("format1").records() == records
    assert MlflowSynchronizer(Study("format1"), uri).publish() == 0


def test_publish_logs_over_a_thousand_runs_once(working_directory, iris_records):
    study, empty_record = (
        Study("default"),
        replace(iris_records[0], status="skipped", metrics={}, folds=[]),
    )
    empty_record = replace(empty_record, recall={}, predictions=type(empty_record.predictions)())
    for number in range(1003):
        study.save_record(with_key(empty_record, f"c{number}"))
    assert (
        MlflowSynchronizer(study, create_store_uri(working_directory, "embedded")).publish() == 1003
    )
    assert MlflowSynchronizer(study, create_store_uri(working_directory, "client")).publish() == 0


def test_log_report_keeps_one_run_linked_from_experiment(study, uri, working_directory):
    MlflowSynchronizer(study, uri).publish()
    for text in ("first", "second"):
        (working_directory / "report.html").write_text(text)
        assert log_report(study, [working_directory / "report.html"], uri)
    (run,) = search_mlflow_runs(study=REPORTS_EXPERIMENT)
    assert read_artifact(run, "report.html") == "second"
    link = f"runs/{run.info.run_id}/artifacts/report.html"
    assert link in create_mlflow_client().get_experiment_by_name("default").tags[NOTE_TAG]
    assert list_remote_studies(uri) == ["default"]
    assert_mlflow_matches_records()


def test_push_uploads_report_and_keeps_user_description(study, embedded_uri):
    MlflowSynchronizer(study, embedded_uri).publish()
    create_mlflow_client().set_experiment_tag(
        search_mlflow_runs()[0].info.experiment_id, NOTE_TAG, "Mine"
    )
    study.report_folder.mkdir(parents=True)
    Path(study.report_folder, "report.html").write_text("made offline")
    push_study(study, embedded_uri)
    assert (
        read_artifact(search_mlflow_runs(study=REPORTS_EXPERIMENT)[0], "report.html")
        == "made offline"
    )
    assert create_mlflow_client().get_experiment_by_name("default").tags[NOTE_TAG] == "Mine"
