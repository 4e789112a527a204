"""`bench score`: compare a model's scores on new rows with the expected ones, and show drift."""

import argparse
import json

from bench.api.score import score_file
from bench.cli import print_warning
from bench.cli.dataset_flags import format_flags, translate_keys_to_flags
from bench.cli.model_flags import add_model_arguments, get_model_input
from bench.models.monitoring.drift import ColumnDrift
from bench.models.monitoring.expected_metrics import ExpectedMetrics, ObservedMetrics, ObservedScore
from bench.utils.formatting import format_count

_MAX_DRIFTED_COLUMNS = 20  # --json has no limit


@translate_keys_to_flags()
def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    result = score_file(get_model_input(options), options.labels)
    monitoring = result.monitoring
    for note in monitoring.notes:
        print_warning(format_flags(note))
    if options.json:
        print(json.dumps(result.to_dict(), indent=2))
        return 0
    if monitoring.observed:
        print(*_format_scores(monitoring.observed, result.expected), sep="\n")
    else:
        row_count = format_count(monitoring.n_rows, "row")
        print(f"{row_count}, with no labels in a column {result.training_target!r} to score.")
    print("", *_format_drift(monitoring.drift), sep="\n")
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench score",
        description="Score new labelled rows against what was promised at export, and name the "
        "columns that have drifted. Without labels, only the drift is reported.",
    )
    add = parser.add_argument
    # `dest` is not "target", which `get_read_options` would take for a dataset key.
    add("--target", dest="labels", metavar="COLUMN", help="the labels (default: as in training)")
    add("--json", action="store_true", help="print JSON")
    add_model_arguments(parser)
    return parser


def _format_scores(observed: ObservedMetrics, expected: ExpectedMetrics) -> list[str]:
    overall = observed.overall
    estimate = f"{overall.score:.3f} ({overall.low:.3f} to {overall.high:.3f})"
    headline = f"{observed.metric} is {estimate} on {format_count(overall.rows, 'row')}"
    if overall.expected is not None:
        verdict = "worse than" if overall.worse else "not clearly worse than"
        headline += f": {verdict} the {overall.expected:.3f} promised"
    metric_rows = [
        [name, _format_score(value), _format_score(expected.metrics.get(name))]
        for name, value in observed.metrics.items()
    ]
    class_rows = [[label, *_format_recall(recall)] for label, recall in observed.recall.items()]
    return [
        f"{headline}.",
        "",
        *_align_columns([["metric", "now", "promised"], *metric_rows]),
        "",
        *_align_columns([["class", "rows", "recall", "95% interval", "promised", ""], *class_rows]),
    ]


def _format_recall(recall: ObservedScore) -> list[str]:
    return [
        f"{recall.rows:,}",
        _format_score(recall.score),
        f"{recall.low:.3f} to {recall.high:.3f}",
        _format_score(recall.expected),
        "worse" if recall.worse else "",
    ]


def _format_drift(drift_by_column: dict[str, ColumnDrift]) -> list[str]:
    """Format the drifted columns. `drift_by_column` is sorted by decreasing distance."""
    if not drift_by_column:
        return ["This model keeps nothing to measure drift by. Export it again."]
    rows = [
        [name, f"{drift.distance:.2f}", drift.change]
        for name, drift in drift_by_column.items()
        if drift.drifted
    ]
    if not rows:
        name, drift = next(iter(drift_by_column.items()))
        return [f"No column has drifted. The largest distance is {drift.distance:.2f}, in {name}."]
    return [
        f"Drifted: {len(rows):,} of {format_count(len(drift_by_column), 'column')}.",
        *_align_columns([["column", "distance", "what grew most"], *rows[:_MAX_DRIFTED_COLUMNS]]),
    ]


def _format_score(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _align_columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
