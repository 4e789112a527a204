"""A generalized linear classifier with the log link."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import PoissonRegressor
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bench.multiclass.arrays import Array, Matrix


class LogLinearClassifier(ClassifierMixin, BaseEstimator):
    """Classifier whose log-probabilities are linear in the features.

    It fits a Poisson regression to the 0/1 indicator of a class. This is the log link, where least
    squares has the identity link and logistic regression the logit link. With two classes it
    models `classes_[1]`, and clips the probability at 1. With more, it models each class, and
    normalizes the probabilities to sum to 1.

    Parameters
    ----------
    C : float, default=1.0
        The inverse strength of the L2 penalty, as in `LogisticRegression`. Must be positive.
    tol : float, default=1e-6
        The solver stops when no component of the gradient exceeds this.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The coefficients of the features.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The intercepts.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    .. [1] P. McCullagh and J. A. Nelder, "Generalized Linear Models", 2nd edition, 1989.
    .. [2] G. Zou, "A modified Poisson regression approach to prospective studies with binary
       data", American Journal of Epidemiology 159(7), 2004.

    Examples
    --------
    >>> from bench.multiclass import LogLinearClassifier
    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> model = LogLinearClassifier().fit(X, y)
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    >>> model.coef_.shape
    (1, 1)
    """

    def __init__(self, C: float = 1.0, tol: float = 1e-6) -> None:
        self.C = C
        self.tol = tol

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit one Poisson regression per modeled class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The training rows.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row.

        Returns
        -------
        self : LogLinearClassifier
            The fitted estimator.
        """
        if not self.C > 0:
            raise ValueError(f"C must be positive, got {self.C!r}.")
        X, labels = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, but a classifier needs at least 2.")
        total_weight = (
            len(labels) if sample_weight is None else np.sum(np.asarray(sample_weight)) or 1
        )
        params = {"alpha": 1 / (self.C * total_weight), "tol": self.tol, "max_iter": 1000}
        modeled_classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        regressors = [
            PoissonRegressor(**params).fit(X, 1.0 * (labels == label), sample_weight)
            for label in modeled_classes
        ]
        self.coef_ = np.array([regressor.coef_ for regressor in regressors])
        self.intercept_ = np.array([regressor.intercept_ for regressor in regressors])
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """Predict class probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        log_scores = X @ self.coef_.T + self.intercept_
        if len(self.classes_) > 2:
            return softmax(log_scores, axis=1)
        positive = np.exp(np.minimum(log_scores, 0))
        return np.hstack([1 - positive, positive])

    def predict(self, X: Matrix) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted labels.
        """
        predicted_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[predicted_indices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
