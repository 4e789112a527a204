from dataclasses import replace

import numpy as np
import pytest

from bench.analysis import Limits, recommend
from bench.analysis.comparison import compare_options
from bench.analysis.score_table import build_score_table
from tests.report.studies import (
    make_accuracy_table,
    make_labels,
    make_record_with_accuracy,
    make_synthetic_record,
    simulate_predictions,
)

DATA = make_labels([380, 200, 200, 120, 100])


def find_collapsed_learners(**predicted_by_learner):
    records = [
        make_synthetic_record(DATA, predicted, learner=name)
        for name, predicted in predicted_by_learner.items()
    ]
    table = build_score_table(records, "balanced_accuracy").table
    return set(table["learner"][table["is_collapsed"]])


def test_score_table_distinguishes_datasets_of_one_name_by_study():
    jan = make_record_with_accuracy(0.9, dataset="t.csv")
    feb = make_record_with_accuracy(0.8, dataset="t.csv", n_rows=800)
    table = build_score_table([jan, feb], "accuracy", {jan.cell: "jan", feb.cell: "feb"}).table
    assert dict(table.set_index("dataset")["score"]) == {"t.csv (jan)": 0.9, "t.csv (feb)": 0.8}
    assert make_accuracy_table([jan, feb]).table["dataset"].nunique() == 2


def test_cell_at_or_below_chance_is_collapsed():
    accurate = simulate_predictions(DATA, 0.7, np.random.default_rng(0))
    assert find_collapsed_learners(wrong=(DATA.y + 1) % 5) == {"wrong"}
    assert find_collapsed_learners(accurate=accurate, constant=np.full(1000, 4)) == {"constant"}


def test_recall_tradeoff_and_unlearnable_data_are_not_collapsed():
    rng = np.random.default_rng(0)
    accurate, balanced = (simulate_predictions(DATA, skill, rng) for skill in (0.7, 0.12))
    assert not find_collapsed_learners(accurate=accurate, balanced=balanced)
    guesses = {name: simulate_predictions(DATA, 0, rng) for name in "abcd"}
    assert not find_collapsed_learners(**guesses)
    predicted = simulate_predictions(DATA, 0.12, rng)
    treated = make_synthetic_record(DATA, predicted, imbalance="undersample")
    assert treated.metrics["accuracy"] < 0.33
    assert not make_accuracy_table([treated]).table["is_collapsed"].any()


def test_collapsed_cell_is_excluded_from_comparison():
    rows = (
        (0.8, "ovo", "logistic"),
        (0.8, "ovr", "logistic"),
        (0.9, "ovo", "gbm"),
        (0.2, "ovr", "gbm"),
    )
    records = [
        make_record_with_accuracy(accuracy, strategy=strategy, learner=learner)
        for accuracy, strategy, learner in rows
    ]
    comparison = compare_options(make_accuracy_table(records).select_comparable(), "learner")
    (effect,) = comparison.overall.itertuples()
    assert (effect.difference, effect.pairs) == (pytest.approx(0.1), 1)


def test_format1_latency_is_not_compared_with_later_formats():
    old = replace(make_record_with_accuracy(0.9, 1, learner="a"), format=1)
    new = make_record_with_accuracy(0.8, 5, learner="b")
    limits = Limits(max_latency_us=600)
    assert recommend([old], limits=limits).cell == old.cell
    assert recommend([old, new], limits=limits).cell == new.cell
    assert recommend([old, new]).cell == old.cell
    cost_ratios = compare_options(make_accuracy_table([old, new]), "learner").cost_ratios
    assert list(cost_ratios["latency_us_ratio"].isna()) == [True]
