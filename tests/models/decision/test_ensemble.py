from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score

from bench.models.decision import calibrate_and_decide, fit_ensemble
from bench.results.metrics.registry import METRICS
from bench.runtime.decoding.policy import WeightedEnsemble
from bench.spec.decision import CostMatrix, DecisionSpec
from tests.models.decision.synthetic_scores import PROTOCOLS, make_folds, make_scores

SIZES = [900, 240, 60]
BALANCED = METRICS["balanced_accuracy"]


def make_members(separations, protocol="stratified", seed=0):
    """Make cells with independent errors. One with a separation of 0 is uninformative."""
    y, rng = make_scores(SIZES, seed)[0], np.random.default_rng(seed + 1)
    folds = make_folds(y, protocol)
    log_scores = [
        rng.normal(size=(len(y), 3)) + separation * np.eye(3)[y] for separation in separations
    ]
    return folds, [
        calibrate_and_decide(scores, scores.argmax(axis=1), folds, DecisionSpec(), True)
        for scores in log_scores
    ]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_fit_ensemble_selects_informative_members_and_beats_each(protocol):
    folds, cells = make_members([0, 1.5, 0, 1.5, 1.5, 0], protocol)
    weights, decisions = fit_ensemble(
        [cell.probabilities for cell in cells], folds, BALANCED, DecisionSpec()
    )
    assert np.flatnonzero(weights).tolist() == [1, 3, 4]
    assert weights.sum() == pytest.approx(1)
    assert (
        BALANCED.score(decisions.scored_predictions)
        > max(BALANCED.score(cell.scored_predictions) for cell in cells) + 0.05
    )


def test_fit_ensemble_cross_fitted_score_is_chance_on_noise():
    held_out_scores, training_scores = [], []
    for seed in range(8):
        y, rng = make_scores([120, 50, 30], seed)[0], np.random.default_rng(seed + 100)
        noise = [softmax(rng.normal(size=(200, 3)), axis=1) for _ in range(25)]
        weights, decisions = fit_ensemble(noise, make_folds(y), BALANCED, DecisionSpec())
        probabilities = WeightedEnsemble(
            weights, np.array(decisions.calibration.prior_weights)
        ).predict_proba(noise)
        held_out_scores.append(BALANCED.score(decisions.scored_predictions))
        training_scores.append(
            balanced_accuracy_score(y, decisions.policy.decide(probabilities)[0])
        )
    assert np.mean(held_out_scores) == pytest.approx(1 / 3, abs=0.03)
    assert np.mean(training_scores) > 1 / 3 + 0.06


def test_fit_ensemble_respects_each_limit_in_total():
    folds, cells = make_members([3, 1.6, 1.5, 1.5, 1.5])
    limit_fractions = np.array([[0.1, 1.1], [0.6, 0.1], [0.5, 0.1], [0.3, 0.1], [0.3, 0.95]])
    weights, _ = fit_ensemble(
        [cell.probabilities for cell in cells], folds, BALANCED, DecisionSpec(), limit_fractions
    )
    assert np.count_nonzero(weights) == 2
    assert (limit_fractions[weights > 0].sum(axis=0) <= 1).all()


def test_fit_ensemble_adapts_policy_to_metric():
    folds, cells = make_members([1.2, 1.2])
    costs = DecisionSpec(
        CostMatrix("c.csv", ("c0", "c1", "c2"), ((0, 1, 9), (20, 0, 9), (1, 1, 0)))
    )
    decision_specs = dict.fromkeys(["accuracy", "balanced_accuracy", "f1_macro"], DecisionSpec())
    predictions = {
        name: fit_ensemble([cell.probabilities for cell in cells], folds, METRICS[name], decision)[
            1
        ].scored_predictions
        for name, decision in (decision_specs | {"cost": costs}).items()
    }
    for name in predictions:
        metric = METRICS[name]
        scores = {
            other_name: metric.sign * metric.score(replace(candidate, decision=costs))
            for other_name, candidate in predictions.items()
        }
        assert scores[name] > max(scores.values()) - 0.02
        assert scores[name] > min(scores.values()) + 0.03
