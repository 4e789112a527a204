"""Time an exported model: on one raw row, and in whole `bench predict` processes.

    python -m benchmarks.serving [row | batch] [--learners NAME ...]

`row` passes one dict of 20 mixed columns with text to predict.py. The peers are pipelines of
scikit-learn and skrub with the same kind of learner, which get the row as a DataFrame that is built
before the timing. `batch` measures `bench predict` on a table of numbers and categories.
"""

import argparse
import os
import runpy
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.processes import measure_bench_usage, time_bench
from benchmarks.support.timing import time_median_call

N_CLASSES = 10
NUMERIC_COLUMNS, CATEGORICAL_COLUMNS = [f"x{j}" for j in range(12)], [f"c{j}" for j in range(6)]
PEER_LEARNERS = {
    "logistic": LogisticRegression(max_iter=200),
    "svm_rbf": SVC(),
    "forest": RandomForestClassifier(),
    "boosting_shared": HistGradientBoostingClassifier(max_iter=30),
}


def generate_table(n_rows, seed, with_text_and_date):
    """Draw rows from one distribution, which does not depend on `seed`."""
    distribution_rng, rng = np.random.default_rng(0), np.random.default_rng(seed)
    y = rng.integers(N_CLASSES, size=n_rows)
    centers = distribution_rng.normal(0, 0.6, (N_CLASSES, len(NUMERIC_COLUMNS)))
    frame = pd.DataFrame(rng.normal(centers[y]).round(3), columns=NUMERIC_COLUMNS)
    for j, name in enumerate(CATEGORICAL_COLUMNS):
        levels = np.array([f"level {k}" for k in range(4 + 3 * j)])
        noisy_labels = np.where(rng.random(n_rows) < 0.3, y, rng.integers(100, size=n_rows))
        frame[name] = levels[noisy_labels % len(levels)]
    if with_text_and_date:
        letters = np.array(list("etaoinshrdlucm"))
        words = np.array(
            ["".join(distribution_rng.choice(letters, 3 + k % 6)) for k in range(2000)]
        )
        ranks = rng.zipf(1.3, (n_rows, 10)) + 40 * y[:, None] * (rng.random((n_rows, 10)) < 0.15)
        frame["subject"] = list(map(" ".join, words[ranks % len(words)]))
        offsets = pd.to_timedelta(rng.integers(365 * 86400, size=n_rows), "s")
        frame["created"] = (pd.Timestamp("2025-01-01") + offsets).astype(str)
    return frame.assign(**{"class": [f"team {k}" for k in y]})


def export_model(directory, learner, overrides, *export_options):
    """Evaluate `learner` on train.csv, and export it to the subdirectory of its name."""
    overrides += f" dataset=file dataset.path=train.csv learner={learner} study={learner}"
    time_bench(directory, "run", *overrides.split(), "cv.folds=2", "workers=1", "report=false")
    time_bench(directory, "export", learner, "--out", learner, *export_options)


def fit_peer_pipelines(learner, train):
    """Yield a fitted scikit-learn pipeline, and skrub's if that is installed."""
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMERIC_COLUMNS),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORICAL_COLUMNS),
        (TfidfVectorizer(max_features=300), "subject"),
        sparse_threshold=0,
    )
    X, y = train.drop(columns="class"), train["class"]
    yield make_pipeline(encoder, PEER_LEARNERS[learner]).fit(X, y)
    if find_spec("skrub"):
        from skrub import tabular_pipeline

        yield tabular_pipeline(PEER_LEARNERS[learner]).fit(X, y)


def measure_latency_us(model, single_rows):
    return 1e6 * time_median_call(model.predict, single_rows, n_warmup_calls=3)


def print_row_latencies(learners, directory):
    train = generate_table(2000, 1, with_text_and_date=True)
    test = generate_table(300, 2, with_text_and_date=True).drop(columns="class")
    train.to_csv(directory / "train.csv", index=False)
    dict_rows = [[row] for row in test.to_dict("records")]
    frame_rows = [test[i : i + 1] for i in range(15)]
    print_header("learner", "predict.py, µs", "scikit-learn, µs", "gain", "skrub, µs", "gain")
    for learner in learners:
        export_model(directory, learner, "dataset.time=none strategy=native", "--no-mlflow")
        load_model = runpy.run_path(str(directory / learner / "predict.py"))["load"]
        latency_us = measure_latency_us(load_model(str(directory / learner)), dict_rows)
        values = [f"{latency_us:,.0f}"]
        for peer in fit_peer_pipelines(learner, train):
            peer_us = measure_latency_us(peer, frame_rows)
            values += [f"{peer_us:,.0f}", format_ratio(peer_us / latency_us)]
        print_row(learner, *values)


def print_batch_costs(learners, directory):
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    generate_table(3000, 1, with_text_and_date=False).to_csv(directory / "train.csv", index=False)
    csv_text = generate_table(100_000, 2, with_text_and_date=False).to_csv(index=False)
    header, *lines = csv_text.splitlines(keepends=True)
    for rows in (lines[:1], lines, 10 * lines):
        (directory / f"{len(rows)}.csv").write_text("".join([header, *rows]))
    for learner in learners:
        export_model(directory, learner, "strategy=ovr")
    print_header("learner", "rows", "CPU s", "MB")
    cases = [(learners[0], 1), *((learner, 100_000) for learner in learners)]
    for learner, n_rows in [*cases, (learners[0], 1_000_000)]:
        arguments = "predict", learner, f"{n_rows}.csv", "--out", "out.csv"
        cpu_s, peak_mb = measure_bench_usage(directory, *arguments)
        print_row(learner, f"{n_rows:,}", f"{cpu_s:.2f}", f"{peak_mb:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["row", "batch"])
    parser.add_argument("--learners", nargs="+")
    options = parser.parse_args()
    if options.part != "batch":
        with tempfile.TemporaryDirectory() as directory:
            print_row_latencies(options.learners or PEER_LEARNERS, Path(directory))
        print()
    if options.part != "row":
        with tempfile.TemporaryDirectory() as directory:
            learners = options.learners or ["logistic", "svm_rbf", "forest"]
            print_batch_costs(learners, Path(directory))


if __name__ == "__main__":
    main()
