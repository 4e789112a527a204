from dataclasses import replace
from pathlib import Path

import pytest

from bench.analysis.diff import Change, diff_studies
from bench.results.metrics.registry import METRICS
from bench.results.study import Study
from tests.support import evaluate_command_line

METRIC = METRICS["balanced_accuracy"]
WINE = "dataset=wine cv.folds=2"
WINE_LDA = f"{WINE} learner=lda"


def test_diff_pairs_by_swept_keys_and_reports_common_changes():
    before = evaluate_command_line(f"{WINE_LDA} strategy=ovo,ovr,ecoc")
    diff = diff_studies(before, evaluate_command_line(f"{WINE_LDA} strategy=native,ovr,ovo seed=1"))
    names = [(pair.before.spec.strategy.name, pair.after.spec.strategy.name) for pair in diff.pairs]
    assert names == [("ovo", "ovo"), ("ovr", "ovr")]
    unpaired = [record.spec.strategy.name for record in (*diff.removed, *diff.added)]
    assert unpaired == ["ecoc", "native"]
    assert diff.common_changes == [Change("seed", "0", "1")]


def test_diff_pairs_swept_value_with_equal_default():
    after = evaluate_command_line(f"{WINE} learner.estimator.C=0.01,1")
    diff = diff_studies(evaluate_command_line(WINE), after)
    (pair,) = diff.pairs
    assert pair.is_same(METRIC) and not pair.changes
    assert [record.spec.learner.estimator["C"] for record in diff.added] == [0.01]


def test_diff_detects_changed_predictions_at_equal_score():
    (before,) = evaluate_command_line(WINE_LDA)
    predicted = before.predictions.predicted.copy()
    predicted[0, :2] = 2 - predicted[0, :2]
    after = replace(before, predictions=before.predictions.with_arrays(predicted=predicted))
    (pair,) = diff_studies([before], [after]).pairs
    assert not pair.is_same(METRIC)
    assert pair.changed_fraction == pytest.approx(2 / 178)


def test_diff_command_prints_cells_and_changes(bench):
    before = evaluate_command_line(f"{WINE_LDA} strategy=ovo,ovr")
    after = evaluate_command_line(f"{WINE} learner=naive_bayes strategy=ovo,ecoc")
    versions = after[0].made.versions | {"numpy": "9.9"}
    for record in before:
        Study("a", Path("old")).save_record(record)
    for record in after:
        Study("b").save_record(record.with_provenance(versions=versions))
    result = bench("diff", "old/results/a", "b", "--metric", "log_loss")
    difference = after[0].metrics["log_loss"] - before[0].metrics["log_loss"]
    assert result.returncode == 0 and f"{difference:+.4f}" in result.stdout
    assert "learner lda -> naive_bayes; numpy" in result.stdout
    assert "Only in A: wine ovr lda none.\nOnly in B: wine ecoc naive_bayes none." in result.stdout
    assert "2 with the same results, 0 changed" in bench("diff", "b", "b").stdout
    assert bench("diff", "a", "b").returncode == 2
