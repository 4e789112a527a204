"""Gaussian classes, whose true probabilities are known."""

import numpy as np
from scipy.special import log_softmax

from bench.models.decision import FoldAssignment
from bench.utils.splitting import Splitter


def make_scores(class_counts, seed=0, separation=2.0):
    """Generate shuffled labels, and the log-probabilities of the true model with equal priors."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(class_counts)), class_counts))
    X = rng.normal(size=(len(y), len(class_counts))) + separation * np.eye(len(class_counts))[y]
    return y, log_softmax(separation * X, axis=1)


def compute_posterior(log_scores, class_counts):
    return np.exp(log_softmax(log_scores + np.log(class_counts), axis=1))


def make_folds(y, protocol="stratified"):
    """Assign the rows, which are in time order, to the folds of `protocol`."""
    time = np.arange(len(y), dtype=float) if "forward" in protocol else None
    splitter, fold_indices = Splitter(y, time=time), np.full(len(y), -1)
    for fold in (
        [splitter.make_holdout(0.5, 0)] if "holdout" in protocol else splitter.make_folds(5, 0)
    ):
        fold_indices[fold.test] = fold.index
    return FoldAssignment([f"c{k}" for k in range(y.max() + 1)], splitter, fold_indices)


PROTOCOLS = ["stratified", "holdout", "forward", "forward holdout"]
