"""Fit a code to a training set: build each binary problem, treat it, and pass it to an engine.

A treatment turns a problem into a list of bags. One learner is fitted to each bag, and their scores
are averaged. Only `easy_ensemble` returns more than one bag.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bench.multiclass.arrays import Array, Matrix, take_rows
from bench.multiclass.boosters import Estimator
from bench.multiclass.engines.plain import PlainEngine
from bench.multiclass.engines.protocols import Engine, FitContext, FittedScorer
from bench.multiclass.learner import check_accepts_weights, get_min_training_rows
from bench.multiclass.sample import Sample
from bench.multiclass.treatments import Treatment
from bench.multiclass.treatments.context import TreatmentContext
from bench.multiclass.treatments.feature_space import FeatureSpace
from bench.utils.splitting import Fold, Splitter, predict_out_of_fold

_N_INNER_FOLDS = 3


@dataclass
class FitStatistics:
    """Totals over the bags of one fit.

    Attributes
    ----------
    n_models : int
        The number of bags, which is the number of fitted learners.
    n_train_rows : int
        The sum of their sizes.
    side_weights : list of ndarray of shape (2,)
        For each column, the total weight of the -1 side and the +1 side in its first bag.
    """

    n_models: int = 0
    n_train_rows: int = 0
    side_weights: list[Array] = field(default_factory=list)

    def add_bags(self, bags: list[Sample]) -> list[Sample]:
        """Add the bags of one problem to the totals, and return them."""
        self.n_models += len(bags)
        self.n_train_rows += sum(len(bag.labels) for bag in bags)
        self.side_weights.append(bags[0].sum_weights_by_label())
        return bags


type FitFunction = Callable[[Sample], tuple[FittedScorer, FitStatistics]]


@dataclass
class Trainer:
    """Fits any code to one training set, or to a subset of its rows.

    Attributes
    ----------
    learner : estimator
        The unfitted, seeded learner.
    engine_type : type
        The engine that fits it.
    context : FitContext
        What the engine needs besides the rows: the splitter, the labels and the seed.
    space : FeatureSpace
        The training matrix.
    sample : Sample
        All its rows, labeled with class indices.
    treatment : callable
        The imbalance treatment.
    scope : {"binary", "global"}
        Whether to treat each binary problem, or the classes once.
    rng : numpy.random.Generator
        Draws the code, the treatments and the inner folds.
    notes : dict
        The messages about fallbacks, as an ordered set.
    """

    learner: Estimator
    engine_type: type[Engine]
    context: FitContext
    space: FeatureSpace
    sample: Sample
    treatment: Treatment
    scope: str
    rng: np.random.Generator
    notes: dict[str, None] = field(default_factory=dict)

    def fit_columns(self, matrix: Array, sample: Sample) -> tuple[FittedScorer, FitStatistics]:
        """Fit the learner to each column of `matrix`, of shape (n_classes, n_columns)."""
        statistics, columns = FitStatistics(), np.ascontiguousarray(matrix.T)
        problems: Iterator[list[Sample]]
        if self.scope == "binary":
            engine = self._engine
            problems = (self._treat_sample(sample.binarize(column), column) for column in columns)
        else:
            engine, bags = self._treat_globally(sample)
            problems = ([bag.binarize(column) for bag in bags] for column in columns)
        if len(matrix) == 2 and isinstance(engine, PlainEngine):
            # Parameters such as scale_pos_weight and monotonic_cst refer to the second class.
            is_swapped = matrix[self.context.label_ranks.argmax()] < 0
            engine = replace(engine, swapped_columns=frozenset(np.flatnonzero(is_swapped).tolist()))
        scorer = engine.fit(statistics.add_bags(self._prepare_bags(bags)) for bags in problems)
        return scorer, statistics

    def fit_native(self, sample: Sample) -> tuple[FittedScorer, FitStatistics]:
        """Fit the learner in its multiclass mode. `side_weights` are those of one-vs-rest."""
        engine, bags = self._treat_globally(sample)
        statistics = FitStatistics()
        scorer = engine.fit_native(statistics.add_bags(self._prepare_bags(bags)))
        (class_weights,) = statistics.side_weights
        statistics.side_weights = [
            np.array([class_weights.sum() - weight, weight]) for weight in class_weights
        ]
        return scorer, statistics

    def score_out_of_fold(self, fit: FitFunction, n_columns: int) -> tuple[Array, Array]:
        """Call `fit` on each inner fold, and score that fold's test rows.

        Returns
        -------
        rows : ndarray of shape (n_tested,)
            The indices of the tested rows, which may be fewer than all rows, or none.
        scores : ndarray of shape (n_tested, n_columns)
            Their scores.
        """
        if not self._inner_folds:
            return np.empty(0, int), np.empty((0, n_columns))

        def score_fold(fold: Fold) -> Array:
            scorer, _ = fit(self.sample.select_rows(fold.train))
            return scorer.compute_scores(take_rows(self.space.X, fold.test))

        outer_notes = dict(self.notes)
        rows_and_scores = predict_out_of_fold(self._inner_folds, score_fold)
        self.notes = outer_notes  # the fallbacks of an inner fit do not describe the final model
        return rows_and_scores

    def add_note(self, classes: list[int] | Array, text: str) -> None:
        """Record a fallback for `classes`, which are class indices or a boolean mask."""
        labels = " + ".join(map(str, self.context.class_labels[classes]))
        self.notes[f"Class {labels}: {text}."] = None

    @cached_property
    def _engine(self) -> Engine:
        return self.engine_type(self.learner, self.space.X, self.context)

    @cached_property
    def _inner_folds(self) -> list[Fold]:
        """Folds that train on every class: a missing one is moved from the test rows."""
        labels, folds = self.sample.labels, []
        for fold in self.context.splitter.make_folds(_N_INNER_FOLDS, int(self.rng.integers(2**31))):
            in_missing_class = ~np.isin(labels, labels[fold.train])
            if len(test := fold.test[~in_missing_class[fold.test]]):
                folds.append(Fold(np.union1d(fold.train, np.flatnonzero(in_missing_class)), test))
        return folds

    def _treat_sample(self, sample: Sample, column: Array | None = None) -> list[Sample]:
        """Apply the treatment to a multiclass sample, or to the binary problem of `column`."""

        def add_label_note(label: int, text: str) -> None:
            self.add_note([label] if column is None else column == 2 * label - 1, text)

        class_indices, class_labels = self.sample.labels, self.context.class_labels
        context = TreatmentContext(
            self.space, self.rng, add_label_note, class_indices, class_labels, column
        )
        return self.treatment(sample, context)

    def _treat_globally(self, sample: Sample) -> tuple[Engine, list[Sample]]:
        """Treat the classes once. Return the bags, and an engine on the matrix that they index."""
        bag, *other_bags = self._treat_sample(sample)
        if bag.synthetic is None:
            return self._engine, [bag, *other_bags]
        # Every column uses the synthetic rows, so they join the matrix that the engine shares.
        X: Matrix = bag.get_features(self.space.X)
        splitter = (
            self.context.splitter.take(bag.row_indices)
            if len(bag.row_indices)
            else Splitter(bag.labels)
        )
        engine = self.engine_type(self.learner, X, replace(self.context, splitter=splitter))
        return engine, [Sample(np.arange(len(bag.labels)), bag.labels, bag.weights)]

    def _prepare_bags(self, bags: list[Sample]) -> list[Sample]:
        """Check that the learner takes any weights, and repeat the rows if it needs more."""
        if bags[0].weights is not None:
            check_accepts_weights(self.learner)
        n_rows = len(bags[0].labels)  # all bags of one problem have the same size
        min_rows = get_min_training_rows(self.learner, int(bags[0].labels.max()) + 1)
        if n_rows >= min_rows:
            return bags
        note = f"The learner needs {min_rows} rows: those of a smaller fit were repeated."
        self.notes[note] = None
        n_repeats = -(-min_rows // n_rows)  # rounded up
        return [bag.select_rows(np.arange(n_rows).repeat(n_repeats)) for bag in bags]
