"""The linear and kernel engines, compared with the plain engine."""

import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from bench.models.pipeline import build_classifier
from bench.models.tuning import clone_with_params, expand_grid
from bench.multiclass import CodeClassifier, LogLinearClassifier, reuse_kernel_cache
from bench.multiclass.codes import CODES
from bench.multiclass.engines.fast_exp import exp_float32, exp_float64
from bench.multiclass.engines.kernel import smo, svm
from bench.multiclass.engines.kernel.kernel_cache import KernelRowCache
from bench.multiclass.engines.linear import dual_ascent, lbfgs
from bench.multiclass.engines.plain import PlainEngine
from bench.multiclass.treatments import TREATMENTS
from bench.utils.config_groups import BUILT_IN_ROOT
from tests.support import load_bundled_split, make_class_blobs, plan_command_line

# Tight tolerances, so that differences do not come from the solvers' stopping rules.
LEARNERS = {
    "logistic": LogisticRegression(solver="newton-cholesky", tol=1e-10),
    "least_squares": RidgeClassifier(1e-3, solver="svd"),
    "log_linear": LogLinearClassifier(tol=1e-9),
    "svm_linear": LinearSVC(tol=1e-9, max_iter=10**5, dual=False),
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4),
    "lda_svd": LinearDiscriminantAnalysis(),
    "naive_bayes": GaussianNB(),
    "knn": KNeighborsClassifier(),
    "svm_rbf": SVC(tol=1e-5),
    "svm_poly": SVC(kernel="poly", coef0=1, tol=1e-5),
    "svm_hinge": SVC(kernel="linear", C=0.1, tol=1e-5),
}
UNWEIGHTED_LEARNERS = ("lda", "lda_svd", "knn")


def assert_engines_agree(learner, X, y, weights=None, X_test=None, tol=5e-3, **settings):
    X_test = X if X_test is None else X_test
    fused, plain = (
        CodeClassifier(learner, engine=engine, random_state=0, **settings).fit(X, y, weights)
        for engine in ("fused", "plain")
    )
    assert fused.engine_ == "fused"
    method = "decision_function" if settings.get("code") == "native" else "binary_scores"
    assert_allclose(getattr(fused, method)(X_test), getattr(plain, method)(X_test), tol, tol)
    # Predictions may differ only where the best two classes are within that tolerance.
    differs = fused.predict(X_test) != plain.predict(X_test)
    decision_values = plain.decision_function(X_test)[differs]
    margins = (
        np.abs(decision_values)
        if decision_values.ndim == 1
        else np.diff(np.sort(decision_values)[:, -2:])
    )
    assert (margins < tol).all()


def make_problem(sizes=(90, 50, 25, 12)):
    X, y = make_class_blobs(list(sizes))
    return X / 4, y


@pytest.mark.parametrize("imbalance", sorted(set(TREATMENTS) - {"adasyn", "borderline_smote"}))
@pytest.mark.parametrize("name", LEARNERS)
def test_fused_matches_plain_under_each_treatment(name, imbalance):
    if name in UNWEIGHTED_LEARNERS and imbalance == "class_weight":
        pytest.skip("the learner does not support sample weights")
    for code, scope in [("ovo", "binary"), ("ovr", "global"), ("native", "global")]:
        settings = {"code": code, "scope": scope, "imbalance": imbalance}
        assert_engines_agree(LEARNERS[name], *make_problem((60, 30, 12)), **settings)


@pytest.mark.parametrize("sizes", [(20, 50), (50, 20)])
@pytest.mark.parametrize("name", LEARNERS)
def test_fused_matches_plain_in_native_mode_with_two_classes(name, sizes):
    assert_engines_agree(LEARNERS[name], *make_problem(sizes), code="native")


def list_documented_fused_learners():
    page = (BUILT_IN_ROOT / "docs" / "methods.md").read_text()
    rows = [line.split("|") for line in page.splitlines() if line.endswith("| yes |")]
    return [name for row in rows for name in re.findall(r"`(\w+)`", row[1])]


@pytest.mark.parametrize("name", list_documented_fused_learners())
def test_documented_fused_learners_never_use_plain_engine(name, monkeypatch):
    monkeypatch.delattr(PlainEngine, "fit")
    monkeypatch.delattr(PlainEngine, "fit_native")
    X, y = make_problem((30, 20, 15))
    for cell in plan_command_line(f"learner={name} strategy=ovo,native tune=grid")[0].cells:
        for params in [{}, expand_grid(cell.learner.grid)[-1]]:
            model = clone_with_params(build_classifier(cell), params).fit(X, y)
            assert model.engine_ == "fused" and len(model.predict(X)) == len(y)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("name", ["logistic", "knn", "svm_rbf"])
def test_fused_matches_plain_for_each_code(name, code):
    assert_engines_agree(LEARNERS[name], *make_problem(), code=code)


@pytest.mark.parametrize("name", LEARNERS)
def test_score_column_matches_plain_under_dag_decoder(name):
    assert_engines_agree(LEARNERS[name], *make_problem(), decoder="dag", imbalance="easy_ensemble")


@pytest.mark.parametrize("imbalance", ["none", "smote", "oversample", "threshold"])
@pytest.mark.parametrize("code", ["ovo", "ovr"])
def test_svm_with_kernel_cache_matches_plain(code, imbalance):
    X, y = make_problem((500, 300, 200, 30))
    assert_engines_agree(SVC(tol=1e-5), X, y, code=code, imbalance=imbalance)


DEGENERATE_INPUTS = {
    "duplicate rows": lambda X, y: (np.vstack([X, X, X[:20]]), np.r_[y, y, y[20:40]]),
    "constant columns": lambda X, y: (np.c_[X, np.zeros(len(y)), np.full(len(y), 2.0)], y),
    "one-row class": lambda X, y: (X, np.r_[9, y[1:]]),
    "separable": lambda X, y: (X / 10 + np.eye(4)[y], y),
    "more features than rows": lambda X, y: (
        np.random.default_rng(0).normal(size=(40, 70)),
        y[:40],
    ),
}


@pytest.mark.parametrize("case", DEGENERATE_INPUTS)
@pytest.mark.parametrize("name", LEARNERS)
def test_fused_matches_plain_on_degenerate_inputs(name, case):
    if (name, case) == ("knn", "duplicate rows"):
        pytest.skip("the engines break distance ties differently")
    assert_engines_agree(LEARNERS[name], *DEGENERATE_INPUTS[case](*make_problem()))


@pytest.mark.parametrize("name", sorted(set(LEARNERS) - {"svm_poly", "svm_linear"}))
def test_fused_scores_are_invariant_to_large_feature_offset(name):
    """The reference has no offset, because scikit-learn's solvers lose precision with one."""
    X, y = make_problem()
    plain = CodeClassifier(LEARNERS[name], engine="plain").fit(X, y)
    learner = clone(LEARNERS[name])
    if name == "svm_rbf":
        learner.set_params(gamma=1 / (4 * X.var()))
    offset = np.array([1e6, -1e5, 0, 1e3])
    fused = CodeClassifier(learner).fit(X + offset, y)
    assert_allclose(fused.binary_scores(X + offset), plain.binary_scores(X), 5e-3, 5e-3)


@pytest.mark.parametrize("C", [1e-6, 1e4])
@pytest.mark.parametrize("name", ["logistic", "svm_linear", "svm_rbf"])
def test_fused_matches_plain_at_extreme_c(name, C):
    learner = clone(LEARNERS[name]).set_params(C=C)
    assert_engines_agree(learner, *make_problem((60, 40, 20)), code="ovr", tol=3e-2)


@pytest.mark.parametrize("name", sorted(set(LEARNERS) - set(UNWEIGHTED_LEARNERS)))
def test_fused_matches_plain_with_sample_weights(name):
    X, y = make_problem()
    assert_engines_agree(LEARNERS[name], X, y, np.random.default_rng(0).integers(0, 9, len(y)) / 2)


def make_sparse_problem(n_rows, n_features, density, n_classes=3):
    """Generate three dense features and many sparse ones, like a table with a text column."""
    rng = np.random.default_rng(0)
    sparse_features = sparse.random_array((n_rows, n_features - 3), density=density, rng=rng)
    X = sparse.hstack([rng.normal(1, 1, (n_rows, 3)), sparse_features], format="csr")
    logits = X @ rng.normal(size=(n_features, n_classes))
    y = (logits - logits.mean(axis=0) + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return X[::2], y[::2], X[1::2]


@pytest.mark.parametrize("name", ["logistic", "svm_linear", "knn", "svm_rbf", "svm_poly"])
def test_fused_matches_plain_on_sparse_input(name):
    X, y, X_test = make_sparse_problem(500, 30, 0.2)
    assert_engines_agree(LEARNERS[name], X, y, X_test=X_test, code="ovr", imbalance="smote")


WIDE_LEARNERS = {
    "logistic": LogisticRegression(solver="newton-cg", tol=1e-7),
    "least_squares": RidgeClassifier(tol=1e-7),
    "log_linear": LogLinearClassifier(tol=1e-7),
    "svm_linear": LinearSVC(C=0.3, tol=1e-7, dual=False),
}


@pytest.mark.parametrize(
    ("code", "imbalance"),
    [("native", "class_weight"), ("ovr", "oversample"), ("ecoc_sparse", "none"), ("ovo", "smote")],
)
@pytest.mark.parametrize(("n_features", "is_dense"), [(600, False), (450, True), (60, True)])
@pytest.mark.parametrize("name", WIDE_LEARNERS)
def test_linear_engines_match_plain_with_many_features(name, n_features, is_dense, code, imbalance):
    X, y, X_test = make_sparse_problem(200, n_features, 0.03)
    if is_dense:
        X, X_test = X.toarray(), X_test.toarray()
    assert_engines_agree(WIDE_LEARNERS[name], X, y, X_test=X_test, code=code, imbalance=imbalance)


@pytest.mark.parametrize("code", ["native", "ovr"])
@pytest.mark.parametrize("max_epochs", [300, 2], ids=["dual_ascent", "lbfgs_fallback"])
@pytest.mark.parametrize(("C", "n_features"), [(0.01, 500), (30, 500), (1, 100)])
def test_logistic_default_tol_is_accurate_for_many_sparse_classes(
    C, n_features, max_epochs, code, monkeypatch
):
    monkeypatch.setattr(dual_ascent, "_MAX_EPOCHS", max_epochs)
    X, y, X_test = make_sparse_problem(600, n_features, 0.02, n_classes=20)
    exact = CodeClassifier(
        clone(WIDE_LEARNERS["logistic"]).set_params(C=C), code=code, engine="plain"
    )
    fused = CodeClassifier(LogisticRegression(C=C), code=code).fit(X, y)
    assert_allclose(fused.predict_proba(X_test), exact.fit(X, y).predict_proba(X_test), atol=0.03)


def test_svm_with_many_classes_matches_plain_for_row_and_batch():
    X, y = make_problem([12] * 20)
    assert_engines_agree(LEARNERS["svm_rbf"], X, y, X_test=X[:1])
    assert_engines_agree(LEARNERS["svm_rbf"], X, y)


@pytest.mark.parametrize("dataset", ["glass", "yeast", "car", "soybean"])
@pytest.mark.parametrize("name", ["logistic", "lda", "naive_bayes", "svm_rbf"])
def test_fused_predictions_match_plain_on_bundled_datasets(name, dataset):
    X, y, X_test, _ = load_bundled_split(dataset)
    for code in ["ovr"] if dataset == "soybean" else ["ovr", "native"]:
        fused, plain = (
            CodeClassifier(LEARNERS[name], code=code, engine=engine).fit(X, y)
            for engine in ("fused", "plain")
        )
        assert (fused.engine_, plain.engine_) == ("fused", "plain")
        assert (fused.predict(X_test) == plain.predict(X_test)).mean() >= 0.995


@pytest.mark.parametrize("shape", [(300, 20), (3000, 3)], ids=["brute_force", "kd_tree"])
def test_neighbors_break_distance_ties_by_lowest_index(shape):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=shape) + 1000.0, rng.integers(3, size=shape[0])
    neighbors = cdist(X[:200], X).argsort(axis=1, kind="stable")[:, :5]
    model = CodeClassifier(KNeighborsClassifier(), code="native").fit(X, y)
    assert_allclose(model.predict_proba(X[:200]), np.eye(3)[y[neighbors]].mean(axis=1))


class SVCSubclass(SVC):
    pass


@pytest.mark.parametrize(
    "learner",
    [
        SVCSubclass(),
        SVC(kernel="sigmoid"),
        SVC(class_weight="balanced"),
        SVC(max_iter=10**4),
        SVC(tol=0.5),
        LogisticRegression(tol=0.1),
        LogisticRegression(fit_intercept=False),
        LogisticRegression(l1_ratio=1, solver="liblinear"),
        LogisticRegression(C=np.inf),
        LinearSVC(loss="hinge", max_iter=10**5),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        LinearDiscriminantAnalysis(priors=np.array([0.5, 0.5])),
        KNeighborsClassifier(weights="distance"),
        KNeighborsClassifier(p=1),
    ],
    ids=str,
)
def test_unsupported_learner_falls_back_to_plain(learner):
    assert CodeClassifier(learner).fit(*make_problem()).engine_ == "plain"


def test_numpy_scalar_params_use_fused_engine():
    for learner in (SVC(C=np.int64(10)), KNeighborsClassifier(np.int64(3), p=np.int64(2))):
        assert CodeClassifier(learner).fit(*make_problem()).engine_ == "fused"


def test_invalid_params_raise_the_learners_error():
    with pytest.raises(ValueError, match="'C' parameter of SVC"):
        CodeClassifier(SVC(C=-1)).fit(*make_problem())


def test_linear_engine_averages_bags_into_one_scorer():
    X, y = make_problem()
    model = CodeClassifier(LogisticRegression(), imbalance="easy_ensemble").fit(X, y)
    assert model.n_models_ == 60 and model.scorer_.weights.shape == (4, 6)


@pytest.mark.parametrize("imbalance", ["none", "smote"])
def test_small_kernel_cache_limits_memory_and_preserves_scores(imbalance, monkeypatch):
    X, y = make_problem((1500, 1000, 500))
    model = CodeClassifier(SVC(tol=1e-5), code="ovr", imbalance=imbalance, random_state=0)
    expected = model.fit(X, y).binary_scores(X)
    monkeypatch.setattr(svm, "SHARED_CACHE_BYTES", 10**6)
    monkeypatch.setattr(svm, "PRIVATE_CACHE_BYTES", 10**6)
    tracemalloc.start()
    model.fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8e6  # the full kernel matrix would take 36e6
    assert_allclose(model.binary_scores(X), expected, atol=1e-3)


@pytest.mark.parametrize("sizes", [(90, 50), (400, 300)])
def test_svm_warns_at_step_limit(sizes, monkeypatch):
    monkeypatch.setattr(smo, "_MAX_STEPS", 10)
    X, y = make_problem(sizes)
    with pytest.warns(ConvergenceWarning, match="SVM solver did not converge"):
        CodeClassifier(SVC(C=1e9)).fit(X, np.random.default_rng(0).permutation(y))


@pytest.mark.parametrize(
    ("learner", "remedy"),
    [(LogisticRegression(), "decrease C"), (RidgeClassifier(), "increase alpha")],
)
def test_lbfgs_warns_at_iteration_limit(learner, remedy, monkeypatch):
    monkeypatch.setattr(dual_ascent, "_MAX_EPOCHS", 1)
    monkeypatch.setattr(lbfgs, "_MAX_ITERATIONS", 1)
    X, y, _ = make_sparse_problem(100, 500, 0.02)
    with pytest.warns(ConvergenceWarning, match=f"L-BFGS did not converge to tol=0.0001.*{remedy}"):
        CodeClassifier(learner, code="ovr").fit(X, y)


def test_reuse_kernel_cache_computes_each_row_once_over_c_grid(monkeypatch):
    X, y = make_problem((400, 300, 200))
    loaded, load_rows = [], KernelRowCache.load_rows

    def record_rows(cache, point_indices):
        loaded.extend(point_indices)
        load_rows(cache, point_indices)

    monkeypatch.setattr(KernelRowCache, "load_rows", record_rows)
    with reuse_kernel_cache():
        reused = [CodeClassifier(SVC(C=C), code="ovr").fit(X.copy(), y) for C in (0.1, 1, 10)]
        assert len(loaded) == len(set(loaded)) > 0
        other_data_model = CodeClassifier(SVC(), code="ovr").fit(X[::-1], y)
    for model, rows in [(reused[2], X), (other_data_model, X[::-1])]:
        assert_allclose(
            model.binary_scores(X), clone(model).fit(rows, y).binary_scores(X), atol=1e-2
        )


def test_fast_exp_matches_numpy():
    x = np.linspace(-60, 0, 500)
    assert_allclose(
        [exp_float64(value) for value in np.r_[5 * x, -5 * x]], np.exp(np.r_[5 * x, -5 * x]), 1e-13
    )
    assert_allclose([exp_float32(value) for value in np.float32(x)], np.exp(x), rtol=1e-5)
