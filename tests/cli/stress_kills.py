"""Stress test: kill a sweep with SIGKILL at many times, and check that the same command resumes it.

    python -m tests.cli.stress_kills [N_KILLS]

It is too slow for the test suite. The times are spread evenly from the first file that a sweep
writes to its end. Kills alternate between the whole process group and the driver alone, and every
third sweep starts without the cached empty MLflow store.
"""

import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.runner.harness import (
    assert_mlflow_matches_records,
    get_record_outcomes,
    read_stored_records,
    start_bench_command,
    wait_until,
)

COMMAND_LINE = (
    "run strategy=ovo,ovr,ecoc learner=logistic,svm_rbf imbalance=none,smote,threshold "
    "dataset=glass,ecoli report=false"
)


def run_sweep(directory, has_empty_cache, kill_after_s=None, kills_group=True):
    """Run or kill the sweep, and return the seconds from its first file to its end."""
    cache_variables = ("XDG_CACHE_HOME", "TMPDIR") if has_empty_cache else ()
    environment = dict.fromkeys(cache_variables, str(directory))
    with start_bench_command(COMMAND_LINE, directory, environment) as process:
        wait_until((directory / "results").exists, process)
        start = time.monotonic()
        if kill_after_s is None:
            assert process.wait_for_exit() == 0, process.output
        else:
            time.sleep(kill_after_s)
            with suppress(ProcessLookupError):
                (os.killpg if kills_group else os.kill)(process.pid, signal.SIGKILL)
            wait_until(lambda: not process.list_group_members())
        return time.monotonic() - start


def main(n_kills=24):
    with tempfile.TemporaryDirectory() as parent:
        durations = {}
        for has_empty_cache in (False, True):
            directory = Path(tempfile.mkdtemp(dir=parent))
            durations[has_empty_cache] = run_sweep(directory, has_empty_cache)
        expected = get_record_outcomes(read_stored_records(directory))
        for index in range(n_kills):
            directory, has_empty_cache = Path(tempfile.mkdtemp(dir=parent)), index % 3 == 0
            delay_s = durations[has_empty_cache] * index / n_kills
            run_sweep(directory, has_empty_cache, delay_s, kills_group=index % 2 == 0)
            n_records = len(read_stored_records(directory))
            state = f"{n_records} records, store made: {(directory / 'mlflow.db').exists()}"
            run_sweep(directory, has_empty_cache)
            assert get_record_outcomes(read_stored_records(directory)) == expected
            assert_mlflow_matches_records(directory)
            print(f"killed at {delay_s:4.1f} s with {state}; recovered", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
