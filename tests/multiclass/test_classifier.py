"""`CodeClassifier` as a scikit-learn estimator."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench.multiclass import CodeClassifier, LogLinearClassifier
from bench.multiclass.codes import CODES
from bench.multiclass.treatments import TREATMENTS
from tests.support import load_bundled_split, make_class_blobs


@parametrize_with_checks(
    [
        CodeClassifier(LogisticRegression(tol=1e-12)),
        CodeClassifier(LogisticRegression(tol=1e-12), code="ovr", imbalance="threshold"),
        CodeClassifier(RidgeClassifier(), code="ecoc"),
        CodeClassifier(RidgeClassifier(), code="ecoc_sparse", engine="plain"),
        CodeClassifier(SVC(gamma=0.5, tol=1e-10), code="ecoc_hadamard"),
        CodeClassifier(LogisticRegression(tol=1e-12, solver="newton-cholesky"), code="native"),
        LogLinearClassifier(tol=1e-12),
    ]
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("engine", ["plain", "fused"])
@pytest.mark.parametrize(
    "learner", [LogisticRegression(tol=1e-8, max_iter=1000), SVC(gamma=0.2, tol=1e-6)]
)
@pytest.mark.parametrize(
    ("code", "wrapper"), [("ovo", OneVsOneClassifier), ("ovr", OneVsRestClassifier)]
)
def test_predict_matches_sklearn_multiclass_wrappers(code, wrapper, learner, engine):
    X, y, X_test, _ = load_bundled_split("vehicle")
    model = CodeClassifier(learner, code=code, engine=engine).fit(X, y)
    assert model.engine_ == engine
    assert (model.predict(X_test) == wrapper(learner).fit(X, y).predict(X_test)).all()


def test_ovr_predict_proba_matches_sklearn():
    X, y = make_class_blobs([60, 30, 15])
    learner = LogisticRegression(tol=1e-8)
    model, reference = CodeClassifier(learner, code="ovr"), OneVsRestClassifier(learner)
    assert_allclose(
        model.fit(X, y).predict_proba(X), reference.fit(X, y).predict_proba(X), atol=1e-5
    )


def test_gamma_scale_matches_multiclass_svc():
    X, y = make_class_blobs([60, 40, 30, 20])
    model, reference = CodeClassifier(SVC(tol=1e-6)), SVC(tol=1e-6, break_ties=True)
    assert (model.fit(X, y).predict(X + 1) == reference.fit(X, y).predict(X + 1)).all()


@pytest.mark.parametrize(
    ("dataset", "code", "decoder", "C", "log2_gamma", "published_error"),
    [
        ("optdigits", "ovr", "auto", 2, -5, 2.73),
        ("optdigits", "ovo", "hinge", 8, -6, 3.78),
        ("letter", "ovo", "hinge", 32, -1, 3.85),
    ],
)
def test_svm_error_matches_rifkin_and_klautau(
    dataset, code, decoder, C, log2_gamma, published_error
):
    X, y, X_test, y_test = load_bundled_split(dataset)
    model = CodeClassifier(SVC(C=C, gamma=2.0**log2_gamma), code=code, decoder=decoder).fit(X, y)
    assert 100 * (1 - model.score(X_test, y_test)) == pytest.approx(published_error, abs=0.1)


@pytest.mark.parametrize(
    ("code", "imbalance"),
    [(code, "none") for code in [*CODES, "native"] if code not in ("ordinal", "ecoc_ternary")]
    + [("ovr", imbalance) for imbalance in [*TREATMENTS, "threshold"]],
)
def test_predict_is_invariant_to_class_names(code, imbalance):
    X, y = load_digits(n_class=5, return_X_y=True)
    X, names = X[:, 18:30], np.array(list("dbeac"))
    model = CodeClassifier(DecisionTreeClassifier(), code=code, imbalance=imbalance, random_state=0)
    predicted_indices = model.fit(X[:150], y[:150]).predict(X[150:])
    assert (model.fit(X[:150], names[y[:150]]).predict(X[150:]) == names[predicted_indices]).all()


@pytest.mark.parametrize("code", ["ovo", "ovr", "ecoc", "native"])
@pytest.mark.parametrize("engine", ["plain", "fused"])
def test_sample_and_class_weights_equal_repeated_rows(code, engine):
    X, y = make_class_blobs([60, 30, 15])
    weights = np.array([1, 3, 9])[y]

    def compute_scores(learner, *data):
        return CodeClassifier(learner, code=code, engine=engine).fit(*data).decision_function(X)

    expected = compute_scores(RidgeClassifier(), X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(compute_scores(RidgeClassifier(), X, y, weights), expected, atol=1e-8)
    weighted_learner = RidgeClassifier(class_weight={0: 1, 1: 3, 2: 9})
    assert_allclose(compute_scores(weighted_learner, X, y), expected, atol=1e-8)
    assert_allclose(compute_scores(make_pipeline(weighted_learner), X, y), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("code", "imbalance"),
    [(code, "none") for code in CODES] + [("ovo", name) for name in TREATMENTS],
)
def test_fit_accepts_pipeline_that_encodes_strings(code, imbalance):
    y = np.repeat(list("abc"), [30, 20, 10])
    X = pd.DataFrame({"word": y, "noise": np.linspace(0, 1, 60) * 7 % 1}, index=np.arange(60)[::-1])
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["word"]))
    learner = make_pipeline(encoder, LogisticRegression(C=100))
    model = CodeClassifier(learner, code=code, imbalance=imbalance, random_state=0)
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix, sparse.coo_array, list])
@pytest.mark.parametrize(
    ("learner", "engine"), [(SVC(tol=1e-6), "fused"), (DecisionTreeClassifier(), "plain")]
)
@pytest.mark.parametrize("sizes", [[40, 15], [40, 25, 15]])
def test_decision_function_is_independent_of_container_type(container, learner, engine, sizes):
    X, y = make_class_blobs(sizes)
    model = CodeClassifier(learner, code="ecoc_forest", imbalance="smote", random_state=0)
    model.set_params(engine=engine)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(container(X), y).decision_function(container(X)), expected, atol=1e-4)


def test_scores_depend_on_seed_but_not_on_n_jobs_or_pickling():
    X, y = make_class_blobs([40, 30, 20, 15, 10, 10])

    def fit_model(**params):
        tree = DecisionTreeClassifier(max_features=1, max_depth=3)
        return CodeClassifier(tree, code="ecoc", imbalance="smote", **params).fit(X, y)

    expected = fit_model(random_state=1).decision_function(X)
    with parallel_config("threading"):
        unpickled = pickle.loads(pickle.dumps(fit_model(random_state=1, n_jobs=2)))
    assert (unpickled.decision_function(X) == expected).all()
    assert (fit_model(random_state=2).decision_function(X) != expected).any()


def test_classifier_works_inside_sklearn_meta_estimators():
    X, y = make_class_blobs([40, 30, 20], spread=1.5)
    pipeline = make_pipeline(StandardScaler(), CodeClassifier(SVC(), random_state=0))
    grid = {"codeclassifier__code": ["ovo", "ecoc"], "codeclassifier__estimator__C": [1e-4, 1]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_["codeclassifier__estimator__C"] == 1
    assert CalibratedClassifierCV(pipeline, cv=3).fit(X, y).score(X, y) > 0.9


def test_failed_fit_leaves_model_unfitted():
    X, y = make_class_blobs([10, 20, 15])
    model = CodeClassifier(RidgeClassifier(), code="ovr").fit(X, y)
    with pytest.raises(ValueError, match="no length"):
        model.set_params(length=5).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_class_weight_treatment_supports_logistic_regression_cv():
    X, y = make_class_blobs([10, 20, 15], spread=0.5)
    learner = LogisticRegressionCV(
        Cs=[1], cv=2, l1_ratios=[0], scoring="accuracy", use_legacy_attributes=False
    )
    assert CodeClassifier(learner, imbalance="class_weight").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("name", ["code", "decoder", "imbalance", "scope", "engine"])
def test_unknown_option_error_lists_valid_options(name):
    with pytest.raises(ValueError, match=r"'nonsense'. Choose from: \w+, "):
        CodeClassifier(SVC(), **{name: "nonsense"}).fit(*make_class_blobs([5, 5]))


def test_import_skips_numba_and_fit_works_without_writable_cache():
    script = """
import sys, bench.multiclass, sklearn.naive_bayes
print({'hydra', 'mlflow', 'numba'} & set(sys.modules))
model = bench.multiclass.CodeClassifier(sklearn.naive_bayes.GaussianNB())
print(model.fit([[0], [1], [5], [6]], [0, 0, 1, 1]).engine_)
"""
    # Restrict numba to NUMBA_CACHE_DIR, and leave that empty.
    no_cache_environment = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
    }
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | no_cache_environment
    )
    assert output.split() == [b"set()", b"fused"]
