import sys

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from bench.results.metrics.base import LabeledPredictions
from bench.results.metrics.registry import find_metric
from bench.utils.errors import UserError

SOURCE = """
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error, recall_score

def fraud_recall(y_true, predicted):
    return (predicted[y_true == "fraud"] == "fraud").mean()

def broken(y_true, predicted):
    return 1 / 0

def recalls(y_true, predicted):
    return recall_score(y_true, predicted, average=None)

def score_estimator(estimator, X, y):
    return (estimator.predict(X) == y).mean()

grade_error = make_scorer(mean_absolute_error, greater_is_better=False)
auc_scorer = get_scorer("roc_auc_ovo")
limit = 3
"""


@pytest.fixture(autouse=True)
def user_module(tmp_path, monkeypatch):
    (tmp_path / "user_scores.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("user_scores", None)


def make_predictions(classes):
    rng = np.random.default_rng(0)
    y_true, predicted = rng.integers(3, size=(2, 90))
    probabilities = rng.dirichlet(np.ones(3), 90).astype(np.float32)
    return LabeledPredictions(classes, y_true, predicted, probabilities)


def test_custom_function_receives_class_names():
    predictions = make_predictions(["sales", "fraud", "api"])
    recalls = sklearn_metrics.recall_score(predictions.y_true, predictions.predicted, average=None)
    assert find_metric("user_scores.fraud_recall").score(predictions) == pytest.approx(recalls[1])


@pytest.mark.parametrize("name", ["user_scores.grade_error", "sklearn.metrics.mean_absolute_error"])
@pytest.mark.parametrize("classes", [["3", "5", "10"], ["0.5", "1", "4"]])
def test_custom_error_receives_numeric_labels_and_is_minimized(name, classes):
    predictions, grades = make_predictions(classes), np.array(classes, float)
    error = np.abs(grades[predictions.y_true] - grades[predictions.predicted]).mean()
    metric = find_metric(name)
    assert metric.sign * metric.score(predictions) == pytest.approx(-error)


def test_custom_metric_receives_probabilities_in_sorted_label_order():
    predictions = make_predictions(["c2", "c10", "a"])
    y_true, probabilities = predictions.y_true, predictions.probabilities
    auc = sklearn_metrics.roc_auc_score(y_true, probabilities, multi_class="ovo")
    assert find_metric("user_scores.auc_scorer").score(predictions) == pytest.approx(auc)
    loss = sklearn_metrics.log_loss(y_true, probabilities)
    assert find_metric("sklearn.metrics.log_loss").score(predictions) == pytest.approx(loss)


def test_function_with_three_parameters_is_called_as_scorer():
    predictions = make_predictions("abc")
    accuracy = sklearn_metrics.accuracy_score(predictions.y_true, predictions.predicted)
    assert find_metric("user_scores.score_estimator").score(predictions) == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("user_scores.broken", r"ZeroDivisionError.*\n  user_scores.py, line 8, in broken"),
        ("user_scores.recalls", "must return one number"),
        ("user_scores.limit", "must be callable, got int"),
        ("user_scores.absent", "Cannot import user_scores.absent"),
        ("f1", "Choose from: accuracy"),
    ],
)
def test_invalid_metric_raises_user_error(name, message):
    with pytest.raises(UserError, match=message):
        find_metric(name).score(make_predictions("abc"))


def test_probability_metric_accepts_class_without_test_rows():
    rng = np.random.default_rng(0)
    y_true, probabilities = rng.integers(3, size=90), rng.dirichlet(np.ones(4), 90)
    predictions = LabeledPredictions(["b", "a", "d", "c"], y_true, y_true, probabilities)
    expected = (probabilities.argsort()[:, -2:] == y_true[:, None]).any(axis=1).mean()
    metric = find_metric("sklearn.metrics.top_k_accuracy_score")
    assert metric.score(predictions) == pytest.approx(expected)
