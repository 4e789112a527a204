"""The interface between `CodeClassifier` and the engines.

A *column* is one binary problem of a code matrix. A treatment of class imbalance turns it into one
or more *bags*, each a `Sample` of the training matrix. An engine fits one model per bag, and a
column's score is the mean over its bags.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.boosters import Estimator
from bench.multiclass.sample import Sample
from bench.utils.splitting import Splitter


class FittedScorer(Protocol):
    """The fitted models of all columns, as an engine returns them."""

    def compute_scores(self, X: Matrix) -> Array:
        """Score every column.

        Parameters
        ----------
        X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
            In the format of the training matrix.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            After `Engine.fit_native`, the columns are the classes.
        """

    def score_column(self, column: int, X: Matrix) -> Array:
        """Score one column, where possible without evaluating the others.

        Parameters
        ----------
        column : int
            The column's index.
        X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """


@dataclass(frozen=True, eq=False)
class FitContext:
    """The settings of a fit that belong to neither the learner nor a sample.

    Attributes
    ----------
    n_jobs : int or None
        The number of threads or joblib workers.
    splitter : Splitter
        Draws validation rows that respect groups and time. It covers the leading rows of the
        training matrix; any later rows are synthetic.
    class_labels : ndarray of shape (n_classes,)
        The user's label of each class index.
    custom_ranks : ndarray of shape (n_classes,) or None, default=None
        Each class's position in the user's label order. None means sorted order.
    seed : int, default=0
        Seeds the plain engine's validation split.
    """

    n_jobs: int | None
    splitter: Splitter
    class_labels: Array
    custom_ranks: Array | None = None
    seed: int = 0

    @property
    def label_ranks(self) -> Array:
        """Each class's position in label order, of shape (n_classes,)."""
        if self.custom_ranks is None:
            return self.class_labels.argsort().argsort()
        return self.custom_ranks


class Engine(Protocol):
    """Fits one learner to any number of problems on the same training matrix.

    The constructor and both fit methods of a fused engine may raise `PrecisionError`, after which
    `CodeClassifier` repeats the fit with the plain engine.

    Parameters
    ----------
    learner : estimator
        The unfitted learner, for which `accepts` is true.
    X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
        The training matrix that `Sample.row_indices` refers to. For a fused engine it is a float
        array or a CSR matrix.
    context : FitContext
    """

    def __init__(self, learner: Estimator, X: Matrix, context: FitContext) -> None: ...

    @staticmethod
    def accepts(learner: Estimator, X: Matrix) -> bool:
        """Return whether the engine implements `learner` exactly on `X`.

        Parameters
        ----------
        learner : estimator
            An instance of a class that the engine is registered for.
        X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
            The training data in the user's format, before any conversion.

        Returns
        -------
        bool
        """

    def fit(self, columns: Iterable[list[Sample]]) -> FittedScorer:
        """Fit the binary problems of a code.

        Parameters
        ----------
        columns : iterable of list of Sample
            The bags of each column, with label 1 on the +1 side and 0 on the -1 side. Every
            column has the same number of bags. The iterable can be consumed only once.

        Returns
        -------
        FittedScorer
            Gives a log-odds or a margin per column, positive for the +1 side.
        """

    def fit_native(self, bags: list[Sample]) -> FittedScorer:
        """Fit the learner in its own multiclass mode.

        Parameters
        ----------
        bags : list of Sample
            With class indices from 0 to `n_classes - 1` as labels.

        Returns
        -------
        FittedScorer
            Gives a probability or a margin per class, averaged over the bags.
        """
