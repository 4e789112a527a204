"""Measure the cost of the stopwatch's repeats, the noise between two runs, and startup times."""

import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bench.runner.stopwatch import Stopwatch
from bench.runner.task import build_tasks
from benchmarks.support.cells import evaluate_task, plan_command_line
from benchmarks.support.processes import time_bench

EXPERIMENT = "experiment=quickstart"


@dataclass(frozen=True)
class RepeatRecordingStopwatch(Stopwatch):
    """Records, for each timed call, the CPU seconds of all its runs after the first."""

    repeat_durations: list[float] = field(default_factory=list)

    def time_call(self, call, *args, **kwargs):
        end_times = []

        def call_and_record():
            result = call()
            end_times.append(time.process_time())
            return result

        timed = super().time_call(call_and_record, *args, **kwargs)
        self.repeat_durations.append(end_times[-1] - end_times[0])
        return timed


def run_experiment():
    """Run the experiment in a new process and directory, and return its summary."""
    with tempfile.TemporaryDirectory() as directory:
        time_bench(directory, "run", EXPERIMENT, "report=false")
        return pd.read_csv(Path(directory, "results/quickstart/summary.csv"), index_col="cell")


def main():
    stopwatch, start = RepeatRecordingStopwatch(), time.process_time()
    for task in build_tasks(plan_command_line(EXPERIMENT)[0].cells):
        evaluate_task(task, stopwatch)
    repeat_fraction = sum(stopwatch.repeat_durations) / (time.process_time() - start)
    print(f"Repeats: {repeat_fraction:.1%} of the work")
    first, second = run_experiment(), run_experiment()
    for cost in ("fit_cpu_s", "predict_us_per_row", "latency_us"):
        relative_differences = np.exp(np.abs(np.log(first[cost] / second[cost]))) - 1
        print(f"{cost}: two runs differ by {relative_differences.median():.1%} on the median cell")
    for command in ("--help", "list"):
        print(f"bench {command}: {min(time_bench('.', command) for _ in range(5)):.2f} s")
