"""`bench run`: run a sweep, log it to MLflow and write its report."""

import time

from bench.cli.sweep_launcher import launch_sweep


def main(arguments: list[str]) -> int:
    return launch_sweep(arguments, start_time=time.monotonic())
