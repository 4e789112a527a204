"""`bench choose`: race models on one file. It is short for a `bench run` command line."""

import argparse
import time

from bench.cli.dataset_flags import add_dataset_flags, get_read_options
from bench.cli.sweep_launcher import launch_sweep


def main(arguments: list[str]) -> int:
    start_time = time.monotonic()
    # Overrides are removed first, or a flag that takes several columns would consume them.
    overrides = [argument for argument in arguments if _is_override(argument)]
    options = _build_parser().parse_intermixed_args([a for a in arguments if a not in overrides])
    values = {f"dataset.{key}": value for key, value in get_read_options(options).items()}
    values |= {"dataset.path": options.path, "budget_s": options.budget, "costs": options.costs}

    from bench.config.overrides import format_override_value

    flag_overrides = [
        f"{key}={format_override_value(value)}"
        for key, value in values.items()
        if value not in (None, {})
    ]
    return launch_sweep(
        ["experiment=choose", "dataset=file", *flag_overrides, *overrides, *options.keys],
        start_time,
    )


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench choose",
        description="Race models on a file, blend the best, and report. Short for: bench run "
        "experiment=choose dataset=file dataset.path=FILE",
    )
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("keys", nargs="*", metavar="KEY=VALUE", help="any key of bench run")
    parser.add_argument("--budget", type=float, metavar="SECONDS", help="default: 60")
    parser.add_argument("--costs", metavar="FILE", help="a CSV of what each error costs")
    add_dataset_flags(parser)
    return parser


def _is_override(argument: str) -> bool:
    key, equals, _ = argument.partition("=")
    return bool(equals) and key.lstrip("+~").replace(".", "_").isidentifier()
