"""A real Dask scheduler and worker processes, on loopback."""

import os
import signal
import sys
from contextlib import ExitStack, closing

import psutil
import pytest

from bench.runner.executors.protocol import Environment
from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import (
    assert_mlflow_matches_records,
    find_free_port,
    get_record_outcomes,
    is_listening,
    read_stored_records,
    restore_sigint_handler,
    start_bench_command,
    start_python,
    wait_until,
)

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("bench.runner.executors.cluster")

LOOPBACK = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"
# Rejects and logs any address but loopback in every Python process that a test starts.
LOOPBACK_GUARD = """
import sys

def check(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            print("NOT LOOPBACK", event, arguments[1], file=sys.stderr, flush=True)
            raise OSError("not loopback")

sys.addaudithook(check)
"""


@pytest.fixture
def loopback_environment(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(LOOPBACK_GUARD)
    return {"PYTHONPATH": str(site)}


def test_cluster_survives_killed_worker_and_cancels_on_driver_exit(
    working_directory, tmp_path_factory, loopback_environment
):
    faulty_learners.install_faulty_learner(working_directory)
    port, cluster_directory = find_free_port(), tmp_path_factory.mktemp("cluster")
    address = f"tcp://127.0.0.1:{port}"
    cells = "learner=faulty,logistic learner.estimator.behavior=wait"
    cells += " dataset=iris,wine strategy=ovo,ovr cv.folds=2"
    line = f"run {cells} executor=dask executor.address={address} report=false"
    with ExitStack() as stack:

        def start_dask(arguments):
            return stack.enter_context(
                start_python(
                    f"-m dask {arguments} {LOOPBACK}", cluster_directory, loopback_environment
                )
            )

        scheduler = start_dask(f"scheduler --port {port}")
        wait_until(lambda: is_listening(port), scheduler)
        workers = [start_dask(f"worker {address} --nthreads 1 --no-nanny") for _ in range(2)]
        driver = stack.enter_context(
            start_bench_command(line, working_directory, loopback_environment)
        )
        (blocked_pid, *_) = wait_until(
            lambda: faulty_learners.get_blocked_pids(working_directory), driver
        )
        (killed_worker,) = [
            worker for worker in workers if worker.pid == psutil.Process(blocked_pid).ppid()
        ]
        killed_worker.kill()
        wait_until(lambda: not killed_worker.list_group_members())
        faulty_learners.release_blocked_jobs(working_directory)
        assert driver.wait_for_exit() == 0, driver.output
        assert get_record_outcomes(read_stored_records()) == get_record_outcomes(
            support.evaluate_command_line(cells)
        )
        assert_mlflow_matches_records()
        assert not list(cluster_directory.iterdir())

        for path in [working_directory / "released", *working_directory.glob("waiting.*")]:
            path.unlink()
        driver = stack.enter_context(
            start_bench_command(f"{line} force=true", working_directory, loopback_environment)
        )
        (blocked_pid,) = wait_until(
            lambda: faulty_learners.get_blocked_pids(working_directory), driver
        )
        driver.terminate()
        assert driver.wait_for_exit() == 130
        wait_until(lambda: not psutil.pid_exists(blocked_pid))


def test_local_cluster_binds_loopback_isolates_crash_and_handles_sigint(
    working_directory, loopback_environment
):
    faulty_learners.install_faulty_learner(working_directory)
    cells = (
        "learner=faulty learner.estimator.behavior=nothing,segfault,wait dataset=iris cv.folds=2"
    )
    line = f"run {cells} executor=dask workers=2 report=false"
    with start_bench_command(
        line, working_directory, loopback_environment, preexec_fn=restore_sigint_handler
    ) as driver:
        wait_until(
            lambda: (
                faulty_learners.get_blocked_pids(working_directory)
                and "Segmentation fault" in driver.output
            ),
            driver,
        )
        wait_until(lambda: len(read_stored_records()) == 2, driver)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait_for_exit() == 130, driver.output
        wait_until(lambda: not driver.list_group_members())
        assert "NOT LOOPBACK" not in driver.output
        assert "Traceback" not in driver.output
    assert sorted(record.status for record in read_stored_records()) == ["failed", "ok"]


LEARNER = """
import own_library
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

class Learner({}):
    pass
"""


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.fixture
def scheduler():
    """A scheduler without workers, in this process."""
    with cluster._create_local_cluster(0) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.fixture
def run_custom_learner(bench, working_directory, scheduler, monkeypatch):
    files = {
        "own_models/own.py": LEARNER.format("GaussianNB"),
        "conf/learner/own.yaml": "estimator: {_target_: own_models.own.Learner}",
        "site-packages/own_library.py": "__version__ = '1.0'",
    }
    write_files(working_directory, files)
    monkeypatch.syspath_prepend(working_directory / "site-packages")
    line = "run dataset=iris learner=own strategy=native cv.folds=2 report=false executor=dask"
    yield lambda: bench(*line.split(), f"executor.address={scheduler}")
    for name in ("own_models", "own_models.own", "own_library"):
        sys.modules.pop(name, None)


def test_worker_runs_driver_code_checks_versions_and_cleans_up(
    run_custom_learner, scheduler, tmp_path_factory
):
    directory = tmp_path_factory.mktemp("worker")
    stale_files = {
        "own_models/__init__.py": "",
        "own_models/own.py": LEARNER.format("DummyClassifier"),
        "site-packages/own_library.py": "__version__ = '2.0.1'",
    }
    write_files(directory, stale_files)
    environment = {"PYTHONPATH": str(directory / "site-packages"), "TMPDIR": str(directory)}
    line = f"-m dask worker {scheduler} --nthreads 1 --no-nanny {LOOPBACK}"
    with start_python(line, directory, environment) as worker:
        result = run_custom_learner()
        assert result.returncode == 2 and "own_library 2.0.1 (driver: 1.0)" in result.stderr

        write_files(directory, {"site-packages/own_library.py": "__version__ = '1.0'"})
        assert run_custom_learner().returncode == 0
        assert read_stored_records()[0].metrics["accuracy"] > 0.9
        assert list(directory.rglob("own.py")) == [directory / "own_models/own.py"]
        assert not [child for child in worker.children() if "spawn_main" in str(child.cmdline())]


def test_executor_reports_missing_workers_once(scheduler, caplog, monkeypatch):
    monkeypatch.setattr(cluster, "_THREAD_COUNT_TTL_S", -1)
    with closing(cluster.ClusterExecutor(scheduler, 1, Environment({}, dict, {}))) as executor:
        assert [executor.n_workers, executor.n_workers] == [1, 1]
    assert caplog.text.count(f"{scheduler} has no workers") == 1


def test_unreachable_scheduler_raises_user_error(bench, monkeypatch):
    monkeypatch.setattr("bench.runner.executors.cluster._CONNECT_TIMEOUT_S", 0.3)
    result = bench("run", "executor=dask", f"executor.address=tcp://127.0.0.1:{find_free_port()}")
    assert result.returncode == 2
    assert "No Dask scheduler answers" in result.stderr
