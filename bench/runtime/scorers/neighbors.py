"""Scoring with k-nearest neighbors, by brute force.

Distances to the training rows are computed once for all columns. Columns that were trained on the
same subset of rows use one search for its k nearest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..operation import Array, Operation, require, require_indices, require_shape
from .base import EncodedRows, Scorer, split_row_blocks, to_dense
from .points import ReferencePoints, compute_squared_norms


@dataclass(frozen=True, eq=False)
class NeighborSearch(Operation, kind="search"):
    """A subset of the reference points, and the columns that were trained on it."""

    point_indices: Array  # (n_search_points,), into `NeighborsScorer.points`
    columns: Array  # (n_search_columns,)
    votes: Array  # (n_search_points, n_search_columns): 1 if the point votes for the column, or 0


@dataclass(frozen=True, eq=False)
class NeighborsScorer(Scorer, kind="neighbours"):
    """Scores each column by the votes of the k nearest points in Euclidean distance.

    Among points that are equidistant up to rounding, the earlier in `point_indices` is nearer.

    Attributes
    ----------
    points : ReferencePoints
    searches : tuple of NeighborSearch
    n_columns : int
    vote_scores : ndarray of shape (k + 1,)
        What one search adds to a column's score, by the number of votes.
    center : ndarray of shape (n_features,) or None
        Has been subtracted from `points`, since distances lose precision far from the origin.
    """

    points: ReferencePoints
    searches: tuple[NeighborSearch, ...]
    n_columns: int
    vote_scores: Array
    center: Array | None = None

    def compute_scores(self, X: EncodedRows) -> Array:
        return self._score_searches(X, self.searches)

    def score_column(self, column: int, X: EncodedRows) -> Array:
        searches = [search for search in self.searches if column in search.columns]
        return self._score_searches(X, searches)[:, column]

    def _score_searches(self, X: EncodedRows, searches: Sequence[NeighborSearch]) -> Array:
        scores = np.zeros((X.shape[0], self.n_columns))
        for rows in split_row_blocks(len(scores), len(self.points)):
            block = X[rows] if self.center is None else to_dense(X[rows]) - self.center
            distances = self.points.compute_inner_products(block)
            distances *= -2
            distances += self.points.squared_norms
            tolerance = 1e-13 * (compute_squared_norms(block) + self.points.squared_norms.max())
            for search in searches:
                vote_counts = self.count_votes(search, distances, tolerance)
                scores[rows, search.columns] += self.vote_scores[vote_counts]
        return scores

    def count_votes(self, search: NeighborSearch, distances: Array, tolerance: Array) -> Array:
        """Count the votes of each row's k nearest points in `search`.

        Parameters
        ----------
        search : NeighborSearch
        distances : ndarray of shape (n_rows, n_points)
            Squared distances to all points, up to a constant for each row.
        tolerance : ndarray of shape (n_rows,)
            The largest difference of `distances` that counts as a tie.

        Returns
        -------
        ndarray of shape (n_rows, n_search_columns)
        """
        k, distances = len(self.vote_scores) - 1, distances.take(search.point_indices, axis=1)
        kth_distance = np.partition(distances, k - 1, axis=1)[:, k - 1]
        is_neighbor = distances <= (kth_distance + tolerance)[:, None]
        if np.count_nonzero(is_neighbor) > k * len(is_neighbor):
            is_tied = is_neighbor & (distances >= (kth_distance - tolerance)[:, None])
            max_tied = k - np.count_nonzero(is_neighbor & ~is_tied, axis=1)
            is_neighbor &= ~is_tied | (is_tied.cumsum(axis=1, dtype=np.int32) <= max_tied[:, None])
        neighbors = np.flatnonzero(is_neighbor).reshape(-1, k) % distances.shape[1]
        return search.votes[neighbors].sum(axis=1)

    def check(self) -> None:
        require_shape("NeighborsScorer.center", self.center, self.points.rows.shape[1:])
        k = len(self.vote_scores) - 1
        for search in self.searches:
            n_points = len(search.point_indices)
            require_indices("NeighborSearch.point_indices", search.point_indices, len(self.points))
            require_indices("NeighborSearch.columns", search.columns, self.n_columns)
            require_shape("NeighborSearch.votes", search.votes, (n_points, len(search.columns)))
            require_indices("NeighborSearch.votes", search.votes, 2)
            require(0 < k <= n_points, f"k must be in [1, {n_points}], got {k}")
