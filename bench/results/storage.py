"""Serialize, parse and validate records: a JSON file and, from format 2, two NPZ files."""

import json
import math
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from bench.results.predictions import Predictions, StoredArrays
from bench.results.record import (
    COST_METRICS,
    RECORD_FORMAT,
    Calibration,
    DataInfo,
    FoldScore,
    Provenance,
    PruneReason,
    Record,
    RecordKind,
    Status,
)
from bench.spec import CellSpec
from bench.utils.errors import UserError

_KEY_PATTERN = re.compile(r"[\w-]+")  # a key becomes a file name, and must not be a path
_ARRAY_FILE_PATTERN = re.compile(r"\w+-\w+\.npz")
_FORMAT1_ARRAYS = ("truth", "groups", "fold", "predicted")
_REQUIRED_METRICS = ("accuracy", "balanced_accuracy", "f1_macro", "worst_recall", *COST_METRICS)
_METRIC_RANGES = {
    **dict.fromkeys(("accuracy", "balanced_accuracy", "f1_macro", "gmean"), (0, 1)),
    **dict.fromkeys(("worst_recall", "auc", "calibration_error", "review_share"), (0, 1)),
    **dict.fromkeys(("kappa", "mcc"), (-1, 1)),
    **dict.fromkeys(("log_loss", "brier", "cost", "tune_cpu_s", *COST_METRICS), (0, math.inf)),
}
# Format 2 has no `prune_reason`. These are the messages that it stored instead.
_PRUNE_REASON_BY_OLD_MESSAGE = {
    "Behind the best cell of its learner, or far behind the best.": "behind",
    "It would not have finished within the budget.": "too_slow",
    "Over a limit on latency, training time or size.": "over_limit",
}


class DamagedRecordError(UserError):
    """A record file is truncated, is not a record, or has impossible values."""


def serialize_record(record: Record) -> dict[str, bytes]:
    """Serialize `record` in its own format.

    Returns
    -------
    dict of str to bytes
        The content by file name. The JSON file is last, so that it is written after its arrays.
    """
    if record.format == 1:
        files, names = {}, _FORMAT1_ARRAYS if record.predictions else ()
        predictions: dict[str, object] = {name: record.predictions[name] for name in names}
    else:
        files = record.predictions.to_files()
        predictions = {name: len(content) for name, content in files.items()}
    stored: dict[str, object] = {
        "format": record.format,
        "cell": record.cell,
        "slot": record.slot,
        "config": record.config,
        "dataset": record.dataset,
        "provenance": record.provenance,
        "status": record.status,
        "message": record.message,
        "engine": record.engine,
        "metrics": record.metrics,
        "recall": record.recall,
        "folds": [vars(fold) for fold in record.folds],
        "predictions": predictions,
        "code": record.code,
        "notes": record.notes,
    }
    if record.format >= 2:
        stored["calibration"] = record.calibration and record.calibration.to_dict()
        stored["members"] = record.members
    if record.format >= 3 and record.is_ensemble:
        stored["kind"] = record.kind
    if record.format >= 3 and record.prune_reason:
        stored["prune_reason"] = record.prune_reason
    return files | {f"{record.cell}.json": json.dumps(stored, separators=(",", ":")).encode()}


def get_array_paths(record: Record) -> list[Path]:
    """Get the array files of a record that was read from disk. Any other record has none."""
    arrays = record.predictions.arrays
    return arrays.paths if isinstance(arrays, StoredArrays) else []


def parse_record(text: str | bytes, array_directory: Path, source: str | Path) -> Record:
    """Parse and validate the JSON of a record in any format up to `RECORD_FORMAT`.

    Parameters
    ----------
    text : str or bytes
    array_directory : Path
        Holds the array files that the record names. Only their sizes are checked here.
    source : str or Path
        Identifies the record in error messages.

    Raises
    ------
    DamagedRecordError
        If `text` is not a valid record.
    UserError
        If it has a newer format.
    """
    try:
        stored = json.loads(text)
        if stored["format"] <= RECORD_FORMAT:
            record = _build_record(stored, array_directory)
            _validate_record(record)
            return record
    except KeyError as error:
        raise DamagedRecordError(f"Invalid record {source}: {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedRecordError(f"Invalid record {source}: {error}.") from error
    raise UserError(
        f"{source} has record format {stored['format']}, and this version of bench reads up to "
        f"{RECORD_FORMAT}. Upgrade multiclass-bench."
    )


def _build_record(stored: Mapping[str, Any], array_directory: Path) -> Record:
    fields = dict(stored)
    _require(_KEY_PATTERN.fullmatch(fields["slot"]), "slot is not a valid key")
    fields["spec"] = CellSpec.from_config(fields.pop("config"), fields.pop("slot"))
    fields["data"] = DataInfo.from_dict(fields.pop("dataset"))
    fields["made"] = Provenance.from_dict(fields.pop("provenance"))
    fields["folds"] = [FoldScore.from_dict(fold) for fold in stored["folds"]]
    fields["predictions"] = _load_predictions(stored, array_directory)
    if stored.get("calibration") is not None:
        fields["calibration"] = Calibration.from_dict(stored["calibration"])
    # Format 2 marks an ensemble only by its placeholder strategy.
    if stored["config"]["strategy"].get("code") == "ensemble":
        fields.setdefault("kind", "ensemble")
    if stored["status"] == "pruned":
        fields.setdefault("prune_reason", _PRUNE_REASON_BY_OLD_MESSAGE.get(stored["message"]))
    return Record(**fields)


def _load_predictions(stored: Mapping[str, Any], directory: Path) -> Predictions:
    if stored["format"] == 1:
        return Predictions.from_arrays(**stored["predictions"])
    paths = []
    for name, size in stored["predictions"].items():
        path = directory / name
        is_valid = _ARRAY_FILE_PATTERN.fullmatch(name) and path.is_file()
        if not (is_valid and path.stat().st_size == size):
            raise ValueError(f"predictions[{name!r}] is not an array file of {size} bytes")
        paths.append(path)
    return Predictions(StoredArrays(paths)) if paths else Predictions()


def _validate_record(record: Record) -> None:
    """Raise `ValueError` or `TypeError` for a value that no run can produce."""
    data = record.data
    _require(_KEY_PATTERN.fullmatch(record.cell), "cell is not a valid key")
    _require(record.status in get_args(Status), f"status={record.status!r} is unknown")
    _require(record.kind in get_args(RecordKind), f"kind={record.kind!r} is unknown")
    is_known_reason = record.prune_reason in (None, *get_args(PruneReason))
    _require(is_known_reason, f"prune_reason={record.prune_reason!r} is unknown")
    datetime.fromisoformat(record.finished)
    _require(isinstance(data.schema, dict | None), "dataset.schema is not an object")
    _require(
        len(data.classes) == len(data.counts) and sum(data.counts) == data.rows,
        "dataset.counts does not match dataset.classes and dataset.rows",
    )
    texts = record.message, data.name, *data.classes, *record.notes
    _require(
        all(isinstance(text, str) for text in texts),
        "message, notes, dataset.name and dataset.classes must be strings",
    )
    for metrics in (record.metrics, *(fold.metrics for fold in record.folds)):
        _validate_metrics(metrics)
    if record.status != "ok":
        _require(not record.metrics, f"metrics must be empty with status={record.status!r}")
        return
    _require(record.folds, "folds is empty")
    missing = [name for name in _REQUIRED_METRICS if name not in record.metrics]
    _require(not missing, f"metrics lacks {missing}")
    is_recall_valid = record.recall and all(0 <= recall <= 1 for recall in record.recall.values())
    _require(is_recall_valid, "recall is empty or outside [0, 1]")
    if record.format == 1:
        _validate_inline_predictions(record.predictions, data)
    else:
        _require(len(get_array_paths(record)) == 2, "predictions must name two array files")


def _validate_metrics(metrics: Mapping[str, float]) -> None:
    for name, value in metrics.items():
        low, high = _METRIC_RANGES.get(name, (-math.inf, math.inf))
        if low - 1e-6 <= value <= high + 1e-6:
            continue
        if name in _METRIC_RANGES or not math.isnan(value):  # a custom metric may be undefined
            raise ValueError(f"metrics[{name!r}]={value} is outside [{low}, {high}]")


def _validate_inline_predictions(predictions: Predictions, data: DataInfo) -> None:
    """Check the shapes and class indices of the arrays that format 1 stores in the JSON file."""
    _require(
        predictions.truth.shape == (data.rows,) == predictions.predicted.shape[1:]
        and predictions.fold.shape == predictions.predicted.shape
        and (predictions.groups is None or predictions.groups.shape == (data.rows,)),
        f"the shapes of predictions do not match dataset.rows={data.rows}",
    )
    n_classes = len(data.classes)
    for name, min_index in (("truth", 0), ("predicted", -1)):
        indices = predictions.arrays[name]
        _require(
            indices.dtype.kind == "i" and min_index <= indices.min() and indices.max() < n_classes,
            f"predictions[{name!r}] must be integers in [{min_index}, {n_classes})",
        )


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)
