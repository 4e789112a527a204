"""Compare the misclassification cost on test rows with that of `CalibratedClassifierCV`.

    python -m benchmarks.costs DIRECTORY [--only NAME ...] [--learners NAME ...]

The tables are those of `benchmarks.tables`. Both sides get the same encoded rows, learner, five
folds and minimum-expected-cost rule. Our time covers the five fits, the calibration and the refit;
the peer's is its `fit`.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV

from bench.data.dataset import Dataset
from bench.models.decision import FoldAssignment, calibrate_out_of_fold
from bench.models.pipeline import build_classifier, decide_over_classes, select_encoding
from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.runner.task import load_cell_dataset
from bench.runtime.decoding.policy import DecisionPolicy
from bench.utils.splitting import Fold
from benchmarks.support.cells import plan_command_line
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.split_tables import (
    build_dataset_overrides,
    find_tables,
    get_table_name,
    split_dataset,
)
from benchmarks.support.timing import configure_benchmark_process, time_call

STRATEGY_BY_LEARNER = {"logistic": "native", "svm_linear": "ovr", "forest": "native"}
PEER_METHODS = ("sigmoid", "isotonic", "temperature")
N_COST_MATRICES = 20


def generate_cost_matrices(y):
    """Yield matrices in which an error costs 1 to 30, more on a rarer class, times 0.5 to 2."""
    rng, rarity_ranks = np.random.default_rng(0), np.argsort(np.argsort(-np.bincount(y)))
    n_classes = len(rarity_ranks)
    for _ in range(N_COST_MATRICES):
        class_costs = np.sort(30 ** rng.random(n_classes))[rarity_ranks, None]
        noise = 2 ** rng.uniform(-1, 1, (n_classes, n_classes))
        yield class_costs * noise * (1 - np.eye(n_classes))


def fit_calibrated_model(classifier, X, train: Dataset, folds: list[Fold]):
    """Calibrate on out-of-fold scores and refit. Return a function from rows to probabilities."""
    classes, fold_indices = tuple(range(len(train.classes))), np.empty(len(train.y), int)
    log_scores = np.empty((len(train.y), len(classes)))
    for fold in folds:
        model = clone(classifier).fit(X[fold.train], train.y[fold.train])
        log_scores[fold.test] = decide_over_classes(model, X[fold.test], classes).clipped_log_scores
        fold_indices[fold.test] = fold.index
    assignment = FoldAssignment(train.classes, train.splitter, fold_indices)
    _, calibrator = calibrate_out_of_fold(log_scores, assignment)
    final_model = clone(classifier).fit(X, train.y)
    return lambda rows: calibrator.predict_proba(final_model.decide(rows).evidence)


def fit_calibrated_peer(learner, X, train: Dataset, folds: list[Fold], method):
    """Fit `CalibratedClassifierCV` on the same folds, and return its `predict_proba`."""
    cv = [(fold.train, fold.test) for fold in folds]
    return CalibratedClassifierCV(learner, method=method, cv=cv).fit(X, train.y).predict_proba


def evaluate_table(path, learner):
    """Yield the mean test cost and the CPU seconds to fit: ours, then those of `PEER_METHODS`."""
    overrides = [f"learner={learner}", f"strategy={STRATEGY_BY_LEARNER[learner]}"]
    (cell,) = plan_command_line([*build_dataset_overrides(path), *overrides])[0].cells
    classifier = build_classifier(cell)
    train, test = split_dataset(load_cell_dataset(cell))
    encoder, X = fit_encoder(train, select_encoding(cell, classifier), 0)
    X_test, folds = encode_dataset(encoder, test), train.splitter.make_folds(5, 0)
    clone(classifier).fit(X[:200], train.y[:200]).decide(X[:1])  # compiles the engine
    fit_functions = [partial(fit_calibrated_model, classifier, X, train, folds)]
    fit_functions += [
        partial(fit_calibrated_peer, classifier.estimator, X, train, folds, method)
        for method in PEER_METHODS
    ]
    for fit in fit_functions:
        predict_proba, fit_s = time_call(fit)
        probabilities = predict_proba(X_test)
        mean_costs = [
            costs[test.y, DecisionPolicy(costs).decide(probabilities)[0]].mean()
            for costs in generate_cost_matrices(train.y)
        ]
        yield np.mean(mean_costs), fit_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    learners = list(STRATEGY_BY_LEARNER)
    parser.add_argument("--learners", nargs="+", choices=learners, default=learners)
    options = parser.parse_args()
    paths = find_tables(options.directory, options.only)
    configure_benchmark_process()
    print_header(
        "learner", "table", "our cost", *PEER_METHODS, "ours / their best", "our fit is quicker by"
    )
    for learner in options.learners:
        ratios = []
        for path in paths:
            costs, fit_s = np.array(list(evaluate_table(path, learner))).T
            cost_ratio, speedup = costs[0] / costs[1:].min(), fit_s[1:].min() / fit_s[0]
            ratios.append([*costs[0] / costs[1:], cost_ratio, speedup])
            values = (f"{value:.3f}" for value in (*costs, cost_ratio))
            print_row(learner, get_table_name(path), *values, format_ratio(speedup))
        *cost_ratios, speedup = gmean(ratios)
        values = (f"{value:.3f}" for value in cost_ratios)
        print_row(learner, "geometric mean of ours / theirs", "", *values, format_ratio(speedup))


if __name__ == "__main__":
    main()
