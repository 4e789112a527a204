"""Measuring the time that numba spends compiling, so that it can be excluded from timings."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event


class _Listener(event.Listener):
    """Accumulates the `seconds` of outermost numba events, and reports their start and end."""

    def __init__(self, callback: Callable[[bool], object] = bool) -> None:
        self.seconds, self._callback, self._depth, self._started = 0.0, callback, 0, 0.0

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._started = time.monotonic()
            self._callback(True)

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.monotonic() - self._started
            self._callback(False)


COMPILING = _Listener()
LOADING = _Listener()  # compiling, and reading compiled code from the cache
event.register("numba:compile", COMPILING)
event.register("numba:compiler_lock", LOADING)


def listen_for_compilation(callback: Callable[[bool], object]) -> AbstractContextManager[object]:
    """Return a context that calls `callback(True)` before and `callback(False)` after compiling."""
    return event.install_listener("numba:compile", _Listener(callback))
