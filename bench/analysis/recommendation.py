"""Recommend a cell for one dataset, and estimate its score on new rows.

The selection rule takes the cells whose score is within a margin of the best, and among them the
one that trains fastest. The best of many cross-validation scores is biased upwards, so the
expected score comes from applying the same rule to resampled scores, and evaluating each
selection on the rows that it did not use.

Scores are compared as `utility`: the score times the sign of the metric, so greater is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench.analysis.bootstrap import compute_interval, resample_scores
from bench.analysis.score_table import ScoreTable, build_score_table
from bench.results.metrics.chance import compute_chance_score
from bench.results.metrics.registry import METRICS
from bench.results.record import Record
from bench.runtime.operation import Array
from bench.spec import Limits
from bench.utils.errors import UserError

COST_TIE_RATIO = 1.1  # timings within this ratio count as equal
RACE_MARGIN_FACTOR = 0.2  # narrows the margin, because a race is run for the best score


@dataclass(frozen=True)
class Recommendation:
    """The result of `recommend`. If no cell satisfies the limits, `cell` and `best` are None.

    Attributes
    ----------
    cell : str or None
        The key of the cell to use: the `tied` cell that trains fastest, or the ensemble of a race.
    best : str or None
        The key of the single model with the best score within the limits.
    tied : tuple of str
        The cells within the limits whose score is within the margin of that of `best`.
    score : float
        The cross-validated score of `cell`.
    low, high : float
        The 95% interval of `score`, widened by the correction for selection bias.
    expected_score : float
        The score to expect on new rows. No better than chance unless `beats_chance`.
    is_corrected : bool
        Whether `expected_score` is corrected for selection bias. It is not if there was only one
        candidate, or if a single split does not allow resampling the metric.
    beats_chance : bool
        Whether the best cell is significantly better than chance.

    Examples
    --------
    >>> from bench.results.study import Study
    >>> recommendation = recommend(Study("demo").records())
    >>> recommendation.cell in recommendation.tied
    True
    >>> bool(recommendation.low <= recommendation.expected_score <= recommendation.score)
    True
    """

    cell: str | None = None
    best: str | None = None
    tied: tuple[str, ...] = ()
    score: float = np.nan
    low: float = np.nan
    high: float = np.nan
    expected_score: float = np.nan
    is_corrected: bool = False
    beats_chance: bool = False


def recommend(
    records: Sequence[Record],
    metric: str = "balanced_accuracy",
    limits: Limits = Limits(),  # noqa: B008
) -> Recommendation:
    """Recommend the fastest cell to train among those that are practically tied with the best.

    For a race, recommend the ensemble, unless a single model is shown to be as good.

    Parameters
    ----------
    records : sequence of Record
        The records of one dataset, on the same folds. Those without a score are ignored.
    metric : str, default="balanced_accuracy"
        The name of a built-in metric, or the dotted name of a function or scikit-learn scorer.
    limits : Limits, default=Limits()
        The maximum latency, training time and model size of the recommended cell.

    Returns
    -------
    Recommendation

    Raises
    ------
    UserError
        If no cell has a score on `metric`, or the cells differ in their data or folds.

    References
    ----------
    I. Tsamardinos, E. Greasidou and G. Borboudakis, "Bootstrapping the out-of-sample predictions
    for efficient and accurate cross-validation", Machine Learning 107, 2018.

    Examples
    --------
    After ``bench run study=demo dataset=iris strategy=ovo,ovr cv.folds=2``:

    >>> from bench.results.study import Study
    >>> records = {record.cell: record for record in Study("demo").records()}
    >>> recommendation = recommend(list(records.values()), "f1_macro")
    >>> records[recommendation.cell].spec.strategy.name
    'ovo'
    >>> recommend(list(records.values()), limits=Limits(max_model_mb=1e-6)).cell is None
    True
    """
    score_table = build_score_table(records, metric)
    if score_table is None:
        raise UserError(f"No cell has a score on {metric}, so none can be recommended.")
    if len(score_table.resampled) > 1:
        raise UserError(
            "A recommendation compares cells on the same rows and folds, and these differ: "
            f"{'; '.join(score_table.resampled)}. Name a cell, or run one of them as its own study."
        )
    return recommend_from_table(score_table, limits)


def recommend_per_dataset(
    records: Sequence[Record], metric: str, limits: Limits
) -> dict[str, Recommendation]:
    """Recommend a cell for each dataset, subset and seed that has one within `limits`.

    Parameters
    ----------
    records : sequence of Record
        Of any number of datasets.
    metric, limits
        As for `recommend`.

    Returns
    -------
    dict of str to Recommendation
        By the key of the recommended cell.
    """
    if (score_table := build_score_table(records, metric)) is None:
        return {}
    recommendations = (
        recommend_from_table(score_table.select_variant(name), limits)
        for name in score_table.resampled
    )
    return {result.cell: result for result in recommendations if result.cell}


def recommend_from_table(score_table: ScoreTable, limits: Limits) -> Recommendation:
    """Apply `recommend` to the score table of one dataset variant.

    An ensemble is selected unless the interval shows the best single model to be within the margin
    of it. If no cell is significantly better than chance, `expected_score` is capped at chance.
    """
    eligible = score_table.select(is_within_limits(score_table.table, limits))
    if score_table.table["is_raced"].any():
        eligible = replace(eligible, margin=RACE_MARGIN_FACTOR * eligible.margin)
    is_ensemble = eligible.table["is_ensemble"]
    result = single = _recommend_among(eligible.select(~is_ensemble))
    ensemble = _recommend_among(eligible.select(is_ensemble))
    if ensemble.cell and not single.cell:
        result = ensemble
    elif ensemble.cell and single.cell:
        # The ensemble's score is cross-fitted, while the single model's has a selection bias.
        effect = eligible.compare_cells(single.cell, ensemble.cell)
        effect = effect.shift(single.expected_score - single.score)
        if np.fmin(effect.min_gain, effect.gain) <= -eligible.margin:
            result = replace(ensemble, best=single.best, tied=single.tied)
    if _is_better_than_chance(score_table):
        return replace(result, beats_chance=True)
    if result.cell is None:
        return result
    # Folds train on each other's test rows, which leaves a bias that resampling cannot detect.
    chance_score = compute_chance_score(score_table.records[result.cell], score_table.metric)
    expected = min(result.expected_score, chance_score, key=lambda score: score_table.sign * score)
    low, high = min(result.low, expected), max(result.high, expected)
    return replace(result, expected_score=expected, low=low, high=high)


def is_within_limits(table: pd.DataFrame, limits: Limits) -> pd.Series:
    """Test each row of `ScoreTable.table` against `limits`. An unknown cost fails its limit."""
    max_by_column = limits.to_column_limits()
    return (table[list(max_by_column)] <= list(max_by_column.values())).all(axis=1)


def select_cell(table: pd.DataFrame, utility: pd.Series, margin: float) -> str:
    """Apply the selection rule to the rows of `table`, and return the selected cell's key."""
    return table.index[
        _select_cell_indices(utility[table.index].to_numpy()[:, None], table, margin)[0]
    ]


def estimate_corrected_score(score_table: ScoreTable, prefer_fastest: bool) -> float:
    """Estimate the score of the selected cell without selection bias.

    In each resampling, a cell is selected on one part of the test rows and evaluated on the rest.

    Parameters
    ----------
    score_table : ScoreTable
        The candidates, of one dataset variant.
    prefer_fastest : bool
        Whether to select by the rule of `recommend`. If False, select the best score.

    Returns
    -------
    float
        NaN if the scores cannot be resampled.

    References
    ----------
    I. Tsamardinos, E. Greasidou and G. Borboudakis, "Bootstrapping the out-of-sample predictions
    for efficient and accurate cross-validation", Machine Learning 107, 2018.
    """
    table = score_table.table
    variant_name, indices = table["data"].iloc[0], table["resampled_index"].to_numpy()
    resampled = score_table.resampled[variant_name].take(indices)
    utility = score_table.sign * resampled.selection_scores
    if prefer_fastest:
        selected = _select_cell_indices(utility, table, score_table.margin)
    else:
        selected = utility.argmax(axis=0)
    # Centering removes the small-sample bias of a metric such as `worst_recall`.
    deviations = resampled.holdout_scores - resampled.holdout_scores.mean(axis=1, keepdims=True)
    selected_deviations = deviations[selected, np.arange(len(selected))]
    return float(np.mean(table["score"].to_numpy()[selected] + selected_deviations))


def select_pareto_front(table: pd.DataFrame, cost_column: str, sign: int) -> pd.DataFrame:
    """Select the rows that no other dominates in `score` and cost, in ascending order of cost."""
    ordered = table.sort_values([cost_column, "score"], ascending=[True, sign < 0])
    utility = sign * ordered["score"]
    return ordered[utility > utility.cummax().shift(fill_value=-np.inf)]


def _recommend_among(candidates: ScoreTable) -> Recommendation:
    """Apply the selection rule to `candidates`. The bias correction never improves the score."""
    table = candidates.table
    if table.empty:
        return Recommendation()
    utility = candidates.sign * table["score"]
    cell = select_cell(table, utility, candidates.margin)
    score = table.at[cell, "score"]
    low, high = compute_interval(candidates.draws[table.at[cell, "row"]])
    corrected_score = np.nan
    if len(table) > 1:
        corrected_score = estimate_corrected_score(candidates, prefer_fastest=True)
    shift = corrected_score - score if candidates.sign * (corrected_score - score) < 0 else 0.0
    low, high = np.clip([min(low, low + shift), max(high, high + shift)], *candidates.score_bounds)
    return Recommendation(
        cell=cell,
        best=utility.idxmax(),
        tied=tuple(table.index[_is_tied_with_best(utility.to_numpy(), candidates.margin)]),
        score=score,
        low=low,
        high=high,
        expected_score=score + shift,
        is_corrected=bool(np.isfinite(corrected_score)),
    )


def _is_tied_with_best(utility: Array, margin: float) -> Array:
    return utility.max(axis=0) - utility < margin * (1 - 1e-7)


def _select_cell_indices(utility: Array, table: pd.DataFrame, margin: float) -> Array:
    """Apply the selection rule to each column of `utility`, of shape (n_cells, n_draws).

    Only cells that ran on the same kind of machine as the best one compete on training time.
    """
    machines = pd.factorize(table["machine"])[0]
    is_on_same_machine = machines[:, None] == machines[utility.argmax(axis=0)]
    is_candidate = _is_tied_with_best(utility, margin) & is_on_same_machine
    train_s = np.where(is_candidate, table[["train_s"]].to_numpy(), np.inf)
    is_fastest = train_s <= COST_TIE_RATIO * train_s.min(axis=0)
    return np.where(is_fastest, utility, -np.inf).argmax(axis=0)


def _is_better_than_chance(score_table: ScoreTable) -> bool:
    """Test whether the best in-bag cell exceeds chance out of bag, in 97.5% of bootstrap draws.

    The test uses balanced accuracy, on which any classifier that guesses scores 1 / n_classes.
    """
    table, metric = score_table.table, METRICS["balanced_accuracy"]
    records = [score_table.records[cell] for cell in table.index]
    if score_table.metric == metric:
        resampled = score_table.resampled[table["data"].iloc[0]]
    else:
        resampled = resample_scores(records, metric)
    selected = resampled.selection_scores.argmax(axis=0)
    holdout_scores = np.take_along_axis(resampled.holdout_scores, selected[None], axis=0)
    return bool(compute_interval(holdout_scores[0])[0] > 1 / len(records[0].recall) + 1e-6)
