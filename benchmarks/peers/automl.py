"""AutoGluon, FLAML and skrub, run by a Python that has them. Prints the results as JSON.

    python -m benchmarks.peers.automl PEER SECONDS TRAIN.csv TEST.csv

Each maximizes balanced accuracy with balanced class weights, on two cores. AutoGluon needs
`autogluon.tabular[lightgbm,catboost,xgboost]` and torch, and Ray must not be installed.
"""

import json
import sys
import tempfile
import time
import warnings

import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from benchmarks.support.timing import time_median_call

N_LATENCY_ROWS = 15


def fit_autogluon(table, budget_s, directory):
    from autogluon.tabular import TabularPredictor

    params = {"eval_metric": "balanced_accuracy", "sample_weight": "balance_weight"}
    model = TabularPredictor("class", path=directory, verbosity=0, **params)
    model.fit(table, time_limit=budget_s, num_cpus=2, refit_full=True, set_best_to_refit_full=True)
    model.persist()
    return model


def fit_flaml(X, y, budget_s):
    from flaml import AutoML
    from sklearn.utils.class_weight import compute_sample_weight

    def compute_loss(X_validation, y_validation, model, *args, **kwargs):
        return 1 - balanced_accuracy_score(y_validation, model.predict(X_validation)), {}

    model = AutoML(
        task="classification", metric=compute_loss, time_budget=budget_s, n_jobs=2, verbose=0
    )
    model.fit(X, y, sample_weight=compute_sample_weight("balanced", y))
    return model


def fit_skrub(X, y):
    """Fit skrub's linear or boosted pipeline, whichever is better in three folds. No time limit."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from skrub import tabular_pipeline

    def score_pipeline(pipeline):
        return cross_val_score(pipeline, X, y, cv=3, scoring="balanced_accuracy").mean()

    learners = (
        LogisticRegression(class_weight="balanced", max_iter=300),
        HistGradientBoostingClassifier(class_weight="balanced"),
    )
    return max(map(tabular_pipeline, learners), key=score_pipeline).fit(X, y)


def fit_peer(name, table, budget_s, directory):
    """Fit the peer `name` to predict the column `class` of `table`."""
    if name == "autogluon":
        return fit_autogluon(table, budget_s, directory)
    y = table.pop("class")
    if name == "flaml":
        return fit_flaml(table, y, budget_s)
    if name == "skrub":
        return fit_skrub(table, y)
    raise SystemExit(f"PEER must be autogluon, flaml or skrub, got {name!r}.")


def measure_latency_ms(predict, single_rows):
    """Return the median wall milliseconds of `predict` on batches of one row."""
    return 1e3 * time_median_call(predict, single_rows, clock=time.perf_counter)


def main():
    warnings.simplefilter("ignore")
    name, budget_s, train_path, test_path = sys.argv[1:]
    X_test = pd.read_csv(test_path)
    y_test, start = X_test.pop("class"), time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        model = fit_peer(name, pd.read_csv(train_path), int(budget_s), directory)
        result = {"wall_s": time.perf_counter() - start}
        result["score"] = balanced_accuracy_score(y_test, model.predict(X_test))
        single_rows = [X_test[i : i + 1] for i in range(N_LATENCY_ROWS)]
        result["row_ms"] = measure_latency_ms(model.predict, single_rows)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
