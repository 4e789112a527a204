"""The calibrator's solver: L2-penalized softmax regression with lower bounds on the slopes.

The logit of class c in row i is `offsets[c] + sum_f slopes[f] * features[f, c, i]`. All classes
share the slopes. No slope is negative, so a model that is wrong by chance is never inverted.

Each Newton step minimizes the quadratic approximation of the loss subject to the bounds: a
Cholesky factorization turns that into a non-negative least squares problem. The step is divided
by 4 until the loss does not increase.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.optimize import nnls

from bench.runtime.operation import Array

_TOLERANCE = 0.01  # stop when the predicted gain in log-likelihood is smaller
_MAX_ITERATIONS = 40


@dataclass(frozen=True, eq=False)
class SoftmaxRegression:
    """A fitting problem. Its parameter vector is the coefficients of `basis`, then the slopes.

    Attributes
    ----------
    features : ndarray of shape (n_features, n_classes, n_rows)
    class_mask : ndarray of shape (n_classes, n_rows)
        Added to the logits: -inf where a class is impossible, and 0 elsewhere.
    y_true, sample_weight : ndarray of shape (n_rows,)
    basis : ndarray of shape (n_coefficients, n_classes)
        The offsets are a linear combination of its rows.
    penalty_center, penalty_strength : ndarray of shape (n_coefficients + n_features,)
        A parameter x is penalized by `penalty_strength * (x - penalty_center) ** 2 / 2`.
    """

    features: Array
    class_mask: Array
    y_true: Array
    sample_weight: Array
    basis: Array
    penalty_center: Array
    penalty_strength: Array

    def fit(self, initial: Array, min_slopes: Array | float = 0.0) -> Array:
        """Return the optimal parameters. The problem is convex, so `initial` affects only speed."""
        rows, n_free = np.arange(len(self.y_true)), len(self.basis)
        class_weights = np.bincount(self.y_true, self.sample_weight, self.basis.shape[1])
        observed = np.append(
            self.basis @ class_weights, self.features[:, self.y_true, rows] @ self.sample_weight
        )
        lower_bounds = np.append(np.zeros(n_free), np.broadcast_to(min_slopes, len(self.features)))
        parameters = np.append(initial[:n_free], np.maximum(initial, lower_bounds)[n_free:])
        loss, probabilities = self._compute_loss(parameters, observed)
        for _ in range(_MAX_ITERATIONS):
            expected, hessian = self._compute_moments(probabilities)
            gradient = (
                expected - observed + self.penalty_strength * (parameters - self.penalty_center)
            )
            excess = parameters - lower_bounds
            step = (
                _minimize_quadratic(
                    hessian + np.diag(self.penalty_strength), gradient, excess, n_free
                )
                - excess
            )
            if -gradient @ step < _TOLERANCE:
                return parameters + step
            while (candidate := self._compute_loss(parameters + step, observed))[0] > loss:
                step /= 4
                if -gradient @ step < _TOLERANCE / 100:
                    return parameters
            parameters, (loss, probabilities) = parameters + step, candidate
        return parameters

    def unpack_parameters(self, parameters: Array) -> tuple[Array, Array]:
        """Split `parameters` into slopes of shape (n_features,) and offsets (n_classes,)."""
        return parameters[len(self.basis) :], parameters[: len(self.basis)] @ self.basis

    def _compute_loss(self, parameters: Array, observed: Array) -> tuple[float, Array]:
        """Compute the loss and the probabilities. `observed` holds the sufficient statistics."""
        slopes, offsets = self.unpack_parameters(parameters)
        logits = (slopes @ self.features.reshape(len(slopes), -1)).reshape(self.class_mask.shape)
        logits += offsets[:, None]
        logits += self.class_mask
        max_logits = logits.max(axis=0)
        logits -= max_logits
        exponentials = np.exp(logits, out=logits)
        normalizers = exponentials.sum(axis=0)
        exponentials /= normalizers
        penalty = self.penalty_strength @ (parameters - self.penalty_center) ** 2 / 2
        loss = (
            (max_logits + np.log(normalizers)) @ self.sample_weight
            - observed @ parameters
            + penalty
        )
        return loss, exponentials

    def _compute_moments(self, probabilities: Array) -> tuple[Array, Array]:
        """Compute the expected sufficient statistics and their covariance, summed over rows."""
        n_free, n_features = len(self.basis), len(self.features)
        weighted = self.features * probabilities
        means = np.concatenate([self.basis @ probabilities, weighted.sum(axis=1)])
        weighted *= self.sample_weight
        second_moments = np.empty((len(means), len(means)))
        second_moments[:n_free, :n_free] = (
            self.basis * (probabilities @ self.sample_weight) @ self.basis.T
        )
        second_moments[n_free:, :n_free] = weighted.sum(axis=2) @ self.basis.T
        second_moments[:n_free, n_free:] = second_moments[n_free:, :n_free].T
        flat_features = self.features.reshape(n_features, -1)
        second_moments[n_free:, n_free:] = weighted.reshape(n_features, -1) @ flat_features.T
        return means @ self.sample_weight, second_moments - means * self.sample_weight @ means.T


def _minimize_quadratic(hessian: Array, gradient: Array, current: Array, n_free: int) -> Array:
    """Minimize the quadratic model around `current`, subject to `x[n_free:] >= 0`."""
    factor = dpotrf(hessian)[0]
    target = factor @ current - dtrtrs(factor, gradient, trans=1)[0]
    slopes = nnls(factor[n_free:, n_free:], target[n_free:])[0]
    free_target = target[:n_free] - factor[:n_free, n_free:] @ slopes
    return np.append(dtrtrs(factor[:n_free, :n_free], free_target)[0], slopes)
