"""The built-in metrics, and the lookup of a metric by name.

The metrics of labels take `ConfusionTotals` of shape (..., n_classes) and reduce the last axis, so
one call scores all draws of a bootstrap.
"""

import numpy as np

from bench.results.metrics.base import ConfusionTotals, LabeledPredictions, Metric
from bench.runtime.operation import Array
from bench.utils.errors import UserError

N_BINS = 10  # of equal width, for the calibration error and the reliability table


def compute_confusion_matrix(y_true: Array, predicted: Array, n_classes: int) -> Array:
    """Count the rows by true class (axis 0) and predicted class (axis 1)."""
    counts = np.bincount(y_true * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


def _compute_accuracy(totals: ConfusionTotals) -> Array:
    return totals.n_correct.sum(axis=-1) / totals.n_true.sum(axis=-1)


def _compute_balanced_accuracy(totals: ConfusionTotals) -> Array:
    return np.nanmean(totals.recalls, axis=-1)


def _compute_worst_recall(totals: ConfusionTotals) -> Array:
    return np.nanmin(totals.recalls, axis=-1)


def _compute_f1_macro(totals: ConfusionTotals) -> Array:
    f1_scores = _divide_or_fill(2 * totals.n_correct, totals.n_true + totals.n_predicted, np.nan)
    return np.nanmean(f1_scores, axis=-1)


def _compute_gmean(totals: ConfusionTotals) -> Array:
    """Compute the geometric mean of the recalls."""
    with np.errstate(divide="ignore"):
        return np.exp(np.nanmean(np.log(totals.recalls), axis=-1))


def _compute_kappa(totals: ConfusionTotals) -> Array:
    """Compute Cohen's kappa.

    References
    ----------
    J. Cohen, "A coefficient of agreement for nominal scales", Educational and Psychological
    Measurement 20(1), 1960.
    """
    true_fractions, predicted_fractions = _compute_class_fractions(totals)
    chance_accuracy = (true_fractions * predicted_fractions).sum(axis=-1)
    return _divide_or_fill(_compute_accuracy(totals) - chance_accuracy, 1 - chance_accuracy, 0.0)


def _compute_mcc(totals: ConfusionTotals) -> Array:
    """Compute the multiclass Matthews correlation coefficient.

    References
    ----------
    J. Gorodkin, "Comparing two K-category assignments by a K-category correlation coefficient",
    Computational Biology and Chemistry 28, 2004.
    """
    true_fractions, predicted_fractions = _compute_class_fractions(totals)
    true_variance = 1 - (true_fractions**2).sum(axis=-1)
    predicted_variance = 1 - (predicted_fractions**2).sum(axis=-1)
    covariance = _compute_accuracy(totals) - (true_fractions * predicted_fractions).sum(axis=-1)
    scale = np.sqrt(np.maximum(true_variance * predicted_variance, 0))
    return _divide_or_fill(covariance, scale, 0.0)


def _compute_auc(predictions: LabeledPredictions) -> float:
    """Compute the mean one-vs-rest ROC AUC of the classes present, as a Mann-Whitney statistic.

    It ranks the uncalibrated scores: each fold has its own calibrator, so calibrated probabilities
    do not rank across folds.

    References
    ----------
    J. A. Hanley and B. J. McNeil, "The meaning and use of the area under a receiver operating
    characteristic (ROC) curve", Radiology 143(1), 1982.
    """
    scores = predictions.log_scores
    if scores is None:
        scores = _require_probabilities(predictions)
    y_true, class_sizes = predictions.y_true, predictions.totals.n_true
    true_class_scores = scores[np.arange(len(y_true)), y_true]
    sorted_columns = np.array(scores.T, order="C")
    sorted_columns.sort()
    positives_by_class = np.split(true_class_scores[y_true.argsort()], class_sizes.cumsum()[:-1])
    # A positive row counts each row with a lower score, and half of each tie. The pairs within its
    # own class contribute class_size^2 / 2, which is subtracted.
    rank_sums = [
        (column.searchsorted(positives) + column.searchsorted(positives, "right")).sum() / 2
        for column, positives in zip(sorted_columns, positives_by_class, strict=True)
    ]
    n_pairs = class_sizes * (len(y_true) - class_sizes)
    areas = _divide_or_fill(rank_sums - class_sizes**2 / 2, n_pairs, 0.5)
    return float(areas[class_sizes > 0].mean())


def _compute_log_losses(predictions: LabeledPredictions) -> Array:
    """Compute each row's log loss. Probabilities are clipped at 1e-6, so that no row dominates."""
    return -np.log(_get_true_class_probabilities(predictions).clip(1e-6))


def compute_brier_scores(predictions: LabeledPredictions) -> Array:
    """Compute each row's squared error summed over the classes, which lies in [0, 2].

    References
    ----------
    G. W. Brier, "Verification of forecasts expressed in terms of probability", Monthly Weather
    Review 78(1), 1950.
    """
    probabilities = _require_probabilities(predictions)
    squared_norms = np.einsum("ik,ik->i", probabilities, probabilities)
    return squared_norms - 2 * _get_true_class_probabilities(predictions) + 1


def _compute_calibration_error(predictions: LabeledPredictions) -> float:
    """Compute the expected calibration error of the most probable class, over `N_BINS` bins.

    References
    ----------
    C. Guo, G. Pleiss, Y. Sun and K. Q. Weinberger, "On calibration of modern neural networks",
    ICML, 2017.
    """
    probabilities = _require_probabilities(predictions)
    is_correct = probabilities.argmax(axis=1) == predictions.y_true
    _, n_expected, n_observed = bin_probabilities(probabilities.max(axis=1), is_correct)
    return float(np.abs(n_expected - n_observed).sum() / len(is_correct))


def bin_probabilities(probabilities: Array, outcomes: Array) -> tuple[Array, Array, Array]:
    """Sum predicted probabilities and binary outcomes in `N_BINS` bins of equal width.

    Parameters
    ----------
    probabilities, outcomes : ndarray of shape (n_rows,)
        The probability of an event, and whether it occurred.

    Returns
    -------
    n_rows, n_expected, n_observed : ndarray of shape (N_BINS,)
        The number of rows, the sum of probabilities and the number of events in each bin.
    """
    bin_indices = np.minimum((probabilities * N_BINS).astype(int), N_BINS - 1)
    n_rows, n_expected, n_observed = (
        np.bincount(bin_indices, weights, N_BINS) for weights in (None, probabilities, outcomes)
    )
    return n_rows, n_expected, n_observed


def compute_row_costs(predictions: LabeledPredictions) -> Array:
    """Compute the cost of each row's prediction or review.

    Without a cost matrix an error costs 1, and without review costs a review is free.
    """
    y_true, predicted = predictions.y_true, predictions.predicted
    is_reviewed = _get_review_mask(predictions)
    if predictions.decision.costs is None:
        return np.where(is_reviewed, 0.0, y_true != predicted)
    cost_matrix, review_costs = predictions.decision.costs.to_arrays(predictions.classes)
    cost_if_reviewed = 0.0 if review_costs is None else review_costs[y_true]
    return np.where(is_reviewed, cost_if_reviewed, cost_matrix[y_true, predicted])


def _get_review_mask(predictions: LabeledPredictions) -> Array:
    if predictions.review is None:
        return np.zeros(len(predictions.y_true), bool)
    return predictions.review


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "totals", 1, _compute_accuracy, class_weighting="by_row"),
        Metric(
            "balanced_accuracy", "totals", 1, _compute_balanced_accuracy, class_weighting="by_class"
        ),
        Metric("f1_macro", "totals", 1, _compute_f1_macro),
        Metric("gmean", "totals", 1, _compute_gmean, class_weighting="by_class"),
        Metric(
            "kappa", "totals", 1, _compute_kappa, bounds=(-1, 1), class_weighting="chance_corrected"
        ),
        Metric(
            "mcc", "totals", 1, _compute_mcc, bounds=(-1, 1), class_weighting="chance_corrected"
        ),
        Metric("worst_recall", "totals", 1, _compute_worst_recall, class_weighting="by_class"),
        Metric("auc", "probabilities", 1, _compute_auc, class_weighting="by_row"),
        Metric(
            "log_loss",
            "probabilities",
            -1,
            _compute_log_losses,
            is_per_row=True,
            bounds=(0, np.inf),
            class_weighting="by_row",
        ),
        Metric(
            "brier",
            "probabilities",
            -1,
            compute_brier_scores,
            is_per_row=True,
            bounds=(0, 2),
            class_weighting="by_row",
        ),
        Metric(
            "calibration_error",
            "probabilities",
            -1,
            _compute_calibration_error,
            class_weighting="by_row",
        ),
        Metric(
            "cost", "decision", -1, compute_row_costs, is_per_row=True, bounds=(-np.inf, np.inf)
        ),
        Metric("review_share", "decision", -1, _get_review_mask, is_per_row=True),
    )
}


def find_metric(name: str) -> Metric:
    """Look up a key of `METRICS`, or import a function or scorer by its dotted name."""
    if "." in str(name):
        from bench.results.metrics.custom import load_custom_metric  # imports scikit-learn

        return load_custom_metric(name)
    if name not in METRICS:
        raise UserError(
            f"Unknown metric {name!r}. Choose from: {', '.join(METRICS)}, "
            "or give the dotted name of a function, such as mine.score."
        )
    return METRICS[name]


def compute_scores(predictions: LabeledPredictions) -> dict[str, float]:
    """Compute every built-in metric that applies to `predictions`, by name."""
    return {
        name: metric.score(predictions)
        for name, metric in METRICS.items()
        if metric.applies_to(predictions)
    }


def _require_probabilities(predictions: LabeledPredictions) -> Array:
    if predictions.probabilities is None:
        raise UserError("This record holds no probabilities. Run its cell again with force=true.")
    return predictions.probabilities


def _get_true_class_probabilities(predictions: LabeledPredictions) -> Array:
    y_true = predictions.y_true
    return _require_probabilities(predictions)[np.arange(len(y_true)), y_true]


def _compute_class_fractions(totals: ConfusionTotals) -> tuple[Array, Array]:
    n_rows = totals.n_true.sum(axis=-1, keepdims=True)
    return totals.n_true / n_rows, totals.n_predicted / n_rows


def _divide_or_fill(numerator: Array, denominator: Array, fill_value: float) -> Array:
    """Divide elementwise, with `fill_value` where the denominator is zero."""
    quotients = np.full(np.shape(numerator), fill_value)
    return np.divide(numerator, denominator, out=quotients, where=denominator > 1e-12)
