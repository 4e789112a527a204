"""The definition of a metric, and the two kinds of input that its function can take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from bench.runtime.operation import Array
from bench.spec.decision import DecisionSpec


class ConfusionTotals(NamedTuple):
    """The diagonal, row sums and column sums of a confusion matrix.

    Each has the shape (..., n_classes). Leading axes hold a stack, such as bootstrap draws.
    """

    n_correct: Array
    n_true: Array
    n_predicted: Array

    @property
    def recalls(self) -> Array:
        """The recall of each class, or NaN for a class with no rows."""
        return self.n_correct / np.where(self.n_true > 1e-12, self.n_true, np.nan)


@dataclass(frozen=True, eq=False)
class LabeledPredictions:
    """The predictions of a model for some rows, with their true classes.

    Attributes
    ----------
    classes : sequence of str
        The class names.
    y_true, predicted : ndarray of shape (n_rows,)
        Indices into `classes`. A row that is sent to review still has a predicted class.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        Calibrated probabilities.
    review : ndarray of shape (n_rows,) or None
        Whether the row is sent to manual review.
    decision : DecisionSpec
        The cost matrix and the review limit.
    log_scores : ndarray of shape (n_rows, n_classes) or None
        Log-probabilities before calibration.
    """

    classes: Sequence[str]
    y_true: Array
    predicted: Array
    probabilities: Array | None = None
    review: Array | None = None
    decision: DecisionSpec = DecisionSpec()  # noqa: RUF009
    log_scores: Array | None = None

    @cached_property
    def totals(self) -> ConfusionTotals:
        labels = self.y_true[self.y_true == self.predicted], self.y_true, self.predicted
        return ConfusionTotals(*(np.bincount(y, minlength=len(self.classes)) for y in labels))

    def take(self, rows: Array) -> Self:
        """Select rows by an index array or a mask."""
        return replace(
            self,
            y_true=self.y_true[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            review=None if self.review is None else self.review[rows],
            log_scores=None if self.log_scores is None else self.log_scores[rows],
        )


@dataclass(frozen=True)
class Metric:
    """A named function that scores predictions.

    Attributes
    ----------
    input_kind : {"totals", "labels", "probabilities", "decision"}
        With "totals", `function` takes `ConfusionTotals`, which may be stacked. Otherwise it takes
        `LabeledPredictions`, which need only labels, or `probabilities`, or a `decision` with
        costs or review.
    sign : {1, -1}
        1 if greater is better, -1 if smaller is better.
    is_per_row : bool
        Whether `function` returns an array of shape (n_rows,), whose mean is the score.
    bounds : tuple of float
        The lowest and highest possible score. Not used for a user-defined metric.
    class_weighting : {"by_class", "by_row", "chance_corrected"} or None
        Whether the metric weights every class equally, every row equally, or rows equally with a
        correction for chance agreement. None if it is none of these, or unknown. It selects a
        race's imbalance treatments and an ensemble's class weights.
    """

    name: str
    input_kind: Literal["totals", "labels", "probabilities", "decision"]
    sign: int
    function: Callable[[Any], Any]  # the types depend on `input_kind` and `is_per_row`
    is_per_row: bool = False
    bounds: tuple[float, float] = (0, 1)
    class_weighting: Literal["by_class", "by_row", "chance_corrected"] | None = None

    def applies_to(self, predictions: LabeledPredictions) -> bool:
        """Test whether `predictions` have the input that this metric needs."""
        if self.input_kind == "decision":
            return predictions.decision != DecisionSpec()
        return self.input_kind != "probabilities" or predictions.probabilities is not None

    def score(self, predictions: LabeledPredictions) -> float:
        value = self.function(predictions.totals if self.input_kind == "totals" else predictions)
        return float(value.mean(dtype=float) if self.is_per_row else value)
