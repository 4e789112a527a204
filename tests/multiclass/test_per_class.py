"""Learner and sampler parameters that refer to classes, and inputs other than feature matrices."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bench.multiclass import CodeClassifier, UnsuitableError
from tests.support import make_class_blobs


def load_scaled_wine():
    """Load a dataset whose largest class is not the first in sorted order."""
    X, y = load_wine(return_X_y=True)
    return StandardScaler().fit_transform(X), np.array(["ash", "elm", "oak"])[y]


def test_priors_apply_under_native_and_are_rejected_under_a_code():
    X, y = load_scaled_wine()
    learner = GaussianNB(priors=[0.98, 0.01, 0.01], var_smoothing=10)
    native = CodeClassifier(learner, code="native").fit(X, y)
    assert_allclose(native.predict_proba(X), learner.fit(X, y).predict_proba(X))
    with pytest.raises(UnsuitableError, match="priors is set by class"):
        CodeClassifier(learner).fit(X, y)


@pytest.mark.parametrize("code", ["ovo", [[1], [-1]]])
def test_priors_of_two_classes_apply_to_matching_side(code):
    X, y = make_class_blobs([20, 40])
    learner = GaussianNB(priors=[0.9, 0.1])
    model = CodeClassifier(learner, code=code).fit(X, y)
    assert_allclose(model.predict_proba(X), learner.fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("code", ["native", "ovo", "ovr"])
def test_class_weight_inside_search_applies_to_its_class(code):
    X, y = load_scaled_wine()
    weighted = RidgeClassifier(100, class_weight={"ash": 50})
    search = GridSearchCV(make_pipeline(weighted), {"ridgeclassifier__alpha": [100]}, cv=2)
    direct, nested = (
        CodeClassifier(learner, code=code).fit(X, y) for learner in (weighted, search)
    )
    assert_allclose(nested.decision_function(X), direct.decision_function(X), atol=1e-8)
    assert (nested.predict(X) == "ash").sum() > (y == "ash").sum()


def test_class_weight_mapping_in_search_grid_is_rejected():
    search = GridSearchCV(RidgeClassifier(), {"class_weight": [None, {0: 5}]}, cv=2)
    with pytest.raises(UnsuitableError, match="class_weight is set by class"):
        CodeClassifier(search).fit(*make_class_blobs([10, 20, 15]))


@pytest.mark.parametrize("learner", [LogisticRegression, SVC])
def test_class_of_zero_weight_is_dropped_by_both_engines(learner):
    X, y = load_scaled_wine()
    expected = CodeClassifier(learner()).fit(X[y != "elm"], y[y != "elm"]).predict(X)
    for engine in ("fused", "plain"):
        model = CodeClassifier(learner(class_weight={"elm": 0}), engine=engine).fit(X, y)
        assert (model.predict(X) == expected).all()


@pytest.mark.parametrize(
    ("code", "scope", "expected_rows"),
    [("native", "binary", 278), ("ovr", "global", 3 * 278), ("ovo", "binary", 2 * 278)],
)
@pytest.mark.parametrize("sampler", [RandomOverSampler, SMOTE])
def test_sampling_strategy_applies_to_its_class(sampler, code, scope, expected_rows):
    X, y = load_scaled_wine()
    imbalance = sampler(sampling_strategy={"oak": 148})  # 100 more rows
    model = CodeClassifier(RidgeClassifier(), code=code, imbalance=imbalance, scope=scope)
    assert model.fit(X, y).train_rows_ == expected_rows


def test_sampling_strategy_integer_keys_refer_to_user_labels():
    X, y = make_class_blobs([20, 60, 40])
    for sampler, expected_rows in [
        (RandomUnderSampler(sampling_strategy={1: 5}), 65),
        (SMOTETomek(smote=SMOTE(sampling_strategy={0: 1000})), 1100),
    ]:
        model = CodeClassifier(RidgeClassifier(), code="native", imbalance=sampler).fit(X, y)
        assert model.train_rows_ == pytest.approx(expected_rows, rel=0.03)


class RowRecordingRidge(RidgeClassifier):
    def fit(self, X, y):
        self.rows_ = X.toarray() if sparse.issparse(X) else X
        return super().fit(X, y)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("categorical_features", [[0], ["colour"], "auto"])
def test_smotenc_keeps_encoded_categories_valid(categorical_features, container):
    rng = np.random.default_rng(0)
    X = np.column_stack([5 * rng.random(90), np.eye(3)[rng.integers(3, size=90)]])
    params = {
        "code": "native",
        "imbalance": SMOTENC(categorical_features),
        "categorical": [[1, 2, 3]],
    }
    model = CodeClassifier(RowRecordingRidge(), **params).fit(container(X), np.arange(90) < 15)
    rows = model.scorer_.models[0].rows_
    assert len(rows) == 150 and not np.isin(rows[:, 0], X[:, 0]).all()
    assert (np.sort(rows[:, 1:]) == [0, 0, 1]).all()


@pytest.mark.parametrize("categorical_features", [["colour"], "auto"])
def test_smotenc_finds_dataframe_columns_under_both_engines(categorical_features):
    X, y = make_class_blobs([50, 20, 12])
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "colour": pd.Categorical(np.arange(82) % 3)})
    fused, plain = (
        CodeClassifier(
            RidgeClassifier(),
            imbalance=SMOTENC(categorical_features),
            engine=engine,
            random_state=0,
        )
        for engine in ("fused", "plain")
    )
    assert_allclose(
        fused.fit(frame, y).binary_scores(frame), plain.fit(frame, y).binary_scores(frame)
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_gamma_scale_does_not_overflow_on_small_integers(dtype):
    X, y = load_digits(n_class=4, return_X_y=True)
    X, y = 15 * X[:200], y[:200]
    model = CodeClassifier(SVC(tol=1e-6))
    expected = model.fit(X, y).binary_scores(X)
    actual = model.fit(sparse.csr_array(X.astype(dtype)), y).binary_scores(X)
    assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("engine", ["fused", "plain"])
def test_gamma_accepts_multiple_of_scale(engine):
    X, y = make_class_blobs([30, 20, 10])
    relative, absolute = (
        CodeClassifier(SVC(gamma=gamma), engine=engine).fit(X, y).binary_scores(X)
        for gamma in ("0.3*scale", 0.3 / (4 * X.var()))
    )
    assert_allclose(relative, absolute, atol=1e-6)
    with pytest.raises(ValueError, match="'gamma' parameter"):
        CodeClassifier(SVC(gamma="big*scale"), engine=engine).fit(X, y)


@pytest.mark.parametrize("engine", ["fused", "plain"])
@pytest.mark.parametrize("wrap", [lambda svm: svm, make_pipeline])
def test_native_svm_with_ovo_decision_shape_matches_sklearn(wrap, engine):
    X, y = load_scaled_wine()
    learner = wrap(SVC(decision_function_shape="ovo"))
    model = CodeClassifier(learner, code="native", engine=engine).fit(X, y)
    assert (model.predict(X) == learner.fit(X, y).predict(X)).all()


@pytest.mark.parametrize("wrap", [lambda learner: learner, make_pipeline])
def test_weights_apply_with_metadata_routing_enabled(wrap):
    X, y = load_scaled_wine()
    model = CodeClassifier(wrap(RidgeClassifier()), imbalance="class_weight", engine="plain")
    expected = model.fit(X, y).binary_scores(X)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(model.fit(X, y).binary_scores(X), expected)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_fit_accepts_texts_for_vectorizing_pipeline(container):
    texts = container([f"{word} parcel {i}0" for i in range(6) for word in ("late", "lost", "wet")])
    y, learner = np.arange(18) % 3, make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = CodeClassifier(learner, code="ovr").fit(texts, y)
    expected = OneVsRestClassifier(learner).fit(texts, y).predict_proba(texts)
    assert_allclose(model.predict_proba(texts), expected)
    assert model.explain("lost parcel").query("predicted").index == [1]
    assert CodeClassifier(learner, decoder="dag").fit(texts, y).score(texts, y) == 1
    with pytest.raises(UnsuitableError, match="texts must be encoded"):
        CodeClassifier(learner, code="ovr", imbalance="smote").fit(texts, y)


@pytest.mark.parametrize(
    "params",
    [{}, {"code": "native"}, {"code": "ovr", "imbalance": "oversample", "calibrate": True}],
    ids=str,
)
def test_precomputed_kernel_matches_rbf_kernel(params):
    X, y = make_class_blobs([40, 30, 20])
    fit_params = {"sample_weight": np.arange(90) % 4}

    def cross_validate_scores(learner, rows):
        model = CodeClassifier(learner, random_state=0, **params)
        return cross_val_predict(
            model, rows, y, cv=2, method="decision_function", params=fit_params
        )

    precomputed_scores = cross_validate_scores(
        SVC(kernel="precomputed", tol=1e-7), rbf_kernel(X, gamma=0.05)
    )
    assert_allclose(
        precomputed_scores, cross_validate_scores(SVC(gamma=0.05, tol=1e-7), X), atol=1e-3
    )
