"""ECOC-ONE: a code that is extended with columns for the pairs of classes that it confuses."""

from functools import partial

import numpy as np
from numpy.random import Generator

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.codes.fixed import design_one_vs_rest
from bench.multiclass.learner import outputs_log_odds
from bench.multiclass.training import Trainer
from bench.runtime.decoding.decoders import CodeMatrix, decode_loss

_MAX_CONSECUTIVE_REJECTIONS = 3


def design_ecoc_one(
    X: Matrix, y: Array, length: int | None, rng: Generator, *, trainer: Trainer
) -> Array:
    """Extend one-vs-rest greedily, fitting the learner of `trainer` on its inner folds.

    Each step tries a one-vs-one column for the most confused pair that has not been tried, and
    keeps it if the out-of-fold balanced accuracy increases. The search stops after three
    consecutive rejections. Unlike the paper's, a new column involves only that pair.

    References
    ----------
    O. Pujol, S. Escalera and P. Radeva, "An incremental node embedding technique for error
    correcting output codes", Pattern Recognition 41(2), 2008.
    """

    def score_out_of_fold(columns: Array) -> tuple[Array, Array]:
        return trainer.score_out_of_fold(partial(trainer.fit_columns, columns), columns.shape[1])

    matrix = design_one_vs_rest(X, y, length, rng)
    rows, scores = score_out_of_fold(matrix)
    n_classes, y_true = len(matrix), y[rows]
    weights = 1 / np.bincount(y_true)[y_true]
    loss = "logit" if outputs_log_odds(trainer.learner) else "hinge"

    def compute_confusion(matrix: Array, scores: Array) -> Array:
        """Compute the row-normalized confusion matrix, whose trace is the sum of recalls."""
        predicted = decode_loss(loss, scores, CodeMatrix(matrix), weighted=True).argmax(axis=1)
        rates = np.bincount(y_true * n_classes + predicted, weights, n_classes**2)
        return rates.reshape(n_classes, n_classes)

    confusion, untried_pairs = compute_confusion(matrix, scores), np.tri(n_classes, k=-1)
    n_rejections = 0
    while (
        n_rejections < _MAX_CONSECUTIVE_REJECTIONS
        and (pair_errors := (confusion + confusion.T) * untried_pairs).any()
    ):
        smaller_class, larger_class = np.unravel_index(pair_errors.argmax(), pair_errors.shape)
        untried_pairs[smaller_class, larger_class] = 0
        column = np.zeros((n_classes, 1), np.int8)
        column[smaller_class], column[larger_class] = 1, -1
        new_matrix = np.hstack([matrix, column])
        new_scores = np.hstack([scores, score_out_of_fold(column)[1]])
        new_confusion = compute_confusion(new_matrix, new_scores)
        if new_confusion.trace() > confusion.trace() + 1e-12:
            matrix, scores, confusion, n_rejections = new_matrix, new_scores, new_confusion, 0
        else:
            n_rejections += 1
    return matrix
