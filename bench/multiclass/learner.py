"""Inspect, fit and score any scikit-learn classifier, also inside pipelines and searches."""

from sklearn import config_context, get_config
from sklearn.base import is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.boosters import Estimator, clone_learner, set_missing_seeds
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.gamma import with_standard_gamma
from bench.runtime.scorers.base import LinkedScorer, Scorer
from bench.runtime.scorers.external import PREDICTION_METHODS, ExternalEstimator


def get_final_step(learner: Estimator) -> Estimator:
    """Return the last step of a pipeline, at any depth, or `learner` if it is not a pipeline."""
    return get_final_step(learner[-1]) if isinstance(learner, Pipeline) else learner


def get_innermost_classifier(learner: Estimator) -> Estimator:
    """Return the classifier inside any nested pipelines and parameter searches."""
    final_step = get_final_step(learner)
    return get_innermost_classifier(final_step.estimator) if _is_search(final_step) else final_step


def _is_search(learner: Estimator) -> bool:
    return hasattr(learner, "refit") and hasattr(learner, "estimator")


def check_learner(learner: Estimator) -> None:
    """Raise a ValueError unless `learner` is a classifier with valid parameters."""
    if not hasattr(learner, "fit") or not hasattr(learner, "predict") or is_regressor(learner):
        raise ValueError(f"estimator must be a classifier, got {learner!r}.")
    if hasattr(learner, "_parameter_constraints"):
        # `learner.fit` would do this, but a fused engine never calls it.
        with_standard_gamma(learner)._validate_params()


def outputs_log_odds(learner: Estimator) -> bool:
    """Check whether the learner's scores are log-odds; otherwise they are margins."""
    return hasattr(learner, "predict_proba")


def wrap_as_scorer(model: Estimator, is_binary: bool) -> Scorer:
    """Wrap a fitted estimator in a runtime scorer that calls its prediction method.

    If `is_binary`, the scorer has one column: the log-odds or the margin of label 1. Otherwise it
    has a probability or a margin for each class.
    """
    methods = PREDICTION_METHODS if is_binary else PREDICTION_METHODS[1:]
    if is_binary and isinstance(
        get_final_step(model), LogisticRegression | LinearDiscriminantAnalysis
    ):
        # Their `decision_function` is the log-odds, more precise than a probability near 1.
        methods = PREDICTION_METHODS[2:]
    method = next(name for name in methods if hasattr(model, name))
    scorer = ExternalEstimator(model, method, is_binary)
    is_probability = is_binary and method == "predict_proba"
    return LinkedScorer(scorer, "probability") if is_probability else scorer


def get_min_training_rows(learner: Estimator, n_labels: int) -> int:
    """Return the smallest number of rows that the learner can be fitted on."""
    final_step = get_final_step(learner)
    if isinstance(final_step, KNeighborsClassifier):
        return final_step.n_neighbors
    return n_labels + isinstance(final_step, LinearDiscriminantAnalysis)


def clone_with_seed(estimator: Estimator, seed: int) -> Estimator:
    """Clone `estimator`, and set `seed` on each nested estimator that has no seed."""
    seeded_estimator = clone_learner(estimator)
    set_missing_seeds(seeded_estimator, seed)
    return seeded_estimator


def check_accepts_weights(learner: Estimator) -> None:
    """Raise an `UnsuitableError` unless the innermost classifier takes `sample_weight`."""
    classifier = get_innermost_classifier(learner)
    if not has_fit_parameter(classifier, "sample_weight"):
        raise UnsuitableError(
            f"{type(classifier).__name__}.fit does not accept sample_weight. Use another learner, "
            "or resample instead of weighting."
        )


def fit_weighted(
    model: Estimator, X: Matrix, y: Array, weights: Array | None, **fit_params: object
) -> Estimator:
    """Call `model.fit` with optional sample weights and `fit_params`, and return its result.

    The weights follow the user's metadata routing if that consumes them, and otherwise go to the
    innermost classifier.
    """
    if weights is None and not fit_params:
        return model.fit(X, y)
    if weights is not None:
        uses_routing = get_config()["enable_metadata_routing"] and not fit_params
        if uses_routing and get_routing_for_object(model).consumes("fit", ["sample_weight"]):
            return model.fit(X, y, sample_weight=weights)
        fit_params[_get_weight_keyword(model)] = weights
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **fit_params)


def _get_weight_keyword(learner: Estimator) -> str:
    """Return the keyword of `fit` that reaches the classifier, such as "svc__sample_weight"."""
    if isinstance(learner, Pipeline):
        step_name, final_step = learner.steps[-1]
        return f"{step_name}__{_get_weight_keyword(final_step)}"
    return _get_weight_keyword(learner.estimator) if _is_search(learner) else "sample_weight"
