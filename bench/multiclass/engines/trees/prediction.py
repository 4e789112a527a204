"""Compiled prediction with tree ensembles, and their concatenation.

The arrays are those of `TreeEnsemble`, where a node is the index of a split or `~index` of a leaf.
A block of rows passes through one tree at a time:

1. Every active row descends one level. The iterations are independent and have no branch, so the
   processor overlaps their memory accesses.
2. The rows that have reached a leaf are moved from the active list to a finished list.
3. When no row is active, the leaves' values are added to the rows' sums.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.kernels import (
    as_read_only,
    disable_unrolling,
    inlined,
    kernel,
    uint64,
)
from bench.multiclass.simd import (
    LANES,
    allocate_aligned,
    arange,
    broadcast,
    cast,
    compress,
    count_true,
    load,
    round_up_to_lanes,
    store,
)
from bench.runtime.scorers.base import EncodedRows, split_row_blocks, to_dense
from bench.runtime.scorers.trees import TreeEnsemble, expand_missing_directions

_EMPTY = np.empty(0, np.int32)


class CompiledTrees(TreeEnsemble):
    """A `TreeEnsemble` that is traversed by compiled code, which does not check its indices."""

    def sum_leaf_values(self, X: EncodedRows) -> Array:
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the trees were fitted on {self.n_features}."
            )
        n_columns, leaf_width = len(self.baseline), self.values.shape[1]
        padding = round_up_to_lanes(leaf_width) - leaf_width if leaf_width > 1 else 0
        sums = allocate_aligned(X.shape[0], n_columns + padding, dtype=float)
        block_size = min(max(2**15 // self.n_features, 128), 1024)
        buffers = np.empty((4, min(block_size, len(sums)) + LANES), np.int32)
        for rows in split_row_blocks(len(sums), 1, block_size):
            block = np.asarray(to_dense(X[rows]), float)
            if has_missing := math.isnan(block.min()):
                block = expand_missing_directions(block)
            _add_leaf_values(
                as_read_only(block.ravel()), has_missing, *self._kernel_arrays, buffers, sums[rows]
            )
        return np.ascontiguousarray(sums[:, :n_columns])

    @cached_property
    def _kernel_arrays(self) -> list[Array]:
        """The arguments of `_add_leaf_values` from `roots` to `leaf_columns`."""
        values, (n_leaves, leaf_width) = self.values, self.values.shape
        if leaf_width > 1:
            values = allocate_aligned(n_leaves, round_up_to_lanes(leaf_width), dtype=np.float32)
            values[:, :leaf_width] = self.values
        splits = self.features, self.thresholds, self.children.ravel()
        sparse_leaves = [
            _EMPTY if array is None else array for array in (self.leaf_starts, self.leaf_columns)
        ]
        arrays = self.roots, self.offsets, *splits, values, *sparse_leaves
        return [as_read_only(array) for array in arrays]


def concatenate_trees(
    parts: Sequence[TreeEnsemble], baseline: Array, scale: float = 1.0
) -> CompiledTrees:
    """Combine the trees of all `parts` into one ensemble, with a new `baseline` and `scale`."""

    def concatenate_field(field: str) -> Array:
        return np.concatenate([getattr(part, field) for part in parts])

    def concatenate_nodes(field: str) -> Array:
        """Concatenate node references, shifted past the splits and leaves of earlier parts."""
        nodes = concatenate_field(field).ravel()
        sizes = [getattr(part, field).size for part in parts]
        split_offsets = _compute_offsets(n_splits).repeat(sizes)
        leaf_offsets = _compute_offsets(n_leaves).repeat(sizes)
        return nodes + np.where(nodes < 0, -leaf_offsets, split_offsets)

    n_splits = [len(part.features) for part in parts]
    n_leaves = [len(part.values) for part in parts]
    leaf_starts = leaf_columns = None
    if parts[0].leaf_starts is not None:
        leaf_sizes = [np.diff(part.leaf_starts) for part in parts if part.leaf_starts is not None]
        n_leaves, leaf_columns = list(map(len, leaf_sizes)), concatenate_field("leaf_columns")
        leaf_starts = _compute_offsets(np.concatenate([*leaf_sizes, [0]]))
    return CompiledTrees(
        parts[0].n_features,
        concatenate_nodes("roots"),
        concatenate_field("offsets"),
        concatenate_field("features"),
        concatenate_field("thresholds"),
        concatenate_nodes("children").reshape(-1, 2),
        concatenate_field("values"),
        baseline,
        scale,
        leaf_starts,
        leaf_columns,
    )


def _compute_offsets(sizes: Sequence[int] | Array) -> Array:
    """Compute the exclusive prefix sums of `sizes`."""
    return (np.cumsum(sizes) - sizes).astype(np.int32)


@kernel
def _add_leaf_values(
    flat_X: Array,
    is_expanded: bool,
    roots: Array,
    offsets: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    leaf_starts: Array,
    leaf_columns: Array,
    buffers: Array,
    sums: Array,
) -> None:
    """Add the values of each row's leaf in every tree to `sums`.

    Parameters
    ----------
    flat_X : ndarray of shape (n_rows * n_features,) or (n_rows * 2 * n_features,)
        The rows in C order.
    is_expanded : bool
        Whether the rows come from `expand_missing_directions`, and so have each feature twice.
    roots, offsets : ndarray of shape (n_trees,)
    features, thresholds : ndarray of shape (n_splits,)
    children : ndarray of shape (2 * n_splits,)
    values : ndarray of shape (n_leaves, leaf_width), or (n_entries, 1) for sparse leaves
        `leaf_width` is 1 or a multiple of `LANES`.
    leaf_starts, leaf_columns : ndarray of shape (n_leaves + 1,) and (n_entries,)
        Empty unless the leaves are sparse.
    buffers : int32 ndarray of shape (4, n_rows + LANES) or wider
        Scratch space for `_find_leaves`.
    sums : ndarray of shape (n_rows, n_padded_columns)
        Updated in place.
    """
    disable_unrolling()
    n_rows, leaf_width, rows, leaves = len(sums), values.shape[1], buffers[2], buffers[3]
    for tree in range(len(roots)):
        _find_leaves(
            flat_X, n_rows, is_expanded, roots[tree], features, thresholds, children, buffers
        )
        tree_sums = sums[:, offsets[tree] :]
        if len(leaf_starts):
            for i in range(n_rows):
                leaf = np.uint32(leaves[i])
                for entry in range(np.uint32(leaf_starts[leaf]), np.uint32(leaf_starts[leaf + 1])):
                    column = np.uint32(leaf_columns[entry])
                    tree_sums[np.uint32(rows[i]), column] += values[entry, 0]
        elif leaf_width == 1:
            for i in range(n_rows):
                tree_sums[np.uint32(rows[i]), 0] += values[np.uint32(leaves[i]), 0]
        else:
            for i in range(n_rows):
                target, source = rows[i] * sums.shape[1] + offsets[tree], leaves[i] * leaf_width
                for k in range(0, leaf_width, LANES):
                    leaf_values = cast(load(values, source + k), np.float64)
                    store(sums, target + k, load(sums, target + k) + leaf_values)


@inlined
def _find_leaves(
    flat_X: Array,
    n_rows: int,
    is_expanded: bool,
    root: int,
    features: Array,
    thresholds: Array,
    children: Array,
    buffers: Array,
) -> None:
    """Find each row's leaf in one tree. The arrays are those of `_add_leaf_values`.

    On return `buffers[2]` lists the rows in the order in which they finished, and `buffers[3]`
    their leaf indices. `buffers[0]` and `buffers[1]` hold the active rows and their nodes.
    """
    disable_unrolling()
    rows, nodes, finished_rows, leaves = buffers[0], buffers[1], buffers[2], buffers[3]
    # The lowest bit of `features` is the direction of missing values, unused unless expanded.
    stride, shift = uint64(len(flat_X) // n_rows), uint64(not is_expanded)
    for i in range(0, n_rows, LANES):
        store(rows, i, arange(i))
        store(nodes, i, broadcast(root))
    n_active, n_finished, zero = n_rows, 0, broadcast(np.int32(0))
    while n_active:
        for i in range(n_active if root >= 0 else 0):
            split = np.uint32(nodes[i])
            value = flat_X[np.uint32(rows[i]) * stride + (np.uint32(features[split]) >> shift)]
            nodes[i] = children[uint64(2 * split + (value > thresholds[split]))]
        n_remaining = 0
        for i in range(0, n_active, LANES):
            block_rows, block_nodes = load(rows, i), load(nodes, i)
            is_valid = broadcast(np.int32(n_active)) > arange(i)
            is_split, is_leaf = is_valid & (block_nodes >= zero), is_valid & (zero > block_nodes)
            store(rows, n_remaining, compress(is_split, block_rows))
            store(nodes, n_remaining, compress(is_split, block_nodes))
            store(finished_rows, n_finished, compress(is_leaf, block_rows))
            store(leaves, n_finished, compress(is_leaf, broadcast(np.int32(-1)) - block_nodes))
            n_remaining += count_true(is_split)
            n_finished += count_true(is_leaf)
        n_active = n_remaining
