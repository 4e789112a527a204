"""Decision rules applied to a fitted model, and the inner folds of a fit."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from bench.multiclass import CodeClassifier, Rule
from bench.multiclass.rule import FitState
from bench.runtime.scorers.base import LinearScorer
from tests.support import load_bundled_split, make_class_blobs


@pytest.mark.parametrize("decoder", ["auto", "dag", "hamming", "coupling"])
@pytest.mark.parametrize("imbalance", ["none", "threshold"])
def test_rule_matches_refit_and_leaves_model_unchanged(decoder, imbalance):
    X, y = make_class_blobs([15, 60, 30, 40])
    shared = CodeClassifier(LogisticRegression()).fit(X, y)
    refitted = CodeClassifier(LogisticRegression(), decoder=decoder, imbalance=imbalance)
    pickled_before, decision = pickle.dumps(shared), shared.decide(X, refitted.rule)
    assert refitted.get_fit_signature() == shared.get_fit_signature()
    assert (decision.winners == refitted.fit(X, y).predict(X)).all()
    assert (decision.winners == shared.predict(X, refitted.rule)).all()
    assert pickle.dumps(shared) == pickled_before


def test_fit_signature_differs_for_params_that_change_the_fit():
    param_sets = [{}, {"decoder": "sum"}, {"imbalance": "smote"}]
    param_sets.append({"imbalance": "smote", "scope": "global"})
    assert (
        len({str(CodeClassifier(SVC(), **params).get_fit_signature()) for params in param_sets})
        == 4
    )


def test_decide_on_large_batch_matches_small_batches():
    X, y = make_class_blobs([40] * 12)
    model = CodeClassifier(RidgeClassifier(), decoder="hamming").fit(X, y)
    X = np.vstack([X, X + 1, X - 1])
    decisions = [model.decide(X[start : start + 60]) for start in range(0, len(X), 60)]
    for batch_values, chunk_values in zip(
        model.decide(X), zip(*decisions, strict=True), strict=True
    ):
        assert_allclose(batch_values, np.concatenate(chunk_values), atol=1e-12)


@pytest.mark.parametrize("code", ["ovo", "ecoc_tree", "nested"])
def test_log_scores_of_consistent_log_odds_equal_true_log_probabilities(code):
    matrix = CodeClassifier(LogisticRegression(), code=code).fit(*make_class_blobs([5] * 6)).code_
    probabilities = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    log_odds = np.log(probabilities @ (matrix > 0) / (probabilities @ (matrix < 0)))
    decoding = FitState(code, matrix, np.arange(6), np.ones(6), True).get_decoding(Rule())
    log_scores = decoding.predict_log_scores(
        LinearScorer(log_odds, np.zeros(matrix.shape[1])), np.eye(20)
    )
    assert_allclose(log_scores, np.log(probabilities), atol=1e-9)


def test_temperature_scaled_svm_log_scores_match_platt_log_loss():
    X, y, X_test, y_test = load_bundled_split("vehicle")
    model = CodeClassifier(SVC(C=10), random_state=0)
    log_scores = model.fit(X, y).decide(X_test).evidence
    plain_log_scores = model.set_params(engine="plain").fit(X, y).decide(X_test).evidence
    assert_allclose(log_scores, plain_log_scores, atol=0.05)
    min_loss = min(
        log_loss(y_test, softmax(scale * log_scores, axis=1)) for scale in np.geomspace(0.5, 4, 9)
    )
    platt_probabilities = model.set_params(calibrate=True).fit(X, y).predict_proba(X_test)
    assert min_loss < log_loss(y_test, platt_probabilities) + 0.02


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"tie_order": np.array([0, 0, 1])},
        {"matrix": np.ones((2, 3))},
        {"matrix": 2 * np.eye(3) - 1},
        {"decoder": "eval"},
        {"shift": np.zeros(2)},
    ],
    ids=str,
)
def test_decoding_check_rejects_invalid_fields(invalid_fields):
    decoding = CodeClassifier(RidgeClassifier()).fit(*make_class_blobs([5, 5, 5])).get_decoding()
    decoding.check()
    with pytest.raises(ValueError):
        replace(decoding, **invalid_fields).check()


def test_calibration_folds_keep_groups_together():
    """The class is random per group, so only leakage could make the model confident."""
    rng = np.random.default_rng(0)
    groups = np.arange(90).repeat(4)
    X, y = rng.normal(size=(90, 6))[groups] + rng.normal(0, 0.01, (360, 6)), groups % 3
    model = CodeClassifier(SVC(C=10), code="ovr", calibrate=True, random_state=0)
    assert model.fit(X, y).predict_proba(X).max(axis=1).mean() > 0.85
    assert model.fit(X, y, groups=groups).predict_proba(X).max(axis=1).mean() < 0.55


class TimeRecordingRidge(RidgeClassifier):
    """Records how much later the scored rows are than the training rows; feature 0 is the time."""

    time_differences: list[float] = []  # noqa: RUF012

    def fit(self, X, y):
        self.max_time_ = X[:, 0].max()
        return super().fit(X, y)

    def decision_function(self, X):
        self.time_differences.append(X[:, 0].min() - self.max_time_)
        return super().decision_function(X)


@pytest.mark.parametrize("params", [{"calibrate": True}, {"code": "ecoc_one"}], ids=str)
def test_inner_folds_test_only_later_rows(params):
    time = np.random.default_rng(0).permutation(90)
    TimeRecordingRidge.time_differences.clear()
    CodeClassifier(TimeRecordingRidge(), **params).fit(time[:, None], time % 3, time=time)
    assert min(TimeRecordingRidge.time_differences) > 0


@pytest.mark.parametrize("params", [{"calibrate": True}, {"code": "ecoc_one"}], ids=str)
@pytest.mark.parametrize("keyword", ["groups", "time"])
@pytest.mark.parametrize("label_factor", [0, 1], ids=["constant", "per_class"])
def test_fit_learns_class_that_inner_folds_cannot_test(params, keyword, label_factor):
    X, y = make_class_blobs([30, 20, 10], spread=0.5)
    model = CodeClassifier(SVC(), random_state=0, **params)
    assert model.fit(X, y, **{keyword: label_factor * y}).score(X, y) == 1
