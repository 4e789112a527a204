"""One conformance suite for every learner that runs on the plain engine."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from bench.models.export import conversion
from bench.models.pipeline import build_classifier
from bench.multiclass import CodeClassifier, UnsuitableError
from bench.multiclass.boosters import limit_threads
from bench.multiclass.learner import get_final_step
from bench.runtime.sparse import SparseRows
from bench.utils import plugins
from bench.utils.errors import UserError
from tests.multiclass.external_learners import (
    BOOSTERS,
    LEARNERS,
    ReversedClasses,
    make_catboost,
    make_clusters,
    make_lightgbm,
    make_xgboost,
    needs_catboost,
)
from tests.support import make_class_blobs, plan_command_line

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BOOSTER_NAMES = ["lightgbm", "xgboost", pytest.param("catboost", marks=needs_catboost)]


def predict_as_exported(model, X):
    member = pickle.loads(pickle.dumps(conversion.build_member(model, model.classes_.tolist())))
    return model.classes_[member.predict_indices(X)]


def build_cell_classifier(learner, overrides=""):
    (cell,) = plan_command_line(overrides or "seed=0")[0].cells
    return build_classifier(
        cell.with_nodes(learner={"name": "custom", "estimator": plugins.to_config_node(learner)})
    )


@pytest.mark.parametrize("name", BOOSTER_NAMES)
def test_booster_config_learns_rare_classes(name):
    X, y = make_class_blobs([16, 600, 200, 16], spread=1.0)
    y = np.array(["oak", "elm", "fir", "ash"])[y]
    model = build_classifier(plan_command_line(f"learner={name} strategy=native")[0].cells[0]).fit(
        X[::2], y[::2]
    )
    assert recall_score(y[1::2], model.predict(X[1::2]), average="macro") > 0.75


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [
        ("lightgbm", (3, 15), r"lightgbm is not installed.*bench\[boosters\]"),
        ("xgboost", (3, 14), r"xgboost is not installed.*bench\[boosters\]"),
        ("catboost", (3, 14), r"catboost is not installed.*bench\[boosters\]"),
        ("catboost", (3, 15), r"no build for Python 3\.15.*Python 3\.14"),
    ],
)
def test_missing_booster_names_cause_and_fix(name, version, message, monkeypatch):
    (cell,) = plan_command_line("seed=0")[0].cells
    cell = cell.with_nodes(learner={"name": name, "estimator": {"_target_": f"{name}.Classifier"}})
    with monkeypatch.context() as patch, pytest.raises(UserError, match=message):
        patch.setitem(sys.modules, name, None)
        patch.setattr(sys, "version_info", version)
        build_classifier(cell)


@pytest.mark.parametrize("make_learner", LEARNERS)
@pytest.mark.parametrize("code", ["native", "ovo", "ovr"])
def test_predictions_use_original_labels(make_learner, code):
    for labels in (["10", "2", "1"], [7, -1, 30], ["10", "9"], [True, False]):
        X, y = make_clusters(labels)
        model = CodeClassifier(make_learner(), code=code, engine="plain", random_state=0).fit(X, y)
        assert (model.predict(X) == y).mean() > 0.95
        assert list(predict_as_exported(model, X)) == list(model.predict(X))


@pytest.mark.parametrize("make_learner", LEARNERS)
def test_fit_accepts_pair_with_constant_features(make_learner):
    X, y = make_clusters(["a", "b", "c"])
    X[y != "a"] = [0, 1, 1]
    with pytest.warns() if make_learner is make_catboost else np.errstate(all="ignore"):
        model = CodeClassifier(make_learner(), engine="plain", random_state=0).fit(X, y)
        assert np.isfinite(model.decide(X).evidence).all()
        assert list(model.predict(X) == "a") == list(y == "a")
        assert list(predict_as_exported(model, X)) == list(model.predict(X))


@pytest.mark.parametrize("make_learner", LEARNERS)
@pytest.mark.parametrize("code", ["native", "ovo"])
def test_sample_weight_applies_to_rows_of_its_class(make_learner, code):
    X, y = make_class_blobs([40, 40], spread=30.0, n_features=1)
    X = np.sign(X - np.median(X))
    for label in (0, 1):
        model = CodeClassifier(make_learner(), code=code, engine="plain", random_state=0)
        assert (model.fit(X, y, np.where(y == label, 5.0, 0.5)).predict(X) == label).all()


@pytest.mark.parametrize("make_booster", BOOSTERS)
def test_random_state_seeds_booster_unless_it_has_a_seed(make_booster):
    X, y = make_class_blobs([60, 50])
    options = {"subsample": 0.5} | ({"subsample_freq": 1} if make_booster is make_lightgbm else {})

    def score_rows(random_state, **params):
        learner = make_pipeline(StandardScaler(), make_booster(**options | params))
        return (
            CodeClassifier(learner, random_state=random_state).fit(X, y).binary_scores(X).tolist()
        )

    assert score_rows(0) == score_rows(0) != score_rows(1)
    alias = "random_seed" if make_booster is make_catboost else "seed"
    assert score_rows(0, **{alias: 5}) == score_rows(1, **{alias: 5})


@pytest.mark.parametrize("make_booster", BOOSTERS)
@pytest.mark.parametrize("code", ["native", "ovo", "ovr"])
@pytest.mark.parametrize("sizes", [[70, 30], [30, 70]])
def test_scale_pos_weight_applies_to_second_class(make_booster, code, sizes):
    X, y = make_class_blobs(sizes, spread=8.0)
    booster = make_booster(scale_pos_weight=9, random_state=0)
    expected = clone(booster).fit(X, y).predict_proba(X)[:, 1]
    numbered = pd.Categorical.from_codes(y, ["2", "10"], ordered=True)  # as a cell passes labels
    for labels, positive in ((y, 1), (numbered, "10")):
        model = CodeClassifier(booster, code=code).fit(X, labels)
        row = list(model.classes_).index(positive)
        if code == "native":
            actual = model.predict_proba(X)[:, row]
        else:
            actual = expit(model.binary_scores(X)[:, 0] * model.code_[row, 0])
        assert actual == pytest.approx(expected, abs=1e-5)
        assert list(predict_as_exported(model, X)) == list(model.predict(X))


@pytest.mark.parametrize("make_booster", BOOSTERS)
def test_scale_pos_weight_is_rejected_if_sides_are_arbitrary(make_booster):
    X, y = make_clusters([0, 1, 2])
    with pytest.raises(UnsuitableError, match="scale_pos_weight is set by class"):
        CodeClassifier(make_booster(scale_pos_weight=9)).fit(X, y)
    assert CodeClassifier(make_booster(scale_pos_weight=9), code="ovr").fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make_booster", BOOSTERS)
@pytest.mark.parametrize("params", [{}, {"early_stopping_rounds": 3}])
def test_booster_accepts_sparse_arrays(make_booster, params):
    X, y = make_clusters(["a", "b", "c"])
    X = sparse.csr_array(X * (X > 0.05))
    model = CodeClassifier(make_booster(**params), random_state=0).fit(X, y)
    assert (
        list(model.predict(X))
        == list(predict_as_exported(model, SparseRows.from_csr(X)))
        == list(y)
    )


def test_wrapped_xgboost_accepts_text_labels():
    X, y = make_clusters(["oak", "elm", "fir"])
    model = CodeClassifier(CalibratedClassifierCV(make_xgboost(), cv=2), code="native")
    assert model.fit(X, y).score(X, y) == 1


def test_monotonic_constraint_applies_to_second_class():
    X, y = np.arange(30.0)[:, None], np.arange(30) >= 20
    assert CodeClassifier(DecisionTreeClassifier(monotonic_cst=[1])).fit(X, y).score(X, y) == 1


def test_priors_follow_numeric_label_order():
    X, y = make_class_blobs([30, 30, 30], spread=50.0)
    labels = pd.Categorical.from_codes(y, ["1", "2", "10"], ordered=True)
    model = CodeClassifier(GaussianNB(priors=[0.001, 0.998, 0.001]), code="native", engine="plain")
    assert set(model.fit(X, labels).predict(X)) == {"2"}


@pytest.mark.parametrize(
    "booster", [make_lightgbm(objective="multiclass"), make_xgboost(objective="multi:softprob")]
)
@pytest.mark.parametrize("class_count", [{}, {"num_class": 3}])
def test_multiclass_objective_fits_binary_problems(booster, class_count):
    X, y = make_clusters([0, 1, 2])
    assert CodeClassifier(clone(booster).set_params(**class_count)).fit(X, y).score(X, y) == 1


@needs_catboost
@pytest.mark.parametrize("code", ["native", "ovo"])
@pytest.mark.parametrize(
    "params",
    [
        {"class_weights": [1, 500, 1]},
        {"class_weights": {2: 500}},
        {"class_weights": [500, 1, 1], "class_names": [2, 10, 1]},
    ],
)
def test_catboost_class_weights_apply_to_their_class(code, params):
    X, y = make_class_blobs([30, 30, 30], spread=50.0)
    labels = pd.Categorical.from_codes(y, ["1", "2", "10"], ordered=True)
    model = clone(build_cell_classifier(make_catboost(**params), f"strategy={code}"))
    assert (model.fit(X, labels).predict(X) == "2").mean() > 0.9


@needs_catboost
def test_catboost_list_parameters_survive_nested_clones():
    X, y = make_clusters([0, 1])
    search = GridSearchCV(make_catboost(ignored_features=[0]), {"depth": [2, 3]}, cv=2)
    model = clone(CodeClassifier(make_pipeline(StandardScaler(), search))).fit(X, y)
    assert model.score(X, y) == 1
    assert np.array_equal(model.binary_scores(X), model.binary_scores(X * [0, 1]))


def count_rounds(model):
    booster = get_final_step(model)
    booster = getattr(booster, "best_estimator_", booster)
    if hasattr(booster, "tree_count_"):
        return booster.tree_count_
    return booster.best_iteration_ if hasattr(booster, "booster_") else booster.best_iteration + 1


@pytest.mark.parametrize("make_booster", BOOSTERS)
@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (lambda booster: booster, {"code": "native", "imbalance": "class_weight"}),
        (lambda booster: booster, {"imbalance": "smote"}),
        (lambda booster: make_pipeline(StandardScaler(), booster), {"imbalance": "class_weight"}),
        (lambda booster: make_sampling_pipeline(RandomOverSampler(), booster), {}),
        (lambda booster: GridSearchCV(booster, {"learning_rate": [0.5]}, cv=2), {}),
    ],
    ids=["weights", "synthetic", "pipeline", "sampler", "search"],
)
def test_early_stopping_ends_fit_on_held_out_rows(make_booster, wrap, options):
    X, y = make_class_blobs([120, 80], spread=3.0)
    learner = wrap(make_booster(n_estimators=300, early_stopping_rounds=3))
    model = CodeClassifier(learner, random_state=0, **options).fit(X + 100, y)
    (fitted,) = model.scorer_.models if "code" in options else model.scorer_.models[0]
    assert 0 < count_rounds(fitted) < 60
    assert model.score(X + 100, y) > 0.65


@pytest.mark.parametrize("make_booster", BOOSTERS)
def test_early_stopping_keeps_groups_together(make_booster):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 6
    X, y = rng.normal(size=(100, 4))[groups], rng.integers(2, size=100)[groups]
    model = CodeClassifier(make_booster(n_estimators=40, early_stopping_rounds=3), random_state=0)
    shuffled = count_rounds(model.fit(X, y).scorer_.models[0][0])
    assert count_rounds(model.fit(X, y, groups=groups).scorer_.models[0][0]) < 15 < shuffled


@pytest.mark.parametrize("make_booster", BOOSTERS)
def test_early_stopping_is_disabled_without_rows_to_hold_out(make_booster):
    X, y = make_clusters([0, 1], n_rows_per_class=1)
    model = CodeClassifier(make_booster(early_stopping_rounds=3), random_state=0).fit(X, y)
    assert np.isfinite(model.binary_scores(X)).all()


@pytest.mark.parametrize("make_booster", BOOSTERS)
def test_early_stopping_inside_other_wrapper_is_rejected(make_booster):
    learner = BaggingClassifier(make_booster(early_stopping_rounds=3))
    with pytest.raises(UnsuitableError, match="early_stopping_rounds needs validation rows"):
        CodeClassifier(learner).fit(*make_clusters([0, 1]))


@pytest.mark.parametrize("make_booster", BOOSTERS)
@pytest.mark.parametrize("all_cores", [None, -1])
def test_build_limits_nested_estimators_to_one_thread(make_booster, all_cores):
    name = "thread_count" if make_booster is make_catboost else "n_jobs"
    pipeline = make_pipeline(StandardScaler(), make_booster(**{name: all_cores}))
    grid = {pipeline.steps[-1][0]: [make_booster(**{name: all_cores})]}
    search = build_cell_classifier(GridSearchCV(pipeline, grid, n_jobs=-1)).estimator
    ((candidate,),) = search.param_grid.values()
    assert search.n_jobs == 1
    assert search.estimator[-1].get_params()[name] == candidate.get_params()[name] == 1


def test_limit_threads_accepts_estimator_without_init():
    learner = BaggingClassifier(ReversedClasses(), n_jobs=-1)
    limit_threads(learner)
    assert learner.n_jobs == 1


@needs_catboost
def test_catboost_predicts_on_its_thread_count(monkeypatch):
    from catboost import CatBoost

    thread_counts, original = [], CatBoost._base_predict

    def record_thread_count(self, pool, kind, start, end, thread_count, *rest):
        thread_counts.append(thread_count)
        return original(self, pool, kind, start, end, thread_count, *rest)

    monkeypatch.setattr(CatBoost, "_base_predict", record_thread_count)
    X, y = make_clusters([0, 1])
    search = GridSearchCV(make_catboost(thread_count=None), {"depth": [2]}, scoring="f1", cv=2)
    for learner in (make_catboost(), VotingClassifier([("search", search)], voting="soft")):
        model = build_cell_classifier(learner).fit(X, y)
        assert list(model.predict(X)) == list(predict_as_exported(model, X))
    assert set(thread_counts) == {1}


@pytest.mark.parametrize("name", BOOSTER_NAMES)
def test_exported_booster_predicts_numbered_classes(name, bench, working_directory):
    X, y = make_clusters(list(range(1, 12)), n_rows_per_class=6)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    rounds = "iterations=30" if name == "catboost" else "n_estimators=10"
    overrides = f"learner={name} learner.estimator.{rounds} strategy=native cv.folds=2"
    arguments = f"dataset=file dataset.path=rows.csv dataset.target=label {overrides}"
    assert bench("run", *arguments.split(), "report=false", "workers=1").returncode == 0
    exported = bench("export", "--out", "model", "--no-mlflow")
    command = exported.stdout.partition("Use it: bench ")[2].replace("FILE", "rows.csv")
    assert bench(*command.split(), "--out", "predictions.csv").returncode == 0
    assert (pd.read_csv("predictions.csv")["prediction"] == y).mean() > 0.9
