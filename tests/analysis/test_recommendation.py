from dataclasses import replace

import numpy as np
import pytest

from bench.analysis import Limits, recommend
from bench.analysis.alternatives import compare_best_cells, find_untreated_cell
from bench.analysis.recommendation import select_pareto_front
from bench.models.decision import reapply_decision_settings
from bench.utils.errors import UserError
from tests.report.studies import (
    make_accuracy_table,
    make_ensemble_record,
    make_labels,
    make_record_with_accuracy,
    make_synthetic_record,
    run_cached_sweep,
    simulate_predictions,
)

GLASS_SWEEP = "dataset=glass learner=logistic,naive_bayes cv.folds=3"


def make_record(accuracy, cost, learner, **options):
    return make_record_with_accuracy(accuracy, cost, learner=learner, **options)


def simulate_record(data, skill, rng, **options):
    return make_synthetic_record(data, simulate_predictions(data, skill, rng), **options)


def make_race_records(best_accuracy, ensemble_accuracy):
    singles = [
        make_record(best_accuracy, 3, "a", search="race"),
        make_record(best_accuracy - 0.006, 1, "b", search="race"),
    ]
    template = make_record(ensemble_accuracy, 4, "ensemble", search="race")
    return [*singles, make_ensemble_record(template, singles)]


def simulate_recommendations(skills, n_trials):
    """Yield the recommendation among cells of known skill, and its true balanced accuracy."""
    rng = np.random.default_rng(0)
    for trial in range(n_trials):
        data, records = make_labels([160, 80, 40, 20], f"trial{trial}"), []
        for i, skill in enumerate(skills):
            predicted, cost = simulate_predictions(data, skill, rng), rng.uniform(1, 9)
            records.append(make_synthetic_record(data, predicted, cost, learner=str(i)))
        result = recommend(records)
        skill = skills[[record.cell for record in records].index(result.cell)]
        yield result, skill + (1 - skill) / 4


def test_recommend_selects_cheapest_tied_cell():
    best, tied = make_record(0.9, 9, "a"), make_record(0.892, 3, "b")
    worse = make_record(0.89, 1, "c")
    result = recommend([best, tied, worse])
    assert (result.cell, result.best) == (tied.cell, best.cell)
    assert worse.cell not in result.tied
    assert result.low < result.score < result.high


def test_recommend_prefers_score_when_costs_are_tied():
    records = [make_record(0.895, 1, "a"), make_record(0.9, 1.05, "b")]
    assert recommend(records).cell == records[1].cell


@pytest.mark.parametrize(
    "limits", [Limits(max_latency_us=300), Limits(max_fit_s=3), Limits(max_model_mb=3)]
)
def test_recommend_enforces_each_limit(limits):
    records = [make_record(0.9, 9, "a"), make_record(0.8, 3, "b"), make_record(0.7, 1, "c")]
    assert recommend(records, limits=limits).cell == records[1].cell
    assert recommend(records[:1], limits=limits).cell is None


def test_recommend_counts_tuning_as_training_time():
    tuned, untuned = make_record(0.9, 1, "a"), make_record(0.9, 5, "b")
    tuned = replace(tuned, metrics=tuned.metrics | {"tune_cpu_s": 20})
    assert recommend([tuned, untuned]).cell == untuned.cell


def test_recommend_ignores_timings_of_other_machines():
    records = [make_record(0.9, 9, "a"), make_record(0.895, 1, "b", machine={"cpu": "Fast"})]
    assert recommend(records).cell == records[0].cell


def test_recommend_minimizes_log_loss():
    records = run_cached_sweep(GLASS_SWEEP)
    expected = min(records, key=lambda record: record.metrics["log_loss"])
    assert recommend(records, "log_loss").cell == expected.cell


def test_recommend_rejects_cells_with_different_folds():
    with pytest.raises(UserError, match=r"seed=0.*seed=1"):
        recommend(run_cached_sweep("dataset=iris seed=0,1 cv.folds=2"))


def test_recommend_rejects_metric_without_scores():
    with pytest.raises(UserError, match="No cell has a score on auc"):
        recommend([make_record(0.9, 1, "a")], "auc")


@pytest.mark.parametrize("unit", [0.001, 1, 1000])
def test_cost_margin_is_independent_of_unit(unit):
    costs = {"name": "c", "classes": ["c0", "c1"], "matrix": [[0, unit], [unit, 0]], "review": None}
    records = [
        make_record(accuracy, cost, learner, costs=costs, n_rows=10_000)
        for accuracy, cost, learner in ((0.8, 9, "a"), (0.799, 3, "b"), (0.795, 1, "c"))
    ]
    result = recommend(records, "cost")
    assert (result.cell, result.score) == (records[1].cell, pytest.approx(0.201 * unit))
    assert result.low < result.score < result.high


def test_recommend_scores_new_review_limit_without_refit():
    records = run_cached_sweep(GLASS_SWEEP)
    few_reviews, many_reviews = (
        recommend([reapply_decision_settings(record, None, limit) for record in records], "cost")
        for limit in (0.05, 0.5)
    )
    assert many_reviews.high < few_reviews.score


def test_recommend_computes_custom_metric_from_stored_predictions():
    records = [make_record(0.9, 9, "a"), make_record(0.8, 1, "b")]
    result = recommend(records, "sklearn.metrics.accuracy_score")
    assert (result.cell, result.score) == (records[0].cell, pytest.approx(0.9))


def test_holdout_score_is_corrected_only_if_rows_are_bootstrapped():
    records = run_cached_sweep("dataset=glass learner=logistic,naive_bayes cv=holdout")
    assert recommend(records, "log_loss").is_corrected
    assert not recommend(records, "auc").is_corrected
    assert not recommend([replace(record, format=1) for record in records], "log_loss").is_corrected
    assert not recommend(records[:1]).is_corrected


@pytest.mark.parametrize(("ensemble_accuracy", "expected_index"), [(0.905, 2), (0.9, 0), (0.85, 0)])
def test_recommend_selects_ensemble_unless_single_model_ties(ensemble_accuracy, expected_index):
    records = make_race_records(0.9, ensemble_accuracy)
    result = recommend(records)
    assert (result.cell, result.best) == (records[expected_index].cell, records[0].cell)


def test_selection_bias_does_not_displace_ensemble():
    data, rng = make_labels([200, 100]), np.random.default_rng(0)
    *singles, template = [
        simulate_record(data, 0.7, rng, learner=str(i), search="race") for i in range(12)
    ]
    result = recommend([*singles, make_ensemble_record(template, singles)])
    assert max(record.metrics["balanced_accuracy"] for record in singles) > result.score + 0.01
    assert result.cell == template.cell


def test_recommend_selects_single_model_if_ensemble_exceeds_limit():
    records = make_race_records(0.9, 0.95)
    assert recommend(records, limits=Limits(max_fit_s=3)).cell == records[0].cell


def test_expected_score_removes_selection_bias():
    trials = list(simulate_recommendations(np.linspace(0.5, 0.58, 12), 40))
    assert np.mean([result.score - true_score for result, true_score in trials]) > 0.03
    assert (
        abs(np.mean([result.expected_score - true_score for result, true_score in trials])) < 0.01
    )
    assert np.mean([result.low < true_score < result.high for result, true_score in trials]) > 0.9
    assert all(result.beats_chance for result, _ in trials)


def test_random_predictions_do_not_beat_chance():
    results = [result for result, _ in simulate_recommendations(np.zeros(12), 15)]
    assert not any(result.beats_chance for result in results)
    assert max(result.expected_score for result in results) == pytest.approx(0.25)


def test_majority_classifier_does_not_beat_chance():
    data = make_labels([900, 60, 40])
    assert not recommend([make_synthetic_record(data, data.y * 0)], "accuracy").beats_chance


def test_compare_best_cells_removes_bias_of_larger_side():
    data, rng = make_labels([160, 80, 40, 20]), np.random.default_rng(0)
    treatments, differences = ["none", *map(str, range(12))], []
    for _ in range(25):
        records = [simulate_record(data, 0.5, rng, imbalance=name) for name in treatments]
        score_table = make_accuracy_table(records)
        effect, _ = compare_best_cells(score_table, score_table.table["imbalance"] != "none")
        differences.append(effect.difference)
    assert abs(np.mean(differences)) < 0.02  # uncorrected, the best of twelve leads by 0.045


def test_find_untreated_cell_prefers_native_strategy_and_same_learner():
    records = [
        make_record(0.9, 1, learner, strategy=strategy, imbalance=imbalance)
        for strategy in ("ovo", "native")
        for learner in "ab"
        for imbalance in ("smote", "none")
    ]
    assert find_untreated_cell(make_accuracy_table(records), records[2].cell) == records[7].cell
    assert find_untreated_cell(make_accuracy_table(records[:4]), records[2].cell) == records[3].cell


def test_pareto_front_excludes_dominated_cells():
    rows = (0.7, 1, "a"), (0.7, 2, "b"), (0.9, 3, "c"), (0.8, 4, "d")
    table = make_accuracy_table([make_record(*row) for row in rows]).table
    assert list(select_pareto_front(table, "train_s", 1)["learner"]) == ["a", "c"]


@pytest.mark.parametrize("metric", ["auc", "calibration_error", "sklearn.metrics.accuracy_score"])
def test_recommendation_interval_stays_within_metric_range(metric):
    result = recommend(run_cached_sweep("dataset=iris cv.folds=2"), metric)
    assert 0 <= result.low < result.score < result.high <= 1
