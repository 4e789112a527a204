"""Convert margins to log-odds by Platt scaling on out-of-fold scores."""

import numpy as np

from bench.multiclass.arrays import Array, stack_rows, take_rows
from bench.multiclass.engines.linear.losses import LOGISTIC
from bench.multiclass.engines.linear.newton import minimize
from bench.multiclass.engines.protocols import FittedScorer
from bench.multiclass.sample import Sample
from bench.multiclass.training import FitFunction, FitStatistics, Trainer
from bench.runtime.scorers.base import to_log_odds


def fit_calibration(
    trainer: Trainer,
    fit: FitFunction,
    matrix: Array,
    scorer: FittedScorer,
    statistics: FitStatistics,
) -> Array:
    """Fit Platt scaling to each column of a code, on scores from the trainer's inner folds.

    Parameters
    ----------
    trainer : Trainer
        Holds the training set and its inner folds, and receives a note for each fallback.
    fit : callable
        Fits the binary learners to a subset of the training set.
    matrix : ndarray of shape (n_classes, n_columns)
        The code that `fit` trains on.
    scorer : FittedScorer
        The result of `fit` on all rows. It scores the classes that no inner fold tests.
    statistics : FitStatistics
        The statistics of that fit, which give the training weight of each side.

    Returns
    -------
    ndarray of shape (2, n_columns)
        The slope and the intercept of each column.
    """
    labels = trainer.sample.labels
    rows, scores = trainer.score_out_of_fold(fit, matrix.shape[1])
    if len(untested_rows := np.flatnonzero(~np.isin(labels, labels[rows]))):
        in_sample_scores = scorer.compute_scores(take_rows(trainer.space.X, untested_rows))
        rows, scores = stack_rows([rows, untested_rows]), stack_rows([scores, in_sample_scores])
        for label in np.unique(labels[untested_rows]):
            trainer.add_note(
                [label], "no inner fold could test it, so its training rows calibrated it"
            )
    scored = trainer.sample.select_rows(rows)
    held_out = Sample(np.arange(len(rows)), scored.labels, scored.weights)  # indexes `scores`
    coefficients = []
    for j, (column, side_weights) in enumerate(zip(matrix.T, statistics.side_weights, strict=True)):
        problem = held_out.binarize(column)
        # Give each side its total weight in training, or calibration would undo the treatment.
        side_factors = side_weights / problem.sum_weights_by_label()
        weights = problem.get_weights_or_ones() * side_factors[problem.labels]
        margins = scores[problem.row_indices, j]
        coefficients.append(fit_platt_scaling(margins, problem.labels, weights))
    return np.array(coefficients).T.copy()


def fit_platt_scaling(margins: Array, labels: Array, weights: Array) -> tuple[float, float]:
    """Fit `log_odds = slope * margin + intercept` by weighted logistic regression.

    Parameters
    ----------
    margins, labels, weights : ndarray of shape (n_rows,)
        Held-out margins, their labels (0 or 1) and their sample weights.

    Returns
    -------
    slope, intercept : float

    References
    ----------
    J. Platt, "Probabilistic outputs for support vector machines and comparisons to regularized
    likelihood methods", Advances in Large Margin Classifiers, 1999.
    """
    # Smoothed targets keep the slope finite when the sides are separable. Platt smooths towards
    # 1/2, which gives a tiny class a probability near its prior on every row, so that threshold
    # moving predicts it everywhere. These are smoothed towards the prior, which is the same for
    # sides of equal weight.
    prior = np.average(labels, weights=weights)
    side_sizes = np.bincount(labels)[labels]
    targets = (labels * side_sizes + 2 * prior) / (side_sizes + 2)
    mean_margin = margins.mean()
    design = np.column_stack([margins - mean_margin, np.ones(len(margins))])
    weights = weights / weights.mean()
    penalties = np.array([1e-9, 0])
    (slope, centered_intercept), _ = minimize(LOGISTIC, design, targets, weights, penalties, 1e-6)
    # A slope below its standard error is raised to it, since a slope of 0 would discard the model.
    fisher_information = prior * (1 - prior) * (weights @ design[:, 0] ** 2)
    if slope < (min_slope := max(fisher_information, 1.0) ** -0.5):
        slope, centered_intercept = min_slope, float(to_log_odds(prior))
    return slope, centered_intercept - slope * mean_margin
