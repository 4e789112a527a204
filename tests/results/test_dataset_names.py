import pytest

from bench.analysis.score_table import build_score_table
from tests.support import evaluate_command_line

LOADER = """
from sklearn.datasets import make_blobs

def load(which="a", number=0, spread=1.0, cache="off"):
    seed = ord(which)
    return make_blobs(60 + 9 * number, 2 + number, cluster_std=spread, random_state=seed)
"""
CELL = "dataset=mine strategy=native learner=naive_bayes engine=plain cv.folds=2"


@pytest.fixture(autouse=True)
def dataset_loader(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(working_directory)
    (working_directory / "blob_loader.py").write_text(LOADER)
    (working_directory / "conf/dataset").mkdir(parents=True)
    (working_directory / "conf/dataset/mine.yaml").write_text("_target_: blob_loader.load")


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ("dataset.which=a,b", {"mine (which=a)", "mine (which=b)"}),
        ("dataset.which=a,b dataset.spread=1,2", {"mine (which=a)", "mine (which=b)"}),
        ("dataset.number=1,2", {"mine (number=1)", "mine (number=2)"}),
        ("dataset.spread=1,2", {"mine"}),
        ("dataset.cache=disk,memory", {"mine"}),
    ],
)
def test_score_table_separates_datasets_of_one_loader(sweep, expected):
    score_table = build_score_table(evaluate_command_line(f"{CELL} {sweep}"), "accuracy")
    assert set(score_table.table["dataset"]) == expected


def test_export_selects_dataset_of_one_loader(bench):
    run = bench("run", *CELL.split(), "dataset.which=a,b", "report=false", "workers=1")
    assert "mine (which=b): 60 rows" in run.stdout
    result = bench("export", "--dataset", "mine (which=b)", "--out", "model", "--no-mlflow")
    assert result.returncode == 0, result.stderr
