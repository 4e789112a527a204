"""Measure how many cells per second one driver can take from a Dask cluster.

    python -m benchmarks.driver [CELLS]

The result is cells per CPU-second, after subtracting the CPU time of a sweep of one cell. The
driver's time includes planning, saving records and logging to the embedded MLflow store.
"""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from distributed import Client

from benchmarks.overhead import build_trivial_overrides
from benchmarks.support.processes import ROOT, time_bench

LOOPBACK_OPTIONS = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"
N_WORKERS = 2
TIMEOUT_S = 180


@contextmanager
def start_dask(command_line, directory):
    """Run `dask COMMAND_LINE` on the loopback interface until the block ends."""
    arguments = [sys.executable, "-m", "dask", *command_line.split(), *LOOPBACK_OPTIONS.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(arguments, cwd=directory, env=environment, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait(TIMEOUT_S)


def measure_sweep(n_cells, address, scheduler):
    """Return the CPU seconds of the driver and of the scheduler for `n_cells` trivial cells."""

    def read_cpu_s():
        times = os.times()
        return times.children_user + times.children_system, sum(scheduler.cpu_times()[:2])

    overrides = ["executor=dask", f"executor.address={address}", *build_trivial_overrides(n_cells)]
    start = read_cpu_s()
    with tempfile.TemporaryDirectory() as directory:
        time_bench(directory, "run", *overrides)
    return [after - before for before, after in zip(start, read_cpu_s(), strict=True)]


def main(n_cells=1000):
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        connection = "--scheduler-file scheduler.json"
        scheduler = stack.enter_context(start_dask(f"scheduler --port 0 {connection}", directory))
        for _ in range(N_WORKERS):
            stack.enter_context(start_dask(f"worker --nthreads 1 {connection}", directory))
        with Client(scheduler_file=Path(directory, "scheduler.json"), timeout=TIMEOUT_S) as client:
            client.wait_for_workers(N_WORKERS, TIMEOUT_S)
            address = client.scheduler_info()["address"]
        measure_sweep(8, address, scheduler)  # warms up the workers
        fixed_costs = measure_sweep(1, address, scheduler)
        total_costs = measure_sweep(n_cells + 1, address, scheduler)
    for name, fixed_s, total_s in zip(
        ("driver", "scheduler"), fixed_costs, total_costs, strict=True
    ):
        print(f"{name:10} {n_cells / (total_s - fixed_s):5.0f} cells per CPU-second")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
