"""The output and the exit code of `bench run`."""

import io
import math
import re

import pandas as pd
import pytest
from rich.console import Console

from bench.api.external_sweep import JobRunner
from bench.api.observer import RunObserver
from bench.api.run import run_plan
from bench.api.sweep import prepare_sweep
from bench.cli import progress
from bench.results.study import Study
from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import (
    assert_mlflow_matches_records,
    get_record_outcomes,
    read_stored_records,
    search_mlflow_runs,
)

SMALL_SWEEP = ["dataset=iris", "strategy=ovo,ovr", "cv.folds=2", "report=false"]


def test_run_prints_best_cells_and_output_paths(bench, working_directory):
    result = bench("run", "strategy=ovo,ovr", "learner=logistic,tree", "question=First?")
    assert result.returncode == 0
    table = pd.read_csv("results/default/summary.csv")
    best = table.loc[table.balanced_accuracy.idxmax()]
    row = rf"glass +{best.strategy} {best.learner} none +{best.balanced_accuracy:.3f}"
    assert re.search(row, result.stdout)
    paths = re.findall(r"\S+\.(?:csv|html|pdf|db)", result.stdout)
    assert len(paths) == 4
    assert all((working_directory / path).exists() for path in paths)
    assert_mlflow_matches_records()
    assert len(search_mlflow_runs(study="bench: reports")) == 1

    resumed = bench("run", "strategy=ovo,ovr", "learner=logistic,tree", "question=Second?")
    assert "4 already done, 0 to run" in resumed.stdout
    assert "Second?" in (working_directory / "reports/default/report.html").read_text()
    assert_mlflow_matches_records()


def test_run_prints_failures_verbatim_and_exits_with_1(bench, working_directory):
    faulty_learners.install_faulty_learner(working_directory)
    result = bench(
        "run", *SMALL_SWEEP, "learner=faulty", "learner.estimator.behavior=nothing,raise"
    )
    assert result.returncode == 1
    assert (
        "failed: iris ovr faulty none behavior=raise: RuntimeError: no [bold]luck" in result.stdout
    )
    assert (
        sorted(run.info.status for run in search_mlflow_runs()) == ["FAILED"] * 2 + ["FINISHED"] * 2
    )


def test_run_with_only_skipped_cells_fails_and_limits_repeated_messages(bench):
    result = bench("run", "dataset=iris", "strategy=ovr", "decoder=dag", "seed=range(9)")
    assert result.returncode == 1
    assert result.stdout.count("skipped: ") == 4
    assert "9 skipped" in result.stdout
    assert "no cell has a score" in result.stdout


def test_run_prints_dropped_columns(bench):
    X, y = support.make_class_blobs([30, 30, 30])
    table = pd.DataFrame(X).add_prefix("x").assign(Id=range(1, 91), kind=[f"k{k}" for k in y])
    table.to_csv("mine.csv", index=False)
    file = ["dataset=file", "dataset.path=mine.csv", "dataset.target=kind"]
    assert "dropped Id: " in bench("run", *file, "report=false").stdout


def test_leaderboard_sorts_log_loss_ascending(bench):
    output = bench("run", *SMALL_SWEEP, "metric=log_loss").stdout
    scores = [float(score) for score in re.findall(r"logistic none +(\d\.\d{3}) ", output)]
    assert scores == sorted(
        round(record.metrics["log_loss"], 3) for record in read_stored_records()
    )


def test_progress_draws_bar_with_remaining_time_in_terminal(working_directory, monkeypatch):
    monkeypatch.setattr(progress, "_REDRAW_INTERVAL_S", 0)
    console = Console(file=io.StringIO(), force_terminal=True, _environ={"TERM": "xterm"})
    sweep = prepare_sweep(support.plan_command_line(SMALL_SWEEP)[0], Study("default"))
    display = progress.GridProgress(console, sweep, [])
    display.start()
    display.add_record(sweep.tasks[0].create_record(sweep.tasks[0].cells[0], "ok"))
    display.draw()
    display.stop()
    assert re.search(r"━.*1/2 cells, about 0:00:\d\d left", console.file.getvalue())


def test_progress_logs_running_cells_without_terminal(working_directory, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_S", 0)
    console = Console(file=io.StringIO(), width=200)
    sweep = prepare_sweep(support.plan_command_line(SMALL_SWEEP)[0], Study("default"))
    progress.GridProgress(console, sweep, []).draw(sweep.tasks[:1])
    assert "0/2 cells; running iris ovo logistic none" in console.file.getvalue()


def test_run_redacts_password_of_tracking_uri(bench):
    result = bench("run", *SMALL_SWEEP, "tracking_uri=nonsense://ann:s3cret@127.0.0.1/db?ssl=a,b")
    assert result.returncode == 0
    assert "The records are safe" in result.stdout
    config = bench("run", "tracking_uri=http://ann:s3cret@127.0.0.1", "--cfg", "job")
    assert "s3cret" not in result.stdout + result.stderr + config.stdout


@pytest.mark.parametrize(
    ("launcher", "values"),
    [
        ("basic hydra.job.chdir=true", ["1", "0.01"]),
        ("joblib hydra.launcher.n_jobs=2", ["1", "0.01"]),
        ("submitit_local", ["0.01"]),  # each job starts a process
    ],
)
def test_external_sweep_gives_same_records_with_each_launcher(bench, launcher, values):
    if (plugin := launcher.split()[0].removesuffix("_local")) != "basic":
        pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    cells = ["dataset=iris", f"learner.estimator.C={','.join(values)}", "report=false"]
    result = bench("run", *cells, "hydra/sweeper=basic", *f"hydra/launcher={launcher}".split())
    assert result.returncode == 0
    expected = support.evaluate_command_line(cells)
    assert get_record_outcomes(read_stored_records()) == get_record_outcomes(expected)
    assert {record.slot for record in read_stored_records()} == {record.slot for record in expected}
    assert len(pd.read_csv("results/default/summary.csv")) == len(values)
    assert_mlflow_matches_records()


def test_external_sweep_logs_to_tracking_uri_of_experiment(bench, working_directory):
    (working_directory / "experiments").mkdir()
    (working_directory / "experiments/mine.yaml").write_text("tracking_uri: sqlite:///other.db")
    bench("run", "experiment=mine", "dataset=iris", "report=false", "hydra/sweeper=basic")
    assert_mlflow_matches_records(study="mine", uri=f"sqlite:///{working_directory}/other.db")


def test_external_sweep_isolates_crashed_job(bench, working_directory):
    faulty_learners.install_faulty_learner(working_directory)
    cells = ["learner=faulty", "learner.estimator.behavior=segfault,nothing", "report=false"]
    result = bench("run", *cells, "hydra/sweeper=basic")
    assert result.returncode == 1
    assert "Segmentation fault" in result.stdout
    assert sorted(record.status for record in read_stored_records()) == ["failed", "ok"]


def test_finish_studies_reports_with_limits_of_jobs(working_directory):
    runner = JobRunner()
    runner.run_job(support.plan_command_line("dataset=iris learner=lda max_latency_us=0.001")[0])
    runner.finish_studies(RunObserver())
    assert (
        "No cell meets the limits"
        in (working_directory / "reports/default/report.html").read_text()
    )


def test_run_job_returns_score_of_fitted_and_resumed_cell(working_directory):
    runner = JobRunner()
    (plan,) = support.plan_command_line("dataset=iris metric=mcc")
    scores = [runner.run_job(plan) for _ in range(2)]
    assert scores == [read_stored_records()[0].metrics["mcc"]] * 2
    assert runner.run_job(support.plan_command_line("strategy=ovr decoder=dag")[0]) == -math.inf


def test_run_plan_returns_records_and_prints_nothing(working_directory, capsys):
    (plan,) = support.plan_command_line([*SMALL_SWEEP, "workers=1"])
    result = run_plan(plan, RunObserver())
    assert result.is_success and len(result.records) == 2
    assert capsys.readouterr() == ("", "")
