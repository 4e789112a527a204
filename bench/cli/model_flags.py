"""The arguments that name a model and a file, for `bench predict` and `bench score`."""

import argparse
from pathlib import Path

from bench.api.predict import ModelInput
from bench.cli.dataset_flags import add_format_flags, get_read_options


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="DIR", help="the directory that `bench export` wrote")
    add("file", type=Path, metavar="FILE", help="in any format that dataset=file reads")
    add("--trust", action="append", default=[], metavar="TYPE", help="also load this Python type")
    add_format_flags(parser)
    group = parser.add_argument_group("how values are parsed")
    day_order = group.add_mutually_exclusive_group()
    for flag, day_first, date in (
        ("--day-first", True, "1 February"),
        ("--month-first", False, "2 January"),
    ):
        day_order.add_argument(
            flag,
            dest="day_first",
            action="store_const",
            const=day_first,
            help=f"01/02/2024 is {date}",
        )
    group.add_argument(
        "--on-invalid",
        choices=("error", "missing"),
        default="error",
        help="what a value that is not a valid number or date becomes (default: error)",
    )


def get_model_input(options: argparse.Namespace) -> ModelInput:
    read_options = get_read_options(options)
    return ModelInput(options.model, options.file, read_options, options.on_invalid, options.trust)
