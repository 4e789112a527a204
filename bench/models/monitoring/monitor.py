"""Applying a model to new rows, to measure their drift and, if they have labels, its scores."""

from dataclasses import dataclass, field

import numpy as np

from bench.data.table import Table
from bench.models.export.batch_reader import BatchReader, format_suggestions
from bench.models.export.jit_scorers import iter_with_jit
from bench.models.monitoring.drift import ColumnDrift, DriftMonitor
from bench.models.monitoring.expected_metrics import (
    ExpectedMetrics,
    ObservedMetrics,
    compare_with_expected,
)
from bench.results.metrics.base import LabeledPredictions
from bench.runtime.model import RowDecisions, RuntimeModel
from bench.runtime.operation import Array
from bench.runtime.parsing import CategoryParser
from bench.runtime.parsing.levels import normalize_level, to_text
from bench.spec.decision import DecisionSpec
from bench.utils.formatting import format_count, format_list


@dataclass(frozen=True)
class MonitoringResult:
    """The outcome of `monitor_model`. `observed` is None if no row has a label."""

    n_rows: int
    observed: ObservedMetrics | None
    drift: dict[str, ColumnDrift]
    notes: list[str]


def monitor_model(
    model: RuntimeModel, expected: ExpectedMetrics, batches: BatchReader, target: str | None = None
) -> MonitoringResult:
    """Compare the new rows of a file with a model's training data and expected scores.

    Parameters
    ----------
    model : RuntimeModel
    expected : ExpectedMetrics
    batches : BatchReader
        The new rows.
    target : str, optional
        The column of the labels. The default is the target column of the training data.
    """
    drift_monitor = DriftMonitor(model.input_schema, expected.profiles)
    label_encoder = _LabelEncoder(model)
    y_true_batches, decisions = [], []
    for batch_model, (table, parsed) in iter_with_jit(model, batches):
        drift_monitor.add_batch(parsed)
        if name := _find_target_column(table, model, target):
            y_true_batches.append(label_encoder.encode_labels(table.columns[name].to_pylist()))
            decisions.append(batch_model.decide(parsed, model.has_probabilities))
    notes, observed = batches.format_notes(), None
    if y_true_batches and (is_labeled := ((y_true := np.concatenate(y_true_batches)) >= 0)).any():
        predictions = _build_predictions(label_encoder, y_true, decisions, expected)
        observed = compare_with_expected(predictions.take(is_labeled), expected)
        if n_unlabeled := int((~is_labeled).sum()):
            notes.append(f"Not scored: {format_count(n_unlabeled, 'row')} with no label.")
    if unseen := label_encoder.unseen_classes:
        parser = CategoryParser(tuple(map(str, model.labels)))
        suggestions = {name: match for name in unseen if (match := parser.suggest_level(name))}
        note = f"Classes that the model lacks count as errors: {format_list(unseen)}."
        notes.append(note + format_suggestions(suggestions))
    return MonitoringResult(batches.n_rows, observed, drift_monitor.compute_drift(), notes)


@dataclass
class _LabelEncoder:
    """Indexes the model's classes, followed by unseen classes in order of appearance."""

    model: RuntimeModel
    unseen_classes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        return [*map(str, self.model.labels), *self.unseen_classes]

    def encode_labels(self, labels: list[object]) -> Array:
        """Return the class index of each label, or -1 if it is missing."""
        parser, indices = CategoryParser(tuple(map(str, self.model.labels))), {}
        for label in dict.fromkeys(labels):
            index = parser.parse_value(label)
            if index == len(parser.levels):
                if (name := normalize_level(to_text(label))) not in self.unseen_classes:
                    self.unseen_classes.append(name)
                index += self.unseen_classes.index(name)
            indices[label] = -1 if np.isnan(index) else int(index)
        return np.array([indices[label] for label in labels])


def _find_target_column(table: Table, model: RuntimeModel, target: str | None) -> str | None:
    if target:
        return table.resolve_name(target, "--target")
    training_target = model.input_schema.target
    return training_target if training_target in table.columns else table.target


def _build_predictions(
    label_encoder: _LabelEncoder,
    y_true: Array,
    decisions: list[RowDecisions],
    expected: ExpectedMetrics,
) -> LabeledPredictions:
    predicted, review, probabilities = zip(*decisions, strict=True)
    n_unseen, padded_probabilities = len(label_encoder.unseen_classes), None
    if probabilities[0] is not None:
        padded_probabilities = np.pad(np.concatenate(probabilities), [(0, 0), (0, n_unseen)])
    outputs = np.concatenate(predicted), padded_probabilities, np.concatenate(review)
    # The costs have no entry for an unseen class.
    decision = DecisionSpec() if n_unseen and expected.decision.costs else expected.decision
    return LabeledPredictions(label_encoder.classes, y_true, *outputs, decision=decision)
