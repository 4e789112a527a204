"""Predicting a cell's duration from reference times and from the cells that have run."""

import math
from statistics import median

from bench.runner.fold_cache import FoldedData
from bench.spec import CellSpec
from bench.utils.learners import get_option_info

REFERENCE_ROWS = 2_400
_REFERENCE_WIDTH = 40
_REFERENCE_CLASSES = 8
_ENCODED_WIDTHS = {"text": 60, "date": 5, "nominal": 5}  # approximate outputs per column


class DurationModel:
    """A power law in the number of training rows, scaled by a factor for the strategy.

    It extrapolates from the most similar observed cell of the same learner. For a learner that has
    not run, it uses the reference time, multiplied by the median slowdown of the other learners.
    """

    def __init__(self, data: FoldedData) -> None:
        self.n_train_rows = max(len(fold.train) for fold in data.folds)
        self._n_folds = len(data.folds)
        self._n_classes = len(data.dataset.classes)
        width = min(
            sum(_ENCODED_WIDTHS.get(feature.kind, 1) for feature in data.dataset.features), 2000
        )
        self._size_factor = (width / _REFERENCE_WIDTH) ** 0.7 * (
            self._n_classes / _REFERENCE_CLASSES
        ) ** 0.7
        self._prior_s: dict[str, float] = {}  # by learner: a native fit on REFERENCE_ROWS
        self._observed_s: dict[CellSpec, float] = {}  # per trial, scaled to a native fit

    def set_prior(self, cell: CellSpec, reference_fit_s: float) -> None:
        """Set the reference time of the learner of `cell`, unless it has one."""
        prior_s = reference_fit_s * self._size_factor / self._estimate_strategy_factor(cell)
        self._prior_s.setdefault(cell.learner.name, prior_s)

    def observe(self, cell: CellSpec, trial_s: float) -> None:
        """Record that one trial of `cell` took `trial_s` seconds."""
        self._observed_s[cell] = max(trial_s, 1e-4) / self._estimate_strategy_factor(cell)

    def predict_duration(self, cell: CellSpec) -> float:
        """Predict the total seconds of all folds of `cell`."""
        learner = cell.learner.name
        if observed_cells := self._get_observed_cells(learner):
            # Extrapolate to more rows only from the largest observed size.
            max_rows = max(map(self.count_train_rows, observed_cells))
            if self.count_train_rows(cell) > max_rows:
                observed_cells = [
                    other for other in observed_cells if self.count_train_rows(other) == max_rows
                ]
            nearest = max(
                reversed(observed_cells), key=lambda other: _compute_similarity(cell, other)
            )
            seconds, n_rows = self._observed_s[nearest], self.count_train_rows(nearest)
        else:
            first_cells = {
                other.learner.name: other for other in reversed(self._observed_s)
            }.values()
            slowness = median(
                [
                    1.0,
                    *(
                        self._observed_s[first] / self._predict_from_prior(first)
                        for first in first_cells
                    ),
                ]
            )
            seconds, n_rows = slowness * self._prior_s[learner], REFERENCE_ROWS
        exponent = self.estimate_exponent(learner) or get_option_info(learner).row_exponent
        return (
            self._n_folds
            * seconds
            * (self.count_train_rows(cell) / n_rows) ** exponent
            * self._estimate_strategy_factor(cell)
        )

    def estimate_exponent(self, learner: str) -> float | None:
        """Estimate the exponent from the two largest observed sizes, or return None without two."""
        seconds_by_rows = {
            self.count_train_rows(cell): self._observed_s[cell]
            for cell in reversed(self._get_observed_cells(learner))
        }
        if len(seconds_by_rows) < 2:
            return None
        smaller, larger = sorted(seconds_by_rows)[-2:]
        observed_exponent = math.log(seconds_by_rows[larger] / seconds_by_rows[smaller]) / math.log(
            larger / smaller
        )
        # Prediction time does not depend on the training size, so small sizes underestimate it.
        return min(max(observed_exponent, get_option_info(learner).row_exponent), 2.0)

    def count_train_rows(self, cell: CellSpec) -> int:
        """Return the number of training rows of `cell` in its largest fold."""
        return min(cell.learner.max_rows or self.n_train_rows, self.n_train_rows)

    def _get_observed_cells(self, learner: str) -> list[CellSpec]:
        return [cell for cell in self._observed_s if cell.learner.name == learner]

    def _predict_from_prior(self, cell: CellSpec) -> float:
        exponent = get_option_info(cell.learner.name).row_exponent
        return (
            self._prior_s[cell.learner.name]
            * (self.count_train_rows(cell) / REFERENCE_ROWS) ** exponent
        )

    def _estimate_strategy_factor(self, cell: CellSpec) -> float:
        """Estimate the cost of the cell's strategy relative to one native multiclass fit."""
        n_classes = self._n_classes
        n_passes = {"native": 1, "ovr": n_classes, "ovo": n_classes - 1}
        return math.sqrt(
            n_passes.get(
                cell.strategy.name, min(2 ** min(n_classes - 1, 10), 20 * math.log2(n_classes))
            )
        )


def _compute_similarity(cell: CellSpec, other: CellSpec) -> int:
    params, other_params = cell.learner.estimator, other.learner.estimator
    return (
        8 * (cell.strategy == other.strategy)
        + 4 * (cell.learner.max_rows == other.learner.max_rows)
        + 2 * (cell.imbalance == other.imbalance)
        + 2 * (cell.learner.encoding == other.learner.encoding)
        + sum(other_params.get(key) == value for key, value in params.items())
    )
