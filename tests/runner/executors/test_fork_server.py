import os

import psutil
import pytest

from bench.runner.executors import fork_server
from bench.runner.executors.child_process import WorkerProcess
from tests.runner.harness import start_python, wait_until

pytestmark = pytest.mark.skipif(not fork_server.IS_SUPPORTED, reason="workers are spawned here")

# No `__main__` guard, and a class that only this script defines, as in a notebook.
OPENMP_SCRIPT = """
import os
import psutil
from lightgbm import LGBMClassifier
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
import bench

class TwoThreads(LGBMClassifier):
    def fit(self, X, y, **keywords):
        self.n_jobs = 2
        return super().fit(X, y, **keywords)

X, y = load_iris(return_X_y=True)
TwoThreads(verbose=-1).fit(X, y)
assert psutil.Process().num_threads() > 1
os.register_at_fork(before=lambda: print("forked"))
models = [kind(n_estimators=5, verbose=-1) for kind in (LGBMClassifier, TwoThreads)]
learners = [make_pipeline(StandardScaler(), model) for model in models]
table = bench.compare(X, y, learner=learners, strategy="native", cv__folds=2, workers=1)
print(*table.status, table.balanced_accuracy.min() > 0.8)
"""
COMMAND_SCRIPT = """
import os, psutil
from bench.cli import run_command_line
os.register_at_fork(before=lambda: print("threads at fork:", psutil.Process().num_threads()))
run_command_line(["run", "dataset=glass", "learner=lda", "cv.folds=2", "report=false"])
"""


def send_process_state(connection):
    connection.send((os.getcwd(), os.environ.get("BENCH_TEST_VALUE"), os.getppid()))  # noqa: PTH109


def get_child_state():
    child = WorkerProcess(send_process_state)
    try:
        return child.connection.recv()
    finally:
        child.stop()


def test_compare_finishes_after_the_caller_used_openmp(working_directory):
    with start_python(["-c", OPENMP_SCRIPT]) as script:
        assert script.wait_for_exit() == 0, script.output
        assert script.output.endswith("ok ok True\n")
        assert "forked" not in script.output


def test_command_forks_only_while_single_threaded(working_directory):
    with start_python(["-u", "-W", "default", "-c", COMMAND_SCRIPT]) as script:
        assert script.wait_for_exit() == 0, script.output
        lines = {line for line in script.output.splitlines() if line.startswith("threads at")}
        assert lines == {"threads at fork: 1"}
        assert "Warning" not in script.output


def test_child_gets_the_current_directory_and_environment(working_directory, monkeypatch):
    fork_server.get_fork_server()
    (working_directory / "later").mkdir()
    monkeypatch.chdir("later")
    monkeypatch.setenv("BENCH_TEST_VALUE", "later")
    directory, value, server_pid = get_child_state()
    assert (directory, value) == (str(working_directory / "later"), "later")
    assert psutil.Process(server_pid).num_threads() == 1


def test_killed_server_is_replaced():
    *_, first_pid = get_child_state()
    server = fork_server.get_fork_server()
    psutil.Process(first_pid).kill()
    wait_until(lambda: not server.is_usable)
    assert get_child_state()[2] != first_pid
