"""Calibration, costs and review, tested through complete cells."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score

from bench.data.dataset import Dataset, Feature
from bench.models.decision import (
    build_policy,
    compute_reliability_table,
    compute_review_curve,
    reapply_decision_settings,
)
from bench.utils.errors import UserError
from tests.support import evaluate_command_line, make_class_blobs, plan_command_line

pytestmark = pytest.mark.usefixtures("costs_files")

CLASSES = ("billing", "login", "fraud")


def make_ticket_dataset(sizes=(600, 270, 30), spread=4.0):
    X, y = make_class_blobs(list(sizes), spread)
    return Dataset("made", X, y, CLASSES, tuple(Feature(f"x{j}") for j in range(4)))


@pytest.fixture
def costs_files(working_directory):
    rows = [
        "true,login,billing,fraud,review",
        "billing,1,0,1,.3",
        "fraud,40,40,0,.3",
        "login,0,1,1,.3",
    ]
    Path("review.csv").write_text("\n".join(rows))
    Path("costs.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))


def test_calibration_keeps_rare_class_frequency_under_every_treatment():
    line = "learner=logistic,svm_linear imbalance=none,smote,class_weight,undersample"
    for record in evaluate_command_line(line, make_ticket_dataset((2000, 990, 10))):
        table = compute_reliability_table(record)
        assert table.mean_probability[2] == pytest.approx(1 / 300, rel=0.25)
        assert not table.is_miscalibrated.any() and record.metrics["calibration_error"] < 0.04


def test_reliability_table_flags_inflated_probabilities():
    (record,) = evaluate_command_line("imbalance=none", make_ticket_dataset())
    inflated = record.predictions.probabilities * [1, 1, 6]
    inflated /= inflated.sum(axis=2, keepdims=True)
    changed = replace(record, predictions=record.predictions.with_arrays(probabilities=inflated))
    assert compute_reliability_table(changed).is_miscalibrated.tolist() == [False, False, True]


def test_costs_select_cost_metric_and_reduce_it():
    assert plan_command_line("costs=costs.csv")[0].metric == "cost"
    assert (
        plan_command_line("costs=costs.csv metric=balanced_accuracy")[0].metric
        == "balanced_accuracy"
    )
    (baseline,), (with_costs,) = (
        evaluate_command_line("seed=0", make_ticket_dataset()),
        evaluate_command_line("costs=costs.csv", make_ticket_dataset()),
    )
    matrix, y_true = np.array([[0, 1, 1], [1, 0, 1], [40, 40, 0]]), baseline.predictions.truth
    before, after = (
        matrix[y_true, record.predictions.predicted[0]].mean() for record in (baseline, with_costs)
    )
    assert with_costs.metrics["cost"] == pytest.approx(after)
    assert after < 0.7 * before


def test_global_threshold_uses_inverse_frequency_costs():
    baseline, thresholded = evaluate_command_line(
        "learner=svm_rbf imbalance=none,threshold imbalance.scope=global", make_ticket_dataset()
    )
    assert thresholded.metrics["fit_cpu_s"] == baseline.metrics["fit_cpu_s"]
    assert thresholded.metrics["balanced_accuracy"] > baseline.metrics["balanced_accuracy"] + 0.05
    miss_costs = build_policy(thresholded).costs.max(axis=1)
    assert miss_costs * thresholded.data.counts == pytest.approx(miss_costs[0] * 600, rel=0.1)


@pytest.mark.parametrize("cv", ["cv.repeats=2", "cv=holdout"])
def test_reapply_decision_settings_matches_fresh_run(cv):
    (baseline,) = evaluate_command_line(f"{cv} imbalance=smote", make_ticket_dataset())
    (expected,) = evaluate_command_line(
        f"{cv} imbalance=smote costs=review.csv max_review=0.2", make_ticket_dataset()
    )
    reapplied = reapply_decision_settings(baseline, Path("review.csv"), 0.2)
    assert reapplied.predictions == expected.predictions and reapplied.recall == expected.recall
    for name in ("cost", "review_share", "balanced_accuracy"):
        assert reapplied.metrics[name] == expected.metrics[name]
        assert [fold.metrics[name] for fold in reapplied.folds] == [
            fold.metrics[name] for fold in expected.folds
        ]
    assert 0.19 < expected.metrics["review_share"] <= 0.2
    assert reapply_decision_settings(expected, max_review=0).metrics["review_share"] == 0


def test_review_curve_matches_cost_at_each_fraction():
    (record,) = evaluate_command_line("costs=review.csv", make_ticket_dataset())
    curve = compute_review_curve(record)
    for percent in (0, 10, 30):
        rescored = reapply_decision_settings(record, max_review=percent / 100)
        assert curve.mean_cost[percent] == pytest.approx(rescored.metrics["cost"], abs=0.005)
    assert curve.error_rate[0] == pytest.approx(1 - record.metrics["accuracy"])
    assert curve.mean_cost[-1] == pytest.approx(0.3)


def test_tuning_minimizes_cost():
    """Only depth 2 separates `fraud`, which lowers the cost and leaves the accuracy unchanged."""
    line = "learner=tree strategy=native tune=grid cv.folds=2 +learner.grid.max_depth=[1,2]"
    y = np.repeat([0, 1, 2], [300, 280, 20])
    X = np.c_[y == 0, (y == 2) | (np.arange(600) % 6 == 0), np.zeros((600, 2))].astype(float)
    dataset = replace(make_ticket_dataset(), X=X, y=y)
    for overrides, depth in (("metric=accuracy", 1), ("costs=costs.csv", 2)):
        (record,) = evaluate_command_line(f"{line} {overrides}", dataset)
        assert [fold.tuned["max_depth"] for fold in record.folds] == [depth, depth]


def test_custom_metric_is_recorded_and_its_error_fails_cell(monkeypatch):
    Path("custom_metrics.py").write_text(
        "def fraud_recall(y, predicted):\n    return (predicted[y == 'fraud'] == 'fraud').mean()\n"
        "def broken(y, predicted):\n    return {}['key']\n"
    )
    monkeypatch.setattr(sys, "path", [*sys.path])
    (record,) = evaluate_command_line(
        "metric=custom_metrics.fraud_recall imbalance=smote tune=grid cv.folds=2",
        make_ticket_dataset(),
    )
    recall = recall_score(record.predictions.truth, record.predictions.predicted[0], average=None)
    assert record.metrics["custom_metrics.fraud_recall"] == pytest.approx(recall[2])
    (record,) = evaluate_command_line("metric=custom_metrics.broken", make_ticket_dataset())
    assert record.status == "failed" and "custom_metrics.py, line 4, in broken" in record.message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dataset=iris costs=costs.csv", "costs.csv names 'billing', 'fraud', 'login', which"),
        ("costs=absent.csv", "absent.csv does not exist"),
        ("metric=cost", "needs costs=FILE"),
        ("max_review=10", "max_review must be a fraction"),
    ],
)
def test_invalid_decision_settings_raise_before_fitting(line, message):
    with pytest.raises(UserError, match=message):
        evaluate_command_line(line)
