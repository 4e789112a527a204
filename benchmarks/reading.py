"""Time loading a CSV file of support tickets against pandas, and parsing raw rows."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import run_python
from benchmarks.support.timing import time_call

# Prints the CPU seconds of a statement, without the imports, and the peak MB of the process.
_MEASUREMENT_SCRIPT = """
import resource, sys, time
import pandas as pd
from bench.data.sources import load_dataset
from bench.spec import DatasetSpec
start = time.process_time()
{}
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
"""
_LOAD_STATEMENTS = (
    "load_dataset(DatasetSpec(source='file', path=sys.argv[1], target='team'), 0)",
    "pd.read_csv(sys.argv[1], parse_dates=['opened'])",
)


def generate_tickets(n_rows):
    """Generate 12 columns, with an identifier, a timestamp, text, money and the target `team`."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{letter}{k}" for letter in "abcdefgh" for k in range(400)])
    seconds = np.sort(rng.integers(365 * 86_400, size=n_rows))
    return pd.DataFrame(
        {
            "ticket_id": [f"T-{i}" for i in range(n_rows)],
            "opened": pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s"),
            "subject": list(map(" ".join, rng.choice(words, (n_rows, 8)).tolist())),
            "sku": np.char.add("SKU-", rng.integers(400, size=n_rows).astype(str)),
            "amount": [f"${amount:,.2f}" for amount in rng.lognormal(5, 1, n_rows)],
            "channel": rng.choice(["email", "chat", "phone"], n_rows),
            **{f"x{j}": rng.normal(size=n_rows).round(3) for j in range(5)},
            "team": rng.choice(list("abcdefghijkl"), n_rows),
        }
    )


def write_tickets(n_rows, path):
    generate_tickets(n_rows).to_csv(path, index=False)


def print_load_costs(row_counts, directory):
    print_header("rows", "bench, CPU s", "MB at most", "`read_csv`, CPU s", "MB at most")
    for n_rows in row_counts:
        path = directory / f"{n_rows}.csv"
        # A child inherits its parent's peak memory, so this process must not hold the table.
        with ProcessPoolExecutor(1) as executor:
            executor.submit(write_tickets, n_rows, path).result()
        values = []
        for statement in _LOAD_STATEMENTS:
            output, _ = run_python(directory, "-c", _MEASUREMENT_SCRIPT.format(statement), path)
            cpu_s, peak_mb = map(float, output.split())
            values += [f"{cpu_s:.2f}", f"{peak_mb:,.0f}"]
        print_row(f"{n_rows:,}", *values)


def print_parse_times(directory):
    # Imported late, to keep this process small while `print_load_costs` runs.
    from bench.data.sources import load_dataset
    from bench.spec import DatasetSpec

    write_tickets(20_000, path := directory / "rows.csv")
    schema = load_dataset(DatasetSpec(source="file", path=str(path), target="team"), 0).input_schema

    def parse_one_by_one(rows):
        for row in rows:
            schema.parse_rows([row])

    print()
    print_header("rows of 10 columns", "µs a row, one by one", "in a batch")
    for label, dtype in {"typed": None, "all text": str}.items():
        rows = pd.read_csv(path, dtype=dtype).to_dict("records")
        durations = [time_call(parse, rows)[1] for parse in (parse_one_by_one, schema.parse_rows)]
        print_row(label, *(f"{1e6 * duration / len(rows):.1f}" for duration in durations))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    with tempfile.TemporaryDirectory() as directory:
        print_load_costs(parser.parse_args().rows, Path(directory))
        print_parse_times(Path(directory))


if __name__ == "__main__":
    main()
