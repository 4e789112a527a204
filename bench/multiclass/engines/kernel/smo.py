"""Sequential minimal optimization (SMO) of the dual of a binary kernel SVM.

Objective
---------
With the kernel matrix K, of shape (n_rows, n_rows), and `signs` in {-1, +1}::

    minimize    beta @ K @ beta / 2 - signs @ beta
    subject to  sum(beta) = 0  and  lower <= beta <= upper

`beta` is LIBSVM's `signs * alpha`, so the bounds are [0, C] on the +1 side and [-C, 0] on the -1
side, with C multiplied by the row's weight. The negative gradient is
`residual = signs - K @ beta`. All of these arrays have shape (n_rows,).

Steps
-----
One SMO step increases `beta[i]` and decreases `beta[j]` by the same amount, which an exact line
search gives, clipped to the bounds. Row i has the largest residual among the rows below their upper
bound, and row j maximizes the second-order gain [1].

`solve_with_full_kernel` takes such steps on the whole problem. `solve_with_kernel_cache` is a
decomposition method [2] that needs only some rows of K at a time:

1. Select a working set of up to 128 rows: large violators of the optimality condition in both
   directions, and the free rows (`lower < beta < upper`) of the previous working set.
2. Load their kernel rows into the cache.
3. Take SMO steps on the working set until its violation has fallen to a tenth.
4. Update the residuals of all rows, and repeat.

Stopping rule
-------------
The violation is `max(residual[beta < upper]) - min(residual[beta > lower])`. The solver has
converged when that is below `tol`, as in LIBSVM, and gives up after about `_MAX_STEPS` steps.

References
----------
.. [1] R.-E. Fan, P.-H. Chen and C.-J. Lin, "Working set selection using second order information
   for training support vector machines", Journal of Machine Learning Research 6, 2005.
.. [2] T. Joachims, "Making large-scale SVM learning practical", in Advances in Kernel Methods:
   Support Vector Learning, MIT Press, 1999.
"""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.kernel.kernel_cache import Kernel, KernelRowCache, RowsWithNorms

MAX_FULL_KERNEL_ROWS = 400  # up to this size, the working set is the whole problem
_MAX_BUCKETS = 32  # a working set has up to four rows per bucket
_MAX_STEPS = 10_000_000
_HUGE = 1e300
_INDEX_MASK = 1023  # the low bits of an argmax key, which hold an index into the working set


def solve_with_full_kernel(
    kernel: Kernel, points: RowsWithNorms, signs: Array, C: Array, tol: float
) -> tuple[Array, float, bool]:
    """Solve a problem of up to `MAX_FULL_KERNEL_ROWS` rows from its whole kernel matrix.

    Parameters
    ----------
    kernel : Kernel
    points : RowsWithNorms
        The training rows.
    signs : float64 ndarray of shape (n_rows,)
        -1 or +1.
    C : ndarray of shape (n_rows,)
        The bound on each `abs(beta)`: the learner's C times the sample weight.
    tol : float
        The violation below which the solver stops.

    Returns
    -------
    beta : ndarray of shape (n_rows,)
    bias : float
        The decision function is `K @ beta + bias`.
    converged : bool
    """
    lower, upper = np.minimum(signs * C, 0), np.maximum(signs * C, 0)
    beta, residual = np.zeros(len(signs)), signs.copy()
    K = kernel.compute_block(points, points).astype(np.float32, copy=False)
    n_steps = _optimize_pairs(K, beta, residual, lower, upper, tol, 0.0, _MAX_STEPS)
    return beta, _compute_bias(beta, residual, lower, upper), n_steps < _MAX_STEPS


def solve_with_kernel_cache(
    cache: KernelRowCache, point_indices: Array, signs: Array, C: Array, tol: float
) -> tuple[Array, float, bool]:
    """Solve a problem of any size by decomposition into working sets.

    The training rows are `cache.points[point_indices]`, and may repeat. The other parameters and
    the results are those of `solve_with_full_kernel`.
    """
    lower, upper = np.minimum(signs * C, 0), np.maximum(signs * C, 0)
    beta, scores = np.zeros(len(signs)), np.zeros(len(cache.points))
    working_set, remaining_steps = np.empty(0, np.int64), _MAX_STEPS + 100 * len(signs)
    cache_arrays = cache.rows, cache.slot_of_point, cache.last_used
    state = *cache_arrays, point_indices, signs, lower, upper, beta, scores
    while True:
        working_set, uncached, remaining_steps = _optimize_until_cache_miss(
            *state, working_set, tol, remaining_steps
        )
        if not len(uncached):
            bias = _compute_bias(beta, signs - scores[point_indices], lower, upper)
            return beta, bias, remaining_steps > 0
        cache.load_rows(uncached)


@compiled()
def _to_sortable_int(x: float) -> np.int64:
    """Map a float64 to an int64 with the same ordering."""
    bits = np.float64(x).view(np.int64)
    return bits ^ ((bits >> 63) & (2**63 - 1))


@compiled()
def _find_extreme_residuals(
    beta: Array, residual: Array, lower: Array, upper: Array
) -> tuple[float, float]:
    """Find `max(residual[beta < upper])` and `min(residual[beta > lower])`, of shapes (n_rows,)."""
    max_residual, min_residual = -_HUGE, _HUGE
    for i in range(len(beta)):
        value = residual[i]
        max_residual = max(max_residual, value if beta[i] < upper[i] else -_HUGE)
        min_residual = min(min_residual, value if beta[i] > lower[i] else _HUGE)
    return max_residual, min_residual


@compiled("f8(f8[::1], f8[::1], f8[::1], f8[::1])")
def _compute_bias(beta: Array, residual: Array, lower: Array, upper: Array) -> float:
    """Average the residuals of the free rows or, without any, the two extreme residuals.

    All arrays have shape (n_rows,).
    """
    residual_sum, n_free = 0.0, 0
    for i in range(len(beta)):
        if lower[i] < beta[i] < upper[i]:
            residual_sum, n_free = residual_sum + residual[i], n_free + 1
    max_residual, min_residual = _find_extreme_residuals(beta, residual, lower, upper)
    return residual_sum / n_free if n_free else (max_residual + min_residual) / 2


@compiled("i8(f4[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, i8)")
def _optimize_pairs(
    K: Array,
    beta: Array,
    residual: Array,
    lower: Array,
    upper: Array,
    tol: float,
    relative_tol: float,
    max_steps: int,
) -> int:
    """Take SMO steps on one working set, and return their number.

    Each argmax is computed as a maximum over integer keys that hold the value in their high bits
    and the index in their low bits, because that loop vectorizes.

    Parameters
    ----------
    K : float32 ndarray of shape (size, size)
        The kernel matrix of the working set, with `size <= _INDEX_MASK + 1`.
    beta, residual : ndarray of shape (size,)
        Updated in place.
    lower, upper : ndarray of shape (size,)
    tol, relative_tol : float
        Stop when the violation is below `0.9 * tol`, or `relative_tol` times its initial value.
    max_steps : int
    """
    size = len(beta)
    diagonal = np.array([np.float64(K[i, i]) for i in range(size)])
    max_residual, min_residual = _find_extreme_residuals(beta, residual, lower, upper)
    threshold = max(0.9 * tol, relative_tol * (max_residual - min_residual))
    for step in range(max_steps):
        best_key = np.int64(-(2**63))
        for k in range(size):
            value = residual[k] if beta[k] < upper[k] else -_HUGE
            best_key = max(best_key, _to_sortable_int(value) & ~_INDEX_MASK | k)
        i = best_key & _INDEX_MASK
        max_residual, K_ii, K_i = residual[i], diagonal[i], K[i]
        best_key, n_violators = np.int64(0), 0
        for k in range(size):
            violation = max(max_residual - residual[k], 0.0) if beta[k] > lower[k] else 0.0
            gain = violation * violation / max(K_ii + diagonal[k] - 2.0 * K_i[k], 1e-12)
            best_key = max(best_key, _to_sortable_int(gain) & ~_INDEX_MASK | k)
            n_violators += violation >= threshold
        if not n_violators:
            return step
        j = best_key & _INDEX_MASK
        unclipped = (max_residual - residual[j]) / max(K_ii + diagonal[j] - 2.0 * K_i[j], 1e-12)
        max_increase, max_decrease = upper[i] - beta[i], beta[j] - lower[j]
        delta, K_j = min(unclipped, max_increase, max_decrease), K[j]
        beta[i] = upper[i] if delta == max_increase else beta[i] + delta
        beta[j] = lower[j] if delta == max_decrease else beta[j] - delta
        for k in range(size):
            residual[k] -= delta * (np.float64(K_i[k]) - K_j[k])
    return max_steps


@compiled()
def _select_working_set(
    beta: Array,
    residual: Array,
    lower: Array,
    upper: Array,
    previous_set: Array,
    n_buckets: int,
    tol: float,
) -> Array:
    """Select the row indices of the next working set, or none if the violation is below `tol`.

    Row i belongs to bucket `i % n_buckets`, and each bucket contributes its largest violator in
    each direction. Unlike an exact top-k selection this vectorizes, and it still includes the
    maximal violating pair. The free rows of `previous_set` fill the set up to `4 * n_buckets` rows.
    `beta`, `residual`, `lower` and `upper` have shape (n_rows,).
    """
    maxima, minima = np.full(n_buckets, -_HUGE), np.full(n_buckets, _HUGE)
    argmax, argmin = np.full(n_buckets, -1), np.full(n_buckets, -1)
    for start in range(0, len(beta), n_buckets):
        betas, residuals = beta[start:], residual[start:]
        lowers, uppers = lower[start:], upper[start:]
        for k in range(min(n_buckets, len(betas))):
            is_max = (betas[k] < uppers[k]) & (residuals[k] > maxima[k])
            is_min = (betas[k] > lowers[k]) & (residuals[k] < minima[k])
            maxima[k], argmax[k] = (
                residuals[k] if is_max else maxima[k],
                start + k if is_max else argmax[k],
            )
            minima[k], argmin[k] = (
                residuals[k] if is_min else minima[k],
                start + k if is_min else argmin[k],
            )
    max_residual, min_residual = maxima.max(), minima.min()
    selected, is_selected = np.empty(4 * n_buckets, np.int64), np.zeros(len(beta), np.bool_)
    size = 0
    if max_residual - min_residual < tol:
        return selected[:0]
    for k in range(2 * n_buckets + len(previous_set)):
        if k < n_buckets:
            i, is_candidate = argmax[k], maxima[k] > min_residual
        elif k < 2 * n_buckets:
            i, is_candidate = argmin[k - n_buckets], minima[k - n_buckets] < max_residual
        else:
            i = previous_set[k - 2 * n_buckets]
            is_candidate = lower[i] < beta[i] < upper[i]
        if is_candidate and not is_selected[i] and size < len(selected):
            selected[size], is_selected[i], size = i, True, size + 1
    return selected[:size]


@compiled()
def _add_scaled_rows(cache_rows: Array, slots: Array, factors: Array, scores: Array) -> None:
    """Add `factors[: len(slots)] @ cache_rows[slots]` to `scores`, of shape (n_points,)."""
    n_unrolled = len(slots) - len(slots) % 4
    for k in range(0, n_unrolled, 4):  # four rows per pass over `scores`
        row0, row1 = cache_rows[slots[k]], cache_rows[slots[k + 1]]
        row2, row3 = cache_rows[slots[k + 2]], cache_rows[slots[k + 3]]
        factor0, factor1 = factors[k], factors[k + 1]
        factor2, factor3 = factors[k + 2], factors[k + 3]
        for j in range(len(scores)):
            scores[j] += (
                factor0 * row0[j] + factor1 * row1[j] + factor2 * row2[j] + factor3 * row3[j]
            )
    for k in range(n_unrolled, len(slots)):
        row0, factor0 = cache_rows[slots[k]], factors[k]
        for j in range(len(scores)):
            scores[j] += factor0 * row0[j]


@compiled(
    "Tuple((i8[::1], i8[::1], i8))(f4[:, ::1], i8[::1], i8[::1], i8[::1], "
    "f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], i8[::1], f8, i8)"
)
def _optimize_until_cache_miss(
    cache_rows: Array,
    slot_of_point: Array,
    last_used: Array,
    point_indices: Array,
    signs: Array,
    lower: Array,
    upper: Array,
    beta: Array,
    scores: Array,
    working_set: Array,
    tol: float,
    remaining_steps: int,
) -> tuple[Array, Array, int]:
    """Optimize successive working sets until one needs kernel rows that are not cached.

    Parameters
    ----------
    cache_rows, slot_of_point, last_used : ndarray
        The arrays of a `KernelRowCache`.
    point_indices : ndarray of shape (n_rows,)
        The cache's point for each row of the problem.
    signs, lower, upper : ndarray of shape (n_rows,)
    beta : ndarray of shape (n_rows,)
        Updated in place.
    scores : ndarray of shape (n_points,)
        The decision function without the bias at every point of the cache. Updated in place.
    working_set : ndarray of shape (size,)
        The row indices to resume with, empty in the first call.
    tol : float
    remaining_steps : int

    Returns
    -------
    working_set : ndarray of shape (size,)
    uncached : ndarray of shape (n_uncached,)
        The points to load before the next call. Empty if the solver has stopped.
    remaining_steps : int
    """
    residual, n_buckets = np.empty(len(beta)), min(_MAX_BUCKETS, len(cache_rows) // 4)
    timestamp = last_used.max()
    while remaining_steps > 0:
        size, timestamp = len(working_set), timestamp + 1
        points, uncached, n_uncached = np.empty(size, np.int64), np.empty(size, np.int64), 0
        for k in range(size):
            points[k] = point = point_indices[working_set[k]]
            if slot_of_point[point] >= 0:
                last_used[slot_of_point[point]] = timestamp
            elif slot_of_point[point] == -1:  # -2 marks it as requested, since points can repeat
                uncached[n_uncached], slot_of_point[point], n_uncached = point, -2, n_uncached + 1
        if n_uncached:
            return working_set, uncached[:n_uncached], remaining_steps
        # The rows of `subproblem` are beta, residual, lower and upper on the working set.
        K, subproblem = np.empty((size, size), np.float32), np.empty((4, size))
        for k, i in enumerate(working_set):
            subproblem[0, k], subproblem[1, k] = beta[i], signs[i] - scores[point_indices[i]]
            subproblem[2, k], subproblem[3, k] = lower[i], upper[i]
            kernel_row = cache_rows[slot_of_point[points[k]]]
            for j in range(size):
                K[k, j] = kernel_row[np.uint64(points[j])]
        if size:
            remaining_steps -= size + _optimize_pairs(
                K, subproblem[0], subproblem[1], subproblem[2], subproblem[3], tol, 0.1, 100 * size
            )
        slots, deltas, n_changed = points, np.empty(size), 0  # `points` is no longer needed
        for k, i in enumerate(working_set):
            if subproblem[0, k] != beta[i]:
                slots[n_changed] = slot_of_point[point_indices[i]]
                deltas[n_changed] = subproblem[0, k] - beta[i]
                beta[i], n_changed = subproblem[0, k], n_changed + 1
        _add_scaled_rows(cache_rows, slots[:n_changed], deltas, scores)
        for i in range(len(beta)):
            residual[i] = signs[i] - scores[np.uint64(point_indices[i])]
        working_set = _select_working_set(beta, residual, lower, upper, working_set, n_buckets, tol)
        if not len(working_set):
            break
    return working_set, working_set[:0], remaining_steps
