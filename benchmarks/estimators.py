"""Compare the fused engine with scikit-learn's wrappers, on one thread and at equal code length.

Under "native" the peer is the learner itself. `--full` trains on all rows, and takes half an hour.
"""

import sys
from collections import defaultdict

import numpy as np
from scipy.stats import gmean

from bench.multiclass import CodeClassifier
from benchmarks.support.cells import load_bundled_split
from benchmarks.support.learners import build_learner, build_sklearn_peer
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.timing import configure_benchmark_process, time_model

DATASETS = ("dna", "optdigits", "satimage", "letter")
LEARNERS = ("svm_rbf", "logistic", "least_squares", "knn", "lda", "naive_bayes")
MAX_ROWS = 2000


def measure_speedups(learner_name, dataset, uses_all_rows):
    """Yield each code, with its speedups in fitting, predicting a batch and predicting one row."""
    X, y, X_test, _ = load_bundled_split(dataset)
    if not uses_all_rows:
        rows = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        X, y, X_test = X[rows], y[rows], X_test[:MAX_ROWS]
    learner, budget_s = build_learner(learner_name), 0.5 if uses_all_rows else 0.02
    if learner_name == "svm_rbf":
        learner.set_params(gamma=1 / (X.shape[1] * X.var()))  # the same kernel for every column
    for code in ("ovo", "ovr", "ecoc", "native"):
        model = CodeClassifier(learner, code=code, random_state=0)
        peer_model = build_sklearn_peer(code, learner, X, y)
        fused = time_model(model, X, y, X_test, budget_s)
        peer = time_model(peer_model, X, y, X_test, budget_s)
        speedups = peer.fit_s / fused.fit_s, peer.batch_s / fused.batch_s, peer.row_s / fused.row_s
        yield code, speedups


def main():
    configure_benchmark_process()
    print(f"Geometric mean, then {', '.join(DATASETS)}.\n")
    print_header("learner", "strategy", "fit", "predict a batch", "predict one row")
    for learner in LEARNERS:
        CodeClassifier(build_learner(learner)).fit(*load_bundled_split("iris")[:2])  # compiles
        speedups_by_code = defaultdict(list)
        for dataset in DATASETS:
            for code, speedups in measure_speedups(learner, dataset, "--full" in sys.argv):
                speedups_by_code[code].append(speedups)
        for code, table in speedups_by_code.items():
            summaries = [
                f"{format_ratio(gmean(ratios))} ({', '.join(map(format_ratio, ratios))})"
                for ratios in np.transpose(table)
            ]
            print_row(learner, code, *summaries)


if __name__ == "__main__":
    main()
