from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression

from bench.models.decision import build_fold_assignment, collect_decision_arrays, fit_ensemble
from bench.results.metrics.registry import METRICS
from bench.results.study import Study
from bench.results.trust import TrustStore
from bench.runner.inspection.explanation import MAX_COLUMNS, create_explainer, explain_record
from tests.models.preprocessing.tables import (
    make_categorical_column,
    make_dataset,
    make_date_column,
    make_numeric_column,
    make_sentences,
    make_text_column,
)
from tests.support import FixedStopwatch, evaluate_command_line

CELL = "strategy=native learner=logistic imbalance=none cv.repeats=1"
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=900)
GRADED = make_dataset(
    Y,
    make_numeric_column(RNG.normal(size=900), "noise"),
    make_numeric_column(RNG.normal(2 * Y), "strong"),
    make_numeric_column(RNG.normal(1.5 * (Y == 1)), "weak"),
)


def explain_cell(data, line=CELL, metric="accuracy", **costs):
    (record,) = evaluate_command_line(line, data, FixedStopwatch())
    record = replace(record, metrics=record.metrics | costs)
    return explain_record(record, [record], data, METRICS[metric])


def index_by_column(explanation):
    return {importance.column: importance for importance in explanation.importances}


def test_importances_match_scikit_learn():
    model = LogisticRegression().fit(GRADED.X, Y)
    expected = permutation_importance(model, GRADED.X, Y, random_state=0).importances_mean
    explanation = explain_cell(GRADED)
    assert list(index_by_column(explanation)) == ["strong", "weak", "noise"]
    for feature, drop in zip(GRADED.features, expected, strict=True):
        importance = index_by_column(explanation)[feature.name]
        assert importance.low < drop < importance.high < importance.low + 0.1
    assert (explanation.n_rows, explanation.shuffled_score) == (900, None)


def test_importance_treats_text_as_one_column_and_is_positive_for_loss():
    data = make_dataset(
        Y,
        make_text_column(make_sentences(Y, RNG)),
        make_categorical_column(RNG.integers(100, size=900)),
    )
    importances = index_by_column(explain_cell(data, metric="log_loss"))
    assert importances["text"].low > 1 > 0.01 > importances["level"].high


def test_importances_screen_columns_of_wide_sparse_data():
    X = sparse.random_array((900, 300), density=0.02, rng=RNG).toarray()
    X[:, 222] = Y
    data = make_dataset(Y, *(make_numeric_column(x, f"x{j}") for j, x in enumerate(X.T)))
    explanation = explain_cell(replace(data, X=sparse.csr_array(X)))
    assert (len(explanation.importances), explanation.n_columns) == (MAX_COLUMNS, 300)
    assert explanation.importances[0].column == "x222"


def make_drifting_dataset():
    """Each level's class changes every 100 rows, which only shuffled folds can learn."""
    days, level = np.arange(900.0), RNG.integers(3, size=900)
    y = (level + days.astype(int) // 100) % 3
    return make_dataset(
        y, make_numeric_column(level), make_date_column(days, parts=("trend",)), time=days
    )


@pytest.mark.parametrize("fit_s", [0.01, 100])
def test_shuffled_score_exceeds_forward_score_under_drift(fit_s):
    data = make_drifting_dataset()
    explanation = explain_cell(data, "strategy=native learner=tree cv=forward", fit_cpu_s=fit_s)
    assert explanation.shuffled_score > 0.7 > 0.5 > explanation.forward_score
    assert (explanation.train_fraction < 1) == (fit_s > 1)


def test_ensemble_importances_match_members():
    members = evaluate_command_line(
        "strategy=native learner=logistic,naive_bayes cv.repeats=1", GRADED, FixedStopwatch()
    )
    first, metric = members[0], METRICS["accuracy"]
    probabilities = [member.predictions.probabilities[0] for member in members]
    folds = build_fold_assignment(first.predictions, first.data.classes)
    _, decisions = fit_ensemble(probabilities, folds, metric, first.spec.decision)
    ensemble = replace(
        first,
        members={member.cell: 0.5 for member in members},
        calibration=decisions.calibration,
        kind="ensemble",
        predictions=first.predictions.with_arrays(**collect_decision_arrays([decisions])),
    )
    explanation = explain_record(ensemble, members, GRADED, metric)
    assert list(index_by_column(explanation)) == ["strong", "weak", "noise"]


@pytest.fixture
def stored_study(tmp_path):
    path, study = tmp_path / "rows.csv", Study("study", tmp_path)
    pd.DataFrame(GRADED.X, columns=list("abc")).assign(label=Y).to_csv(path, index=False)
    dataset_overrides = ["dataset=file", f"dataset.path='{path}'", "dataset.target=label"]
    (record,) = evaluate_command_line([*CELL.split(), *dataset_overrides], None, FixedStopwatch())
    study.save_record(record)
    return study, record, path


def test_explainer_caches_result_and_returns_none_without_data(stored_study):
    study, record, path = stored_study
    get_explanation = create_explainer([study])
    explanation = get_explanation(record, "accuracy")
    assert explanation.importances[0].column == "b"
    path.unlink()
    assert get_explanation(record, "accuracy") == explanation
    assert get_explanation(record, "f1_macro") is None


def test_explainer_refits_no_untrusted_cell(stored_study):
    study, record, _ = stored_study
    estimator = {"_target_": "sklearn.naive_bayes.BernoulliNB"}
    learner = record.config["learner"] | {"estimator": estimator}
    record = record.with_config(record.config | {"learner": learner})
    assert create_explainer([study])(record, "accuracy") is None
    TrustStore().add_cell(record.spec)
    assert create_explainer([study])(record, "accuracy") is not None
