"""`SharedBoostingClassifier`, alone and as the learner of a code."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from bench.multiclass import CodeClassifier, SharedBoostingClassifier, UnsuitableError
from tests.support import make_class_blobs


def make_booster(**params):
    return SharedBoostingClassifier(random_state=0, **params)


def test_shared_boosting_passes_estimator_checks():
    reason = "Rows are counted for the leaves and drawn for early stopping."
    expected = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    check_estimator(make_booster(max_iter=30), expected_failed_checks=expected, on_skip=None)


def test_one_round_matches_regression_tree_with_newton_steps():
    X, y = make_class_blobs([60, 60, 60])
    exact_params = {
        "max_features": 1.0,
        "max_thresholds": 1.0,
        "max_bins": 255,
        "l2_regularization": 0,
    }
    model = make_booster(
        max_iter=1, max_leaf_nodes=3, min_samples_leaf=20, early_stopping=False, **exact_params
    )
    residuals = np.eye(3)[y] - 1 / 3
    tree = DecisionTreeRegressor(max_leaf_nodes=3, min_samples_leaf=20).fit(X, residuals)
    steps = (tree.predict(X) / (1 / 3 * 2 / 3)).clip(-2, 2)
    assert model.fit(X, y).predict_proba(X) == pytest.approx(softmax(0.15 * steps, 1), abs=1e-5)


def test_log_loss_is_close_to_bayes_optimal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    true_probabilities = softmax(X[:, :2] @ rng.normal(size=(2, 10)) - np.arange(10) / 3, axis=1)
    y = (rng.random((len(X), 1)) > true_probabilities.cumsum(axis=1)).sum(axis=1)
    model = make_booster().fit(X[:4000], y[:4000])
    assert model.n_iter_ < 200
    loss, optimal_loss = (
        log_loss(y[4000:], probabilities[4000:])
        for probabilities in (model.predict_proba(X), true_probabilities)
    )
    assert loss < optimal_loss + 0.1


@pytest.mark.parametrize(
    "settings",
    [
        {"code": "native"},
        {"code": "native", "imbalance": "easy_ensemble"},
        {"code": "ovr", "imbalance": "smote"},
        {"code": "ovr", "imbalance": "easy_ensemble"},
        {"code": "ovo", "imbalance": "oversample"},
        {"code": "ecoc", "imbalance": "smote", "scope": "global"},
    ],
    ids=str,
)
def test_accuracy_on_digits_under_codes_and_treatments(settings):
    X, y = load_digits(return_X_y=True)
    model = CodeClassifier(make_booster(max_iter=60, subsample=0.8), random_state=0, **settings)
    assert model.fit(X[::2], y[::2]).engine_ == "fused"
    assert model.score(X[1::2], y[1::2]) > 0.92


def test_code_columns_share_one_tree_per_round():
    X, y = make_class_blobs([40] * 5)
    model = CodeClassifier(make_booster(max_iter=7, early_stopping=False), code="ovo").fit(X, y)
    assert (len(model.scorer_.roots), model.binary_scores(X).shape[1]) == (7, 10)


def test_class_and_sample_weights_improve_balanced_accuracy():
    X, y = make_class_blobs([3000, 1000, 120], spread=4)
    class_weights = dict(enumerate(1 / np.bincount(y[::2])))
    unweighted, *weighted = (
        make_booster(class_weight=class_weight).fit(X[::2], y[::2], weights).predict(X[1::2])
        for class_weight, weights in [
            (None, None),
            ("balanced", None),
            (class_weights, None),
            (None, 1e60 / np.bincount(y[::2])[y[::2]]),
        ]
    )
    scores = [balanced_accuracy_score(y[1::2], predicted) for predicted in weighted]
    assert min(scores) > balanced_accuracy_score(y[1::2], unweighted) + 0.04


@pytest.mark.parametrize("split_param", ["groups", "time"])
@pytest.mark.parametrize("code", [None, "ovr"])
def test_early_stopping_holds_out_whole_groups_or_timestamps(split_param, code):
    rng = np.random.default_rng(0)
    group_ids = np.arange(200).repeat(5)
    X, random_labels = rng.normal(size=(200, 5))[group_ids], rng.integers(3, size=200)[group_ids]

    def compute_mean_confidence(**fit_params):
        model = (
            CodeClassifier(make_booster(max_iter=100), code=code)
            if code
            else make_booster(max_iter=100)
        )
        return model.fit(X, random_labels, **fit_params).predict_proba(X).max(axis=1).mean()

    assert (
        compute_mean_confidence(**{split_param: group_ids}) < 0.65 < 0.8 < compute_mean_confidence()
    )


def test_early_stopping_trains_on_class_seen_only_at_latest_times():
    X, y = make_class_blobs([300, 300, 30], spread=0.5)
    time = np.arange(len(y)) + 1000 * (y == 2)
    assert (make_booster().fit(X, y, time=time).predict(X[y == 2]) == 2).all()


def test_missing_values_are_informative_and_sparse_input_matches_dense():
    X, y = make_class_blobs([100, 100, 100], spread=20)
    X[y == 1, 2], X[y == 2, 3] = np.nan, 0
    dense_model, sparse_model = (make_booster().fit(rows, y) for rows in (X, sparse.csr_array(X)))
    assert dense_model.score(X, y) > 0.97
    assert (dense_model.predict_proba(X) == sparse_model.predict_proba(sparse.csr_array(X))).all()


def test_too_many_targets_raise_unsuitable_error():
    X, y = make_class_blobs([300] * 100)
    with pytest.raises(UnsuitableError, match="shorter code"):
        CodeClassifier(make_booster(), code="ovo").fit(X, y)
