"""Dual coordinate ascent for all columns at once, for problems with sparse rows.

Objective
---------
The same as in `lbfgs`, for any loss except `POISSON`. After the features are scaled so that each
penalty is 1, the optimum is `beta = A.T @ duals`, where a row's dual variable is the negative
derivative of its weighted loss at its score [1, 2].

Data layout
-----------
Everything is float32. `beta` has shape (n_coefficients, n_padded), and the targets, weights and
duals have shape (n_rows, n_padded), where `n_padded` is 1 or the number of columns rounded up to
a multiple of `LANES`. The columns are adjacent in memory, so one pass over a row's nonzero entries
serves them all. Padding columns have the weight 0.

Steps
-----
An epoch visits the rows in random order. For row i:

1. Compute its score without its own contribution, `base = A[i] @ beta - |A[i]|**2 * duals[i]`.
2. Solve `dual = -weight * loss'(base + |A[i]|**2 * dual)` for its new dual variables, in closed
   form for the squared losses and by Newton's method for the others.
3. Add the change of the dual variables times `A[i]` to `beta`.

A feature that is nonzero in most rows, above all the intercept, couples all rows and would slow
convergence. Its coefficient gets an additional proximal penalty, centered on its value after the
previous epoch. That does not change the optimum, and also permits an unpenalized intercept.

Stopping rule
-------------
The size of an update is the change of the row's score plus the change of its loss derivative. The
solver stops when no update of an epoch exceeds `max(10 * tol, 1e-4)`, or after `_MAX_EPOCHS`. It
reports convergence only if none exceeds `10 * tol`; otherwise the caller continues with L-BFGS.

References
----------
.. [1] C.-J. Hsieh, K.-W. Chang, C.-J. Lin, S. S. Keerthi and S. Sundararajan, "A dual coordinate
   descent method for large-scale linear SVM", ICML, 2008.
.. [2] S. Shalev-Shwartz and T. Zhang, "Stochastic dual coordinate ascent methods for regularized
   loss minimization", Journal of Machine Learning Research 14, 2013.
"""

import numpy as np
from numpy import float32

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.fast_exp import exp_float32
from bench.multiclass.engines.linear.losses import LOGISTIC, SOFTMAX, SQUARED
from bench.multiclass.simd import LANES, allocate_aligned, broadcast, load, round_up_to_lanes, store

_MAX_EPOCHS = 300
_PROXIMAL_FRACTION = 0.02  # the proximal penalty, relative to a feature's Hessian diagonal


def minimize(
    loss: int,
    A: Matrix,
    targets: Array,
    weights: Array,
    penalty: Array,
    tol: float,
    intercepts: Array,
) -> tuple[Array, bool]:
    """Minimize the penalized loss of every column.

    Parameters
    ----------
    loss : int
        A constant of `losses` other than `POISSON`.
    A : CSR matrix of shape (n_rows, n_coefficients)
        The last column is the intercept's.
    targets, weights : ndarray of shape (n_columns, n_rows)
    penalty : ndarray of shape (n_coefficients,)
        The L2 penalty of each coefficient. Only the last may be 0.
    tol : float
    intercepts : ndarray of shape (n_columns,)
        The initial intercepts, used if they are not penalized.

    Returns
    -------
    beta : float32 ndarray of shape (n_columns, n_coefficients)
    converged : bool
    """
    (n_columns, n_rows), n_coefficients = targets.shape, A.shape[1]
    n_padded = 1 if n_columns == 1 else round_up_to_lanes(n_columns)
    sums_of_squares = np.bincount(A.indices, np.square(A.data), n_coefficients)
    curvature = weights.mean() * (0.3 if loss in (LOGISTIC, SOFTMAX) else 2)  # of a typical row
    total_penalty = np.maximum(
        penalty, _PROXIMAL_FRACTION * min(curvature, 2 * penalty[0]) * sums_of_squares
    )
    total_penalty[-1] = max(min(total_penalty[-1], 3 * penalty[0]), penalty[-1])
    scales = 1 / np.sqrt(total_penalty.astype(float32))
    proximal = np.flatnonzero(total_penalty > penalty)
    proximal_fractions = (1 - penalty[proximal] / total_penalty[proximal]).astype(float32)[:, None]
    csr_arrays = (
        A.data.astype(float32) * scales.take(A.indices),
        A.indices.astype(np.uint32),
        A.indptr.astype(int),
    )
    state = np.zeros((4, n_rows, n_padded), float32)  # targets, weights, duals and warm starts
    state[0, :, :n_columns], state[1, :, :n_columns] = targets.T, weights.T
    beta = allocate_aligned(n_coefficients, n_padded, dtype=float32)
    centers = np.zeros((len(proximal), n_padded), float32)
    if not penalty[-1]:
        beta[-1, :n_columns] = centers[-1, :n_columns] = intercepts / scales[-1]
    rng = np.random.default_rng(0)
    for epoch in range(_MAX_EPOCHS):
        max_change = _run_epoch(loss, *csr_arrays, rng.permutation(n_rows), n_columns, *state, beta)
        if epoch and max_change <= max(10 * tol, 1e-4):
            break
        # beta is `A.T @ duals + proximal_fractions * centers`, so it moves with the centers.
        new_centers = beta[proximal]
        beta[proximal] = new_centers + proximal_fractions * (new_centers - centers)
        centers = new_centers
    return (beta[:, :n_columns] * scales[:, None]).T, max_change <= 10 * tol


# The three functions below solve step 2 for one row. Every array has shape (n_padded,). `base` is
# the row's score without its own contribution, `squared_norm` is |A[i]|**2, and `new_dual` is the
# output.


@compiled()
def _solve_squared(
    is_hinge: bool, base: Array, squared_norm: float, target: Array, weight: Array, new_dual: Array
) -> None:
    """Solve for a row's duals under the squared or the squared hinge loss, in closed form."""
    for k in range(len(new_dual)):
        sign, curvature = target[k] + target[k] - float32(1), weight[k] + weight[k]
        dual = curvature * (sign - base[k]) / (float32(1) + curvature * squared_norm)
        new_dual[k] = float32(0) if is_hinge & (dual * sign < 0) else dual


@compiled()
def _solve_logistic(
    base: Array, squared_norm: float, target: Array, weight: Array, scores: Array, new_dual: Array
) -> None:
    """Solve for a row's duals under the logistic loss, by Newton's method on its score z.

    The equation is `z = max_score - scale * sigmoid(z)`. The iterate is clipped to the side of 0
    that contains the root, where the sigmoid has no inflection and the method cannot diverge.
    `scores` holds the warm start, and is updated.
    """
    for _ in range(30):
        n_unconverged = 0
        for k in range(len(new_dual)):
            scale = squared_norm * weight[k]
            max_score = base[k] + scale * target[k]
            is_positive = max_score + max_score > scale
            lower = max(max_score - scale, float32(0)) if is_positive else max_score - scale
            upper = max_score if is_positive else min(max_score, float32(0))
            z = min(max(scores[k], lower), upper)
            odds = exp_float32(-abs(z))
            inverse = float32(1) / (float32(1) + odds)
            probability, curvature = inverse if z > 0 else odds * inverse, odds * inverse * inverse
            step = (max_score - scale * probability - z) / (float32(1) + scale * curvature)
            scores[k] = z + step
            new_dual[k] = weight[k] * (target[k] - probability - curvature * step)
            n_unconverged += abs(step) > float32(0.3)
        if not n_unconverged:
            return


@compiled()
def _solve_softmax(
    n_classes: int,
    base: Array,
    squared_norm: float,
    target: Array,
    weight: Array,
    log_p: Array,
    new_dual: Array,
) -> None:
    """Solve for a row's duals under the softmax loss, by Newton's method.

    The unknowns are the log-probabilities `log_p` and the log-normalizer. With `p = exp(log_p)`,
    the equations are `log_p + log_normalizer = base + scale * (target - p)` and `sum(p) = 1`.
    `log_p` holds the warm start, and is updated.
    """
    scale = squared_norm * weight[0]
    for _ in range(30):
        numerator, denominator = float32(-1), float32(1e-30)
        for k in range(len(new_dual)):
            new_dual[k] = p = exp_float32(log_p[k]) * float32(k < n_classes)
            sensitivity = p / (float32(1) + scale * p)
            numerator += p + sensitivity * (base[k] + scale * (target[k] - p) - log_p[k])
            denominator += sensitivity
        log_normalizer, n_unconverged = numerator / denominator, 0
        for k in range(len(new_dual)):
            p = new_dual[k]
            step = (base[k] + scale * (target[k] - p) - log_p[k] - log_normalizer) / (
                float32(1) + scale * p
            )
            log_p[k] = min(log_p[k] + step, float32(0))
            new_dual[k] = weight[k] * (target[k] - p - p * step)
            n_unconverged += (abs(step) > float32(0.3)) & (k < n_classes)
        if not n_unconverged:
            return


@compiled(
    "f4(i8, f4[::1], u4[::1], i8[::1], i8[::1], i8, "
    "f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])"
)
def _run_epoch(
    loss: int,
    data: Array,
    indices: Array,
    indptr: Array,
    row_order: Array,
    n_columns: int,
    targets: Array,
    weights: Array,
    duals: Array,
    warm_starts: Array,
    beta: Array,
) -> float32:
    """Update the dual variables of each row once.

    Parameters
    ----------
    loss : int
    data, indices, indptr : ndarray
        The scaled design matrix in CSR format.
    row_order : ndarray of shape (n_rows,)
    n_columns : int
        The number of columns without padding.
    targets, weights : ndarray of shape (n_rows, n_padded)
    duals : ndarray of shape (n_rows, n_padded)
        Updated in place.
    warm_starts : ndarray of shape (n_rows, n_padded)
        Each row's last scores (`LOGISTIC`) or log-probabilities (`SOFTMAX`). Updated in place.
    beta : ndarray of shape (n_coefficients, n_padded)
        Updated in place.

    Returns
    -------
    float32
        The size of the largest update, as the stopping rule defines it.
    """
    n_padded, max_change = beta.shape[1], float32(0)
    base, update = np.empty(n_padded, float32), np.empty(n_padded, float32)
    flat_beta = beta.reshape(-1)
    for i in row_order:
        values, features = data[indptr[i] : indptr[i + 1]], indices[indptr[i] : indptr[i + 1]]
        dual, target, weight = duals[i], targets[i], weights[i]
        squared_norm, score = float32(0), float32(0)
        for j in range(len(values)):
            squared_norm += values[j] * values[j]
        for k in range(n_padded):
            base[k] = -squared_norm * dual[k]
        if n_padded == 1:
            for j in range(len(values)):
                score += values[j] * flat_beta[features[j]]
            base[0] += score
        for column in range(0, n_padded - 1, LANES):  # no iteration if n_padded is 1
            sums = load(base, column)
            for j in range(len(values)):
                sums = sums + broadcast(values[j]) * load(
                    flat_beta, features[j] * n_padded + column
                )
            store(base, column, sums)
        if loss == LOGISTIC:
            _solve_logistic(base, squared_norm, target, weight, warm_starts[i], update)
        elif loss == SOFTMAX:
            _solve_softmax(n_columns, base, squared_norm, target, weight, warm_starts[i], update)
        else:
            _solve_squared(loss != SQUARED, base, squared_norm, target, weight, update)
        row_change = float32(0)
        for k in range(n_padded):
            dual[k], update[k] = update[k], update[k] - dual[k]  # `update` is now the difference
            row_change = max(
                row_change,
                abs(update[k]) * (squared_norm + float32(1) / (weight[k] + float32(1e-20))),
            )
        if row_change == 0:
            continue
        max_change = max(max_change, row_change)
        if n_padded == 1:
            delta = update[0]
            for j in range(len(values)):
                flat_beta[features[j]] += values[j] * delta
        for column in range(0, n_padded - 1, LANES):
            deltas = load(update, column)
            for j in range(len(values)):
                offset = features[j] * n_padded + column
                store(flat_beta, offset, load(flat_beta, offset) + broadcast(values[j]) * deltas)
    return max_change
