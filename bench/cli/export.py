"""`bench export`: refit a cell on all rows, and save it as a model."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from bench.api.export import ExportObserver, ExportResult, export_model
from bench.api.selection import Selection
from bench.cli import EXIT_INTERRUPTED, print_warning
from bench.cli.selection_flags import add_selection_flags, get_selection_criteria
from bench.utils.errors import UserError
from bench.utils.formatting import format_count

if TYPE_CHECKING:
    from bench.analysis import Recommendation
    from bench.analysis.suspect_columns import LeakageWarning


def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    try:
        result = export_model(
            options.study,
            options.out,
            get_selection_criteria(options),
            _ExportPrinter(),
            cell_prefix=options.cell,
            dataset_name=options.dataset,
            trusted_names=options.trust,
        )
        _print_usage(result)
        if options.mlflow:
            _log_to_mlflow(result, options.tracking_uri, options.register)
    except KeyboardInterrupt:
        is_saved = (options.out / "predict.py").exists()
        outcome = "The model is saved, but not in MLflow" if is_saved else "Nothing was saved"
        print_warning(f"\nInterrupted. {outcome}.")
        return EXIT_INTERRUPTED
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench export",
        description="Refit a cell on all rows, and save it as a model that needs only NumPy and "
        "that MLflow serves. By default it is the cell that the report recommends.",
    )
    add = parser.add_argument
    add("study", nargs="?", help="(default: the one run last)")
    add("--out", type=_parse_path, metavar="DIR", required=True, help="a new or empty directory")
    add("--cell", metavar="ID", help="from summary.csv or the report; its start is enough")
    add("--dataset", metavar="NAME", help="which one, if the study has several")
    add("--trust", action="append", default=[], metavar="NAME", help="run this code of the study")
    add("--tracking-uri", metavar="URI", help="the MLflow store that gets a copy")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--register", metavar="NAME", help="add the copy to MLflow's model registry")
    add("--no-mlflow", dest="mlflow", action="store_false", help="give MLflow no copy")
    add_selection_flags(parser)
    return parser


def _parse_path(text: str) -> Path:
    return Path(text).expanduser()


class _ExportPrinter(ExportObserver):
    def on_note(self, note: str) -> None:
        print(note)

    def on_recommendation(self, recommendation: Recommendation, metric: str) -> None:
        line = f"Recommended on {metric}: {recommendation.score:.3f}"
        if recommendation.is_corrected:
            expected_score = recommendation.expected_score
            line += f"; corrected for selection, expect {expected_score:.3f} on new rows"
        print(f"{line}.")
        if not recommendation.beats_chance:
            print("No cell of this study is shown to do better than guessing.")

    def on_leakage_warning(self, warning: LeakageWarning) -> None:
        from bench.analysis.suspect_columns import CONFIG_KEYS

        print(warning.format_message(*CONFIG_KEYS))

    def on_refit_start(self, selection: Selection) -> None:
        from bench.results.summary import format_cell_name

        record = selection.record
        name = f"cell {record.cell} ({format_cell_name(record)})"
        if record.is_ensemble:
            name = f"the ensemble {record.cell} of {format_count(len(record.members), 'cell')}"
        print(f"Fitting {name} on {_format_training_rows(selection)}.", flush=True)

    def on_tuned(self, tuned_params: dict[str, object]) -> None:
        print("Tuned:", *(f"{key}={value}" for key, value in tuned_params.items()))


def _format_training_rows(selection: Selection) -> str:
    """Format the number of rows that the refit uses, which `learner.max_rows` can limit."""
    from bench.models.recorded_data import get_member_records

    data = selection.record.data
    members = get_member_records(selection.record, selection.candidates)
    limits = (member.spec.learner.max_rows or data.rows for member in members)
    counts = {min(max(limit, len(data.classes)), data.rows) for limit in limits}
    if counts == {data.rows}:
        return f"{data.rows:,} rows"
    extremes = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    return f"{extremes} of {data.rows:,} rows (learner.max_rows)"


def _print_usage(result: ExportResult) -> None:
    if result.contents.has_external_objects:
        print(
            "It holds a learner or decoder that is not built in. That is stored with skops, so "
            "predict.py needs the packages in requirements.txt, and not NumPy alone."
        )
    trust_flags = [word for name in result.contents.untrusted_types for word in ("--trust", name)]
    command = shlex.join(["bench", "predict", str(result.output_directory), "FILE", *trust_flags])
    print(f"Saved. Use it: {command}", flush=True)


def _log_to_mlflow(result: ExportResult, uri: str | None, registered_name: str | None) -> None:
    """Log the model and print its URI. A failure is a warning, unless it was to be registered."""
    from bench.tracking.store import format_store_uri, resolve_tracking_uri

    uri = resolve_tracking_uri(uri)
    try:
        logged = result.log_to_mlflow(uri, registered_name)
    except UserError as error:
        if registered_name:
            raise UserError(f"The model is saved, but not registered. {error}") from error
        print_warning(f"The model is not in MLflow. {error}")
        return
    hint = "" if logged.has_run else " Its cell has no run there: `bench sync` adds the runs."
    print(f"In MLflow ({format_store_uri(uri)}) it is {logged.uri}.{hint}")
