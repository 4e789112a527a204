"""Validation rows for learners that stop early."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from bench.multiclass import boosters
from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.boosters import Estimator
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.learner import fit_weighted, get_final_step, get_innermost_classifier
from bench.runtime.scorers.external import iter_estimators
from bench.utils.splitting import Fold, Splitter

type LabeledRows = tuple[Matrix, Array, Array | None]  # X, y and sample weights


def split_holdout(
    splitter: Splitter, row_indices: Array, n_rows: int, fraction: float, rng: np.random.Generator
) -> Fold:
    """Split the positions of a sample into training and validation positions.

    Copies of a row stay together. No synthetic row is held out, and a class without any row in
    the splitter's training part is used only for training.

    Parameters
    ----------
    splitter : Splitter
        Covers the non-synthetic rows of the training matrix.
    row_indices : ndarray of shape (n_indexed,)
        The training matrix row at each of the sample's leading positions.
    n_rows : int
        The size of the sample. The positions from `n_indexed` are synthetic.
    fraction : float
        The fraction of the distinct rows to hold out.
    rng : Generator

    Returns
    -------
    Fold
        With positions in `range(n_rows)`. `test` may be empty.
    """
    counts = np.bincount(row_indices)
    is_train, is_test = np.ones(len(counts), bool), np.zeros(len(counts), bool)
    real_rows = np.flatnonzero(counts[: len(splitter.y)])
    if len(real_rows) > 1:
        splitter = splitter.take(real_rows)
        fold = splitter.make_holdout(fraction, int(rng.integers(2**31)))
        has_trained_class = np.isin(splitter.y, splitter.y[fold.train])
        is_train[real_rows[has_trained_class]], is_train[real_rows[fold.train]] = False, True
        is_test[real_rows[fold.test]] = has_trained_class[fold.test]
    synthetic_positions = np.arange(len(row_indices), n_rows)
    train = np.concatenate([np.flatnonzero(is_train[row_indices]), synthetic_positions])
    return Fold(train, np.flatnonzero(is_test[row_indices]))


def needs_validation_rows(learner: Estimator) -> bool:
    """Return whether `learner` ends in an external booster that stops early.

    Raises
    ------
    UnsuitableError
        If such a booster is nested where validation rows cannot be passed to it.
    """
    booster, final_step = get_innermost_classifier(learner), get_final_step(learner)
    is_reachable = final_step is booster or final_step.estimator is booster
    for model in iter_estimators(learner):
        param_names = boosters.get_early_stopping_params(model)
        if param_names and not (model is booster and is_reachable):
            raise UnsuitableError(
                f"{param_names[0]} needs validation rows, which cannot be passed to "
                f"{type(model).__name__} inside this {type(final_step).__name__}. "
                f"Remove {param_names[0]}, or make the booster, or a search over it, the last step."
            )
    return bool(boosters.get_early_stopping_params(booster))


def fit_with_validation(
    learner: Estimator, train: LabeledRows, validation: LabeledRows
) -> Estimator:
    """Fit `learner` on `train`, stopping its booster early on `validation` unless that is empty."""
    booster, (X, y, weights) = get_innermost_classifier(learner), validation
    if not len(y):
        booster.set_params(**dict.fromkeys(boosters.get_early_stopping_params(booster)))
        return fit_weighted(boosters.clone_learner(learner), *train)
    if isinstance(learner, Pipeline):
        with _record_final_input(learner) as recorder:
            X = fit_weighted(learner, *train).predict(X)
        train = recorder.fit_arguments_
    fit_params = boosters.build_validation_kwargs(booster, X, y, weights)
    fit_weighted(get_final_step(learner), *train, **fit_params)
    return learner


class _InputRecorder(ClassifierMixin, BaseEstimator):
    """A stand-in final step that records a pipeline's output of its transformers and samplers."""

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> Self:
        self.fit_arguments_ = X, y, sample_weight
        return self

    def predict(self, X: Matrix) -> Matrix:
        return X


@contextmanager
def _record_final_input(pipeline: Pipeline) -> Iterator[_InputRecorder]:
    """Temporarily replace the innermost final step of `pipeline` with an `_InputRecorder`."""
    while isinstance(pipeline[-1], Pipeline):
        pipeline = pipeline[-1]
    (name, final_step), recorder = pipeline.steps[-1], _InputRecorder()
    pipeline.steps[-1] = name, recorder
    try:
        yield recorder
    finally:
        pipeline.steps[-1] = name, final_step
