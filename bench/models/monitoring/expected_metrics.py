"""The scores that an exported model is expected to reach, and their comparison with new rows."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.stats import binomtest, fisher_exact

from bench.data.dataset import Dataset
from bench.models.monitoring.drift import ColumnProfile, build_profiles
from bench.results.metrics.base import LabeledPredictions, Metric
from bench.results.metrics.registry import METRICS, compute_scores
from bench.results.record import Record
from bench.runtime.stored_keys import translate_keys
from bench.spec.decision import DecisionSpec

_N_RESAMPLES = 400
_TAIL_PROBABILITY = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class ExpectedMetrics:
    """The cross-validated scores and the training distribution that an export stores.

    Attributes
    ----------
    metric : str
        The metric that selected the cell.
    metrics : dict of str to float
        Scores by name. That of `metric` is corrected for selection bias where that was possible.
    recall, class_counts : dicts
        By class name, the recall and the number of tested rows.
    decision : DecisionSpec
        The costs and the review limit under which the scores were computed.
    profiles : dict of str to ColumnProfile
        The training histogram of each feature.
    """

    metric: str
    metrics: dict[str, float]
    recall: dict[str, float]
    class_counts: dict[str, int]
    decision: DecisionSpec
    profiles: dict[str, ColumnProfile]

    @classmethod
    def from_record(
        cls, record: Record, data: Dataset, metric: str, corrected_scores: dict[str, float]
    ) -> Self:
        """Take the scores of `record`, overridden by `corrected_scores`, and profile `data`."""
        y_true = record.predictions.truth[record.predictions.is_tested]
        class_counts = dict(Counter(data.classes[k] for k in y_true.tolist()))
        metrics = record.metrics | corrected_scores
        profiles = build_profiles(data.input_schema, data.parsed_rows)
        return cls(metric, metrics, record.recall, class_counts, record.spec.decision, profiles)

    def to_dict(self) -> dict[str, Any]:
        """Convert to JSON values, with the fields of `decision` at the top level."""
        fields = asdict(self)
        decision = fields.pop("decision")
        return fields | decision

    @classmethod
    def from_model_json(cls, metadata: dict[str, Any]) -> Self:
        """Read from the result of `read_json`. Format 1 has only the scores and class counts."""
        if metadata["format"] == 1:
            metrics, dataset = metadata["about"]["cross_validated"], metadata["about"]["dataset"]
            class_counts = dict(zip(dataset["classes"], dataset["counts"], strict=True))
            return cls("balanced_accuracy", metrics, {}, class_counts, DecisionSpec(), {})
        fields = translate_keys("ExpectedMetrics", metadata["expected_metrics"])
        profiles = {
            name: ColumnProfile(**translate_keys("ColumnProfile", profile))
            for name, profile in fields["profiles"].items()
        }
        scores = fields["metric"], fields["metrics"], fields["recall"], fields["class_counts"]
        return cls(*scores, DecisionSpec.from_config(fields), profiles)


@dataclass(frozen=True)
class ObservedScore:
    """A score on new rows. `bench score --json` prints these fields.

    Attributes
    ----------
    rows : int
        The number of rows that were scored.
    score, low, high : float
        The score and its 95% confidence interval.
    expected : float or None
        The cross-validated score, if there is one.
    worse : bool
        Whether `score` is significantly worse than `expected`, given the sampling error of both.
    """

    rows: int
    score: float
    low: float
    high: float
    expected: float | None
    worse: bool


@dataclass(frozen=True)
class ObservedMetrics:
    """The scores on new rows.

    Attributes
    ----------
    metrics : dict of str to float
    metric : str
        `ExpectedMetrics.metric`, or "balanced_accuracy" if that cannot be computed here, as for a
        custom metric.
    overall : ObservedScore
        The comparison on `metric`.
    recall : dict of str to ObservedScore
        The comparison for each class that occurs in the new rows.
    """

    metrics: dict[str, float]
    metric: str
    overall: ObservedScore
    recall: dict[str, ObservedScore]


def compare_with_expected(
    predictions: LabeledPredictions, expected: ExpectedMetrics
) -> ObservedMetrics:
    """Score `predictions`, and test whether the main metric or any recall has become worse."""
    scores = compute_scores(predictions)
    metric = METRICS[expected.metric if expected.metric in scores else "balanced_accuracy"]
    correct_counts = predictions.totals.n_correct.tolist()
    row_counts = predictions.totals.n_true.tolist()
    recall = {
        name: _compare_recall(
            n_correct, n_rows, expected.recall.get(name), expected.class_counts.get(name, 0)
        )
        for name, n_correct, n_rows in zip(
            predictions.classes, correct_counts, row_counts, strict=True
        )
        if n_rows
    }
    overall = _compare_metric(predictions, metric, expected)
    return ObservedMetrics(scores, metric.name, overall, recall)


def _compare_metric(
    predictions: LabeledPredictions, metric: Metric, expected: ExpectedMetrics
) -> ObservedScore:
    """Compare by a bootstrap interval, widened for the sampling error of the expected score."""
    if metric.input_kind == "totals":  # avoid copying the probabilities for each resample
        predictions = replace(predictions, probabilities=None)
    rng, n_rows = np.random.default_rng(0), len(predictions.y_true)
    score = metric.score(predictions)
    resamples = (predictions.take(rng.integers(n_rows, size=n_rows)) for _ in range(_N_RESAMPLES))
    quantiles = [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY]
    low, high = np.quantile(list(map(metric.score, resamples)), quantiles).tolist()
    margin = high - score if metric.sign > 0 else score - low
    margin *= (1 + n_rows / sum(expected.class_counts.values())) ** 0.5
    expected_score = expected.metrics.get(metric.name)
    is_worse = expected_score is not None and metric.sign * (expected_score - score) > margin
    return ObservedScore(n_rows, score, low, high, expected_score, is_worse)


def _compare_recall(
    n_correct: int, n_rows: int, expected_recall: float | None, n_tested: int
) -> ObservedScore:
    """Compare by a one-sided Fisher's exact test. The interval is Clopper-Pearson's."""
    low, high = map(float, binomtest(n_correct, n_rows).proportion_ci(1 - 2 * _TAIL_PROBABILITY))
    n_tested_correct = round((expected_recall or 0) * n_tested)
    counts = [n_correct, n_rows - n_correct], [n_tested_correct, n_tested - n_tested_correct]
    is_worse = bool(fisher_exact(counts, "less").pvalue < _TAIL_PROBABILITY)
    return ObservedScore(n_rows, n_correct / n_rows, low, high, expected_recall, is_worse)
