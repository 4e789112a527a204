"""Ranking the finished cells of a race, and testing whether a running cell can still win."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bench.models.decision import FoldAssignment, build_fold_assignment, compute_row_losses
from bench.results.metrics.registry import Metric
from bench.results.record import Record
from bench.runtime.operation import Array

_MIN_IMPROVEMENT = 0.004  # the relative decrease in loss that makes a cell the leader
_LOSS_OFFSET = 0.02  # added to the denominator of loss ratios, for losses near 0
_TIME_WEIGHT_SCALE = 0.08  # a learner with this relative excess loss gets a weight of 1/e
_MAX_RELATIVE_EXCESS = 0.6
_MARGIN = 1.0  # in standard errors


@dataclass(frozen=True, eq=False)
class LeaderboardEntry:
    """A finished cell, with the loss of each row of the dataset (NaN if it was not tested)."""

    record: Record
    row_losses: Array
    mean_loss: float


@dataclass
class LearnerResults:
    """The finished cells of one learner, and the best of them.

    `failed_moves` counts each move's consecutive failures to improve, and is -1 after a success.
    """

    leader: LeaderboardEntry
    entries: list[LeaderboardEntry] = field(default_factory=list)
    failed_moves: Counter[str] = field(default_factory=Counter)


class Leaderboard:
    """Ranks cells by a weighted Brier score, as metrics on labels are noisy for rare classes."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self.by_learner: dict[str, LearnerResults] = {}

    @property
    def best_entry(self) -> LeaderboardEntry:
        """The leader with the lowest loss."""
        return min(
            (results.leader for results in self.by_learner.values()),
            key=lambda entry: entry.mean_loss,
        )

    @property
    def best_record(self) -> Record:
        """The record with the best value of the study's metric."""
        records = (
            entry.record for results in self.by_learner.values() for entry in results.entries
        )
        return max(
            records, key=lambda record: self._metric.sign * record.metrics[self._metric.name]
        )

    def add_record(self, record: Record) -> bool:
        """Add a finished cell, and return whether it is now the leader of its learner."""
        probabilities = record.predictions.probabilities
        assert probabilities is not None
        folds = build_fold_assignment(record.predictions, record.data.classes)
        losses = self._compute_losses(probabilities[0], folds, record)
        entry = LeaderboardEntry(record, losses, float(np.nanmean(losses)))
        results = self.by_learner.setdefault(record.spec.learner.name, LearnerResults(entry))
        results.entries.append(entry)
        if entry.mean_loss < results.leader.mean_loss * (1 - _MIN_IMPROVEMENT):
            results.leader = entry
        return results.leader is entry

    def compute_time_weight(self, learner: str) -> float:
        """Compute the weight in [0, 1] of the learner's time allocation. The best learner has 1."""
        excess = self._to_relative_excess(
            self.by_learner[learner].leader.mean_loss - self.best_entry.mean_loss
        )
        return float(np.exp(-excess / _TIME_WEIGHT_SCALE)) if excess < _MAX_RELATIVE_EXCESS else 0.0

    def can_win(self, learner: str, probabilities: Array, folds: FoldAssignment) -> bool:
        """Test on the completed folds whether a running cell of `learner` is worth finishing.

        A lower bound of its loss must be below that of its learner's leader. The first cell of a
        learner need only be within `_MAX_RELATIVE_EXCESS` of the best cell.
        """
        if not self.by_learner:
            return True
        competitor = (
            self.by_learner[learner].leader if learner in self.by_learner else self.best_entry
        )
        losses = self._compute_losses(probabilities, folds, competitor.record)
        differences = (losses - competitor.row_losses)[folds.tested_indices]
        lower_bound = differences.mean() - _MARGIN * differences.std() / np.sqrt(len(differences))
        return self._to_relative_excess(lower_bound) < (
            0 if learner in self.by_learner else _MAX_RELATIVE_EXCESS
        )

    def select_top_records(self, n_per_learner: int) -> list[Record]:
        """Select the `n_per_learner` records of each learner that have the lowest loss."""
        ranked = (
            sorted(results.entries, key=lambda entry: entry.mean_loss)[:n_per_learner]
            for results in self.by_learner.values()
        )
        return [entry.record for entries in ranked for entry in entries]

    def _to_relative_excess(self, difference: float) -> float:
        return difference / (self.best_entry.mean_loss + _LOSS_OFFSET)

    def _compute_losses(self, probabilities: Array, folds: FoldAssignment, record: Record) -> Array:
        losses = np.full(len(folds.fold_indices), np.nan, np.float32)
        losses[folds.tested_indices] = compute_row_losses(
            probabilities, folds, self._metric, record.spec.decision
        )
        return losses
