"""Measure the time, size and memory of writing reports: python -m benchmarks.reports"""

import resource
import tempfile
from pathlib import Path

from bench.report import write_report
from benchmarks.support.cells import evaluate_command_line
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.synthetic_records import make_grid_records, make_labels
from benchmarks.support.timing import time_call


def generate_studies():
    """Yield the title and the records of each study, one at a time to keep memory low."""
    yield "1,000 classes", make_grid_records([make_labels([40] * 1000)], 1, 1, 1)
    yield "The quickstart", evaluate_command_line("experiment=quickstart")
    dataset = make_labels([400, 300, 200, 100, 50, 30, 20, 8])
    yield "1 dataset", make_grid_records([dataset], 15, 13, 10)
    datasets = [make_labels([600, 300, 200] + [80] * k, f"dataset_{k}") for k in range(22)]
    yield "22 datasets", make_grid_records(datasets, 15, 3, 2)


def main():
    print_header("study", "cells", "CPU time", "HTML", "PDF", "peak memory so far")
    for title, records in generate_studies():
        with tempfile.TemporaryDirectory() as directory:
            paths, cpu_s = time_call(write_report, records, Path(directory), title)
            html_kb, pdf_kb = (path.stat().st_size // 1000 for path in paths[:2])
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
        costs = f"{cpu_s:.1f} s", f"{html_kb:,} kB", f"{pdf_kb} kB", f"{peak_mb} MB"
        print_row(title, len(records), *costs)


if __name__ == "__main__":
    main()
