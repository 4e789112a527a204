"""Compare `bench choose` with AutoGluon, FLAML and skrub, by balanced accuracy on test rows.

    python -m benchmarks.automl TABLE.csv.gz glass ... --who bench:60 bench:15 autogluon:60 skrub:0

A table is a bundled dataset, which is split in half, or a file with `class` and `split` columns.
"""

import argparse
import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import bench
from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT
from benchmarks.peers.automl import N_LATENCY_ROWS, measure_latency_ms
from benchmarks.support.processes import run_python, time_bench

BUNDLE_DIRECTORY = Path(bench.__file__).parent / "data" / "bundle"
MAX_TRAINING_ROWS = 3000
MIN_CLASS_SIZE = 20  # as in the mixed tables


def write_split(table_name, directory):
    """Write train.csv and test.csv, with every value spelled as in the source."""
    path = Path(table_name)
    if not path.exists():
        path = BUNDLE_DIRECTORY / f"{table_name}.csv.gz"
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if path.parent == BUNDLE_DIRECTORY:
        table = table[table.groupby("class")["class"].transform("size") >= MIN_CLASS_SIZE]
        table = table.sample(frac=1, random_state=0).drop(columns="speaker", errors="ignore")
        by_class = table.groupby("class")["class"]
        quantiles = by_class.cumcount() / by_class.transform("size")
        is_train = quantiles < min(0.5, MAX_TRAINING_ROWS / len(table))
        table["split"] = is_train.map({True: "train", False: "test"})
    for split, rows in table.groupby(table.pop("split")):
        rows.to_csv(directory / f"{split}.csv", index=False)


def evaluate_bench(budget_s, directory):
    """Choose, export and test a model on the files of `write_split`."""
    study = f"s{budget_s}"
    options = f"--target class --budget {budget_s} study={study} dataset.time=none report=false"
    wall_s = time_bench(directory, "choose", "train.csv", *options.split())
    export_s = time_bench(directory, "export", study, "--out", study, "--no-mlflow")
    output, _ = run_python(directory, "-m", "bench", "score", study, "test.csv", "--json")
    model = runpy.run_path(str(directory / study / "predict.py"))["load"](str(directory / study))
    test_table = pd.read_csv(directory / "test.csv", dtype=str, keep_default_na=False)
    y_test, rows = test_table.pop("class"), test_table.to_dict("records")
    return {
        "score": balanced_accuracy_score(y_test, [str(label) for label in model.predict(rows)]),
        "promised": json.loads(output)["expected"]["balanced_accuracy"],
        "wall_s": wall_s,
        "export_s": export_s,
        "row_ms": measure_latency_ms(model.predict, [[row] for row in rows[:N_LATENCY_ROWS]]),
    }


def evaluate_peer(name, budget_s, directory, python):
    """Fit and test a peer in the interpreter `python`, without any limit on threads."""
    environment = {
        key: value for key, value in os.environ.items() if key not in SINGLE_THREAD_ENVIRONMENT
    }
    arguments = "-m", "benchmarks.peers.automl", name, budget_s, "train.csv", "test.csv"
    output, _ = run_python(directory, *arguments, python=python, environment=environment)
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument(
        "--who", nargs="+", default=["bench:60", "bench:15"], metavar="NAME:SECONDS"
    )
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--keep", type=Path, help="a directory for the studies and models")
    options, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = (options.keep or Path(temporary_directory)).resolve()
        for table in options.tables:
            name = Path(table).name.split(".")[0]
            (directory := output_directory / name).mkdir(parents=True)
            write_split(table, directory)
            for competitor in options.who:
                tool, budget_s = competitor.split(":")
                if tool == "bench":
                    result = evaluate_bench(budget_s, directory)
                else:
                    result = evaluate_peer(tool, budget_s, directory, options.peer_python)
                results.append({"table": name, "who": competitor} | result)
                print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    frame = pd.DataFrame(results)
    print(frame.pivot(index="table", columns="who", values="score").round(3).to_string())
    print(frame.drop(columns="table").groupby("who").mean().round(3).to_string())


if __name__ == "__main__":
    main()
