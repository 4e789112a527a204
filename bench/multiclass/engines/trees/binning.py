"""Encoding of feature values as small integer codes, on which the trees are grown.

- `rank_features`, for decision trees and forests, gives each distinct value its own 16-bit code.
  The candidate splits are therefore those of the original values.
- `bin_features`, for boosting, groups the values into at most 255 quantile bins.

Both sort each feature, derive ascending edges from it, and find each value's code by binary search.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.trees.kernels import disable_unrolling, int64, kernel, uint64
from bench.multiclass.engines.trees.thread_pool import MapFunction
from bench.multiclass.simd import where
from bench.runtime.scorers.base import split_row_blocks

MAX_RANKS = 2**16 - 1
MAX_FLOAT = np.finfo(float).max  # as a threshold, it separates missing values from all numbers
_MAX_QUANTILE_ROWS = 200_000
_SEARCH_BLOCK_ROWS = 256
_FEATURES_PER_GROUP = 8  # that many float64 values fill a cache line


class RankedFeatures(NamedTuple):
    """Each value's rank among the distinct values of its feature.

    Attributes
    ----------
    codes : uint16 ndarray of shape (n_features, n_rows)
        The rank from 1, or 0 for a missing value.
    values : ndarray of shape (n_codes,)
        Code c of feature f stands for `values[starts[f] + c]`.
    starts : ndarray of shape (n_features + 1,)
    """

    codes: Array
    values: Array
    starts: Array


class BinnedFeatures(NamedTuple):
    """The bin of each value, in columns that a histogram split can treat alike.

    A constant feature has no column. A feature with missing values has two: they are in the last
    bin of one and in the first bin of the other, so a split can send them either way.

    Attributes
    ----------
    n_features : int
    by_row : uint8 ndarray of shape (n_rows, n_columns)
        The bin indices, laid out for building histograms.
    by_column : uint8 ndarray of shape (n_columns, n_rows)
        Their transpose, for partitioning rows.
    features : ndarray of shape (n_columns,)
        As `TreeEnsemble.features`: twice the feature's index, plus 1 if missing values go right.
    has_missing : bool ndarray of shape (n_columns,)
    n_bins : ndarray of shape (n_columns,)
    thresholds : ndarray of shape (n_columns, max(n_bins))
        The inclusive upper edge of each bin but the last.
    """

    n_features: int
    by_row: Array
    by_column: Array
    features: Array
    has_missing: Array
    n_bins: Array
    thresholds: Array


def rank_features(X: Array, parallel_map: MapFunction = map) -> RankedFeatures:
    """Rank the values of each feature of `X`, of shape (n_rows, n_features).

    If a feature has more than `MAX_RANKS` distinct values, that many evenly spaced ones are
    ranked, and each value takes the code of the nearest.
    """
    codes = np.empty(X.shape[::-1], np.uint16)

    def rank_feature(feature: int, column: Array) -> Array:
        distinct = _drop_duplicates(_sort_non_missing(column))
        if len(distinct) > MAX_RANKS:
            distinct = distinct[np.linspace(0, len(distinct) - 1, MAX_RANKS).astype(int)]
        _digitize(column, _compute_midpoints(distinct), codes[feature])
        return np.concatenate([[np.nan], distinct])

    values = list(_map_features(rank_feature, X, parallel_map))
    return RankedFeatures(codes, np.concatenate(values), np.cumsum([0, *map(len, values)]))


def bin_features(X: Matrix, max_bins: int, parallel_map: MapFunction = map) -> BinnedFeatures:
    """Bin each feature of `X` as scikit-learn's histogram boosting does on unweighted rows."""
    n_rows = X.shape[0]
    subsample: Array | slice = slice(None)
    if n_rows > _MAX_QUANTILE_ROWS:
        rng = np.random.default_rng(0)
        subsample = np.sort(rng.choice(n_rows, _MAX_QUANTILE_ROWS, replace=False))

    def bin_feature(feature: int, column: Array) -> list[tuple[Array, int, bool, Array]]:
        """Return the codes, encoded feature, `has_missing` and edges of its one or two columns."""
        edges = _compute_bin_edges(_sort_non_missing(column[subsample]), max_bins)
        codes = np.empty(n_rows, np.uint16)
        _digitize(column, edges, codes)
        if codes.all():
            return [((codes - 1).astype(np.uint8), 2 * feature, False, edges)]
        missing_last = np.where(codes, codes - 1, len(edges) + 1)
        return [
            (missing_last.astype(np.uint8), 2 * feature + 1, True, np.append(edges, MAX_FLOAT)),
            (codes.astype(np.uint8), 2 * feature, True, np.append(-np.inf, edges)),
        ]

    columns = list(chain.from_iterable(_map_features(bin_feature, X, parallel_map)))
    non_constant = [column for column in columns if len(column[-1])] or columns[:1]
    codes, features, has_missing, edges = zip(*non_constant, strict=True)
    n_bins = np.array([len(column_edges) + 1 for column_edges in edges])
    thresholds = np.zeros((len(n_bins), n_bins.max()))
    thresholds[np.arange(n_bins.max()) < n_bins[:, None] - 1] = np.concatenate(edges)
    by_column = np.array(codes)
    by_row = np.empty(by_column.shape[::-1], np.uint8)
    for rows in split_row_blocks(n_rows, len(n_bins), 2**15):
        by_row[rows] = by_column[:, rows].T
    metadata = np.array(features), np.array(has_missing), n_bins, thresholds
    return BinnedFeatures(X.shape[1], by_row, by_column, *metadata)


def _map_features[R](
    function: Callable[[int, Array], R], X: Matrix, parallel_map: MapFunction
) -> Iterator[R]:
    """Call `function` with each feature's index and a contiguous float64 copy of its values."""
    X = X.tocsc() if sparse.issparse(X) else X

    def map_group(start: int) -> list[R]:
        group = X[:, start : start + _FEATURES_PER_GROUP].T
        columns = np.empty(group.shape)
        if sparse.issparse(group):
            group.toarray(out=columns)
        else:
            for rows in split_row_blocks(len(X), _FEATURES_PER_GROUP, 2**13):
                columns[:, rows] = group[:, rows]
        return [function(start + index, column) for index, column in enumerate(columns)]

    return chain.from_iterable(parallel_map(map_group, range(0, X.shape[1], _FEATURES_PER_GROUP)))


def _sort_non_missing(column: Array) -> Array:
    """Sort `column` without its NaN, and clip infinities to the largest finite floats."""
    values = np.sort(column)
    if values[0] > -np.inf and values[-1] < np.inf:
        return values
    return values[: values.searchsorted(np.nan)].clip(-MAX_FLOAT, MAX_FLOAT)


def _drop_duplicates(ascending: Array) -> Array:
    return np.concatenate([ascending[:1], ascending[1:][ascending[1:] > ascending[:-1]]])


def _compute_midpoints(distinct: Array) -> Array:
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    # Adjacent floats have no midpoint, so the lower one separates them.
    return np.where(midpoints < distinct[1:], midpoints, distinct[:-1])


def _compute_bin_edges(ascending: Array, max_bins: int) -> Array:
    """Return the midpoints of the distinct values or, if there are too many, the quantiles."""
    if len(distinct := _drop_duplicates(ascending)) <= max_bins:
        return _compute_midpoints(distinct)
    indices, remainders = np.divmod(np.arange(1, max_bins) * len(ascending), max_bins)
    return _drop_duplicates(ascending[indices - (remainders == 0)] / 2 + ascending[indices] / 2)


@kernel
def _digitize(column: Array, edges: Array, codes: Array) -> None:
    """Set each code to 1 plus the number of edges below the value, or to 0 for NaN.

    The binary searches of a block of rows advance in lockstep, which hides the memory latency.

    Parameters
    ----------
    column : ndarray of shape (n_rows,)
    edges : ndarray of shape (n_edges,)
        Ascending.
    codes : uint16 ndarray of shape (n_rows,)
        The output.
    """
    disable_unrolling()
    for start in range(0, len(column), _SEARCH_BLOCK_ROWS):
        values = column[start : start + _SEARCH_BLOCK_ROWS]
        block_codes = codes[start : start + _SEARCH_BLOCK_ROWS]
        for i in range(len(values)):
            block_codes[i] = values[i] == values[i]
        size = len(edges) + 1
        while size > 1:
            half = size >> 1
            for i in range(len(values)):
                candidate = block_codes[i] + half
                is_above = edges[uint64(max(candidate - 2, 0))] < values[i]
                block_codes[i] = where(is_above, candidate, int64(block_codes[i]))
            size -= half
