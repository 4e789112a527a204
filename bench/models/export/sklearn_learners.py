"""Converting fitted scikit-learn estimators to the runtime's NumPy scorers.

`bench.utils.learners` names the converter of each estimator class. A converter takes the parameters
of `convert_estimator`, and returns None for a model whose parameters it does not support.
"""

import pkgutil
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from bench.models.export import sklearn_trees  # noqa: F401  (so that the fork server preloads it)
from bench.multiclass import LogLinearClassifier
from bench.multiclass.learner import wrap_as_scorer
from bench.runtime.scorers.base import (
    LinearScorer,
    LinkedScorer,
    NetworkScorer,
    QuadraticScorer,
    Scorer,
    to_dense,
    to_log_odds,
)
from bench.runtime.scorers.kernel import KernelMachine
from bench.runtime.scorers.neighbors import NeighborSearch, NeighborsScorer
from bench.runtime.scorers.points import ReferencePoints
from bench.utils.learners import get_class_info


def convert_estimator(model: BaseEstimator, is_binary: bool) -> Scorer:
    """Convert a fitted classifier to a scorer. An unsupported one becomes an `ExternalEstimator`.

    Parameters
    ----------
    model : estimator
    is_binary : bool
        If True, the scorer has one column, of log-odds or margins. Otherwise it has a column for
        each class, of probabilities or margins.
    """
    path = get_class_info(type(model)).converter
    scorer = path and _import_converter(path)(model, is_binary)
    return scorer or wrap_as_scorer(model, is_binary)


@cache
def _import_converter(path: str) -> Callable[[BaseEstimator, bool], Scorer | None]:
    return pkgutil.resolve_name(f"{__package__}.{path}")


def _apply_softmax(scorer: Scorer, model: BaseEstimator) -> Scorer:
    return LinkedScorer(scorer, "logits" if len(model.classes_) > 2 else "binary_logit")


def _extract_linear_scorer(model: BaseEstimator) -> LinearScorer:
    weights = np.array(np.atleast_2d(to_dense(model.coef_)).T, float, order="C")
    return LinearScorer(weights, np.zeros(weights.shape[1]) + model.intercept_)


def convert_logistic(
    model: LogisticRegression | LinearDiscriminantAnalysis, is_binary: bool
) -> Scorer:
    return (
        _extract_linear_scorer(model)
        if is_binary
        else _apply_softmax(_extract_linear_scorer(model), model)
    )


def convert_linear_margins(model: LinearSVC | RidgeClassifier, is_binary: bool) -> Scorer:
    linear = _extract_linear_scorer(model)
    return linear if is_binary or len(model.classes_) > 2 else LinkedScorer(linear, "binary_margin")


def convert_log_linear(model: LogLinearClassifier, is_binary: bool) -> Scorer:
    linear = _extract_linear_scorer(model)
    scorer = linear if len(model.classes_) > 2 else LinkedScorer(linear, "log_probability")
    return scorer if is_binary else _apply_softmax(scorer, model)


def convert_naive_bayes(model: GaussianNB, is_binary: bool) -> Scorer:
    """Expand each class's Gaussian log-likelihood into linear, constant and square terms."""
    center = model.theta_.mean(axis=0)
    means, variances = (model.theta_ - center).T, np.where(model.var_ > 0, model.var_, 1).T
    with np.errstate(divide="ignore"):
        priors = np.log(model.class_prior_)
    terms = [means / variances, priors - (np.log(variances) + means**2 / variances).sum(axis=0) / 2]
    terms.append(-0.5 / variances)
    weights, bias, square_weights = map(np.diff, terms) if is_binary else terms
    quadratic = QuadraticScorer(center, LinearScorer(weights, bias), square_weights)
    return quadratic if is_binary else LinkedScorer(quadratic, "logits")


def convert_priors(model: DummyClassifier, is_binary: bool) -> Scorer | None:
    if model.strategy != "prior":
        return None
    priors = to_log_odds(model.class_prior_[1:]) if is_binary else model.class_prior_
    return LinearScorer(np.zeros((model.n_features_in_, len(priors))), priors)


def convert_mlp(model: MLPClassifier, is_binary: bool) -> Scorer:
    network = NetworkScorer(
        tuple(map(LinearScorer, model.coefs_, model.intercepts_, strict=True)), model.activation
    )
    return LinkedScorer(network, "log_odds") if is_binary else _apply_softmax(network, model)


def convert_neighbors(model: KNeighborsClassifier, is_binary: bool) -> Scorer | None:
    if model.weights != "uniform" or model.effective_metric_ != "euclidean":
        return None
    votes = np.eye(len(model.classes_), dtype=np.int8)[model._y]
    vote_scores = np.arange(model.n_neighbors + 1) / model.n_neighbors
    if is_binary:
        votes, vote_scores = votes[:, 1:], to_log_odds(vote_scores)
    search = NeighborSearch(np.arange(len(votes)), np.arange(votes.shape[1]), votes)
    return NeighborsScorer(ReferencePoints(model._fit_X), (search,), votes.shape[1], vote_scores)


def convert_svc(model: SVC, is_binary: bool) -> Scorer | None:
    kernel = {
        "rbf": (float(model._gamma), 0, 0.0),
        "poly": (float(model._gamma), int(model.degree), float(model.coef0)),
        "linear": (1.0, 1, 0.0),
    }.get(model.kernel)
    if not kernel or hasattr(model, "predict_proba") or not model.degree:
        return None
    support, dual_coef = model.support_vectors_, to_dense(model.dual_coef_)
    center = (
        support.mean(axis=0) if model.kernel == "rbf" and not sparse.issparse(support) else None
    )
    # In LIBSVM's layout, the rows of `dual_coef` are the classes other than the vector's class.
    n_classes = len(model.classes_)
    pair_columns = np.zeros((n_classes, n_classes), int)
    pair_columns[np.triu_indices(n_classes, 1)] = np.arange(len(model.intercept_))
    dual_rows, vectors = np.nonzero(dual_coef)
    vector_classes = np.arange(n_classes).repeat(model.n_support_)[vectors]
    other_classes = dual_rows + (dual_rows >= vector_classes)
    columns = (pair_columns + pair_columns.T)[vector_classes, other_classes]
    entries = vectors, columns, dual_coef[dual_rows, vectors]
    centered_support = support if center is None else support - center
    machine = KernelMachine.from_coefficients(
        kernel, center, centered_support, entries, model.intercept_
    )
    if is_binary:
        return machine
    return LinkedScorer(machine, "pairwise_margins" if n_classes > 2 else "binary_margin")
