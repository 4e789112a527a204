"""A scikit-learn classifier that boosts one tree per round for all classes."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from bench.multiclass import inputs
from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.per_class import pop_class_weights
from bench.multiclass.sample import Sample
from bench.utils.splitting import Splitter

_FRACTION = [Interval(Real, 0, 1, closed="right")]
_POSITIVE_INTEGER = [Interval(Integral, 1, None, closed="left")]
_NON_NEGATIVE = [Interval(Real, 0, None, closed="left")]


class SharedBoostingClassifier(ClassifierMixin, BaseEstimator):
    """Gradient boosting that grows one tree per round for all classes.

    Each leaf holds a value for every class, and the splits are chosen on a low-dimensional
    projection of the gradients [2]_, so the cost hardly grows with the number of classes. As the
    learner of a `CodeClassifier` it grows one tree per round for all columns of the code, which are
    then not independent learners. Missing values (NaN) and sparse matrices are supported.

    Parameters
    ----------
    learning_rate : float, default=0.15
        The shrinkage of the leaf values [1]_.
    max_iter : int, default=1000
        The maximum number of rounds.
    max_leaf_nodes : int or "auto", default="auto"
        The maximum number of leaves of a tree. "auto" is `n_rows ** 0.6 / 4`, clipped to [6, 255].
    max_depth : int, default=None
        The maximum depth of a tree, or None for no limit.
    min_samples_leaf : int, default=3
        The minimum number of rows in a leaf.
    l2_regularization : float, default=4.0
        The initial L2 penalty on leaf values. It decays with the square root of the summed
        Hessians.
    subsample : float, default=1.0
        The fraction of the rows that choose a tree's splits. All rows set its leaf values.
    max_features : float, default=0.6
        The fraction of the features that a tree may use, but at least four features.
    max_thresholds : float, default=0.25
        The fraction of all thresholds that a node may choose from.
    max_bins : int, default=128
        The maximum number of bins per feature, at most 255.
    early_stopping : bool, default=True
        Choose the number of rounds by the loss on held-out rows, then recompute the leaf values on
        all rows. If fewer than 20 rows would be held out, stop at 100 rounds instead.
    validation_fraction : float, default=0.15
        The fraction of the rows that is held out, but at most 10,000 rows.
    n_iter_no_change : int, default=16
        Stop after this many rounds without improvement. The loss is evaluated every four rounds.
    tol : float, default=1e-4
        The minimum decrease of the held-out loss that counts as an improvement.
    class_weight : dict or "balanced", default=None
        A weight for each label. "balanced" gives every class the same total weight.
    n_jobs : int, default=None
        The number of threads, which does not change the model.
    random_state : int, RandomState or None, default=None
        Seeds the held-out rows, the projections and all subsampling.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_iter_ : int
        The number of trees.
    scorer_ : Scorer
        The model as a runtime operation, which returns a probability for each of `classes_`.
    n_features_in_ : int
        The number of features seen in `fit`.

    See Also
    --------
    sklearn.ensemble.HistGradientBoostingClassifier : Grows one tree per round and class.

    References
    ----------
    .. [1] J. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of
       Statistics 29(5), 2001.
    .. [2] L. Iosipoi and A. Vakhrushev, "SketchBoost: fast gradient boosted decision tree for
       multioutput problems", NeurIPS 35, 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bench.multiclass import SharedBoostingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SharedBoostingClassifier(max_iter=20, early_stopping=False, random_state=0)
    >>> model.fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    >>> model.n_iter_
    20
    """

    _parameter_constraints: ClassVar[dict[str, Sequence[object]]] = {
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_iter": _POSITIVE_INTEGER,
        "max_leaf_nodes": [Interval(Integral, 2, 2**12, closed="both"), StrOptions({"auto"})],
        "max_depth": [*_POSITIVE_INTEGER, None],
        "min_samples_leaf": _POSITIVE_INTEGER,
        "l2_regularization": _NON_NEGATIVE,
        "subsample": _FRACTION,
        "max_features": _FRACTION,
        "max_thresholds": _FRACTION,
        "max_bins": [Interval(Integral, 2, 255, closed="both")],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": _POSITIVE_INTEGER,
        "tol": _NON_NEGATIVE,
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        learning_rate: float = 0.15,
        max_iter: int = 1000,
        max_leaf_nodes: int | str = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int = 3,
        l2_regularization: float = 4.0,
        subsample: float = 1.0,
        max_features: float = 0.6,
        max_thresholds: float = 0.25,
        max_bins: int = 128,
        early_stopping: bool = True,
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 16,
        tol: float = 1e-4,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.subsample = subsample
        self.max_features = max_features
        self.max_thresholds = max_thresholds
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Add trees until `max_iter` is reached or the held-out loss stops decreasing.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The training rows.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Only the ratios between weights matter. Rows of weight 0 are dropped.
        groups : array-like of shape (n_rows,), default=None
            Early stopping never splits a group between training and held-out rows.
        time : array-like of shape (n_rows,), default=None
            Early stopping holds out the latest rows.

        Returns
        -------
        self : SharedBoostingClassifier
            The fitted estimator.
        """
        self._validate_params()
        data = inputs.validate_training_set(self, X, y, sample_weight, groups, time)
        learner, weights = clone(self), data.weights
        if (row_factors := pop_class_weights(learner, data.y, is_native=True)) is not None:
            weights = row_factors if weights is None else row_factors * weights
        self.classes_, order, size_ranks = inputs.encode_labels(data.y, None)
        labels, X = order[size_ranks], inputs.to_float_matrix(data.X, allow_nan=True)
        context = FitContext(None, Splitter(labels, data.groups, data.time), self.classes_)
        sample = Sample(np.arange(len(labels)), labels, weights)
        from bench.multiclass.engines.trees.shared import SharedBoostingEngine  # imports numba

        # A single bag gives a link function around a tree ensemble.
        self.scorer_ = cast(Any, SharedBoostingEngine(learner, X, context).fit_native([sample]))
        self.n_iter_ = len(self.scorer_.scorer.roots)
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """Predict class probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        if not hasattr(self, "scorer_"):  # `check_is_fitted` is slow beside predicting one row
            check_is_fitted(self, "scorer_")
        X = inputs.to_float_matrix(inputs.validate_rows(self, X), allow_nan=True)
        return self.scorer_.compute_scores(X)

    def predict(self, X: Matrix) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted labels.
        """
        predicted_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(predicted_indices)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
