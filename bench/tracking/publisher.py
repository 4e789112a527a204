"""Publish a running study to MLflow from a separate process, so that no fit waits for MLflow."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from bench.runner.executors.child_process import WorkerProcess
from bench.tracking.synchronizer import MlflowSynchronizer
from bench.utils.errors import UserError

_MIN_INTERVAL_S = 1.0
_MAX_INTERVAL_S = 5.0
_RETRY_INTERVAL_S = 5.0


class Publisher:
    """Calls `synchronizer.publish` in a child process at intervals, until `request_finish`.

    Parameters
    ----------
    synchronizer : MlflowSynchronizer
    on_error : callable
        Called from `poll` with the error message, each time that publishing starts to fail.

    Attributes
    ----------
    error_message : str or None
        The error of the latest attempt, if it failed.
    is_done : bool
        Whether the child process has made its last attempt, or has died.
    """

    def __init__(self, synchronizer: MlflowSynchronizer, on_error: Callable[[str], None]) -> None:
        self.error_message: str | None = None
        self.is_done = False
        self._on_error = on_error
        self._process = WorkerProcess(_run_publish_loop, synchronizer)

    def poll(self, timeout_s: float = 0) -> None:
        """Read one status message from the child process, if one arrives within `timeout_s`."""
        if self.is_done or not self._process.connection.poll(timeout_s):
            return
        try:
            self.is_done, self.error_message = self._process.connection.recv()
        except EOFError, ConnectionError:
            self.is_done, self.error_message = True, "The process that logs to MLflow died."
        if self.error_message and not self.is_done:
            self._on_error(self.error_message)

    def request_finish(self) -> None:
        """Ask the child process to publish once more and exit, without waiting for it."""
        if not self.is_done:
            with suppress(ConnectionError):
                self._process.connection.send("finish")

    def wait(self, timeout_s: float = math.inf) -> None:
        """Block until `is_done`, for at most `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while not self.is_done and time.monotonic() < deadline:
            self.poll(0.1)

    def close(self) -> None:
        self._process.stop()


def _run_publish_loop(connection: Connection, synchronizer: MlflowSynchronizer) -> None:
    """Send `(is_done, error_message)` when publishing starts or stops failing, and on exit."""
    was_failing = is_last = False
    while True:
        start_s, error_message = time.monotonic(), None
        try:
            synchronizer.publish()
        except UserError as error:
            error_message = str(error)
        # After a failure, skip the last attempt: it would wait for the same timeout again.
        if is_last or (error_message and connection.poll()):
            connection.send((True, error_message))
            return
        if was_failing != bool(error_message):
            connection.send((False, error_message))
        was_failing = bool(error_message)
        # Each attempt lists the whole study directory, so a large study gets a longer interval.
        interval_s = max(_MIN_INTERVAL_S, min(time.monotonic() - start_s, _MAX_INTERVAL_S))
        is_last = connection.poll(_RETRY_INTERVAL_S if error_message else interval_s)
