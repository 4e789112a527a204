"""Races on small tables, with constant trial times and a stopped clock."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from bench.api.sweep import prepare_sweep
from bench.results.study import Study
from bench.runner.loop import create_executor
from bench.runner.search.budget import RaceClock, TimeBudget
from bench.runner.search.search_run import build_search_runs
from bench.runner.task import build_tasks
from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import assert_mlflow_matches_records

SMALL = "search=race dataset=vehicle dataset.max_rows=300 cv.folds=4 budget_s=600"
THREE_LEARNERS = f"{SMALL} learner=logistic,svm_rbf,lda"


class InlineExecutor:
    """An `Executor` that runs one trial at a time in this process, and reports constant times."""

    n_workers, is_compiling = 1, False

    def __init__(self, plan, tasks):
        self._jobs = []

    @property
    def has_capacity(self):
        return not self._jobs

    def submit(self, job):
        self._jobs.append(job)

    def collect_completed(self, timeout_s):
        job = self._jobs.pop()
        result = replace(job.work, stopwatch=support.FixedStopwatch())(job.data)
        return [(job, replace(result, wall_s=0.02, fit_s=0.01))]

    def cancel(self, job):
        self._jobs.remove(job)

    def close(self):
        self._jobs.clear()


@pytest.fixture(scope="module", autouse=True)
def constant_times():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("bench.runner.loop.create_executor", InlineExecutor)
        monkeypatch.setattr(RaceClock, "elapsed_s", 1.0)
        yield


def run_race(line, study=None):
    (plan,) = support.plan_command_line(line)
    return list(prepare_sweep(plan, study).run())


@pytest.fixture(scope="module")
def race_records():
    return run_race(THREE_LEARNERS)


def test_race_ends_with_ensemble_whose_costs_are_member_sums(race_records):
    *cells, ensemble = race_records
    members = [record for record in cells if record.cell in ensemble.members and record.metrics]
    assert sum(ensemble.members.values()) == pytest.approx(1)
    for cost in ("fit_cpu_s", "latency_us", "model_bytes"):
        assert ensemble.metrics[cost] == pytest.approx(
            sum(member.metrics[cost] for member in members)
        )
    predictions = ensemble.predictions
    expected = balanced_accuracy_score(predictions.truth, predictions.predicted[0])
    assert ensemble.metrics["balanced_accuracy"] == pytest.approx(expected)
    assert expected > 0.7


def test_race_prunes_cells_and_varies_parameters(race_records):
    pruned = [record for record in race_records if record.status == "pruned"]
    assert pruned and all(not record.metrics and 0 < len(record.folds) < 4 for record in pruned)
    svms = [
        record.spec.learner.estimator
        for record in race_records
        if record.spec.learner.name == "svm_rbf"
    ]
    assert len({svm["gamma"] for svm in svms}) > 1 < len({svm["C"] for svm in svms})
    assert {record.spec.learner.name for record in race_records} == {
        "logistic",
        "svm_rbf",
        "lda",
        "ensemble",
    }


def test_race_runs_best_cell_under_every_strategy(race_records):
    finished = [record for record in race_records[:-1] if record.status == "ok"]
    best = max(finished, key=lambda record: record.metrics["balanced_accuracy"]).spec
    variants = [
        record
        for record in finished
        if (record.spec.learner, record.spec.imbalance) == (best.learner, best.imbalance)
    ]
    assert {record.spec.strategy.name for record in variants} == {"native", "ovo", "ovr", "ecoc"}


def test_race_cell_has_same_key_and_predictions_in_grid(race_records):
    record = next(record for record in race_records if record.status == "ok")
    (task,) = build_tasks([record.spec])
    (grid_record,) = support.evaluate_task(task)
    assert (grid_record.cell, grid_record.predictions) == (record.cell, record.predictions)


def test_race_does_not_vary_overridden_keys():
    records = run_race(
        f"{SMALL} learner=svm_rbf learner.estimator.C=3 strategy=ovr imbalance=none"
    )[:-1]
    settings = {
        (record.spec.learner.estimator["C"], record.spec.strategy.name, record.spec.imbalance.name)
        for record in records
    }
    assert settings == {(3, "ovr", "none")}
    assert len(records) > 2


def test_race_enforces_limits():
    *cells, ensemble = run_race(f"{SMALL} learner=knn,lda strategy=native max_model_mb=0.02")
    assert {record.spec.learner.name for record in cells if record.status == "ok"} == {"lda"}
    assert ensemble.metrics["model_bytes"] <= 20_000


def test_race_resumes_after_interrupt_without_refitting(working_directory):
    line, study = f"{SMALL} learner=logistic strategy=ovr", Study("default")
    with closing(prepare_sweep(support.plan_command_line(line)[0], study).run()) as records:
        first = [next(records), next(records)]
    assert ["ensemble" in entry.label for entry in study.missing()] == [True]
    resumed = run_race(line, study)
    assert not {record.cell for record in first} & {record.cell for record in resumed}
    (log,) = study.manifest().races
    assert [step.cell for step in log.steps] == [record.cell for record in first + resumed[:-1]]
    assert (log.ensemble, study.missing()) == (resumed[-1].cell, [])
    assert [record.cell for record in run_race(line, study)] == [log.ensemble]


def test_finished_race_refits_nothing_whatever_the_order_of_its_records(race_records):
    (plan,) = support.plan_command_line(THREE_LEARNERS)
    (search_run,) = build_search_runs(plan, build_tasks(plan.cells))
    *cells, ensemble = race_records
    budget, executor = TimeBudget(600, RaceClock()), InlineExecutor(plan, [])
    records = search_run.run_race(cells[::-1], budget, executor, None)
    assert [record.cell for record in records] == [ensemble.cell]


def test_race_options_are_composed_for_each_problem():
    line = "search=race seed=3,4 +learner.estimator.random_state=${seed} strategy=ovr"
    (plan,) = support.plan_command_line(line)
    for cell in plan.cells:
        options = plan.race_options[cell.problem_hash]
        assert options["learner", "forest"].estimator["random_state"] == cell.seed
        assert {group for group, _ in options} == {"learner", "imbalance"}


def test_race_runs_one_cell_on_exhausted_budget_and_resumes_with_more(working_directory):
    line, study = SMALL.replace("budget_s=600", "learner=logistic"), Study("default")
    assert [record.status for record in run_race(f"{line} budget_s=0.001", study)] == ["ok", "ok"]
    resumed = run_race(f"{line} budget_s=600", study)
    assert len(resumed) > 3
    assert [record.cell for record in study.records() if record.members] == [resumed[-1].cell]


def test_race_prunes_hanging_cell_when_budget_ends(working_directory, monkeypatch):
    monkeypatch.setattr("bench.runner.loop.create_executor", create_executor)
    faulty_learners.install_faulty_learner(working_directory)
    line = "search=race dataset=iris learner=faulty learner.estimator.behavior=nothing,wait"
    (plan,) = support.plan_command_line(
        f"{line} strategy=ovr imbalance=none workers=2 budget_s=600"
    )
    clock, records = SimpleNamespace(elapsed_s=0, tick=bool), []
    for record in prepare_sweep(plan).run(clock=clock):
        records.append(record)
        clock.elapsed_s = 600  # the budget ends after the first cell has finished
    assert [record.status for record in records] == ["ok", "pruned", "ok"]
    assert records[-1].members


def test_race_uses_holdout_and_row_sample_for_large_data():
    line = "search=race dataset=synthetic dataset.n_rows=16000 dataset.n_features=3"
    first, ensemble = run_race(f"{line} learner=svm_rbf budget_s=0.001")
    assert (first.spec.cv.protocol, first.spec.learner.max_rows) == ("holdout", 3000)
    assert first.metrics["train_rows"] == 4 * 3000  # each row is in four pairs of classes
    assert ensemble.members == {first.cell: 1}


def test_race_ensemble_scores_chance_on_noise(working_directory):
    line = "search=race dataset=synthetic dataset.separation=0 dataset.n_classes=3 cv.folds=3"
    line += " dataset.n_rows=450 learner=lda,knn strategy=native imbalance=threshold seed=range(4)"
    scores = [
        record.metrics["balanced_accuracy"]
        for record in run_race(f"{line} budget_s=600")
        if record.members
    ]
    assert np.mean(scores) == pytest.approx(1 / 3, abs=0.03)


def test_choose_accepts_any_file_name_and_prints_export_command(bench, working_directory):
    X, y = support.make_class_blobs([40, 30, 20])
    name = "größe, v2 [final]=${x}.csv"
    pd.DataFrame(X).add_prefix("x").assign(kind=y).to_csv(name, index=False)
    flags = ["--target", "kind", "--budget", "600", "--drop", "x0", "learner=lda", "report=false"]
    result = bench("choose", name, *flags)
    assert result.returncode == 0, result.stderr
    assert "best so far" in result.stdout
    assert result.stdout.endswith("bench export choose --out model\n")
    table = pd.read_csv("results/choose/summary.csv")
    assert (table.learner == "ensemble").sum() == 1
    assert_mlflow_matches_records(study="choose")
    assert bench("export", "choose", "--out", "model").returncode == 0
    assert len(bench("predict", "model", name).stdout.splitlines()) == 91
    assert json.loads(bench("score", "model", name, "--json").stdout)["rows"] == 90


def test_choose_experiment_supports_grid_search():
    (plan,) = support.plan_command_line("experiment=choose search=grid")
    assert len(plan.cells) == 34 and all(cell.tune.search for cell in plan.cells)
