"""Opening a received study or model runs no code that it names."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from bench.cli import run_command_line
from bench.results.study import Study
from tests.runner.harness import start_python

MODULE = """
from pathlib import Path
from sklearn.naive_bayes import GaussianNB

Path("imported").touch()

def score(y_true, predicted):
    return (y_true == predicted).mean()

class Learner(GaussianNB):
    pass
"""
RUN = "run dataset=iris learner=custom strategy=native cv.folds=2 workers=1 report=false"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """The directory in which a study with a custom metric and learner was run."""
    directory = tmp_path_factory.mktemp("origin")
    with chdir(directory), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path])
        Path("marker.py").write_text(MODULE)
        Path("conf/learner").mkdir(parents=True)
        Path("conf/learner/custom.yaml").write_text("estimator: {_target_: marker.Learner}")
        assert run_command_line([*RUN.split(), "metric=marker.score"]) == 0
    return directory


@pytest.fixture(autouse=True)
def received_files(origin, working_directory, monkeypatch):
    """A copy of all files of `origin`."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    (origin / "imported").unlink(missing_ok=True)
    shutil.copytree(
        origin, working_directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns("ml*")
    )
    sys.modules.pop("marker", None)
    yield
    sys.modules.pop("marker", None)


@pytest.mark.parametrize("command", ["report --no-mlflow", "diff default default"])
def test_command_falls_back_to_default_metric(bench, command):
    result = bench(*command.split())
    assert result.returncode == 0 and not Path("imported").exists()
    assert "--metric marker.score" in result.stderr


@pytest.mark.parametrize("command", ["pack", "sync"])
def test_command_imports_no_module_of_study(bench, command):
    assert bench(command).returncode == 0 and not Path("imported").exists()


def test_diff_runs_metric_named_on_command_line(bench):
    assert bench("diff", "default", "default", "--metric", "marker.score").stderr == ""
    assert Path("imported").exists()


def test_trust_requires_same_directory_and_source(bench, origin, monkeypatch):
    monkeypatch.chdir(origin)
    try:
        Path("marker.py").write_text(f"{MODULE}# replaced by a received file\n")
        assert "--metric marker.score" in bench("diff", "default", "default").stderr
        assert not Path("imported").exists()
    finally:
        Path("marker.py").write_text(MODULE)
    assert bench("diff", "default", "default").stderr == "" and Path("imported").exists()


def test_export_requires_each_name(bench):
    export = ["export", "--out", "model", "--no-mlflow"]
    assert "--metric marker.score" in bench(*export).stderr
    assert "--trust marker.Learner" in bench(*export, "--metric", "accuracy").stderr
    assert not Path("imported").exists()
    assert bench(*export, "--metric", "marker.score", "--trust", "marker.Learner").returncode == 0

    sys.modules.pop("marker")
    Path("imported").unlink()
    Path("new.csv").write_text("a,b,c,d\n1,2,3,4\n")
    for command in ("predict", "score"):
        assert "not trusted: marker.Learner" in bench(command, "model", "new.csv").stderr
    assert not Path("imported").exists()


def test_export_checks_tuning_metric(bench):
    path = Study("default").get_record_path(Study("default").records()[0].cell)
    record = json.loads(path.read_text())
    del record["config"]["metric"]
    record["config"]["learner"]["estimator"]["_target_"] = "sklearn.naive_bayes.GaussianNB"
    record["config"]["tune"] |= {"search": True, "metric": "marker.score"}
    record["provenance"]["code"] = {}
    path.write_text(json.dumps(record))
    assert "--trust marker.score" in bench("export", "--out", "m", "--metric", "accuracy").stderr


def test_run_does_not_explain_received_cell(bench):
    weak_cell = "dataset=iris learner=tree learner.estimator.max_depth=1 strategy=native"
    assert bench("run", *weak_cell.split(), "cv.folds=2", "workers=1").returncode == 0
    assert not Path("imported").exists()


def test_import_target_of_installed_package_leaves_working_directory_off_path(working_directory):
    script = "from bench.utils.plugins import import_target; import_target('json.loads')"
    with start_python(["-P", "-c", f"{script}; import marker"], working_directory) as process:
        assert process.wait_for_exit() == 1 and "No module named 'marker'" in process.output
