"""Print the progress and the outputs of a run."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bench.analysis.suspect_columns import CONFIG_KEYS, LeakageWarning
from bench.api.observer import RunObserver
from bench.api.sweep import Sweep
from bench.cli.leaderboard import print_best_cells, print_export_commands
from bench.cli.printing import create_console
from bench.cli.progress import (
    GridProgress,
    ProblemPrinter,
    RaceProgress,
    print_datasets,
    print_sweep_header,
)
from bench.cli.startup import print_compilation_notice
from bench.results.record import Record
from bench.results.study import Study
from bench.runner.task import Task
from bench.tracking.store import format_store_uri, get_sqlite_path
from bench.utils.formatting import format_count


class RunPrinter(RunObserver):
    """Prints each event of a run to the terminal."""

    _progress: GridProgress  # of the sweep that is being fitted

    def __init__(self) -> None:
        self.console = create_console()

    def on_sweep_prepared(self, sweep: Sweep) -> None:
        print_sweep_header(self.console, sweep)

    def on_fit_start(self, sweep: Sweep, varying_keys: Sequence[str]) -> None:
        progress_class = GridProgress if sweep.plan.search == "grid" else RaceProgress
        self._progress = progress_class(self.console, sweep, varying_keys)
        self._progress.start()

    def on_tick(self, running: Sequence[Task], is_compiling: bool) -> None:
        if is_compiling:
            print_compilation_notice()
        self._progress.draw(running)

    def on_record(self, record: Record) -> None:
        self._progress.add_record(record)

    def on_publish_error(self, message: str) -> None:
        self.console.print(f"{message} The sweep goes on.", style="yellow")

    def on_fit_stop(self) -> None:
        self._progress.stop()

    def on_jobs_collected(self, records: Sequence[Record], varying_keys: Sequence[str]) -> None:
        print_datasets(self.console, records)
        problems = ProblemPrinter(self.console, varying_keys)
        for record in records:
            problems.add_record(record)

    def on_cells_finished(self, records: Sequence[Record], elapsed_s: float | None) -> None:
        statuses = Counter(record.status for record in records)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        duration = "" if elapsed_s is None else f" in {elapsed_s:.1f} s"
        total = format_count(len(records), "cell")
        self.console.print(f"{total}{duration}: {counts}", style="bold")
        if any(record.is_failure for record in records):
            self.console.print("The same command retries the cells that failed or timed out.")
        elif not statuses["ok"]:
            self.console.print("No cell could run.", style="red")

    def on_study_summarized(self, records: Sequence[Record], metric: str) -> None:
        print_best_cells(self.console, records, metric)

    def on_leakage_checked(self, study: Study, warnings: Sequence[LeakageWarning]) -> None:
        for warning in warnings:
            self.console.print(warning.format_message(*CONFIG_KEYS), style="bold yellow")
        self.console.print(f"Summary  {study.summary_path}")

    def on_report_written(self, paths: Sequence[Path]) -> None:
        if paths:
            self.console.print(f"Report   {paths[0]}\n         {paths[1]}")
        else:
            self.console.print("Report   none, as no cell has a score")

    def on_publish_finished(self, study: Study, uri: str, error_message: str | None) -> None:
        if error_message:
            advice = f"The records are safe: `bench sync {shlex.quote(study.name)}` or the next run"
            self.console.print(f"{error_message} {advice} publishes them.", style="yellow")
            return
        is_default_store = get_sqlite_path(uri) == Path("mlflow.db").resolve()
        hint = ", shown by `bench ui`" if is_default_store else ""
        self.console.print(f"MLflow   {format_store_uri(uri)}{hint}")

    def on_sweep_finished(self, sweep: Sweep, study: Study) -> None:
        if sweep.plan.search != "grid":
            print_export_commands(self.console, sweep, study)
