"""Studies and models of format 2 on inputs whose parsing has changed. Never regenerate the files.

Each study has one data file, one cell and the model that release 0.2 exported from it.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

FIXTURES = Path(__file__).parent / "format2_studies"
DATA_FILES = sorted(path.name for path in FIXTURES.iterdir() if path.is_file())


def assert_predictions_unchanged(bench, model_directory, data_file):
    options = "--probabilities", "--out", "actual.csv"
    result = bench("predict", model_directory, FIXTURES / data_file, *options)
    assert result.returncode == 0, result.stderr
    expected = pd.read_csv(FIXTURES / "models" / Path(data_file).stem / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("actual.csv"), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("data_file", DATA_FILES)
def test_predict_format2_model_gives_stored_predictions(data_file, bench):
    assert_predictions_unchanged(bench, FIXTURES / "models" / Path(data_file).stem, data_file)


@pytest.mark.parametrize("data_file", DATA_FILES)
def test_export_format2_study_gives_stored_predictions(data_file, bench):
    study = Path(data_file).stem
    shutil.copy(FIXTURES / data_file, data_file)
    shutil.copytree(FIXTURES / "results" / study, Path("results", study))
    result = bench("export", study, "--out", "model", "--no-mlflow")
    assert result.returncode == 0, result.stderr
    assert_predictions_unchanged(bench, "model", data_file)
