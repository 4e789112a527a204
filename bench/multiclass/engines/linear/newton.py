"""Newton's method with quasi-Newton steps in between, for one problem with few dense features.

Objective
---------
For a design matrix A of shape (n_rows, n_coefficients) and a loss from `losses`, minimize over
beta, starting from 0::

    sum(weights * loss(A @ beta, targets)) + sum(penalty * beta**2) / 2

The scores `z = A @ beta` are updated along with beta.

Steps
-----
1. Every `1 + n_coefficients // 12` iterations, which is about the cost of a Hessian in gradients,
   build the Hessian and its Cholesky factor. With many coefficients the first one is diagonal.
2. Compute the direction by the L-BFGS two-loop recursion [1], with that factor as the initial
   Hessian and the steps taken since as the history. With no history this is the Newton direction.
3. Find the step length by Newton's method on the directional derivative, safeguarded by
   bisection, until that derivative is at most 0.2 times its initial magnitude.

Stopping rule
-------------
The solver has converged when a full step would change no score by more than `tol`, or is not a
descent direction. It gives up after `_MAX_ITERATIONS`.

References
----------
.. [1] J. Nocedal and S. J. Wright, "Numerical Optimization", 2nd edition, Springer, 2006,
   section 7.2.
"""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.linear.cholesky import factor_cholesky, solve_cholesky
from bench.multiclass.engines.linear.losses import compute_derivatives

_MAX_ITERATIONS = 1000


@compiled()
def _factor_diagonal(A: Array, curvatures: Array, penalty: Array) -> Array:
    """Factor the diagonal of the Hessian. The shapes are those of `_factor_hessian`."""
    diagonal = penalty + 1e-300
    for i in range(len(A)):
        for k in range(len(diagonal)):
            diagonal[k] += curvatures[i] * A[i, k] * A[i, k]
    factor = np.zeros((len(diagonal), len(diagonal)))
    for k in range(len(diagonal)):
        factor[k, k] = np.sqrt(diagonal[k])
    return factor


@compiled()
def _factor_hessian(A: Array, curvatures: Array, penalty: Array) -> Array:
    """Compute the Cholesky factor of the Hessian `A.T @ diag(curvatures) @ A + diag(penalty)`.

    `curvatures` has shape (n_rows,), `penalty` (n_coefficients,), and the result
    (n_coefficients, n_coefficients).
    """
    # Rows far from the decision boundary have negligible curvature. Omitting them changes the
    # iterates but not the optimum, which the exact gradient determines.
    cutoff = 1e-3 * curvatures.mean()
    n_coefficients = A.shape[1]
    hessian = np.zeros((n_coefficients, n_coefficients))
    block, n_buffered = np.empty((256, n_coefficients)), 0
    for i in range(len(A)):
        if curvatures[i] > cutoff:
            scale = np.sqrt(curvatures[i])
            for k in range(n_coefficients):
                block[n_buffered, k] = scale * A[i, k]
            n_buffered += 1
        if n_buffered == len(block) or (n_buffered and i == len(A) - 1):
            hessian += block[:n_buffered].T @ block[:n_buffered]
            n_buffered = 0
    for k in range(n_coefficients):
        hessian[k, k] += penalty[k] + 1e-12 * cutoff
    factor_cholesky(hessian, 0, n_coefficients)
    return hessian


@compiled()
def _compute_direction(factor: Array, gradient: Array, steps: Array, changes: Array) -> Array:
    """Compute the L-BFGS direction, of shape (n_coefficients,), by the two-loop recursion.

    Parameters
    ----------
    factor : ndarray of shape (n_coefficients, n_coefficients)
        The Cholesky factor of the last Hessian.
    gradient : ndarray of shape (n_coefficients,)
    steps, changes : ndarray of shape (n_history, n_coefficients)
        The changes of beta and of the gradient since that Hessian, oldest first.
    """
    direction, alphas = -gradient, np.empty(len(steps))
    for k in range(len(steps) - 1, -1, -1):
        alphas[k] = steps[k] @ direction / (steps[k] @ changes[k])
        direction -= alphas[k] * changes[k]
    solve_cholesky(factor, direction, len(direction))
    for k in range(len(steps)):
        direction += (alphas[k] - changes[k] @ direction / (steps[k] @ changes[k])) * steps[k]
    return direction


@compiled("Tuple((f8[::1], b1))(i8, f8[:, ::1], f8[::1], f8[::1], f8[::1], f8)")
def minimize(
    loss: int, A: Array, targets: Array, weights: Array, penalty: Array, tol: float
) -> tuple[Array, bool]:
    """Minimize `sum(weights * loss(A @ beta, targets)) + sum(penalty * beta**2) / 2`.

    All arrays must be C-contiguous float64.

    Parameters
    ----------
    loss : int
        A constant of `losses` other than `SOFTMAX`.
    A : ndarray of shape (n_rows, n_coefficients)
        The design matrix, including any intercept column.
    targets : ndarray of shape (n_rows,)
        In [0, 1].
    weights : ndarray of shape (n_rows,)
    penalty : ndarray of shape (n_coefficients,)
        The L2 penalty of each coefficient.
    tol : float
        Stop when a step would change no row's score by more than this.

    Returns
    -------
    beta : ndarray of shape (n_coefficients,)
    converged : bool
    """
    n_rows, n_coefficients = A.shape
    beta, z, trial_z = np.zeros(n_coefficients), np.zeros(n_rows), np.empty(n_rows)
    slopes, curvatures = np.empty(n_rows), np.empty(n_rows)
    period = 1 + n_coefficients // 12  # a Hessian costs about this many gradients
    steps, changes = np.empty((period, n_coefficients)), np.empty((period, n_coefficients))
    compute_derivatives(loss, z, targets, weights, slopes, curvatures)
    gradient, factor, n_history = slopes @ A, np.empty((0, 0)), 0
    is_diagonal = False
    for iteration in range(_MAX_ITERATIONS):
        if n_history == 0:
            # The first Hessian includes every row, so it costs the most and is outdated soonest.
            is_diagonal = iteration == 0 and period > 4
            factor = (
                _factor_diagonal(A, curvatures, penalty)
                if is_diagonal
                else _factor_hessian(A, curvatures, penalty)
            )
        direction = _compute_direction(factor, gradient, steps[:n_history], changes[:n_history])
        delta_z, initial_derivative = A @ direction, gradient @ direction
        max_delta_z = 0.0
        for i in range(n_rows):
            max_delta_z = max(max_delta_z, abs(delta_z[i]))
        if (max_delta_z <= tol and not is_diagonal) or initial_derivative >= 0:
            return beta + direction, True
        # The objective is convex along the direction, so the line search needs no function values.
        penalty_slope, penalty_curvature = (
            (penalty * beta) @ direction,
            (penalty * direction) @ direction,
        )
        lower, upper, length, proposal = 0.0, 1e30, 1.0, 1.0
        for _ in range(60):
            length = proposal
            for i in range(n_rows):
                trial_z[i] = z[i] + length * delta_z[i]
            compute_derivatives(loss, trial_z, targets, weights, slopes, curvatures)
            derivative, second_derivative = (
                penalty_slope + length * penalty_curvature,
                penalty_curvature + 1e-300,
            )
            for i in range(n_rows):
                derivative += slopes[i] * delta_z[i]
                second_derivative += curvatures[i] * delta_z[i] * delta_z[i]
            if abs(derivative) <= -0.2 * initial_derivative:
                break
            lower, upper = (length, upper) if derivative < 0 else (lower, length)
            proposal = min(length - derivative / second_derivative, 4 * length)
            if not lower < proposal < upper or derivative > -4 * initial_derivative:
                proposal = (lower + upper) / 2
        z, trial_z = trial_z, z
        beta += length * direction
        previous_gradient, gradient = gradient, slopes @ A + penalty * beta
        for k in range(n_coefficients):
            steps[n_history, k], changes[n_history, k] = (
                length * direction[k],
                gradient[k] - previous_gradient[k],
            )
        n_history = (n_history + 1) % period if steps[n_history] @ changes[n_history] > 0 else 0
    return beta, False
