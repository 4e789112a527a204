"""The sections and findings of the report, for each kind of study."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from bench.analysis import Limits
from bench.analysis.study_metadata import StudyMetadata
from bench.models.decision import reapply_decision_settings
from bench.report.charts.canvas import Canvas
from bench.report.document import Banner, Chart, Findings, Text
from bench.report.outline import build_document
from bench.report.report_data import analyze_records
from bench.results.explanation import Explanation, Importance
from bench.results.manifest import Manifest, RaceLog, RaceStep
from bench.results.predictions import Predictions
from bench.spec import Question
from bench.utils.splitting import TimeColumn
from tests.report.studies import (
    make_ensemble_record,
    make_grid_records,
    make_labels,
    make_record_with_accuracy,
    make_synthetic_record,
    run_cached_sweep,
    simulate_predictions,
)

LABELS = make_labels([400, 300, 200, 9])
SMALL_SWEEP = "dataset=ecoli cv.folds=2"


@pytest.fixture(autouse=True)
def skip_svg_rendering(monkeypatch):
    """Draw the charts but skip their SVG output, which is slow and which test_browser.py checks."""
    monkeypatch.setattr(Canvas, "to_chart", lambda _, name, caption: Chart(name, caption, ""))


def build_report(
    records,
    metric="balanced_accuracy",
    limits=None,
    question=None,
    races=(),
    explanations=(),
    **options,
):
    metadata = StudyMetadata([], {}, Manifest(question or Question()), [], races)
    with patch.object(StudyMetadata, "from_studies", return_value=metadata):
        report_data = analyze_records(records, [], "study", metric, limits, **options)
    return build_document(replace(report_data, explanations=dict(explanations)))


def get_text(*sections):
    parts = []
    for block in (block for section in sections for block in section.visible_blocks):
        if isinstance(block, Banner):
            parts += [block.text, block.detail, *(" ".join(tile) for tile in block.tiles)]
        elif isinstance(block, Findings):
            parts += [f"{item.headline} {item.detail}" for item in block.items]
        elif isinstance(block, Text):
            parts.append(block.text)
    return " ".join(parts).replace("\N{NO-BREAK SPACE}", " ")


def get_table(document, name):
    return next(table for table in document.tables if table.name == name)


def get_titles(document):
    return [section.title for section in document.sections]


def make_records(**correct_fractions):
    """Make a record for each `strategy_imbalance=correct_fraction`, with increasing costs."""
    rng, names = np.random.default_rng(0), [name.split("_") for name in correct_fractions]
    return [
        make_synthetic_record(
            LABELS,
            simulate_predictions(LABELS, correct_fraction, rng),
            1 + i,
            strategy=strategy,
            imbalance=imbalance,
        )
        for i, ((strategy, imbalance), correct_fraction) in enumerate(
            zip(names, correct_fractions.values(), strict=True)
        )
    ]


def test_single_dataset_report_starts_with_recommendation_and_export_command():
    records = make_records(native_none=0.3, ovo_none=0.4, ovo_smote=0.9)
    document = build_report(
        records, "accuracy", Limits(max_fit_s=4.5), export_flags=["--costs", "my c.csv"]
    )
    text = get_text(document.sections[0])
    assert text.startswith("OvO with logistic regression and SMOTE")
    assert "--out model --metric accuracy --costs 'my c.csv' --max-fit-s 4.5" in text
    assert "Treatment pays." in text
    assert "Decomposition pays." in text
    gain = 100 * (records[2].metrics["accuracy"] - records[0].metrics["accuracy"])
    (baseline_row,) = [
        row for row in get_table(document, "alternatives").rows if "Plain baseline" in row[0]
    ]
    assert baseline_row[1] == "Native logistic regression with no treatment"
    assert baseline_row[3].startswith(f"\N{MINUS SIGN}{gain:.1f} (")


def test_axis_findings_agree_with_recommendation():
    records = [
        make_record_with_accuracy(0.9, 1, strategy="ovo"),
        make_record_with_accuracy(0.8, 9, strategy="native"),
    ]
    records += [
        make_record_with_accuracy(0.905, 9, strategy=strategy, learner="svm_rbf")
        for strategy in ("ovo", "native")
    ]
    document = build_report(records)
    assert get_text(document.sections[0]).startswith("OvO with logistic regression")
    assert "The best native cell may do as well" in get_text(document.sections[0])
    learners = get_text(document.sections[get_titles(document).index("Learners")])
    assert learners.startswith("RBF SVM beats logistic regression")
    assert "scores 90.0% and trains in 1 s, where the best with RBF SVM scores 90.5%" in learners


def test_first_page_shows_tuned_values_dropped_columns_and_notes():
    (record,) = run_cached_sweep("dataset=iris tune=grid cv.folds=2")
    dataset_overrides = {
        "dropped": {"ticket_id": "an identifier"},
        "notes": ["refund is filled in for one class."],
    }
    document = build_report([record.with_data(**dataset_overrides)])
    text = get_text(document.sections[0])
    assert any(f"tuned to C={fold.tuned['C']:g} in" in text for fold in record.folds)
    assert "without tuning" in text
    assert "ticket_id (an identifier)" in text
    assert "refund is filled in for one class." in text
    assert "C in {" in get_text(document.sections[-2])


def test_first_page_warns_of_class_with_zero_recall():
    text = get_text(build_report([make_synthetic_record(LABELS, LABELS.y % 3)]).sections[0])
    assert "1 class fails. Recall is under half for c3 (0 of 9 right)" in text


def test_first_page_reports_unmet_limits():
    document = build_report(make_records(ovo_none=0.9, ovr_none=0.5), limits=Limits(max_fit_s=0.5))
    assert get_text(document.sections[0]).startswith("No cell meets the limits")
    assert "The least is 1 s" in get_text(document.sections[0])


def test_chance_level_scores_get_no_recommendation():
    document = build_report(make_records(ovo_none=0, ovr_none=0, ecoc_none=0))
    assert get_text(document.sections[0]).startswith("No cell is shown to beat chance")
    assert "bench export" not in get_text(document.sections[0])
    assert "may be luck" in get_text(document.sections[get_titles(document).index("Strategies")])


def test_first_page_names_collapsed_cell():
    records = [
        make_record_with_accuracy(0.9, learner="logistic"),
        make_record_with_accuracy(0.2, learner="lightgbm"),
    ]
    document = build_report(records)
    assert "1 cell collapsed" in get_text(document.sections[0])
    assert "LightGBM and no treatment on made_up (20.0%" in get_text(document.sections[0])
    assert "Learners" not in get_titles(document)


def test_single_cell_report_has_no_comparison_sections():
    expected = ["What to use", "Probabilities", "Class by class", "Data and notes", "Methods"]
    assert get_titles(build_report(run_cached_sweep(SMALL_SWEEP))) == [*expected, "All cells"]


def test_report_without_scores_lists_failure_reasons():
    empty_fields = {"metrics": {}, "recall": {}, "folds": [], "predictions": Predictions()}
    records = [
        replace(record, status="failed", message="boom", **empty_fields)
        for record in make_grid_records([LABELS], 2, 1, 1)
    ]
    banner, reasons = build_report(records).sections[0].blocks
    assert banner.text == "No cell has a score on balanced accuracy"
    assert reasons.rows[0][:2] == ["2", "Failed: boom"]


def test_first_page_reports_failed_cell():
    failed = replace(
        make_record_with_accuracy(0.9, strategy="mine"), status="failed", message="boom", metrics={}
    )
    text = get_text(build_report([make_record_with_accuracy(0.8), failed]).sections[0])
    assert "1 cell failed or timed out. For 1 the message is: boom" in text


def test_holdout_report_claims_no_selection_correction():
    records = run_cached_sweep(
        "dataset=glass learner=logistic,naive_bayes strategy=ovo,native cv=holdout"
    )
    text = get_text(
        *build_report([replace(record, format=1) for record in records], "log_loss").sections
    )
    assert "corrected" not in text.lower()
    assert "nan" not in text.split()


def test_format1_latency_is_marked():
    document = build_report(
        [
            replace(make_record_with_accuracy(0.9, learner="a"), format=1),
            make_record_with_accuracy(0.8, learner="b"),
        ]
    )
    assert "Latency 100 µs†" in get_text(document.sections[0])
    assert [any("†" in text for text in row) for row in get_table(document, "cells").rows] == [
        True,
        False,
    ]


def test_first_page_shows_gain_over_baseline_column():
    rng = np.random.default_rng(0)
    labels = make_labels([400, 300, 200, 9], baseline=simulate_predictions(LABELS, 0.5, rng))
    record = make_synthetic_record(labels, simulate_predictions(LABELS, 0.9, rng))
    gain = 100 * (record.metrics["accuracy"] - np.mean(labels.arrays["baseline"] == labels.y))
    text = get_text(build_report([record], "accuracy").sections[0])
    assert "It beats the system in use" in text
    assert f"+{gain:.1f} points (+" in text


def test_first_page_warns_of_miscalibrated_class():
    (record,) = run_cached_sweep("dataset=iris cv.folds=2")
    skewed = record.predictions.probabilities * 0.3 + [0.7, 0, 0]
    miscalibrated = replace(
        record, predictions=record.predictions.with_arrays(probabilities=skewed)
    )
    assert "badly calibrated" not in get_text(build_report([record]).sections[0])
    assert "setosa has a mean probability of 80%" in get_text(
        build_report([miscalibrated]).sections[0]
    )


def test_review_policy_gets_cost_curve():
    document = build_report(
        [reapply_decision_settings(record, None, 0.2) for record in run_cached_sweep(SMALL_SWEEP)],
        "cost",
    )
    section = document.sections[get_titles(document).index("Costs and review")]
    assert "of rows to a person" in get_text(section)
    assert get_table(document, "review").frame["cost"].is_monotonic_decreasing


def test_explanation_adds_timeline_and_importance_sections():
    rng = np.random.default_rng(0)
    labels = make_labels([400, 300], time=rng.permutation(700) + 20_089.0)
    record = make_synthetic_record(labels, simulate_predictions(labels, 0.7, rng))
    record = record.with_data(time=TimeColumn("day", is_date=True, forward=True, detected=False))
    columns = Importance("subject", 0.3, 0.25, 0.35), Importance("noise", 0.001, -0.01, 0.01)
    explanation = Explanation(
        record.cell, "accuracy", columns, 2, 140, forward_score=0.58, shuffled_score=0.73
    )
    document = build_report([record], "accuracy", explanations={record.cell: explanation})
    text = get_text(*document.sections)
    assert "a gap of +15.0 points in the recommended model's accuracy" in text
    assert "for 1 of 2: subject (30.0)" in text
    assert "20 blocks of time" in text
    assert get_table(document, "over-time").rows[0][0].startswith("2025-01-01 to")


def test_race_report_lists_ensemble_best_and_cheapest():
    scores = {"svm_rbf": (0.9, 9), "logistic": (0.895, 1), "knn": (0.7, 0.1)}
    cells = [
        make_record_with_accuracy(*score_and_cost, learner=name, search="race")
        for name, score_and_cost in scores.items()
    ]
    cells.append(
        make_record_with_accuracy(0.85, 9, learner="svm_rbf", strategy="ovr", search="race")
    )
    ensemble = make_ensemble_record(
        make_record_with_accuracy(0.93, 10, learner="ensemble", search="race"), cells[:2]
    )
    pruned = replace(
        make_record_with_accuracy(0.5, learner="tree", search="race"), status="pruned", metrics={}
    )
    steps = [RaceStep(i + 1, record.cell, None) for i, record in enumerate([*cells[::-1], pruned])]
    log = RaceLog("made_up", ensemble.data.fingerprint, 60, 6, steps, ensemble.cell)
    document = build_report([*cells, ensemble, pruned], races=[log])
    assert get_text(document.sections[0]).startswith("An ensemble of 2 models")
    assert [(row[0], row[2]) for row in get_table(document, "alternatives").rows] == [
        ("Recommended; ensemble", "93.0%"),
        ("Best single model", "90.0%"),
        ("Cheapest that is nearly as good", "89.5%"),
    ]
    assert list(get_table(document, "race").frame["best"]) == [0.85, 0.85, 0.895, 0.9]
    assert "OvO beats OvR" in get_text(document.sections[get_titles(document).index("Strategies")])
    assert "Learners" not in get_titles(document)
    assert "1 pruned" in document.subtitle


@pytest.mark.parametrize(
    ("n_datasets", "expected_text"), [(3, "tests need 7"), (8, "3 of 3 pairs differ")]
)
def test_multi_dataset_report_has_row_per_dataset(n_datasets, expected_text):
    document = build_report(
        make_grid_records([make_labels([900, 900], f"d{i}") for i in range(n_datasets)], 3, 1, 1)
    )
    assert len(document.sections[0].blocks[0].frame) == n_datasets
    assert "--dataset d0" in get_text(document.sections[0])
    assert "OvO beats OvR and ECOC" in get_text(document.sections[0])
    assert expected_text in get_text(*document.sections)
    assert ("strategy-ranks" in [chart.name for chart in document.charts]) == (n_datasets == 8)


def test_reference_option_gets_summary_and_scoreboard():
    scores = {"ovr": (0.7, 0.9), "mine": (0.8, 0.6)}
    records = [
        make_record_with_accuracy(score, dataset=dataset, strategy=strategy)
        for strategy in scores
        for dataset, score in zip("ab", scores[strategy], strict=True)
    ]
    document = build_report(records, reference="mine")
    assert "Friedman's statistic is 0.00" in get_text(document.sections[0])
    assert "mine loses to ovr" in get_text(document.sections[0]).lower()
    scoreboard = get_table(document, "strategy-by-dataset")
    assert [column.heading.lower() for column in scoreboard.columns] == ["dataset", "mine", "ovr"]
    assert [text.replace("\N{NO-BREAK SPACE}", " ") for row in scoreboard.rows for text in row] == [
        *("a", "80.0 ± 0.0 (1)", "70.0 ± 0.0 (2) ◦"),
        *("b", "60.0 ± 0.0 (2)", "90.0 ± 0.0 (1) •"),
    ]
    assert (scoreboard.bold_entries, scoreboard.footer[2]) == (
        [(0, 1), (1, 2)],
        ["Wins/ties/losses", "", "1/0/1"],
    )
    assert "exactly zero is left out" in get_text(document.sections[-2])


@pytest.mark.parametrize(
    ("focus", "sweep", "expected_text", "chart_name"),
    [
        (
            "decoder",
            "strategy=ovo,ovr decoder=vote,sum,hamming",
            "rows that tie",
            "decoder-differences",
        ),
        (
            "imbalance",
            "imbalance=none,smote,oversample",
            "The difference is",
            "imbalance-differences",
        ),
        (
            "strategy.length",
            "strategy=ecoc,ovr strategy.length=8,16",
            "from 8 to 16",
            "strategy-length-curves",
        ),
        (
            "dataset.n_classes",
            "dataset.n_classes=3,5 strategy=ovo,ovr engine=fused,plain",
            "Plain engine:",
            "dataset-n_classes-curves",
        ),
        (
            "dataset.imbalance_ratio",
            "dataset=iris dataset.imbalance_ratio=1,5 strategy=ovo,ovr imbalance=none,smote",
            "holds up",
            "dataset-imbalance_ratio-treatments",
        ),
    ],
)
def test_focus_axis_starts_report_with_its_chart(focus, sweep, expected_text, chart_name):
    records = run_cached_sweep(
        f"{sweep} cv.folds=2" if "dataset=" in sweep else f"{sweep} {SMALL_SWEEP}"
    )
    document = build_report(records, question=Question("Why?", [focus]))
    assert (document.question, get_titles(document)[0]) == ("Why?", "The answer")
    assert document.sections[0].blocks[0].name == chart_name
    assert expected_text in get_text(document.sections[0])


def test_published_error_mismatch_is_reported():
    published = [{"dataset": "made_up", "strategy": "ovo", "error_pct": 40}]
    text = get_text(
        build_report(
            [make_record_with_accuracy(0.9)], question=Question(published=published)
        ).sections[0]
    )
    assert "1 did not reproduce. OvO on made_up (10.00% against a published 40.00%)" in text


def test_identical_predictions_are_flagged():
    document = build_report(
        [make_record_with_accuracy(0.8, imbalance=name) for name in ("none", "threshold")]
    )
    assert "No prediction changes" in get_text(*document.sections)
    first, second = get_table(document, "cells").rows
    assert (first[-1], second[-1]) == ("recommended", f"= {first[-2][:6]}")
