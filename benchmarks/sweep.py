"""Compare a whole sweep with the conventional stack, from the start of the process to its end."""

import os
import tempfile
from pathlib import Path

import bench
from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT
from benchmarks.support.markdown import format_ratio, print_header, print_row
from benchmarks.support.processes import time_bench, time_hydra_peer

AXES = [
    "dataset=glass,yeast,segment,satimage",
    "strategy=ovo,ovr,ecoc",
    "imbalance=none,undersample,smote,threshold",
]


def time_bench_sweep(axes):
    with tempfile.TemporaryDirectory() as directory:
        return time_bench(directory, "run", "workers=2", "report=false", *axes)


def time_peer_sweep(axes):
    overrides = [*axes, f"directory='{Path(bench.__file__).parent}/data/bundle'"]
    with tempfile.TemporaryDirectory() as directory:
        return time_hydra_peer(directory, "conventional", *(f"+{item}" for item in overrides))


def main():
    os.environ.update(SINGLE_THREAD_ENVIRONMENT, MLFLOW_DISABLE_TELEMETRY="true")
    time_bench_sweep([])  # caches the compiled code and the empty store
    print_header("learners", "bench run", "conventional", "ratio")
    for learners in ("logistic,svm_rbf", "tree"):
        axes = [*AXES, f"learner={learners}"]
        bench_s, peer_s = time_bench_sweep(axes), time_peer_sweep(axes)
        print_row(learners, f"{bench_s:.1f} s", f"{peer_s:.1f} s", format_ratio(peer_s / bench_s))
