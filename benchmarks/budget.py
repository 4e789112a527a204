"""Measure how closely `bench choose` keeps its time budget, from 200 to 500,000 rows.

    python -m benchmarks.budget [--budget SECONDS] [--rows N ...] [--keep DIRECTORY]

The table has 24 numeric columns, a category of 300 levels and a short text. Memory is the peak of
the summed proportional set sizes of the command's processes, so shared pages count once.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_classification

from benchmarks.support.markdown import print_header, print_row


def generate_table(n_rows):
    sizes = np.geomspace(30, 1, 8)
    X, y = make_classification(
        n_rows, 24, n_informative=10, n_classes=8, weights=sizes / sizes.sum(), random_state=0
    )
    rng = np.random.default_rng(0)

    def generate_tokens(prefix, n_values):
        """Draw a token for each row, of which a third depend on the class."""
        draws = rng.integers(n_values, size=n_rows)
        indices = np.where(rng.random(n_rows) < 1 / 3, draws // 8 * 8 + y, draws)
        tokens = [
            prefix + "".join(chr(ord("a") + int(digit)) for digit in str(index))
            for index in range(n_values + 8)
        ]
        return pd.Series(np.array(tokens, object)[indices])

    first_words, *other_words = (generate_tokens("wo", 2000) for _ in range(6))
    text = first_words.str.cat(other_words, sep=" ")
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    return frame.assign(product=generate_tokens("p", 300), remark=text, kind=y)


def measure_command(command_line, directory):
    """Run `bench COMMAND_LINE`, and return its wall seconds and peak GB, as formatted strings."""
    start, peak_bytes = time.perf_counter(), 0
    arguments = [sys.executable, "-m", "bench", *command_line.split()]
    process = psutil.Popen(arguments, cwd=directory, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            process_tree = [process, *process.children(recursive=True)]
            used_bytes = sum(member.memory_full_info().pss for member in process_tree)
            peak_bytes = max(peak_bytes, used_bytes)
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    if process.returncode:
        raise SystemExit(f"bench {command_line} exited with status {process.returncode}.")
    return f"{time.perf_counter() - start:.1f} s", f"{peak_bytes / 1e9:.1f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 5_000, 50_000, 500_000])
    parser.add_argument("--keep", type=Path, help="a directory for the studies")
    options = parser.parse_args()
    print_header("rows", "cells", "choose", "peak memory", "export", "its peak memory")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.keep or Path(temporary_directory)
        for n_rows in options.rows:
            generate_table(n_rows).to_csv(directory / f"{n_rows}.csv", index=False)
            study = f"s{n_rows}"
            arguments = f"--target kind --budget {options.budget} study={study} report=false"
            choose_costs = measure_command(f"choose {n_rows}.csv {arguments}", directory)
            export_costs = measure_command(f"export {study} --out {study}", directory)
            n_cells = len(pd.read_csv(directory / "results" / study / "summary.csv"))
            print_row(f"{n_rows:,}", n_cells, *choose_costs, *export_costs)


if __name__ == "__main__":
    main()
