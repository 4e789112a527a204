"""The log loss of shared boosting: scores, probabilities, gradients and leaf values.

Objective
---------
The weighted log loss of one softmax over all columns, or the sum of a binary log loss per column.
For a probability p and a signed target t, the gradient with respect to the score is
`abs(t) * p - max(t, 0)`, and the diagonal Hessian is `abs(t) * p * (1 - p)`.

Data layout
-----------
Targets, scores and probabilities are float32 arrays of shape (n_rows, n_padded), where `n_padded`
is the number of columns rounded up to a multiple of `LANES`. A target is the row's weight if the
column is its class or it is on the column's +1 side, minus its weight otherwise, and 0 if the
column omits the row. Padding columns have the target 0 and the score -1e30.

Steps
-----
Each boosting round is two passes over the rows, in chunks of a fixed size so that the number of
threads changes no sum:

1. `update_scores` adds the last tree's values to the scores, computes the probabilities, and
   projects each row's gradients to the few statistics from which the next tree is grown.
2. `compute_leaf_values` sums the gradients G and Hessians H of every column in each leaf of that
   tree. The leaf's value is `-learning_rate * clip(G / (H + l2), -2, 2)`.
"""

from collections.abc import Callable

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.engines.fast_exp import exp_float32
from bench.multiclass.engines.trees.histograms import HESSIAN
from bench.multiclass.engines.trees.kernels import disable_unrolling, inlined, kernel, uint64
from bench.multiclass.engines.trees.thread_pool import MapFunction
from bench.multiclass.simd import (
    LANES,
    Vector,
    allocate_aligned,
    broadcast,
    fabs,
    load,
    reduce_max,
    reduce_sum,
    store,
    unpack_bits,
    where,
)
from bench.runtime.scorers.base import split_row_blocks
from bench.utils.splitting import Fold

_BLOCK_ELEMENTS = 2**11  # stay in the L1 cache between the loops of `_update_rows`
_CHUNK_ELEMENTS = 2**18  # per task of the thread pool
_MAX_NEWTON_STEP = 2.0  # before the learning rate; a rare class would otherwise overshoot
_SPLIT_L2_FRACTION = 0.1  # of the penalty, which applies when splits are chosen


class BoostingState:
    """The scores and probabilities of all rows, as trees are added.

    Call `update_scores` and `compute_leaf_values` alternately, starting with the former.

    Parameters
    ----------
    targets : float32 ndarray of shape (n_rows, n_padded)
        Not copied, so later changes take effect.
    n_columns : int
    is_softmax : bool
        Whether the columns are exclusive classes instead of binary problems.
    learning_rate : float
    l2_regularization : float
        The initial penalty on leaf values.
    statistics : float32 ndarray of shape (n_rows, LANES)
        `TreeGrower.statistics`, which `update_scores` fills.
    parallel_map : callable

    Attributes
    ----------
    baseline : ndarray of shape (n_columns,)
        The scores before the first tree: log priors or prior log-odds.
    probabilities : float32 ndarray of shape (n_rows, n_padded)
    split_l2 : float
        The penalty with which to grow the next tree.
    """

    def __init__(
        self,
        targets: Array,
        n_columns: int,
        is_softmax: bool,
        learning_rate: float,
        l2_regularization: float,
        statistics: Array,
        parallel_map: MapFunction,
    ) -> None:
        self._targets, self._n_columns, self._is_softmax = targets, n_columns, is_softmax
        self._learning_rate, self._initial_l2 = learning_rate, float(l2_regularization)
        self._statistics = statistics
        self._chunks = split_row_blocks(len(targets), targets.shape[1], _CHUNK_ELEMENTS)
        self._parallel_map: MapFunction = parallel_map if len(self._chunks) > 1 else map
        self._scores = allocate_aligned(*targets.shape, dtype=np.float32)
        self.probabilities = allocate_aligned(*targets.shape, dtype=np.float32)
        positive, negative = (
            np.maximum(side[:n_columns], 1e-9) for side in _sum_side_weights(targets)
        )
        self.baseline = np.log(positive / positive.sum() if is_softmax else positive / negative)
        self._initial_hessians = positive * negative / (positive + negative)
        self.reset()

    def reset(self) -> None:
        """Return to the scores and the penalty before the first tree."""
        self._scores[:], self._scores[:, : self._n_columns] = -1e30, self.baseline
        self._leaf_values = np.zeros((0, self._targets.shape[1]), np.float32)
        self._update_penalty(self._initial_hessians)

    def update_scores(self, leaf_of_row: Array, projection: Array | None = None) -> None:
        """Add the last leaf values, if any, to the scores, and recompute the probabilities.

        Parameters
        ----------
        leaf_of_row : ndarray of shape (n_rows,)
            Each row's leaf in the last tree.
        projection : ndarray of shape (n_columns, LANES), default=None
            Maps a row's gradients to its statistics. With None, the statistics are not valid.
        """
        weighted_projection = np.zeros((0, LANES), np.float32)
        column_weights = np.zeros(0, np.float32)
        if projection is not None:
            # A column of low curvature, such as a rare class, gains more from the same gradient.
            n_columns = self._n_columns
            column_weights = np.zeros(self._targets.shape[1], np.float32)
            inverse_roots = (self._hessians + (self._l2 + 1e-9)) ** -0.5
            column_weights[:n_columns] = inverse_roots * (n_columns / inverse_roots.sum())
            weighted_projection = np.zeros((len(column_weights), LANES), np.float32)
            weighted_projection[:n_columns] = projection * np.sqrt(column_weights[:n_columns, None])

        def update_chunk(rows: slice) -> None:
            _update_rows(
                self._scores[rows],
                self.probabilities[rows].ravel(),
                self._targets[rows],
                leaf_of_row[rows],
                self._statistics[rows],
                self._leaf_values,
                self._is_softmax,
                weighted_projection,
                column_weights,
            )

        self._map_chunks(update_chunk)

    def compute_leaf_values(self, leaf_of_row: Array, n_leaves: int) -> Array:
        """Compute a new tree's values, of shape (n_leaves, n_columns), for the next update."""

        def sum_chunk(rows: slice) -> Array:
            sums = np.zeros((n_leaves, 2, self._targets.shape[1]), np.float32)
            _sum_by_leaf(self.probabilities[rows], self._targets[rows], leaf_of_row[rows], sums)
            return sums

        first_sums, *other_sums = self._map_chunks(sum_chunk)
        gradients, hessians = sum(other_sums, first_sums).transpose(1, 0, 2)
        self._update_penalty(hessians.sum(axis=0)[: self._n_columns])
        steps = gradients / (hessians + (self._l2 + 1e-9))
        self._leaf_values = np.maximum(
            np.minimum(steps, _MAX_NEWTON_STEP), -_MAX_NEWTON_STEP, order="C"
        )
        self._leaf_values *= -self._learning_rate
        return self._leaf_values[:, : self._n_columns].copy()

    def _update_penalty(self, hessians: Array) -> None:
        """Decay the penalty with the root of the total Hessian, or easy classes converge slowly."""
        ratio = float(hessians.sum() / self._initial_hessians.sum())
        self._hessians, self._l2 = hessians, self._initial_l2 * ratio**0.5
        self.split_l2 = _SPLIT_L2_FRACTION * self._l2

    def _map_chunks[R](self, function: Callable[[slice], R]) -> list[R]:
        return list(self._parallel_map(function, self._chunks))


class ValidationMonitor:
    """Tracks the boosting round with the lowest log loss on the rows `fold.test`.

    Those rows are reweighted so that each side of each column has its total weight in all rows.
    """

    def __init__(self, targets: Array, fold: Fold, is_softmax: bool) -> None:
        self.fold, rows, test_targets = fold, fold.test, targets[fold.test]
        self.best_round, self._best_loss = 0, np.inf
        positions, columns = np.nonzero(test_targets > 0 if is_softmax else test_targets)
        values = test_targets[positions, columns]
        self._flat_indices = rows[positions] * targets.shape[1] + columns
        self._is_negative = values < 0
        sides = self._is_negative.astype(int), columns
        weights = (
            abs(values) * _sum_side_weights(targets)[sides] / _sum_side_weights(test_targets)[sides]
        )
        self._weights = (weights / weights.sum()).astype(np.float32)

    def record_round(self, probabilities: Array, n_rounds: int, tol: float) -> None:
        """Set `best_round` to `n_rounds` if the loss of `probabilities` is lower by over `tol`."""
        likelihoods = abs(probabilities.take(self._flat_indices) - self._is_negative)
        if (loss := -float(np.log(likelihoods + 1e-7) @ self._weights)) < self._best_loss - tol:
            self.best_round, self._best_loss = n_rounds, loss


def _sum_side_weights(targets: Array) -> Array:
    """Sum the weights of each column's positive and negative rows, into shape (2, n_padded)."""
    positive = np.maximum(targets, 0).sum(axis=0, dtype=float)
    return np.array([positive, -np.minimum(targets, 0).sum(axis=0, dtype=float)])


@kernel
def _update_rows(
    scores: Array,
    probabilities: Array,
    targets: Array,
    leaf_of_row: Array,
    statistics: Array,
    leaf_values: Array,
    is_softmax: bool,
    projection: Array,
    column_weights: Array,
) -> None:
    """Add each row's leaf values to its scores, and compute its probabilities and statistics.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_padded)
        Updated in place.
    probabilities : ndarray of shape (n_rows * n_padded,)
        An output.
    targets : ndarray of shape (n_rows, n_padded)
    leaf_of_row : ndarray of shape (n_rows,)
    statistics : ndarray of shape (n_rows, LANES)
        An output: `gradients @ projection`, with `hessians @ column_weights` at index `HESSIAN`.
    leaf_values : ndarray of shape (n_leaves, n_padded)
        Empty before the first tree.
    is_softmax : bool
    projection : ndarray of shape (n_padded, LANES)
    column_weights : ndarray of shape (n_padded,)
        Both are empty if the statistics are not needed.
    """
    (n_rows, n_padded), zero, one = scores.shape, broadcast(np.float32(0)), broadcast(np.float32(1))
    block_size = max(_BLOCK_ELEMENTS // n_padded, 1)
    for start in range(0, n_rows, block_size):
        stop = min(start + block_size, n_rows)
        # Update the scores, and store exponents that cannot overflow in `probabilities`.
        for row in range(start, stop):
            max_score = broadcast(np.float32(-np.inf))
            leaf_offset = leaf_of_row[uint64(row)] * n_padded
            for k in range(0, n_padded, LANES):
                score = load(scores, row * n_padded + k)
                if len(leaf_values):
                    score = score + load(leaf_values, leaf_offset + k)
                store(scores, row * n_padded + k, score)
                max_score = where(score > max_score, score, max_score)
            max_score = reduce_max(max_score)
            for offset in range(row * n_padded, (row + 1) * n_padded, LANES):
                score = load(scores, offset)
                exponent = score - max_score if is_softmax else zero - fabs(score)
                store(probabilities, offset, exponent)
        # Exponentiate the whole block in one long loop, which LLVM vectorizes.
        block = probabilities[start * n_padded : stop * n_padded]
        for i in range(len(block)):
            block[i] = exp_float32(block[i])
        # Normalize to probabilities, and project the gradients.
        for row in range(start, stop):
            normalizer = hessian_sum = zero
            if is_softmax:
                for offset in range(row * n_padded, (row + 1) * n_padded, LANES):
                    normalizer = normalizer + load(probabilities, offset)
                normalizer = one / reduce_sum(normalizer)
            even_sum = odd_sum = zero  # two accumulators halve the dependency chain
            for k in range(0, n_padded, LANES):
                offset = row * n_padded + k
                exponential = load(probabilities, offset)
                probability = (
                    exponential * normalizer
                    if is_softmax
                    else where(load(scores, offset) > zero, one, exponential) / (one + exponential)
                )
                store(probabilities, offset, probability)
                if not len(projection):
                    continue
                gradient, hessian = _compute_derivatives(probability, load(targets, offset))
                hessian_sum = hessian_sum + hessian * load(column_weights, k)
                store(statistics, row * LANES, gradient)  # as scratch space, to read single lanes
                gradients = statistics[uint64(row)]
                for lane in range(0, LANES, 2):
                    offset = (k + lane) * LANES
                    even_sum = even_sum + broadcast(gradients[lane]) * load(projection, offset)
                    odd_sum = odd_sum + broadcast(gradients[lane + 1]) * load(
                        projection, offset + LANES
                    )
            store(
                statistics,
                row * LANES,
                where(unpack_bits(1 << HESSIAN), reduce_sum(hessian_sum), even_sum + odd_sum),
            )


@kernel
def _sum_by_leaf(probabilities: Array, targets: Array, leaf_of_row: Array, sums: Array) -> None:
    """Add each row's gradients to `sums[leaf, 0]`, and its Hessians to `sums[leaf, 1]`.

    `probabilities` and `targets` have shape (n_rows, n_padded), `leaf_of_row` (n_rows,), and `sums`
    (n_leaves, 2, n_padded).
    """
    disable_unrolling()
    n_padded = targets.shape[1]
    for row in range(len(targets)):
        for k in range(0, n_padded, LANES):
            source, destination = row * n_padded + k, leaf_of_row[row] * 2 * n_padded + k
            gradient, hessian = _compute_derivatives(
                load(probabilities, source), load(targets, source)
            )
            store(sums, destination, load(sums, destination) + gradient)
            store(sums, destination + n_padded, load(sums, destination + n_padded) + hessian)


@inlined
def _compute_derivatives(probability: Vector, target: Vector) -> tuple[Vector, Vector]:
    """Compute the gradient and the Hessian of `LANES` columns of one row."""
    zero, weighted = broadcast(np.float32(0)), fabs(target) * probability
    return weighted - where(target > zero, target, zero), weighted - weighted * probability
