"""Run and measure Python subprocesses that import `bench` and `benchmarks` from this checkout."""

import os
import subprocess
import sys
import time
from pathlib import Path

from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT

ROOT = Path(__file__).resolve().parents[2]

# A child inherits its parent's peak memory, so this small process starts the measured one.
_USAGE_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def run_python(directory, *arguments, python=sys.executable, environment=os.environ):
    """Run `python ARGUMENTS` in `directory`, and return its standard output and wall seconds."""
    start = time.perf_counter()
    process = subprocess.run(
        [python, *arguments],
        cwd=directory,
        env={**environment, "PYTHONPATH": str(ROOT)},
        check=True,
        capture_output=True,
        text=True,
    )
    return process.stdout, time.perf_counter() - start


def time_bench(directory, *arguments):
    """Return the wall seconds of `bench ARGUMENTS`."""
    return run_python(directory, "-m", "bench", *arguments)[1]


def time_hydra_peer(directory, job_module, *overrides):
    """Return the wall seconds of a stock Hydra multirun on two single-threaded workers.

    `job_module` names the module of `benchmarks.peers` whose `run_job` is called for each cell.
    """
    arguments = ["-m", "benchmarks.peers.stock_hydra", job_module, *overrides]
    arguments += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    environment = os.environ | SINGLE_THREAD_ENVIRONMENT | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    return run_python(directory, *arguments, environment=environment)[1]


def measure_bench_usage(directory, *arguments):
    """Return the CPU seconds of `bench ARGUMENTS`, and the peak MB of its largest process."""
    command = [sys.executable, "-m", "bench", *arguments]
    output, _ = run_python(directory, "-c", _USAGE_SCRIPT, *command)
    cpu_s, peak_mb = map(float, output.split())
    return cpu_s, peak_mb
