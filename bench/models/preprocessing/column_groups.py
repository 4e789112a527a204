"""Grouping the columns of a training set by how they are encoded."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.multiclass.arrays import Array, Matrix
from bench.runtime.encoding.dates import CALENDAR_PARTS, CalendarEncoder
from bench.runtime.encoding.encoder import SparseScaler
from bench.runtime.encoding.text import Texts
from bench.runtime.scorers.external import to_scipy

_MAX_PAIRED_DATES = 5  # the first dates, whose pairwise differences become features
_TWO_YEARS_IN_DAYS = 730


@dataclass(frozen=True, eq=False)
class ColumnGroups:
    """The training data, and the indices of its columns of each type.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The dense columns, followed by the outputs of `calendar`. All lists index its columns.
    texts : mapping of int to sequence of str
        The distinct strings of each text column.
    sparse_scaler : SparseScaler or None
    X_sparse : sparse matrix or None
        For a sparse dataset, the scaler of its numeric columns and the scaled columns.
    calendar : CalendarEncoder or None
    numeric : list of int
        Includes `ordinal`, `trends` and the differences between dates.
    ordinal, nominal : list of int
    trends : list of int
        Dates that are used as numbers.
    cycles : list of int
        Cyclic parts of dates, such as the weekday.
    """

    X: Array
    texts: Texts
    sparse_scaler: SparseScaler | None
    X_sparse: Matrix | None
    calendar: CalendarEncoder | None
    numeric: list[int]
    ordinal: list[int]
    trends: list[int]
    cycles: list[int]
    nominal: list[int]


def group_columns(train: Dataset) -> ColumnGroups:
    """Group the columns of `train` by type, and append the calendar features of its dates."""
    X, texts, features = train.X, train.parsed_rows.texts, train.features
    scaler = X_sparse = None
    if sparse.issparse(X):
        scaler = _fit_sparse_scaler(train)
        scaled, X, texts = scaler.split_and_scale(X, texts)
        X_sparse = to_scipy(scaled)
        features = tuple(features[j] for j in scaler.dense_columns)

    def find_columns(*kinds: str) -> list[int]:
        return [j for j, feature in enumerate(features) if feature.kind in kinds]

    dates, numeric, calendar = find_columns("date"), find_columns("numeric", "ordinal"), None
    trends = [j for j in dates if "trend" in features[j].date_parts]
    cycles = [
        len(features) + date_index * len(CALENDAR_PARTS) + CALENDAR_PARTS.index(part)
        for date_index, j in enumerate(dates)
        for part in features[j].date_parts
        if part != "trend" and not (part == "month" and _is_short_time_series(X[:, j], train))
    ]
    if dates:
        pairs = np.array(list(combinations(trends[:_MAX_PAIRED_DATES], 2)), int).reshape(-1, 2)
        calendar = CalendarEncoder(np.array(dates), pairs)
        X = calendar.append_features(X)
        numeric += [*trends, *range(X.shape[1] - len(pairs), X.shape[1])]
    ordinal, nominal = find_columns("ordinal"), find_columns("nominal")
    return ColumnGroups(
        X, texts, scaler, X_sparse, calendar, numeric, ordinal, trends, cycles, nominal
    )


def _is_short_time_series(days: Array, train: Dataset) -> bool:
    """Check for time-ordered data of under two years, where a month only identifies a period."""
    span = np.fmax.reduce(days) - np.fmin.reduce(days)
    return train.time is not None and span < _TWO_YEARS_IN_DAYS


def _fit_sparse_scaler(train: Dataset) -> SparseScaler:
    max_abs = np.zeros(len(train.features))
    np.fmax.at(max_abs, train.X.indices, np.abs(train.X.data))
    dense_columns = np.flatnonzero([feature.kind != "numeric" for feature in train.features])
    return SparseScaler(1 / np.where(max_abs > 0, max_abs, 1), dense_columns)
