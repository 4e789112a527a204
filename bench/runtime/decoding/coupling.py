"""Solvers for probability coupling: class probabilities from the probabilities of binary problems.

Each column of a code estimates r, the probability of its +1 side given that the class is on one of
its sides. The class probabilities p minimize the sum over columns of ((1 - r) q+ - r q-)^2, where
q+ and q- are the totals of p on each side. That sum is p'Qp for one matrix Q per row. Adding 1 to
every element of Q adds a constant on the simplex, and makes the solution proportional to the
x >= 0 that minimizes x'Qx / 2 - sum(x). For a pairwise code this x solves Qx = 1. For other codes
that solution can be negative, so an active set method enforces the constraint.

References
----------
.. [1] T.-F. Wu, C.-J. Lin and R. C. Weng, "Probability Estimates for Multi-class Classification by
   Pairwise Coupling", JMLR 5, 2004.
.. [2] C. L. Lawson and R. J. Hanson, "Solving Least Squares Problems", 1974, chapter 23.
"""

import numpy as np

from ..operation import Array
from ..scorers.base import split_row_blocks

_RIDGE = 1e-11  # Q is singular for a code with fewer columns than classes


def couple_pairs(r: Array, plus_classes: Array, minus_classes: Array, n_classes: int) -> Array:
    """Couple a pairwise code by the second method of Wu et al., whose solution is non-negative.

    Parameters
    ----------
    r : ndarray of shape (n_rows, n_columns)
        The probability of each column's +1 class.
    plus_classes, minus_classes : ndarrays of shape (n_columns,)
        The index of each column's +1 class and of its -1 class.
    n_classes : int

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
    """
    p, diagonal = np.empty((len(r), n_classes)), np.arange(n_classes)
    for rows in split_row_blocks(len(r), n_classes**2, max_elements=2**16):
        pairwise = np.zeros((len(r[rows]), n_classes, n_classes))  # P(i | i or j) at [:, i, j]
        pairwise[:, plus_classes, minus_classes] = r[rows]
        pairwise[:, minus_classes, plus_classes] = 1 - r[rows]
        Q = 1 - pairwise * pairwise.swapaxes(1, 2)
        Q[:, diagonal, diagonal] += np.einsum("rij,rij->rj", pairwise, pairwise)
        p[rows] = np.linalg.solve(Q, np.ones(n_classes))
    return _normalize_rows(p)


def couple_code(r: Array, plus: Array, nonzero: Array) -> Array:
    """Couple an arbitrary code.

    Parameters
    ----------
    r : ndarray of shape (n_rows, n_columns)
        The probability of each column's +1 side.
    plus, nonzero : ndarrays of shape (n_columns, n_classes)
        Indicators of the code's +1 entries and of its non-zero entries.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
    """
    p = np.empty((len(r), plus.shape[1]))
    for rows in split_row_blocks(len(r), plus.size, max_elements=2**19):
        residuals = plus - r[rows, :, None] * nonzero
        Q = residuals.swapaxes(1, 2) @ residuals
        Q += 1 + _RIDGE * np.eye(plus.shape[1])
        p[rows] = _solve_non_negative(Q)
    return _normalize_rows(p)


def _solve_non_negative(Q: Array) -> Array:
    """Minimize x'Qx / 2 - sum(x) over x >= 0 for all rows at once, as in Lawson and Hanson."""
    n_rows, n_classes, _ = Q.shape
    x, is_free = np.empty((n_rows, n_classes)), np.ones((n_rows, n_classes), bool)
    # Warm start: fixing all negative variables at 0 at once soon gives a feasible point whose
    # active set is nearly optimal.
    pending = np.arange(n_rows)
    while len(pending):
        x[pending] = _solve_free_variables(Q, pending, is_free[pending])
        pending = pending[(x[pending] < 0).any(axis=1)]
        is_free[pending] = x[pending] > 0
    # `stationary` has the rows whose x is optimal over their free variables.
    pending = stationary = np.arange(n_rows)
    for _ in range(10 * n_classes):
        gain = 1 - (Q[stationary] @ x[stationary, :, None])[:, :, 0]  # the negative gradient
        gain[is_free[stationary]] = 0
        is_free[stationary, gain.argmax(axis=1)] |= gain.max(axis=1) > 1e-10
        pending = np.setdiff1d(pending, stationary[gain.max(axis=1) <= 1e-10], assume_unique=True)
        if not len(pending):
            break
        # Step towards the optimum over the free variables, and fix the first one that reaches 0.
        current, target = x[pending], _solve_free_variables(Q, pending, is_free[pending])
        max_steps = np.full_like(current, np.inf)
        np.divide(current, current - target, out=max_steps, where=target < 0)
        step = np.minimum(max_steps.min(axis=1, keepdims=True), 1)
        is_free[pending] &= max_steps > step
        x[pending] = np.where(is_free[pending], current + step * (target - current), 0)
        stationary = pending[(target >= 0).all(axis=1)]
    return x


def _solve_free_variables(Q: Array, rows: Array, is_free: Array) -> Array:
    """Solve Qx = 1 over the free variables of `rows`, with the other variables at 0."""
    size = is_free.sum(axis=1).max()
    classes = np.argsort(~is_free, axis=1, kind="stable")[:, :size]
    mask = np.take_along_axis(is_free, classes, axis=1)  # False where a system is padded to `size`
    systems = Q[rows[:, None, None], classes[:, :, None], classes[:, None, :]]
    systems = np.where(mask[:, :, None] & mask[:, None, :], systems, np.eye(size))
    x = np.zeros(is_free.shape)
    np.put_along_axis(x, classes, np.linalg.solve(systems, 1.0 * mask[:, :, None])[:, :, 0], axis=1)
    return x


def _normalize_rows(p: Array) -> Array:
    p = np.maximum(p, 0)
    return p / p.sum(axis=1, keepdims=True)
