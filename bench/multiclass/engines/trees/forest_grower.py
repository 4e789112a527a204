"""Growth of complete decision trees on ranked features, for single trees and for forests [1].

Data layout
-----------
A tree's rows are in a `splits.Workspace`, sorted by label, and a node is a slice of them. Splitting
a node partitions its slice stably, so each child stays sorted by label, and a node is pure if its
first and last labels are equal. The pending nodes are on a stack of `_NODE_DTYPE` records. The
output arrays are those of `TreeEnsemble`. Leaf k, for `k < n_classes`, is the pure leaf of class k,
which all trees share; any other leaf lists only the classes that it contains.

Steps
-----
For each tree:

1. Draw the bootstrap, if any. A row that is drawn n times is stored once, with the weight n.
2. Pop a node. Unless it must be a leaf, find its best split with `splits.find_best_split`.
3. Partition its rows and push both children, so that the tree grows depth-first. If
   `max_leaf_nodes` can be reached, first put the node back into the stack, ordered by gain, so
   that the tree grows best-first.

Stopping rule
-------------
A node becomes a leaf if it is pure, has reached `max_depth`, has fewer than `min_samples_split`
rows, has no allowed split with a gain of at least `min_impurity_decrease`, or if the tree has
`max_leaf_nodes` leaves.

References
----------
.. [1] L. Breiman, "Random forests", Machine Learning 45, 2001.
"""

import math
from typing import NamedTuple

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.binning import RankedFeatures
from bench.multiclass.engines.trees.kernels import (
    StructRecord,
    disable_unrolling,
    inlined,
    int64,
    kernel,
    uint64,
)
from bench.multiclass.engines.trees.random_numbers import draw_uniform
from bench.multiclass.engines.trees.splits import (
    COUNT_BITS,
    WEIGHT_BITS,
    TreeParams,
    Workspace,
    allocate_workspace,
    find_best_split,
    summarize_classes,
)
from bench.multiclass.simd import (
    LANES,
    arange,
    broadcast,
    compress,
    count_true,
    gather,
    load,
    store,
)
from bench.runtime.scorers.trees import TreeEnsemble

# `start:stop` are a node's rows in the workspace, and `link` is the index in `_ForestBuffers.links`
# that refers to it. `gain` is inf until its split has been searched, and negative if it has none.
_INT_FIELDS = [(name, np.int32) for name in ("start", "stop", "depth", "link", "feature", "cut")]
_NODE_DTYPE = np.dtype([*_INT_FIELDS, ("threshold", float), ("gain", float)])


class TrainingRows(NamedTuple):
    """The rows of positive weight of one problem, sorted by label.

    Attributes
    ----------
    indices : int32 ndarray of shape (n_rows,)
        Indices into the last axis of `RankedFeatures.codes`.
    labels : int32 ndarray of shape (n_rows,)
    n_classes : int
    weights : int64 ndarray of shape (n_rows,)
        In fixed point.
    n_draws : int
        The size of the bootstrap, which draws in proportion to the weights, or 0 for none.
    balances_draws : bool
        Whether to equalize the class weights within each bootstrap ("balanced_subsample").
    cdf : ndarray of shape (n_rows,)
        The cumulative fraction of the weight. Empty unless there is a weighted bootstrap.
    guide_table : ndarray of shape (n_rows,)
        For each i, the first row whose `cdf` exceeds `i / n_rows`. Empty when `cdf` is.
    """

    indices: Array
    labels: Array
    n_classes: int
    weights: Array
    n_draws: int
    balances_draws: bool
    cdf: Array
    guide_table: Array


def build_training_rows(
    indices: Array, labels: Array, weights: Array | None, n_draws: int, balances_draws: bool
) -> TrainingRows:
    """Sort the rows by label, drop those of weight 0, and convert the weights to fixed point."""
    order = np.argsort(labels.astype(np.uint16), kind="stable")
    fixed_point, cdf, guide_table = np.ones(len(order), np.int64), np.empty(0), np.empty(0, np.intp)
    if weights is not None:
        order = order[weights[order] > 0]
        weights = weights[order]
        unit = 2.0 ** (math.frexp(weights.sum())[1] - WEIGHT_BITS)
        fixed_point = np.maximum(weights / unit, 1).round().astype(np.int64)
        if n_draws:
            cdf = weights.cumsum()
            cdf /= cdf[-1]
            guide_table = cdf.searchsorted(np.arange(len(order)) / len(order), side="right")
    sorted_rows = indices[order].astype(np.int32), labels[order].astype(np.int32)
    return TrainingRows(
        *sorted_rows, int(labels.max()) + 1, fixed_point, n_draws, balances_draws, cdf, guide_table
    )


class _ForestBuffers(NamedTuple):
    """The arrays of a `TreeEnsemble` with sparse leaves, allocated for the largest possible trees.

    `links` holds the root of each tree, followed by the two children of each split.
    """

    links: Array
    features: Array
    thresholds: Array
    leaf_starts: Array
    leaf_columns: Array
    values: Array


def grow_trees(
    ranks: RankedFeatures, rows: TrainingRows, params: TreeParams, seeds: Array, offset: int
) -> TreeEnsemble:
    """Grow one tree per seed.

    Parameters
    ----------
    ranks : RankedFeatures
    rows : TrainingRows
    params : TreeParams
    seeds : int64 ndarray of shape (n_trees,)
    offset : int
        The first score column that the trees add to.

    Returns
    -------
    TreeEnsemble
        With sparse leaves that hold the weighted class fractions.
    """
    n_rows, n_trees, n_classes = len(rows.indices), len(seeds), rows.n_classes
    capacity = n_trees * n_rows + n_classes + 1
    forest = _ForestBuffers(
        links=np.empty(n_trees + 2 * capacity, np.int32),
        features=np.empty(capacity, np.int32),
        thresholds=np.empty(capacity),
        leaf_starts=np.empty(capacity, np.int32),
        leaf_columns=np.empty(capacity, np.int32),
        values=np.empty(capacity, np.float32),
    )
    stack = np.empty(n_rows + 1, _NODE_DTYPE)
    work = allocate_workspace(n_rows, len(ranks.codes), n_classes)
    n_splits, n_leaves = _grow_trees(ranks, rows, params, seeds, stack, work, forest)
    n_entries = forest.leaf_starts[n_leaves]
    return TreeEnsemble(
        n_features=len(ranks.codes),
        roots=forest.links[:n_trees].copy(),
        offsets=np.full(n_trees, offset, np.int32),
        features=forest.features[:n_splits].copy(),
        thresholds=forest.thresholds[:n_splits].copy(),
        children=forest.links[n_trees : n_trees + 2 * n_splits].reshape(-1, 2).copy(),
        values=forest.values[:n_entries, None].copy(),
        baseline=np.zeros(n_classes),
        leaf_starts=forest.leaf_starts[: n_leaves + 1].copy(),
        leaf_columns=forest.leaf_columns[:n_entries].copy(),
    )


@kernel
def _grow_trees(
    ranks: RankedFeatures,
    rows: TrainingRows,
    params: TreeParams,
    seeds: Array,
    stack: Array,
    work: Workspace,
    forest: _ForestBuffers,
) -> tuple[int, int]:
    """Grow the trees into `forest`, and return the total numbers of splits and of leaves.

    `stack` is scratch space for the pending nodes, of shape (n_rows + 1,) and `_NODE_DTYPE`.
    """
    disable_unrolling()
    n_splits, n_leaves = int64(0), rows.n_classes
    forest.leaf_starts[0] = 0
    for label in range(rows.n_classes):
        forest.leaf_starts[label + 1] = label + 1
        forest.leaf_columns[label], forest.values[label] = label, 1
    for tree in range(len(seeds)):
        work.random_state[0] = seeds[tree]
        for feature in range(len(work.features)):
            work.features[feature] = feature
        n_rows, total_weight = _draw_rows(rows, work)
        _init_node(stack[0], int64(0), n_rows, int64(0), tree)
        n_pending, remaining_splits = int64(1), params.max_leaf_nodes - 1
        while n_pending:
            n_pending -= 1
            node = stack[n_pending]
            start, stop, depth = int64(node.start), int64(node.stop), node.depth
            label = work.labels[uint64(start)]
            if label == work.labels[uint64(stop - 1)]:
                forest.links[node.link] = -1 - label  # the shared pure leaf, `~label`
                continue
            is_new, n_classes = node.gain == np.inf, int64(0)
            if is_new or not remaining_splits:
                n_classes = summarize_classes(work, start, stop)
            if (
                not remaining_splits
                or depth >= params.max_depth
                or stop - start < params.min_samples_split
            ):
                node.gain = -1.0
            elif is_new:
                min_weight = math.ceil(params.min_weight_fraction_leaf * total_weight)
                node.gain = (
                    find_best_split(node, n_classes, min_weight, ranks, params, work) / total_weight
                )
            if node.gain + 1e-15 < params.min_impurity_decrease:
                _add_leaf(forest, n_leaves, n_classes, work, start)
                forest.links[node.link] = ~n_leaves
                n_leaves += 1
            elif is_new and params.max_leaf_nodes < n_rows:  # nodes of higher gain are split first
                _reinsert_by_gain(stack, n_pending)
                n_pending += 1
            else:
                middle = _partition_rows(ranks, work, node)
                forest.links[node.link], link = n_splits, len(seeds) + 2 * n_splits
                forest.features[n_splits] = node.feature
                forest.thresholds[n_splits] = node.threshold
                _init_node(stack[n_pending], middle, stop, depth + 1, link + 1)
                _init_node(stack[n_pending + 1], start, middle, depth + 1, link)
                n_pending, n_splits = n_pending + 2, n_splits + 1
                remaining_splits -= 1
    return n_splits, n_leaves


@inlined
def _init_node(node: StructRecord, start: int, stop: int, depth: int, link: int) -> None:
    node.start, node.stop, node.depth, node.link, node.gain = start, stop, depth, link, np.inf


@inlined
def _reinsert_by_gain(stack: Array, index: int) -> None:
    """Move `stack[index]` below the nodes of higher gain, using the last element as a temporary."""
    temporary = len(stack) - 1
    stack[temporary] = stack[index]
    while index and stack[index - 1].gain > stack[temporary].gain:
        stack[index] = stack[index - 1]
        index -= 1
    stack[index] = stack[temporary]


@inlined
def _draw_rows(rows: TrainingRows, work: Workspace) -> tuple[int, float]:
    """Fill `work.rows`, `work.labels` and `work.weights` with the rows of one tree.

    Returns the number of distinct rows, and their total weight in fixed point.
    """
    disable_unrolling()
    n_rows, weights, class_totals = len(rows.indices), work.weights, work.left_weights
    for i in range(n_rows):
        weights[i] = 0 if rows.n_draws else rows.weights[i]
    for _ in range(rows.n_draws):
        quantile = draw_uniform(work.random_state)
        index = uint64(int(quantile * n_rows))
        if len(rows.guide_table):
            index = uint64(rows.guide_table[index])
            while rows.cdf[index] <= quantile:
                index += uint64(1)
        weights[index] += 1
    if rows.balances_draws:
        for label in range(rows.n_classes):
            class_totals[label] = 0
        for i in range(n_rows):
            class_totals[uint64(rows.labels[i])] += weights[i]
        for i in range(n_rows):
            class_total = class_totals[uint64(rows.labels[i])]
            weights[i] *= 2**WEIGHT_BITS // max(rows.n_classes * class_total, 1)
    n_selected, total_weight = 0, 0
    for i in range(n_rows):  # compact in place: a row of weight 0 is overwritten by the next
        weight, position = weights[i], uint64(n_selected)
        work.rows[position], work.labels[position] = rows.indices[i], rows.labels[i]
        work.weights[position] = weight << COUNT_BITS | 1
        n_selected, total_weight = n_selected + (weight > 0), total_weight + weight
    return n_selected, float(total_weight)


@inlined
def _add_leaf(
    forest: _ForestBuffers, leaf: int, n_classes: int, work: Workspace, start: int
) -> None:
    """Store as `leaf` the class fractions of the summarized node whose rows begin at `start`."""
    disable_unrolling()
    entry, packed_total = forest.leaf_starts[leaf], 0
    for k in range(n_classes):
        packed_total += work.class_weights[k]
    for k in range(n_classes):
        forest.leaf_columns[entry + k] = work.labels[start + work.class_ends[k]]
        class_weight = work.class_weights[k] >> COUNT_BITS
        forest.values[entry + k] = class_weight / (packed_total >> COUNT_BITS)
    forest.leaf_starts[leaf + 1] = entry + n_classes


@inlined
def _partition_rows(ranks: RankedFeatures, work: Workspace, node: StructRecord) -> int:
    """Stably partition the rows of `node` by its split, and return where the right child starts.

    Left rows are compacted in place. Right rows are collected in `work.codes`, `work.classes` and
    `work.sorted_weights`, which are free at this point, and then copied back.
    """
    disable_unrolling()
    start, stop, missing_right = int64(node.start), int64(node.stop), node.feature & 1
    feature_codes, right_weights = ranks.codes[uint64(node.feature >> 1)], work.sorted_weights
    # If missing values go right, subtracting 1 modulo 2**16 makes their code 0 the highest.
    shift, cut = broadcast(np.int32(missing_right)), broadcast(np.int32(node.cut - missing_right))
    saved = load(work.rows, stop), load(work.labels, stop), load(work.weights, stop)
    middle, n_right = start, int64(0)
    for offset in range(start, stop, LANES):
        codes = (gather(feature_codes, work.rows, offset) - shift) & broadcast(np.int32(0xFFFF))
        is_valid = broadcast(np.int32(stop)) > arange(offset)
        is_left, is_right = is_valid & (cut >= codes), is_valid & (codes > cut)
        rows, labels = load(work.rows, offset), load(work.labels, offset)
        weights = load(work.weights, offset)
        store(work.rows, middle, compress(is_left, rows))
        store(work.labels, middle, compress(is_left, labels))
        store(work.weights, middle, compress(is_left, weights))
        store(work.codes, n_right, compress(is_right, rows))
        store(work.classes, n_right, compress(is_right, labels))
        store(right_weights, n_right, compress(is_right, weights))
        middle, n_right = middle + count_true(is_left), n_right + count_true(is_right)
    for i in range(0, n_right, LANES):
        store(work.rows, middle + i, load(work.codes, i))
        store(work.labels, middle + i, load(work.classes, i))
        store(work.weights, middle + i, load(right_weights, i))
    store(work.rows, stop, saved[0])  # restore what the vector stores overwrote past the node
    store(work.labels, stop, saved[1])
    store(work.weights, stop, saved[2])
    return middle
