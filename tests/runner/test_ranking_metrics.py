"""Ranking metrics against scikit-learn's, on the uncalibrated probabilities of the same folds."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer, roc_auc_score, top_k_accuracy_score

from bench.data.splits import split_dataset
from bench.models.decision import reapply_decision_settings, rescore_record
from bench.models.pipeline import build_classifier, select_encoding
from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.results.metrics.registry import find_metric
from bench.runner.task import load_cell_dataset
from tests.support import evaluate_command_line

pairwise_auc = get_scorer("roc_auc_ovo")


def predict_out_of_fold(cell):
    dataset, classifier = load_cell_dataset(cell), build_classifier(cell)
    probabilities = np.zeros((len(dataset.y), len(dataset.classes)))
    for fold in split_dataset(dataset, cell.cv, cell.seed):
        train = dataset.take(fold.train)
        encoder, X = fit_encoder(train, select_encoding(cell, classifier), cell.seed)
        model, X_test = classifier.estimator.fit(X, train.y), dataset.take(fold.test)
        fold_probabilities = model.predict_proba(encode_dataset(encoder, X_test))
        probabilities[np.ix_(fold.test, model.classes_)] = fold_probabilities
    return dataset.y, probabilities


@pytest.mark.parametrize("learner", ["logistic", "naive_bayes"])
def test_ranking_metrics_use_uncalibrated_scores(learner):
    (record,) = evaluate_command_line(f"dataset=ecoli strategy=native learner={learner}")
    y, probabilities = predict_out_of_fold(record.spec)
    expected = {
        "auc": roc_auc_score(y, probabilities, multi_class="ovr"),
        f"{__name__}.pairwise_auc": roc_auc_score(y, probabilities, multi_class="ovo"),
        "sklearn.metrics.top_k_accuracy_score": top_k_accuracy_score(y, probabilities),
    }
    assert record.metrics["auc"] == pytest.approx(expected["auc"], abs=0.001)
    actual = rescore_record(
        reapply_decision_settings(record, max_review=0.1), *map(find_metric, expected)
    ).metrics
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=0.003)
