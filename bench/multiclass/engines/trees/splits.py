"""The search for the best split of one node of a decision tree, as scikit-learn defines it.

Objective
---------
A split minimizes the sum over its two children of their weight times their Gini impurity or
entropy [1]. For a child with the class weights w and `W = sum(w)`, that is equivalent to maximizing
the sum of these scores::

    Gini:     purity / W              with  purity = sum(w**2)
    entropy:  purity - W * log2(W)    with  purity = sum(w * log2(w))

Moving a row from one child to the other changes only one term of each purity.

Data layout
-----------
- A feature's values are the codes of `RankedFeatures`, where 0 is a missing value. A *cut* is the
  highest code that goes left.
- A row's *packed weight* is the int64 `weight << COUNT_BITS | 1`, with the weight in fixed point.
  One exact addition thus sums both the weights and the row counts.
- A node's rows are contiguous in the `Workspace`, and sorted by label. The labels that occur in the
  node are renumbered from 0 as its *classes*, so the cost does not depend on the other labels.
- A *key* is the int32 `(code - min_code) << class_bits | class`.

Steps
-----
`summarize_classes` finds the classes of the node and their weights. `find_best_split` then draws
features without replacement, and for each:

1. Gathers the codes of the node's rows, and skips the feature if they are constant.
2. Sorts the keys, and scans them in order to score every cut. With `random_thresholds` [2] it
   scores one uniformly drawn threshold instead, without sorting.
3. With missing values, runs step 2 with them recoded as the lowest code and again as the highest.
   With `random_thresholds` their side is drawn.

Stopping rule
-------------
The search ends when a split has two pure children, or when `max_features` features have been drawn
and at least one of them was not constant.

References
----------
.. [1] L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
   Wadsworth, 1984.
.. [2] P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.binning import MAX_FLOAT, RankedFeatures
from bench.multiclass.engines.trees.kernels import (
    StructRecord,
    disable_unrolling,
    inlined,
    int64,
    uint64,
)
from bench.multiclass.engines.trees.random_numbers import draw_uniform, draw_without_replacement
from bench.multiclass.simd import (
    LANES,
    arange,
    broadcast,
    compress,
    count_true,
    cumsum,
    gather,
    get_first_lane,
    load,
    reduce_max,
    reduce_min,
    store,
    where,
)

COUNT_BITS = 24
WEIGHT_BITS = 37
_COUNT_MASK = 2**COUNT_BITS - 1
_RANK_SORT_BITS = 6
_MAX_RANK_SORT_ROWS = 2**_RANK_SORT_BITS
_N_TABLE_COPIES = 4
_MAX_TABLE_SIZE_PER_ROW = 4  # a larger table of keys costs more than sorting the rows


class TreeParams(NamedTuple):
    """scikit-learn's tree parameters, with fractions of rows and None resolved to integers."""

    uses_entropy: bool  # instead of the Gini impurity
    random_thresholds: bool  # draw one threshold per feature, as extra trees do
    max_features: int
    max_depth: int
    max_leaf_nodes: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float


class Workspace(NamedTuple):
    """The buffers for growing one tree. `n_padded` is `n_rows + 2 * LANES`.

    Attributes
    ----------
    rows, labels, weights : ndarray of shape (n_padded,)
        The index, label and packed weight of the tree's rows. Each node is a slice of these.
    classes : ndarray of shape (n_padded,)
        The class of each row of the current node, from the node's first row.
    class_ends : ndarray of shape (n_classes + LANES,)
        The position of each class's last row within the current node.
    class_weights : ndarray of shape (n_classes,)
        The packed weight of each class of the current node.
    left_weights : ndarray of shape (n_classes + LANES,)
        During a scan, the unpacked weight of each class to the left of the cut.
    codes : ndarray of shape (n_padded,)
        The current feature's code in each row of the current node.
    keys : ndarray of shape (3, n_padded)
        The sorted keys, the unsorted keys, and scratch space.
    sorted_weights : ndarray of shape (2, n_padded)
        The packed weights of the sorted keys, and scratch space. Also used for prefix sums.
    key_table : ndarray of shape (4 * n_rows + LANES,)
        The packed weight per key during a counting sort, and all zeros otherwise.
    counts : ndarray of shape (256,)
        The digit counts of a radix sort, or the ranks of a rank sort.
    features : ndarray of shape (n_features,)
        A permutation whose leading elements are the features drawn for the current node.
    random_state : ndarray of shape (1,)
    """

    rows: Array
    labels: Array
    weights: Array
    classes: Array
    class_ends: Array
    class_weights: Array
    left_weights: Array
    codes: Array
    keys: Array
    sorted_weights: Array
    key_table: Array
    counts: Array
    features: Array
    random_state: Array


def allocate_workspace(n_rows: int, n_features: int, n_classes: int) -> Workspace:
    n_padded = n_rows + 2 * LANES
    return Workspace(
        rows=np.zeros(n_padded, np.int32),
        labels=np.empty(n_padded, np.int32),
        weights=np.empty(n_padded, np.int64),
        classes=np.empty(n_padded, np.int32),
        class_ends=np.empty(n_classes + LANES, np.int32),
        class_weights=np.empty(n_classes, np.int64),
        left_weights=np.empty(n_classes + LANES, np.int64),
        codes=np.empty(n_padded, np.int32),
        keys=np.empty((3, n_padded), np.int32),
        sorted_weights=np.empty((2, n_padded), np.int64),
        key_table=np.zeros(_MAX_TABLE_SIZE_PER_ROW * n_rows + LANES, np.int64),
        counts=np.empty(256, np.int32),
        features=np.empty(n_features, np.uint32),
        random_state=np.empty(1, np.int64),
    )


@inlined
def summarize_classes(work: Workspace, start: int, stop: int) -> int:
    """Fill `classes`, `class_ends` and `class_weights` for the node of rows `start:stop`.

    Returns the number of classes in the node.
    """
    disable_unrolling()
    zero, one = broadcast(np.int32(0)), broadcast(np.int32(1))
    last_position = broadcast(np.int32(stop - start - 1))
    n_ends, end_counts, prefix_sums = 0, zero, broadcast(0)
    for i in range(0, stop - start, LANES):
        label_changes = load(work.labels, start + i + 1) > load(work.labels, start + i)
        is_end = label_changes & (last_position > arange(i))
        end_counts = cumsum(end_counts, where(is_end, one, zero))
        store(work.classes, i, end_counts - where(is_end, one, zero))
        store(work.class_ends, n_ends, compress(is_end, arange(i)))
        n_ends += count_true(is_end)
        prefix_sums = cumsum(prefix_sums, load(work.weights, start + i))
        store(work.sorted_weights, i, prefix_sums)
    work.class_ends[uint64(n_ends)], previous_sum = stop - start - 1, 0
    for k in range(n_ends + 1):
        prefix_sum = work.sorted_weights[0, uint64(work.class_ends[k])]
        work.class_weights[k], previous_sum = prefix_sum - previous_sum, prefix_sum
    return n_ends + 1


@inlined
def find_best_split(
    node: StructRecord,
    n_classes: int,
    min_weight: int,
    ranks: RankedFeatures,
    params: TreeParams,
    work: Workspace,
) -> float:
    """Find the best split of `node`, and write it to its `feature`, `cut` and `threshold`.

    Parameters
    ----------
    node : record
        Its rows are `node.start:node.stop` in `work`. `feature` is set to twice the feature's
        index, plus 1 if missing values go right.
    n_classes : int
        The result of `summarize_classes`, which must have been called for this node.
    min_weight : int
        The minimum weight of a child, in fixed point.
    ranks : RankedFeatures
    params : TreeParams
    work : Workspace

    Returns
    -------
    float
        The decrease of weight times impurity, or -1 if no split is allowed.
    """
    disable_unrolling()
    rows, weights = work.rows[node.start : node.stop], work.weights[node.start : node.stop]
    class_bits, packed_total, purity = _count_bits(n_classes - 1), int64(0), 0.0
    for k in range(n_classes):
        packed_total += work.class_weights[k]
        purity += _compute_purity(work.class_weights[k] >> COUNT_BITS, params)
    weight = packed_total >> COUNT_BITS
    parent_score = (
        purity - _compute_purity(weight, params) if params.uses_entropy else purity / weight
    )
    best_score, pure_score, any_varies = -np.inf, 0.0 if params.uses_entropy else weight, False
    for n_drawn in range(len(work.features)):
        if best_score >= pure_score or (any_varies and n_drawn >= params.max_features):
            break
        feature = uint64(draw_without_replacement(work.features, n_drawn, work.random_state))
        low, high = _gather_codes(ranks.codes[feature], rows, work.codes)
        if low == high:
            continue
        any_varies, has_missing, missing_code = True, low == 0, 0
        values = ranks.values[ranks.starts[feature] :]
        first_side, last_side, threshold, cut = 0, int(has_missing), 0.0, int64(0)
        if has_missing:
            low = _find_min_non_missing(work.codes, len(rows), high)
        if params.random_thresholds:
            threshold, cut = _draw_threshold(values, low, high, work.random_state)
            if has_missing:
                first_side = last_side = int(low == high or draw_uniform(work.random_state) < 0.5)
        for missing_right in range(first_side, last_side + 1):
            min_code, max_code = low, high  # unlike `low` and `high`, with the missing values
            if has_missing:
                new_code = high + 1 if missing_right else low - 1
                _replace_code(work.codes, len(rows), missing_code, new_code)
                missing_code, min_code, max_code = new_code, min(low, new_code), max(high, new_code)
            if params.random_thresholds:
                score, packed_left = _score_cut(
                    work, weights, n_classes, cut, packed_total, min_weight, params
                )
                key_index = 0
            else:
                n_keys = _sort_keys(work, weights, min_code, max_code - min_code, class_bits)
                score, packed_left, key_index = _scan_cuts(
                    work, n_keys, n_classes, class_bits, packed_total, purity, min_weight, params
                )
            if score > best_score:
                if not params.random_thresholds:
                    cut = min_code + (work.keys[0, uint64(key_index)] >> class_bits)
                    next_code = min_code + (work.keys[0, uint64(key_index + 1)] >> class_bits)
                    threshold = _compute_threshold(values, cut, next_code, low, high)
                # If the node has no missing values, those of new data go to the larger child.
                side = (
                    missing_right
                    if has_missing
                    else int(2 * (packed_left & _COUNT_MASK) <= len(rows))
                )
                best_score, node.feature = score, 2 * int64(feature) + side
                node.cut, node.threshold = cut, threshold
    return max(best_score - parent_score, 0.0) if best_score > -np.inf else -1.0


@inlined
def _compute_purity(weight: int, params: TreeParams) -> float:
    """Compute one class's term of the purity from its unpacked weight."""
    if params.uses_entropy:
        return weight * math.log2(max(weight, 1))
    return float(weight) * float(weight)


@inlined
def _score_children(
    left_purity: float, right_purity: float, packed_left: int, packed_total: int, params: TreeParams
) -> float:
    """Sum the scores of both children, as the module docstring defines them."""
    left, right = packed_left >> COUNT_BITS, (packed_total - packed_left) >> COUNT_BITS
    if params.uses_entropy:
        return (
            left_purity
            - _compute_purity(left, params)
            + right_purity
            - _compute_purity(right, params)
        )
    return (left_purity * right + right_purity * left) / (float(left) * float(right))


@inlined
def _is_split_allowed(
    packed_left: int, packed_total: int, min_weight: int, params: TreeParams
) -> bool:
    """Return whether both children have `min_samples_leaf` rows and `min_weight`."""
    packed_right = packed_total - packed_left
    has_rows = min(packed_left & _COUNT_MASK, packed_right & _COUNT_MASK) >= params.min_samples_leaf
    return has_rows & (min(packed_left, packed_right) >> COUNT_BITS >= min_weight)


@inlined
def _count_bits(number: int) -> int:
    """Compute `number.bit_length()`."""
    return 64 - leading_zeros(int64(number))  # type: ignore[call-arg]


@inlined
def _gather_codes(feature_codes: Array, rows: Array, codes: Array) -> tuple[int, int]:
    """Copy `feature_codes[rows]` to the start of `codes`, and return their minimum and maximum.

    The last vector is padded with the first row's code.
    """
    disable_unrolling()
    low = high = padding = broadcast(np.int32(feature_codes[uint64(rows[0])]))
    for i in range(0, len(rows), LANES):
        is_valid = broadcast(np.int32(len(rows))) > arange(i)
        block = where(is_valid, gather(feature_codes, rows, i), padding)
        store(codes, i, block)
        low, high = where(low > block, block, low), where(block > high, block, high)
    return int64(get_first_lane(reduce_min(low))), int64(get_first_lane(reduce_max(high)))


@inlined
def _find_min_non_missing(codes: Array, n_rows: int, high: int) -> int:
    """Find the lowest nonzero code in `codes[:n_rows]`, whose maximum is `high`."""
    disable_unrolling()
    low, zero = broadcast(np.int32(high)), broadcast(np.int32(0))
    for i in range(0, n_rows, LANES):
        block = load(codes, i)
        low = where((block > zero) & (low > block), block, low)
    return int64(get_first_lane(reduce_min(low)))


@inlined
def _replace_code(codes: Array, n_rows: int, old_code: int, new_code: int) -> None:
    """Replace `old_code` with `new_code` in `codes[:n_rows]`."""
    disable_unrolling()
    for i in range(0, n_rows, LANES):
        block, old = load(codes, i), broadcast(np.int32(old_code))
        is_equal = (block >= old) & (old >= block)
        store(codes, i, where(is_equal, broadcast(np.int32(new_code)), block))


@inlined
def _compute_threshold(values: Array, cut: int, next_code: int, low: int, high: int) -> float:
    """Compute the threshold between two codes of a feature, where code c means `values[c]`.

    A code outside [`low`, `high`] stands for the missing values.
    """
    if cut < low or next_code > high:
        return -np.inf if cut < low else MAX_FLOAT
    midpoint = values[uint64(cut)] / 2 + values[uint64(next_code)] / 2
    return midpoint if midpoint < values[uint64(next_code)] else values[uint64(cut)]


@inlined
def _draw_threshold(values: Array, low: int, high: int, random_state: Array) -> tuple[float, int]:
    """Draw a uniform threshold in [`values[low]`, `values[high]`), and return it with its cut."""
    fraction = draw_uniform(random_state)
    threshold = (1 - fraction) * values[uint64(low)] + fraction * values[uint64(high)]
    if not values[uint64(low)] <= threshold < values[uint64(high)]:
        threshold = values[uint64(low)]
    size = high - low
    while size > 1:
        half = size >> 1
        low = where(values[uint64(low + half)] <= threshold, low + half, low)
        size -= half
    return threshold, low


@inlined
def _score_cut(
    work: Workspace,
    weights: Array,
    n_classes: int,
    cut: int,
    packed_total: int,
    min_weight: int,
    params: TreeParams,
) -> tuple[float, int]:
    """Score one cut of `work.codes`, given the node's packed `weights` of shape (n_node_rows,).

    Returns the score, which is -inf if the split is not allowed, and the left packed weight.
    """
    disable_unrolling()
    zero = prefix_sums = broadcast(0)
    for i in range(0, len(weights), LANES):
        is_left = broadcast(np.int32(cut)) >= load(work.codes, i)
        prefix_sums = cumsum(prefix_sums, where(is_left, load(weights, i), zero))
        store(work.sorted_weights, i, prefix_sums)
    packed_left, left_purity, right_purity = int64(0), 0.0, 0.0
    for k in range(n_classes):
        class_left = work.sorted_weights[0, uint64(work.class_ends[k])] - packed_left
        left_purity += _compute_purity(class_left >> COUNT_BITS, params)
        right_purity += _compute_purity((work.class_weights[k] - class_left) >> COUNT_BITS, params)
        packed_left += class_left
    score = _score_children(left_purity, right_purity, packed_left, packed_total, params)
    is_allowed = _is_split_allowed(packed_left, packed_total, min_weight, params)
    return where(is_allowed, score, -np.inf), packed_left


@inlined
def _sort_keys(work: Workspace, weights: Array, min_code: int, span: int, class_bits: int) -> int:
    """Sort the node's keys into `work.keys[0]`, and their weights into `work.sorted_weights[0]`.

    The method is the cheapest of three:

    - Few possible keys: a counting sort, which also merges equal keys.
    - Few rows: a rank sort, which compares all pairs without a branch.
    - Otherwise: a least-significant-digit radix sort of the codes, in one or two passes.

    Parameters
    ----------
    work : Workspace
        With the node's `codes` and `classes`.
    weights : ndarray of shape (n_node_rows,)
        The node's packed weights.
    min_code, span : int
        The codes are in [`min_code`, `min_code + span`].
    class_bits : int

    Returns
    -------
    int
        The number of sorted keys.
    """
    disable_unrolling()
    keys, sorted_weights, unsorted_keys = work.keys[0], work.sorted_weights[0], work.keys[1]
    n_rows, table_size = len(weights), ((span + 1 << class_bits) + LANES - 1) & -LANES
    # Adjacent rows often have the same key. Separate copies of the table avoid a dependency chain.
    n_copies = _N_TABLE_COPIES if table_size * _N_TABLE_COPIES <= n_rows else 1
    copy_offsets = (arange(0) & broadcast(np.int32(n_copies - 1))) * broadcast(np.int32(table_size))
    for i in range(0, n_rows, LANES):
        relative_codes = load(work.codes, i) - broadcast(np.int32(min_code))
        high_bits = relative_codes << broadcast(np.int32(class_bits))
        store(unsorted_keys, i, (high_bits | load(work.classes, i)) + copy_offsets)
    if table_size <= _MAX_TABLE_SIZE_PER_ROW * n_rows:
        for i in range(n_rows):
            work.key_table[np.uint32(unsorted_keys[i])] += weights[i]
        n_keys = 0
        for key in range(0, table_size, LANES):
            sums = broadcast(0)
            for copy in range(n_copies):
                sums = sums + load(work.key_table, copy * table_size + key)
                store(work.key_table, copy * table_size + key, broadcast(0))
            store(keys, n_keys, compress(sums > broadcast(0), arange(key)))
            store(sorted_weights, n_keys, compress(sums > broadcast(0), sums))
            n_keys += count_true(sums > broadcast(0))
        return n_keys
    if n_rows <= _MAX_RANK_SORT_ROWS:
        unique_keys, zero, one = work.keys[2], broadcast(np.int32(0)), broadcast(np.int32(1))
        for i in range(0, n_rows, LANES):  # the position in the low bits breaks ties
            shifted = load(unsorted_keys, i) << broadcast(np.int32(_RANK_SORT_BITS))
            store(unique_keys, i, shifted | arange(i))
        for start in range(0, n_rows, LANES):
            block, n_smaller = load(unique_keys, start), zero
            for i in range(n_rows):
                n_smaller = n_smaller + where(block > broadcast(unique_keys[i]), one, zero)
            store(work.counts, start, n_smaller)
        for i in range(n_rows):
            rank = np.uint32(work.counts[i])
            keys[rank], sorted_weights[rank] = unsorted_keys[i], weights[i]
        return n_rows
    n_bits, shift = _count_bits(span), class_bits
    n_digits = 1 if n_bits <= 8 else 2
    n_bits = (n_bits + n_digits - 1) // n_digits
    for remaining in range(n_digits - 1, -1, -1):
        keys, sorted_weights = work.keys[2 * remaining], work.sorted_weights[remaining]
        _sort_by_digit(
            unsorted_keys, weights, n_rows, shift, n_bits, work.counts, keys, sorted_weights
        )
        unsorted_keys, weights, shift = keys, sorted_weights, shift + n_bits
    return n_rows


@inlined
def _sort_by_digit(
    keys: Array,
    weights: Array,
    n_rows: int,
    shift: int,
    n_bits: int,
    counts: Array,
    sorted_keys: Array,
    sorted_weights: Array,
) -> None:
    """Stably sort `keys[:n_rows]` and `weights` by the `n_bits` bits from bit `shift`.

    The outputs are `sorted_keys` and `sorted_weights`. `counts`, of shape (256,), is scratch space.
    """
    disable_unrolling()
    digit_mask, zero = (1 << n_bits) - 1, broadcast(np.int32(0))
    for digit in range(0, digit_mask + 1, LANES):
        store(counts, digit, zero)
    for i in range(n_rows):
        counts[uint64(keys[i] >> shift & digit_mask)] += 1
    prefix_sums = zero
    for digit in range(0, digit_mask + 1, LANES):
        prefix_sums = cumsum(prefix_sums, load(counts, digit))
        store(counts, digit, prefix_sums - load(counts, digit))
    for i in range(n_rows):
        key = keys[i]
        position = np.uint32(counts[uint64(key >> shift & digit_mask)])
        counts[uint64(key >> shift & digit_mask)] = position + 1
        sorted_keys[position], sorted_weights[position] = key, weights[i]


@inlined
def _scan_cuts(
    work: Workspace,
    n_keys: int,
    n_classes: int,
    class_bits: int,
    packed_total: int,
    purity: float,
    min_weight: int,
    params: TreeParams,
) -> tuple[float, int, int]:
    """Move the keys of `_sort_keys` to the left child in order, and find the best allowed cut.

    Returns its score, or -inf without one; its left packed weight; and the index of the last key
    that goes left. `purity` is that of the whole node.
    """
    disable_unrolling()
    keys, weights, class_mask = work.keys[0], work.sorted_weights[0], (1 << class_bits) - 1
    for k in range(0, n_classes, LANES):
        store(work.left_weights, k, broadcast(0))
    packed_left, left_purity, right_purity = int64(0), 0.0, purity
    best_score, best_index, best_left = -np.inf, 0, 0
    for i in range(n_keys - 1):
        k, moved = uint64(keys[i] & class_mask), weights[i] >> COUNT_BITS
        left = work.left_weights[k]
        right = (work.class_weights[k] >> COUNT_BITS) - work.left_weights[k]
        work.left_weights[k], packed_left = left + moved, packed_left + weights[i]
        if params.uses_entropy:
            left_purity += _compute_purity(left + moved, params) - _compute_purity(left, params)
            right_purity += _compute_purity(right - moved, params) - _compute_purity(right, params)
        else:
            left_purity += float(moved) * float(2 * left + moved)
            right_purity -= float(moved) * float(2 * right - moved)
        score = _score_children(left_purity, right_purity, packed_left, packed_total, params)
        # A cut is possible only where the next key has another code.
        is_better = (score > best_score) & (keys[i] ^ keys[i + 1] > class_mask)
        if is_better and _is_split_allowed(packed_left, packed_total, min_weight, params):
            best_score, best_index, best_left = score, i, packed_left
    return best_score, best_left, best_index
