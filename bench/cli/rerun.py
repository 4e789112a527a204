"""`bench rerun`: run a study's cells again from its records, and compare the results."""

import argparse

from bench.api.rerun import rerun_study
from bench.api.studies import find_study
from bench.cli.diff_printer import print_diff
from bench.cli.run_printer import RunPrinter


def main(arguments: list[str]) -> int:
    """Return 1 unless every cell reproduces its predictions."""
    parser = argparse.ArgumentParser(
        prog="bench rerun",
        description="Fit a study's cells again, as the study STUDY-rerun, and compare the two. "
        "This runs the code that the study names.",
    )
    parser.add_argument("study", nargs="?", metavar="STUDY", help="default: the one that ran last")
    parser.add_argument("--workers", type=int, metavar="N", help="default: as many as fit")
    options = parser.parse_args(arguments)
    printer = RunPrinter()
    result = rerun_study(find_study(options.study), printer, options.workers)
    printer.console.print()
    print_diff(printer.console, result)
    return 0 if result.is_reproduced else 1
