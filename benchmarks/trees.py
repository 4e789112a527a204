"""Compare the tree engine with scikit-learn, scikit-learn-intelex, LightGBM and XGBoost.

python -m benchmarks.trees [--leaves leaves_margin.csv.gz] [--full] [--only LEARNER ...] [--growth]
"""

import argparse
import time
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from bench.multiclass import CodeClassifier
from benchmarks.support.cells import load_bundled_split
from benchmarks.support.learners import build_learner, build_sklearn_peer
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.timing import configure_benchmark_process, time_call, time_fastest_call

BUNDLED_DATASETS = ("letter", "satimage", "optdigits", "yeast", "shuttle")
CODES = ("ovo", "ovr", "ecoc")
CASES = [  # the learner, the code, and the libraries to compare with
    *[
        (learner, code, ["scikit-learn"])
        for learner in ("tree", "forest", "extra_trees")
        for code in CODES
    ],
    ("forest", "native", ["scikit-learn"]),
    ("forest", "native", ["intelex"]),
    *[("boosting", code, ["lightgbm"]) for code in CODES],
    *[("boosting_shared", code, ["lightgbm", "xgboost"]) for code in ("native", "ovr", "ecoc")],
]
MAX_ROWS, MAX_TREES, MAX_OVO_CLASSES = 3000, 10, 15  # unless `--full` is given


def build_peer_learner(library, learner):
    """Build the equivalent of `learner` in `library`. The boosting libraries ignore `learner`."""
    if library == "intelex":
        from sklearnex.ensemble import RandomForestClassifier

        return RandomForestClassifier(learner.n_estimators, n_jobs=1, random_state=0)
    if library == "scikit-learn":
        return clone(learner).set_params(random_state=0)
    return build_learner(library).set_params(n_jobs=1, random_state=0)


def load_split(dataset, options, code):
    """Return X, y, X_test and y_test, limited to `MAX_ROWS` and `MAX_OVO_CLASSES`."""
    if dataset in BUNDLED_DATASETS:
        X, y, X_test, y_test = load_bundled_split(dataset)
    else:
        frame = pd.read_csv(options.leaves)
        y = pd.factorize(frame.pop("class"))[0]
        X, is_test = frame.to_numpy(float), np.arange(len(y)) % 4 == 0
        X, y, X_test, y_test = X[~is_test], y[~is_test], X[is_test], y[is_test]
    if options.full:
        return X, y, X_test, y_test
    n_classes = MAX_OVO_CLASSES if code == "ovo" else y.max() + 1
    permutation = np.random.default_rng(0).permutation(len(y))
    is_selected = permutation.argsort() < MAX_ROWS
    is_selected[permutation[np.unique(y[permutation], return_index=True)[1]]] = True  # each class
    is_train, is_test = is_selected & (y < n_classes), y_test < n_classes
    return X[is_train], y[is_train], X_test[is_test], y_test[is_test]


def measure_model(model, X, y, X_test, y_test):
    """Return the CPU seconds to fit and to predict, and the test accuracy."""
    fitted, fit_s = time_fastest_call(lambda: clone(model).fit(X, y), 0.05)
    predicted, predict_s = time_fastest_call(lambda: fitted.predict(X_test), 0.02)
    return fit_s, predict_s, (predicted == y_test).mean()


def print_comparison(options):
    datasets = [*BUNDLED_DATASETS, "leaves_margin"] if options.leaves else list(BUNDLED_DATASETS)
    print("CPU time on one thread, over", ", ".join(datasets), end=". ")
    if not options.full:
        print(
            f"Capped at about {MAX_ROWS} training rows, at {MAX_TREES} trees in a forest under "
            f"a code, and at {MAX_OVO_CLASSES} classes under ovo; --full lifts the caps.",
            end=" ",
        )
    print("Of two peers, the faster counts each time, and the more accurate on average.\n")

    def build_limited_learner(name, code):
        learner = build_learner(name)
        is_limited = code != "native" and hasattr(learner, "n_estimators") and not options.full
        return learner.set_params(n_estimators=MAX_TREES) if is_limited else learner

    @cache
    def measure_library(library, name, code):
        """Return the results of `measure_model`, of shape (n_datasets, 3)."""
        results = []
        for dataset in datasets:
            split = load_split(dataset, options, code)
            learner = name and build_limited_learner(name, code)
            if library == "bench":
                model = CodeClassifier(learner, code=code, random_state=0)
            else:
                model = build_sklearn_peer(code, build_peer_learner(library, learner), *split[:2])
            results.append(measure_model(model, *split))
        return np.array(results)

    print_header(
        "learner", "code", "peer", "fit", "worst", "predict", "worst", "accuracy", "peer's", "worst"
    )
    for name, code, libraries in CASES:
        if options.only and name not in options.only:
            continue
        X, y, *_ = load_bundled_split("yeast")
        warmup_model = CodeClassifier(build_limited_learner(name, code), code="native")
        warmup_model.fit(X[::20], y[::20]).predict(X)  # compiles the engine
        results = measure_library("bench", name, code)
        peer_name = None if name.startswith("boosting") else name  # so that they share the cache
        peer_results = np.array([measure_library(peer, peer_name, code) for peer in libraries])
        values = []
        for speedups in (peer_results.min(axis=0) / results).T[:2]:
            worst_speedup = f"{format_ratio(speedups.min())} {datasets[speedups.argmin()]}"
            values += [format_ratio(gmean(speedups)), worst_speedup]
        accuracies, peer_accuracies = results[:, 2], max(peer_results[:, :, 2], key=np.mean)
        differences = 100 * (accuracies - peer_accuracies)
        values += [f"{accuracies.mean():.3f}", f"{peer_accuracies.mean():.3f}"]
        values.append(f"{differences.min():+.1f} {datasets[differences.argmin()]}")
        print_row(name, code, ", ".join(libraries), *values)


def print_scaling():
    print("Wall seconds to fit generated tables of 30 continuous features, and test accuracy.\n")
    models = {
        "boosting_shared": build_learner("boosting_shared"),
        "at 100 rounds": build_learner("boosting_shared").set_params(max_iter=100),
        "lightgbm": build_learner("lightgbm"),
        "forest": CodeClassifier(build_learner("forest"), code="native"),
    }
    print_header("rows", "classes", "threads", *models, "lead at 100 rounds each")
    cases = [(10_000, 10, 1), (100_000, 10, 1), (100_000, 10, 2), (10_000, 100, 1)]
    for n_rows, n_classes, n_jobs in cases:
        X, y = make_classification(
            n_rows + 5000, 30, n_informative=15, n_classes=n_classes, random_state=0
        )
        wall_s, values = {}, []
        for name, model in models.items():
            model.set_params(n_jobs=n_jobs, random_state=0)
            with threadpool_limits(n_jobs):
                clone(model).fit(X[:300], y[:300])  # compiles the engine
                _, fit_s = time_call(model.fit, X[:n_rows], y[:n_rows], clock=time.perf_counter)
                values.append(f"{fit_s:.2f} s, {model.score(X[n_rows:], y[n_rows:]):.3f}")
            wall_s[name] = fit_s
        speedup = format_ratio(wall_s["lightgbm"] / wall_s["at 100 rounds"])
        print_row(f"{n_rows:,}", n_classes, n_jobs, *values, speedup)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaves", help="the 100 plant species by leaf margin (UCI 241), as CSV")
    parser.add_argument("--full", action="store_true", help="no caps, and far slower")
    parser.add_argument("--only", nargs="+", help="these learners")
    parser.add_argument("--growth", action="store_true", help="more rows, classes and threads")
    options = parser.parse_args()
    configure_benchmark_process()
    if options.growth:
        print_scaling()
    else:
        print_comparison(options)


if __name__ == "__main__":
    main()
