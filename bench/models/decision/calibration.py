"""Cross-fitted calibration of out-of-fold log-scores.

The calibrator is a softmax regression with one offset per class, and one slope for each of the
three features of `compute_calibration_features`. It extends bias-corrected temperature scaling.

References
----------
Alexandari, Kundaje and Shrikumar (2020). Maximum likelihood with bias-corrected calibration is
hard-to-beat at label shift adaptation. ICML.
"""

import numpy as np

from bench.models.decision.cross_fitting import CrossFitStage, FoldAssignment
from bench.models.decision.softmax_regression import SoftmaxRegression
from bench.runtime.decoding.policy import Calibrator, compute_calibration_features
from bench.runtime.operation import Array

_IDENTITY_SLOPES = np.array([1.0, 0.0, 0.0])  # leave log-probabilities unchanged
_DAMPED_SLOPES = np.array([0.0, 1.0, 0.0])  # the initial slopes: never overconfident
_MAX_CLASS_OFFSETS = 100


def calibrate_out_of_fold(log_scores: Array, folds: FoldAssignment) -> tuple[Array, Calibrator]:
    """Calibrate each tested row with a calibrator that was fitted to other rows.

    Parameters
    ----------
    log_scores : ndarray of shape (n_rows, n_classes)
        Out-of-fold scores. -inf for a class that the row's model was not trained on.
    folds : FoldAssignment

    Returns
    -------
    probabilities : ndarray of shape (n_rows, n_classes), float32
        NaN for rows that were not tested.
    calibrator : Calibrator
        Fitted to all tested rows, for new data.
    """
    probabilities = np.full(log_scores.shape, np.nan, np.float32)
    parameters = None
    for stage in [*folds.stages, folds.final_stage]:
        # Rows of a class that their model was not trained on carry no information on confidence.
        true_class_scores = log_scores[stage.fit_indices, folds.y_true[stage.fit_indices]]
        fit_indices = stage.fit_indices[true_class_scores > -np.inf]
        if len(fit_indices):
            regression = _build_regression(log_scores, folds, fit_indices, stage.class_counts)
            initial = np.append(np.zeros(len(regression.basis)), _DAMPED_SLOPES)
            min_slopes = _DAMPED_SLOPES * _compute_min_slope(regression, stage.priors)
            parameters = regression.fit(initial if parameters is None else parameters, min_slopes)
            calibrator = Calibrator(*regression.unpack_parameters(parameters))
        else:
            calibrator = _fit_unsupervised(log_scores, folds, stage)
        for rows in folds.split_batches(stage.test_indices):
            probabilities[rows] = calibrator.predict_proba(log_scores[rows].astype(float))
    return probabilities, calibrator


def _build_regression(
    log_scores: Array, folds: FoldAssignment, fit_indices: Array, class_counts: Array
) -> SoftmaxRegression:
    """Build the regression problem, with offsets shrunk towards a multiple of the log counts.

    That corrects for resampling and class weights, even in a class with too few rows to estimate
    its own offset.
    """
    rows, weights = folds.subsample_rows(fit_indices)
    scores_by_class = np.array(log_scores[rows].T, float, order="C")
    log_counts = np.log(class_counts + 0.5)
    largest_classes = np.sort(np.argsort(-class_counts, kind="stable")[:_MAX_CLASS_OFFSETS])
    basis = np.vstack(
        [log_counts - log_counts.mean(), largest_classes[:, None] == np.arange(len(class_counts))]
    )
    return SoftmaxRegression(
        features=np.array(compute_calibration_features(scores_by_class, axis=0)),
        class_mask=np.where(scores_by_class == -np.inf, -np.inf, 0.0),
        y_true=folds.y_true[rows],
        sample_weight=weights,
        basis=basis,
        penalty_center=np.append(np.zeros(len(basis)), _IDENTITY_SLOPES),
        penalty_strength=np.append(np.ones(len(basis)), [0.1] * len(_IDENTITY_SLOPES)),
    )


def _compute_min_slope(regression: SoftmaxRegression, priors: Array) -> float:
    """Compute the standard error of the damped feature's slope at zero slopes, capped at 1.

    The rows cannot distinguish a smaller slope from this one, and a slope of 0 would discard the
    model. On few rows that happens to good models: a held-out row's class is rarer in training.
    """
    is_possible, weights = regression.class_mask == 0, regression.sample_weight
    damped = np.tensordot(_DAMPED_SLOPES, regression.features, 1) * is_possible
    means = damped @ weights / (is_possible @ weights).clip(1)
    centered = (damped - means[:, None]) * is_possible
    information = (priors @ centered**2 - (priors @ centered) ** 2) @ weights
    return float(max(information, 1.0) ** -0.5)


def _fit_unsupervised(log_scores: Array, folds: FoldAssignment, stage: CrossFitStage) -> Calibrator:
    """Fit offsets without labels, so that the mean probabilities match `stage.priors`."""
    calibrator = Calibrator(_IDENTITY_SLOPES, np.zeros(len(stage.class_counts)))
    for rows in folds.split_batches(stage.test_indices)[:1]:
        expected_counts = stage.priors * len(rows)
        for _ in range(10):
            predicted_counts = calibrator.predict_proba(log_scores[rows].astype(float)).sum(axis=0)
            # Offsets are capped at 1, because these few rows may lack a class by chance.
            correction = np.log(expected_counts / predicted_counts.clip(1e-9))
            calibrator = Calibrator(
                _IDENTITY_SLOPES, np.minimum(calibrator.offsets + correction, 1.0)
            )
    return calibrator
