from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bench.analysis import Limits
from bench.analysis.suspect_columns import find_leakage_warnings
from bench.api.sweep import prepare_sweep
from bench.results.metrics.registry import METRICS
from bench.results.study import Study
from bench.runner.inspection.ablation import Ablator, evaluate_ablation
from tests.models.preprocessing.tables import make_dataset, make_numeric_column
from tests.support import FixedStopwatch, evaluate_command_line, plan_command_line

CELL = "strategy=native learner=naive_bayes engine=plain cv.folds=3"
ACCURACY = METRICS["accuracy"]
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=900)
LEAK, WEAK = (
    make_numeric_column(RNG.normal(20 * Y), "leak"),
    make_numeric_column(RNG.normal(Y), "weak"),
)


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr("bench.runner.inspection.ablation.time", SimpleNamespace(monotonic=float))


def evaluate_cell(dataset):
    return evaluate_command_line(CELL, dataset, FixedStopwatch())


def build_dataset(*features, **fields):
    return replace(make_dataset(Y, LEAK, *features, **fields), suspect_columns=("leak",))


def find_warnings(dataset, metric="accuracy"):
    ablator = Ablator(datasets={dataset.fingerprint: dataset})
    return find_leakage_warnings(evaluate_cell(dataset), metric, Limits(), ablator)


@pytest.mark.parametrize(
    "fields", [{}, {"groups": np.arange(900) // 9}, {"time": np.arange(900.0)}]
)
def test_ablation_equals_run_without_column(fields):
    metric = "log_loss"
    (warning,) = find_warnings(build_dataset(WEAK, **fields), metric)
    (expected,) = evaluate_cell(make_dataset(Y, WEAK, **fields))
    assert warning.ablation.score == pytest.approx(expected.metrics[metric])


def test_ablation_samples_slow_cell_and_skips_slow_alternatives():
    dataset = build_dataset(WEAK)
    (fast,) = evaluate_cell(dataset)
    slow = replace(fast, metrics=fast.metrics | {"fit_cpu_s": 1e6})
    ablation = evaluate_ablation([slow, slow, fast], dataset, ACCURACY, budget_s=600)
    assert (ablation.cell_count, ablation.train_fraction) == (2, 500 / 600)
    assert 0.5 < ablation.score < 0.65


def test_ablation_without_remaining_features_is_chance():
    (warning,) = find_warnings(build_dataset())
    assert warning.ablation.score == pytest.approx(np.bincount(Y).max() / len(Y))


def test_warning_is_omitted_if_score_does_not_depend_on_column():
    assert find_warnings(build_dataset(make_numeric_column(RNG.normal(9 * Y), "strong"))) == []


def test_ablator_refits_no_untrusted_cell(working_directory):
    dataset, study = build_dataset(WEAK), Study("foreign")
    (record,) = evaluate_cell(dataset)
    learner = record.config["learner"] | {"estimator": {"_target_": "sklearn.svm.NuSVC"}}
    record = record.with_config(record.config | {"learner": learner})
    ablator = Ablator([study], {dataset.fingerprint: dataset})
    (warning,) = find_leakage_warnings([record], "accuracy", Limits(), ablator)
    assert "no model could be refitted" in warning.format_message("drop", "keep")


@pytest.mark.parametrize(("suspect_columns", "expected_s"), [((), 20), (("leak",), 17)])
def test_race_reserves_ablation_time_from_budget(monkeypatch, suspect_columns, expected_s):
    budgets = []
    monkeypatch.setattr(
        "bench.runner.search.search_run.SearchRun.run_race",
        lambda _, __, budget, *___: budgets.append(budget) or [],
    )
    dataset = replace(build_dataset(WEAK), suspect_columns=suspect_columns)
    (plan,) = plan_command_line(f"{CELL} search=race budget_s=20 workers=1")
    list(prepare_sweep(plan, loader=lambda cell: dataset).run())
    assert [budget.total_s for budget in budgets] == [expected_s]
