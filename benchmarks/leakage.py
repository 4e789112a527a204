"""Count the false alarms of the detection of dependent rows, and measure its CPU time.

    python -m benchmarks.leakage [DIRECTORY ...] [--target FILE=COLUMN ...]

Loads the bundled datasets and each file in the directories with default settings, and lists those
whose validation a tested grouping changes.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import yaml

from bench.data import assembly
from bench.data.sources import load_dataset, load_from_memory
from bench.spec import DatasetSpec
from bench.utils.config_groups import BUILT_IN_ROOT
from bench.utils.errors import UserError
from benchmarks.reading import generate_tickets
from benchmarks.support.leakage_tables import DEPENDENT_TABLES, INDEPENDENT_TABLES
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.timing import time_call

_ROW_COUNTS = (240, 1200, 6000)


def list_tested_groupings(dataset):
    return [item for item in dataset.groupings if item.shuffled_accuracy is not None]


def list_specs(directories, targets):
    for path in sorted((BUILT_IN_ROOT / "conf" / "dataset").glob("*.yaml")):
        config = yaml.safe_load(path.read_text("utf-8"))
        if config["source"] in ("bundle", "sklearn"):
            yield path.stem, DatasetSpec.from_config({"name": path.stem} | config)
    for path in (path for directory in directories for path in sorted(directory.iterdir())):
        spec = DatasetSpec(source="file", path=str(path), target=targets.get(path.name))
        yield f"{path.parent.name}/{path.name}", spec


def count_alarms(specs):
    print_header("table", "rows", "grouping", "column", "shuffled", "grouped")
    table_count = alarm_count = 0
    for name, spec in specs:
        try:
            dataset = load_dataset(spec, 0)
        except UserError as error:
            print_row(name, "not loaded", str(error)[:80], "", "", "")
            continue
        tested = list_tested_groupings(dataset)
        table_count += 1
        alarm_count += bool(tested)
        for item in tested:
            accuracies = f"{item.shuffled_accuracy:.2f}", f"{item.grouped_accuracy:.2f}"
            print_row(name, f"{len(dataset.y):,}", item.kind, item.column or "", *accuracies)
    print(f"\nAlarms on {alarm_count} of {table_count} tables.\n")


def count_generated_alarms(seed_count):
    print_header("generated table", "rows are", *(f"alarms at {n:,} rows" for n in _ROW_COUNTS))
    for dependence, generators in (
        ("dependent", DEPENDENT_TABLES),
        ("independent", INDEPENDENT_TABLES),
    ):
        for name, generate in generators.items():
            counts = []
            for row_count in _ROW_COUNTS:
                seeds = np.random.SeedSequence(row_count).spawn(seed_count)
                frames = (generate(np.random.default_rng(seed), row_count) for seed in seeds)
                inputs = (frame.drop(columns="unit", errors="ignore") for frame in frames)
                datasets = (
                    load_from_memory(X, "label", None, DatasetSpec(name=name), 0) for X in inputs
                )
                alarm_count = sum(bool(list_tested_groupings(dataset)) for dataset in datasets)
                counts.append(f"{alarm_count}/{seed_count}")
            print_row(name, dependence, *counts)
    print()


def generate_numbers(row_count):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=row_count)
    X = rng.normal(size=(row_count, 20)) + rng.normal(size=(5, 20))[y] / 2
    return pd.DataFrame(X).add_prefix("x").assign(team=y)


def measure_load(frame):
    """Return the minimum CPU seconds of three loads."""
    arguments = frame, "team", None, DatasetSpec(name="table"), 0
    return min(time_call(load_from_memory, *arguments)[1] for _ in range(3))


def print_costs():
    print_header("table", "rows", "load without detection, s", "load with detection, s")
    for name, generate in {"20 numbers": generate_numbers, "tickets": generate_tickets}.items():
        for row_count in (500, 200_000):
            frame = generate(row_count)
            with mock.patch.object(assembly, "detect_dependent_rows", lambda data, *_: data):
                baseline_s = measure_load(frame)
            print_row(name, f"{row_count:,}", f"{baseline_s:.3f}", f"{measure_load(frame):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--target", action="append", default=[], metavar="FILE=COLUMN")
    parser.add_argument("--only", choices=["tables", "generated", "costs"])
    parser.add_argument("--seeds", type=int, default=5, help="generated tables per kind and size")
    arguments = parser.parse_args()
    targets = dict(item.split("=", 1) for item in arguments.target)
    if arguments.only in (None, "tables"):
        count_alarms(list_specs(arguments.directories, targets))
    if arguments.only in (None, "generated"):
        count_generated_alarms(arguments.seeds)
    if arguments.only in (None, "costs"):
        print_costs()


if __name__ == "__main__":
    main()
