"""Calibration and thresholds where the held-out scores are nearly uninformative."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

from bench.data.dataset import Dataset, Feature
from bench.models.decision import build_calibrator, build_policy
from bench.models.pipeline import build_classifier, decide_over_classes, fit_model
from bench.models.preprocessing import encode_dataset
from bench.multiclass import CodeClassifier
from tests.support import evaluate_command_line

THRESHOLD = "dataset=glass strategy=native imbalance=threshold imbalance.scope=global"


def make_dataset(X, y):
    features = tuple(Feature(f"x{index}") for index in range(X.shape[1]))
    return Dataset("generated", X, y, tuple("abcde"[: y.max() + 1]), features)


def make_disjoint_keywords():
    """Each class has two training rows that share no keyword, so held-out scores are useless."""
    X, y = np.eye(6), np.arange(6) // 2
    return X + np.random.default_rng(0).normal(scale=0.01, size=X.shape), y


def test_calibrator_keeps_model_ranking_on_six_rows():
    X, y = make_disjoint_keywords()
    dataset = make_dataset(X, y)
    (record,) = evaluate_command_line(f"{THRESHOLD} learner=logistic", dataset)
    model = fit_model(record.spec, build_classifier(record.spec), dataset)
    decision = decide_over_classes(
        model.classifier, encode_dataset(model.encoder, dataset), dataset.classes
    )
    probabilities = build_calibrator(record).predict_proba(decision.clipped_log_scores)
    assert record.metrics["accuracy"] < 0.34
    assert list(probabilities.argmax(axis=1)) == list(y)
    assert list(build_policy(record).decide(probabilities, decision.predicted_indices)[0]) == list(
        y
    )


@pytest.mark.parametrize("code", ["ovo", "ovr", "native"])
def test_platt_scaling_keeps_model_ranking_on_six_rows(code):
    X, y = make_disjoint_keywords()
    model = CodeClassifier(LinearSVC(), code=code, calibrate=True, random_state=0).fit(X, y)
    assert list(model.predict_proba(X).argmax(axis=1)) == list(y)


def test_threshold_scores_chance_on_noise_with_rare_classes():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(5), [200, 100, 9, 6, 4]))
    dataset = make_dataset(rng.normal(size=(len(y), 10)), y)
    for record in evaluate_command_line(f"{THRESHOLD} learner=boosting_shared,svm_rbf", dataset):
        predicted = record.predictions.predicted[0]
        assert balanced_accuracy_score(y, predicted) == pytest.approx(0.2, abs=0.02)
        assert any("No threshold was moved" in note for note in record.notes)
