"""Handle the learner parameters that refer to classes, such as `class_weight` and `priors`.

A binary learner sees the labels 0 and 1 for the two sides of its problem, and would apply such a
parameter to those. So class weights become sample weights, and the others are rejected wherever
their meaning would change.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.boosters import Estimator
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.learner import get_final_step, get_innermost_classifier
from bench.runtime.scorers.external import get_booster_library, iter_estimators

_WEIGHT_PARAMS = ("class_weight", "class_weights")
_PRIOR_PARAMS = ("priors", "class_prior")
_SIDE_WEIGHT_PARAMS = ("scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction")
_POSITIVE_CLASS_PARAMS = (*_SIDE_WEIGHT_PARAMS, "monotonic_cst", "monotone_constraints")
_REWEIGHTING_PARAMS = (*_WEIGHT_PARAMS, "auto_class_weights", "is_unbalance", "scale_pos_weight")


def pop_class_weights(
    learner: Estimator, y: Array, is_native: bool, label_order: Sequence[object] = ()
) -> Array | None:
    """Remove explicit class weights from `learner`, in place, and return them as sample weights.

    Parameters
    ----------
    learner : estimator
        A classifier, a pipeline or a parameter search.
    y : ndarray of shape (n_rows,)
        The user's labels.
    is_native : bool
        Whether the learner will be fitted on `y` itself. Weights inside a search then stay there.
    label_order : sequence, default=()
        The classes that a list of weights refers to; by default, the sorted labels.

    Returns
    -------
    ndarray of shape (n_rows,) or None
        None if the learner has no explicit weights. A setting such as "balanced" stays in place.
    """
    classifier = get_final_step(learner) if is_native else get_innermost_classifier(learner)
    if get_booster_library(classifier) == "catboost":
        weights = _pop_catboost_weights(classifier, list(label_order) or np.unique(y).tolist())
    elif isinstance(weights := getattr(classifier, "class_weight", None), Mapping):
        classifier.set_params(class_weight=None)
    if not isinstance(weights, Mapping):
        return None
    classes, class_indices = np.unique(y, return_inverse=True)
    labels = classes.tolist()
    if (unknown_keys := set(weights) - set(labels)) and not set(labels) <= set(weights):
        raise ValueError(f"class_weight has the keys {unknown_keys}, but the classes are {labels}.")
    class_weights = np.array([weights.get(label, 1.0) for label in labels], float)
    if not (class_weights >= 0).all():
        raise ValueError(f"class_weight must not be negative, got {weights}.")
    return class_weights[class_indices]


def _pop_catboost_weights(
    model: Estimator, label_order: Sequence[object]
) -> Mapping[object, float] | None:
    parameters = model.get_params()
    weights, labels = parameters.get("class_weights"), parameters.get("class_names", label_order)
    model.set_params(class_weights=None, class_names=None)
    if weights is None or isinstance(weights, Mapping):
        return weights
    if len(weights) != len(labels):
        raise ValueError(f"class_weights has {len(weights)} values, but the classes are {labels}.")
    return dict(zip(labels, weights, strict=True))


def is_reweighted(learner: Estimator) -> bool:
    """Check whether any nested parameter, such as `class_weight`, reweights the classes."""
    return bool(_find_active_params(learner, *_REWEIGHTING_PARAMS))


def needs_label_ranks(learner: Estimator) -> bool:
    """Check whether a native fit must get class indices instead of the user's labels.

    XGBoost requires them, and so does a parameter that refers to classes by position.
    """
    is_xgboost = "xgboost" in map(get_booster_library, iter_estimators(learner))
    positional_params = _find_active_params(learner, *_PRIOR_PARAMS, *_POSITIVE_CLASS_PARAMS)
    weight_params = _find_active_params(learner, *_WEIGHT_PARAMS)
    is_keyed = any(_is_keyed_by_label(value) for _, value in weight_params)
    return is_xgboost or bool(positional_params and not is_keyed)


def set_ovr_decision_shape(learner: Estimator) -> None:
    """Make each nested multiclass SVM return a margin per class, and not per pair of classes."""
    names = [name for name, _ in _iter_nested_params(learner, "decision_function_shape")]
    learner.set_params(**dict.fromkeys(names, "ovr"))


def check_binary_params(learner: Estimator, matrix: Array) -> None:
    """Raise an `UnsuitableError` for a parameter that would change meaning under this code."""
    weight_params = _find_active_params(learner, *_WEIGHT_PARAMS)
    rejected = [name for name, value in weight_params if _is_keyed_by_label(value)]
    if len(matrix) > 2:
        rejected += [name for name, _ in _find_active_params(learner, "class_weights")]
        prior_params = _find_active_params(learner, *_PRIOR_PARAMS)
        rejected += [name for name, value in prior_params if len(value) == len(matrix)]
        is_one_vs_rest = matrix.all() and ((matrix > 0).sum(axis=0) == 1).all()
        if not is_one_vs_rest:
            rejected += [name for name, _ in _find_active_params(learner, *_SIDE_WEIGHT_PARAMS)]
    if rejected:
        raise UnsuitableError(
            f"{rejected[0]} is set by class, but a binary learner sees only two sides. Use the "
            "native strategy, or weight the classes with sample_weight."
        )


def _find_active_params(learner: Estimator, *names: str) -> list[tuple[str, Any]]:
    """Find these parameters at any depth and in search grids, unless they are None, False or 1."""
    params = list(_iter_nested_params(learner, *names))
    for _, grids in _iter_nested_params(learner, "param_grid", "param_distributions"):
        for grid in [grids] if isinstance(grids, Mapping) else grids:
            for name, values in grid.items():
                if name.rpartition("__")[2] in names:
                    is_distribution = hasattr(values, "rvs")
                    params += [(name, value) for value in ([values] if is_distribution else values)]
    return [(name, value) for name, value in params if _is_active(value)]


def _is_active(value: object) -> bool:
    if isinstance(value, bool):
        return value
    return value is not None and not (isinstance(value, int | float) and value == 1)


def _iter_nested_params(learner: Estimator, *names: str) -> Iterator[tuple[str, Any]]:
    """Yield the full name and the value of each parameter in `names`, at any depth."""
    for name, value in learner.get_params().items():
        if name.rpartition("__")[2] in names:
            yield name, value


def _is_keyed_by_label(value: object) -> bool:
    values = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(element, Mapping) for element in values)
