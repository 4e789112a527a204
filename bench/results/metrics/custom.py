"""Adapt a user's metric function or scikit-learn scorer, so that it scores stored predictions."""

import inspect
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from bench.results.metrics.base import LabeledPredictions, Metric
from bench.runtime.operation import Array
from bench.utils import plugins
from bench.utils.errors import UserError

_PROBABILITY_PARAMETERS = ("y_proba", "y_prob", "y_score", "probabilities")
_LOSS_SUFFIXES = ("loss", "error", "cost")  # scikit-learn's convention for smaller is better


def load_custom_metric(name: str) -> Metric:
    """Import the callable with the dotted `name`, and wrap it according to its signature.

    With three required parameters it is a scorer, `(estimator, X, y)`, and is maximized.
    Otherwise it is `(y_true, y_pred)`, and receives probabilities if its second parameter has a
    name such as `y_proba`. It is minimized if `name` ends in "loss", "error" or "cost".
    """
    user_function = plugins.import_target(name)
    if not callable(user_function):
        raise UserError(f"metric={name} must be callable, got {type(user_function).__name__}.")
    parameters = list(inspect.signature(user_function).parameters.values())
    n_required = sum(
        parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        for parameter in parameters
    )
    accepts_labels = any(
        parameter.name == "labels" and parameter.default is None for parameter in parameters
    )

    def call_scorer(model: _ReplayClassifier) -> object:
        return user_function(model, None, model.y_true)

    def score_probabilities(model: _ReplayClassifier) -> object:
        # `y_true` alone does not identify the columns if a class has no test rows.
        keywords = {"labels": model.classes_} if accepts_labels else {}
        return user_function(model.y_true, model.predict_proba(None), **keywords)

    def score_labels(model: _ReplayClassifier) -> object:
        return user_function(model.y_true, model.predict(None))

    if n_required == 3:
        is_ranking = _is_ranking(getattr(user_function, "_score_func", user_function))
        return Metric(name, "labels", 1, _make_score_function(name, call_scorer, is_ranking))
    sign = -1 if name.endswith(_LOSS_SUFFIXES) else 1
    if any(parameter.name in _PROBABILITY_PARAMETERS for parameter in parameters[1:2]):
        function = _make_score_function(name, score_probabilities, _is_ranking(user_function))
        return Metric(name, "probabilities", sign, function)
    return Metric(name, "labels", sign, _make_score_function(name, score_labels))


def _is_ranking(function: Callable[..., object]) -> bool:
    """Test whether `function` depends only on ranks: scikit-learn then names an input `y_score`."""
    return list(inspect.signature(function).parameters)[1:2] == ["y_score"]


class _ReplayClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that ignores `X`, and returns stored predictions as the user's labels."""

    def __init__(self, predictions: LabeledPredictions) -> None:
        self.predictions, self.labels = predictions, _parse_labels(predictions.classes)
        self.classes_, self.y_true = np.sort(self.labels), self.labels[predictions.y_true]

    def predict(self, X: None) -> Array:
        return self.labels[self.predictions.predicted]

    def predict_proba(self, X: None) -> Array:
        if self.predictions.probabilities is None:
            raise ValueError("this record holds no probabilities")
        probabilities = self.predictions.probabilities[:, self.labels.argsort()].astype(float)
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def _make_score_function(
    name: str, score_model: Callable[[_ReplayClassifier], object], is_ranking: bool = False
) -> Callable[[LabeledPredictions], float]:
    """Wrap `score_model` so that its exceptions and invalid results raise `UserError`."""

    def score(predictions: LabeledPredictions) -> float:
        # Each fold has its own calibrator, so only uncalibrated scores rank across folds.
        if is_ranking and predictions.log_scores is not None:
            uncalibrated = np.exp(predictions.log_scores, dtype=float)
            predictions = replace(predictions, probabilities=uncalibrated)
        try:
            value = score_model(_ReplayClassifier(predictions))
        except Exception as error:
            description = plugins.format_user_error(error)
            raise UserError(f"The metric {name} raised {description}") from error
        if not isinstance(value, numbers.Real):
            raise UserError(f"The metric {name} must return one number, got {value!r:.60}.")
        return float(value)

    return score


def _parse_labels(classes: Sequence[str]) -> Array:
    """Convert class names to booleans or numbers if all allow it, as the user's code expects."""
    if set(classes) == {"False", "True"}:
        return np.array([name == "True" for name in classes])
    for number_type in (int, float):
        try:
            labels = [number_type(name) for name in classes]
        except ValueError:
            continue
        if [str(label).removesuffix(".0") for label in labels] == list(classes):
            return np.array(labels)
    return np.array(list(classes), object)
