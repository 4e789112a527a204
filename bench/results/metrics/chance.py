"""Compute the score of a classifier that ignores the features."""

import warnings

import numpy as np

from bench.results.metrics.base import ConfusionTotals, LabeledPredictions, Metric
from bench.results.metrics.scoring import score_or_nan
from bench.results.record import Record


def compute_chance_score(record: Record, metric: Metric) -> float:
    """Compute the better score of a constant and a random classifier on the rows of `record`.

    The constant classifier predicts the largest class, or for the metric `cost` the class with the
    lowest expected cost. Its probabilities are the class frequencies. The random classifier draws
    from those frequencies, and is considered only for metrics of confusion totals.
    """
    classes, decision = record.data.classes, record.spec.decision
    y_true = record.predictions.truth[record.predictions.is_tested]
    class_sizes = np.bincount(y_true, minlength=len(classes))
    priors, constant_class = class_sizes / len(y_true), class_sizes.argmax()
    if metric.name == "cost" and decision.costs:
        constant_class = (priors @ decision.costs.to_arrays(classes)[0]).argmin()
    probabilities = np.broadcast_to(priors, (len(y_true), len(classes)))
    constant_predictions = LabeledPredictions(
        classes, y_true, np.full_like(y_true, constant_class), probabilities, decision=decision
    )
    with warnings.catch_warnings(action="ignore"):
        scores = [score_or_nan(metric, constant_predictions)]
    if metric.input_kind == "totals":
        random_totals = ConfusionTotals(class_sizes * priors, class_sizes, class_sizes)
        scores.append(metric.function(random_totals))
    return float(max(scores, key=lambda score: metric.sign * score))
