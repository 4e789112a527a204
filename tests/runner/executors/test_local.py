import math
import os
import time
from contextlib import closing

import psutil
import pytest

from bench.runner import loop
from bench.runner.executors import local
from bench.runner.executors.fork_server import get_fork_server
from bench.runner.executors.local import LocalExecutor, compute_default_worker_count
from bench.runner.executors.protocol import Job
from bench.runner.search.grid import GridSearcher
from bench.runner.task import build_tasks
from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import get_record_outcomes, start_python, wait_until

MIXED = "strategy=ovo,ecoc learner=logistic,tree imbalance=none,smote,threshold cv.folds=2"


def plan_tasks(line):
    (plan,) = support.plan_command_line(line)
    return build_tasks(plan.cells)


def run_locally(tasks, workers=2, timeout_s=None, on_progress=None):
    with closing(LocalExecutor(workers)) as executor:
        yield from loop.run_search(GridSearcher(tasks, timeout_s), executor, on_progress)


def sleep_and_get_pid(data, report_stage):
    time.sleep(data)
    return os.getpid()


def run_job(executor, job):
    executor.submit(job)
    return wait_until(lambda: executor.collect_completed(1))[0][1]


@pytest.fixture
def plan_faulty_tasks(working_directory):
    faulty_learners.install_faulty_learner(working_directory)
    return lambda line: plan_tasks(f"learner=faulty dataset=iris cv.folds=2 {line}")


def get_behavior(record):
    return record.config["learner"]["estimator"]["behavior"]


def test_results_are_independent_of_worker_count_and_order():
    expected = get_record_outcomes(support.evaluate_command_line(MIXED))
    assert len(expected) == 12
    assert get_record_outcomes(run_locally(plan_tasks(MIXED), 1)) == expected
    assert get_record_outcomes(run_locally(plan_tasks(MIXED)[::-1], 3)) == expected


def test_worker_switches_between_datasets():
    line = "dataset=iris,wine strategy=ovo,ovr cv.folds=2"
    interleaved = sorted(
        plan_tasks(line), key=lambda task: task.cells[0].config["strategy"]["name"]
    )
    assert get_record_outcomes(run_locally(interleaved, 1)) == get_record_outcomes(
        support.evaluate_command_line(line)
    )


def test_each_crash_fails_only_its_cell_with_reason(plan_faulty_tasks):
    tasks = plan_faulty_tasks("learner.estimator.behavior=raise,segfault,kill,exit,nothing")
    records = {get_behavior(record): record for record in run_locally(tasks, 2)}
    assert records.pop("nothing").status == "ok"
    assert {record.status for record in records.values()} == {"failed"}
    assert "RuntimeError: no" in records["raise"].message
    assert "Segmentation fault" in records["segfault"].message
    assert "memory" in records["kill"].message
    assert "code 3" in records["exit"].message


@pytest.mark.parametrize(
    ("faulty_rule", "status"),
    [("decode_with_segfault", "failed"), ("decode_after_release", "timeout")],
)
def test_faulty_decoder_does_not_fail_cells_sharing_its_fit(
    working_directory, faulty_rule, status, monkeypatch
):
    (working_directory / "conf/decoder").mkdir(parents=True)
    for name, function in {
        "a": "decode_normally",
        "b": faulty_rule,
        "c": "decode_normally",
    }.items():
        target = f"{faulty_learners.__name__}.{function}"
        (working_directory / f"conf/decoder/{name}.yaml").write_text(
            f"rule: {{_target_: {target}}}"
        )
    (task,) = plan_tasks("dataset=iris decoder=a,b,c cv.folds=2")
    on_progress = faulty_learners.ManualClock(monkeypatch).advance_while_blocked
    statuses = {
        record.spec.decoder.name: record.status for record in run_locally([task], 1, 2, on_progress)
    }
    assert statuses == {"a": "ok", "b": status, "c": "ok"}


def test_hanging_shared_fit_times_out_once(plan_faulty_tasks, working_directory, monkeypatch):
    (task,) = plan_faulty_tasks("learner.estimator.behavior=wait decoder=vote,hamming,euclidean")
    on_progress = faulty_learners.ManualClock(monkeypatch).advance_while_blocked
    records = list(run_locally([task], 2, 1, on_progress))
    assert [record.status for record in records] == ["timeout"] * 3
    assert "timeout_s=1" in records[0].message
    assert len(faulty_learners.get_blocked_pids(working_directory)) == 1


def test_compilation_is_reported_and_excluded_from_timeout(
    plan_faulty_tasks, working_directory, monkeypatch
):
    compiling_flags, clock = [], faulty_learners.ManualClock(monkeypatch)

    def on_progress(_, is_compiling):
        compiling_flags.append(is_compiling)
        if clock.seconds:  # the executor has polled once since the limit was exceeded
            faulty_learners.release_blocked_jobs(working_directory)
        elif is_compiling and faulty_learners.get_blocked_pids(working_directory):
            clock.seconds += 1000

    (record,) = run_locally(
        plan_faulty_tasks("learner.estimator.behavior=compile"), 1, 2.5, on_progress
    )
    assert record.status == "ok"
    assert any(compiling_flags)
    assert not compiling_flags[-1]


def test_cells_run_on_one_thread(plan_faulty_tasks):
    (record,) = run_locally(plan_faulty_tasks("learner.estimator.behavior=threads"))
    assert record.message.startswith("RuntimeError: 1\n  faulty_learners.py, line")


def test_closing_search_stops_workers(plan_faulty_tasks):
    get_fork_server()
    before = set(psutil.Process().children(recursive=True))
    with closing(
        run_locally(plan_faulty_tasks("learner.estimator.behavior=wait,nothing"), 2)
    ) as records:
        assert get_behavior(next(records)) == "nothing"
        assert len(set(psutil.Process().children(recursive=True)) - before) == 2
    assert set(psutil.Process().children(recursive=True)) <= before


def test_worker_is_reused_until_killed_or_cancelled():
    short_job, long_job = Job(sleep_and_get_pid, 0, math.inf), Job(sleep_and_get_pid, 999, math.inf)
    with closing(LocalExecutor(1)) as executor:
        first_pid = run_job(executor, short_job)
        assert run_job(executor, short_job) == first_pid
        psutil.Process(first_pid).kill()
        wait_until(lambda: not executor._idle[0].is_alive)
        second_pid = run_job(executor, short_job)
        executor.submit(long_job)
        executor.cancel(long_job)
        assert not psutil.pid_exists(second_pid)
        assert run_job(executor, short_job) not in (first_pid, second_pid)


def test_script_needs_no_main_guard_with_either_start_method(working_directory):
    (working_directory / "script.py").write_text(
        "from bench.runner.executors.local import LocalExecutor\n"
        "from bench.runner.loop import run_search\n"
        "from bench.runner.search.grid import GridSearcher\n"
        "from bench.runner.task import build_tasks\n"
        "from tests.support import plan_command_line\n"
        "tasks = build_tasks(plan_command_line('dataset=iris cv.folds=2')[0].cells)\n"
        "for method in ('fork_server', 'spawn'):\n"
        "    records = run_search(GridSearcher(tasks), LocalExecutor(1, method))\n"
        "    print(method, *(record.status for record in records))\n"
    )
    with start_python("script.py") as script:
        assert script.wait_for_exit() == 0
        assert script.output == "fork_server ok\nspawn ok\n"
    assert [path.name for path in working_directory.iterdir()] == ["script.py"]


@pytest.mark.parametrize(("free_gb", "workers"), [(1000, 64), (14, 10), (0.1, 1)])
def test_default_worker_count_is_limited_by_cores_and_memory(monkeypatch, free_gb, workers):
    monkeypatch.setattr(local.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(local, "_get_available_memory", lambda: free_gb * 1e9)
    assert (
        compute_default_worker_count(plan_tasks("dataset=letter")[0].data.worker_bytes) == workers
    )
