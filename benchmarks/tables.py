"""Compare with skrub on mixed tables: test scores, encoding time, and memory on a long table.

    python -m benchmarks.tables DIRECTORY [--only NAME ...] [--parts scores speed scale]

Each table in the directory is a .csv.gz with the target in `class`, and train or test in `split`.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import balanced_accuracy_score

from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.runner.task import load_cell_dataset
from benchmarks.peers.automl import fit_skrub
from benchmarks.support.cells import evaluate_command_line, plan_command_line
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.processes import measure_bench_usage
from benchmarks.support.split_tables import (
    build_dataset_overrides,
    find_tables,
    get_table_name,
    split_dataset,
)
from benchmarks.support.timing import configure_benchmark_process, time_fastest_call

AXES = ["strategy=ovr,native", "learner=logistic,forest", "imbalance=threshold"]
ENCODINGS = ("sparse", "dense", "trees")
N_LONG_TABLE_ROWS = 200_000


def read_split(path):
    """Read a table with pandas, and return X_train, y_train, X_test and y_test."""
    table = pd.read_csv(path)
    y, is_train = table.pop("class"), table.pop("split") == "train"
    return table[is_train], y[is_train], table[~is_train], y[~is_train]


def print_scores(paths):
    print_header("table", "logistic", "forest", "skrub", "best cell less skrub")
    differences = []
    for path in paths:
        best_scores = {"logistic": 0.0, "forest": 0.0}
        for record in evaluate_command_line([*build_dataset_overrides(path), *AXES]):
            learner = record.spec.learner.name
            best_scores[learner] = max(best_scores[learner], record.metrics["balanced_accuracy"])
        X, y, X_test, y_test = read_split(path)
        peer_score = balanced_accuracy_score(y_test, fit_skrub(X, y).predict(X_test))
        differences.append(max(best_scores.values()) - peer_score)
        scores = (f"{score:.3f}" for score in (*best_scores.values(), peer_score))
        print_row(get_table_name(path), *scores, f"{differences[-1]:+.3f}")
    print_row("mean", "", "", "", f"{np.mean(differences):+.3f}")


def time_encodings(path):
    """Return the CPU seconds to fit and apply each of `ENCODINGS`, and then `TableVectorizer`.

    All start from a table in memory, but ours from one whose column types are already inferred.
    """
    from skrub import TableVectorizer

    (cell,) = plan_command_line(build_dataset_overrides(path))[0].cells
    train, test = split_dataset(load_cell_dataset(cell))
    X, _, X_test, _ = read_split(path)

    def encode_with_bench(encoding):
        return encode_dataset(fit_encoder(train, encoding, 0)[0], test)

    def encode_with_skrub():
        vectorizer = TableVectorizer()
        return vectorizer.fit_transform(X), vectorizer.transform(X_test)

    durations = [time_fastest_call(partial(encode_with_bench, name), 0.3)[1] for name in ENCODINGS]
    return [*durations, time_fastest_call(encode_with_skrub)[1]]


def print_encoding_times(paths):
    titles = (f"{encoding}, ms" for encoding in ENCODINGS)
    print_header("table", *titles, "TableVectorizer, ms", "least lead")
    speedups = []
    for path in paths:
        durations = time_encodings(path)
        speedups.append(durations[-1] / max(durations[:-1]))
        values = (f"{1e3 * duration:.0f}" for duration in durations)
        print_row(get_table_name(path), *values, format_ratio(speedups[-1]))
    print_row("geometric mean", "", "", "", "", format_ratio(gmean(speedups)))


def write_long_table(path):
    """Write 10 classes, a text of 20 words out of 50,000, 5,000 levels and a number."""
    rng, n_rows = np.random.default_rng(0), N_LONG_TABLE_ROWS
    letters = rng.choice(list("abcdefghijklmnop"), (50_000, 6))
    words = np.array(["".join(word) for word in letters])
    y, word_indices = rng.integers(10, size=n_rows), rng.zipf(1.2, (n_rows, 20)) % len(words)
    word_indices[:, 0] = 100 + 10 * rng.integers(300, size=n_rows) + y
    columns = {
        "text": [" ".join(row_words) for row_words in words[word_indices].tolist()],
        "product": words[rng.integers(5000, size=n_rows)],
        "amount": rng.lognormal(y / 5).round(2),
        "class": words[y],
        "split": np.where(rng.random(n_rows) < 0.9, "train", "test"),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def print_long_table_costs():
    title = f"learner, on {N_LONG_TABLE_ROWS:,} rows"
    print_header(title, "CPU s", "peak MB of the largest process")
    with tempfile.TemporaryDirectory() as directory:
        write_long_table(path := Path(directory, "long.csv"))
        overrides = [*build_dataset_overrides(path), "strategy=native", "workers=1", "report=false"]
        for learner in ("logistic", "lda"):
            try:
                usage = measure_bench_usage(directory, "run", *overrides, f"learner={learner}")
            except subprocess.CalledProcessError:
                print_row(learner, "", "failed")
            else:
                print_row(learner, *(f"{value:.0f}" for value in usage))


def main():
    part_names = ["scores", "speed", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=part_names, default=part_names)
    options = parser.parse_args()
    paths = find_tables(options.directory, options.only)
    configure_benchmark_process()
    for part in options.parts:
        if part == "scores":
            print_scores(paths)
        elif part == "speed":
            print_encoding_times(paths)
        else:
            print_long_table_costs()
        print()


if __name__ == "__main__":
    main()
