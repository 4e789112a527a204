"""Measure how time and memory scale with rows, classes and columns, on synthetic data.

    python -m benchmarks.growth [OPTION ... | all]

An option is a learner, `native:LEARNER`, a code, a treatment or a decoder. `all` takes several
minutes. No solver was tuned on this data.
"""

import sys
import tracemalloc

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification

from bench.multiclass import CodeClassifier
from bench.multiclass.codes import CODES
from bench.multiclass.rule import DECODER_NAMES
from bench.multiclass.treatments import TREATMENTS
from benchmarks.support.learners import FUSED_LEARNERS, build_learner
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.timing import configure_benchmark_process, time_call

DEFAULT_OPTIONS = (
    *("logistic", "native:logistic", "native:svm_rbf", "native:knn"),
    *("smote_tomek", "coupling"),
)
N_PREDICTED_ROWS = 1000


def generate_dense_data(n_rows, n_classes):
    sizes = np.geomspace(10, 1, n_classes)
    params = {"n_features": 20, "n_informative": 12, "n_clusters_per_class": 1, "class_sep": 2}
    X, y = make_classification(
        n_rows, n_classes=n_classes, weights=list(sizes / sizes.sum()), random_state=0, **params
    )
    return X / X.std(axis=0), y


def generate_sparse_data(n_rows=4000, n_features=20_000):
    X = sparse.random_array((n_rows, n_features), density=0.003, format="csr", rng=0)
    return X, (X @ np.random.default_rng(0).normal(size=(n_features, 8))).argmax(axis=1)


def measure_model(model, X, y):
    """Format the CPU time to fit, the CPU time per predicted row, and the peak traced memory."""
    tracemalloc.start()
    try:
        _, fit_s = time_call(model.fit, X, y)
        _, predict_s = time_call(model.predict, X[:N_PREDICTED_ROWS])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    except TypeError, ValueError:  # a learner that needs dense data, or a code that is too long
        return "refused"
    finally:
        tracemalloc.stop()
    row_us = 1e6 * predict_s / N_PREDICTED_ROWS
    return f"{fit_s:.2f} s, {row_us:.0f} us, {peak_bytes / 1e6:.0f} MB"


def main():
    configure_benchmark_process()
    datasets = {
        "4,000 rows": generate_dense_data(4000, 8),
        "40,000 rows": generate_dense_data(40_000, 8),
        "100 classes": generate_dense_data(4000, 100),
        "20,000 sparse columns": generate_sparse_data(),
    }
    cases = [(name, name, {"code": "ovr"}) for name in FUSED_LEARNERS]
    cases += [(name, "least_squares", {"code": name}) for name in CODES]
    cases += [(name, "logistic", {"code": "ovr", "imbalance": name}) for name in TREATMENTS]
    cases += [(name, "logistic", {"decoder": name}) for name in DECODER_NAMES]
    cases += [(f"native:{name}", name, {"code": "native"}) for name in FUSED_LEARNERS]
    requested = sys.argv[1:] or DEFAULT_OPTIONS
    print("Fit, prediction per row, and memory reserved.\n")
    print_header("option", *datasets)
    for option, learner, params in cases:
        if option in requested or "all" in requested:
            model = CodeClassifier(build_learner(learner), random_state=0).set_params(**params)
            measure_model(model, *generate_dense_data(200, 3))  # compiles the engine
            print_row(option, *(measure_model(model, X, y) for X, y in datasets.values()))


if __name__ == "__main__":
    main()
