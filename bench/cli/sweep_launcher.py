"""Plan and run a `bench run` command line, for `bench run` and `bench choose`."""

import sys

from bench.cli import EXIT_INTERRUPTED
from bench.cli.startup import optimize_imports

_MIN_CELLS_TO_ANNOUNCE = 2000  # planning that many takes noticeable time


def launch_sweep(arguments: list[str], start_time: float) -> int:
    """Return the exit code: 1 if a cell failed or none could run, and 130 if interrupted.

    `start_time` is the `time.monotonic()` from which the first race's budget counts.
    """
    try:
        return _run_sweep(arguments, start_time)
    except KeyboardInterrupt:
        advice = "Finished cells are saved. Run the same command again to go on"
        if any(argument.lower().endswith("force=true") for argument in arguments):
            advice += ", without force=true"
        print(f"\nInterrupted. {advice}.", file=sys.stderr)
        return EXIT_INTERRUPTED


def _run_sweep(arguments: list[str], start_time: float) -> int:
    with optimize_imports():
        from bench.runner.search.budget import RaceClock

        clock = RaceClock(start_time)  # before the other imports, whose compile time it excludes
        from bench.api.external_sweep import run_external_sweep
        from bench.api.run import run_plan
        from bench.cli.run_printer import RunPrinter
        from bench.config.app import ExternalSweep, plan_command_line

    printer = RunPrinter()
    with plan_command_line(arguments, _announce_large_sweep) as planned:
        if isinstance(planned, ExternalSweep):
            results = run_external_sweep(planned, printer)
        else:
            results = [
                run_plan(plan, printer, clock if index == 0 else None)
                for index, plan in enumerate(planned)
            ]
    return 0 if all(result.is_success for result in results) else 1


def _announce_large_sweep(n_cells: int) -> None:
    if n_cells >= _MIN_CELLS_TO_ANNOUNCE:
        print(f"Planning {n_cells:,} cells ...", file=sys.stderr, flush=True)
