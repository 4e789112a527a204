"""Compare the options of a categorical axis, on cells that agree in everything else."""

from dataclasses import dataclass

import pandas as pd

from bench.analysis.effect import Effect
from bench.analysis.pairing import (
    Option,
    compute_cost_ratios,
    compute_effects,
    compute_group_means,
    pair_cells,
    select_competitors,
    select_complete_blocks,
)
from bench.analysis.ranking import Ranking, rank_options, rank_within_datasets
from bench.analysis.recommendation import COST_TIE_RATIO
from bench.analysis.score_table import ScoreTable

# In order of preference.
_DEFAULT_REFERENCES = {
    "strategy": ("ovr", "native"),
    "imbalance": ("none",),
    "scope": ("binary",),
    "decoder": ("auto", "vote", "hamming"),
    "learner": ("logistic",),
    "engine": ("plain",),
    "tune": ("none",),
}
_BREAKDOWN_COLUMNS = ("dataset", "strategy", "learner", "imbalance")


@dataclass(frozen=True)
class OptionSummary:
    """One option against each of the others.

    Attributes
    ----------
    option : Option
        The reference if the user named one, and otherwise the option with the best mean score.
    effects : dict of Option to Effect
        The score of `option` minus that of each other option, its strongest competitor first.
    is_identical : bool
        Whether all options made the same predictions.
    unpaired : tuple of Option
        The options that share no block with `option`.
    best_ranked : Option or None
        The option with the best mean rank over several datasets, if it outranks `option`.
    """

    option: Option
    effects: dict[Option, Effect]
    is_identical: bool = False
    unpaired: tuple[Option, ...] = ()
    best_ranked: Option | None = None


@dataclass(frozen=True)
class Scoreboard:
    """The scores of the options by dataset, over the blocks that contain all of these options.

    Attributes
    ----------
    scores, fold_stds, ranks : DataFrame of shape (n_datasets, n_options)
        The mean score, its mean standard deviation over folds, and its rank within the dataset.
    significance_signs : DataFrame of shape (n_datasets, n_options)
        1 or -1 where an option is significantly better or worse than the reference, otherwise 0.
    ranking : Ranking or None
        The tests across datasets. None for a single dataset.
    strategies : tuple of str
        The strategies of the cells that were averaged.
    """

    scores: pd.DataFrame
    fold_stds: pd.DataFrame
    ranks: pd.DataFrame
    significance_signs: pd.DataFrame
    ranking: Ranking | None
    strategies: tuple[str, ...]


@dataclass(frozen=True)
class AxisComparison:
    """The result of `compare_options`.

    Tables of effects have the columns of `pairing.compute_effects`, and tables of costs those of
    `pairing.compute_cost_ratios`. All but `pairwise` are relative to `reference`.

    Attributes
    ----------
    has_user_reference : bool
        Whether the user chose `reference`.
    overall : DataFrame
        The effect of each option, best first.
    breakdowns : dict of str to DataFrame
        For each other axis that varies, the effects by option and by the value of that axis.
    pairwise : DataFrame
        The effect of each `option` against each `option_ref`, with the `train_s_ratio`.
    cost_ratios : DataFrame
        The costs by option.
    costs : DataFrame
        The costs by option and by the value of `cost_group_axis`.
    fastest_options : list of Option
        Those that are practically the fastest to train in every group of `costs`.
    tie_rates : DataFrame or None
        For decoders, the mean `tie_rate` by `option` and `strategy`, in descending order.
    confounded_keys : list of str
        The keys other than `axis` in which paired cells differ.
    """

    axis: str
    reference: Option
    has_user_reference: bool
    summary: OptionSummary
    overall: pd.DataFrame
    breakdowns: dict[str, pd.DataFrame]
    pairwise: pd.DataFrame
    cost_ratios: pd.DataFrame
    cost_group_axis: str
    costs: pd.DataFrame
    fastest_options: list[Option]
    scoreboard: Scoreboard
    tie_rates: pd.DataFrame | None
    confounded_keys: list[str]


def compare_options(
    score_table: ScoreTable, axis: str, reference_name: str | None = None
) -> AxisComparison | None:
    """Compare the options of `axis` in score and cost.

    Parameters
    ----------
    score_table : ScoreTable
    axis : str
        A column of the table, such as "strategy".
    reference_name : str, optional
        The option to compare the others with. If it is absent, a conventional one is chosen.

    Returns
    -------
    AxisComparison or None
        None if no two options were run on otherwise equal cells.
    """
    cells = select_competitors(score_table, axis)
    if cells.empty:
        return None
    reference, has_user_reference = _choose_reference(cells, axis, reference_name)
    pairs = pair_cells(cells, reference)
    overall = score_table.sort_best_first(compute_effects(score_table, pairs), "difference")
    pairwise = _compare_all_pairs(score_table, cells)
    complete_cells = select_complete_blocks(cells)
    scoreboard = _build_scoreboard(score_table, complete_cells, reference, has_user_reference)
    summarizes_reference = has_user_reference or overall["effect"].iloc[0].gain <= 0
    summarized = reference if summarizes_reference else overall["option"].iloc[0]
    cost_group_axis = "strategy" if axis in ("decoder", "learner", "scope") else "learner"
    costs = compute_cost_ratios(pairs, [cost_group_axis])
    return AxisComparison(
        axis=axis,
        reference=reference,
        has_user_reference=has_user_reference,
        summary=_summarize_option(score_table, summarized, pairwise, scoreboard.ranking),
        overall=overall,
        breakdowns={
            column: compute_effects(score_table, pairs, [column])
            for column in _BREAKDOWN_COLUMNS
            if column != axis and pairs[column].nunique() > 1
        },
        pairwise=pairwise,
        cost_ratios=compute_cost_ratios(pairs[pairs["option"] != reference]),
        cost_group_axis=cost_group_axis,
        costs=costs,
        fastest_options=_find_fastest_options(costs, cost_group_axis),
        scoreboard=scoreboard,
        tie_rates=_compute_tie_rates(cells) if axis == "decoder" else None,
        confounded_keys=[
            key
            for key in score_table.dependent_keys
            if cells.groupby("block")[key].nunique().max() > 1
        ],
    )


def _choose_reference(cells: pd.DataFrame, axis: str, name: str | None) -> tuple[Option, bool]:
    """Choose the reference option, and report whether it is the one that `name` requests.

    A default reference must be in at least half as many blocks as the most frequent option.
    """
    n_blocks = cells.groupby("option")["block"].nunique()
    n_blocks = n_blocks.sort_values(ascending=False, kind="stable")
    requested = [option for option in n_blocks.index if name in (option.name, str(option))]
    frequent = n_blocks.index[2 * n_blocks >= n_blocks.max()]
    default_names = _DEFAULT_REFERENCES.get(axis, ())
    defaults = [
        option for default in default_names for option in frequent if option.name == default
    ]
    return [*requested, *defaults, *frequent][0], bool(requested)


def _compare_all_pairs(score_table: ScoreTable, cells: pd.DataFrame) -> pd.DataFrame:
    """Compute `AxisComparison.pairwise`. A time ratio is NaN if machines or engines vary."""
    pairs, keys = pair_cells(cells), ["option", "option_ref"]
    ratios = compute_cost_ratios(pairs, ["option_ref"]).groupby(keys)["train_s_ratio"]
    effects = compute_effects(score_table, pairs, ["option_ref"])
    return effects.join(ratios.first().where(ratios.size() == 1), on=keys)


def _compute_tie_rates(cells: pd.DataFrame) -> pd.DataFrame | None:
    if (cells := cells.dropna(subset="tie_rate")).empty:
        return None
    tie_rates = compute_group_means(cells, ["option", "strategy"], ["tie_rate"]).reset_index()
    return tie_rates.sort_values("tie_rate", ascending=False, kind="stable")


def _find_fastest_options(costs: pd.DataFrame, group_axis: str) -> list[Option]:
    min_ratios = costs.groupby([group_axis, "machine"])["train_s_ratio"].transform("min")
    is_fastest = costs["train_s_ratio"] <= COST_TIE_RATIO * min_ratios
    is_always_fastest = is_fastest.groupby(costs["option"]).all()
    return list(is_always_fastest.index[is_always_fastest])


def _summarize_option(
    score_table: ScoreTable, option: Option, pairwise: pd.DataFrame, ranking: Ranking | None
) -> OptionSummary:
    rows = score_table.sort_best_first(pairwise[pairwise["option"] == option], "difference")[::-1]
    effects = dict(zip(rows["option_ref"], rows["effect"], strict=True))
    unpaired = tuple(sorted({*pairwise["option"]} - {option, *effects}))
    best_ranked = None
    if ranking and ranking.mean_ranks.get(option, 0) > ranking.mean_ranks.iloc[0]:
        best_ranked = ranking.mean_ranks.index[0]
    is_identical = bool((pairwise["identical"] == pairwise["pairs"]).all())
    return OptionSummary(option, effects, is_identical, unpaired, best_ranked)


def _build_scoreboard(
    score_table: ScoreTable, cells: pd.DataFrame, reference: Option, has_user_reference: bool
) -> Scoreboard:
    means = compute_group_means(cells, ["dataset", "option"], ["score", "spread"])
    scores, fold_stds = means["score"].unstack(), means["spread"].unstack()
    signs = pd.DataFrame(0, scores.index, scores.columns)
    if includes_reference := reference in scores.columns:
        effects = compute_effects(score_table, pair_cells(cells, reference), ["dataset"])
        for row in effects.itertuples():
            signs.at[row.dataset, row.option] = int(row.effect.is_gain) - int(row.effect.is_loss)
    ranking = None
    if len(scores) > 1:
        control = reference if has_user_reference and includes_reference else None
        ranking = rank_options(scores, score_table.sign, score_table.margin, control)
    ranks = rank_within_datasets(scores, score_table.sign)
    return Scoreboard(scores, fold_stds, ranks, signs, ranking, tuple(cells["strategy"].unique()))
