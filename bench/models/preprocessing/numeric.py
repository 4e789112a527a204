"""Transformers for numeric columns: standardization, quantile normalization and splines."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from bench.models.preprocessing.block import ColumnBlock, build_block
from bench.multiclass.arrays import Array
from bench.runtime.encoding.columns import PiecewiseLinearEncoder, Scaler

_N_KNOTS = 33
_MAX_RAMPS = 400  # for all columns together; more would slow down linear models


def fit_standard_scaler(
    X: Array, columns: Sequence[int], trends: Collection[int], keep_missing: bool
) -> ColumnBlock:
    """Scale `columns` to mean 0 and variance 1.

    Missing values are imputed with the median, or stay NaN with `keep_missing`. The columns in
    `trends` are clipped to their training range.
    """
    values = X.take(columns, axis=1)
    is_missing = np.isnan(values)
    median = np.zeros(len(columns))
    if is_missing.any():
        partly_missing = np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0))
        median[partly_missing] = np.nanquantile(
            values[:, partly_missing], 0.5, axis=0, method="lower"
        )
        np.copyto(values, median, where=is_missing)
    center, std = values.mean(axis=0), values.std(axis=0)
    scale = 1 / np.where(std > 1e-14 * np.abs(center), std, 1)
    fill_values = np.where(is_missing.any(axis=0), (median - center) * scale, 0)
    low, high = np.full(len(columns), -np.inf), np.full(len(columns), np.inf)
    is_trend = np.isin(columns, list(trends))
    low[is_trend], high[is_trend] = values[:, is_trend].min(axis=0), values[:, is_trend].max(axis=0)
    if keep_missing:
        fill_values[:] = np.nan
    return build_block(Scaler(np.array(columns), low, high, center, scale, fill_values), X)


def fit_quantile_transform(X: Array, columns: Sequence[int]) -> ColumnBlock:
    """Map `columns` to about standard normal values, by interpolating between their quantiles.

    Missing values are imputed with the median.
    """
    knots, knot_values = np.zeros((2, len(columns), _N_KNOTS))
    for index, j in enumerate(columns):
        if len(non_missing := _sort_non_missing(X, j)):
            knots[index] = column_knots = _select_quantiles(non_missing, _N_KNOTS)
            ranks = (
                non_missing.searchsorted(column_knots)
                + non_missing.searchsorted(column_knots, "right")
            ) / (2 * len(non_missing))
            normal_scores = ndtri(np.clip(ranks, 0.005, 0.995))
            values = np.interp(non_missing, column_knots, normal_scores)
            knot_values[index] = (normal_scores - values.mean()) / max(values.std(), 1e-3)
    return build_block(
        PiecewiseLinearEncoder(
            np.array(columns), knots, knot_values, knot_values[:, _N_KNOTS // 2].copy()
        ),
        X,
    )


def fit_splines(X: Array, columns: Sequence[int]) -> ColumnBlock:
    """Expand `columns` into a linear spline basis: one clipped ramp between adjacent quantiles.

    A column with missing values also gets a missing-value indicator.
    """
    n_pieces = int(np.clip(min(0.75 * len(X) ** (1 / 3), _MAX_RAMPS / len(columns)), 2, 16))
    ramps: list[tuple[float, ...]] = []  # the fields of Scaler
    for j in columns:
        non_missing = _sort_non_missing(X, j)
        knots = (
            np.unique(_select_quantiles(non_missing, n_pieces + 1))
            if len(non_missing)
            else non_missing
        )
        for low, high in pairwise(knots):
            ramps.append((j, low, high, non_missing.clip(low, high).mean(), 1 / (high - low), 0))
        if len(non_missing) < len(X) or len(knots) == 1:
            ramps.append((j, 0, 0, 0, 0, float(len(non_missing) < len(X))))
    source_columns, *scaler_fields = np.array(ramps, float).T.copy()
    return build_block(Scaler(source_columns.astype(int), *scaler_fields), X)


def build_constant_block(X: Array) -> ColumnBlock:
    """Build one column of zeros, for a table that yields no other feature."""
    return build_block(Scaler(np.zeros(1, int), *np.zeros((5, 1))), X)


def _sort_non_missing(X: Array, column: int) -> Array:
    return np.sort(X[~np.isnan(X[:, column]), column])


def _select_quantiles(sorted_values: Array, count: int) -> Array:
    return sorted_values[np.linspace(0, len(sorted_values) - 1, count).round().astype(int)]
