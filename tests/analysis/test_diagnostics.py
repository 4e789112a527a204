import numpy as np
import pytest
from scipy.linalg import hadamard
from sklearn.metrics import balanced_accuracy_score

from bench.analysis import Limits
from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.diagnostics import compute_scores_over_time, count_correctable_errors
from bench.results.metrics.registry import METRICS
from tests.report.studies import (
    make_accuracy_table,
    make_labels,
    make_synthetic_record,
    simulate_predictions,
)


def test_count_correctable_errors_ignores_zeros():
    first, second = np.triu_indices(8, 1)
    one_vs_one = np.eye(8, dtype=int)[:, first] - np.eye(8, dtype=int)[:, second]
    assert count_correctable_errors(one_vs_one) == 0
    assert count_correctable_errors(hadamard(16)[:, 1:]) == 3  # its distance is 8


def test_scores_over_time_partition_rows_into_periods():
    rng = np.random.default_rng(0)
    time = rng.permutation(600).astype(float)
    data = make_labels([400, 200], time=time)
    predicted = simulate_predictions(data, np.where(time < 300, 0.9, 0.2), rng)
    record = make_synthetic_record(data, predicted)
    periods = compute_scores_over_time(record, METRICS["balanced_accuracy"])
    masks = [(time >= period.start) & (time <= period.end) for period in periods.itertuples()]
    assert np.sum(masks, axis=0).tolist() == [1] * 600
    expected = [balanced_accuracy_score(data.y[mask], predicted[mask]) for mask in masks]
    assert list(periods["score"]) == pytest.approx(expected)


def test_baseline_comparison_uses_only_rows_with_baseline_class():
    rng, data = np.random.default_rng(0), make_labels([600, 400])
    has_baseline = rng.random(1000) < 0.8
    baseline = np.where(has_baseline, simulate_predictions(data, 0.4, rng), -1)
    predicted = simulate_predictions(data, 0.8, rng)
    record = make_synthetic_record(make_labels([600, 400], baseline=baseline), predicted)
    comparison = DatasetAnalysis(make_accuracy_table([record]), Limits()).baseline_comparison
    differences = ((predicted == data.y).astype(int) - (baseline == data.y))[has_baseline]
    mean, half_width = differences.mean(), 1.96 * differences.std() / np.sqrt(len(differences))
    assert comparison.n_rows == has_baseline.sum()
    assert comparison.n_missing_rows == (~has_baseline).sum()
    assert comparison.effect.difference == pytest.approx(mean)
    assert (comparison.effect.low, comparison.effect.high) == pytest.approx(
        (mean - half_width, mean + half_width), abs=0.008
    )
