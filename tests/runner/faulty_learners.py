"""A learner, decoders and a metric that fail in configurable ways."""

import ctypes
import faulthandler
import math
import os
import resource
import signal
import time
from functools import cache
from pathlib import Path

import psutil
from numba import njit
from numba.extending import overload
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info

YAML = """
estimator:
  _target_: tests.runner.faulty_learners.FaultyClassifier
  behavior: nothing
  directory: {directory}
"""


def install_faulty_learner(directory):
    """Add the option `learner=faulty` to a working directory."""
    (directory / "conf/learner").mkdir(parents=True, exist_ok=True)
    (directory / "conf/learner/faulty.yaml").write_text(YAML.format(directory=directory))


def raise_segfault():
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def decode_normally(scores, code):
    return scores @ code.T


def decode_with_segfault(scores, code):
    raise_segfault()


def decode_after_release(scores, code):
    _block_until_released(Path.cwd())


def score_complete_iris(y_true, predicted):
    """Compute the accuracy, or raise for fewer than all 150 rows of iris."""
    if len(y_true) < 150:
        raise ValueError("too few rows")
    return (y_true == predicted).mean()


def get_blocked_pids(directory):
    """List the IDs of the processes that have blocked in `_block_until_released`."""
    return [int(path.suffix[1:]) for path in directory.glob("waiting.*")]


def release_blocked_jobs(directory):
    (directory / "released").touch()


class FaultyClassifier(ClassifierMixin, BaseEstimator):
    """Naive Bayes with a fault that `behavior` selects.

    "raise" and "wait" apply only until `release_blocked_jobs(directory)` is called.
    """

    def __init__(self, behavior="nothing", directory="."):
        self.behavior = behavior
        self.directory = directory

    def fit(self, X, y):
        is_blocked = not Path(self.directory, "released").exists()
        if self.behavior == "raise" and is_blocked:
            raise RuntimeError("no [bold]luck")
        if self.behavior == "segfault":
            raise_segfault()
        if self.behavior == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.behavior == "exit":
            os._exit(3)
        if self.behavior == "threads":
            raise RuntimeError(max(pool["num_threads"] for pool in threadpool_info()))
        if self.behavior == "compile":
            _block_while_compiling(self.directory)
        if self.behavior == "wait" and is_blocked:
            _block_until_released(self.directory)
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X) * (math.nan if self.behavior == "nan_scores" else 1)


def _block_until_released(directory):
    Path(directory, f"waiting.{os.getpid()}").touch()
    while not Path(directory, "released").exists():
        time.sleep(0.02)


class ManualClock:
    """Replaces the clock of job timeouts, so that they do not depend on the machine's load."""

    sleep = staticmethod(time.sleep)

    def __init__(self, monkeypatch):
        self.seconds = 0.0
        monkeypatch.setattr("bench.runner.executors.worker.time", self)

    def monotonic(self):
        return self.seconds

    def advance_while_blocked(self, *_):
        """Advance the clock if a job is blocked. For use as a progress callback."""
        if any(map(psutil.pid_exists, get_blocked_pids(Path.cwd()))):
            self.seconds += 1000


@cache
def _block_while_compiling(directory):
    def blocking_stub():
        raise NotImplementedError

    @overload(blocking_stub)
    def implement_stub():
        _block_until_released(directory)
        return lambda: 0

    njit(lambda: blocking_stub())()
