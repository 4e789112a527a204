import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, recall_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from bench.models.pipeline import build_classifier
from bench.models.tuning import clone_with_params, expand_grid
from bench.results.record import COST_METRICS, COUNT_METRICS
from bench.runner.stopwatch import Stopwatch
from bench.runner.task import build_tasks
from bench.utils.config_groups import list_group_options
from tests.multiclass.external_learners import HAS_CATBOOST_BUILD
from tests.support import evaluate_command_line, evaluate_task, plan_command_line

LOCAL_TARGET = f"learner.estimator._target_={__name__}"
BOOSTERS = ("lightgbm", "xgboost", "catboost")


class FakeClock:
    """Advances only by the work that `MeteredLearner` reports."""

    now = 0

    @classmethod
    def read(cls):
        return cls.now / 1024


class MeteredLearner(LogisticRegression):
    fit_count = 0

    def fit(self, X, y):
        assert all(pool["num_threads"] == 1 for pool in threadpool_info())
        MeteredLearner.fit_count += 1
        FakeClock.now += 8 * len(y)
        return super().fit(X, y)

    def decision_function(self, X):
        FakeClock.now += len(X)
        return super().decision_function(X)


class WarningLearner(LogisticRegression):
    def fit(self, X, y):
        warnings.warn("this took a while", stacklevel=1)
        if self.C == 2:
            raise RuntimeError("no fit today")
        return super().fit(X, y)


class ExternalLearner(LogisticRegression):
    def __init__(self, C=1.0, max_iter=100, n_jobs=None):
        super().__init__(C=C, max_iter=max_iter, n_jobs=n_jobs)


def test_cell_has_same_predictions_and_costs_alone_and_in_shared_fit():
    line = "dataset=iris cv.folds=2 decoder=vote,dag,hinge imbalance=none,threshold"
    (task,) = build_tasks(plan_command_line(f"{line} {LOCAL_TARGET}.MeteredLearner")[0].cells)
    stopwatch = Stopwatch(FakeClock.read, FakeClock.read)
    alone = [evaluate_task(replace(task, cells=[cell]), stopwatch)[0] for cell in task.cells]
    MeteredLearner.fit_count = 0
    with threadpool_limits(2):
        shared = evaluate_task(task, stopwatch)
    assert MeteredLearner.fit_count == 2 * 3  # folds times pairs, for all six cells
    for alone_record, shared_record in zip(alone, shared, strict=True):
        assert (alone_record.status, alone_record.metrics) == ("ok", shared_record.metrics)
        assert (alone_record.predictions.predicted == shared_record.predictions.predicted).all()
        n_evaluated_pairs = 2 if alone_record.config["decoder"]["name"] == "dag" else 3
        assert (
            alone_record.metrics["fit_cpu_s"]
            == alone_record.metrics["fit_wall_s"]
            == 8 * 150 / 1024
        )
        assert alone_record.metrics["latency_us"] == pytest.approx(1e6 * n_evaluated_pairs / 1024)
        assert alone_record.metrics["predict_us_per_row"] == pytest.approx(
            1e6 * n_evaluated_pairs / 1024
        )


def test_time_call_repeats_only_short_calls():
    def measure_ticks(ticks):
        def call():
            FakeClock.now += ticks.pop(0)

        return Stopwatch(FakeClock.read, FakeClock.read).time_call(call).cpu_s * 1024, ticks

    assert measure_ticks([50, 1]) == (50, [1])
    assert measure_ticks([1, 0.25, 1, 0.125]) == (0.25, [0.125])


def test_build_tasks_separates_decoders_that_need_calibration():
    (plan,) = plan_command_line("learner=svm_rbf decoder=vote,hinge,sum,fuzzy")
    groups = [
        [cell.config["decoder"]["name"] for cell in task.cells] for task in build_tasks(plan.cells)
    ]
    assert sorted(groups) == [["sum", "fuzzy"], ["vote", "hinge"]]


def test_scores_match_scikit_learn_on_same_folds():
    (task,) = build_tasks(
        plan_command_line("dataset=vehicle strategy=ovr learner.estimator.tol=1e-8")[0].cells
    )
    (record,) = evaluate_task(task)
    X, y, probabilities = (
        task.data.dataset.X,
        task.data.dataset.y,
        np.empty((len(task.data.dataset.y), 4)),
    )
    learner = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    for fold in task.data.folds:
        model = make_pipeline(StandardScaler(), OneVsRestClassifier(learner))
        probabilities[fold.test] = model.fit(X[fold.train], y[fold.train]).predict_proba(
            X[fold.test]
        )
    assert (record.predictions.predicted == probabilities.argmax(axis=1)).all()
    assert record.metrics["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(y, probabilities.argmax(1))
    )
    assert record.metrics["auc"] == pytest.approx(
        roc_auc_score(y, probabilities, multi_class="ovr"), abs=1e-3
    )
    probabilities = record.predictions.probabilities[0].astype(float).clip(1e-6)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    assert record.metrics["log_loss"] == pytest.approx(log_loss(y, probabilities), abs=1e-4)
    recalls = recall_score(y, record.predictions.predicted[0], average=None)
    assert list(record.recall.values()) == pytest.approx(recalls)
    assert set(COST_METRICS + COUNT_METRICS) <= set(record.metrics)


def test_skipped_or_failed_cell_does_not_affect_others():
    line = "dataset=iris strategy=ovr decoder=vote,hinge learner.estimator.C=1,2"
    line += f" {LOCAL_TARGET}.WarningLearner"
    skipped, succeeded, _, failed = evaluate_command_line(line)
    assert (skipped.status, skipped.message) == (
        "skipped",
        "The vote decoder needs a one-vs-one code.",
    )
    assert failed.status == "failed" and failed.message.startswith("RuntimeError: no fit today")
    assert (succeeded.status, succeeded.engine, succeeded.notes) == (
        "ok",
        "plain",
        ["UserWarning: this took a while"],
    )


def test_external_learner_defaults_to_one_job():
    for line, n_jobs in [("", 1), (" learner.estimator.n_jobs=2", 2)]:
        (plan,) = plan_command_line(f"{LOCAL_TARGET}.ExternalLearner{line}")
        assert build_classifier(plan.cells[0]).estimator.n_jobs == n_jobs


def test_dense_only_learner_is_skipped_on_sparse_data():
    (task,) = build_tasks(plan_command_line("dataset=iris")[0].cells)
    data = replace(task.data.dataset, X=sparse.csr_array(task.data.dataset.X))
    succeeded, skipped = evaluate_command_line("learner=logistic,lda", data)
    assert (succeeded.status, skipped.status) == ("ok", "skipped") and "sparse" in skipped.message


def test_oversized_code_is_skipped_with_its_size():
    (record,) = evaluate_command_line("dataset=letter strategy=ecoc_complete")
    assert record.status == "skipped" and "33,554,431" in record.message


def test_cells_share_folds():
    records = evaluate_command_line(
        "dataset=ecoli strategy=ovo,ecoc imbalance=none,smote cv.repeats=2"
    )
    first, second = records[0].predictions["fold"]
    assert first != second and all(
        record.predictions["fold"] == [first, second] for record in records
    )
    assert any(note.startswith("Class imL: SMOTE") for note in records[1].notes)


@pytest.mark.parametrize(
    "choice",
    [
        f"{group}={name}"
        for group in ("strategy", "decoder", "learner", "imbalance", "tune")
        for name in list_group_options(group)
        if name not in ("custom", *BOOSTERS)
    ],
)
def test_every_option_runs(choice):
    (record,) = evaluate_command_line(f"dataset=new_thyroid cv.folds=2 {choice}")
    assert record.status == "ok" and record.metrics["balanced_accuracy"] > 0.5


@pytest.mark.parametrize("learner", list_group_options("learner"))
def test_every_learner_has_small_grid_of_valid_parameters(learner):
    if learner == "catboost" and not HAS_CATBOOST_BUILD:
        pytest.skip("no build for Python 3.15")
    (cell,) = plan_command_line(f"learner={learner} tune=grid")[0].cells
    candidates = [
        clone_with_params(build_classifier(cell), point) for point in expand_grid(cell.learner.grid)
    ]
    for candidate in candidates:
        candidate.check_params()
    assert (
        4
        <= len({repr(candidate.estimator.get_params()) for candidate in candidates})
        == len(candidates)
        <= 12
    )


def test_yaml_options_configure_sampler_and_class_weights(working_directory):
    for group, text in {
        "imbalance": "sampler: {_target_: imblearn.under_sampling.NearMiss}",
        "learner": "estimator: {_target_: sklearn.svm.SVC, class_weight: {3: 500}}",
    }.items():
        (working_directory / "conf" / group).mkdir(parents=True)
        (working_directory / "conf" / group / "mine.yaml").write_text(text)
    line = "dataset=wine_quality_red cv.folds=2 learner=svm_rbf,mine imbalance=none,mine"
    baseline, sampled, weighted, _ = evaluate_command_line(line)
    assert sampled.metrics["train_rows"] < baseline.metrics["train_rows"] / 2
    weighted_count, baseline_count = (
        record.predictions["predicted"][0].count(0) for record in (weighted, baseline)
    )
    assert weighted_count > baseline_count


class EmptyWarningLearner(LogisticRegression):
    def fit(self, X, y):
        warnings.warn("", stacklevel=1)
        return super().fit(X, y)


def test_trial_records_warning_without_message():
    (record,) = evaluate_command_line(f"dataset=iris cv.folds=2 {LOCAL_TARGET}.EmptyWarningLearner")
    assert (record.status, record.notes) == ("ok", ["UserWarning"])


class FixedOverheadLearner(MeteredLearner):
    def decision_function(self, X):
        FakeClock.now += 200
        return super().decision_function(X)


@pytest.mark.parametrize("test_fraction", [0.02, 0.5])
def test_prediction_time_per_row_excludes_fixed_overhead(test_fraction):
    line = f"dataset=iris cv=holdout cv.test_fraction={test_fraction}"
    line += f" {LOCAL_TARGET}.FixedOverheadLearner"
    (task,) = build_tasks(plan_command_line(line)[0].cells)
    (record,) = evaluate_task(task, Stopwatch(FakeClock.read, FakeClock.read))
    assert record.metrics["predict_us_per_row"] == pytest.approx(1e6 * 3 / 1024)  # three pairs
