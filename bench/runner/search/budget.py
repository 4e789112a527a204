"""The clock and the time budget of a race."""

import time

from bench.runner.executors.compilation import COMPILING


class RaceClock:
    """Wall time since `started`, excluding compilation, which happens once per machine."""

    def __init__(self, started: float | None = None) -> None:
        self._started = time.monotonic() if started is None else started
        self._initial_compile_s = COMPILING.seconds
        self._last_tick = time.monotonic()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started - (COMPILING.seconds - self._initial_compile_s)

    def tick(self, is_compiling: bool) -> None:
        """Exclude the time since the previous tick if a worker is compiling."""
        now = time.monotonic()
        if is_compiling:
            self._started += now - self._last_tick
        self._last_tick = now


class TimeBudget:
    """A budget of `total_s` seconds, of which earlier runs have used `spent_before_s`."""

    def __init__(self, total_s: float, clock: RaceClock, spent_before_s: float = 0.0) -> None:
        self.total_s, self.clock, self._spent_before_s = total_s, clock, spent_before_s

    @property
    def spent_s(self) -> float:
        return self._spent_before_s + self.clock.elapsed_s

    @property
    def remaining_s(self) -> float:
        """The seconds left for trials, after a reserve for the ensemble and the summary."""
        return 0.97 * self.total_s - min(0.4, self.total_s / 10) - self.spent_s
