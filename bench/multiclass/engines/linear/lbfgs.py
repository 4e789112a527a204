"""Preconditioned L-BFGS for all columns at once, for problems with many features.

Objective
---------
For a design matrix A of shape (n_rows, n_coefficients) and a loss from `losses`, minimize::

    sum(weights * loss(beta @ A.T, targets)) + sum(penalty * beta**2) / 2

`beta` and the gradient have shape (n_columns, n_coefficients). `targets`, `weights` and the scores
`z = beta @ A.T` have shape (n_columns, n_rows). An iteration thus costs two matrix products for any
number of columns.

The columns are independent problems, each with its own history and step length, so a "scalar" of
the algorithm is an array of shape (n_columns, 1). `SOFTMAX` couples the columns into one problem,
whose scalars are true scalars.

Steps
-----
1. Rebuild the preconditioner, at intervals that grow from 3 to 40 iterations. Depending on the
   number of features it inverts each column's Hessian, their mean, or only their diagonals.
2. Compute the direction by the two-loop recursion [1] over the last `_HISTORY_SIZE` steps.
3. Find the step length by Newton's method on the directional derivative, safeguarded by
   bisection. This needs only the scores, and no matrix product.

Stopping rule
-------------
A step is small if the curvature-weighted root mean square of its change of the scores is below
about `3 * tol`. A column is frozen after two consecutive small steps, and the solver has converged
when all columns are. It gives up after `_MAX_ITERATIONS`.

References
----------
.. [1] D. C. Liu and J. Nocedal, "On the limited memory BFGS method for large scale optimization",
   Mathematical Programming 45, 1989.
"""

from collections import deque
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.linear.losses import SOFTMAX, compute_derivatives

# Per iteration: the change of beta, the change of the gradient, and 1 / their inner product.
type _History = deque[tuple[Array, Array, Array]]
type _Preconditioner = Callable[[Array], Array]

_MAX_ITERATIONS = 2000
_HISTORY_SIZE = 8
_MAX_COLUMN_HESSIAN_SIZE = 48  # coefficients, up to which each column has its own Hessian
_MAX_SHARED_HESSIAN_SIZE = 1000  # up to which they share one; above it, diagonals are used
_EPSILON = 1e-30


class _BatchedLoss:
    """The derivatives of the loss at the current scores, all of shape (n_columns, n_rows)."""

    def __init__(self, loss: int, targets: Array, weights: Array, dtype: type) -> None:
        self.loss, self.is_softmax = loss, loss == SOFTMAX
        self.targets: Array = np.ascontiguousarray(targets, dtype)
        self.weights: Array = np.ascontiguousarray(weights, dtype)
        self.slopes, self.curvatures = np.empty_like(self.targets), np.empty_like(self.targets)

    def update_derivatives(self, z: Array) -> None:
        """Set `slopes` and `curvatures` at the scores `z`.

        For the softmax, `curvatures` is the weight times the probability.
        """
        if not self.is_softmax:
            arrays = z, self.targets, self.weights, self.slopes, self.curvatures
            compute_derivatives(self.loss, *(array.reshape(-1) for array in arrays))
            return
        self.probabilities = probabilities = z - z.max(axis=0)
        np.exp(np.maximum(probabilities, -50, out=probabilities), out=probabilities)
        probabilities /= probabilities.sum(axis=0)
        np.multiply(probabilities, self.weights[0], out=self.curvatures)
        np.subtract(probabilities, self.targets, out=self.slopes)
        self.slopes *= self.weights[0]

    def dot(self, left: Array, right: Array) -> Array:
        """Compute one inner product per problem: a scalar, or of shape (n_columns, 1)."""
        if self.is_softmax:
            return np.vdot(left, right)  # type: ignore[return-value]  # acts as a 0-d array
        return np.vecdot(left, right)[:, None]

    def compute_second_derivative(self, delta_z: Array) -> Array:
        """Compute each problem's second derivative along the change of scores `delta_z`."""
        if self.is_softmax:
            delta_z = delta_z - np.einsum("kn,kn->n", self.probabilities, delta_z)
        return self.dot(self.curvatures * delta_z, delta_z)

    def compute_hessian_diagonal(self) -> Array:
        """Compute the second derivative with respect to each score."""
        return self.curvatures * (1 - self.probabilities) if self.is_softmax else self.curvatures


def minimize(
    loss: int,
    A: Matrix,
    targets: Array,
    weights: Array,
    penalty: Array,
    tol: float,
    initial_beta: Array,
) -> tuple[Array, bool]:
    """Minimize the penalized loss of every column.

    Parameters
    ----------
    loss : int
        A constant of `losses`.
    A : ndarray or CSR matrix of shape (n_rows, n_coefficients)
    targets : ndarray of shape (n_columns, n_rows)
        0 or 1.
    weights : ndarray of shape (n_columns, n_rows)
        For `SOFTMAX`, equal in all columns.
    penalty : ndarray of shape (n_coefficients,)
        The L2 penalty of each coefficient.
    tol : float
        The tolerance on the scores. From 1e-3, well-scaled problems are solved in float32.
    initial_beta : ndarray of shape (n_columns, n_coefficients)

    Returns
    -------
    beta : ndarray of shape (n_columns, n_coefficients)
    converged : bool
    """
    is_well_scaled = max(A.max(), -A.min(), weights.max()) < 1e4 and penalty[0] > 1e-4
    dtype: type = np.float32 if tol >= 1e-3 and is_well_scaled else np.float64
    A, penalty = A.astype(dtype, copy=False), penalty.astype(dtype)
    objective = _BatchedLoss(loss, targets, weights, dtype)
    beta: Array = initial_beta.astype(dtype, order="C")
    z, dot = np.ascontiguousarray(beta @ A.T), objective.dot
    objective.update_derivatives(z)
    gradient = objective.slopes @ A + penalty * beta
    history: _History = deque(maxlen=_HISTORY_SIZE)
    n_small_steps, next_rebuild, ones = np.zeros(1, int), 0, np.ones_like(z)
    for iteration in range(_MAX_ITERATIONS):
        if iteration == next_rebuild:
            precondition = _build_preconditioner(A, objective, penalty, is_first=not iteration)
            next_rebuild += max(min(iteration, 40), 3)
        step = _compute_direction(gradient, history, precondition, dot) * (n_small_steps < 2)
        delta_z = np.ascontiguousarray(step @ A.T)
        derivatives = dot(gradient, step), dot(penalty * beta, step), dot(penalty * step, step)
        length = _search_step_length(objective, z, delta_z, *derivatives)
        step *= length
        beta += step
        z += length * delta_z
        # The gain approximates the sum of the squared score changes, weighted by their curvatures.
        gain = -length * derivatives[0]
        total_curvature = dot(objective.compute_hessian_diagonal(), ones) + penalty[0]
        n_small_steps = (n_small_steps + 1) * (gain <= (3 * tol) ** 2 * total_curvature)
        if (n_small_steps >= 2).all():
            return beta, True
        previous_gradient, gradient = gradient, objective.slopes @ A + penalty * beta
        change = gradient - previous_gradient
        curvature = dot(step, change)  # a pair without positive curvature gets the weight 0
        history.append((step, change, (curvature > _EPSILON) / np.maximum(curvature, _EPSILON)))
    return beta, False


def _compute_direction(
    gradient: Array,
    history: _History,
    precondition: _Preconditioner,
    dot: Callable[[Array, Array], Array],
) -> Array:
    """Run the two-loop recursion, with the rescaled preconditioner as initial inverse Hessian."""
    direction, alphas = -gradient, []
    for step, change, rho in reversed(history):
        alphas.append(rho * dot(step, direction))
        direction -= alphas[-1] * change
    direction = precondition(direction)
    if history:
        _, change, rho = history[-1]
        scale = rho * dot(change, precondition(change))
        direction /= np.where(scale > _EPSILON, scale, 1)
    for step, change, rho in history:
        direction += (alphas.pop() - rho * dot(change, direction)) * step
    return direction


def _search_step_length(
    objective: _BatchedLoss,
    z: Array,
    delta_z: Array,
    initial_derivative: Array,
    penalty_slope: Array,
    penalty_curvature: Array,
) -> Array:
    """Find lengths where the directional derivative is at most 0.6 times its initial magnitude.

    The derivative of the penalty is `penalty_slope + length * penalty_curvature`. On return,
    `objective` holds the derivatives at `z + length * delta_z`.
    """
    initial_derivative = np.minimum(initial_derivative, 0)
    second_derivative = penalty_curvature + objective.compute_second_derivative(delta_z) + _EPSILON
    length = np.minimum(-initial_derivative / second_derivative, 8)
    lower, upper = np.zeros_like(length), np.full_like(length, np.inf)
    for remaining_trials in range(30, -1, -1):
        objective.update_derivatives(z + length * delta_z)
        derivative = np.nan_to_num(
            penalty_slope + length * penalty_curvature + objective.dot(objective.slopes, delta_z),
            nan=1e30,
        )
        # For a negligible change of the scores, the derivative is only rounding error.
        is_done = (np.abs(derivative) <= -0.6 * initial_derivative) | (
            length**2 * objective.dot(delta_z, delta_z) < 1e-12
        )
        if is_done.all() or not remaining_trials:
            break
        lower = np.where(derivative < 0, length, lower)
        upper = np.where(derivative < 0, upper, length)
        second_derivative = (
            penalty_curvature + objective.compute_second_derivative(delta_z) + _EPSILON
        )
        proposal = np.minimum(length - derivative / second_derivative, 4 * length)
        is_safe = (lower < proposal) & (proposal < upper) & (derivative < -4 * initial_derivative)
        midpoint = np.minimum((lower + upper) / 2, 4 * length)
        length = np.where(is_done, length, np.where(is_safe, proposal, midpoint))
    return length


def _build_preconditioner(
    A: Matrix, objective: _BatchedLoss, penalty: Array, is_first: bool
) -> _Preconditioner:
    """Build a function that multiplies a gradient by an approximate inverse Hessian."""
    curvatures, n_coefficients = objective.compute_hessian_diagonal(), A.shape[1]
    # The first Hessian includes every row, so it costs the most and is outdated soonest.
    max_size = _MAX_COLUMN_HESSIAN_SIZE if is_first else _MAX_SHARED_HESSIAN_SIZE
    is_diagonal = sparse.issparse(A) or n_coefficients > max_size
    if is_diagonal:
        inverse = 1 / (curvatures @ (A * A) + penalty + _EPSILON)
    elif n_coefficients > _MAX_COLUMN_HESSIAN_SIZE or is_first:
        inverse = _invert_hessian(_compute_hessian(A, curvatures.mean(axis=0)), penalty)
    else:
        inverse = np.array(
            [_invert_hessian(_compute_hessian(A, column), penalty) for column in curvatures]
        )

    def apply_inverse(gradient: Array) -> Array:
        if is_diagonal:
            return gradient * inverse
        return gradient @ inverse if inverse.ndim == 2 else (gradient[:, None] @ inverse)[:, 0]

    def apply_centered_inverse(gradient: Array) -> Array:
        # The softmax is invariant to a shift of all classes, so the optimum sums to 0 over them.
        step = apply_inverse(gradient - gradient.sum(axis=0) / len(curvatures))
        return step - step.sum(axis=0) / len(curvatures)

    return apply_centered_inverse if objective.is_softmax else apply_inverse


def _compute_hessian(A: Array, curvatures: Array) -> Array:
    """Approximate `A.T @ diag(curvatures) @ A`."""
    # Omitting the rows of negligible curvature changes the iterates but not the optimum.
    rows = np.flatnonzero(curvatures > 0.02 * curvatures.mean())
    scaled = A.take(rows, axis=0)
    scaled *= np.sqrt(curvatures[rows])[:, None]
    return scaled.T @ scaled


def _invert_hessian(hessian: Array, penalty: Array) -> Array:
    """Invert `hessian + diag(penalty)`, adding a growing ridge until it is positive definite."""
    diagonal = hessian.diagonal() + penalty + 1e-12
    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), (hessian,))
    for ridge in np.finfo(hessian.dtype).eps * 100.0 ** np.arange(1, 9):
        np.fill_diagonal(hessian, diagonal * (1 + ridge))
        factor, has_failed = potrf(hessian.T)
        if not has_failed:
            break
    inverse_factor = trtri(factor, overwrite_c=True)[0]
    return inverse_factor @ inverse_factor.T
