"""End-to-end scores in the cases where leakage or rare classes could bias them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.results.metrics.registry import LabeledPredictions, compute_scores
from bench.utils.config_groups import list_group_options
from tests.data.samples import load_bundled, load_frame
from tests.support import evaluate_command_line, make_class_blobs


def compute_score(overrides, dataset, metric="accuracy"):
    (record,) = evaluate_command_line(overrides, dataset)
    return record.metrics[metric]


def test_treatments_score_at_chance_on_noise():
    X, y = np.random.default_rng(0).normal(size=(400, 10)), np.repeat(range(4), [300, 60, 25, 15])
    records = evaluate_command_line("imbalance=glob(*) strategy=ovr", load_frame(X, y))
    assert len(records) == len(list_group_options("imbalance"))
    assert all(abs(record.metrics["balanced_accuracy"] - 0.25) < 0.09 for record in records)


def test_evaluate_class_absent_from_training_has_zero_recall_and_a_note():
    X, y = make_class_blobs([60, 1, 30], spread=0.3)
    (record,) = evaluate_command_line("strategy=ovr", load_frame(X, y))
    assert record.recall == {"0": 1, "1": 0, "2": 1}
    assert record.metrics["balanced_accuracy"] == pytest.approx(2 / 3)
    # Only one row has the minimum probability. With shifted columns, a whole fold would have it.
    assert record.metrics["log_loss"] < 2 * -np.log(1e-6) / 91
    assert "too small to judge, with their rows: 1 (1)" in record.dataset["notes"][-1]


def test_log_loss_is_finite_in_folds_without_a_class():
    (record,) = evaluate_command_line("strategy=ovo", load_frame(*make_class_blobs([60, 30, 2])))
    assert np.isfinite([fold.metrics["log_loss"] for fold in record.folds]).all()


def test_gmean_is_zero_when_a_class_has_zero_recall():
    y_true, predicted = np.array([[0, 0, 0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 0, 0, 0]])
    assert compute_scores(LabeledPredictions("abc", y_true, predicted))["gmean"] == 0


def test_screening_prevents_row_id_from_inflating_glass_score():
    glass = load_bundled("glass")
    frame = pd.DataFrame(glass.X).assign(Id=np.arange(1, 215), label=glass.y)
    overrides = "learner=tree strategy=native"
    assert compute_score(overrides, load_frame(frame), "balanced_accuracy") < 0.72
    with_row_number = load_frame(frame.rename(columns={"Id": "n"}), keep=["n"])
    assert compute_score(overrides, with_row_number, "balanced_accuracy") > 0.9


def test_groups_hold_out_vowel_speakers():
    vowel, overrides = (
        load_bundled("vowel"),
        "learner=svm_rbf learner.estimator.C=10 strategy=native",
    )
    assert compute_score(overrides, vowel) < 0.75
    assert compute_score(overrides, replace(vowel, groups=None)) > 0.97


def test_groups_prevent_duplicates_from_inflating_wine_score():
    wine = load_bundled("wine_quality_red")
    overrides = "learner=forest learner.estimator.n_estimators=30 strategy=native"
    assert (
        compute_score(overrides, wine)
        < 0.63
        < 0.66
        < compute_score(overrides, replace(wine, groups=None))
    )


@pytest.mark.parametrize("name", ["ecoli", "yeast", "abalone", "soybean"])
def test_treatments_run_on_datasets_with_rare_classes(name):
    overrides = f"dataset={name} dataset.max_rows=150 imbalance=glob(*) strategy=ovr cv=holdout"
    records = evaluate_command_line(f"{overrides} learner=least_squares")
    assert {record.status for record in records} == {"ok"}, [record.message for record in records]
