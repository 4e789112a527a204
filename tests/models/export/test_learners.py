"""The runtime's scorers against the scikit-learn estimators that they were made from."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from bench.models.export.sklearn_learners import convert_estimator
from bench.multiclass import LogLinearClassifier
from bench.multiclass.learner import wrap_as_scorer
from bench.runtime.scorers.base import to_dense
from bench.runtime.scorers.external import ExternalEstimator
from bench.runtime.sparse import SparseRows
from bench.runtime.storage import OperationPacker, unpack_operations
from tests.support import make_class_blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SUPPORTED_ESTIMATORS = [
    LogisticRegression(),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
    LinearSVC(),
    RidgeClassifier(),
    LogLinearClassifier(),
    GaussianNB(),
    MLPClassifier([5], solver="lbfgs", max_iter=10, random_state=0),
    MLPClassifier([4, 3], "logistic", solver="lbfgs", max_iter=10, random_state=0),
    KNeighborsClassifier(),
    SVC(),
    SVC(kernel="poly", coef0=1),
    SVC(kernel="linear"),
    DecisionTreeClassifier(),
    RandomForestClassifier(3),
    ExtraTreesClassifier(3, min_samples_leaf=3),
    HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
]


def compute_reference_scores(model, X, is_binary):
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        return probabilities[:, 1:] if is_binary else probabilities
    margins = model.decision_function(X).reshape(X.shape[0], -1)
    return margins if is_binary or margins.shape[1] > 1 else np.hstack([-margins, margins])


@pytest.mark.parametrize("learner", SUPPORTED_ESTIMATORS, ids=repr)
@pytest.mark.parametrize(("sizes", "is_binary"), [([30, 20], 1), ([30, 20], 0), ([20] * 4, 0)])
def test_convert_estimator_reproduces_estimator_scores(learner, sizes, is_binary):
    X, y = make_class_blobs(sizes, n_features=6)
    X[np.abs(X) < 1] = 0
    X_new = X[::3] * np.linspace(0.5, 1.5, 6)
    inputs = [(X, X_new)]
    if get_tags(learner).input_tags.sparse:
        inputs.append((sparse.csr_array(X), SparseRows.from_csr(sparse.csr_array(X_new))))
    if get_tags(learner).input_tags.allow_nan:
        X_missing = np.where((y[:, None] == 1) & (X > 0), np.nan, X)
        inputs.append((X_missing, X_missing[::3, ::-1]))
    for X_train, rows in inputs:
        model = clone(learner).fit(X_train, y)
        expected = compute_reference_scores(model, to_dense(rows), is_binary)
        if is_binary and hasattr(model, "predict_proba"):
            expected = logit(expected.clip(1e-5, 1 - 1e-5))
        packer = OperationPacker()
        converted = unpack_operations(
            packer.pack(convert_estimator(model, is_binary)), packer.arrays, []
        )
        for scorer in converted, wrap_as_scorer(model, is_binary):
            actual = scorer.compute_scores(rows)
            np.testing.assert_allclose(scorer.compute_scores(rows[:1]), actual[:1], atol=1e-9)
            np.testing.assert_allclose(scorer.score_column(0, rows), actual[:, 0], atol=1e-9)
            if is_binary and hasattr(model, "predict_proba"):
                actual = actual.clip(logit(1e-5), -logit(1e-5))
            np.testing.assert_allclose(actual, expected, atol=2e-6)


def test_convert_svc_stores_compact_bands_for_many_classes():
    X, y = make_class_blobs([25] * 24, spread=1.5)
    model = SVC().fit(X, y)
    scorer = convert_estimator(model, is_binary=False)
    assert sum(band.coefficients.size for band in scorer.scorer.bands) <= model.dual_coef_.size
    np.testing.assert_allclose(
        scorer.compute_scores(X[::9]), model.decision_function(X[::9]), atol=1e-9
    )
    pairs = model.set_params(decision_function_shape="ovo").decision_function(X[::9])
    np.testing.assert_allclose(scorer.scorer.score_column(30, X[::9]), pairs[:, 30], atol=1e-9)


def test_neighbors_scorer_breaks_distance_ties_by_row_order():
    X = np.array([[0.1], [0.5], [0.1], [0.5], [0.3]]) + 7
    scorer = convert_estimator(KNeighborsClassifier(3).fit(X, [0, 1, 2, 2, 2]), is_binary=False)
    np.testing.assert_allclose(scorer.compute_scores(X[-1:]), [[1 / 3, 1 / 3, 1 / 3]])


@pytest.mark.parametrize("learner", [KNeighborsClassifier(p=1), SVC(kernel="sigmoid")], ids=repr)
def test_convert_estimator_wraps_unsupported_settings_as_external(learner):
    assert isinstance(
        convert_estimator(learner.fit(*make_class_blobs([9, 9, 9])), is_binary=False),
        ExternalEstimator,
    )
