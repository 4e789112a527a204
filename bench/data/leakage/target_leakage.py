"""Detection of columns that nearly determine the class, and so may be derived from it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.utils.types import Floats, Indices

_MIN_ROWS, _MAX_ROWS = 40, 3_000
_MIN_ROWS_PER_INTEGER, _MIN_ROWS_PER_DECIMAL = 4, 10  # per distinct value, of a discrete column
_MIN_CHANGES_BY_CHANCE = 10
_MIN_DISCRETE_SCORE = 0.7  # for one discrete column
_MIN_EXACT_SCORE = 0.97  # for the ranges of a numeric column, and for a combination of columns
_MAX_COMBINATION_SIZE = 4
_MAX_COMBINATION_CANDIDATES = 12
_MAX_COMBINATIONS_PER_CLASS = 2


@dataclass(frozen=True)
class _DiscreteColumn:
    name: str
    codes: Indices
    score: float


def find_suspect_columns(dataset: Dataset, exempt: Collection[str] = ()) -> tuple[str, ...]:
    """Find the columns from which a lookup table predicts the class.

    The data cannot show whether such a column is known before the class is, so it stays a feature.

    Parameters
    ----------
    dataset : Dataset
        A seeded sample of its rows is examined.
    exempt : collection of str
        Columns that the user has confirmed as features.

    Returns
    -------
    tuple of str
        Each column that predicts the class alone, and a combination that does so jointly.
    """
    if len(dataset.y) < _MIN_ROWS:
        return ()
    sample = dataset.take(np.random.default_rng(0).permutation(len(dataset.y))[:_MAX_ROWS])
    y = np.unique(sample.y, return_inverse=True)[1]
    if not y.any():
        return ()
    suspects, candidates = [], []
    for index, values in _iterate_columns(sample):
        feature = sample.features[index]
        if (name := feature.source or feature.name) in exempt:
            continue
        distinct, codes = np.unique(values, return_inverse=True)  # NaN is one value
        min_rows = _MIN_ROWS_PER_DECIMAL if (distinct % 1 > 0).any() else _MIN_ROWS_PER_INTEGER
        is_discrete = min_rows * len(distinct) <= len(y)
        score = _score_lookup(codes, y) if is_discrete else 0.0
        is_ordered = feature.kind in ("numeric", "date")
        if score >= _MIN_DISCRETE_SCORE or (is_ordered and _has_class_ranges(codes, y)):
            suspects.append(name)
        elif is_discrete and 1 < len(distinct) <= y.max() + 1:
            candidates.append(_DiscreteColumn(name, codes, score))
    names = {*suspects, *_find_combination(candidates, y)}
    return tuple(feature.name for feature in dataset.features if feature.name in names)


def _iterate_columns(sample: Dataset) -> Iterator[tuple[int, Floats]]:
    """Yield each column's index and values, except for sparse columns that are mostly zero."""
    if not sparse.issparse(sample.X):
        return enumerate(sample.X.T)
    indices = np.flatnonzero(np.bincount(sample.X.indices) >= len(sample.y) / 3)
    return zip(indices.tolist(), sample.X[:, indices].toarray().T, strict=True)


def _score_lookup(codes: Indices, y: Indices) -> float:
    """Score the prediction of a row's class by a random other row that has the same code.

    The score is the lower of the expected accuracy and balanced accuracy, each rescaled so that
    chance is 0 and a perfect prediction is 1.
    """
    class_sizes = np.bincount(y)
    _, pairs, pair_sizes = np.unique(
        codes * len(class_sizes) + y, return_inverse=True, return_counts=True
    )
    agreement = (pair_sizes[pairs] - 1) / np.maximum(np.bincount(codes)[codes] - 1, 1)
    scores = agreement.mean(), np.mean(np.bincount(y, agreement) / class_sizes)
    chances = np.sum((class_sizes / len(y)) ** 2), 1 / len(class_sizes)
    return min(
        (score - chance) / (1 - chance) for score, chance in zip(scores, chances, strict=True)
    )


def _has_class_ranges(codes: Indices, y: Indices) -> bool:
    """Whether sorting by `codes` sorts the rows into runs of one class. `y` is in random order."""
    y_sorted = y[codes.argsort(kind="stable")]
    change_count = np.count_nonzero(np.diff(y_sorted)) - y.max()
    changes_by_chance = len(y) * (1 - np.sum((np.bincount(y) / len(y)) ** 2)) - y.max()
    is_testable = changes_by_chance >= _MIN_CHANGES_BY_CHANCE
    return bool(is_testable and change_count < (1 - _MIN_EXACT_SCORE) * changes_by_chance)


def _find_combination(candidates: list[_DiscreteColumn], y: Indices) -> list[str]:
    """Greedily combine columns into one that has about as many values as there are classes."""
    remaining = sorted(candidates, key=lambda column: -column.score)[:_MAX_COMBINATION_CANDIDATES]
    names, codes = list[str](), np.zeros_like(y)
    while remaining and len(names) < _MAX_COMBINATION_SIZE:
        combined = [codes * (column.codes.max() + 1) + column.codes for column in remaining]
        combined = [np.unique(joint_codes, return_inverse=True)[1] for joint_codes in combined]
        scores = [_score_lookup(joint_codes, y) for joint_codes in combined]
        best = int(np.argmax(scores))
        codes = combined[best]
        names.append(remaining.pop(best).name)
        if codes.max() >= _MAX_COMBINATIONS_PER_CLASS * (y.max() + 1):
            break
        if scores[best] >= _MIN_EXACT_SCORE:
            return names
    return []
