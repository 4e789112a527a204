import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from bench.results.manifest import Manifest, PlannedCell
from bench.results.study import Study
from tests.report.studies import make_record_with_accuracy, run_cached_sweep


@pytest.fixture
def studies(working_directory):
    for name, sweep in {"a": "strategy=ovo", "b": "strategy=ovo,ovr"}.items():
        for record in run_cached_sweep(f"dataset=iris cv.folds=2 learner=svm_rbf {sweep}"):
            Study(name).save_record(record)


def test_report_merges_studies_without_duplicates(bench, working_directory, studies):
    result = bench("report", "a", "results/b/", "--metric", "mcc", "--no-mlflow")
    assert result.returncode == 0
    assert "reports/a+b/report.pdf" in result.stdout
    assert (
        "2 cells on iris · judged by MCC"
        in (working_directory / "reports/a+b/report.html").read_text()
    )


def read_report(directory, name):
    return (directory / "reports" / name / "report.html").read_text(encoding="utf-8")


def test_report_separates_datasets_with_same_name(bench, working_directory):
    for name, rows in {"jan": 100, "feb": 120}.items():
        Study(name).save_record(make_record_with_accuracy(0.9, dataset="tickets.csv", n_rows=rows))
    assert bench("report", "jan", "feb", "--no-mlflow").returncode == 0
    assert all(
        f"tickets.csv ({name})" in read_report(working_directory, "jan+feb")
        for name in ("jan", "feb")
    )
    assert "bench export feb --out model --cell" in read_report(working_directory, "jan+feb")


def test_report_names_missing_cells(bench, working_directory):
    study, finished, planned = (
        Study("cut"),
        make_record_with_accuracy(0.9),
        make_record_with_accuracy(0.8, strategy="ovr"),
    )
    study.save_record(finished)
    study.save_manifest(
        Manifest(
            metric="accuracy", planned=[replace(PlannedCell.from_record(planned), label="ovr")]
        )
    )
    result = bench("report", "--no-mlflow")
    for text in (result.stdout, read_report(working_directory, "cut")):
        assert "1 cell is missing, of 2 planned: ovr" in text
    assert "judged by accuracy" in read_report(working_directory, "cut")


def test_report_applies_new_costs_to_stored_predictions(bench, working_directory, studies):
    (classes,) = {tuple(record.data.classes) for record in Study("a").records()}
    rows = [[true, *("0" if true == other else "7" for other in classes), "1"] for true in classes]
    lines = [["true", *classes, "review"], *rows]
    (working_directory / "costs.csv").write_text("\n".join(map(",".join, lines)))
    assert bench("report", "a", "--costs", "costs.csv", "--no-mlflow").returncode == 0
    assert "--metric cost --costs costs.csv" in read_report(working_directory, "a")
    assert "of rows to a person" in read_report(working_directory, "a")


def test_report_merges_format1_study_with_new_study(bench, working_directory, studies):
    stored = Path(__file__).parents[1] / "results/stored/results/format1"
    shutil.copytree(stored, working_directory / "results/old")
    assert bench("report", "old", "a", "--no-mlflow").returncode == 0
    assert "†" in read_report(working_directory, "old+a")
    assert "Run the study again" in bench("report", "old", "--max-review", "0.1").stderr


def test_report_applies_limits_and_is_logged_to_mlflow(bench, working_directory, studies):
    from mlflow import MlflowClient

    assert bench("report", "a", "--max-model-mb", "1e-6").returncode == 0
    assert "No cell meets the limits" in (working_directory / "reports/a/report.html").read_text()
    client = MlflowClient(f"sqlite:///{working_directory}/mlflow.db")
    (run,) = client.search_runs([e.experiment_id for e in client.search_experiments()])
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {
        "report.html",
        "report.pdf",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("c", "no study 'c' here. Choose from a, b"),
        ("a --metric f1", "f1_macro"),
        ("a --metric cost", "needs --costs or --max-review"),
        ("a --costs none.csv", "none.csv"),
        ("a --max-review 10", "from 0 to 1"),
        ("b --reference mine", "Choose from ovo, ovr"),
        ("a --max-fit-s nan", "a number above zero"),
        ("a --max-fit-s 3s", "a number above zero"),
    ],
)
def test_report_rejects_invalid_arguments(bench, working_directory, studies, arguments, message):
    result = bench("report", *arguments.split())
    assert result.returncode == 2
    assert message in result.stderr
    assert not (working_directory / "reports").exists()


def test_report_without_results_suggests_quickstart(bench):
    assert "bench run experiment=quickstart" in bench("report").stderr
