import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gmean
from sklearn import metrics as sklearn_metrics
from sklearn.calibration import calibration_curve

from bench.results.metrics.base import ConfusionTotals, LabeledPredictions
from bench.results.metrics.registry import METRICS, compute_scores
from bench.spec.decision import CostMatrix, DecisionSpec

pytestmark = pytest.mark.filterwarnings("ignore")

label_pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=60)


def score_probabilities(y_true, probabilities):
    classes = "abcde"[: probabilities.shape[1]]
    return compute_scores(LabeledPredictions(classes, y_true, y_true, probabilities))


@given(label_pairs.filter(lambda rows: len({true_label for true_label, _ in rows}) > 1))
def test_label_metrics_match_scikit_learn(rows):
    y_true, predicted = np.array(rows).T
    labels = np.unique(y_true)
    recalls = sklearn_metrics.recall_score(y_true, predicted, labels=labels, average=None)
    assert compute_scores(LabeledPredictions("abcdef", y_true, predicted)) == pytest.approx(
        {
            "accuracy": sklearn_metrics.accuracy_score(y_true, predicted),
            "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y_true, predicted),
            "f1_macro": sklearn_metrics.f1_score(y_true, predicted, average="macro"),
            "gmean": gmean(recalls),
            "kappa": sklearn_metrics.cohen_kappa_score(y_true, predicted),
            "mcc": sklearn_metrics.matthews_corrcoef(y_true, predicted),
            "worst_recall": recalls.min(),
        },
        abs=1e-9,
    )


@pytest.mark.parametrize("n_levels", [3, 1000], ids=["tied", "distinct"])
def test_probability_metrics_match_scikit_learn(n_levels):
    rng = np.random.default_rng(0)
    y_true, weights = rng.integers(4, size=200), 1 + rng.integers(n_levels, size=(200, 4))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    scores = score_probabilities(y_true, probabilities)
    auc = sklearn_metrics.roc_auc_score(y_true, probabilities, multi_class="ovr")
    assert scores["auc"] == pytest.approx(auc)
    assert scores["log_loss"] == pytest.approx(sklearn_metrics.log_loss(y_true, probabilities))
    assert scores["brier"] == pytest.approx(sklearn_metrics.brier_score_loss(y_true, probabilities))


def test_calibration_error_matches_weighted_calibration_curve():
    rng = np.random.default_rng(0)
    y_true, probabilities = rng.integers(3, size=400), rng.dirichlet(np.ones(3), 400)
    is_correct, confidences = probabilities.argmax(axis=1) == y_true, probabilities.max(axis=1)
    accuracies, mean_confidences = calibration_curve(is_correct, confidences, n_bins=10)
    bin_sizes = np.histogram(confidences, np.linspace(0, 1, 11))[0]
    expected = np.average(np.abs(accuracies - mean_confidences), weights=bin_sizes[bin_sizes > 0])
    scores = score_probabilities(y_true, probabilities)
    assert scores["calibration_error"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("costs", "total_cost"),
    [
        (None, 1 + 1),
        (CostMatrix("c.csv", ("b", "a"), ((0, 20), (3, 0))), 3 + 20),
        (CostMatrix("c.csv", ("b", "a"), ((0, 20), (3, 0)), review=(2, 0.5)), 3 + 20 + 2),
    ],
)
def test_cost_averages_error_costs_and_review_costs(costs, total_cost):
    y_true, predicted, review = np.array([[0, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 1]])
    decision = DecisionSpec(costs, 0.3)
    scores = compute_scores(LabeledPredictions("ab", y_true, predicted, None, review > 0, decision))
    assert (scores["cost"], scores["review_share"]) == (total_cost / 4, 1 / 4)


def test_auc_averages_over_present_classes():
    rng = np.random.default_rng(0)
    y_true, probabilities = rng.choice([0, 2, 3], 80), rng.dirichlet(np.ones(5), 80)
    aucs = [sklearn_metrics.roc_auc_score(y_true == k, probabilities[:, k]) for k in (0, 2, 3)]
    assert score_probabilities(y_true, probabilities)["auc"] == pytest.approx(np.mean(aucs))


def test_gmean_is_zero_if_any_recall_is_zero():
    y_true, predicted = (np.array([*map(int, text)]) for text in ("00001122", "00001000"))
    assert compute_scores(LabeledPredictions("abc", y_true, predicted))["gmean"] == 0


@pytest.mark.parametrize("name", [name for name in METRICS if METRICS[name].input_kind == "totals"])
def test_stacked_totals_match_individual_scores(name):
    rng, metric = np.random.default_rng(0), METRICS[name]
    samples = [LabeledPredictions("abcd", *rng.integers(4, size=(2, 12))) for _ in range(20)]
    stacked = ConfusionTotals(*np.stack([sample.totals for sample in samples], axis=1))
    assert metric.function(stacked) == pytest.approx([metric.score(sample) for sample in samples])
