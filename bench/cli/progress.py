"""Print the start of a sweep, its progress, and the cells that are skipped or fail."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from bench.analysis import format_dataset_count_warning
from bench.api.sweep import Sweep
from bench.results.dataset_names import qualify_dataset_names
from bench.results.metrics.registry import find_metric
from bench.results.predictions import Predictions
from bench.results.record import DataInfo, Record, ResolvedCell
from bench.results.study import Study
from bench.results.summary import find_varying_keys, format_cell_name, get_cell_parameters
from bench.runner.task import Task
from bench.utils.formatting import format_count, format_list

_REDRAW_INTERVAL_S = 0.2
_LOG_INTERVAL_S = 30  # if the output is not a terminal
_MAX_REPEATED_MESSAGES = 3
_MAX_MESSAGE_LENGTH = 1000
_STATUS_STYLES = {"skipped": "yellow", "failed": "red", "timeout": "red"}


def print_sweep_header(console: Console, sweep: Sweep) -> None:
    """Print the size of the sweep, the records that were archived, and the datasets."""
    n_cells, n_resumed = len(sweep.planned), len(sweep.resumed)
    if sweep.plan.search == "race":
        size = f"a race of up to {sweep.plan.budget_s:g} s"
        size += f", with {format_count(n_resumed, 'cell')} already done" if n_resumed else ""
    else:
        size = format_count(n_cells, "cell")
        size += f", {n_resumed:,} already done, {n_cells - n_resumed:,} to run" if n_resumed else ""
    console.print(f"Study {sweep.plan.study}: {size}", style="bold")
    archive_directory = Study(sweep.plan.study).directory / "outdated"
    if sweep.outdated:
        count = format_count(len(sweep.outdated), "record")
        console.print(f"Config, code or data changed: {count} moved to {archive_directory}")
    for path in sweep.damaged:
        console.print(f"{path} was damaged, and is moved to {archive_directory}", style="yellow")
    print_datasets(console, sweep.planned.values())
    if warning := format_dataset_count_warning(sweep.plan.cells, sweep.plan.question.focus):
        console.print(warning, style="yellow")


def print_datasets(console: Console, cells: Iterable[ResolvedCell]) -> None:
    """Print the size, the dropped columns and the notes of each dataset once."""
    descriptions = (tuple(_describe_dataset(cell.data)) for cell in qualify_dataset_names([*cells]))
    for heading, *notes in dict.fromkeys(descriptions):
        console.print(heading)
        for note in notes:
            console.print(f"  {note}", style="yellow")


def _describe_dataset(data: DataInfo) -> Iterator[str]:
    shape = f"{format_count(data.rows, 'row')}, {format_count(data.features, 'feature')}"
    classes = f"{len(data.classes)} classes of {min(data.counts):,} to {max(data.counts):,}"
    yield f"{data.name}: {shape}, {classes} rows"
    yield from (f"dropped {name}: {reason}" for name, reason in data.dropped.items())
    yield from data.notes


class ProblemPrinter:
    """Prints skipped, failed and timed-out cells, but only the first few with each message."""

    def __init__(self, console: Console, varying_keys: Sequence[str]) -> None:
        self.console, self.varying_keys = console, varying_keys
        self._message_counts: Counter[str] = Counter()

    def add_record(self, record: Record) -> None:
        if record.status in ("ok", "pruned"):
            return
        self._message_counts[record.message] += 1
        if (count := self._message_counts[record.message]) <= _MAX_REPEATED_MESSAGES:
            message = record.message[:_MAX_MESSAGE_LENGTH]
            line = f"{record.status}: {format_cell_name(record, self.varying_keys)}: {message}"
            self.console.print(line, style=_STATUS_STYLES[record.status])
        elif count == _MAX_REPEATED_MESSAGES + 1:
            self.console.print(f"{record.status}: more cells for this reason; see the summary")


class GridProgress:
    """A progress bar in a terminal, and otherwise a periodic log line.

    It starts no thread, so the caller must call `draw` regularly.
    """

    def __init__(self, console: Console, sweep: Sweep, varying_keys: Sequence[str]) -> None:
        self.console, self.varying_keys = console, varying_keys
        self._n_cells, self._n_finished = len(sweep.planned), len(sweep.resumed)
        self._problems = ProblemPrinter(console, varying_keys)
        self._finished_work = 0
        planned_work = sum(map(_estimate_work, sweep.planned.values()))
        self._total_work = planned_work - sum(map(_estimate_work, sweep.resumed))
        self._start_time = self._last_draw_time = time.monotonic()
        columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(
            *columns,
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not console.is_terminal,
        )
        self._bar_task = self._bar.add_task("", total=1)

    def start(self) -> None:
        if self.console.is_terminal:
            self._bar.start()

    def stop(self) -> None:
        if self.console.is_terminal:
            self._bar.stop()

    def add_record(self, record: Record) -> None:
        self._n_finished += 1
        self._finished_work += _estimate_work(record)
        self._problems.add_record(record)

    def draw(self, running: Sequence[Task] = ()) -> None:
        """Update the display, unless the last update is too recent."""
        interval_s = _REDRAW_INTERVAL_S if self.console.is_terminal else _LOG_INTERVAL_S
        if time.monotonic() - self._last_draw_time < interval_s:
            return
        self._last_draw_time = time.monotonic()
        status = self._format_status()
        if self.console.is_terminal:
            fraction = self._compute_finished_fraction()
            self._bar.update(self._bar_task, completed=fraction, description=status, refresh=True)
        else:
            first_cells = (task.resolve_cell(task.cells[0]) for task in running)
            names = dict.fromkeys(format_cell_name(cell, self.varying_keys) for cell in first_cells)
            self.console.print(f"{status}; running {format_list(names, 4)}")

    def _compute_finished_fraction(self) -> float:
        return self._n_finished / self._n_cells

    def _format_status(self) -> str:
        status = f"{self._n_finished:,}/{self._n_cells:,} cells"
        if not self._finished_work:
            return status
        elapsed_s = time.monotonic() - self._start_time
        remaining_s = elapsed_s * (self._total_work / self._finished_work - 1)
        return f"{status}, about {timedelta(seconds=round(remaining_s))} left"


class RaceProgress(GridProgress):
    """Prints each new best score. The bar shows the fraction of the budget that is spent."""

    def __init__(self, console: Console, sweep: Sweep, varying_keys: Sequence[str]) -> None:
        super().__init__(console, sweep, varying_keys)
        self._budget_s, self._metric = sweep.plan.budget_s, find_metric(sweep.plan.metric)
        self._records = {record.cell: record for record in sweep.resumed}
        self._best_scores: dict[str, float] = {}  # by dataset fingerprint; higher is better

    def add_record(self, record: Record) -> None:
        self._records.pop(record.cell, None)
        self._records[record.cell] = replace(record, predictions=Predictions())
        if record.is_failure:  # skipped candidates are routine in a race
            self._problems.add_record(record)
        if (score := record.metrics.get(self._metric.name)) is None or record.is_ensemble:
            return
        if self._metric.sign * score > self._best_scores.get(record.data.fingerprint, -math.inf):
            self._best_scores[record.data.fingerprint] = self._metric.sign * score
            elapsed_s = time.monotonic() - self._start_time
            keys = find_varying_keys([get_cell_parameters(r) for r in self._records.values()])
            name = format_cell_name(record, keys)
            self.console.print(f"{elapsed_s:5.1f} s  best so far {score:.3f}  {name}")

    def _compute_finished_fraction(self) -> float:
        return (time.monotonic() - self._start_time) / self._budget_s

    def _format_status(self) -> str:
        return f"{format_count(len(self._records), 'cell')} so far"


def _estimate_work(cell: ResolvedCell) -> int:
    """Weight a cell by its data. Large datasets run first, so a count would overstate the time."""
    return cell.data.rows * len(cell.data.classes)
