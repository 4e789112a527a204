"""Calibrating log-scores, averaging ensemble members, and deciding from probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..operation import Array, Operation, require, require_ndim, require_shape

N_CALIBRATION_FEATURES = 3


def compute_calibration_features(log_scores: Array, axis: int = -1) -> tuple[Array, Array, Array]:
    """Compute three increasing transforms of `log_scores`, which a calibrator combines linearly.

    The combination can be non-linear in the log-scores, which the vote fractions of a forest and
    the extreme odds of naive Bayes require.

    Parameters
    ----------
    log_scores : ndarray
        Uncalibrated class scores on the log scale.
    axis : int
        The class axis.

    Returns
    -------
    tuple of three ndarrays with the shape of `log_scores`
        log(p), -log(1 - log(p)) and p, where p is the softmax of `log_scores`.
    """
    shifted = np.maximum(log_scores - log_scores.max(axis, keepdims=True), -1e4)
    exponentials = np.exp(shifted)
    total = exponentials.sum(axis, keepdims=True)
    log_probabilities = shifted - np.log(total)
    return log_probabilities, -np.log1p(-log_probabilities), exponentials / total


@dataclass(frozen=True, eq=False)
class Calibrator(Operation, kind="calibrator"):
    """A softmax over a linear combination of the results of `compute_calibration_features`.

    Attributes
    ----------
    slopes : ndarray of shape (3,)
        The coefficient of each feature, common to all classes.
    offsets : ndarray of shape (n_classes,)
        The intercept of each class.
    """

    slopes: Array
    offsets: Array

    def check(self) -> None:
        require_shape("Calibrator.slopes", self.slopes, (N_CALIBRATION_FEATURES,))
        require_ndim("Calibrator.offsets", self.offsets, 1)

    def predict_proba(self, log_scores: Array) -> Array:
        """Convert log-scores of shape (n_rows, n_classes) to probabilities of the same shape.

        A log-score of -inf, which marks a class that was absent from training, gives 0.
        """
        logs, damped_logs, softmax = compute_calibration_features(log_scores)
        log_slope, damped_slope, linear_slope = self.slopes.tolist()
        logits = (
            log_slope * logs + damped_slope * damped_logs + linear_slope * softmax + self.offsets
        )
        logits[log_scores == -np.inf] = -np.inf
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return exponentials / exponentials.sum(axis=1, keepdims=True)


def reweight_probabilities(probabilities: Array, prior_weights: Array) -> Array:
    """Adjust (n_rows, n_classes) probabilities to class priors multiplied by `prior_weights`."""
    weighted = probabilities * prior_weights
    return weighted / weighted.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class WeightedEnsemble(Operation, kind="blend"):
    """A weighted mean of the members' probabilities, computed under reweighted class priors.

    Attributes
    ----------
    weights : ndarray of shape (n_members,)
    prior_weights : ndarray of shape (n_classes,)
        Multiplies the class priors before averaging. The mean is converted back afterwards.
    """

    weights: Array
    prior_weights: Array

    def check(self) -> None:
        require_ndim("WeightedEnsemble.weights", self.weights, 1)
        require_ndim("WeightedEnsemble.prior_weights", self.prior_weights, 1)
        require((self.prior_weights > 0).all(), "WeightedEnsemble.prior_weights must be positive")

    def predict_proba(self, member_probabilities: Sequence[Array]) -> Array:
        """Average the members' calibrated probabilities, each of shape (n_rows, n_classes)."""
        terms = [
            weight * reweight_probabilities(probabilities, self.prior_weights)
            for weight, probabilities in zip(self.weights, member_probabilities, strict=True)
        ]
        return reweight_probabilities(sum(terms[1:], terms[0]), 1 / self.prior_weights)


def combine_members(
    member_outputs: Sequence[tuple[Array, Array]], ensemble: WeightedEnsemble | None
) -> tuple[Array | None, Array]:
    """Combine the outputs of a model's members into the inputs of `DecisionPolicy.decide`.

    Parameters
    ----------
    member_outputs : sequence of (ndarray of shape (n_rows,), ndarray of shape (n_rows, n_classes))
        For each member, its decoder's class indices and its calibrated probabilities.
    ensemble : WeightedEnsemble or None
        None for a model with a single member.

    Returns
    -------
    decoded : ndarray of shape (n_rows,) or None
        The class indices of a single member. An ensemble has no decoder.
    probabilities : ndarray of shape (n_rows, n_classes)
    """
    if ensemble is None:
        return member_outputs[0]
    return None, ensemble.predict_proba([probabilities for _, probabilities in member_outputs])


@dataclass(frozen=True, eq=False)
class DecisionPolicy(Operation, kind="policy"):
    """Predicts the class of lowest expected cost, and selects rows for human review.

    Attributes
    ----------
    costs : ndarray of shape (n_classes, n_classes) or None
        `costs[true, predicted]`. With None, every error costs 1 and the decoder's class is kept.
    review_costs : ndarray of shape (n_classes,) or None
        The cost of a review, by true class. With None, a review is free.
    min_review_saving : float or None
        A row is reviewed if the expected saving exceeds this. With None, no row is.
    """

    costs: Array | None = None
    review_costs: Array | None = None
    min_review_saving: float | None = None

    def check(self) -> None:
        if self.costs is None:
            require(self.review_costs is None, "DecisionPolicy.review_costs requires costs")
        else:
            require_shape("DecisionPolicy.costs", self.costs, (len(self.costs),) * 2)
            require_shape("DecisionPolicy.review_costs", self.review_costs, (len(self.costs),))

    @property
    def allows_review(self) -> bool:
        return self.min_review_saving is not None

    def decide(self, probabilities: Array, decoded: Array | None = None) -> tuple[Array, Array]:
        """Return each row's class index and whether to review it. See `predict_with_savings`."""
        predicted, savings = self.predict_with_savings(probabilities, decoded)
        threshold = np.inf if self.min_review_saving is None else self.min_review_saving
        return predicted, savings > threshold

    def predict_with_savings(
        self, probabilities: Array, decoded: Array | None = None
    ) -> tuple[Array, Array]:
        """Predict each row's class, and the cost that a review is expected to save.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
        decoded : ndarray of shape (n_rows,), optional
            The decoder's class indices, which are the prediction if `costs` is None. The default
            is the most probable class.

        Returns
        -------
        predicted, savings : ndarrays of shape (n_rows,)
        """
        if self.costs is None:
            predicted = probabilities.argmax(axis=1) if decoded is None else decoded
            return predicted, 1 - probabilities[np.arange(len(predicted)), predicted]
        expected_costs = probabilities @ self.costs
        savings = expected_costs.min(axis=1)
        if self.review_costs is not None:
            savings -= probabilities @ self.review_costs
        return expected_costs.argmin(axis=1), savings
