"""Pair the cells that differ on one axis only, and average their differences in score and cost.

An axis is a column of the summary, such as `strategy`, and an option is one of its values. A block
is a set of cells that agree in everything but that axis. Options are compared only within blocks,
so an option gains nothing from having skipped the hard datasets or the weak learners.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from bench.analysis.bootstrap import compute_interval
from bench.analysis.effect import Effect
from bench.analysis.score_table import COST_COLUMNS, ScoreTable, assign_blocks, format_setting_value
from bench.runtime.operation import Array

MEASURE_COLUMNS = [*COST_COLUMNS, "n_models", "train_rows"]
_PAIRED_COLUMNS = [
    *("option", "block", "row", "score", "accuracy", "prediction_hash", "machine", "engine_used"),
    *MEASURE_COLUMNS,
]


@dataclass(frozen=True, order=True)
class Option:
    """A value on an axis, with those of its `settings` that the study sweeps: `ecoc (length=8)`."""

    name: str
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.settings)})" if self.settings else self.name


def get_options(score_table: ScoreTable, axis: str, ignored_key: str = "") -> pd.Series:
    """Get the `Option` of each cell on `axis`.

    A code that is run with two lengths gives two options, unless `ignored_key` is
    "strategy.length".
    """
    table = score_table.table
    settings: list[tuple[str, ...]] = [()] * len(table)
    for key in _get_option_keys(score_table, axis):
        if key == ignored_key:
            continue
        is_swept = table.groupby(axis)[key].transform("nunique", dropna=False) > 1
        for i in np.flatnonzero(is_swept & table[key].notna()):
            settings[i] += (format_option_setting(key, table[key].iloc[i]),)
    names = table[axis].map(format_setting_value)
    return pd.Series(list(map(Option, names, settings, strict=True)), table.index)


def format_option_setting(key: str, value: object) -> str:
    """Format a setting as `C=10`, or as its value alone where that is self-explanatory."""
    if key in ("scope", "strategy.path"):
        return format_setting_value(value)
    return f"{key.rpartition('.')[2]}={format_setting_value(value)}"


def select_competitors(score_table: ScoreTable, axis: str) -> pd.DataFrame:
    """Select the cells whose block has at least two options on `axis`.

    Returns
    -------
    DataFrame
        Rows of `score_table.table`, with the added columns `option` and `block`.
    """
    has_axis = score_table.table[axis].notna()
    if axis == "scope":
        has_axis &= score_table.table["strategy"] != "native"  # its scope is always global
    score_table = score_table.select(has_axis)
    axis_keys = [axis, *_get_option_keys(score_table, axis)]
    fixed_keys = ["data", *(key for key in score_table.setting_keys if key not in axis_keys)]
    cells = score_table.table.assign(
        option=get_options(score_table, axis), block=assign_blocks(score_table.table, fixed_keys)
    )
    return cells[cells.groupby("block")["option"].transform("nunique") > 1]


def select_complete_blocks(cells: pd.DataFrame) -> pd.DataFrame:
    """Select the blocks of `select_competitors` that contain every option.

    The rarest option is dropped while requiring it would exclude more than half of the datasets.
    """
    while True:
        n_options = cells.groupby("block")["option"].transform("nunique")
        complete = cells[n_options == cells["option"].nunique()]
        if 2 * complete["dataset"].nunique() >= max(cells["dataset"][n_options > 1].nunique(), 1):
            return complete
        rarest_option = cells.groupby("option")["block"].nunique().idxmin()
        cells = cells[cells["option"] != rarest_option]


def pair_cells(cells: pd.DataFrame, reference: Option | None = None) -> pd.DataFrame:
    """Join each row of `select_competitors` with the `reference` cell of its block.

    With no `reference`, join it with every cell of its block. The columns of the second cell have
    the suffix `_ref`. A cell is also paired with itself.
    """
    references = cells if reference is None else cells[cells["option"] == reference]
    subjects = cells[["dataset", *_PAIRED_COLUMNS]] if reference is None else cells
    return subjects.merge(references[_PAIRED_COLUMNS], on="block", suffixes=("", "_ref"))


def compute_effects(
    score_table: ScoreTable, pairs: pd.DataFrame, by: Sequence[str] = ()
) -> pd.DataFrame:
    """Average the paired differences in score, with a paired bootstrap interval.

    Parameters
    ----------
    score_table : ScoreTable
    pairs : DataFrame
        The result of `pair_cells`.
    by : sequence of str
        Columns of `pairs` to group by, besides `option`.

    Returns
    -------
    DataFrame
        One row per group. `effect` is an `Effect`, which `difference`, `low` and `high` repeat.
        `accuracy` is the mean difference in accuracy, `pairs` the number of pairs, and `identical`
        the number of those with equal predictions.
    """
    pairs = pairs[pairs["option"] != pairs["option_ref"]]
    groups, weights = build_averaging_matrix(pairs, ["option", *by])

    def average_difference(column: str) -> Array:
        return weights @ (pairs[column] - pairs[f"{column}_ref"]).to_numpy()

    # A contrast has a weight for each cell, and so maps the cells' draws to those of a mean.
    one_hot = sparse.eye_array(len(score_table.draws), format="csr")
    contrasts = weights @ (one_hot[pairs["row"].to_numpy()] - one_hot[pairs["row_ref"].to_numpy()])
    differences = average_difference("score")
    lows, highs = compute_interval(contrasts @ score_table.draws)
    is_in_group = weights > 0
    columns = {
        "effect": [
            Effect(difference, low, high, score_table.sign, score_table.margin)
            for difference, low, high in zip(differences, lows, highs, strict=True)
        ],
        "difference": differences,
        "low": lows,
        "high": highs,
        "accuracy": average_difference("accuracy"),
        "pairs": is_in_group.sum(axis=1),
        "identical": is_in_group
        @ (pairs["prediction_hash"] == pairs["prediction_hash_ref"]).to_numpy(int),
    }
    return pd.DataFrame(columns, groups).reset_index()


def compute_cost_ratios(pairs: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Compute the geometric means of the costs, and of their ratios to the reference's.

    Timings of different machines or engines are never pooled.

    Parameters
    ----------
    pairs : DataFrame
        The result of `pair_cells`.
    by : sequence of str
        Columns of `pairs` to group by, besides `option`, `machine` and `engine`.

    Returns
    -------
    DataFrame
        One row per group, with each of `MEASURE_COLUMNS`, the same with the suffix `_ratio`, and
        the mean `score`.
    """
    pairs = pairs[pairs["machine"] == pairs["machine_ref"]]
    engines, ref_engines = pairs["engine_used"].fillna(""), pairs["engine_used_ref"].fillna("")
    labels = engines.where(engines == ref_engines, engines + " against " + ref_engines)
    pairs = pairs.assign(engine=labels)
    groups, weights = build_averaging_matrix(pairs, [*by, "option", "machine", "engine"])
    logs = compute_log_measures(pairs[MEASURE_COLUMNS])
    ref_logs = compute_log_measures(pairs[[f"{column}_ref" for column in MEASURE_COLUMNS]])
    means = np.exp(weights @ np.hstack([logs, logs - ref_logs]))
    ratio_columns = [f"{column}_ratio" for column in MEASURE_COLUMNS]
    table = pd.DataFrame(means, groups, [*MEASURE_COLUMNS, *ratio_columns])
    return table.assign(score=weights @ pairs["score"].to_numpy()).reset_index()


def compute_group_means(
    cells: pd.DataFrame, keys: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    """Average `columns` in each group of `keys`, weighted as by `build_averaging_matrix`."""
    groups, weights = build_averaging_matrix(cells, keys)
    return pd.DataFrame(weights @ cells[list(columns)].to_numpy(float), groups, list(columns))


def build_averaging_matrix(
    cells: pd.DataFrame, keys: Sequence[str]
) -> tuple[pd.Index, sparse.csr_array]:
    """Build the weights of a nested mean over the rows of `cells`, for each group of `keys`.

    The datasets of a group have equal weight, as do the blocks of a dataset and the rows of a
    block.

    Returns
    -------
    groups : Index of shape (n_groups,)
    weights : sparse array of shape (n_groups, n_rows)
        Each row sums to 1.
    """
    grouped = cells.groupby(list(keys))
    group_indices = parents = grouped.ngroup().to_numpy()
    denominators = np.ones(len(cells))
    for labels in (cells["dataset"], cells["block"], np.arange(len(cells))):
        child_keys = parents * len(cells) + pd.factorize(labels)[0]
        _, first_rows, children = np.unique(child_keys, return_index=True, return_inverse=True)
        n_children = np.bincount(parents[first_rows])
        denominators, parents = denominators * n_children[parents], children
    entries = 1 / denominators, (group_indices, np.arange(len(cells)))
    return grouped.size().index, sparse.csr_array(entries, shape=(grouped.ngroups, len(cells)))


def compute_log_measures(measures: pd.DataFrame) -> Array:
    """Take logarithms for a geometric mean. Zeros, as from a coarse clock, are clipped."""
    return np.log(measures.to_numpy(float).clip(1e-9))


def _get_option_keys(score_table: ScoreTable, axis: str) -> list[str]:
    """Get the keys that parameterize the options of `axis`, such as `strategy.length`."""
    keys = [key for key in score_table.setting_keys if key.startswith(f"{axis}.")]
    return ["scope", *keys] if axis == "imbalance" else keys
