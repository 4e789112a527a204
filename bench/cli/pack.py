"""`bench pack`: write a study to one file, from which others can reproduce it."""

import argparse
from pathlib import Path

from bench.api.pack import pack_study
from bench.api.packing.bundle import INSTALL_COMMAND
from bench.api.studies import find_study
from bench.utils.formatting import format_count


def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    result = pack_study(find_study(options.study), options.out, options.data, options.add)
    bundle, size_mb = result.bundle, result.n_bytes / 1e6
    print(f"Packed {format_count(bundle.n_cells, 'cell')} into {result.path} ({size_mb:.1f} MB).")
    print("It holds each row's class and predictions, with or without --data.")
    for note in bundle.notes:
        print(note)
    print(f"Unpack it, and in a fresh environment run:\n\n  {INSTALL_COMMAND}\n  {bundle.command}")
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench pack",
        description="Bundle a study's records, configs, own modules and pinned versions.",
    )
    add = parser.add_argument
    add("study", nargs="?", metavar="STUDY", help="default: the one that ran last")
    add("--out", type=Path, metavar="FILE", help="default: STUDY.zip")
    add("--data", action="store_true", help="add the files of data")
    add(
        "--add", action="append", default=[], metavar="FILE", help="add a file that your code opens"
    )
    return parser
