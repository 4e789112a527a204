"""Child processes that start quickly, need no `__main__` guard and exit with their parent."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType

from bench.runner.executors import fork_server

START_METHOD = "fork_server" if fork_server.IS_SUPPORTED else "spawn"

_START_LOCK = threading.Lock()


class WorkerProcess:
    """Runs `serve(connection, *arguments)` in a new process. Both must be picklable."""

    def __init__(self, serve: Callable[..., None], *arguments: object, method: str = START_METHOD):
        self.connection, child_connection = multiprocessing.Pipe()
        self.process: BaseProcess | fork_server.ForkedProcess
        with child_connection:
            if method == "spawn":
                self.process = _spawn_process(serve, child_connection, *arguments)
                return
            self.process = fork_server.ForkedProcess(child_connection)
        with suppress(ConnectionError):  # the caller finds out when it polls the connection
            self.connection.send((Path.cwd(), dict(os.environ), sys.path))
            self.connection.send((serve, arguments))

    def stop(self) -> int:
        """Kill the process if it is still running, and return its exit code."""
        self.process.kill()
        self.process.join()
        self.connection.close()
        assert self.process.exitcode is not None
        return self.process.exitcode


def _spawn_process(*arguments: object) -> BaseProcess:
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=_run_spawned, args=arguments, daemon=True)
    with _hide_main_module_and_daemon_flag():
        process.start()
    return process


@contextmanager
def _hide_main_module_and_daemon_flag() -> Iterator[None]:
    """A spawned child would run the user's script again, and a daemon may not have children.

    Dask's workers can be daemons. Our children exit with their parent, so none is orphaned.
    """
    current = multiprocessing.current_process()
    with _START_LOCK:
        main, was_daemon = sys.modules["__main__"], current.daemon
        sys.modules["__main__"], current.daemon = ModuleType("__main__"), False
        try:
            yield
        finally:
            sys.modules["__main__"], current.daemon = main, was_daemon


def _run_spawned(serve: Callable[..., None], connection: Connection, *arguments: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(connection, *arguments)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
