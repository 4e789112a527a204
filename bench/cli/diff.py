"""`bench diff`: show what changed between two studies."""

import argparse

from bench.api.diff import compare_studies
from bench.cli import print_warning
from bench.cli.diff_printer import DEFAULT_MAX_ROWS, print_diff
from bench.cli.printing import create_console


def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    result = compare_studies(options.before, options.after, options.metric, print_warning)
    print_diff(create_console(), result, None if options.all else DEFAULT_MAX_ROWS)
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench diff", description="Show what changed between two studies, cell by cell."
    )
    add = parser.add_argument
    add("before", metavar="A", help="a study's name, or its directory as in ../old/results/NAME")
    add("after", metavar="B", help="likewise")
    add("--metric", metavar="M", help="such as f1_macro (default: that of B's last run)")
    all_help = f"list every changed cell, not the first {DEFAULT_MAX_ROWS}"
    add("--all", action="store_true", help=all_help)
    return parser
