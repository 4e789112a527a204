import tracemalloc

import baycomp
import numpy as np
import pytest
from scipy import stats

from bench.analysis.bootstrap import N_DRAWS, compute_interval, resample_scores
from bench.results.metrics.registry import METRICS
from tests.report.studies import (
    make_labels,
    make_synthetic_record,
    run_cached_sweep,
    simulate_predictions,
)


def draw_scores(records, metric_name, n_draws=N_DRAWS):
    return resample_scores(records, METRICS[metric_name], n_draws).draws


def test_paired_interval_matches_scipy_bootstrap():
    data, rng = make_labels([200, 60, 30]), np.random.default_rng(0)
    first = simulate_predictions(data, 0.7, rng)
    second = np.where(rng.random(290) < 0.3, simulate_predictions(data, 0.2, rng), first)
    records = [make_synthetic_record(data, predicted) for predicted in (first, second)]
    draws = draw_scores(records, "balanced_accuracy", 5000)
    differences = (first == data.y).astype(float) - (second == data.y)
    expected = stats.bootstrap(
        [differences[data.y == k] for k in range(3)],
        lambda *classes, axis: np.mean([rows.mean(axis) for rows in classes], axis=0),
        method="percentile",
        rng=rng,
    ).confidence_interval
    assert compute_interval(draws[0] - draws[1]) == pytest.approx(expected, abs=0.006)


def test_duplicate_rows_in_group_do_not_narrow_interval():
    unique, duplicated = make_labels([40, 30]), make_labels([400, 300], groups=np.arange(700) // 10)
    predicted = simulate_predictions(unique, 0.5, np.random.default_rng(0))
    expected = draw_scores([make_synthetic_record(unique, predicted)], "accuracy", 3000).std()
    draws = draw_scores([make_synthetic_record(duplicated, predicted.repeat(10))], "accuracy", 3000)
    assert draws.std() == pytest.approx(expected, rel=0.08)


def test_batched_rows_have_binomial_variance():
    data = make_labels([30_000, 10_700])
    record = make_synthetic_record(data, simulate_predictions(data, 0.6, np.random.default_rng(0)))
    draws = draw_scores([record], "accuracy", 2000)
    assert draws.std() == pytest.approx(np.sqrt(0.8 * 0.2 / 40_700), rel=0.08)


def test_time_column_gives_block_bootstrap():
    rng = np.random.default_rng(0)
    time = rng.permutation(4000)
    unordered, ordered = make_labels([2000, 2000]), make_labels([2000, 2000], time=time)
    predicted = simulate_predictions(unordered, rng.uniform(0, 1, 20)[time // 200], rng)
    block_accuracies = np.bincount(time // 200, predicted == unordered.y) / 200
    row_draws, block_draws = (
        draw_scores([make_synthetic_record(data, predicted)], "accuracy", 3000)
        for data in (unordered, ordered)
    )
    assert block_draws.std() == pytest.approx(block_accuracies.std() / np.sqrt(20), rel=0.08)
    assert block_draws.std() > 3 * row_draws.std()


def test_per_row_loss_interval_matches_scipy_bootstrap():
    (record,) = run_cached_sweep("dataset=glass cv.folds=3")
    y_true, probabilities = record.predictions.truth, record.predictions.probabilities[0]
    losses = ((probabilities - np.eye(6)[y_true]) ** 2).sum(axis=1)
    expected = stats.bootstrap(
        [losses[y_true == k] for k in range(6)],
        lambda *classes, axis: sum(rows.sum(axis) for rows in classes) / len(y_true),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    interval = compute_interval(draw_scores([record], "brier", 5000)[0])
    assert interval == pytest.approx(expected, abs=0.006)


def test_bootstrap_memory_is_bounded_for_1000_classes():
    data = make_labels([40] * 1000)
    record = make_synthetic_record(data, simulate_predictions(data, 0.5, np.random.default_rng(0)))
    tracemalloc.start()
    draws = draw_scores([record], "f1_macro")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 300e6
    assert draws.std() == pytest.approx(np.sqrt(0.25 / 40_000), rel=0.15)


def test_single_row_class_is_in_every_resampling():
    record = make_synthetic_record(data := make_labels([60, 30, 1]), data.y % 2)
    resampled = resample_scores([record], METRICS["balanced_accuracy"])
    assert np.allclose([resampled.selection_scores, resampled.holdout_scores], 2 / 3)


def test_holdout_bootstrap_draws_only_test_rows():
    (record,) = run_cached_sweep("dataset=glass cv=holdout")
    draws, accuracy = draw_scores([record], "accuracy"), record.metrics["accuracy"]
    assert draws.mean() == pytest.approx(accuracy, abs=0.01)
    assert draws.std() > 1.3 * np.sqrt(accuracy * (1 - accuracy) / record.data.rows)


def test_fold_interval_matches_baycomp_correlated_t():
    records = run_cached_sweep("dataset=glass strategy=ovo,ovr cv.repeats=2")
    first, second = (np.array([fold.metrics["auc"] for fold in record.folds]) for record in records)
    mean, variance, dof = baycomp.CorrelatedTTest.compute_statistics(second, first, runs=2)
    expected = np.array(stats.t.interval(0.95, dof, mean, np.sqrt(variance))) - mean
    draws = draw_scores(records, "auc", 100_000)
    # The draws are centered on the pooled scores, not on the means of the folds.
    difference = records[0].metrics["auc"] - records[1].metrics["auc"]
    assert compute_interval(draws[0] - draws[1]) - difference == pytest.approx(expected, rel=0.02)
