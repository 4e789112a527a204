"""Rows with equal features: which of them are copies, and which repeat by chance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.leakage.candidates import GroupingCandidate
from bench.data.leakage.embedding import split_words
from bench.data.leakage.partitions import (
    count_groups,
    count_split_groups,
    is_contiguous,
    is_underdispersed,
    merge_groups,
)
from bench.utils.formatting import format_count
from bench.utils.splitting import Grouping
from bench.utils.types import Floats, Indices, Mask

type Matrix = Floats | sparse.csr_array

_MAX_SAMPLED_TEXTS = 5000


def find_duplicates(dataset: Dataset) -> Indices:
    """Label the rows that have equal features, dates aside."""
    return pd.factorize(_hash_rows(_select_undated_features(dataset)))[0]


def group_duplicates(dataset: Dataset) -> Dataset:
    """Keep duplicates in one fold, unless they are natural repeats."""
    if any(grouping.kind == "duplicates" for grouping in dataset.groupings):
        return dataset
    X = _select_undated_features(dataset)
    duplicates = pd.factorize(_hash_rows(X))[0]
    if not (repeat_count := len(duplicates) - count_groups(duplicates)):
        return dataset
    ignores_dates = X.shape[1] < len(dataset.features)
    summary = f"{format_count(repeat_count, 'row')} with the same features as an earlier one"
    summary += ", dates aside" if ignores_dates else ""
    if _are_natural(X, dataset.y, repeat_count):
        note = f"{summary}: the features are coarse, so repeats are natural and are not grouped."
        if any(feature.kind == "text" for feature in dataset.features):
            note = f"{summary}: they were not found to inflate the score, and are not grouped."
        return dataset if ignores_dates else dataset.with_notes(note)
    groups = merge_groups(dataset.groups, duplicates)
    note = f"{summary}: the copies of a row stay in one fold."
    if split_count := count_split_groups(duplicates, groups):
        note = (
            f"{summary}. The copies of {format_count(split_count, 'row')} lie in groups that are "
            "too large to merge, and may cross the folds."
        )
    groupings = (*dataset.groupings, Grouping("duplicates"))
    dataset = replace(dataset, groups=groups, groupings=groupings).with_notes(note)
    if (is_test := dataset.is_test) is not None and (
        seen_count := int(np.isin(duplicates[is_test], duplicates[~is_test]).sum())
    ):
        note = f"The given split tests {format_count(seen_count, 'row')} that it also trains on."
        return dataset.with_notes(note)
    return dataset


def propose_duplicates(dataset: Dataset, duplicates: Indices) -> Iterator[GroupingCandidate]:
    """Propose the duplicates that `group_duplicates` may mistake for natural repeats.

    Permuting columns reproduces the repeats of a single text column, and of a few rows that were
    copied many times. Such rows are copies if recombining them mostly gives unseen rows.
    """
    repeated_fraction = (np.bincount(duplicates)[duplicates] > 1).mean()
    if repeated_fraction < 0.02:
        return
    X = _select_undated_features(dataset)
    text_columns = [j for j, feature in enumerate(dataset.features) if feature.kind == "text"]
    if text_columns:
        seen_fraction = min(_recombine_words(dataset, j) for j in text_columns)
    elif is_underdispersed(duplicates) or is_contiguous(duplicates):
        seen_fraction = np.isin(_hash_rows(_permute_columns(X, dataset.y)), _hash_rows(X)).mean()
    else:
        return
    if seen_fraction < repeated_fraction / 2:
        yield GroupingCandidate("duplicates", duplicates, "Rows with the same features")


def find_crossing_copies(dataset: Dataset, duplicates: Indices) -> Mask:
    """Mark the copies whose first occurrence is in a group that cannot be merged with theirs."""
    groups = merge_groups(dataset.groups, duplicates)
    first_rows = np.unique(duplicates, return_index=True)[1]
    is_crossing = groups != groups[first_rows][duplicates]
    if not is_crossing.any() or any(propose_duplicates(dataset, duplicates)):
        return is_crossing
    repeat_count = len(duplicates) - len(first_rows)
    return is_crossing & (
        not _are_natural(_select_undated_features(dataset), dataset.y, repeat_count)
    )


def _are_natural(X: Matrix, y: Indices, repeat_count: int) -> bool:
    """Whether rows repeat a third as often after each column is permuted within each class.

    New rows will then be repeats too, and holding them out would understate the scores.
    """
    chance_count = len(y) - len(pd.unique(_hash_rows(_permute_columns(X, y))))
    return chance_count >= max(repeat_count / 3, 4)


def _recombine_words(dataset: Dataset, column: int) -> float:
    """The fraction of texts that are still in the data after permuting words within classes."""
    codes = dataset.X[:, [column]]
    codes = (codes.toarray() if sparse.issparse(codes) else codes)[:, 0]
    rng, levels = np.random.default_rng(0), dataset.features[column].levels
    rows = rng.permutation(np.flatnonzero(~np.isnan(codes)))[:_MAX_SAMPLED_TEXTS]
    if not len(rows):
        return 1.0
    rows = rows[dataset.y[rows].argsort(kind="stable")]
    text_indices, words = split_words([levels[int(code)] for code in codes[rows]])
    permutation = np.lexsort((rng.random(len(words)), dataset.y[rows][text_indices]))
    weights = rng.integers(2**40, size=words.max() + 1)[words]
    recombined = np.bincount(text_indices, weights[permutation])
    return float(np.isin(recombined, np.bincount(text_indices, weights)).mean())


def _select_undated_features(dataset: Dataset) -> Matrix:
    columns = [j for j, feature in enumerate(dataset.features) if feature.kind != "date"]
    return dataset.X[:, columns] if 0 < len(columns) < len(dataset.features) else dataset.X


def _hash_rows(X: Matrix) -> NDArray[np.uint64]:
    salts = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    if isinstance(X, np.ndarray):
        blocks = np.array_split(X, 1 + X.size // 2**20)
        return np.concatenate([_hash_values(block) @ salts for block in blocks])
    sums = np.cumsum(np.append(np.uint64(0), _hash_values(X.data) * salts[X.indices]))
    return np.diff(sums[X.indptr])


def _hash_values(values: Floats) -> NDArray[np.uint64]:
    canonical = np.where(np.isnan(values), np.inf, values + 0.0)  # one encoding of NaN and of zero
    return pd.util.hash_array(canonical.ravel()).reshape(values.shape)


def _permute_columns(X: Matrix, y: Indices) -> Matrix:
    """Permute each column independently within each class."""
    rng, classes = np.random.default_rng(0), [X[y == label] for label in np.unique(y)]
    if isinstance(X, np.ndarray):
        return np.vstack([rng.permuted(np.sort(block, axis=0), axis=0) for block in classes])
    blocks = [sparse.csc_array(block) for block in classes]
    for block in blocks:
        for j in np.flatnonzero(value_counts := np.diff(block.indptr)):
            rows = rng.choice(block.shape[0], value_counts[j], replace=False)
            block.indices[block.indptr[j] : block.indptr[j + 1]] = rows
    return sparse.vstack([block.tocsr() for block in blocks], format="csr")
