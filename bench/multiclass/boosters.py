"""Clone, seed and configure nested estimators, including LightGBM, XGBoost and CatBoost.

These three depart from scikit-learn's estimator conventions. They are optional dependencies, so
they are recognized by module name and never imported here first.
"""

import copy
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from sklearn.base import clone

from bench.multiclass.arrays import Array, Matrix
from bench.runtime.scorers.external import bind_thread_count, get_booster_library, iter_estimators

type Estimator = Any  # CatBoost's estimators do not inherit from `BaseEstimator`

_SEED_ALIASES = ("random_state", "random_seed", "seed")
_THREAD_ALIASES = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")
_EARLY_STOPPING_ALIASES = {
    "catboost": ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model"),
    "lightgbm": (
        *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
    ),
    "xgboost": ("early_stopping_rounds",),
}
_POOL_COLUMNS = ("cat_features", "text_features", "embedding_features")
_CONSTANT_FEATURES_MESSAGE = "All features are either constant or ignored"


def make_cloneable(learner: Estimator) -> Estimator:
    """Return `learner`, or a copy in which `sklearn.clone` works on each nested CatBoost model.

    CatBoost's `get_params` returns copies, so `clone` rejects any list or dict parameter.
    """
    if not _find_models(learner, "catboost"):
        return learner
    learner = copy.deepcopy(learner)
    for model in _find_models(learner, "catboost"):
        _set_clone_hook(model)
    return learner


def clone_learner(learner: Estimator) -> Estimator:
    """Return `sklearn.clone(learner)`, also where `learner` contains a CatBoost model."""
    return clone(make_cloneable(learner))


def _set_clone_hook(model: Estimator) -> Estimator:
    model.__sklearn_clone__ = partial(_clone_catboost, model)  # CatBoost does not pickle it
    return model


def _clone_catboost(model: Estimator) -> Estimator:
    return bind_thread_count(_set_clone_hook(type(model)(**model.get_params())))


def _find_models(learner: Estimator, library: str) -> list[Estimator]:
    return [model for model in iter_estimators(learner) if get_booster_library(model) == library]


def iter_params(learner: object) -> Iterator[tuple[Estimator, dict[str, Any]]]:
    """Yield each nested estimator whose parameters can be set, with its own parameters."""
    for model in iter_estimators(learner):
        is_locked = get_booster_library(model) == "catboost" and model.is_fitted()
        if hasattr(model, "get_params") and not is_locked:
            yield model, model.get_params(deep=False)


def set_missing_seeds(learner: Estimator, seed: int) -> None:
    """Set `random_state` on each nested estimator that has no seed."""
    for model, parameters in iter_params(learner):
        if get_booster_library(model):
            has_seed = any(parameters.get(name) is not None for name in _SEED_ALIASES)
            names = [] if has_seed else ["random_state"]
        else:
            names = [
                name
                for name in parameters
                if name.endswith("random_state") and parameters[name] is None
            ]
        if names:
            model.set_params(**dict.fromkeys(names, seed))


def limit_threads(learner: Estimator) -> None:
    """Set one thread on each nested estimator that would otherwise use every core.

    An explicit positive count is kept. To libraries other than scikit-learn, None is every core.
    """
    for model, parameters in iter_params(learner):
        counts = {name: parameters[name] for name in _THREAD_ALIASES if name in parameters}
        if get_booster_library(model) == "catboost":
            counts.setdefault("thread_count", None)
        # An estimator without parameters inherits `object.__init__`, which has no `__module__`.
        is_sklearn = getattr(model.__init__, "__module__", "").startswith("sklearn.")
        names = [name for name, count in counts.items() if isinstance(count, int) and count < 1]
        if not is_sklearn and all(count is None for count in counts.values()):
            names = list(counts)
        if names:
            model.set_params(**dict.fromkeys(names, 1))


def set_class_count(learner: Estimator, n_classes: int) -> None:
    """Set `num_class` for an explicit multiclass objective, which a binary problem also needs."""
    for model in _find_models(learner, "lightgbm") + _find_models(learner, "xgboost"):
        if str(model.objective).startswith(("multi", "softmax", "ova", "ovr")):
            model.set_params(num_class=n_classes)


def get_early_stopping_params(model: Estimator) -> list[str]:
    """Return the names of the parameters for which this booster needs validation rows."""
    if not (library := get_booster_library(model)):
        return []
    parameters = model.get_params()
    if parameters.get("eval_fraction"):  # CatBoost then holds out rows itself
        return []
    return [name for name in _EARLY_STOPPING_ALIASES[library] if parameters.get(name)]


def build_validation_kwargs(
    model: Estimator, X: Matrix, y: Array, weights: Array | None
) -> dict[str, Any]:
    """Build the keyword arguments that pass validation rows to this booster's `fit`."""
    library, weight_list = get_booster_library(model), None if weights is None else [weights]
    if library == "xgboost":
        return {"eval_set": [(X, y)], "sample_weight_eval_set": weight_list, "verbose": False}
    if library == "lightgbm":
        return {"eval_X": (X,), "eval_y": (y,), "eval_sample_weight": weight_list}
    columns = {name: value for name, value in model.get_params().items() if name in _POOL_COLUMNS}
    pool = import_module("catboost").Pool(X, y, weight=weights, thread_count=1, **columns)
    return {"eval_set": pool}


def is_constant_features_error(error: Exception) -> bool:
    """Check whether CatBoost raised `error` because no feature varies.

    Other libraries predict the class priors in that case.
    """
    return type(error).__name__ == "CatBoostError" and _CONSTANT_FEATURES_MESSAGE in str(error)
