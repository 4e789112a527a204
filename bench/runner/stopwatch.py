"""Measuring CPU and wall time. Every time in a record comes from this module."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

from bench.runner.executors.compilation import LOADING
from bench.runtime.operation import Array

_MIN_TOTAL_S = 0.002
_MAX_CALLS = 15
_MIN_TICKS = 10  # of the CPU clock, for a reliable reading
_MAX_TICK_S = 0.02
_MAX_SLOPE_CALLS = 5  # for each batch size in `time_per_row`
_BATCH_GROWTH, _MAX_BATCH_SIZE = 8, 4096


@dataclass(frozen=True)
class Timed[T]:
    """The result of a call, and its CPU and wall seconds."""

    result: T
    cpu_s: float
    wall_s: float


@dataclass(frozen=True)
class Stopwatch:
    """Times calls with two clocks, which tests can replace."""

    cpu_clock: Callable[[], float] = time.process_time
    wall_clock: Callable[[], float] = time.perf_counter

    def time_call[T](self, call: Callable[[], T], max_calls: int = _MAX_CALLS) -> Timed[T]:
        """Time `call()`. A very short call is repeated up to `max_calls` times, for the minimum.

        Wall time replaces CPU time where the CPU clock is too coarse, as on Windows.
        """
        cpu_s: list[float] = []
        wall_s: list[float] = []
        min_reliable_s, may_retry = _MIN_TICKS * _measure_resolution(self.cpu_clock), True
        gc.disable()  # a collection would charge this call for the garbage of earlier cells
        try:
            while sum(cpu_s) < _MIN_TOTAL_S and len(cpu_s) < max_calls:
                loading_s, wall_start, cpu_start = (
                    LOADING.seconds,
                    self.wall_clock(),
                    self.cpu_clock(),
                )
                result = call()
                cpu_elapsed_s, wall_elapsed_s = (
                    self.cpu_clock() - cpu_start,
                    self.wall_clock() - wall_start,
                )
                if LOADING.seconds > loading_s and may_retry:
                    may_retry = False  # exclude the time that numba spent compiling or loading
                    continue
                wall_s.append(wall_elapsed_s)
                cpu_s.append(cpu_elapsed_s if cpu_elapsed_s > min_reliable_s else wall_elapsed_s)
        finally:
            gc.enable()
        return Timed(result, min(cpu_s), min(wall_s))

    def time_per_row[Rows, T](
        self, function: Callable[[Rows], T], rows: Rows, take: Callable[[Array], Rows], n_rows: int
    ) -> tuple[T, float]:
        """Call `function(rows)`, and measure the CPU seconds that each further row adds.

        The time for one row is subtracted, which removes the fixed cost of a call. While that
        cost is over half of the batch's time, the batch is enlarged by repeating its rows.
        `take(indices)` selects from `rows`, of which there are `n_rows`.
        """

        def time_batch(batch_size: int) -> float:
            call = partial(function, take(np.arange(batch_size) % n_rows))
            return self.time_call(call, _MAX_SLOPE_CALLS).cpu_s

        batch = self.time_call(partial(function, rows), _MAX_SLOPE_CALLS)
        batch_size, batch_s, one_row_s = n_rows, batch.cpu_s, time_batch(1)
        while batch_size < _MAX_BATCH_SIZE and (batch_size == 1 or batch_s < 2 * one_row_s):
            batch_size = min(_BATCH_GROWTH * batch_size, _MAX_BATCH_SIZE)
            batch_s = time_batch(batch_size)
        if batch_s <= one_row_s:  # the slope is below the timing noise: return its upper bound
            return batch.result, batch_s / batch_size
        return batch.result, (batch_s - one_row_s) / (batch_size - 1)


@cache
def _measure_resolution(clock: Callable[[], float]) -> float:
    """Measure the smallest step of `clock`, which `time.get_clock_info` understates on Windows."""
    readings, started = [clock()], time.thread_time()
    while len(readings) < 4 and time.thread_time() - started < 4 * _MAX_TICK_S:
        if (now := clock()) != readings[-1]:
            readings.append(now)
    return min((later - earlier for earlier, later in pairwise(readings)), default=0.0)
