"""Best-first growth of one boosting tree from the rows' gradients and Hessians.

`histograms` defines the gain of a split, and the terms *statistics*, *cut* and *histogram*.

Data layout
-----------
`_Workspace.row_order[0]` is a permutation of the rows, in which each leaf owns two slices. Its
*in-bag* rows choose the splits. Its *out-of-bag* rows, which are held out or not subsampled, are
only routed, so that every row has a leaf without a separate prediction pass. Each leaf has a
record of `_LEAF_DTYPE`, the sums of its statistics, and a histogram.

Steps
-----
1. Draw the tree's rows and columns, and quantize the statistics. All rows start in leaf 0.
2. Build the histogram of the newest leaf, which is the smaller child of the last split. Subtracting
   it from the parent's gives the larger child's, which keeps the parent's leaf index.
3. Find the best cut of both children.
4. Split the leaf with the largest gain, and continue from step 2.

With several threads, the kernel returns to Python in step 2 for a large leaf, whose rows are then
accumulated in parallel.

Stopping rule
-------------
Growth stops at `max_leaves` leaves, or when no leaf has a cut of positive gain. A leaf at
`max_depth`, or with fewer than `2 * min_rows` rows, has none.

References
----------
G. Ke et al., "LightGBM: A highly efficient gradient boosting decision tree", NeurIPS, 2017.
"""

from typing import NamedTuple

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.trees.binning import BinnedFeatures
from bench.multiclass.engines.trees.histograms import (
    COUNT,
    FIRST_GRADIENT,
    HESSIAN,
    accumulate_rows,
    build_histogram,
    find_best_cut,
    quantize_statistics,
)
from bench.multiclass.engines.trees.kernels import disable_unrolling, inlined, int64, kernel, uint64
from bench.multiclass.engines.trees.random_numbers import (
    draw_seeds,
    draw_uniform,
    draw_without_replacement,
)
from bench.multiclass.engines.trees.thread_pool import MapFunction
from bench.multiclass.simd import (
    LANES,
    allocate_aligned,
    arange,
    broadcast,
    compress,
    count_true,
    gather,
    load,
    round_up_to_lanes,
    store,
)
from bench.runtime.scorers.trees import TreeEnsemble

_MAX_SERIAL_UPDATES = 2**19  # rows times columns; fewer are accumulated before a thread has started
_N_RANDOM_MASKS = 64
# `start[0]:stop[0]` are a leaf's in-bag rows, and `start[1]:stop[1]` its out-of-bag rows. `link` is
# the index in `_Workspace.links` that refers to it. `gain` and `cut` describe its best split.
_INT_FIELDS = [(name, np.int32) for name in ("depth", "link", "cut")]
_LEAF_DTYPE = np.dtype(
    [("gain", float), ("start", np.int32, 2), ("stop", np.int32, 2), *_INT_FIELDS], True
)
_N_LEAVES, _SMALLER_CHILD, _LARGER_CHILD = range(3)  # indices into `_Workspace.progress`


class GrowerParams(NamedTuple):
    """The size limits, the penalty and the subsampling of a boosting tree."""

    max_leaves: int
    max_depth: int
    min_rows: int  # per leaf
    min_hessian: float  # per leaf
    l2: float
    row_fraction: float = 1.0  # drawn per tree
    column_fraction: float = 1.0  # drawn per tree
    feature_fraction: float = 1.0  # drawn per node
    cut_fraction: float = 1.0  # drawn per node
    centers_cuts: bool = False  # cut a run of empty bins in its middle instead of at its start


class _Workspace(NamedTuple):
    """The buffers and the state of the tree that is being grown.

    Attributes
    ----------
    statistics : float32 ndarray of shape (n_rows, LANES)
    quantized : int32 ndarray of shape (n_rows, LANES)
        A view of the same memory, for the fixed-point statistics.
    scales : ndarray of shape (LANES,)
        The fixed-point scale of each statistic.
    is_training : bool ndarray of shape (n_rows,)
        Whether the row can be drawn as in-bag.
    row_order : ndarray of shape (2, n_rows + LANES)
        The rows grouped by leaf, and scratch space for partitioning them.
    leaf_of_row : uint16 ndarray of shape (n_rows,)
    all_columns : ndarray of shape (n_columns,)
        A permutation of the columns of `BinnedFeatures`.
    columns : ndarray of shape (n_selected_columns,)
        A view of the start of `all_columns`: those that this tree may use.
    bin_starts : ndarray of shape (n_selected_columns + 1,)
    bin_sums : ndarray of shape (n_bins + LANES, LANES)
    histograms : ndarray of shape (max_leaves, n_bins / LANES, n_statistics, LANES)
    cut_masks : uint8 ndarray of shape (n_masks, n_bins / LANES)
        The result of `_draw_cut_masks`.
    totals : ndarray of shape (max_leaves, LANES)
        The sum of each leaf's in-bag statistics.
    leaves : structured ndarray of shape (max_leaves,)
    progress : ndarray of shape (3,)
        The number of leaves, and the leaf indices of the last split's smaller and larger child.
    random_state : ndarray of shape (1,)
    links : ndarray of shape (2 * max_leaves - 1,)
        The root, followed by the two children of each split, encoded as in `TreeEnsemble`.
    features, thresholds : ndarray of shape (max_leaves - 1,)
        Those of each split, as in `TreeEnsemble`.
    """

    statistics: Array
    quantized: Array
    scales: Array
    is_training: Array
    row_order: Array
    leaf_of_row: Array
    all_columns: Array
    columns: Array
    bin_starts: Array
    bin_sums: Array
    histograms: Array
    cut_masks: Array
    totals: Array
    leaves: Array
    progress: Array
    random_state: Array
    links: Array
    features: Array
    thresholds: Array


class TreeGrower:
    """Grows successive trees on the same binned rows, reusing its buffers.

    For each tree, fill `statistics`, call `grow`, and pass the leaves' values to `build_tree`.

    Parameters
    ----------
    bins : BinnedFeatures
    params : GrowerParams
    n_gradients : int
        The number of gradients per row, from 1 to 6.
    rng : Generator
    parallel_map : callable, default=map
    n_threads : int, default=1
        The number of threads of `parallel_map`.

    Attributes
    ----------
    statistics : float32 ndarray of shape (n_rows, LANES)
        The input: each row's Hessian at index `HESSIAN`, and its gradients from `FIRST_GRADIENT`.
    leaf_of_row : uint16 ndarray of shape (n_rows,)
        The output: each row's leaf index in the last tree.
    """

    def __init__(
        self,
        bins: BinnedFeatures,
        params: GrowerParams,
        n_gradients: int,
        rng: np.random.Generator,
        parallel_map: MapFunction = map,
        n_threads: int = 1,
    ) -> None:
        n_rows, n_columns = bins.by_row.shape
        n_selected = max(round(params.column_fraction * n_columns), 1)
        n_bins = round_up_to_lanes(int(np.sort(bins.n_bins)[-n_selected:].sum()))
        max_leaves = min(params.max_leaves, max(n_rows // params.min_rows, 1))
        self._bins, self._parallel_map = bins, parallel_map
        self.params = params._replace(max_leaves=max_leaves)
        self._max_serial_rows = n_rows if n_threads == 1 else _MAX_SERIAL_UPDATES // n_selected
        self._thread_bin_sums = allocate_aligned(n_threads, n_bins + LANES, LANES, dtype=np.int32)
        self.statistics = allocate_aligned(n_rows, LANES, dtype=np.float32)
        self.leaf_of_row = np.zeros(n_rows, np.uint16)
        self._work = _Workspace(
            statistics=self.statistics,
            quantized=self.statistics.view(np.int32),
            scales=np.empty(LANES, np.float32),
            is_training=np.ones(n_rows, bool),
            row_order=np.zeros((2, n_rows + LANES), np.uint32),
            leaf_of_row=self.leaf_of_row,
            all_columns=(all_columns := np.arange(n_columns, dtype=np.uint32)),
            columns=all_columns[:n_selected],
            bin_starts=np.zeros(n_selected + 1, np.uint32),
            bin_sums=self._thread_bin_sums[0],
            histograms=allocate_aligned(
                max_leaves, n_bins // LANES, FIRST_GRADIENT + n_gradients, LANES, dtype=np.int32
            ),
            cut_masks=_draw_cut_masks(bins, params, n_bins, rng),
            totals=np.zeros((max_leaves, LANES), np.int32),
            leaves=np.zeros(max_leaves, _LEAF_DTYPE),
            progress=np.zeros(3, np.int64),
            random_state=draw_seeds(rng),
            links=np.empty(2 * max_leaves - 1, np.int32),
            features=np.empty(max_leaves - 1, np.int32),
            thresholds=np.empty(max_leaves - 1),
        )

    def set_training_rows(self, rows: Array) -> Array:
        """Let only `rows` choose splits, and return the indices of the others."""
        self._work.is_training[:], self._work.is_training[rows] = False, True
        return np.flatnonzero(~self._work.is_training)

    def grow(self) -> int:
        """Grow a tree, and return its leaf count. Overwrites `statistics` and `leaf_of_row`."""
        work, is_resumed = self._work, False
        while not _grow_tree(self._bins, self.params, work, self._max_serial_rows, is_resumed):
            leaf, is_resumed = work.leaves[work.progress[_SMALLER_CHILD]], True
            self._accumulate_in_threads(work.row_order[0, leaf["start"][0] : leaf["stop"][0]])
        return int(work.progress[_N_LEAVES])

    def compute_newton_steps(self, n_leaves: int) -> Array:
        """Compute `-G / (H + l2)` of the first gradient in each leaf of the last tree."""
        totals = self._work.totals[:n_leaves] / self._work.scales
        return totals[:, FIRST_GRADIENT] / (-self.params.l2 - totals[:, HESSIAN])

    def build_tree(self, values: Array, offset: int = 0) -> TreeEnsemble:
        """Copy out the last tree, with leaves that add `values` to the columns from `offset`.

        `values` has shape (n_leaves, leaf_width).
        """
        work, n_splits = self._work, len(values) - 1
        links = work.links[: 2 * n_splits + 1].copy()
        splits = work.features[:n_splits].copy(), work.thresholds[:n_splits].copy()
        root, offsets, children = links[:1], np.array([offset], np.int32), links[1:].reshape(-1, 2)
        baseline = np.zeros(values.shape[1])
        return TreeEnsemble(
            self._bins.n_features, root, offsets, *splits, children, values, baseline
        )

    def _accumulate_in_threads(self, rows: Array) -> None:
        """Fill `_Workspace.bin_sums` from `rows`, with a separate buffer per thread."""
        work, bin_sums = self._work, self._thread_bin_sums
        chunks = np.array_split(rows, len(bin_sums))

        def accumulate_chunk(i: int) -> None:
            codes = self._bins.by_row
            accumulate_rows(
                codes, work.quantized, chunks[i], work.columns, work.bin_starts, bin_sums[i]
            )

        list(self._parallel_map(accumulate_chunk, range(len(bin_sums))))
        bin_sums[0] += bin_sums[1:].sum(axis=0, dtype=np.int32)
        bin_sums[1:] = 0


def _draw_cut_masks(
    bins: BinnedFeatures, params: GrowerParams, n_bins: int, rng: np.random.Generator
) -> Array:
    """Draw the sets of allowed cuts, one bit per cut, from which each node picks one.

    There are `_N_RANDOM_MASKS` if cuts or features are subsampled, and otherwise none. A final
    mask allows every cut.
    """
    is_allowed = np.ones((0, n_bins), bool)
    if params.cut_fraction < 1:
        is_allowed = rng.random((_N_RANDOM_MASKS, n_bins), np.float32) < params.cut_fraction
    elif params.feature_fraction < 1:
        ranks = rng.random((_N_RANDOM_MASKS, bins.n_features)).argsort(axis=1)
        is_drawn = ranks < np.ceil(params.feature_fraction * bins.n_features)
        is_allowed = is_drawn[:, np.resize((bins.features // 2).repeat(bins.n_bins), n_bins)]
    is_allowed = np.vstack([is_allowed, np.ones(n_bins, bool)])
    return np.ascontiguousarray(np.packbits(is_allowed, axis=1, bitorder="little"))


@kernel
def _grow_tree(
    bins: BinnedFeatures,
    params: GrowerParams,
    work: _Workspace,
    max_serial_rows: int,
    is_resumed: bool,
) -> bool:
    """Grow the tree in `work`, and return whether it is complete.

    It returns False if the newest leaf has more than `max_serial_rows` in-bag rows. The caller
    must then accumulate them into `work.bin_sums`, and call again with `is_resumed=True`.
    """
    disable_unrolling()
    leaves, progress = work.leaves, work.progress
    if not is_resumed:
        _init_root(bins, params, work)
    n_blocks = (work.bin_starts[-1] + LANES - 1) // LANES
    while True:
        n_leaves = progress[_N_LEAVES]
        smaller, larger = progress[_SMALLER_CHILD], progress[_LARGER_CHILD]  # equal at the root
        if n_leaves == params.max_leaves:
            break
        if _can_split(params, work, larger):
            rows = work.row_order[0, leaves[smaller].start[0] : leaves[smaller].stop[0]]
            if not is_resumed:
                if len(rows) > max_serial_rows:
                    return False
                accumulate_rows(
                    bins.by_row, work.quantized, rows, work.columns, work.bin_starts, work.bin_sums
                )
            is_resumed, parent = False, work.histograms[larger, : n_blocks * (smaller != larger)]
            histogram = work.histograms[smaller, :n_blocks]
            build_histogram(work.bin_sums, work.bin_starts, work.totals[smaller], histogram, parent)
            for child in range(1 + (smaller != larger)):
                _find_leaf_cut(params, work, larger if child else smaller, n_blocks)
        best_leaf = 0
        for leaf in range(n_leaves):
            best_leaf = leaf if leaves[leaf].gain > leaves[best_leaf].gain else best_leaf
        if leaves[best_leaf].gain <= 0:
            break
        _split_leaf(bins, params, work, best_leaf, n_leaves)
    for leaf in range(n_leaves):
        work.links[leaves[leaf].link] = ~leaf
        for subset in range(2):
            for row in work.row_order[0, leaves[leaf].start[subset] : leaves[leaf].stop[subset]]:
                work.leaf_of_row[row] = leaf
    return True


@inlined
def _can_split(params: GrowerParams, work: _Workspace, leaf: int) -> bool:
    has_rows = work.totals[leaf, COUNT] >= 2 * params.min_rows
    return has_rows and work.leaves[leaf].depth < params.max_depth


@inlined
def _find_leaf_cut(params: GrowerParams, work: _Workspace, leaf: int, n_blocks: int) -> None:
    """Set the `gain` and the `cut` of `leaf`, under a random one of `work.cut_masks`.

    If no subsampled cut has a gain, all cuts are searched: a mask can miss every cut of features
    that have few bins.
    """
    l2 = params.l2 * work.scales[HESSIAN]
    min_hessian = max(params.min_hessian * work.scales[HESSIAN], 1.0)
    histogram, totals = work.histograms[leaf, :n_blocks], work.totals[leaf]
    mask_index = int(draw_uniform(work.random_state) * (len(work.cut_masks) - 1))
    while _can_split(params, work, leaf):
        cut_mask = work.cut_masks[mask_index]
        gain, cut = find_best_cut(histogram, totals, cut_mask, params.min_rows, min_hessian, l2)
        work.leaves[leaf].gain, work.leaves[leaf].cut = gain, cut
        if gain > 0 or params.cut_fraction == 1 or mask_index == _N_RANDOM_MASKS:
            return
        mask_index = _N_RANDOM_MASKS


@inlined
def _init_root(bins: BinnedFeatures, params: GrowerParams, work: _Workspace) -> None:
    """Draw the tree's rows and columns, quantize the statistics, and create leaf 0."""
    disable_unrolling()
    n_rows, n_in_bag = len(work.is_training), 0
    order, out_of_bag = work.row_order[0], work.row_order[1]
    for row in range(n_rows):  # each row is written to both lists, and stays in one of them
        order[uint64(n_in_bag)] = out_of_bag[uint64(row - n_in_bag)] = row
        is_drawn = params.row_fraction >= 1 or draw_uniform(work.random_state) < params.row_fraction
        n_in_bag += is_drawn & work.is_training[row]
    for i in range(n_rows - n_in_bag):
        order[uint64(n_in_bag + i)] = out_of_bag[i]
    for j in range(len(work.columns)):
        if len(work.columns) < len(work.all_columns):
            draw_without_replacement(work.all_columns, j, work.random_state)
        work.bin_starts[j + 1] = work.bin_starts[j] + bins.n_bins[work.columns[j]]
    quantize_statistics(
        work.statistics, work.quantized, order[:n_in_bag], work.scales, work.totals[0]
    )
    root, progress = work.leaves[0], work.progress
    root.start[0], root.stop[0], root.start[1], root.stop[1] = 0, n_in_bag, n_in_bag, n_rows
    root.depth, root.link, root.gain = 0, 0, 0.0
    progress[_N_LEAVES], progress[_SMALLER_CHILD], progress[_LARGER_CHILD] = 1, 0, 0


@inlined
def _split_leaf(
    bins: BinnedFeatures, params: GrowerParams, work: _Workspace, leaf: int, new_leaf: int
) -> None:
    """Split `leaf` at its best cut. The larger child replaces it, and the smaller is `new_leaf`."""
    disable_unrolling()
    parent, histogram, n_rows = work.leaves[leaf], work.histograms[leaf], work.totals[leaf, COUNT]
    cut, j = int64(parent.cut), 0
    while work.bin_starts[j + 1] <= cut:
        j += 1
    column, n_left = work.columns[j], _get_left_sum(histogram, cut, COUNT)
    if params.centers_cuts:
        low = high = cut
        while low > work.bin_starts[j] and _get_left_sum(histogram, low - 1, COUNT) == n_left:
            low -= 1
        while _get_left_sum(histogram, high + 1, COUNT) == n_left:
            high += 1
        cut = (low + high) // 2
    is_left_smaller, last_left_bin = 2 * n_left <= n_rows, cut - work.bin_starts[j]
    for statistic in range(histogram.shape[1]):
        left_sum = _get_left_sum(histogram, cut, statistic)
        work.totals[new_leaf, statistic] = (
            left_sum if is_left_smaller else work.totals[leaf, statistic] - left_sum
        )
    larger_totals = load(work.totals, leaf * LANES) - load(work.totals, new_leaf * LANES)
    store(work.totals, leaf * LANES, larger_totals)
    split = work.links[parent.link] = new_leaf - 1
    # If the feature has no missing values, those of new data go to the larger child.
    work.features[split] = bins.features[column] | (
        is_left_smaller and not bins.has_missing[column]
    )
    work.thresholds[split] = bins.thresholds[column, last_left_bin]
    parent.gain, parent.depth = 0.0, parent.depth + 1
    work.leaves[new_leaf] = parent
    left = work.leaves[new_leaf if is_left_smaller else leaf]
    right = work.leaves[leaf if is_left_smaller else new_leaf]
    left.link, right.link = 2 * split + 1, 2 * split + 2
    for subset in range(2):
        rows = work.row_order[0, parent.start[subset] : parent.stop[subset]]
        middle = parent.start[subset] + _partition_rows(
            rows, bins.by_column[column], last_left_bin, work.row_order[1]
        )
        left.stop[subset] = right.start[subset] = middle
    work.progress[_N_LEAVES] = new_leaf + 1
    work.progress[_SMALLER_CHILD], work.progress[_LARGER_CHILD] = new_leaf, leaf


@inlined
def _get_left_sum(histogram: Array, cut: int, statistic: int) -> int:
    """Read the sum of `statistic` to the left of `cut`."""
    return histogram[uint64(cut) // uint64(LANES), uint64(statistic), uint64(cut & LANES - 1)]


@inlined
def _partition_rows(rows: Array, codes: Array, last_left_bin: int, right_rows: Array) -> int:
    """Stably move the `rows` with `codes[row] <= last_left_bin` to the front, and count them.

    Parameters
    ----------
    rows : ndarray of shape (n_leaf_rows,)
        A slice of a buffer that extends at least `LANES` elements beyond it.
    codes : uint8 ndarray of shape (n_rows,)
        The bins of the split's column.
    last_left_bin : int
    right_rows : ndarray of shape (n_rows + LANES,)
        Scratch space.
    """
    disable_unrolling()
    saved, n_left, n_right = load(rows, len(rows)), 0, 0
    for offset in range(0, len(rows), LANES):
        block_rows, block_codes = load(rows, offset), gather(codes, rows, offset)
        cut = broadcast(np.int32(last_left_bin))
        is_valid = broadcast(np.int32(len(rows))) > arange(offset)
        is_left, is_right = is_valid & (cut >= block_codes), is_valid & (block_codes > cut)
        store(rows, n_left, compress(is_left, block_rows))
        store(right_rows, n_right, compress(is_right, block_rows))
        n_left, n_right = n_left + count_true(is_left), n_right + count_true(is_right)
    for i in range(0, n_right, LANES):
        store(rows, n_left + i, load(right_rows, i))
    store(rows, len(rows), saved)  # restore what the vector stores overwrote past the slice
    return n_left
