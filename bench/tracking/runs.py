"""Convert a record to an MLflow run."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from bench.results.record import Record
from bench.results.summary import format_cell_name, get_cell_parameters
from bench.tracking.confusion import render_confusion_page
from bench.tracking.store import Artifacts, NewRun
from bench.utils.formatting import format_setting

ARRAYS_DIRECTORY = "arrays"  # within a run's artifacts
_RUN_STATUSES = {"ok": "FINISHED", "failed": "FAILED"}  # any other record status is KILLED
_INVALID_KEY_PATTERN = re.compile(r"[^\w.\- ]|^\.|^$")
_MAX_NAME_LENGTH = 200
_MAX_VALUE_LENGTH = 5000


def build_run(record: Record, record_files: Sequence[Path], varied_keys: Sequence[str]) -> NewRun:
    """Build the run of `record`.

    Parameters
    ----------
    record : Record
    record_files : sequence of Path
        The record's JSON file, followed by its array files.
    varied_keys : sequence of str
        The config keys whose values appear in the run's name.
    """
    provenance = record.made
    note = "" if record.status == "ok" else _indent_as_code(f"{record.status}: {record.message}")
    tags = {
        "cell": record.cell,
        "status": record.status,
        "finished": record.finished,
        "message": record.message,
        "notes": "\n".join(record.notes),
        "engine_used": record.engine,
        "fingerprint": record.data.fingerprint,
        "members": ", ".join(f"{cell}: {weight:.3g}" for cell, weight in record.members.items()),
        "mlflow.source.name": provenance.command,
        "mlflow.note.content": note,
    } | {f"version.{package}": version for package, version in provenance.versions.items()}
    tuned_record = _substitute_tuned_values(record)
    run_name, params = format_run_name(tuned_record, varied_keys), get_cell_parameters(tuned_record)
    return NewRun(
        name=run_name,
        tags={key: value[:_MAX_VALUE_LENGTH] for key, value in tags.items() if value},
        artifacts=_collect_artifacts(record, record_files, run_name),
        end_ms=int(1000 * datetime.fromisoformat(record.finished).timestamp()),
        duration_ms=int(1000 * sum(fold.metrics.get("fit_wall_s", 0) for fold in record.folds)),
        status=_RUN_STATUSES.get(record.status, "KILLED"),
        params={
            key: str(params[name])[:_MAX_VALUE_LENGTH]
            for key, name in sanitize_keys(params).items()
        },
        metrics=[metric for metric in _collect_metrics(record) if math.isfinite(metric[1])],
    )


def format_run_name(record: Record, varied_keys: Sequence[str]) -> str:
    """Format the cell's name, prefixed with its status unless that is "ok"."""
    prefix = "" if record.status == "ok" else f"{record.status}: "
    return (prefix + format_cell_name(record, varied_keys))[:_MAX_NAME_LENGTH]


def sanitize_keys(names: Iterable[str]) -> dict[str, str]:
    """Derive a distinct key that MLflow accepts from each name, and return the names by key."""
    names_by_key: dict[str, str] = {}
    for name in names:
        key = _INVALID_KEY_PATTERN.sub("_", name)[:_MAX_NAME_LENGTH]
        while key in names_by_key:
            key += "_"
        names_by_key[key] = name
    return names_by_key


def _substitute_tuned_values(record: Record) -> Record:
    """Replace each tuned parameter by the values that the folds selected, most frequent first."""
    if not record.spec.tune.search:
        return record
    estimator = dict(record.spec.learner.estimator)
    for name in record.spec.learner.grid:
        counts = Counter(
            format_setting(fold.tuned[name]) for fold in record.folds if name in fold.tuned
        )
        estimator[name] = " or ".join(value for value, _ in counts.most_common()) or "tuned"
    learner = record.config["learner"] | {"estimator": estimator}
    return record.with_config(record.config | {"learner": learner})


def _indent_as_code(text: str) -> str:
    """Make `text` a Markdown code block, which a run's description shows verbatim."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _collect_artifacts(record: Record, record_files: Sequence[Path], run_name: str) -> Artifacts:
    json_path, *array_paths = record_files
    artifacts: dict[str, Path | bytes] = {json_path.name: json_path.read_bytes()}
    if record.status == "ok":
        artifacts["confusion_matrix.html"] = render_confusion_page(record, run_name)
    return artifacts | {f"{ARRAYS_DIRECTORY}/{path.name}": path for path in array_paths}


def _collect_metrics(record: Record) -> list[tuple[str, float, int]]:
    """List (key, value, step): the pooled metrics and recalls at step 0, and a step per fold."""
    class_names = sanitize_keys(record.recall)
    recall = {f"recall/{key}": record.recall[name] for key, name in class_names.items()}
    return [(key, value, 0) for key, value in (record.metrics | recall).items()] + [
        (f"fold/{key}", value, step)
        for step, fold in enumerate(record.folds)
        for key, value in fold.metrics.items()
    ]
