"""Fused engines against scikit-learn at extreme feature scales and sample weights."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from bench.multiclass import CodeClassifier
from tests.support import make_class_blobs

X, y = make_class_blobs([60, 50, 40], spread=1.5)


@pytest.mark.parametrize(
    "learner",
    [
        SVC(),
        SVC(kernel="poly", coef0=1),
        KNeighborsClassifier(),
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        DecisionTreeClassifier(max_depth=2),
    ],
    ids=repr,
)
def test_scale_invariant_learner_ignores_feature_scale(learner):
    model = CodeClassifier(learner, random_state=0)
    expected = model.fit(X, y).predict(X)
    for scale in (1e-100, 1e-20, 1e-9, 1e9, 1e19, 1e100):
        assert (model.fit(X * scale, y).predict(X * scale) == expected).mean() > 0.99
        assert model.engine_ == "fused"


@pytest.mark.parametrize("learner", [DecisionTreeClassifier(), ExtraTreesClassifier(3)], ids=repr)
@pytest.mark.parametrize("code", ["native", "ovo"])
@pytest.mark.parametrize(("weight", "engine"), [(1e5, "fused"), (1e10, "plain"), (1e-15, "plain")])
def test_trees_fall_back_to_plain_on_extreme_weights(learner, code, weight, engine):
    weights = np.append(weight, np.ones(len(y) - 1))

    def apply_weights(X, y, rng):
        return X, y, weights[: len(y)]

    for options, sample_weight in (({}, weights), ({"imbalance": apply_weights}, None)):
        model = CodeClassifier(learner, code=code, random_state=0, **options)
        model.fit(X, y, sample_weight)
        assert (model.engine_, bool(model.notes_)) == (engine, engine == "plain")
        assert model.score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("learner", "n_features", "is_sparse", "scale", "weight"),
    [
        (LogisticRegression(C=1e10), 450, True, 1, 1),
        (LogisticRegression(), 450, True, 1, 1e10),
        (LogisticRegression(), 450, False, 1e6, 1),
        (LogisticRegression(), 40, False, 1e9, 1),
        (LinearSVC(), 40, False, 1e9, 1),
        (RidgeClassifier(), 450, True, 1e30, 1),
    ],
    ids=repr,
)
def test_nearly_unpenalized_linear_model_is_accurate(learner, n_features, is_sparse, scale, weight):
    X, y = make_class_blobs([30, 30, 30], spread=4.0, n_features=n_features)
    X = scale / 8 * (sparse.csr_array(X * (abs(X) > 5)) if is_sparse else X)
    for code in ("native", "ovo"):
        model = CodeClassifier(learner, code=code).fit(X[::2], y[::2], np.full(45, weight))
        assert model.score(X[1::2], y[1::2]) > 0.8


def test_tree_with_one_huge_weight_matches_scikit_learn():
    weights, tree = np.append(1e10, np.ones(len(y) - 1)), DecisionTreeClassifier(random_state=0)
    model, X_new = CodeClassifier(tree, code="native").fit(X, y, weights), X[::-1] * 0.9
    assert (model.predict(X_new) == tree.fit(X, y, weights).predict(X_new)).mean() > 0.95
