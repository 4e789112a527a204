"""Cost-sensitive decisions from out-of-fold probabilities: the class, and whether to review.

References
----------
Elkan (2001). The foundations of cost-sensitive learning. IJCAI.
"""

from dataclasses import dataclass, replace

import numpy as np

from bench.models.decision.calibration import calibrate_out_of_fold
from bench.models.decision.cross_fitting import CrossFitStage, FoldAssignment
from bench.results.metrics.base import LabeledPredictions
from bench.results.record import Calibration
from bench.runtime.decoding.policy import DecisionPolicy
from bench.runtime.operation import Array
from bench.spec.decision import DecisionSpec

_MIN_GAIN = 2.0  # of the log-likelihood: about a likelihood-ratio test of one parameter at 5%


@dataclass(frozen=True, eq=False)
class OutOfFoldDecisions:
    """The decisions of one repeat. Rows that were not tested hold -1, NaN or False.

    Attributes
    ----------
    folds : FoldAssignment
    decision : DecisionSpec
    probabilities : ndarray of shape (n_rows, n_classes)
    predicted : ndarray of shape (n_rows,)
        Class indices.
    savings : ndarray of shape (n_rows,)
        The expected reduction in cost from reviewing each row.
    review : ndarray of shape (n_rows,)
        Whether each row is sent to review.
    policy : DecisionPolicy
        For new rows.
    calibration : Calibration
        For the record: `balance`, and the parameters of the calibrator or the ensemble.
    """

    folds: FoldAssignment
    decision: DecisionSpec
    probabilities: Array
    predicted: Array
    savings: Array
    review: Array
    policy: DecisionPolicy
    calibration: Calibration

    @property
    def scored_predictions(self) -> LabeledPredictions:
        """The predictions for the tested rows, as metrics take them."""
        arrays = self.folds.y_true, self.predicted, self.probabilities, self.review
        predictions = LabeledPredictions(self.folds.classes, *arrays, self.decision)
        return predictions.take(self.folds.tested_indices)

    def with_calibration(self, **arrays: Array) -> OutOfFoldDecisions:
        """Return a copy with `arrays` added to `calibration` as lists."""
        values = {name: array.tolist() for name, array in arrays.items()}
        return replace(self, calibration=replace(self.calibration, **values))


def calibrate_and_decide(
    log_scores: Array,
    decoder_predictions: Array,
    folds: FoldAssignment,
    decision: DecisionSpec,
    balanced: bool = False,
) -> OutOfFoldDecisions:
    """Calibrate a cell's out-of-fold scores, and make decisions from the probabilities.

    Parameters
    ----------
    log_scores : ndarray of shape (n_rows, n_classes)
        -inf for a class that the row's model was not trained on.
    decoder_predictions : ndarray of shape (n_rows,)
        The decoder's class indices. They are kept unless there are costs, or `balanced` is true.
    folds : FoldAssignment
    decision : DecisionSpec
    balanced : bool
        Move the thresholds to weight all classes equally. `decision.costs` takes precedence.
    """
    probabilities, calibrator = calibrate_out_of_fold(log_scores, folds)
    decisions = decide_out_of_fold(
        probabilities, decoder_predictions, folds, decision, 1.0 if balanced else None
    )
    return decisions.with_calibration(**vars(calibrator))


def decide_out_of_fold(
    probabilities: Array,
    decoder_predictions: Array | None,
    folds: FoldAssignment,
    decision: DecisionSpec,
    balance: float | None,
) -> OutOfFoldDecisions:
    """Predict the class with the lowest expected cost, and select the rows to review.

    Parameters
    ----------
    probabilities : ndarray of shape (n_rows, n_classes)
    decoder_predictions : ndarray of shape (n_rows,), or None
        The predictions to keep if no costs apply. None selects the most probable class.
    folds : FoldAssignment
    decision : DecisionSpec
    balance : float or None
        Without `decision.costs`, misclassifying a row costs `class_count ** -balance`. It is
        ignored if the probabilities are no better than the class frequencies: all classes then
        have the same expected cost, and estimation error alone would select one for every row.
    """
    fixed_policy = (
        DecisionPolicy(*decision.costs.to_arrays(folds.classes))
        if decision.costs
        else DecisionPolicy()
    )
    if (
        balance
        and not decision.costs
        and _compute_likelihood_gain(probabilities, folds) < _MIN_GAIN
    ):
        balance = None

    def build_stage_policy(stage: CrossFitStage) -> DecisionPolicy:
        if decision.costs or not balance:
            return fixed_policy
        miss_costs = _estimate_class_counts(probabilities, folds, stage).clip(1) ** -balance
        return DecisionPolicy(
            miss_costs[:, None] / miss_costs.mean() * (1 - np.eye(len(miss_costs)))
        )

    predicted = np.full(len(folds.fold_indices), -1)
    savings = np.full(len(folds.fold_indices), np.nan)
    for stage in folds.stages:
        policy = build_stage_policy(stage)
        for rows in folds.split_batches(stage.test_indices):
            defaults = None if decoder_predictions is None else decoder_predictions[rows]
            predicted[rows], savings[rows] = policy.predict_with_savings(
                probabilities[rows].astype(float), defaults
            )
    min_saving = _compute_review_threshold(savings[folds.tested_indices], decision.review_limit)
    review = savings > (np.inf if min_saving is None else min_saving)
    policy = replace(build_stage_policy(folds.final_stage), min_review_saving=min_saving)
    calibration = Calibration(balance)
    return OutOfFoldDecisions(
        folds, decision, probabilities, predicted, savings, review, policy, calibration
    )


def _compute_likelihood_gain(probabilities: Array, folds: FoldAssignment) -> float:
    """Compute the held-out log-likelihood ratio of `probabilities` to each stage's priors."""
    gain = 0.0
    for stage in folds.stages:
        y_true = folds.y_true[stage.test_indices]
        ratios = probabilities[stage.test_indices, y_true] / stage.priors[y_true]
        gain += np.log(ratios[ratios > 0]).sum()  # 0 for a class that training lacked
    return gain


def _estimate_class_counts(
    probabilities: Array, folds: FoldAssignment, stage: CrossFitStage
) -> Array:
    """Estimate the class counts that the model and calibrator of `stage` expect."""
    rows = stage.fit_indices if len(stage.fit_indices) else stage.test_indices
    y_true, counts = folds.y_true[rows], probabilities[rows].sum(axis=0, dtype=float)
    if len(stage.fit_indices) and folds.splitter.time is None:
        # These rows were calibrated to other folds' priors. Without this correction, a class
        # that is rare in the test rows of `stage` would be preferred there.
        others = [other for other in folds.stages if other is not stage]
        row_counts = [len(other.test_indices) for other in others]
        counts *= stage.priors / np.average([other.priors for other in others], 0, row_counts)
    # Rows of a class that their model had not seen have probability 0.
    return counts + np.bincount(y_true[probabilities[rows, y_true] == 0], minlength=len(counts))


def _compute_review_threshold(savings: Array, max_fraction: float) -> float | None:
    """Compute the saving above which at most `max_fraction` of new rows lie, or None for none.

    An exchangeable new row exceeds the k-th largest of n values with probability <= k / (n + 1).
    """
    rank = int(max_fraction * (len(savings) + 1))
    if not rank:
        return None
    return 0.0 if rank > len(savings) else max(0.0, float(np.partition(savings, -rank)[-rank]))
