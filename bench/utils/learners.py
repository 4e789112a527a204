"""The registry of estimator classes for which there is an engine, a converter or another default.

It holds only strings and numbers, so that any package can read it without importing scikit-learn
or compiling an engine. A learner that is not listed runs on the plain engine, and is exported
through skops.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache


@dataclass(frozen=True)
class LearnerInfo:
    """How the stages of the pipeline treat one estimator class.

    Attributes
    ----------
    options : mapping of str to str
        The built-in `learner` options that use the class, each with its name in reports.
    engine : str or None
        The fused engine, as "module:class" within `bench.multiclass.engines`.
    converter : str or None
        The function that converts a fitted estimator to a runtime scorer, as "module:function"
        within `bench.models.export`.
    encoding : str or None
        The default encoding, also of subclasses. None selects one from the estimator's tags.
    row_exponent : float
        A race assumes that the time of its options grows at least as `n_rows ** row_exponent`.
    """

    options: Mapping[str, str] = field(default_factory=dict)
    engine: str | None = None
    converter: str | None = None
    encoding: str | None = None
    row_exponent: float = 1.1


# By the path from which users import the class.
LEARNERS = {
    "sklearn.linear_model.LogisticRegression": LearnerInfo(
        {"logistic": "logistic regression"},
        engine="linear.smooth:LogisticEngine",
        converter="sklearn_learners:convert_logistic",
        encoding="sparse",
    ),
    "sklearn.linear_model.RidgeClassifier": LearnerInfo(
        {"least_squares": "least squares"},
        engine="linear.smooth:LeastSquaresEngine",
        converter="sklearn_learners:convert_linear_margins",
    ),
    "sklearn.linear_model.SGDClassifier": LearnerInfo(encoding="sparse"),
    "bench.multiclass.LogLinearClassifier": LearnerInfo(
        {"log_linear": "log-linear"},
        engine="linear.smooth:LogLinearEngine",
        converter="sklearn_learners:convert_log_linear",
        encoding="sparse",
    ),
    "sklearn.discriminant_analysis.LinearDiscriminantAnalysis": LearnerInfo(
        {"lda": "LDA"},
        engine="linear.discriminant:DiscriminantEngine",
        converter="sklearn_learners:convert_logistic",
    ),
    "sklearn.naive_bayes.GaussianNB": LearnerInfo(
        {"naive_bayes": "naive Bayes"},
        engine="linear.naive_bayes:NaiveBayesEngine",
        converter="sklearn_learners:convert_naive_bayes",
    ),
    "sklearn.svm.LinearSVC": LearnerInfo(
        {"svm_linear": "linear SVM"},
        engine="linear.smooth:LinearSVMEngine",
        converter="sklearn_learners:convert_linear_margins",
        encoding="sparse",
    ),
    "sklearn.svm.SVC": LearnerInfo(
        {"svm_rbf": "RBF SVM", "svm_poly": "polynomial SVM"},
        engine="kernel.svm:SVMEngine",
        converter="sklearn_learners:convert_svc",
        row_exponent=1.7,
    ),
    "sklearn.neighbors.KNeighborsClassifier": LearnerInfo(
        {"knn": "k-NN"},
        engine="kernel.neighbors:NeighborsEngine",
        converter="sklearn_learners:convert_neighbors",
        row_exponent=1.5,
    ),
    "sklearn.tree.DecisionTreeClassifier": LearnerInfo(
        {"tree": "decision tree"},
        engine="trees.forests:ForestEngine",
        converter="sklearn_trees:convert_forest",
    ),
    "sklearn.tree.ExtraTreeClassifier": LearnerInfo(engine="trees.forests:ForestEngine"),
    "sklearn.ensemble.RandomForestClassifier": LearnerInfo(
        {"forest": "random forest"},
        engine="trees.forests:ForestEngine",
        converter="sklearn_trees:convert_forest",
    ),
    "sklearn.ensemble.ExtraTreesClassifier": LearnerInfo(
        {"extra_trees": "extra trees"},
        engine="trees.forests:ForestEngine",
        converter="sklearn_trees:convert_forest",
    ),
    "sklearn.ensemble.HistGradientBoostingClassifier": LearnerInfo(
        {"boosting": "boosting"},
        engine="trees.boosting:BoostingEngine",
        converter="sklearn_trees:convert_hist_boosting",
    ),
    "bench.multiclass.SharedBoostingClassifier": LearnerInfo(
        {"boosting_shared": "shared boosting"},
        engine="trees.shared:SharedBoostingEngine",
        converter="sklearn_trees:convert_shared_boosting",
    ),
    "sklearn.neural_network.MLPClassifier": LearnerInfo(
        {"mlp": "MLP"}, converter="sklearn_learners:convert_mlp"
    ),
    "sklearn.dummy.DummyClassifier": LearnerInfo(converter="sklearn_learners:convert_priors"),
    "lightgbm.LGBMClassifier": LearnerInfo({"lightgbm": "LightGBM"}),
    "xgboost.XGBClassifier": LearnerInfo({"xgboost": "XGBoost"}),
    "catboost.CatBoostClassifier": LearnerInfo({"catboost": "CatBoost"}),
}
DISPLAY_NAMES = {
    option: name for info in LEARNERS.values() for option, name in info.options.items()
}
_INFO_BY_OPTION = {option: info for info in LEARNERS.values() for option in info.options}
_DEFAULT_INFO = LearnerInfo()


def get_class_info(estimator_class: type) -> LearnerInfo:
    """Return the entry of exactly this class, or the defaults.

    A subclass gets the defaults, because it may override what an engine or converter assumes.
    """
    return _find_info(estimator_class.__module__, estimator_class.__name__)


def get_option_info(option: str) -> LearnerInfo:
    """Return the entry of the built-in option `learner=OPTION`, or the defaults."""
    return _INFO_BY_OPTION.get(option, _DEFAULT_INFO)


@cache
def _find_info(module: str, class_name: str) -> LearnerInfo:
    """Search `module` and its parent packages, since a class is defined in a private submodule."""
    while module:
        if info := LEARNERS.get(f"{module}.{class_name}"):
            return info
        module = module.rpartition(".")[0]
    return _DEFAULT_INFO
