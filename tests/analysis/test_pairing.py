import pytest

from bench.analysis import Limits
from bench.analysis.comparison import compare_options
from bench.analysis.curves import compute_axis_curves, find_numeric_axes
from bench.analysis.pairing import Option
from bench.analysis.published import compare_with_published
from bench.analysis.study_analysis import analyze_study
from bench.utils.errors import UserError
from tests.report.studies import (
    make_accuracy_table,
    make_ensemble_record,
    make_record_with_accuracy,
    run_cached_sweep,
)


def make_record(accuracy, dataset="a", **options):
    return make_record_with_accuracy(accuracy, dataset=dataset, n_rows=100, **options)


def compare_records(records, axis):
    return compare_options(make_accuracy_table(records), axis)


def compute_differences(records, axis):
    overall = compare_records(records, axis).overall
    return dict(zip(map(str, overall["option"]), overall["difference"], strict=True))


def test_comparison_ignores_unpaired_cells():
    records = [make_record(0.9, strategy="ovo"), make_record(0.8, strategy="ovr")]
    records.append(make_record(0.5, strategy="ovo", learner="knn"))
    assert compute_differences(records, "strategy") == pytest.approx({"ovo": 0.1})


def test_scoreboard_drops_rare_option_instead_of_datasets():
    records = [
        make_record(0.9, dataset, strategy=name) for dataset in "abc" for name in ("ovo", "ovr")
    ]
    records.append(make_record(0.9, "a", strategy="ecoc"))
    assert compare_records(records, "strategy").scoreboard.scores.shape == (3, 2)


def test_comparison_weights_datasets_equally():
    records = [make_record(0.5, "a"), make_record(0.8, "a", imbalance="smote")]
    records += [
        make_record(0.5, "b", learner=learner, imbalance=treatment)
        for learner in "xyz"
        for treatment in ("none", "smote")
    ]
    (effect,) = compare_records(records, "imbalance").overall.itertuples()
    assert (effect.difference, effect.pairs, effect.identical) == (pytest.approx(0.15), 4, 3)


def test_comparison_does_not_pair_different_seeds():
    records = [make_record(0.5, seed=0), make_record(0.9, seed=1, imbalance="smote")]
    assert compare_records(records, "imbalance") is None


def test_comparison_pairs_both_scopes_with_untreated_cell():
    records = [make_record(0.6), make_record(0.7, imbalance="smote")]
    records.append(make_record(0.9, imbalance={"name": "smote", "scope": "global"}))
    expected = {"smote (binary)": 0.1, "smote (global)": 0.3}
    assert compute_differences(records, "imbalance") == pytest.approx(expected)


def test_swept_key_gives_separate_options():
    records = [make_record(0.5, strategy="ovr")]
    for i in (1, 2, 3):
        records.append(make_record(0.5 + i / 10, strategy={"name": "custom", "path": f"{i}.csv"}))
    expected = {f"custom ({i}.csv)": i / 10 for i in (1, 2, 3)}
    assert compute_differences(records, "strategy") == pytest.approx(expected)
    records += [make_record(0.7, strategy={"name": "ecoc", "length": length}) for length in (8, 16)]
    points = compute_axis_curves(make_accuracy_table(records), "strategy.length").points
    custom_points = points[[line.name == "custom" for line in points["line"]]]
    assert list(custom_points["score"]) == pytest.approx([0.6, 0.7, 0.8])


def test_cost_ratios_are_geometric_means_per_engine_and_machine():
    def make_pair(learner, cost_ratio, machine=None, **options):
        treated = make_record(
            0.5, learner=learner, imbalance="smote", cost=cost_ratio, machine=machine, **options
        )
        return [make_record(0.5, learner=learner, **options), treated]

    records = [
        *make_pair("a", 2),
        *make_pair("b", 8),
        *make_pair("c", 50, engine_used="plain"),
        *make_pair("d", 900, {"cpu": "Slow"}),
    ]
    ratios = compare_records(records, "imbalance").cost_ratios.set_index("engine")
    assert dict(ratios["train_s_ratio"]) == pytest.approx({"fused": 4, "plain": 50})


def test_analyze_study_tests_only_pairs_with_reference():
    accuracies = {"ovo": 0.8, "ovr": 0.7, "mine": 0.6}
    score_table = make_accuracy_table(
        [
            make_record(accuracy, dataset, strategy=strategy)
            for dataset in "ab"
            for strategy, accuracy in accuracies.items()
        ]
    )
    analysis = analyze_study(score_table, Limits(), reference="mine")
    comparison = analysis.axes["strategy"]
    assert (analysis.focus_axes, comparison.summary.option) == (["strategy"], Option("mine"))
    pairs = comparison.scoreboard.ranking.pairs
    assert [(pair.first.name, pair.losses) for pair in pairs] == [("mine", 2)] * 2
    with pytest.raises(UserError, match="Choose from mine, ovo, ovr"):
        analyze_study(score_table, Limits(), reference="yours")


def test_race_analysis_compares_only_strategies_of_best_learner():
    def make_raced_record(accuracy, strategy, learner, C):
        node = {"name": learner, "estimator": {"_target_": learner, "C": C}}
        return make_record(accuracy, strategy=strategy, learner=node, search="race")

    singles = [
        make_raced_record(0.9, "ovo", "svm", 10),
        make_raced_record(0.85, "ovr", "svm", 10),
        make_raced_record(0.6, "ecoc", "svm", 1),
        make_raced_record(0.6, "ovo", "knn", 1),
        make_raced_record(0.8, "ovr", "knn", 1),
    ]
    ensemble = make_ensemble_record(make_raced_record(0.95, "ecoc", "svm", 10), singles)
    (comparison,) = analyze_study(make_accuracy_table([*singles, ensemble]), Limits()).axes.values()
    (effect,) = comparison.overall.itertuples()
    assert (effect.option.name, effect.difference) == ("ovo", pytest.approx(0.05))


def test_curve_points_equal_cell_scores():
    records = run_cached_sweep("dataset=glass cv.folds=2 learner.estimator.C=0.1,1,10")
    score_table = make_accuracy_table(records)
    (axis,) = find_numeric_axes(score_table)
    expected = {
        record.spec.learner.estimator["C"]: record.metrics["accuracy"] for record in records
    }
    points = compute_axis_curves(score_table, axis).points
    assert dict(points.set_index("x")["score"]) == pytest.approx(expected)


def test_curve_includes_key_that_varies_with_axis():
    line = "dataset=synthetic cv=holdout dataset.n_classes={} dataset.n_rows={}"
    records = [*run_cached_sweep(line.format(3, 90)), *run_cached_sweep(line.format(5, 150))]
    curves = compute_axis_curves(make_accuracy_table(records), "dataset.n_classes")
    assert list(curves.points["x"]) == [3, 5]


def test_published_errors_are_matched_by_parameters():
    records = [make_record(0.9, strategy=name) for name in ("ovo", "ovr", "ecoc")]
    errors = {"ovo": 10, "ovr": 10.2, "ecoc": 9.2, "native": 10}
    published = [{"dataset": "a", "strategy": name, "error_pct": errors[name]} for name in errors]
    table = compare_with_published(records, published)
    assert list(table["verdict"]) == ["same", "close", "differs", "not run"]
    assert table["difference"][2] == pytest.approx(0.8)
