"""Gradient histograms for boosting, and the search for the best cut in them.

Objective
---------
Let H be the sum of the Hessians of a set of rows, and G the vector of the sums of their gradients.
A Newton step on that set decreases the loss in proportion to `|G|**2 / (H + l2)` [1]. The gain of
a cut is the sum of that score over both children, minus the parent's score.

Data layout
-----------
- A row's *statistics* are one vector of `LANES` int32: a count of 1, a Hessian and up to six
  gradients, in fixed point. Integer sums are exact, so a child's histogram equals its parent's
  minus its sibling's [2], and the number of threads changes no result.
- The bins of all selected columns lie on one axis, where column j begins at `bin_starts[j]`. A
  *cut* is the index on that axis of the last bin that goes left.
- `bin_sums`, of shape (n_bins + LANES, LANES), accumulates the statistics per bin. Its last `LANES`
  rows are scratch space.
- A `histogram`, of shape (n_bins / LANES, n_statistics, LANES), holds the sums to the left of each
  cut: statistic s of cut c is `histogram[c // LANES, s, c % LANES]`. One vector operation thus
  scores eight cuts.

Steps
-----
`quantize_statistics` runs once per tree. For each node, `accumulate_rows` fills `bin_sums`,
`build_histogram` converts them, and `find_best_cut` scans the result.

References
----------
.. [1] T. Chen and C. Guestrin, "XGBoost: A scalable tree boosting system", KDD, 2016.
.. [2] G. Ke et al., "LightGBM: A highly efficient gradient boosting decision tree", NeurIPS, 2017.
"""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.kernels import disable_unrolling, inlined, int64, kernel, uint64
from bench.multiclass.simd import (
    LANES,
    arange,
    broadcast,
    cast,
    fabs,
    get_first_lane,
    load,
    prefetch,
    reduce_max,
    reduce_min,
    store,
    transpose,
    unpack_bits,
    where,
)

COUNT, HESSIAN, FIRST_GRADIENT = range(3)  # indices into a vector of statistics
_PREFETCH_DISTANCE = 12  # rows
_CACHE_LINE_BYTES = 64
_EXCEPT_COUNT = 0xFF ^ 1 << COUNT  # a lane mask


@inlined
def quantize_statistics(
    statistics: Array, quantized: Array, rows: Array, scales: Array, totals: Array
) -> None:
    """Convert the statistics of `rows` to fixed point, scaled so that no sum can overflow.

    Parameters
    ----------
    statistics : float32 ndarray of shape (n_rows, LANES)
    quantized : int32 ndarray of shape (n_rows, LANES)
        The output, with the count set to 1. It may be a view of `statistics`.
    rows : ndarray of shape (n_selected,)
    scales : float32 ndarray of shape (LANES,)
        Output: the factor applied to each statistic. All gradients share one.
    totals : int32 ndarray of shape (LANES,)
        Output: the sum of the quantized rows.
    """
    disable_unrolling()
    zero = abs_sums = broadcast(np.float32(0))
    for row in rows:
        abs_sums = abs_sums + where(
            unpack_bits(_EXCEPT_COUNT), fabs(load(statistics, row * LANES)), zero
        )
    store(scales, 0, abs_sums)
    hessian_sum, scales[HESSIAN] = scales[HESSIAN], 0
    max_gradient_sum = get_first_lane(reduce_max(load(scales, 0)))
    store(scales, 0, broadcast(np.float32(2.0**29 / max(max_gradient_sum, 1e-20))))
    scales[HESSIAN] = 2.0**29 / max(hessian_sum, 1e-20)
    scale, running_sum, one = load(scales, 0), broadcast(np.int32(0)), broadcast(np.int32(1))
    for row in rows:
        scaled = where(unpack_bits(_EXCEPT_COUNT), load(statistics, row * LANES), zero) * scale
        rounded = where(unpack_bits(_EXCEPT_COUNT), cast(scaled, np.int32), one)
        store(quantized, row * LANES, rounded)
        running_sum = running_sum + rounded
    store(totals, 0, running_sum)


@kernel
def accumulate_rows(
    codes: Array, quantized: Array, rows: Array, columns: Array, bin_starts: Array, bin_sums: Array
) -> None:
    """Add the statistics of each of `rows` to its bin in each of `columns`, two rows at a time.

    Parameters
    ----------
    codes : uint8 ndarray of shape (n_rows, n_columns)
        `BinnedFeatures.by_row`.
    quantized : int32 ndarray of shape (n_rows, LANES)
    rows : ndarray of shape (n_node_rows,)
    columns : ndarray of shape (n_selected_columns,)
    bin_starts : ndarray of shape (n_selected_columns + 1,)
    bin_sums : int32 ndarray of shape (n_bins + LANES, LANES)
        Updated in place.
    """
    disable_unrolling()
    n_columns = codes.shape[1]
    for i in range(0, len(rows) - 1, 2):
        for ahead in range(i + _PREFETCH_DISTANCE, min(i + _PREFETCH_DISTANCE + 2, len(rows))):
            row = rows[uint64(ahead)]
            prefetch(quantized, row * LANES)
            for line in range(0, n_columns, _CACHE_LINE_BYTES):
                prefetch(codes, row * n_columns + line)
            prefetch(codes, (row + 1) * n_columns - 1)
        row0, row1 = rows[uint64(i)], rows[uint64(i + 1)]
        statistics0, statistics1 = load(quantized, row0 * LANES), load(quantized, row1 * LANES)
        for j in range(len(columns)):
            offset0 = (bin_starts[j] + codes[row0, columns[j]]) * LANES
            offset1 = (bin_starts[j] + codes[row1, columns[j]]) * LANES
            store(bin_sums, offset0, load(bin_sums, offset0) + statistics0)
            store(bin_sums, offset1, load(bin_sums, offset1) + statistics1)
    if len(rows) % 2:
        for j in range(len(columns)):
            offset0 = (bin_starts[j] + codes[rows[-1], columns[j]]) * LANES
            store(bin_sums, offset0, load(bin_sums, offset0) + load(quantized, rows[-1] * LANES))


@inlined
def build_histogram(
    bin_sums: Array, bin_starts: Array, totals: Array, histogram: Array, parent: Array
) -> None:
    """Convert a node's `bin_sums` to its `histogram`, and subtract that from its parent's.

    Parameters
    ----------
    bin_sums : int32 ndarray of shape (n_bins + LANES, LANES)
        Reset to zero for the next node.
    bin_starts : ndarray of shape (n_selected_columns + 1,)
    totals : int32 ndarray of shape (LANES,)
        The sum of the node's statistics.
    histogram : int32 ndarray of shape (n_blocks, n_statistics, LANES)
        The output.
    parent : int32 ndarray of shape (n_blocks, n_statistics, LANES)
        Becomes the sibling's histogram. Empty for the root.
    """
    zero = running_sum = broadcast(np.int32(0))
    n_statistics, tile = histogram.shape[1], bin_sums[-LANES:]
    # Each column's bins add up to `totals`, so subtracting it restarts the running sum at 0.
    for j in range(1, len(bin_starts) - 1):
        offset = bin_starts[j] * LANES
        store(bin_sums, offset, load(bin_sums, offset) - load(totals, 0))
    for block in range(len(histogram)):
        for lane in range(LANES):
            source = (block * LANES + lane) * LANES
            running_sum = running_sum + load(bin_sums, source)
            store(bin_sums, source, zero)
            store(tile, lane * LANES, running_sum)
        transpose(tile, 0)
        for statistic in range(n_statistics):
            target = (block * n_statistics + statistic) * LANES
            left_sums = load(tile, statistic * LANES)
            store(histogram, target, left_sums)
            if len(parent):
                store(parent, target, load(parent, target) - left_sums)


@inlined
def find_best_cut(
    histogram: Array, totals: Array, cut_mask: Array, min_rows: int, min_hessian: float, l2: float
) -> tuple[float, int]:
    """Find the allowed cut with the largest gain, and of several the first.

    Parameters
    ----------
    histogram : int32 ndarray of shape (n_blocks, n_statistics, LANES)
    totals : int32 ndarray of shape (LANES,)
        The sum of the node's statistics.
    cut_mask : uint8 ndarray of shape (n_blocks,) or longer
        One bit per cut, which is set if the cut may be chosen.
    min_rows : int
        The minimum row count of a child.
    min_hessian, l2 : float
        The minimum Hessian sum of a child and the L2 penalty, in the Hessian's fixed-point scale.

    Returns
    -------
    gain : float
        0 if no allowed cut improves on the parent.
    cut : int
    """
    disable_unrolling()
    n_statistics, parent_score = histogram.shape[1], 0.0
    for statistic in range(FIRST_GRADIENT, n_statistics):
        parent_score += float(totals[statistic]) ** 2 / (totals[HESSIAN] + l2)
    best_scores = broadcast(np.float32(parent_score * (1 + 1e-6)))  # a smaller gain is rounding
    # Each lane tracks its own best score, and the first cut of the block where it occurred.
    best_starts, block_start = broadcast(np.int32(-1)), broadcast(np.int32(0))
    block_size = broadcast(np.int32(LANES))
    min_counts, min_hessians = broadcast(np.int32(min_rows)), broadcast(np.float32(min_hessian))
    zero, penalty = broadcast(np.float32(0)), broadcast(np.float32(l2))
    for block in range(len(histogram)):
        offset = block * n_statistics * LANES
        counts = load(histogram, offset + COUNT * LANES)
        hessians = load(histogram, offset + HESSIAN * LANES)
        left_hessians = cast(hessians, np.float32)
        right_hessians = cast(broadcast(totals[HESSIAN]) - hessians, np.float32)
        left_squares = right_squares = zero
        for statistic in range(FIRST_GRADIENT, n_statistics):
            gradients = load(histogram, offset + statistic * LANES)
            left = cast(gradients, np.float32)
            right = cast(broadcast(totals[statistic]) - gradients, np.float32)
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        scores = left_squares / (left_hessians + penalty) + right_squares / (
            right_hessians + penalty
        )
        has_rows = (counts >= min_counts) & (broadcast(totals[COUNT]) - counts >= min_counts)
        is_allowed = (
            has_rows
            & (left_hessians >= min_hessians)
            & (right_hessians >= min_hessians)
            & unpack_bits(cut_mask[block])
        )
        scores = where(is_allowed, scores, zero)
        best_scores, best_starts = (
            where(scores > best_scores, scores, best_scores),
            where(scores > best_scores, block_start, best_starts),
        )
        block_start = block_start + block_size
    max_score, no_cut = reduce_max(best_scores), 2**31 - 1
    cuts = where(best_scores >= max_score, best_starts + arange(0), broadcast(np.int32(no_cut)))
    if get_first_lane(reduce_max(best_starts)) < 0:
        return 0.0, 0
    return get_first_lane(max_score) - parent_score, int64(get_first_lane(reduce_min(cuts)))
