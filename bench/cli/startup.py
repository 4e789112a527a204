"""Prepare the process for a sweep: thread limits, garbage collection and the fork server."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from bench.runner.executors.fork_server import prestart_fork_server
from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT


@contextmanager
def optimize_imports() -> Iterator[None]:
    """Run the heavy imports of the block, then start the fork server, which inherits them."""
    if is_new_process := "numpy" not in sys.modules:
        os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    gc.disable()
    try:
        from bench.runner.executors.compilation import listen_for_compilation

        with listen_for_compilation(lambda _: print_compilation_notice()):
            yield
    finally:
        gc.freeze()  # later collections, in a worker or at exit, skip the libraries' objects
        gc.enable()
    prestart_fork_server(reuse_imports=is_new_process)  # before reading data starts threads


@cache
def print_compilation_notice() -> None:
    """Print that numba is compiling, at most once in a process."""
    print("Compiling the solvers, on a first run only: up to a minute.", file=sys.stderr)
