"""Forward validation against shuffled folds on the same test rows.

`measure_temporal_leakage` runs the comparison with naive Bayes on a sample, to choose the protocol.
`make_shuffled_folds` gives the folds for running it with a cell's own model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset, Feature
from bench.data.leakage.comparison import AccuracyComparison
from bench.utils.splitting import Fold, predict_out_of_fold
from bench.utils.types import Floats, Indices, Mask

_MAX_ROWS = 8000
_MAX_FEATURES = 60
_MAX_WORDS = 30  # per text
_N_BINS = 8


def measure_temporal_leakage(dataset: Dataset, time: Floats) -> AccuracyComparison | None:
    """Compare predicting later rows from earlier ones with predicting them from nearby rows.

    Both fits use equally many training rows. The shuffled fit weights the rows nearest in time
    most, as a learner that sees their dates can. The forward fit has the same weights in random
    order, so if time is irrelevant the two differ only by chance.

    Parameters
    ----------
    dataset : Dataset
    time : ndarray of shape (n_rows,)
        The time of each row. Rows with NaN are ignored.

    Returns
    -------
    AccuracyComparison or None
        None if there are too few rows for forward folds.
    """
    rng = np.random.default_rng(0)
    time_order = time.argsort(kind="stable")[: np.count_nonzero(~np.isnan(time))]
    rows = rng.permutation(time_order)[:_MAX_ROWS]  # independent of the order of the file
    sample = replace(dataset, time=time).take(rows)
    if len(rows) < 50 or not (folds := sample.splitter.make_forward_folds(5, 0)):
        return None
    tokens = _build_token_matrix(sample, time[rows])
    groups = np.arange(len(rows)) if sample.groups is None else sample.groups
    parts = rng.integers(4, size=groups.max() + 1)[groups]
    shuffled_folds = list(_make_nearest_folds(folds, time[rows], groups, parts))
    forward_folds = [replace(fold, train=rng.permutation(fold.train)) for fold in folds]

    def compute_row_hits(folds: Sequence[Fold]) -> Mask:
        tested, hits = predict_out_of_fold(
            folds, lambda fold: _compute_hits(tokens, sample.y, fold.train, fold.test)
        )
        return hits[tested.argsort()]

    return AccuracyComparison.from_hits(
        compute_row_hits(shuffled_folds), compute_row_hits(forward_folds)
    )


def make_shuffled_folds(
    dataset: Dataset, forward_folds: Sequence[Fold], n_folds: int, seed: int
) -> list[Fold]:
    """Make `n_folds` folds that ignore `dataset.time`, and test the rows of `forward_folds`.

    Their score is comparable with the forward score, which leaves out the earliest rows.
    """
    tested = np.concatenate([fold.test for fold in forward_folds])
    folds = replace(dataset.splitter, time=None).make_folds(n_folds, seed)
    return [replace(fold, test=np.intersect1d(fold.test, tested)) for fold in folds]


def _make_nearest_folds(
    forward_folds: Sequence[Fold], time: Floats, groups: Indices, parts: Indices
) -> Iterator[Fold]:
    """Split each forward fold's test rows by `parts`, and train on the nearest rows in time.

    `train` is as long as in the forward fold, ordered by distance, and has no tested group.
    """
    time_ranks = time.argsort(kind="stable").argsort()
    for fold in forward_folds:
        by_distance = np.abs(time_ranks - time_ranks[fold.test].mean()).argsort(kind="stable")
        for part in np.unique(parts[fold.test]):
            test = fold.test[parts[fold.test] == part]
            is_trainable = ~np.isin(groups[by_distance], groups[test])
            yield Fold(by_distance[is_trainable][: len(fold.train)], test)


def _compute_hits(tokens: sparse.csr_array, y: Indices, train: Indices, test: Indices) -> Mask:
    """Mark the `test` rows that naive Bayes gets right. Weights decay along `train`."""
    weights = 0.05 + np.exp(-np.arange(len(train)) / (0.15 * len(y)))
    class_weights = np.bincount(y[train], weights)
    test_tokens = np.unique(tokens[test].indices)
    weights_by_class = sparse.csr_array((weights, (y[train], train)), (len(class_weights), len(y)))
    counts = (weights_by_class @ tokens)[:, test_tokens].toarray().T
    expected = counts.sum(axis=1, keepdims=True) * class_weights / class_weights.sum()
    log_ratios = np.log((counts + 0.5) / (expected + 0.5))
    return (tokens[test][:, test_tokens] @ log_ratios + np.log(class_weights + 0.1)).argmax(
        axis=1
    ) == y[test]


def _build_token_matrix(sample: Dataset, time: Floats) -> sparse.csr_array:
    """One-hot encode each row's levels, numeric bins, words and short time periods."""
    all_rows = np.arange(len(time))
    encodings = []
    # Without autocorrelation, the time bins would only add noise.
    if _is_autocorrelated(sample.y[time.argsort(kind="stable")]):
        encodings += [(all_rows, _assign_bins(time, len(time) // n_rows)) for n_rows in (4, 24)]
    feature_order = np.argsort(
        [feature.kind == "numeric" for feature in sample.features], kind="stable"
    )
    X = sample.X[:, feature_order[:_MAX_FEATURES]]
    for j, values in zip(feature_order, (X.toarray() if sparse.issparse(X) else X).T, strict=False):
        feature = sample.features[j]
        if feature.kind == "text":
            encodings.append(_encode_words(feature, values))
        elif feature.kind == "date":
            encodings += [
                (all_rows, _assign_bins(values % 1)),
                (all_rows, _assign_bins(values // 1 % 7)),
            ]
        else:
            encodings.append((all_rows, values if feature.levels else _assign_bins(values)))
    blocks = []
    for rows, codes in encodings:
        distinct, columns = np.unique(codes, return_inverse=True)
        shape = len(time), len(distinct)
        blocks.append(sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape))
    return sparse.hstack(blocks, format="csr")


def _is_autocorrelated(y: Indices) -> bool:
    """Whether consecutive labels are equal significantly more often than by chance."""
    chance_agreement = np.sum((np.bincount(y) / len(y)) ** 2)
    return bool((y[1:] == y[:-1]).mean() > chance_agreement + max(0.1, 2 / np.sqrt(len(y))))


def _encode_words(feature: Feature, values: Floats) -> tuple[Indices, Indices]:
    """Return the row index and an integer code for each distinct word of each text."""
    vocabulary: dict[str, int] = {}
    pairs = []
    for row in np.flatnonzero(~np.isnan(values)).tolist():
        words = feature.levels[int(values[row])].lower().split(None, _MAX_WORDS)[:_MAX_WORDS]
        pairs += [
            (row, vocabulary.setdefault(word, len(vocabulary))) for word in dict.fromkeys(words)
        ]
    rows, word_codes = np.array(pairs, int).reshape(-1, 2).T
    return rows, word_codes


def _assign_bins(values: Floats, n_bins: int = _N_BINS) -> Indices:
    """Assign `values` to quantile bins, with -1 for a missing value."""
    edges = np.sort(values)[np.arange(1, n_bins) * len(values) // n_bins]
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
