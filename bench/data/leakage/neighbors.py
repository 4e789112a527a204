"""The probe model: a nearest-neighbor classifier on a sample of query rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from bench.data.leakage.comparison import AccuracyComparison
from bench.data.leakage.embedding import Embedding
from bench.utils.types import Floats32, Indices, Mask

NEIGHBOR_COUNT = 64
_MIN_QUERIES, _MAX_QUERIES = 200, 1000
_DISTANCE_BUDGET = 3_000_000  # queries times rows, between those limits
_BATCH_ELEMENTS = 2_000_000
_BLOCK_COUNT = 512


class NeighborProbe:
    """Classifies each query row by the nearest of all rows outside its groups.

    Attributes
    ----------
    queries
        Row indices of shape (n_queries,), as balanced over the classes as they allow.
    neighbors, distances
        Of shape (n_queries, n_neighbors), nearest first.
    """

    def __init__(self, embedding: Embedding, y: Indices) -> None:
        self.embedding, self.y = embedding, y
        rng = np.random.default_rng(0)
        query_count = int(np.clip(_DISTANCE_BUDGET // len(y), _MIN_QUERIES, _MAX_QUERIES))
        self.queries = (rng.random(len(y)) * np.bincount(y)[y]).argsort()[:query_count]
        self.neighbors, self.distances = find_neighbors(embedding, self.queries, NEIGHBOR_COUNT)

    def compare(self, groups: Indices, baseline: Sequence[Indices]) -> AccuracyComparison:
        """Compare leave-group-out validation with the same groups shuffled within each class.

        Both sides lose equally many training rows of each class, so they differ only if the
        rows of a group are dependent. The `baseline` groupings are held out on both sides.
        """
        shuffled = np.empty_like(groups)
        permutation = np.random.default_rng(0).permutation(len(groups))
        random_order = permutation[self.y[permutation].argsort(kind="stable")]
        shuffled[random_order] = groups[self.y.argsort(kind="stable")]
        return AccuracyComparison.from_hits(
            self.compute_hits([*baseline, shuffled]),
            self.compute_hits([*baseline, groups]),
            groups[self.queries],
        )

    def compute_hits(self, groupings: Sequence[Indices]) -> Mask:
        """Mark the queries whose nearest row outside all their groups has their class."""
        is_allowed = self.find_allowed_neighbors(groupings)
        nearest = self.neighbors[np.arange(len(self.queries)), is_allowed.argmax(axis=1)]
        for batch in _split_batches(np.flatnonzero(~is_allowed.any(axis=1)), len(self.y)):
            rows = self.queries[batch]
            distances = _compute_distances(self.embedding, rows)
            for groups in groupings:
                distances[groups[rows, None] == groups] = np.inf
            nearest[batch] = distances.argmin(axis=1)
        return self.y[nearest] == self.y[self.queries]

    def find_allowed_neighbors(self, groupings: Sequence[Indices]) -> Mask:
        """Mark the elements of `neighbors` that share no group with their query."""
        is_allowed = np.ones(self.neighbors.shape, bool)
        for groups in groupings:
            is_allowed &= groups[self.neighbors] != groups[self.queries, None]
        return is_allowed


def find_neighbors(embedding: Embedding, rows: Indices, count: int) -> tuple[Indices, Floats32]:
    """Find the nearest other rows and their distances, each of shape (len(rows), count)."""
    row_count = len(embedding.dense)
    count = min(count, row_count - 1)
    neighbors, distances = np.empty((len(rows), count), np.int64), np.empty((len(rows), count), "f")
    for batch in _split_batches(np.arange(len(rows)), row_count):
        squared = _compute_distances(embedding, rows[batch])
        nearest = _select_smallest(squared, count)
        selected = np.take_along_axis(squared, nearest, axis=1)
        order = selected.argsort(axis=1)
        neighbors[batch] = np.take_along_axis(nearest, order, axis=1)
        distances[batch] = np.sqrt(np.take_along_axis(selected, order, axis=1).clip(0))
    return neighbors, distances


def _select_smallest(values: Floats32, count: int) -> Indices:
    """Column indices of the `count` smallest values in each row, in no order."""
    if values.shape[1] < 16 * _BLOCK_COUNT:
        return values.argpartition(count - 1, axis=1)[:, :count]
    # The minima of strided blocks bound the threshold, at a fraction of a full partition's cost.
    width = values.shape[1] // _BLOCK_COUNT * _BLOCK_COUNT
    selected = np.empty((len(values), count), np.int64)
    for index, row in enumerate(values):
        minima = row[:width].reshape(-1, _BLOCK_COUNT).min(axis=0)
        columns = np.flatnonzero(row <= np.partition(minima, count - 1)[count - 1])
        selected[index] = columns[row[columns].argpartition(count - 1)[:count]]
    return selected


def _compute_distances(embedding: Embedding, rows: Indices) -> Floats32:
    """Squared distances, with each row infinitely far from itself."""
    distances = embedding.compute_squared_distances(rows)
    distances[np.arange(len(rows)), rows] = np.inf
    return distances


def _split_batches(indices: Indices, row_count: int) -> Iterator[Indices]:
    size = max(_BATCH_ELEMENTS // row_count, 8)
    for start in range(0, len(indices), size):
        yield indices[start : start + size]
