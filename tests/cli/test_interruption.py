"""Interrupt real `bench run` processes. stress_kills.py covers many more points in time."""

import os
import resource
import signal

import pandas as pd
import pytest

from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import (
    assert_mlflow_matches_records,
    get_record_outcomes,
    read_stored_records,
    restore_sigint_handler,
    start_bench_command,
    wait_until,
)

CELLS = "learner=faulty learner.estimator.behavior=nothing,wait strategy=ovo,ovr dataset=iris"
RUN = f"run {CELLS} workers=2 report=false"


@pytest.fixture(autouse=True)
def faulty_learner(working_directory):
    faulty_learners.install_faulty_learner(working_directory)


def assert_run_resumes(bench, directory):
    earlier_records = read_stored_records()
    faulty_learners.release_blocked_jobs(directory)
    assert bench(*RUN.split()).returncode == 0
    assert all(record in read_stored_records() for record in earlier_records)
    assert get_record_outcomes(read_stored_records()) == get_record_outcomes(
        support.evaluate_command_line(CELLS)
    )
    assert len(list(directory.glob("results/default/cells/*.json"))) == 4
    assert_mlflow_matches_records()


def test_sigint_keeps_finished_cells_and_stops_workers(bench, working_directory):
    with start_bench_command(RUN, preexec_fn=restore_sigint_handler) as sweep:
        wait_until(
            lambda: (
                len(faulty_learners.get_blocked_pids(working_directory))
                == len(read_stored_records())
                == 2
            ),
            sweep,
        )
        os.killpg(sweep.pid, signal.SIGINT)
        assert sweep.wait_for_exit() == 130
        assert not sweep.list_group_members()
        assert "Run the same command again" in sweep.output
        assert "Traceback" not in sweep.output
    assert len(pd.read_csv("results/default/summary.csv")) == 2
    assert_run_resumes(bench, working_directory)


def test_workers_exit_when_driver_is_killed(bench, working_directory):
    with start_bench_command(RUN) as sweep:
        wait_until(lambda: len(faulty_learners.get_blocked_pids(working_directory)) == 2, sweep)
        sweep.kill()
        wait_until(lambda: not sweep.list_group_members())
    assert_run_resumes(bench, working_directory)


def test_run_resumes_after_kill_during_store_creation(bench, working_directory):
    (scratch := working_directory / "scratch").mkdir()
    with start_bench_command(
        RUN, working_directory, {"XDG_CACHE_HOME": str(scratch), "TMPDIR": str(scratch)}
    ) as sweep:
        wait_until(lambda: any(scratch.glob("*/empty*.db")), sweep)
        os.killpg(sweep.pid, signal.SIGKILL)
    assert_run_resumes(bench, working_directory)


def test_write_error_gives_message_and_keeps_records(bench, working_directory):
    bench(
        "run",
        "learner=faulty",
        "learner.estimator.behavior=nothing",
        "dataset=iris",
        "report=false",
    )
    faulty_learners.release_blocked_jobs(working_directory)
    limit = (2000, 2000)  # bytes per file, less than first record
    with start_bench_command(
        RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    ) as sweep:
        assert sweep.wait_for_exit() == 2
        assert "Cannot write results/default/" in sweep.output
        assert "Traceback" not in sweep.output
    assert len(read_stored_records()) == 1
    assert not list(working_directory.rglob("*.tmp"))
    assert_run_resumes(bench, working_directory)


def test_concurrent_sweeps_share_one_study(bench, working_directory):
    with start_bench_command(RUN) as first, start_bench_command(RUN) as second:
        wait_until(lambda: len(faulty_learners.get_blocked_pids(working_directory)) == 4, first)
        faulty_learners.release_blocked_jobs(working_directory)
        assert (first.wait_for_exit(), second.wait_for_exit()) == (0, 0)
    assert len(pd.read_csv("results/default/summary.csv")) == 4
    assert_mlflow_matches_records()
