"""Models and studies of released versions, with their predictions. Never regenerate the files."""

import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

from bench.models.export.loader import load_data_directory, load_model_directory
from bench.models.export.refit import refit_record
from bench.models.recorded_data import require_recorded_dataset
from bench.results.study import Study
from bench.utils.errors import UserError

FORMAT_1 = Path(__file__).parent / "format1"
FORMAT_2 = Path(__file__).parent / "format2"
FORMAT_3 = Path(__file__).parent / "format3"
FORMAT_1_MODELS = sorted((FORMAT_1 / "exported").iterdir())
INPUT_FILES = {"sparse": "new.txt", "headerless": "headerless.csv"}
FORMAT_1_DATA_DIRECTORIES = [
    "knn",
    "log_linear",
    "logistic",
    "naive_bayes",
    "native",
    "svm_rbf",
    "tree",
]


def assert_stored_predictions(actual, directory):
    expected = pd.read_csv(directory / "predictions.csv")
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("directory", FORMAT_1_MODELS, ids=lambda path: path.name)
def test_predict_format1_model_gives_stored_predictions(directory, bench):
    rows = FORMAT_1 / INPUT_FILES.get(directory.name.rpartition("_")[2], "new.csv")
    has_probabilities = "p(" in (directory / "predictions.csv").read_text()
    result = bench("predict", directory, rows, "--out", "actual.csv", "--probabilities")
    if not has_probabilities:
        assert result.returncode == 2 and "no probabilities" in result.stderr
        bench("predict", directory, rows, "--out", "actual.csv")
    assert_stored_predictions(pd.read_csv("actual.csv"), directory)


@pytest.mark.parametrize("name", ["logistic_dates", "svm_rbf_native"])
def test_mlflow_format1_model_gives_stored_predictions(name):
    directory = FORMAT_1 / "exported" / name
    actual = mlflow.pyfunc.load_model(str(directory)).predict(pd.read_csv(FORMAT_1 / "new.csv"))
    assert actual.tolist() == pd.read_csv(directory / "predictions.csv").prediction.tolist()


@pytest.mark.parametrize(
    "directory",
    [path.parent for root in (FORMAT_2, FORMAT_3) for path in sorted(root.glob("*/data"))],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_predict_stored_model_gives_stored_predictions(directory, bench):
    rows = directory.parent / "new.csv"
    bench("predict", directory, rows, "--out", "actual.csv", "--probabilities")
    assert_stored_predictions(pd.read_csv("actual.csv"), directory)


def test_format1_sparse_model_accepts_sparse_matrix():
    directory = FORMAT_1 / "exported" / "svm_rbf_sparse"
    X, _ = load_svmlight_file(FORMAT_1 / "new.txt", zero_based=False)
    expected = pd.read_csv(directory / "predictions.csv").prediction.tolist()
    assert load_model_directory(directory).model.predict(X) == expected


@pytest.mark.parametrize("name", FORMAT_1_DATA_DIRECTORIES)
def test_load_format1_data_directory_gives_stored_predictions(name):
    rows = pd.read_csv(FORMAT_1 / "predictions.csv")
    assert load_data_directory(FORMAT_1 / name).model.predict(rows) == rows[name].tolist()


def test_export_format1_study_uses_recorded_columns(bench, working_directory):
    shutil.copytree(FORMAT_1 / "study", working_directory, dirs_exist_ok=True)
    result = bench("export", "trees", "--out", "model", "--cell", "399771", "--no-mlflow")
    assert result.returncode == 0, result.stderr
    pd.read_csv(FORMAT_1 / "new.csv").drop(columns=["planted", "remark"]).to_csv(
        "new.csv", index=False
    )
    bench("predict", "model", "new.csv", "--probabilities", "--out", "actual.csv")
    assert_stored_predictions(pd.read_csv("actual.csv"), FORMAT_1 / "study")
    assert (
        "Run the study again" in bench("export", "trees", "--out", "m", "--max-review", 0.1).stderr
    )


def test_score_format1_model_omits_drift(bench):
    result = bench("score", FORMAT_1 / "exported" / "logistic_sparse", FORMAT_1 / "new.txt")
    assert "on 12 rows" in result.stdout and "nothing to measure drift by" in result.stdout


def test_report_opens_format1_study(bench, working_directory):
    shutil.copytree(FORMAT_1 / "study", working_directory, dirs_exist_ok=True)
    assert bench("report", "trees", "--no-mlflow").returncode == 0
    assert "free text" in Path("reports/trees/report.html").read_text("utf-8")


def test_refit_format1_record_applies_global_threshold(working_directory):
    shutil.copytree(FORMAT_1 / "study", working_directory, dirs_exist_ok=True)
    (record,) = [record for record in Study("trees").records() if record.cell.startswith("399771")]
    imbalance = {"name": "threshold", "treatment": "threshold", "scope": "global"}
    record = record.with_config(record.config | {"imbalance": imbalance})
    actual = refit_record(record, require_recorded_dataset(record)).model.predict(
        pd.read_csv(FORMAT_1 / "new.csv")
    )
    probabilities = pd.read_csv("predictions.csv").filter(like="p(").to_numpy()
    assert actual == [
        record.data.classes[k] for k in (probabilities / record.data.counts).argmax(axis=1)
    ]
    assert actual != pd.read_csv("predictions.csv").prediction.tolist()


def test_format2_model_that_wraps_package_estimators_loads_with_stored_type_names():
    """The learner is a vote of 14 estimators of this package, which skops stored by class name."""
    directory = FORMAT_2.with_name("format2_skops")
    trust = (directory / "trust.txt").read_text().split()
    expected = pd.read_csv(directory / "probabilities.csv")
    rows = expected[list("abcd")].to_dict("records")
    actual = load_model_directory(directory, trust).model.predict_proba(rows)
    np.testing.assert_allclose(actual, expected[list("xyz")], atol=1e-6)
    trust.remove("bench.multiclass.rule.Fitted")
    with pytest.raises(UserError, match=r"not trusted: bench\.multiclass\.rule\.FitState\."):
        load_model_directory(directory, trust)
