"""The imbalance treatments and their neighbor search."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import NearMiss, TomekLinks
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.svm import SVC

from bench.multiclass import CodeClassifier, UnsuitableError
from bench.multiclass.sample import Sample
from bench.multiclass.treatments import TREATMENTS
from bench.multiclass.treatments.context import TreatmentContext
from bench.multiclass.treatments.feature_space import FeatureSpace
from bench.multiclass.treatments.neighbor_search import find_nearest_neighbors
from tests.support import make_class_blobs

ACTIVE_TREATMENTS = [name for name in TREATMENTS if name != "none"] + ["threshold"]
SMOTE_VARIANTS = ["smote", "borderline_smote", "adasyn", "smote_tomek"]


def apply_treatment(name, X, y, categorical=None):
    rng = np.random.default_rng(0)
    context = TreatmentContext(
        FeatureSpace(X, categorical), rng, lambda label, text: None, y, np.unique(y), None
    )
    return TREATMENTS[name](Sample(np.arange(len(y)), y), context)


def make_imbalanced_split():
    """Make a training set of 400, 120, 40 and 16 rows, and a balanced test set."""
    X, y = make_class_blobs([800] * 4, spread=3.5)
    train_indices = [np.flatnonzero(y == k)[:size] for k, size in enumerate([400, 120, 40, 16])]
    is_train = np.isin(np.arange(len(y)), np.concatenate(train_indices))
    return X[is_train], y[is_train], X[~is_train], y[~is_train]


@pytest.mark.parametrize("scope", ["binary", "global"])
@pytest.mark.parametrize("code", ["ovo", "ovr", "ecoc", "native"])
@pytest.mark.parametrize("imbalance", [*ACTIVE_TREATMENTS, SMOTE(), NearMiss()], ids=str)
def test_treatment_increases_recall_of_rarest_class(imbalance, code, scope):
    X, y, X_test, y_test = make_imbalanced_split()

    def compute_rare_recall(imbalance):
        params = {"code": code, "imbalance": imbalance, "scope": scope, "random_state": 0}
        model = CodeClassifier(LogisticRegression(), **params).fit(X, y)
        return recall_score(y_test, model.predict(X_test), average=None)[3]

    assert compute_rare_recall(imbalance) > compute_rare_recall("none") + 0.05


@pytest.mark.parametrize("code", ["ovo", "ovr", "ecoc", "native"])
@pytest.mark.parametrize("imbalance", ["threshold", "easy_ensemble"])
def test_treatment_increases_balanced_accuracy_of_margin_learner(imbalance, code):
    X, y, X_test, y_test = make_imbalanced_split()

    def compute_score(imbalance):
        model = CodeClassifier(SVC(), code=code, imbalance=imbalance, random_state=0).fit(X, y)
        return balanced_accuracy_score(y_test, model.predict(X_test))

    assert compute_score(imbalance) > compute_score("none") + 0.03


@pytest.mark.parametrize("rarest_size", [1, 2, 3])
def test_threshold_moving_does_not_overpredict_tiny_class(rarest_size):
    X, y = make_class_blobs([150, 100, rarest_size], spread=1.0)
    assert CodeClassifier(SVC(), imbalance="threshold", random_state=0).fit(X, y).score(X, y) > 0.9


def test_calibration_preserves_effect_of_treatment():
    X, y, X_test, y_test = make_imbalanced_split()
    recalls = [
        recall_score(y_test, model.fit(X, y).predict(X_test), average=None)[3]
        for imbalance in ("none", "class_weight")
        for model in [CodeClassifier(SVC(), imbalance=imbalance, calibrate=True, random_state=0)]
    ]
    assert recalls[1] > recalls[0] + 0.1


def test_threshold_subtracts_prior_log_odds_and_rejects_rebalanced_fit():
    X, y = make_class_blobs([60, 30, 15])
    model = CodeClassifier(LogisticRegression(), code="ovr").fit(X, y)
    original_scores = model.binary_scores(X)
    shifted_scores = model.set_params(imbalance="threshold").binary_scores(X)
    assert_allclose(
        original_scores - shifted_scores, np.tile(np.log([60 / 45, 30 / 75, 15 / 90]), (105, 1))
    )
    with pytest.raises(UnsuitableError, match="twice"):
        model.set_params(estimator__class_weight="balanced").fit(X, y).predict(X)
    model = CodeClassifier(LogisticRegression(), imbalance="smote").fit(X, y)
    with pytest.raises(UnsuitableError, match="twice"):
        model.set_params(imbalance="threshold").predict(X)


@pytest.mark.parametrize("name", sorted(set(ACTIVE_TREATMENTS) - {"threshold", "smote_tomek"}))
def test_treatment_equalizes_label_weights(name):
    for bag in apply_treatment(name, *make_class_blobs([50, 20, 7])):
        assert_allclose(bag.sum_weights_by_label(), bag.sum_weights_by_label()[0])


def test_easy_ensemble_maximizes_distinct_majority_rows():
    for majority_size in (200, 35):
        bags = apply_treatment("easy_ensemble", *make_class_blobs([majority_size, 10]))
        majority_rows = [bag.row_indices[bag.labels == 0] for bag in bags]
        assert [len(set(rows)) for rows in majority_rows] == [10] * 10
        assert len(set(np.concatenate(majority_rows))) == min(majority_size, 100)


def test_smote_interpolates_between_nearest_neighbors():
    X, y = make_class_blobs([80, 20])
    (bag,) = apply_treatment("smote", X, y)
    minority = X[y == 1]
    neighbors = minority[
        NearestNeighbors(n_neighbors=5).fit(minority).kneighbors(return_distance=False)
    ]
    segment_lengths = np.linalg.norm(neighbors - minority[:, None], axis=2)
    assert len(bag.synthetic) == 60
    for row in bag.synthetic:
        path_lengths = np.linalg.norm(row - minority, axis=1)[:, None] + np.linalg.norm(
            row - neighbors, axis=2
        )
        assert (path_lengths - segment_lengths).min() < 1e-9


@pytest.mark.parametrize("sizes", [[80, 30], [80, 30, 50]])
def test_tomek_links_match_imbalanced_learn(sizes):
    X, y = make_class_blobs(sizes, spread=5)
    (oversampled,), (cleaned,) = (
        apply_treatment("smote", X, y),
        apply_treatment("smote_tomek", X, y),
    )
    expected, _ = TomekLinks(sampling_strategy="all").fit_resample(
        oversampled.get_features(X), oversampled.labels
    )
    assert len(expected) < 80 * len(sizes)
    assert_allclose(cleaned.get_features(X), expected)


@pytest.mark.parametrize("name", ["borderline_smote", "adasyn"])
def test_smote_variant_generates_rows_near_class_boundary(name):
    X = np.random.default_rng(0).random((300, 1)) * np.repeat([[-1], [9]], [260, 40], axis=0)
    X[:260] += 1
    y = np.repeat([0, 1], [260, 40])
    X[260:266] = np.linspace(0.99, 1.02, 6)[:, None]
    assert (
        apply_treatment(name, X, y)[0].synthetic.mean()
        < apply_treatment("smote", X, y)[0].synthetic.mean() - 1
    )


@pytest.mark.parametrize("shape", [(300, 20), (4500, 3)])
def test_find_nearest_neighbors_matches_sklearn(shape):
    X, query_indices = np.random.default_rng(0).normal(1e6, 1, shape), np.arange(0, 300, 7)
    index = NearestNeighbors(n_neighbors=5, algorithm="ball_tree").fit(X)
    assert (
        find_nearest_neighbors(X, query_indices, 5)
        == index.kneighbors(return_distance=False)[query_indices]
    ).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_approximate_neighbor_search_has_high_recall(container, monkeypatch):
    monkeypatch.setattr("bench.multiclass.treatments.neighbor_search._MAX_EXACT_PAIRS", 10**6)
    X, query_indices = make_class_blobs([700] * 10, n_features=12)[0], np.arange(0, 7000, 20)
    expected = (
        NearestNeighbors(n_neighbors=2).fit(X).kneighbors(X[query_indices], return_distance=False)
    )
    neighbors = find_nearest_neighbors(container(X), query_indices, 3)
    assert (neighbors[:, 0] == expected[:, 1]).mean() > 0.97 and (
        neighbors != query_indices[:, None]
    ).all()


def test_smote_copies_nan_only_from_nearer_parent():
    X, y = make_class_blobs([400, 2])
    X[np.flatnonzero(y)[0], 0] = np.nan
    missing_fractions = np.isnan(apply_treatment("smote", X, y)[0].synthetic).mean(axis=0)
    assert_allclose(missing_fractions, [0.5, 0, 0, 0], atol=0.08)


@pytest.mark.parametrize("name", SMOTE_VARIANTS)
@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("categorical", [None, [[1, 2, 3], [4, 5, 6]]])
def test_synthetic_rows_keep_categories_valid(name, container, categorical):
    rng = np.random.default_rng(0)
    one_hot = np.eye(3)[rng.integers(3, size=(90, 2))].reshape(90, 6)
    X, y = np.column_stack([5 * rng.random(90), one_hot]), np.repeat([0, 1], [75, 15])
    synthetic = apply_treatment(name, container(X), y, categorical)[0].synthetic
    rows = synthetic.toarray() if sparse.issparse(synthetic) else np.asarray(synthetic)
    assert set(np.unique(rows[:, 1:])) == {0, 1}
    assert (rows[:, 1:].reshape(-1, 3).sum(axis=1) == 1).all()
    assert not np.isin(rows[:, 0], X[:, 0]).all()


@pytest.mark.parametrize("scope", ["binary", "global"])
@pytest.mark.parametrize(
    ("imbalance", "sizes", "spread", "note"),
    [
        ("smote", [60, 30, 5], 3, "Class 2: SMOTE had too few rows"),
        ("smote", [60, 30, 1], 3, "Class 2: SMOTE had a single training row"),
        ("adasyn", [60, 30, 15], 0.1, "Class 2: no row lies at a border"),
        ("borderline_smote", [60, 58, 15], 0.1, "Class 1: no row lies at a border"),
        ("threshold", [60, 30, 1], 3, "Class 2: no inner fold could test it"),
    ],
)
def test_fallback_note_names_its_class(imbalance, sizes, spread, note, scope):
    model = CodeClassifier(SVC(), imbalance=imbalance, scope=scope, random_state=0)
    assert any(note in line for line in model.fit(*make_class_blobs(sizes, spread)).notes_)


def test_knn_problem_smaller_than_n_neighbors_is_repeated_with_note():
    X, y = make_class_blobs([30, 20, 1], spread=0.1)
    model = CodeClassifier(KNeighborsClassifier(), imbalance="undersample", random_state=0)
    assert model.fit(X, y).score(X, y) == 1
    assert any("repeated" in line for line in model.notes_)
    with pytest.raises(UnsuitableError, match="does not accept sample_weight"):
        model.set_params(imbalance="class_weight").fit(X, y)
