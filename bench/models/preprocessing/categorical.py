"""Encoders for nominal columns. A missing value is treated as a separate level."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bench.models.preprocessing.block import ColumnBlock, build_block
from bench.models.preprocessing.column_groups import ColumnGroups
from bench.multiclass.arrays import Array
from bench.runtime.encoding.columns import LookupEncoder, OneHotEncoder


def split_by_cardinality(groups: ColumnGroups, max_levels: int) -> tuple[list[int], list[int]]:
    """Split the nominal columns into those with at most `max_levels` levels, and the others."""
    is_low_cardinality = {
        j: np.count_nonzero(_count_levels(groups.X[:, j])) <= max_levels for j in groups.nominal
    }
    low = [j for j, is_low in is_low_cardinality.items() if is_low]
    high = [j for j, is_low in is_low_cardinality.items() if not is_low]
    return low, high


def fit_one_hot(X: Array, columns: Sequence[int]) -> ColumnBlock:
    """Fit a one-hot encoder, with one output for each level that occurs in `X`."""
    tables, spans, n_outputs = [], [], 0
    for j in columns:
        is_observed = _count_levels(X[:, j]) > 0
        tables.append(
            np.where(is_observed, n_outputs + np.cumsum(is_observed) - 1, -1).astype(np.int32)
        )
        spans.append((n_outputs, n_outputs := n_outputs + int(is_observed.sum())))
    return build_block(OneHotEncoder(_build_lookup(columns, tables), n_outputs), X, spans)


def fit_category_ranks(X: Array, columns: Sequence[int], targets: Array) -> ColumnBlock:
    """Encode each level as its rank along the first principal axis of the mean `targets`.

    One tree split on that rank then separates the levels about as well as the best subset would.

    References
    ----------
    Coppersmith, Hong and Hosking (1999). Partitioning nominal attributes in decision trees. Data
    Mining and Knowledge Discovery 3, 197-217.
    """
    tables = []
    for j in columns:
        counts, table_indices = _count_levels(X[:, j]), _to_table_indices(X[:, j])
        rows = np.arange(len(X))
        target_sums = (
            sparse.csr_array((np.ones(len(X)), (table_indices, rows)), (len(counts), len(X)))
            @ targets
        )
        principal_axis = np.linalg.svd(
            target_sums / np.sqrt(counts + 1)[:, None], full_matrices=False
        )[2][0]
        scores = target_sums @ principal_axis / (counts + 1)
        scores *= np.sign(scores[np.abs(scores).argmax()])
        observed_levels = np.flatnonzero(counts[1:]) + 1
        table = np.full(len(counts), np.nan)
        table[observed_levels[np.argsort(scores[observed_levels], kind="stable")]] = np.linspace(
            -1, 1, len(observed_levels)
        )
        tables.append(table)
    return build_block(_build_lookup(columns, tables), X, [(j, j + 1) for j in range(len(columns))])


def fit_frequencies(X: Array, columns: Sequence[int]) -> ColumnBlock:
    """Encode each level as its scaled log count.

    A training row counts itself, so counts of 0, 1 and 2 get the same value.
    """
    tables = [np.log(np.maximum(_count_levels(X[:, j]), 2)) / np.log(len(X) + 1) for j in columns]
    return build_block(_build_lookup(columns, tables), X, [(j, j + 1) for j in range(len(columns))])


def _count_levels(codes: Array) -> Array:
    """Count the rows of each lookup entry: missing, each level, and unseen (always 0)."""
    return np.append(np.bincount(_to_table_indices(codes)), 0)


def _to_table_indices(codes: Array) -> Array:
    return np.fmax(codes, -1).astype(np.intp) + 1


def _build_lookup(columns: Sequence[int], tables: list[Array]) -> LookupEncoder:
    level_counts = np.array([len(table) - 2 for table in tables])
    return LookupEncoder(np.array(columns), level_counts, np.concatenate(tables))
