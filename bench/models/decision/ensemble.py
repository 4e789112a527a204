"""Fitting a weighted average of finished cells to their out-of-fold probabilities.

The objective is the Brier score after the probabilities are reweighted by class to suit the
metric. For member weights w that sum to 1 it is a quadratic form w'Gw, where G is the Gram matrix
of the members' errors. Members are added greedily, and after each addition all weights are
refitted by non-negative least squares.

References
----------
Breiman (1996). Stacked regressions. Machine Learning 24, 49-64.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from bench.models.decision.cross_fitting import CrossFitStage, FoldAssignment
from bench.models.decision.thresholding import OutOfFoldDecisions, decide_out_of_fold
from bench.results.metrics.base import LabeledPredictions, Metric
from bench.results.metrics.registry import compute_brier_scores
from bench.runtime.decoding.policy import WeightedEnsemble, reweight_probabilities
from bench.runtime.operation import Array
from bench.spec.decision import DecisionSpec

MAX_MEMBERS = 5
_MIN_RELATIVE_GAIN = 0.002  # in Brier score, to justify a member's latency and refit
_RIDGE = 2.0  # in squared errors; spreads the weights when there are few rows
_HALF_WEIGHT_COUNT = 10  # a class of this size gets half weight: its score is mostly noise


def fit_ensemble(
    members: Sequence[Array],
    folds: FoldAssignment,
    metric: Metric,
    decision: DecisionSpec,
    limit_fractions: Array | None = None,
) -> tuple[Array, OutOfFoldDecisions]:
    """Select and weight up to `MAX_MEMBERS` of `members`, and cross-fit the ensemble's decisions.

    Parameters
    ----------
    members : sequence of ndarray of shape (n_rows, n_classes)
        Each candidate's calibrated out-of-fold probabilities, all on the same `folds`.
    folds : FoldAssignment
    metric : Metric
    decision : DecisionSpec
    limit_fractions : ndarray of shape (n_members, n_limits), optional
        Each candidate's cost as a fraction of each limit. The fractions of the selected members sum
        to at most 1, and at least one candidate must satisfy that alone.

    Returns
    -------
    weights : ndarray of shape (n_members,)
        For new data. They sum to 1, and are 0 for candidates that were not selected.
    decisions : OutOfFoldDecisions
    """
    limit_fractions = np.zeros((len(members), 0)) if limit_fractions is None else limit_fractions
    if not (limit_fractions <= 1).all(axis=1).any():
        raise ValueError(
            "Every row of limit_fractions has a value above 1, so no member qualifies."
        )
    probabilities = np.full(members[0].shape, np.nan, np.float32)
    for stage in [*folds.stages, folds.final_stage]:
        prior_weights = _compute_prior_weights(stage.class_counts, folds.classes, metric, decision)
        weights = _select_members(
            _compute_gram_matrix(members, folds, stage, prior_weights), limit_fractions
        )
        selected = np.flatnonzero(weights).tolist()
        ensemble = WeightedEnsemble(weights[selected], prior_weights)
        for rows in folds.split_batches(stage.test_indices):
            probabilities[rows] = ensemble.predict_proba(
                [members[index][rows] for index in selected]
            )
    balances = _list_balance_exponents(metric, decision)
    candidates = [
        decide_out_of_fold(probabilities, None, folds, decision, balance) for balance in balances
    ]
    if len(candidates) > 1:
        candidates.sort(
            key=lambda decisions: -metric.sign * metric.score(decisions.scored_predictions)
        )
    return weights, candidates[0].with_calibration(prior_weights=prior_weights)


def compute_row_losses(
    probabilities: Array, folds: FoldAssignment, metric: Metric, decision: DecisionSpec
) -> Array:
    """Compute each tested row's term of the weighted Brier score that `fit_ensemble` minimizes."""
    class_counts, y_true = folds.final_stage.class_counts, folds.y_true[folds.tested_indices]
    prior_weights = _compute_prior_weights(class_counts, folds.classes, metric, decision)
    reweighted = reweight_probabilities(
        probabilities[folds.tested_indices], prior_weights.astype(np.float32)
    )
    weights = _compute_loss_weights(prior_weights, class_counts)[y_true]
    brier_scores = compute_brier_scores(
        LabeledPredictions(folds.classes, y_true, y_true, reweighted)
    )
    return brier_scores * weights / weights.mean()


def _list_balance_exponents(metric: Metric, decision: DecisionSpec) -> tuple[float, ...]:
    """List the values of `balance` to try: the optimal one for `metric` if known, or three."""
    if (
        decision.costs
        or metric.class_weighting == "by_row"
        or metric.input_kind in ("probabilities", "decision")
    ):
        return (0.0,)
    return (1.0,) if metric.class_weighting == "by_class" else (0.0, 0.5, 1.0)


def _compute_prior_weights(
    class_counts: Array, classes: Sequence[str], metric: Metric, decision: DecisionSpec
) -> Array:
    """Compute class weights: the range of each row of the costs, or `class_counts ** -balance`."""
    if decision.costs is None:
        return class_counts.clip(1) ** -np.mean(_list_balance_exponents(metric, decision))
    cost_ranges = np.ptp(decision.costs.to_arrays(classes)[0], axis=1)
    return cost_ranges.clip(cost_ranges.max() / 1e4 or 1)


def _compute_loss_weights(prior_weights: Array, class_counts: Array) -> Array:
    return prior_weights * (class_counts + 0.5) / (class_counts + _HALF_WEIGHT_COUNT)


def _compute_gram_matrix(
    members: Sequence[Array], folds: FoldAssignment, stage: CrossFitStage, prior_weights: Array
) -> Array:
    """Compute G, such that w'Gw is the reweighted Brier score summed over `stage.fit_indices`."""
    rows, sample_weight = folds.subsample_rows(stage.fit_indices)
    y_true, prior_weights = folds.y_true[rows], prior_weights.astype(np.float32)
    weights = sample_weight * _compute_loss_weights(prior_weights, stage.class_counts)[y_true]
    weights *= sample_weight.sum() / (weights.sum() or 1)
    errors = np.stack([reweight_probabilities(member[rows], prior_weights) for member in members])
    errors[:, np.arange(len(rows)), y_true] -= 1
    errors *= np.sqrt(weights, dtype=np.float32)[:, None]
    flat_errors = errors.reshape(len(members), len(rows) * len(prior_weights)).astype(float)
    return flat_errors @ flat_errors.T + _RIDGE * np.eye(len(members))


def _select_members(gram: Array, limit_fractions: Array) -> Array:
    """Add the best member within the limits while the loss falls enough, and return the weights."""
    weights, loss = np.zeros(len(gram)), np.inf
    while len(selected := np.flatnonzero(weights)) < MAX_MEMBERS:
        is_eligible = (limit_fractions[selected].sum(axis=0) + limit_fractions <= 1).all(axis=1) & (
            weights == 0
        )
        candidates = [
            _solve_member_weights(gram, np.append(selected, index))
            for index in np.flatnonzero(is_eligible)
        ]
        best = min(candidates, key=lambda w: w @ gram @ w, default=weights)
        if best @ gram @ best > loss * (1 - _MIN_RELATIVE_GAIN):
            break
        weights, loss = best, float(best @ gram @ best)
    return weights


def _solve_member_weights(gram: Array, selected: Array) -> Array:
    """Minimize w'Gw over the `selected` members, by normalizing the minimum of w'Gw/2 - sum(w)."""
    factor = np.linalg.cholesky(gram[np.ix_(selected, selected)])
    target = solve_triangular(factor, np.ones(len(selected)), lower=True, check_finite=False)
    weights = np.zeros(len(gram))
    weights[selected] = nnls(factor.T, target)[0]
    return weights / weights.sum()
