"""Resolve an SVM's `gamma` on the full training set, so that all columns share one kernel."""

import copy
import re

import numpy as np
from scipy import sparse
from sklearn.svm import SVC, NuSVC

from bench.multiclass.arrays import Matrix
from bench.multiclass.boosters import Estimator


def resolve_gamma(learner: Estimator, X: Matrix) -> None:
    """Replace a `gamma` of "auto", "scale" or a multiple such as "3*scale" by its value, in place.

    As in scikit-learn, "auto" is `1 / n_features` and "scale" is `1 / (n_features * X.var())`.
    Other learners are left unchanged.
    """
    if (factor := _parse_gamma_factor(learner)) is None or learner.kernel == "precomputed":
        return
    if learner.gamma == "auto":
        variance = 1.0
    elif sparse.issparse(X):
        X = X.astype(float)
        variance = X.multiply(X).mean() - X.mean() ** 2
    else:
        variance = np.asarray(X, float).var()
    learner.gamma = float(factor / (X.shape[1] * variance)) if variance > 0 else 1.0


def with_standard_gamma(learner: Estimator) -> Estimator:
    """Return `learner`, or a copy with `gamma="scale"`, which passes scikit-learn's validation."""
    if _parse_gamma_factor(learner) is not None:
        learner = copy.copy(learner)
        learner.gamma = "scale"
    return learner


def _parse_gamma_factor(learner: Estimator) -> float | None:
    """Return 3 for "3*scale", 1 for "scale" and "auto", and None for any other gamma or learner."""
    if not isinstance(learner, SVC | NuSVC) or not isinstance(learner.gamma, str):
        return None
    match = re.fullmatch(r"auto|(?:(\d*\.?\d+(?:e-?\d+)?) ?\* ?)?scale", learner.gamma)
    return float(match[1] or 1) if match else None
