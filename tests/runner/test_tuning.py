import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bench.data.dataset import Dataset, Feature
from bench.runner.task import build_tasks
from tests.support import evaluate_command_line, evaluate_task, make_class_blobs, plan_command_line


def make_dataset(X, y):
    features = tuple(Feature(f"x{j}") for j in range(X.shape[1]))
    return Dataset("made", X, y, tuple(map(str, np.unique(y))), features)


def test_tuning_matches_grid_search_on_training_rows():
    line = "dataset=glass cv.folds=2 strategy=ovr learner=svm_rbf tune=grid"
    (task,) = build_tasks(plan_command_line(f"{line} learner.grid.gamma=[0.1]")[0].cells)
    (record,) = evaluate_task(task)
    for fold, result in zip(task.data.folds, record.folds, strict=True):
        train = task.data.dataset.take(fold.train)
        inner = [
            (inner_fold.train, inner_fold.test) for inner_fold in train.splitter.make_folds(3, 0)
        ]
        scores = {}
        for C in record.config["learner"]["grid"]["C"]:
            model = make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(C=C, gamma=0.1)))
            predicted = cross_val_predict(model, train.X, train.y, cv=inner)
            scores[C] = balanced_accuracy_score(train.y, predicted)
        assert result.tuned == {"gamma": 0.1, "C": max(scores, key=scores.get)}
        assert {"tune_cpu_s", "fit_cpu_s"} <= set(result.metrics)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "log_loss", "auc"])
def test_tuning_selects_best_candidate_with_tiny_class_and_smote(metric):
    line = f"imbalance=smote tune=grid learner.grid.C=[1e-12,1.0] metric={metric} strategy=ovr"
    X, y = make_class_blobs([60, 30, 7], spread=1.0)
    X = np.c_[X, X[:, :1] + np.random.default_rng(0).normal(size=(97, 20))]
    (record,) = evaluate_command_line(line, make_dataset(X, y))
    assert [fold.tuned["C"] for fold in record.folds].count(1.0) >= 4


def test_tuning_scores_chance_on_noise():
    rng = np.random.default_rng(0)
    noise = make_dataset(rng.normal(size=(400, 10)), np.repeat(range(4), [300, 60, 25, 15]))
    (record,) = evaluate_command_line("learner=svm_rbf imbalance=smote tune=grid", noise)
    assert record.metrics["balanced_accuracy"] == pytest.approx(0.25, abs=0.08)


def test_tuning_calibrates_margin_learner_for_log_loss():
    (record,) = evaluate_command_line(
        "learner=svm_linear tune=grid metric=log_loss cv.folds=2 dataset=wine"
    )
    assert record.metrics["log_loss"] < 0.2
