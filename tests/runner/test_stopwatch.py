import pytest
from numba import njit

from bench.runner.stopwatch import Stopwatch

TICK_S = 1 / 64


def test_time_call_uses_wall_time_if_cpu_clock_is_coarse():
    now_s = 0.0

    def read_wall_clock():
        nonlocal now_s
        now_s += 1e-4
        return now_s

    def read_coarse_cpu_clock():  # as on Windows
        return read_wall_clock() // TICK_S * TICK_S

    stopwatch = Stopwatch(read_coarse_cpu_clock, read_wall_clock)
    readings = [stopwatch.time_call(list).cpu_s for _ in range(30)]
    assert readings == pytest.approx([3e-4] * 30)  # each later reading of a clock adds 1e-4


def test_time_call_excludes_compilation():
    calls, uncompiled = [], njit(lambda x: x + 1)
    timed = Stopwatch(cpu_clock=lambda: len(calls) ** 0.5).time_call(
        lambda: calls.append(uncompiled(1))
    )
    assert len(calls) == 2
    assert timed.cpu_s == 2**0.5 - 1
