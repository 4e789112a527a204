"""Scoring with any number of decision trees that are stored as flat arrays.

There is no Python loop over rows, trees or nodes. Every (row, tree) pair is a traversal with a
current node, and a few array operations advance all traversals by one level. Finished ones are
removed every few levels. Missing values need no branch: each feature is duplicated, with NaN as
-inf in one copy and as +inf in the other, and a split reads the copy that sends them to its side.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..operation import Array, require, require_indices, require_ndim, require_shape
from .base import EncodedRows, Scorer, split_row_blocks, to_dense

_MAX_BLOCK_ELEMENTS = 2**16  # size limit of the temporary arrays for one block of rows
_LEVELS_PER_COMPACTION = 4  # levels descended between two removals of finished traversals


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Scorer, kind="trees"):
    """Computes `baseline + scale * (the sum of the values of each row's leaves)`.

    A node is referenced as `index` for a split, and as `~index`, which is negative, for a leaf.
    Several trees may reference the same leaf.

    Attributes
    ----------
    n_features : int
    roots, offsets : int ndarrays of shape (n_trees,)
        Each tree's root node, and the first column to which its leaves add.
    features : int ndarray of shape (n_splits,)
        Twice the feature index, plus 1 if missing values go to the right child.
    thresholds : ndarray of shape (n_splits,)
        A larger value goes to the right child.
    children : int ndarray of shape (n_splits, 2)
        The left and right child nodes. A split has a larger index than its parent.
    values : ndarray of shape (n_leaves, n_leaf_columns), or (n_entries, 1) for sparse leaves
        What each leaf adds to consecutive columns.
    baseline : ndarray of shape (n_columns,)
    scale : float
    leaf_starts, leaf_columns : int ndarrays of shape (n_leaves + 1,) and (n_entries,), or None
        For sparse leaves, the CSR indptr and indices of `values`, relative to the tree's offset.
    uses_float32 : bool
        Round the input to float32 first, as scikit-learn's trees and forests do.
    """

    n_features: int
    roots: Array
    offsets: Array
    features: Array
    thresholds: Array
    children: Array
    values: Array
    baseline: Array
    scale: float = 1.0
    leaf_starts: Array | None = None
    leaf_columns: Array | None = None
    uses_float32: bool = False

    def compute_scores(self, X: EncodedRows) -> Array:
        scores = self.sum_leaf_values(X)
        scores *= self.scale
        scores += self.baseline
        return scores

    def score_column(self, column: int, X: EncodedRows) -> Array:
        if self.leaf_starts is not None or self.values.shape[1] > 1:
            return super().score_column(column, X)
        roots, baseline = self.roots[self.offsets == column], self.baseline[[column]]
        column_trees = replace(self, roots=roots, offsets=np.zeros_like(roots), baseline=baseline)
        return column_trees.compute_scores(X)[:, 0]

    def sum_leaf_values(self, X: EncodedRows) -> Array:
        """Sum the leaf values over all trees, to an array of shape (n_rows, n_columns)."""
        n_columns = len(self.baseline)
        values_per_leaf = self.values.shape[1] if self.leaf_starts is None else min(n_columns, 8)
        elements_per_row = len(self.roots) * values_per_leaf + 2 * self.n_features
        sums = np.empty((X.shape[0], n_columns))
        for rows in split_row_blocks(len(sums), elements_per_row, _MAX_BLOCK_ELEMENTS):
            sums[rows] = self._sum_leaves(self._find_leaves(to_dense(X[rows])))
        return sums

    def _find_leaves(self, X: Array) -> Array:
        """Return the index of each row's leaf in each tree, of shape (n_rows, n_trees)."""
        n_rows, n_trees = len(X), len(self.roots)
        flat_X = expand_missing_directions(X.astype(np.float32) if self.uses_float32 else X).ravel()
        all_nodes = self.roots.astype(np.intp)[None].repeat(n_rows, axis=0).ravel()
        active = (all_nodes >= 0).nonzero()[0]  # the traversals that have not reached a leaf
        nodes, children = all_nodes[active], self.children.ravel()
        while len(active):
            row_starts = active // n_trees * (2 * self.n_features) if n_rows > 1 else None
            for _ in range(_LEVELS_PER_COMPACTION):
                # A negative node is clipped to split 0, and `where` then discards the result.
                features = self.features.take(nodes, mode="clip")
                inputs = flat_X.take(features if row_starts is None else row_starts + features)
                child_indices = nodes + nodes + (inputs > self.thresholds.take(nodes, mode="clip"))
                np.copyto(nodes, children.take(child_indices, mode="clip"), where=nodes >= 0)
            all_nodes[active] = nodes
            is_split = nodes >= 0
            active, nodes = active[is_split], nodes[is_split]
        return ~all_nodes.reshape(n_rows, n_trees)

    def _sum_leaves(self, leaves: Array) -> Array:
        """Sum the values of `leaves`, of shape (n_rows, n_trees), into each row's columns."""
        n_columns, n_leaf_columns = len(self.baseline), self.values.shape[1]
        if self.leaf_starts is None and n_leaf_columns == n_columns:
            return self.values.take(leaves, axis=0).sum(axis=1, dtype=float)
        output_indices = (np.arange(len(leaves))[:, None] * n_columns + self.offsets).ravel()
        entries = leaves.ravel()
        if self.leaf_starts is not None and self.leaf_columns is not None:
            stops = self.leaf_starts.take(entries + 1)
            sizes = stops - self.leaf_starts.take(entries)
            entries = (stops - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
            output_indices = output_indices.repeat(sizes) + self.leaf_columns.take(entries)
        elif n_leaf_columns > 1:
            output_indices = (output_indices[:, None] + np.arange(n_leaf_columns)).ravel()
        values = self.values.take(entries, axis=0).ravel()
        return np.bincount(output_indices, values, len(leaves) * n_columns).reshape(-1, n_columns)

    def check(self) -> None:
        require_ndim("TreeEnsemble.baseline", self.baseline, 1)
        require_ndim("TreeEnsemble.values", self.values, 2)
        require_ndim("TreeEnsemble.features", self.features, 1)
        require_ndim("TreeEnsemble.roots", self.roots, 1)
        n_columns, n_splits = self.baseline.size, self.features.size
        n_leaves, n_leaf_columns = self.values.shape
        require(n_columns and n_leaf_columns, "TreeEnsemble.baseline and values need a column")
        require_shape("TreeEnsemble.thresholds", self.thresholds, (n_splits,))
        require_shape("TreeEnsemble.children", self.children, (n_splits, 2))
        require_shape("TreeEnsemble.offsets", self.offsets, self.roots.shape)
        if self.leaf_starts is not None:
            n_leaves = self.leaf_starts.size - 1
            n_leaf_columns = self._check_sparse_leaves(self.leaf_starts)
        require_indices("TreeEnsemble.features", self.features, 2 * self.n_features)
        require_indices("TreeEnsemble.offsets", self.offsets, n_columns - n_leaf_columns + 1)
        for name, nodes in ("roots", self.roots), ("children", self.children):
            shifted_name = f"TreeEnsemble.{name} + {n_leaves}"
            require_indices(shifted_name, nodes + n_leaves, n_leaves + n_splits)
        is_acyclic = (self.children > np.arange(n_splits)[:, None]) | (self.children < 0)
        require(is_acyclic.all(), "TreeEnsemble.children must have larger indices than the parent")

    def _check_sparse_leaves(self, starts: Array) -> int:
        """Validate the CSR arrays, and return the number of columns that the leaves span."""
        columns, n_entries = np.asarray(self.leaf_columns), len(self.values)
        require_shape("TreeEnsemble.values", self.values, (n_entries, 1))
        require_shape("TreeEnsemble.leaf_columns", columns, (n_entries,))
        require_indices("TreeEnsemble.leaf_columns", columns, self.baseline.size)
        require_ndim("TreeEnsemble.leaf_starts", starts, 1)
        require_indices("TreeEnsemble.leaf_starts", starts, n_entries + 1)
        require((starts[1:] >= starts[:-1]).all(), "TreeEnsemble.leaf_starts must be sorted")
        return int(columns.max(initial=0)) + 1


def expand_missing_directions(X: Array) -> Array:
    """Duplicate each feature j of `X`: column 2j has -inf for NaN, and column 2j + 1 has +inf."""
    expanded = np.empty((*X.shape, 2))
    np.fmax(X, -np.inf, out=expanded[..., 0])
    np.fmin(X, np.inf, out=expanded[..., 1])
    return expanded.reshape(len(X), 2 * X.shape[1])
