"""Compare the recommended cell of one dataset with its alternatives and with the baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from bench.analysis.bootstrap import compute_interval, resample_scores
from bench.analysis.diagnostics import pair_with_baseline
from bench.analysis.effect import Effect
from bench.analysis.pairing import format_option_setting
from bench.analysis.recommendation import (
    Recommendation,
    estimate_corrected_score,
    is_within_limits,
    recommend_from_table,
    select_cell,
)
from bench.analysis.score_table import MARGIN, ScoreTable, format_setting_value
from bench.results.manifest import RaceLog
from bench.results.metrics.registry import METRICS
from bench.results.record import Record
from bench.spec import Limits

_OTHER_METRICS = ("accuracy", "f1_macro", "balanced_accuracy")


class AlternativeRole(Enum):
    """The reason for which a cell is shown beside the recommended one."""

    RECOMMENDED = auto()
    ENSEMBLE = auto()
    BEST = auto()  # the single model with the best score
    CHEAPEST = auto()  # the fastest to train of those that are practically tied with BEST
    UNTREATED = auto()  # see `find_untreated_cell`
    UNLIMITED = auto()  # the recommendation without the limits
    HALF_COST = auto()  # the recommendation if the cost `Alternative.key` had to be halved
    OTHER_METRIC = auto()  # the recommendation on the metric `Alternative.key`


@dataclass(frozen=True)
class Alternative:
    """A cell in one role. `effect` is its score minus that of the recommended cell."""

    role: AlternativeRole
    cell: str
    effect: Effect
    key: str = ""


@dataclass(frozen=True)
class AxisGain:
    """The gain from using any imbalance treatment, or any decomposition strategy.

    Attributes
    ----------
    axis : {"imbalance", "strategy"}
    effect : Effect
        The score of the best cell that uses one, minus that of the best cell that does not.
    is_corrected : bool
        Whether `effect` is corrected for selection bias.
    is_recommended : bool
        Whether the recommended cell uses one.
    """

    axis: str
    effect: Effect
    is_corrected: bool
    is_recommended: bool


@dataclass(frozen=True)
class BaselineComparison:
    """The recommended cell against the predictions in the column `dataset.baseline`.

    Attributes
    ----------
    metric : str
        The study's metric, or balanced accuracy if that needs probabilities.
    baseline_score : float
    effect : Effect
        The score of the cell minus `baseline_score`.
    n_rows, n_missing_rows : int
        The tested rows with and without a baseline class. Only the former are scored.
    """

    metric: str
    baseline_score: float
    effect: Effect
    n_rows: int
    n_missing_rows: int


@dataclass(frozen=True)
class RaceHistory:
    """The best score of a race over time.

    Attributes
    ----------
    log : RaceLog
    steps : DataFrame
        One row per scored cell, with the columns `seconds`, `cell`, `score` and `best` so far.
    converged_s : float
        The time at which the best score came within the margin of its final value.
    """

    log: RaceLog
    steps: pd.DataFrame
    converged_s: float


@dataclass(frozen=True)
class DatasetAnalysis:
    """The recommendation for one dataset variant, and the comparisons that justify it.

    Attributes
    ----------
    score_table : ScoreTable
        The cells of one variant, from `ScoreTable.select_variant`.
    limits : Limits
    """

    score_table: ScoreTable
    limits: Limits

    @cached_property
    def recommendation(self) -> Recommendation:
        return recommend_from_table(self.score_table, self.limits)

    @property
    def variant_name(self) -> str:
        return self.score_table.table["data"].iloc[0]

    @property
    def is_raced(self) -> bool:
        return bool(self.score_table.table["is_raced"].any())

    @property
    def record(self) -> Record | None:
        """The record of the recommended cell, or None if there is none that beats chance."""
        cell = self.recommendation.cell
        return self.score_table.records[cell] if cell and self.recommendation.beats_chance else None

    @cached_property
    def eligible(self) -> ScoreTable:
        """The single models that satisfy the limits."""
        table = self.score_table.table
        return self.score_table.select(is_within_limits(table, self.limits) & ~table["is_ensemble"])

    @cached_property
    def alternatives(self) -> list[Alternative]:
        """The recommended cell, followed by its alternatives. A cell may have several roles."""
        if (recommended := self.recommendation.cell) is None:
            return []
        roles = [(AlternativeRole.RECOMMENDED, recommended, ""), *self._iter_roles(recommended)]
        return [
            Alternative(role, cell, self.score_table.compare_cells(cell, recommended), key)
            for role, cell, key in roles
        ]

    def find_alternative(self, role: AlternativeRole) -> Alternative | None:
        return next((other for other in self.alternatives if other.role is role), None)

    def recommend_without_limits(self) -> str | None:
        return recommend_from_table(self.score_table, Limits()).cell

    def estimate_best_single_score(self) -> float:
        """Correct the best single model's score for selection bias. NaN if that is impossible."""
        if len(self.eligible.table) < 2:
            return np.nan
        return estimate_corrected_score(self.eligible, prefer_fastest=False)

    def get_ensemble_members(self) -> list[tuple[str, float]]:
        """Get the cell key and weight of each member of the ensemble, by descending weight."""
        ensemble, table = self.find_alternative(AlternativeRole.ENSEMBLE), self.score_table.table
        weights = self.score_table.records[ensemble.cell].members if ensemble else {}
        return [member for member in Counter(weights).most_common() if member[0] in table.index]

    def count_indistinguishable_cells(self) -> int:
        """Count the other eligible cells whose paired interval against the best includes zero."""
        table, draws = self.eligible.table, self.score_table.draws
        best_draws = draws[table.at[self.recommendation.best, "row"]]
        deficits = self.score_table.sign * (best_draws - draws[table["row"]])
        return max(int(np.count_nonzero(compute_interval(deficits)[0] <= 0)) - 1, 0)

    def find_best_cell_with(self, axis: str, option_name: str) -> str | None:
        """Find the best eligible cell that has the option `option_name` on `axis`."""
        table = self.eligible.table
        has_option = table[axis].map(format_setting_value) == option_name
        return next(iter(self.score_table.sort_best_first(table[has_option]).index), None)

    def compute_axis_gains(self) -> list[AxisGain]:
        """Compute the gains from treatment and decomposition, if cells with and without ran."""
        comparable, gains = self.eligible.select_comparable(), []
        for axis, neutral_option in (("imbalance", "none"), ("strategy", "native")):
            uses_axis = comparable.table[axis] != neutral_option
            if uses_axis.any() and not uses_axis.all():
                effect, is_corrected = compare_best_cells(comparable, uses_axis)
                is_recommended = bool(uses_axis.get(self.recommendation.cell, False))
                gains.append(AxisGain(axis, effect, is_corrected, is_recommended))
        return gains

    def recommends_other_option(self, axis: str, option_name: str) -> bool:
        """Test whether the recommended cell has an option on `axis` other than `option_name`."""
        value = self.score_table.table.at[self.recommendation.cell, axis]
        return bool(pd.notna(value)) and format_setting_value(value) != option_name

    @property
    def is_tuned(self) -> bool:
        """Whether the parameters of any learner were searched or swept."""
        scores = self.score_table
        is_searched = any(scores.records[cell].spec.tune.search for cell in scores.table.index)
        varying_keys = scores.swept_keys + scores.dependent_keys
        is_swept = any(key.startswith("learner.") for key in varying_keys)
        return self.is_raced or is_searched or is_swept

    def count_tuned_settings(self) -> list[tuple[str, int]]:
        """List each tuned parameter's most frequent setting, as in `C=10`, and its fold count."""
        tuned_by_fold = [fold.tuned for fold in self.record.folds] if self.record else []
        keys = dict.fromkeys(key for tuned in tuned_by_fold for key in tuned)
        counters = (
            Counter(format_option_setting(key, tuned.get(key)) for tuned in tuned_by_fold)
            for key in keys
        )
        return [counter.most_common(1)[0] for counter in counters]

    def build_race_history(self, logs: Sequence[RaceLog]) -> RaceHistory | None:
        """Build the history of the last race in `logs` that ran cells of this variant.

        The scores are on the metric of `score_table`, which need not be that of the race.
        """
        table, sign = self.score_table.table, self.score_table.sign
        scores = table.loc[~table["is_ensemble"], "score"]
        for log in reversed(logs):
            scored_steps = [step for step in log.steps if step.cell in scores]
            if scored_steps:
                rows = [(step.elapsed_s, step.cell, scores[step.cell]) for step in scored_steps]
                steps = pd.DataFrame(rows, columns=["seconds", "cell", "score"])
                best_utility = (sign * steps["score"]).cummax()
                has_converged = best_utility > best_utility.max() - self.score_table.margin
                converged_s = steps["seconds"][has_converged].iloc[0]
                return RaceHistory(log, steps.assign(best=sign * best_utility), converged_s)
        return None

    @cached_property
    def baseline_comparison(self) -> BaselineComparison | None:
        """The comparison with the column `dataset.baseline`, if the dataset has one."""
        if self.record is None or self.record.predictions.baseline is None:
            return None
        metric, margin = self.score_table.metric, self.score_table.margin
        if metric.input_kind == "probabilities":  # the baseline has only labels
            metric, margin = METRICS["balanced_accuracy"], MARGIN
        if (pair := pair_with_baseline(self.record, metric)) is None:
            return None
        model_score, baseline_score = (record.metrics[metric.name] for record in pair)
        effect = replace(self.score_table, metric=metric, margin=margin).build_effect(
            model_score - baseline_score, np.subtract(*resample_scores(pair, metric).draws)
        )
        if metric == self.score_table.metric:
            effect = effect.shift(self.recommendation.expected_score - self.recommendation.score)
        n_rows = int(pair[1].predictions.is_tested.sum())
        n_missing_rows = int(self.record.predictions.is_tested.sum()) - n_rows
        return BaselineComparison(metric.name, baseline_score, effect, n_rows, n_missing_rows)

    def _iter_roles(self, recommended: str) -> Iterator[tuple[AlternativeRole, str, str]]:
        """Yield the `role`, `cell` and `key` of each alternative to the cell `recommended`."""
        all_cells, eligible = self.score_table.table, self.eligible.table
        utility, margin = self.score_table.sign * all_cells["score"], self.score_table.margin
        for cell in all_cells.index[all_cells["is_ensemble"]]:
            yield AlternativeRole.ENSEMBLE, cell, ""
        if self.limits.to_column_limits():
            unlimited = self.recommend_without_limits()
            if unlimited and unlimited != recommended:
                yield AlternativeRole.UNLIMITED, unlimited, ""
        best = self.recommendation.best
        if best is None or all_cells.at[best, "is_ensemble"]:
            return
        yield AlternativeRole.BEST, best, ""
        if self.is_raced:
            yield AlternativeRole.CHEAPEST, select_cell(eligible, utility, margin), ""
            return
        if untreated := find_untreated_cell(self.score_table.select_comparable(), recommended):
            yield AlternativeRole.UNTREATED, untreated, ""
        for name in [name for name in _OTHER_METRICS if name != self.score_table.metric.name][:2]:
            yield AlternativeRole.OTHER_METRIC, select_cell(eligible, eligible[name], MARGIN), name
        same_machine = eligible[eligible["machine"] == eligible.at[recommended, "machine"]]
        for cost in ("latency_us", "train_s", "model_bytes"):
            cheaper = same_machine[same_machine[cost] <= eligible.at[recommended, cost] / 2]
            if len(cheaper):
                yield AlternativeRole.HALF_COST, select_cell(cheaper, utility, margin), cost
                return


def find_untreated_cell(score_table: ScoreTable, cell: str) -> str | None:
    """Find the cell without imbalance treatment that best serves as a control for `cell`.

    The preferences are, in order: the native strategy, the same learner, the same strategy, and
    the most equal settings.
    """
    table, keys = score_table.table, score_table.setting_keys
    untreated = table[table["imbalance"] == "none"]
    if untreated.empty or cell not in table.index:
        return None
    priority = (
        1000 * (untreated["strategy"] == "native")
        + 100 * (untreated["learner"] == table.at[cell, "learner"])
        + 10 * (untreated["strategy"] == table.at[cell, "strategy"])
        + (untreated[keys] == table.loc[cell, keys]).sum(axis=1)
    )
    return priority.idxmax()


def compare_best_cells(score_table: ScoreTable, mask: pd.Series) -> tuple[Effect, bool]:
    """Compute the score of the best cell inside `mask` minus that of the best cell outside it.

    Returns
    -------
    effect : Effect
    is_corrected : bool
        Whether both scores are corrected for selection bias, which favors the larger side.
    """
    sides = score_table.select(mask), score_table.select(~mask)
    best_cells = ((score_table.sign * side.table["score"]).idxmax() for side in sides)
    observed = score_table.compare_cells(*best_cells)
    inside, outside = (estimate_corrected_score(side, prefer_fastest=False) for side in sides)
    corrected_difference = inside - outside
    if len(mask) == 2 or np.isnan(corrected_difference):
        return observed, False
    return observed.shift(corrected_difference - observed.difference), True
