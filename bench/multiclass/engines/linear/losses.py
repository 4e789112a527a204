"""The loss functions of the smooth linear models, identified by integer constants.

For a score z, a target t in {0, 1} and the sign `s = 2 * t - 1`, the loss of one row is:

=================  ==========================================================================
`LOGISTIC`         `log(1 + exp(z)) - t * z`
`POISSON`          `exp(z) - t * z`
`SQUARED_HINGE`    `max(1 - s * z, 0) ** 2`
`SQUARED`          `(z - s) ** 2`
`SOFTMAX`          `logsumexp(z) - t @ z`, where z and the one-hot t have an element per class
=================  ==========================================================================
"""

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import compiled
from bench.multiclass.engines.fast_exp import exp_float64

LOGISTIC, POISSON, SQUARED_HINGE, SQUARED, SOFTMAX = range(5)


def fit_intercepts(loss: int, targets: Array, weights: Array) -> Array:
    """Compute each column's optimal constant score from arrays of shape (n_columns, n_rows)."""
    mean_target = np.vecdot(targets, weights) / weights.sum(axis=1)
    if loss in (SQUARED_HINGE, SQUARED):
        return 2 * mean_target - 1
    return np.log(mean_target / (1 - mean_target) if loss == LOGISTIC else mean_target)


@compiled(
    "void(i8, f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])",
    "void(i8, f4[::1], f4[::1], f4[::1], f4[::1], f4[::1])",
)
def compute_derivatives(
    loss: int, z: Array, targets: Array, weights: Array, slopes: Array, curvatures: Array
) -> None:
    """Differentiate each row's weighted loss with respect to its score.

    Parameters
    ----------
    loss : int
        Any loss except `SOFTMAX`.
    z, targets, weights : ndarray of shape (n_rows,)
    slopes, curvatures : ndarray of shape (n_rows,)
        Outputs: the first and the second derivatives.
    """
    if loss == LOGISTIC:
        for i in range(len(z)):
            odds = exp_float64(-z[i])
            probability = 1 / (1 + odds)
            slopes[i] = weights[i] * (probability - targets[i])
            curvatures[i] = weights[i] * probability * probability * odds
    elif loss == POISSON:
        for i in range(len(z)):
            curvatures[i] = weights[i] * exp_float64(z[i])
            slopes[i] = curvatures[i] - weights[i] * targets[i]
    else:
        for i in range(len(z)):
            sign = 2 * targets[i] - 1
            curvatures[i] = 2 * weights[i] * ((sign * z[i] < 1) | (loss == SQUARED))
            slopes[i] = curvatures[i] * (z[i] - sign)
