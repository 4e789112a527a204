"""Score an exported model on new rows, and measure the drift of their columns."""

from dataclasses import asdict, dataclass

from bench.api.predict import ModelInput
from bench.models.export.loader import translate_load_errors
from bench.models.monitoring.expected_metrics import ExpectedMetrics
from bench.models.monitoring.monitor import MonitoringResult, monitor_model


@dataclass(frozen=True)
class ScoreResult:
    """What was measured on the new rows, and what was expected at export.

    `training_target` is the name of the column that held the training labels.
    """

    monitoring: MonitoringResult
    expected: ExpectedMetrics
    training_target: str | None

    def to_dict(self) -> dict[str, object]:
        """Convert to the JSON object of `bench score --json`."""
        observed = self.monitoring.observed
        metrics, recall = (observed.metrics, observed.recall) if observed else ({}, {})
        return {
            "rows": self.monitoring.n_rows,
            "metrics": metrics,
            "expected": {name: self.expected.metrics.get(name) for name in metrics},
            "verdict": observed and {"metric": observed.metric} | asdict(observed.overall),
            "recall": {label: asdict(score) for label, score in recall.items()},
            "drift": {column: asdict(drift) for column, drift in self.monitoring.drift.items()},
        }


def score_file(model_input: ModelInput, target: str | None = None) -> ScoreResult:
    """Predict the file, and compare the result with the scores and profiles stored at export.

    `target` is the column of the labels, by default the one of the training data. Without
    labels, only drift is measured.
    """
    loaded, reader = model_input.open()
    with translate_load_errors(model_input.model_directory):
        expected = ExpectedMetrics.from_model_json(loaded.metadata)
    monitoring = monitor_model(loaded.model, expected, reader, target)
    return ScoreResult(monitoring, expected, loaded.model.input_schema.target)
