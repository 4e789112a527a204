"""The plain engine, which fits a clone of the learner to each bag of each column.

It accepts any learner, and is the reference against which the fused engines are tested.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from bench.multiclass import boosters
from bench.multiclass.arrays import Array, Matrix, take_rows
from bench.multiclass.boosters import Estimator
from bench.multiclass.engines.early_stopping import (
    LabeledRows,
    fit_with_validation,
    needs_validation_rows,
    split_holdout,
)
from bench.multiclass.engines.protocols import FitContext, FittedScorer
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.learner import fit_weighted, wrap_as_scorer
from bench.multiclass.per_class import needs_label_ranks
from bench.multiclass.sample import Sample
from bench.runtime.scorers import base
from bench.runtime.scorers.base import LinkedScorer, ReorderedScorer, StackedScorer, average_scorers
from bench.runtime.scorers.external import needs_sparse_matrix, to_sparse_matrix

_VALIDATION_FRACTION = 0.1  # as in scikit-learn's estimators that stop early

type Converter = Callable[[Estimator, bool], base.Scorer]  # from a model and `is_binary`


class EstimatorScorer:
    """The base of the `FittedScorer` classes that call fitted estimators."""

    def to_operation(self, convert: Converter) -> base.Scorer:
        """Build the equivalent runtime scorer.

        Parameters
        ----------
        convert : callable
            `convert(model, is_binary)` returns the runtime scorer of one fitted estimator.
        """
        raise NotImplementedError

    def compute_scores(self, X: Matrix) -> Array:
        return self._operation.compute_scores(X)

    def score_column(self, column: int, X: Matrix) -> Array:
        return self._operation.score_column(column, X)

    @cached_property
    def _operation(self) -> base.Scorer:
        return self.to_operation(wrap_as_scorer)


@dataclass
class PlainScorer(EstimatorScorer):
    """One binary model per column and bag. In `swapped_columns`, label 1 is the -1 side."""

    models: list[list[Estimator]]
    swapped_columns: frozenset[int] = frozenset()

    def to_operation(self, convert: Converter) -> base.Scorer:
        columns = [
            average_scorers([convert(model, True) for model in bags]) for bags in self.models
        ]
        for index in self.swapped_columns:
            columns[index] = LinkedScorer(columns[index], "opposite_side")
        return StackedScorer(tuple(columns))


@dataclass
class NativeScorer(EstimatorScorer):
    """One multiclass model per bag. `columns` has each class's index among the sorted labels."""

    models: list[Estimator]
    columns: Array

    def to_operation(self, convert: Converter) -> base.Scorer:
        return ReorderedScorer(
            average_scorers([convert(model, False) for model in self.models]), self.columns
        )


@dataclass
class PrecomputedKernelModel:
    """Wraps a model of a precomputed kernel, to pass it only the columns of its training rows."""

    model: Estimator
    row_indices: Array

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.model.classes_
        if not name.startswith(("predict", "decision_function")):
            raise AttributeError(name)
        method = getattr(self.model, name)
        return lambda X: method(take_rows(X.T, self.row_indices).T)


@dataclass
class PlainEngine:
    """The `Engine` for any learner.

    Parameters
    ----------
    learner : estimator
    X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
    context : FitContext
    swapped_columns : frozenset of int, default=frozenset()
        The columns in which the learner receives label 1 for the -1 side and 0 for the +1 side.
    """

    learner: Estimator
    X: Matrix
    context: FitContext
    swapped_columns: frozenset[int] = frozenset()

    @staticmethod
    def accepts(learner: Estimator, X: Matrix) -> bool:
        return True

    def fit(self, columns: Iterable[list[Sample]]) -> FittedScorer:
        jobs = (
            delayed(self._fit_bags)(bags, np.array([1, 0] if j in self.swapped_columns else [0, 1]))
            for j, bags in enumerate(columns)
        )
        return PlainScorer(Parallel(self.context.n_jobs)(jobs), self.swapped_columns)

    def fit_native(self, bags: list[Sample]) -> FittedScorer:
        labels = (
            self.context.label_ranks
            if needs_label_ranks(self.learner)
            else self.context.class_labels
        )
        return NativeScorer(self._fit_bags(bags, labels), labels.argsort().argsort())

    def _fit_bags(self, bags: list[Sample], labels: Array) -> list[Estimator]:
        """Fit one model per bag, passing `labels[i]` to the learner for the sample's label i."""
        return [self._fit_or_use_priors(bag, labels) for bag in bags]

    def _fit_or_use_priors(self, sample: Sample, labels: Array) -> Estimator:
        try:
            return self._fit_sample(sample, labels)
        except Exception as error:
            if not boosters.is_constant_features_error(error):
                raise
            warnings.warn(
                "CatBoost found no varying feature, so class priors were used.", stacklevel=1
            )
            X, y = sample.get_features(self.X), labels[sample.labels]
            return DummyClassifier().fit(X, y, sample.weights)

    def _fit_sample(self, sample: Sample, labels: Array) -> Estimator:
        def get_fit_arguments(subset: Sample) -> LabeledRows:
            X = subset.get_features(self.X)
            X = to_sparse_matrix(X) if needs_sparse_matrix(self.learner) else X
            return X, labels[subset.labels], subset.weights

        model = boosters.clone_learner(self.learner)
        boosters.set_class_count(model, len(labels))
        if self._needs_validation_rows:
            splitter, rng = self.context.splitter, np.random.default_rng(self.context.seed)
            n_rows = len(sample.labels)
            fold = split_holdout(splitter, sample.row_indices, n_rows, _VALIDATION_FRACTION, rng)
            subsets = sample.select_rows(fold.train), sample.select_rows(fold.test)
            return fit_with_validation(model, *map(get_fit_arguments, subsets))
        if not get_tags(model).input_tags.pairwise:
            return fit_weighted(model, *get_fit_arguments(sample))
        if sample.synthetic is not None:
            raise UnsuitableError("A precomputed kernel has no values for synthetic rows.")
        X, y, weights = get_fit_arguments(sample)
        return PrecomputedKernelModel(
            fit_weighted(model, take_rows(X.T, sample.row_indices).T, y, weights),
            sample.row_indices,
        )

    @cached_property
    def _needs_validation_rows(self) -> bool:
        return needs_validation_rows(self.learner)
