"""The conversion of a record to an MLflow run."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, recall_score

from bench.results.study import Study
from bench.tracking.synchronizer import MlflowSynchronizer
from tests import support
from tests.runner.harness import assert_mlflow_matches_records, create_mlflow_client
from tests.tracking.stores import get_record_run, read_artifact, with_key


def publish_record(record, uri, varied_keys=None):
    Study("default").save_record(record)
    MlflowSynchronizer(Study("default"), uri, varied_keys).publish()
    return get_record_run(record)


def parse_confusion_table(run):
    page = read_artifact(run, "confusion_matrix.html")
    rows = [row.replace("<th>", "<td>").split("<td")[1:] for row in page.split("<tr>")[2:]]
    entries = [[cell.partition(">")[2].partition("<")[0] for cell in row] for row in rows]
    return pd.read_csv(io.StringIO("\n".join(map("|".join, entries))), sep="|", header=None)


def test_run_has_params_metrics_and_json_of_record(study, uri, iris_records):
    assert [MlflowSynchronizer(study, uri).publish() for _ in range(2)] == [4, 0]
    assert_mlflow_matches_records()
    record = next(
        item
        for item in iris_records
        if (item.spec.strategy.name, item.spec.imbalance.name) == ("ovr", "smote")
    )
    run = get_record_run(record)
    assert run.info.run_name == "iris ovr logistic smote"
    assert run.data.params.items() >= {"strategy": "ovr", "scope": "binary", "seed": "0"}.items()
    assert run.data.metrics.items() >= record.metrics.items()
    assert run.data.metrics["recall/setosa"] == record.recall["setosa"]
    assert run.data.tags["version.scikit-learn"] == record.made.versions["scikit-learn"]
    steps = create_mlflow_client().get_metric_history(run.info.run_id, "fold/accuracy")
    assert sorted((metric.step, metric.value) for metric in steps) == [
        (step, fold.metrics["accuracy"]) for step, fold in enumerate(record.folds)
    ]
    assert (
        read_artifact(run, f"{record.cell}.json") == study.get_record_path(record.cell).read_text()
    )


def test_confusion_matrix_matches_scikit_learn(embedded_uri):
    (record,) = support.evaluate_command_line("dataset=glass learner=lda cv=holdout cv.repeats=2")
    is_tested = record.predictions.fold >= 0
    y_true = np.broadcast_to(record.predictions.truth, is_tested.shape)[is_tested]
    predicted = record.predictions.predicted[is_tested]
    table = parse_confusion_table(publish_record(record, embedded_uri))
    assert list(table[0]) == record.data.classes
    assert (table.loc[:, 3:].fillna(0) == confusion_matrix(y_true, predicted)).all(axis=None)
    assert list(table[1]) == [
        f"{item:.1%}" for item in recall_score(y_true, predicted, average=None)
    ]


def test_confusion_page_lists_many_classes_by_recall(embedded_uri):
    line = "dataset=synthetic dataset.n_classes=50 dataset.n_rows=500 strategy=native cv.folds=2"
    (record,) = support.evaluate_command_line(f"{line} learner=lda")
    table = parse_confusion_table(publish_record(record, embedded_uri))
    assert table.shape == (50, 4)
    assert list(table[1]) == [f"{recall:.1%}" for recall in sorted(record.recall.values())]


def test_special_class_names_are_escaped_and_get_distinct_recall_keys(uri, iris_records):
    names = ["A+", "A*", "..", ".", "", "<=50K", "a/../b", "猫", "x" * 300, "x" * 301, "50%"]
    recall = {name: number / 16 for number, name in enumerate(names)}
    dataset = replace(iris_records[0].data, classes=["<script>", "猫", "a&b"])
    metrics = iris_records[0].metrics | {"log_loss": float("inf")}
    changes = {"recall": recall, "metrics": metrics, "data": dataset, "message": "long " * 9999}
    run = publish_record(replace(iris_records[0], **changes), uri)
    logged = [value for key, value in run.data.metrics.items() if key.startswith("recall/")]
    assert sorted(logged) == list(recall.values())
    assert "log_loss" not in run.data.metrics
    assert list(parse_confusion_table(run)[0]) == ["&lt;script&gt;", "猫", "a&amp;b"]


@pytest.mark.parametrize(
    ("tuned_values", "expected"), [([100.0] * 3, "100"), ([3.0, 9.0, 9.0], "9 or 3")]
)
def test_tuned_run_shows_values_selected_by_folds(
    embedded_uri, iris_records, tuned_values, expected
):
    learner = iris_records[0].config["learner"] | {"grid": {"C": [3.0, 9.0, 100.0]}}
    config = iris_records[0].config | {"learner": learner, "tune": {"name": "grid", "search": True}}
    folds = [
        replace(fold, tuned={"C": value})
        for fold, value in zip(iris_records[0].folds, tuned_values, strict=True)
    ]
    run = publish_record(
        replace(iris_records[0].with_config(config), folds=folds),
        embedded_uri,
        ["learner.estimator.C"],
    )
    assert run.data.params["learner.estimator.C"] == expected
    assert run.info.run_name.endswith(f" C={expected}")


@pytest.mark.parametrize("status", ["skipped", "pruned", "timeout"])
def test_unscored_run_shows_status_and_message(embedded_uri, iris_records, status):
    run = publish_record(
        replace(iris_records[0], status=status, metrics={}, message="No *use*."), embedded_uri
    )
    assert run.info.status == "KILLED"
    assert run.info.run_name.startswith(f"{status}: iris")
    assert run.data.tags["mlflow.note.content"] == f"    {status}: No *use*."


def test_ensemble_run_lists_its_members(study, embedded_uri, iris_records):
    members = {iris_records[0].cell: 0.75, iris_records[1].cell: 0.25}
    run = publish_record(
        with_key(iris_records[2], "all", kind="ensemble", members=members), embedded_uri
    )
    assert run.data.tags["members"] == f"{iris_records[0].cell}: 0.75, {iris_records[1].cell}: 0.25"


def test_saved_view_shows_varied_keys_and_sorts_by_study_metric(study, embedded_uri):
    study.save_manifest(replace(study.manifest(), metric="log_loss"))
    MlflowSynchronizer(study, embedded_uri).publish()
    tags = create_mlflow_client().get_experiment_by_name("default").tags
    state = json.loads(json.loads(tags["mlflow.sharedViewState.scores"])["state"])
    expected = ["params.`strategy`", "params.`imbalance`", "metrics.`log_loss`"]
    assert state["selectedColumns"][:3] == expected
    assert (state["orderByKey"], state["orderByAsc"]) == (expected[2], True)
