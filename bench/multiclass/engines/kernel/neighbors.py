"""The fused engine for `KNeighborsClassifier`, with uniform weights and Euclidean distance.

The distances from a query to all stored points are computed once for all columns. Columns that
were trained on the same rows, as in one-vs-rest, also share one `NeighborSearch`.

Two squared distances are tied if they differ by at most `1e-13 * (|query|**2 + max |point|**2)`.
Among tied points the one with the lowest index votes, so the brute-force search, the k-d tree and
the runtime's NumPy scorer all select the same neighbors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bench.multiclass.arrays import Array, Matrix, to_dense
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.kernel.stored_rows import RowCollector
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import (
    allow_any,
    allow_positive,
    has_supported_params,
)
from bench.multiclass.sample import Sample
from bench.multiclass.top_k import insert_sorted
from bench.runtime.scorers.base import Scorer, split_row_blocks, to_log_odds
from bench.runtime.scorers.neighbors import NeighborSearch, NeighborsScorer
from bench.runtime.scorers.points import ReferencePoints, compute_squared_norms

if TYPE_CHECKING:
    from sklearn.neighbors import KNeighborsClassifier

# The range in which a k-d tree is faster than brute force.
_KD_TREE_MIN_POINTS = 2500
_KD_TREE_MAX_FEATURES = 12


class CompiledNeighbors(NeighborsScorer):
    """A `NeighborsScorer` that searches in a compiled loop or, where faster, in k-d trees."""

    def _score_searches(self, X: Matrix, searches: Sequence[NeighborSearch]) -> Array:
        if not self.kd_trees:
            return super()._score_searches(X, searches)
        X, scores = to_dense(X) - self.center, np.zeros((X.shape[0], self.n_columns))
        for search in searches:
            for rows in split_row_blocks(len(X), len(search.columns), max_elements=2**20):
                neighbors = self._query_tree(
                    self.kd_trees[search], X[rows], n_candidates=len(self.vote_scores) + 2
                )
                n_votes = search.votes[neighbors].sum(axis=1)
                scores[rows, search.columns] += self.vote_scores[n_votes]
        return scores

    def count_votes(self, search: NeighborSearch, distances: Array, tolerance: Array) -> Array:
        distances, k = np.ascontiguousarray(distances), len(self.vote_scores) - 1
        return _count_votes(distances, tolerance, search.point_indices, search.votes, k)

    @cached_property
    def kd_trees(self) -> dict[NeighborSearch, KDTree]:
        """The tree of each search, or an empty dict if brute force is faster."""
        rows = self.points.rows
        max_points = max(len(search.point_indices) for search in self.searches)
        if (
            sparse.issparse(rows)
            or rows.shape[1] > _KD_TREE_MAX_FEATURES
            or max_points < _KD_TREE_MIN_POINTS
        ):
            return {}
        return {
            search: KDTree(rows[search.point_indices], balanced_tree=False)
            for search in self.searches
        }

    def _query_tree(self, tree: KDTree, X: Array, n_candidates: int) -> Array:
        """Find the indices of the neighbors of `X` in `tree`, of shape (n_rows, k).

        A row whose last candidate ties with its k-th is queried again with more candidates.
        """
        k, n_candidates = len(self.vote_scores) - 1, min(n_candidates, tree.n)
        distances, candidates = tree.query(X, np.arange(1, n_candidates + 1))
        excess = distances**2 - distances[:, k - 1 : k] ** 2
        tolerances = 1e-13 * (compute_squared_norms(X) + self.points.squared_norms.max())[:, None]
        # -1, 0 or 1 for a candidate that is nearer than, tied with or farther than the k-th.
        comparison = np.sign(excess).astype(int) * (np.abs(excess) > tolerances)
        neighbors = np.sort(comparison * tree.n + candidates, axis=1)[:, :k] % tree.n
        if n_candidates < tree.n and len(tied := np.flatnonzero(comparison[:, -1] == 0)):
            for rows in split_row_blocks(len(tied), 4 * n_candidates):
                neighbors[tied[rows]] = self._query_tree(tree, X[tied[rows]], 4 * n_candidates)
        return neighbors


class NeighborsEngine:
    """The `Engine` for `KNeighborsClassifier`."""

    @staticmethod
    def accepts(learner: KNeighborsClassifier, X: Matrix) -> bool:
        return has_supported_params(
            learner, {"n_neighbors": allow_positive, "leaf_size": allow_any}
        )

    def __init__(self, learner: KNeighborsClassifier, X: Matrix, context: FitContext) -> None:
        self.X, self.vote_fractions = X, np.arange(learner.n_neighbors + 1) / learner.n_neighbors

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        # For each distinct set of rows: a bag with those rows, its columns, and their labels.
        groups: dict[object, tuple[Sample, list[int], list[Array]]] = {}
        for column, bags in enumerate(columns):
            for bag_index, bag in enumerate(bags):
                key = bag_index, (bag.row_indices.tobytes() if bag.synthetic is None else column)
                _, column_indices, votes = groups.setdefault(key, (bag, [], []))
                column_indices.append(column)
                votes.append(bag.labels.astype(np.int8))
        collector = RowCollector(self.X)
        searches = [
            NeighborSearch(
                collector.add_sample(bag), np.array(column_indices), np.column_stack(votes)
            )
            for bag, column_indices, votes in groups.values()
        ]
        vote_scores = to_log_odds(self.vote_fractions) / len(bags)
        return _build_scorer(collector, searches, column + 1, vote_scores)

    def fit_native(self, bags: list[Sample]) -> Scorer:
        collector, n_classes = RowCollector(self.X), len(bags[0].sum_weights_by_label())
        one_hot = np.eye(n_classes, dtype=np.int8)
        searches = [
            NeighborSearch(collector.add_sample(bag), np.arange(n_classes), one_hot[bag.labels])
            for bag in bags
        ]
        return _build_scorer(collector, searches, n_classes, self.vote_fractions / len(bags))


def _build_scorer(
    collector: RowCollector, searches: list[NeighborSearch], n_columns: int, vote_scores: Array
) -> Scorer:
    """Build the scorer from searches whose `point_indices` are row ids of `collector`."""
    rows, index_of_id = collector.compact()
    center = None if sparse.issparse(rows) else rows.mean(axis=0)
    scorer = CompiledNeighbors(
        center=center,
        points=ReferencePoints(rows if center is None else rows - center),
        searches=tuple(
            replace(search, point_indices=index_of_id[search.point_indices].astype(np.uint32))
            for search in searches
        ),
        n_columns=n_columns,
        vote_scores=vote_scores,
    )
    scorer.kd_trees  # noqa: B018 - building the trees counts as fit time
    return scorer


@compiled("i8[:, ::1](f8[:, ::1], f8[::1], Array(u4, 1, 'C', True), Array(i1, 2, 'C', True), i8)")
def _count_votes(
    distances: Array, tolerances: Array, point_indices: Array, votes: Array, k: int
) -> Array:
    """Sum the votes of each row's k nearest points within one search.

    Parameters
    ----------
    distances : ndarray of shape (n_rows, n_points)
        The squared distances to all stored points, minus a constant per row.
    tolerances : ndarray of shape (n_rows,)
        The difference up to which two distances are tied.
    point_indices : ndarray of shape (n_search_points,)
        The columns of `distances` that belong to the search.
    votes : ndarray of shape (n_search_points, n_columns)
        1 where the point votes for the column, else 0.
    k : int

    Returns
    -------
    ndarray of shape (n_rows, n_columns)
    """
    counts = np.zeros((len(distances), votes.shape[1]), np.int64)
    top_distances, top_points = np.empty(k + 1), np.empty(k + 1, np.int64)
    for row in range(len(distances)):
        row_distances = distances[row]
        top_distances[:] = bound = np.inf
        for point in range(len(point_indices)):
            if row_distances[point_indices[point]] < bound:
                bound = insert_sorted(
                    top_distances, top_points, row_distances[point_indices[point]], point
                )
        if top_distances[k] - top_distances[k - 1] <= tolerances[row]:
            # Keep the points that are strictly nearer than the k-th, then add tied ones by index.
            n_selected, point = 0, 0
            while top_distances[k - 1] - top_distances[n_selected] > tolerances[row]:
                n_selected += 1
            while n_selected < k:
                difference = row_distances[point_indices[point]] - top_distances[k - 1]
                if abs(difference) <= tolerances[row]:
                    top_points[n_selected], n_selected = point, n_selected + 1
                point += 1
        for point in top_points[:k]:
            for column in range(votes.shape[1]):
                counts[row, column] += votes[point, column]
    return counts
