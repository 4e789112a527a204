"""Detecting a change in the distribution of each input column between training and new rows.

An export stores a histogram of each training column, and new rows are counted in the same bins. A
column has drifted if the total variation distance between the two is at least `MIN_DISTANCE`, and a
G-test is significant after Bonferroni correction for the number of columns.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import chi2_contingency

from bench.runtime.operation import Array
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    DateParser,
    InputSchema,
    ParsedRows,
    TextParser,
)
from bench.runtime.scorers.external import to_scipy

type Bins = list[Any]  # by the type of the column: bin edges, levels or words

MIN_DISTANCE = 0.1
FAMILYWISE_ERROR_RATE = 0.01  # the probability of flagging any column of unchanged data
_MAX_LEVELS, _MAX_WORDS, _MAX_SPARSE_COLUMNS, _MAX_ROWS = 20, 100, 1000, 50_000
_MIN_BIN_COUNT = 10  # a rarer level or word would get its bin partly by chance
_HOUR_EDGES = (4, 8, 12, 16, 20)
_WORD = re.compile(r"[^\W\d]+")


@dataclass(frozen=True)
class ColumnProfile:
    """The histogram of one training column.

    Attributes
    ----------
    bins : list
        The inner bin edges of a number or of a time of day, or the levels or words that have a bin.
    fractions : list of float
        The fraction of rows in each bin. The last bin is for missing values.
    n_rows : int
    """

    bins: Bins
    fractions: list[float]
    n_rows: int


@dataclass(frozen=True)
class ColumnDrift:
    """The result of the drift test of one column. `bench score --json` prints these fields.

    Attributes
    ----------
    drifted : bool
    distance : float
        The total variation distance: the fraction of rows that would have to change bins.
    p_value : float
        Of the G-test, before correction.
    change : str
        Describes the bin whose fraction increased most.
    """

    drifted: bool
    distance: float
    p_value: float
    change: str


def build_profiles(schema: InputSchema, parsed: ParsedRows) -> dict[str, ColumnProfile]:
    """Build the histogram of each feature, or of the densest ones if `parsed` is sparse."""
    X, indices = to_scipy(parsed.X), np.arange(len(schema.names))
    if X.shape[0] > _MAX_ROWS:
        X = X[np.random.default_rng(0).choice(X.shape[0], _MAX_ROWS, replace=False)]
    if sparse.issparse(X):
        nonzero_counts = np.bincount(X.indices, minlength=len(indices))
        indices = np.sort(np.argsort(-nonzero_counts, kind="stable")[:_MAX_SPARSE_COLUMNS])
    profiles = {}
    for j, values in _iter_columns(X, indices.tolist()):
        parser, texts = schema.parsers[j], parsed.texts.get(j, ())
        bins = _choose_bins(parser, values[~np.isnan(values)], texts)
        if isinstance(parser, CategoryParser) and not parser.ordered:
            values = _mark_singletons_as_unseen(values, parser)
        fractions = _count_rows_per_bin(parser, bins, values, texts) / len(values)
        profiles[schema.names[j]] = ColumnProfile(bins, fractions.tolist(), len(values))
    return profiles


@dataclass
class DriftMonitor:
    """Accumulates the histograms of new rows, and compares them with the training `profiles`."""

    input_schema: InputSchema
    profiles: Mapping[str, ColumnProfile]
    _counts: dict[int, Array] = field(default_factory=dict, init=False)

    def add_batch(self, parsed: ParsedRows) -> None:
        """Add a batch of new rows to the histograms."""
        names, parsers = self.input_schema.names, self.input_schema.parsers
        indices = [j for j, name in enumerate(names) if name in self.profiles]
        for j, values in _iter_columns(to_scipy(parsed.X), indices):
            bins = self.profiles[names[j]].bins
            counts = _count_rows_per_bin(parsers[j], bins, values, parsed.texts.get(j, ()))
            self._counts[j] = counts + self._counts.get(j, 0)

    def compute_drift(self) -> dict[str, ColumnDrift]:
        """Test each feature, and return the results by name, in order of decreasing distance."""
        drift = {self.input_schema.names[j]: self._test_column(j) for j in self._counts}
        return dict(sorted(drift.items(), key=lambda item: -item[1].distance))

    def _test_column(self, j: int) -> ColumnDrift:
        profile, counts = self.profiles[self.input_schema.names[j]], self._counts[j]
        expected, observed = np.array(profile.fractions), counts / counts.sum()
        distance = float(np.abs(observed - expected).sum() / 2)
        p_value = _compute_p_value(np.array([expected * profile.n_rows, counts]))
        drifted = distance >= MIN_DISTANCE and p_value < FAMILYWISE_ERROR_RATE / len(self._counts)
        k = (observed - expected).argmax()
        bin_name = _format_bin_names(self.input_schema.parsers[j], profile.bins)[k]
        change = f"{bin_name}: {expected[k]:.0%} in training, {observed[k]:.0%} now"
        return ColumnDrift(drifted, distance, p_value, change)


def _iter_columns(X: Array | sparse.sparray, indices: Sequence[int]) -> Iterator[tuple[int, Array]]:
    """Yield each of `indices` with its column as a dense vector."""
    by_column: Any = X.T
    if is_sparse := sparse.issparse(X):
        by_column = by_column.tocsr()
    for j in indices:
        yield j, by_column[j : j + 1].toarray()[0] if is_sparse else by_column[j]


def _choose_bins(parser: ColumnParser, values: Array, texts: Sequence[str]) -> Bins:
    """Choose `ColumnProfile.bins` from the non-missing training `values`."""
    if isinstance(parser, DateParser):  # new dates are always later: compare only the time of day
        return list(_HOUR_EDGES) if (values % 1).any() else []
    if isinstance(parser, TextParser):
        words = Counter(
            word for i in np.unique(values) for word in set(_split_words(texts[int(i)]))
        )
        return [word for word, count in words.most_common(_MAX_WORDS) if count >= _MIN_BIN_COUNT]
    if isinstance(parser, CategoryParser):
        counts = Counter(values.astype(int).tolist()).most_common(_MAX_LEVELS)
        return [parser.levels[index] for index, count in counts if count >= _MIN_BIN_COUNT]
    if not len(values):
        return []
    return np.unique(np.quantile(values, np.arange(1, 10) / 10, method="lower")).tolist()


def _mark_singletons_as_unseen(values: Array, parser: CategoryParser) -> Array:
    """Recode levels that occur once, whose fraction is the Good-Turing estimate for unseen ones."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return np.where(np.isin(values, levels[counts == 1]), len(parser.levels), values)


def _count_rows_per_bin(
    parser: ColumnParser, bins: Bins, values: Array, texts: Sequence[str]
) -> Array:
    """Count the rows in each bin, in the order of `_format_bin_names`."""
    non_missing, n_bins = values[~np.isnan(values)], len(bins) + 1
    if isinstance(parser, TextParser):
        text_counts = np.bincount(non_missing.astype(int), minlength=len(texts))
        counts = _count_words(bins, text_counts, texts)
    elif isinstance(parser, CategoryParser):
        bin_indices = {name: index for index, name in enumerate(bins)}
        level_bins = [bin_indices.get(name, len(bins)) for name in parser.levels]
        row_bins = np.array([*level_bins, n_bins])[non_missing.astype(int)]  # the last is unseen
        counts = np.bincount(row_bins, minlength=n_bins + 1)
    elif isinstance(parser, DateParser):
        hours = (24 * non_missing).round(6) % 24
        counts = np.bincount(np.searchsorted(bins, hours, "right"), minlength=n_bins)
    else:
        counts = np.bincount(np.searchsorted(bins, non_missing), minlength=n_bins)
    return np.append(counts, len(values) - len(non_missing)).astype(float)


def _count_words(vocabulary: list[str], text_counts: Array, texts: Sequence[str]) -> Array:
    """Count each word of `vocabulary`, then all others. The words of one row sum to 1."""
    bin_indices = {word: index for index, word in enumerate(vocabulary)}
    counts = [0.0] * (len(vocabulary) + 1)
    for i in np.flatnonzero(text_counts).tolist():
        words = _split_words(texts[i]) or [""]
        weight = text_counts[i].item() / len(words)
        for word in words:
            counts[bin_indices.get(word, len(vocabulary))] += weight
    return np.array(counts)


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _format_bin_names(parser: ColumnParser, bins: Bins) -> list[str]:
    if isinstance(parser, TextParser):
        names = [*(f"the word {word!r}" for word in bins), "uncommon words"]
    elif isinstance(parser, CategoryParser):
        names = [*map(repr, bins), "uncommon levels", "new levels"]
    elif not bins:
        names = ["filled in"]
    elif isinstance(parser, DateParser):
        names = [f"{start}:00 to {end}:00" for start, end in pairwise([0, *bins, 24])]
    else:
        inner_names = (f"over {low:g} up to {high:g}" for low, high in pairwise(bins))
        names = [f"up to {bins[0]:g}", *inner_names, f"over {bins[-1]:g}"]
    return [*names, "empty"]


def _compute_p_value(counts: Array) -> float:
    """Apply the G-test of homogeneity to two histograms, of shape (2, n_bins)."""
    nonempty = counts[:, counts.any(axis=0)]
    result = chi2_contingency(nonempty, correction=False, lambda_="log-likelihood")
    # For proportional histograms, rounding can make the statistic negative and its p-value NaN.
    return float(result.pvalue) if result.statistic > 0 else 1.0
