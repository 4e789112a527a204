import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from bench.models.decision import calibrate_and_decide
from bench.results.metrics.registry import compute_scores
from bench.runtime.decoding.policy import Calibrator
from bench.spec.decision import CostMatrix, DecisionSpec
from bench.utils.errors import UserError
from tests.models.decision.synthetic_scores import (
    PROTOCOLS,
    compute_posterior,
    make_folds,
    make_scores,
)

SIZES = [2400, 500, 100]
MATRIX = ((0, 1, 1), (2, 0, 1), (50, 30, 0))
CLASSES = ("c0", "c1", "c2")


def make_decisions(decision, protocol="stratified", balanced=False):
    y, log_scores = make_scores(SIZES, separation=1.5)
    log_scores = np.log(compute_posterior(log_scores, SIZES))
    return calibrate_and_decide(
        log_scores, log_scores.argmax(axis=1), make_folds(y, protocol), decision, balanced
    ), log_scores


def test_decisions_keep_decoder_predictions_without_costs():
    y, log_scores = make_scores(SIZES)
    for decision in (DecisionSpec(), DecisionSpec(max_review=0.2)):
        decisions = calibrate_and_decide(
            log_scores, log_scores.argmin(axis=1), make_folds(y), decision
        )
        assert (decisions.predicted == log_scores.argmin(axis=1)).all()


def test_decisions_approach_bayes_optimal_cost():
    decisions, log_scores = make_decisions(DecisionSpec(CostMatrix("c.csv", CLASSES, MATRIX)))
    y, matrix = decisions.folds.y_true, np.array(MATRIX)
    optimal_cost = matrix[y, (np.exp(log_scores) @ matrix).argmin(axis=1)].mean()
    assert compute_scores(decisions.scored_predictions)["cost"] == pytest.approx(
        optimal_cost, rel=0.07
    )
    assert optimal_cost < matrix[y, log_scores.argmax(axis=1)].mean() / 2
    assert not decisions.policy.allows_review


def test_balanced_decisions_approach_optimal_balanced_accuracy():
    decisions, log_scores = make_decisions(DecisionSpec(), balanced=True)
    y = decisions.folds.y_true
    optimal = balanced_accuracy_score(y, (log_scores - np.log(SIZES)).argmax(axis=1))
    assert balanced_accuracy_score(y, decisions.predicted) == pytest.approx(optimal, abs=0.015)


def test_balanced_costs_count_class_unseen_in_forward_training():
    y, log_scores = make_scores([900, 900, 100])
    order = np.argsort(y == 2, kind="stable")
    y, log_scores = y[order], log_scores[order] + [0, 0, -np.inf]
    decisions = calibrate_and_decide(
        log_scores, log_scores.argmax(axis=1), make_folds(y, "forward"), DecisionSpec(), True
    )
    miss_costs, class_counts = (
        decisions.policy.costs.max(axis=1),
        np.bincount(y[decisions.folds.tested_indices]),
    )
    assert miss_costs[2] / miss_costs[0] == pytest.approx(
        class_counts[0] / class_counts[2], rel=0.25
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("costs", [None, CostMatrix("c.csv", CLASSES, MATRIX, (0.1, 0.1, 0.1))])
def test_review_fraction_holds_on_tested_and_new_rows(costs, protocol):
    decisions, _ = make_decisions(DecisionSpec(costs, 0.1), protocol)
    assert 0.098 < compute_scores(decisions.scored_predictions)["review_share"] <= 0.1
    new_scores = np.log(
        compute_posterior(make_scores(np.multiply(SIZES, 5), 1, separation=1.5)[1], SIZES)
    )
    calibrator = Calibrator(
        *(np.array(getattr(decisions.calibration, key)) for key in ("slopes", "offsets"))
    )
    _, review = decisions.policy.decide(calibrator.predict_proba(new_scores))
    assert review.mean() == pytest.approx(0.1, abs=0.025)


def test_review_selects_least_confident_rows_without_costs():
    decisions, _ = make_decisions(DecisionSpec(max_review=0.1))
    confidence = decisions.probabilities[np.arange(sum(SIZES)), decisions.predicted]
    assert confidence[decisions.review].max() <= confidence[~decisions.review].min()


@pytest.mark.parametrize("max_review", [None, 0.9])
def test_review_selects_only_rows_where_it_is_cheaper(max_review):
    decisions, _ = make_decisions(
        DecisionSpec(CostMatrix("c.csv", CLASSES, MATRIX, (0.7, 0.7, 2)), max_review)
    )
    probabilities = decisions.probabilities.astype(float)
    is_cheaper = probabilities @ (0.7, 0.7, 2) < (probabilities @ MATRIX).min(axis=1)
    assert 0.02 < is_cheaper.mean() < 0.9
    assert (decisions.review == is_cheaper).all()


def test_review_fraction_is_not_exceeded_with_ties():
    y, log_scores = make_scores(SIZES)
    votes = np.log(np.eye(3)[log_scores.argmax(axis=1)] + 1e-6)
    decisions = calibrate_and_decide(
        votes, votes.argmax(axis=1), make_folds(y), DecisionSpec(max_review=0.1)
    )
    assert 0 < decisions.review.mean() <= 0.1


@pytest.mark.parametrize("max_review", [10, -0.1, "10%", True, float("nan")])
def test_decision_spec_rejects_invalid_max_review(max_review):
    with pytest.raises(UserError, match="max_review must be a fraction"):
        DecisionSpec(max_review=max_review)
