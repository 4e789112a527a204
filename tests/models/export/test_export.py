import json
import os
import runpy
import signal
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

from bench.analysis import recommend
from bench.results.study import Study
from tests.models.export.tickets import (
    COSTS_CSV,
    DATASET_OVERRIDES,
    TEAMS,
    make_tickets,
    parse_csv_output,
    save_ticket_study,
    to_row_dicts,
)

CUSTOM_SOURCE = """
import numpy as np
from sklearn.linear_model import LogisticRegression

def design(X, y, length, rng):
    return 2 * np.eye(len(np.unique(y)), dtype=int) - 1

def decode(scores, code, sign):
    return sign * scores @ code.T

class Learner(LogisticRegression):
    pass
"""


def load_with_script(name, **options):
    return runpy.run_path(f"{name}/predict.py")["load"](name, **options)


def test_export_retunes_logs_and_registers_recommended_cell(bench, tickets_csv):
    records = save_ticket_study("learner=logistic,naive_bayes tune=grid tune.folds=2")
    bench("sync", "mine")
    result = bench("export", "mine", "--out", "model", "--register", "router")
    assert "models:/router/1" in result.stdout, result.stderr
    about = json.loads(Path("model/data/bench/model.json").read_text())["about"]
    assert about["cell"] == recommend(records).cell and about["tuned"]
    requirements = [
        line.partition("==")[0] for line in Path("model/requirements.txt").read_text().split()
    ]
    assert requirements == ["mlflow", "numpy"]

    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    version = client.get_model_version("router", "1")
    run = client.get_run(version.run_id)
    assert run.data.tags["cell"] == about["cell"]
    (output,) = run.outputs.model_outputs
    logged = client.get_logged_model(output.model_id)
    assert logged.params["learner"] == about["config"]["learner"]["name"]
    rows = make_tickets(20, seed=1)
    predictions = mlflow.pyfunc.load_model(logged.artifact_location).predict(rows)
    assert predictions.tolist() == load_with_script("model").predict(rows)


def test_export_applies_costs_and_max_review_without_rerunning_study(bench, export_directory):
    Path("costs.csv").write_text(COSTS_CSV)
    result = bench("export", "--out", "costly", "--costs", "costs.csv", "--no-mlflow")
    assert "Recommended on cost" in result.stdout, result.stderr
    rows = to_row_dicts(make_tickets(600, seed=1))
    model, review_model = load_with_script("costly"), load_with_script("review_model")
    expected = model.predict_proba(rows) @ [[0, 1, 1], [9, 0, 9], [1, 1, 0]]
    assert model.predict(rows) == TEAMS[expected.argmin(axis=1)].tolist()
    assert model.review(rows) == (expected.min(axis=1) > 0.3).tolist()
    assert 0.1 < np.mean(review_model.review(rows)) < 0.3 and not any(
        load_with_script("model").review(rows)
    )


def test_export_rejects_invalid_options_and_changed_data(bench, export_directory):
    for arguments, message in {
        ("other",): "Choose from mine",
        ("--cell", "zz"): "No cells start with",
        ("--max-latency-us", "0.001"): "No cell meets",
        ("--max-fit-s", "-1"): "above zero",
        ("--out", "model"): "already exists",
    }.items():
        result = bench("export", "--out", "new", *arguments)
        assert result.returncode == 2 and message in result.stderr
    make_tickets(400, seed=1).to_csv("tickets.csv", index=False)
    assert "has changed" in bench("export", "--out", "new").stderr
    assert not Path("new").exists()


def test_export_reports_missing_cells_and_no_bias_correction_for_single_record(bench, tickets_csv):
    overrides = [
        *DATASET_OVERRIDES.split(),
        "strategy=ovo,ovr",
        "study=mine",
        "workers=1",
        "report=false",
    ]
    assert bench("run", *overrides).returncode == 0
    Study("mine").get_record_path(Study("mine").records()[0].cell).unlink()
    result = bench("export", "--out", "model", "--no-mlflow")
    assert "1 cell is missing" in result.stdout and "corrected" not in result.stdout


def test_export_removes_temporary_directories_after_interrupt_and_kill(
    bench, export_directory, monkeypatch
):
    paths_before = set(export_directory.iterdir())
    (export_directory / ".bench-staging-killed" / "files").mkdir(parents=True)
    monkeypatch.setattr(np, "savez", lambda *_, **__: os.kill(os.getpid(), signal.SIGTERM))
    result = bench("export", "--out", "new")
    assert (result.returncode, result.stderr.strip()) == (130, "Interrupted. Nothing was saved.")
    assert set(export_directory.iterdir()) == paths_before


@pytest.fixture
def custom_module(tickets_csv, monkeypatch):
    Path("custom_method.py").write_text(CUSTOM_SOURCE)
    monkeypatch.setattr(sys, "path", list(sys.path))
    get_reusable_executor().shutdown()  # joblib's workers have the sys.path of an earlier test
    yield
    sys.modules.pop("custom_method", None)


def test_export_omits_custom_code_design_and_sampler(bench, custom_module):
    sampler = "+imbalance.sampler={_target_:imblearn.under_sampling.RandomUnderSampler}"
    save_ticket_study(f"~strategy.code +strategy.code={{_target_:custom_method.design}} {sampler}")
    result = bench("export", "--out", "model", "--no-mlflow")
    assert result.returncode == 0 and "skops" not in result.stdout
    assert not list(Path("model").rglob("custom_method*")) and not list(Path().rglob("*.skops"))
    assert len(parse_csv_output(bench("predict", "model", "tickets.csv"))) == 150
    Path("custom_method.py").write_text(CUSTOM_SOURCE.replace("- 1", "- 1 + 0"))
    assert "custom_method.py has changed" in bench("export", "--out", "again").stderr


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        (
            "~decoder.rule +decoder.rule={_target_:custom_method.decode,sign:1}",
            "custom_method.decode",
        ),
        (
            "learner.estimator._target_=custom_method.Learner",
            "custom_method.Learner",
        ),
    ],
    ids=["decoder", "learner"],
)
def test_export_includes_custom_decoder_or_learner_and_requires_trust(
    overrides, name, bench, custom_module
):
    save_ticket_study(f"strategy=ovr decoder=euclidean {overrides}")
    output = bench("export", "--out", "model", "--no-mlflow").stdout
    assert "skops" in output and f"--trust {name}" in output
    assert name in bench("predict", "model", "tickets.csv").stderr
    trust = output.partition(" FILE ")[2].split()
    predictions = parse_csv_output(bench("predict", "model", "tickets.csv", *trust)).prediction
    assert (predictions == make_tickets().team).mean() > 0.6
    Path("custom_method.py").unlink()
    del sys.modules["custom_method"]
    assert "No module named" in bench("predict", "model", "tickets.csv", *trust).stderr
    assert (
        load_with_script("model", trust=trust[1::2]).predict(make_tickets()) == predictions.tolist()
    )


def test_export_prints_row_count_limited_by_max_rows(bench, tickets_csv):
    (record,) = save_ticket_study("strategy=native learner.max_rows=50")
    result = bench("export", "mine", "--out", "model", "--no-mlflow")
    assert f"on 50 of {record.data.rows} rows" in result.stdout
