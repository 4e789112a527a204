from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import log_loss

from bench.models.decision import FoldAssignment
from bench.models.decision.calibration import calibrate_out_of_fold
from bench.models.decision.softmax_regression import SoftmaxRegression
from bench.utils.splitting import Splitter
from tests.models.decision.synthetic_scores import (
    PROTOCOLS,
    compute_posterior,
    make_folds,
    make_scores,
)

SIZES = [4000, 1500, 480, 20]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calibration_restores_frequency_of_rare_class(protocol):
    y, log_scores = make_scores(SIZES)
    folds = make_folds(y, protocol)
    probabilities, calibrator = calibrate_out_of_fold(log_scores, folds)
    assert np.exp(log_scores)[:, 3].mean() > 0.04
    assert probabilities[folds.tested_indices, 3].mean() == pytest.approx(20 / 6000, rel=0.5)
    mean_on_new_rows = calibrator.predict_proba(make_scores(SIZES, 1)[1])[:, 3].mean()
    assert mean_on_new_rows == pytest.approx(np.mean(y[folds.tested_indices] == 3), rel=0.25)


@pytest.mark.parametrize("sharpness", [0.1, 1, 30])
def test_calibration_corrects_underconfidence_and_overconfidence(sharpness):
    y, log_scores = make_scores(SIZES)
    probabilities, _ = calibrate_out_of_fold(sharpness * log_scores, make_folds(y))
    assert log_loss(y, probabilities) < log_loss(y, compute_posterior(log_scores, SIZES)) + 0.005


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calibration_uses_no_label_of_own_fold_or_future(protocol):
    y, log_scores = make_scores([200, 100, 30])
    folds = make_folds(y, protocol)
    before, _ = calibrate_out_of_fold(log_scores, folds)
    for stage in folds.stages:
        hidden_indices = (
            np.arange(stage.test_indices.min(), len(y))
            if "forward" in protocol
            else stage.test_indices
        )
        y_changed = y.copy()
        y_changed[hidden_indices] = (y[hidden_indices] + 1) % 3
        fold_indices = folds.fold_indices.copy()
        if protocol == "holdout":  # its stages are stratified by label, and must not change
            for index, other_stage in enumerate(folds.stages):
                fold_indices[other_stage.test_indices] = index
        other = replace(
            folds, splitter=replace(folds.splitter, y=y_changed), fold_indices=fold_indices
        )
        after, _ = calibrate_out_of_fold(log_scores, other)
        assert after[stage.test_indices] == pytest.approx(before[stage.test_indices], abs=2e-3)


def test_fold_assignment_splits_holdout_by_group():
    y, groups = np.arange(120) % 3, np.arange(120) // 6
    folds = FoldAssignment("abc", Splitter(y, groups), np.where(groups < 10, 0, -1))
    assert sorted(np.concatenate([stage.test_indices for stage in folds.stages])) == list(range(60))
    for stage in folds.stages:
        assert len(stage.fit_indices) and not set(groups[stage.test_indices]) & set(
            groups[stage.fit_indices]
        )


def test_calibration_does_not_invert_anticorrelated_scores():
    y, log_scores = make_scores([300, 100])
    probabilities, _ = calibrate_out_of_fold(-log_scores, make_folds(y))
    assert probabilities[:, 0].mean() == pytest.approx(0.75, abs=0.01)
    assert log_loss(y, probabilities) < log_loss(y, np.tile([0.75, 0.25], (400, 1))) + 0.05
    assert np.corrcoef(probabilities[:, 0], -log_scores[:, 0])[0, 1] > 0.5


@pytest.mark.filterwarnings("error", "ignore::hypothesis.errors.HypothesisWarning")
@given(
    sizes=st.lists(st.sampled_from([1, 2, 3, 25]), min_size=2, max_size=6).filter(
        lambda s: sum(s) > 5
    ),
    sharpness=st.sampled_from([0, 1, 1e6]),
    separation=st.sampled_from([0.1, 20]),
    protocol=st.sampled_from(PROTOCOLS),
)
def test_calibration_returns_distributions_with_tiny_and_unseen_classes(
    sizes, sharpness, separation, protocol
):
    y, log_scores = make_scores(sizes, separation=separation)
    folds, log_scores = make_folds(y, protocol), log_scores * sharpness
    for index in np.unique(folds.fold_indices[folds.tested_indices]):
        unseen_classes = np.setdiff1d(y, y[folds.fold_indices != index])
        log_scores[np.ix_(folds.fold_indices == index, unseen_classes)] = -np.inf
    probabilities, calibrator = calibrate_out_of_fold(log_scores, folds)
    assert probabilities[folds.tested_indices].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not probabilities[log_scores == -np.inf].any()
    assert np.isfinite(calibrator.offsets).all()


def test_calibration_on_subsample_matches_class_frequencies():
    sizes = [90_000, 29_600, 400]
    y, log_scores = make_scores(sizes)
    probabilities, _ = calibrate_out_of_fold(log_scores, make_folds(y))
    assert probabilities.mean(axis=0) == pytest.approx(np.bincount(y) / len(y), rel=0.08)


def test_softmax_regression_matches_scipy():
    rng = np.random.default_rng(0)
    y, log_scores = make_scores([60, 30, 10], separation=1)
    features = np.array([log_scores.T, -log_scores.T + rng.normal(size=(3, 100))])
    weights, strength, center = rng.uniform(1, 2, 100), np.full(5, 0.5), np.array([0, 0, 0, 1, 0])

    def compute_loss(x):
        log_probabilities = log_softmax(np.tensordot(x[3:], features, 1) + x[:3, None], axis=0)
        return strength @ (x - center) ** 2 / 2 - log_probabilities[y, np.arange(100)] @ weights

    expected = minimize(compute_loss, np.ones(5), bounds=[(None, None)] * 3 + [(0, None)] * 2).x
    regression = SoftmaxRegression(
        features, np.zeros((3, 100)), y, weights, np.eye(3), center, strength
    )
    assert regression.fit(np.ones(5)) == pytest.approx(expected, abs=2e-3)
