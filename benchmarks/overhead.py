"""Compare the cost of a sweep beyond its fits: `bench run` against stock Hydra with MLflow.

    python -m benchmarks.overhead [CELLS]

A cell is naive Bayes on iris in two folds. Both sides use two workers and a new SQLite store, and
are timed from the start of the process to its end. The peer logs one batch of a few values per
run, and no artifact.
"""

import sys
import tempfile

from benchmarks.support.processes import time_bench, time_hydra_peer


def build_trivial_overrides(n_cells):
    """Build the overrides of `bench run` for `n_cells` cells, no two of which share a fit."""
    sweep = f"++learner.estimator.var_smoothing=range(1,{n_cells + 1})"
    return ["dataset=iris", "learner=naive_bayes", "cv.folds=2", "report=false", sweep]


def time_trivial_sweep(directory, n_cells):
    return time_bench(directory, "run", "workers=2", *build_trivial_overrides(n_cells))


def main(n_cells=1000):
    with tempfile.TemporaryDirectory() as parent:
        warmup_directory, single_directory, sweep_directory, peer_directory = (
            tempfile.mkdtemp(dir=parent) for _ in range(4)
        )
        time_trivial_sweep(warmup_directory, 1)  # caches the compiled code and the empty store
        print(f"bench run, one cell            {time_trivial_sweep(single_directory, 1):6.1f} s")
        bench_s = time_trivial_sweep(sweep_directory, n_cells)
        print(f"bench run, {n_cells:5,} cells         {bench_s:6.1f} s")
        resume_s = time_trivial_sweep(sweep_directory, n_cells)
        print(f"the same again, all resumed    {resume_s:6.1f} s")
        peer_s = time_hydra_peer(peer_directory, "trivial", f"+smoothing=range(1,{n_cells + 1})")
        print(f"Hydra and MLflow, {n_cells:5,} cells  {peer_s:6.1f} s")
    per_cell = f"{1000 * bench_s / n_cells:.1f} ms against {1000 * peer_s / n_cells:.1f} ms a cell"
    print(f"{per_cell}: {peer_s / bench_s:.1f}x (target: 5x)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
