"""The progress events of `bench.api.run`."""

from collections.abc import Sequence
from pathlib import Path

from bench.analysis.suspect_columns import LeakageWarning
from bench.api.sweep import Sweep
from bench.results.record import Record
from bench.results.study import Study
from bench.runner.task import Task


class RunObserver:
    """Receives the events of a run, in the order of the methods. This base class ignores them.

    `varying_keys` are the config keys that differ between cells, which a cell's name must show.
    """

    def on_sweep_prepared(self, sweep: Sweep) -> None:
        """Handle a sweep whose datasets are loaded, and whose reusable records are known."""

    def on_fit_start(self, sweep: Sweep, varying_keys: Sequence[str]) -> None:
        """Handle the start of fitting. `on_fit_stop` always follows."""

    def on_tick(self, running: Sequence[Task], is_compiling: bool) -> None:
        """Handle a periodic update during fitting."""

    def on_record(self, record: Record) -> None:
        """Handle a saved record. A race can report one cell several times."""

    def on_publish_error(self, message: str) -> None:
        """Handle a failure to publish to MLflow that will be retried."""

    def on_fit_stop(self) -> None:
        """Handle the end of fitting, also by an exception."""

    def on_jobs_collected(self, records: Sequence[Record], varying_keys: Sequence[str]) -> None:
        """Handle the records of an external sweeper's jobs, which send none of the events above."""

    def on_cells_finished(self, records: Sequence[Record], elapsed_s: float | None) -> None:
        """Handle the records of all planned cells. `elapsed_s` is None for an external sweeper."""

    def on_study_summarized(self, records: Sequence[Record], metric: str) -> None:
        """Handle all active records of the study, after summary.csv is written."""

    def on_leakage_checked(self, study: Study, warnings: Sequence[LeakageWarning]) -> None:
        """Handle the result of the check for target leakage."""

    def on_report_written(self, paths: Sequence[Path]) -> None:
        """Handle the paths of the HTML and PDF report. There are none if no cell has a score."""

    def on_publish_finished(self, study: Study, uri: str, error_message: str | None) -> None:
        """Handle the last attempt to publish to the MLflow store at `uri`."""

    def on_sweep_finished(self, sweep: Sweep, study: Study) -> None:
        """Handle the end of `run_plan`."""
