"""The tree engines, compared with scikit-learn. Random sample weights make ties unlikely."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier

from bench.multiclass import CodeClassifier
from tests.support import make_class_blobs


def make_weighted_data(sizes=(260, 160, 90, 50), missing_rate=0.0, seed=0):
    X, y = make_class_blobs(list(sizes), n_features=5, seed=seed)
    rng = np.random.default_rng(seed)
    X = X.astype(np.float32).astype(float)
    X[:, 1:4][rng.random((len(X), 3)) < missing_rate * (1 + (y == 1))[:, None]] = np.nan
    return X, y, rng.uniform(0.5, 2, len(y))


def fit_fused_and_plain(learner, X, y, weights=None, **settings):
    models = [
        CodeClassifier(learner, engine=engine, random_state=0, **settings).fit(X, y, weights)
        for engine in ("fused", "plain")
    ]
    assert [model.engine_ for model in models] == ["fused", "plain"]
    return models


def assert_same_scores(fused, plain, X, min_fraction=1.0):
    is_close = np.isclose(
        fused.scorer_.compute_scores(X), plain.scorer_.compute_scores(X), rtol=1e-3, atol=1e-3
    )
    assert is_close.mean() >= min_fraction


@pytest.mark.parametrize("missing_rate", [0, 0.1])
@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_leaf": 8},
        {"min_samples_leaf": 0.02, "criterion": "entropy"},
        {"max_depth": 3, "class_weight": "balanced"},
        {"max_leaf_nodes": 9, "min_samples_split": 60},
        {"min_impurity_decrease": 0.01},
        {"min_weight_fraction_leaf": 0.04},
    ],
    ids=str,
)
def test_decision_tree_matches_plain(params, missing_rate):
    X, y, weights = make_weighted_data(missing_rate=missing_rate)
    fused, plain = fit_fused_and_plain(
        DecisionTreeClassifier(**params), X, y, weights, code="native"
    )
    assert_same_scores(fused, plain, X)
    X_new = X + np.random.default_rng(1).normal(size=X.shape)
    X_new[::7, 0] = np.nan  # a feature without missing values in training
    assert_same_scores(fused, plain, X_new, min_fraction=0.98)


@pytest.mark.parametrize("n_distinct", [4, 40, 300, 70_000])
def test_each_sort_method_finds_the_best_split(n_distinct):
    rng = np.random.default_rng(0)
    X = rng.integers(n_distinct, size=(1500, 3)).astype(float)
    y = (X @ [7, 3, 2] / n_distinct + rng.normal(size=len(X))).clip(0, 11).astype(int)
    learner = DecisionTreeClassifier(min_samples_leaf=5)
    assert_same_scores(
        *fit_fused_and_plain(learner, X, y, rng.uniform(1, 2, len(y)), code="native"), X
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"code": "ovo"},
        {"code": "ecoc", "imbalance": "class_weight"},
        {"code": "ovr", "imbalance": "easy_ensemble"},
        {"code": "ovr", "imbalance": "oversample"},
        {"code": "ovo", "imbalance": "smote"},
        {"code": "ovr", "imbalance": "smote", "scope": "global"},
        {"code": "native", "imbalance": "easy_ensemble"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(max_depth=3, min_samples_leaf=10),
        RandomForestClassifier(2, max_depth=2, max_features=None, bootstrap=False),
        HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=4, l2_regularization=1),
    ],
    ids=["tree", "forest", "boosting"],
)
def test_tree_engines_match_plain_under_codes_and_treatments(learner, settings):
    X, y, weights = make_weighted_data((120, 80, 50))  # each value gets its own bin
    weights = None if settings.get("imbalance") == "smote" else weights
    assert_same_scores(
        *fit_fused_and_plain(learner, X, y, weights, **settings), X, min_fraction=0.97
    )


@pytest.mark.parametrize("missing_rate", [0, 0.1])
@pytest.mark.parametrize("sizes", [(500, 300), (400, 300, 200)])
@pytest.mark.parametrize(
    "params",
    [{"max_leaf_nodes": 6}, {"max_depth": 2, "max_bins": 16, "l2_regularization": 3.0}],
    ids=str,
)
def test_histogram_boosting_matches_plain(params, sizes, missing_rate):
    X, y, _ = make_weighted_data(sizes, missing_rate)
    learner = HistGradientBoostingClassifier(max_iter=8, learning_rate=0.3, **params)
    assert_same_scores(*fit_fused_and_plain(learner, X, y, code="native"), X)


@pytest.mark.parametrize(
    "learner",
    [
        RandomForestClassifier(15, min_samples_leaf=3),
        RandomForestClassifier(15, min_samples_leaf=3, class_weight="balanced", max_samples=0.5),
        RandomForestClassifier(15, max_depth=4, class_weight="balanced_subsample"),
        ExtraTreesClassifier(15, min_samples_leaf=3),
        HistGradientBoostingClassifier(max_iter=20, max_depth=2, max_features=0.4),
        HistGradientBoostingClassifier(max_depth=2, early_stopping=True, learning_rate=0.3),
    ],
    ids=str,
)
def test_randomized_ensembles_match_plain_in_distribution(learner):
    X, y, _ = make_weighted_data((900, 400, 100), missing_rate=0.05)

    def fit_probabilities(engine, seed):
        model = CodeClassifier(learner, code="native", engine=engine, random_state=seed)
        assert model.fit(X[::2], y[::2]).engine_ == engine
        return model.predict_proba(X[1::2])

    fused, plain, plain_other_seeds = (
        np.mean(
            [fit_probabilities(engine, seed) for seed in range(first_seed, first_seed + 3)], axis=0
        )
        for engine, first_seed in [("fused", 0), ("plain", 3), ("plain", 6)]
    )
    assert abs(fused - plain).mean() < 1.4 * abs(plain_other_seeds - plain).mean()


def test_tree_splits_accurately_with_more_values_than_ranks():
    X = np.random.default_rng(0).random((80_000, 1))
    model = CodeClassifier(DecisionTreeClassifier(max_depth=1)).fit(X, X[:, 0] > 0.3)
    assert list(model.predict([[0.2999], [0.3001]])) == [False, True]


@pytest.mark.parametrize(
    "learner", [DecisionTreeClassifier(), HistGradientBoostingClassifier(min_samples_leaf=1)]
)
def test_tree_engines_handle_extreme_missing_and_constant_features(learner):
    y = np.arange(30) % 3
    for values in ([1, 1 + 2e-16, 1 + 4e-16], [-1.7e308, 0, 1.7e308], [np.nan, 0, 1]):
        X = np.column_stack([np.full(30, np.nan), np.ones(30), np.array(values)[y]])
        assert (CodeClassifier(learner, code="native").fit(X, y).predict(X) == y).all()
    constant = CodeClassifier(learner, code="native").fit(X[:, :2], y)
    assert constant.predict_proba(X[:1, :2])[0] == pytest.approx([1 / 3] * 3)


def test_unsupported_tree_params_or_data_fall_back_to_plain():
    X, y, _ = make_weighted_data((30, 30, 30))
    X_categorical = pd.DataFrame(X).assign(kind=pd.Categorical(y)).rename(columns=str)
    cases = [
        (DecisionTreeClassifier(ccp_alpha=0.01), X),
        (DecisionTreeClassifier(), sparse.csr_array(X)),
        (HistGradientBoostingClassifier(max_iter=1), X_categorical),
        (HistGradientBoostingClassifier(max_iter=1), np.where(X > 8, np.inf, X)),
        (HistGradientBoostingClassifier(max_iter=1, max_leaf_nodes=None), X),
    ]
    for learner, rows in cases:
        assert CodeClassifier(learner).fit(rows, y).engine_ == "plain"
