import io
import sys
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn

from bench.api.packing.sanitization import Sanitizer
from bench.api.sweep import prepare_sweep
from bench.results.metrics.registry import METRICS
from bench.results.study import Study
from bench.runner.search.ensemble import build_ensemble_cell, build_ensemble_record
from bench.runner.task import Task, build_tasks
from tests.support import make_class_blobs, plan_command_line

DESIGN = """\
import numpy as np
from packed_parts import SIGN

def design(X, y, length, rng, api_key=None):
    return SIGN * (2 * np.eye(len(np.unique(y)), dtype=int) - 1)
"""


def run_sweep(line):
    (plan,) = plan_command_line(f"{line} workers=1")
    return list(prepare_sweep(replace(plan, command=f"bench run {line}"), Study(plan.study)).run())


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def unload_modules():
    for name in ("packed", "packed_parts"):
        sys.modules.pop(name, None)


@pytest.fixture
def study_records(working_directory, monkeypatch):
    """A study with data outside the working directory, and a custom code, experiment and costs."""
    X, y = make_class_blobs([30, 20, 10])
    for name in ("work", "data"):
        (working_directory / name).mkdir()
    data = working_directory / "data" / "far.csv"
    pd.DataFrame(X).add_prefix("x").assign(team=y).to_csv(data, index=False)
    monkeypatch.chdir(working_directory / "work")
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(
        {
            "packed.py": DESIGN,
            "packed_parts.py": "SIGN = 1\n",
            "unrelated.py": "",
            "costs.csv": ",0,1,2\n0,0,1,1\n1,1,0,1\n2,9,9,0\n",
            "conf/strategy/base.yaml": "code:\n  _target_: packed.design\n",
            "conf/strategy/packed.yaml": "defaults: [base]\n",
            "experiments/paper.yaml": "tracking_uri: https://ann:hunter2@example.org/mlflow\n",
        }
    )
    file = f"dataset=file dataset.path={data} dataset.target=team"
    records = run_sweep(f"experiment=paper {file} strategy=packed,ovo cv.folds=2 costs=costs.csv")
    assert [record.status for record in records] == ["ok", "ok"]
    yield records
    unload_modules()


def test_pack_prints_command_that_reproduces_scores_in_other_directory(
    bench, study_records, working_directory, monkeypatch
):
    output = bench("pack", "paper", "--data", "--out", "../paper.zip").stdout
    with zipfile.ZipFile(working_directory / "paper.zip") as archive:
        archive.extractall(working_directory / "fresh")
    (working_directory / "data" / "far.csv").unlink()
    monkeypatch.chdir(working_directory / "fresh")
    (working_directory / "work").rename(working_directory / "gone")
    unload_modules()
    result = bench(*output.splitlines()[-1].split()[1:], "--workers", 1)
    assert result.returncode == 0 and "2 with the same results" in result.stdout
    rerun_records = Study("paper-rerun").records()
    assert {r.cell: r.metrics["cost"] for r in rerun_records} == {
        r.cell: r.metrics["cost"] for r in study_records
    }
    assert (
        plan_command_line("experiment=paper strategy=packed costs=costs.csv")[0].cells[0].decision
        == study_records[0].spec.decision
    )
    table = pd.read_csv("data/far.csv")
    table.assign(team=np.roll(table.team, 7)).to_csv("data/far.csv", index=False)
    result = bench("rerun", "paper", "--workers", 1)
    assert result.returncode == 1 and "Different in all of them: the data" in result.stdout


def test_rerun_rebuilds_ensemble(bench):
    cells = run_sweep("study=blend dataset=wine learner=lda,naive_bayes,knn cv.folds=2")
    (task,) = build_tasks([cells[0].spec])
    ensemble_task = Task([build_ensemble_cell(cells[0].spec, "slot")], task.data, {})
    Study("blend").save_record(
        build_ensemble_record(ensemble_task, cells, METRICS["balanced_accuracy"], [[0.4]] * 3)
    )
    result = bench("rerun", "blend", "--workers", 1)
    assert result.returncode == 0 and "4 with the same results" in result.stdout


def test_pack_includes_dependencies_without_data_secrets_or_paths(
    bench, study_records, working_directory
):
    run_sweep(
        "experiment=paper dataset=iris strategy=packed cv.folds=2 +strategy.code.api_key=hunter2"
    )
    assert "Put it at data/far.csv" in bench("pack").stdout
    files = read_zip("paper.zip")
    assert {"packed.py", "packed_parts.py", "experiments/paper.yaml"} < files.keys()
    assert not [name for name in files if "far" in name or "unrelated" in name]
    assert not [
        n for n, text in files.items() if b"hunter2" in text or bytes(working_directory) in text
    ]
    _, wheel, *pinned = files["requirements.txt"].decode().splitlines()
    assert f"scikit-learn=={sklearn.__version__}" in pinned and "pytest" not in str(pinned)
    assert "bench/conf/config.yaml" in read_zip(io.BytesIO(files[wheel.removeprefix("./")]))


@pytest.mark.parametrize(
    ("line", "is_recorded", "message"),
    [
        ("# later", False, "packed_parts.py has changed since"),
        ("TOKEN = 'a1b2c3d4e5f6'", True, "packed_parts.py, line 2, seems to hold a secret"),
        (f"ROOT = '{Path(__file__).as_posix()}'", True, "line 2, names a path of this machine"),
    ],
    ids=["edited", "secret", "path"],
)
def test_pack_rejects_changed_or_unportable_source(
    bench, study_records, line, is_recorded, message
):
    write_files({"packed_parts.py": f"SIGN = 1\n{line}\n"})
    if is_recorded:
        run_sweep("study=other dataset=iris strategy=packed cv.folds=2")
    result = bench("pack", "other" if is_recorded else "paper")
    assert result.returncode == 2 and message in result.stderr and not list(Path().glob("*.zip"))


def test_sanitizer_rewrites_only_secrets_and_local_paths(working_directory):
    a, b = (str(working_directory.parent / part / "x" / "t.csv") for part in "ab")
    sanitize = Sanitizer([a, b, "t.csv"]).sanitize_text
    assert (
        sanitize(f"dataset.path={a},{b} costs={working_directory}/c.csv")
        == "dataset.path=x/t.csv,other/x/t.csv costs=c.csv"
    )
    assert sanitize("costs=../a/x.csv,b/y.csv seed=1") == "costs=x.csv,y.csv seed=1"
    redact = partial(Sanitizer([]).redact_yaml, "experiments/paper.yaml")
    assert redact("executor:\n  address: tcp://host:8786") == "executor:\n  address: null"
    for unchanged in (
        "class /api/v1/orders",
        "token: ${oc.env:TOKEN}",
        "max_tokens: 5",
        "address: [near, far]",
        "- /learner: knn",
    ):
        assert redact(unchanged) == unchanged
