"""The fused engines for L2-penalized linear models with a differentiable loss.

All minimize `sum(weights * loss) + penalty_strength * |coefficients|**2 / 2` for a loss from
`losses`. The shape of the data selects the solver:

- Dense with few features: `newton`, one problem at a time.
- Dense with many features: `lbfgs`, on batches of problems.
- Sparse, or dense with mostly zeros: `dual_ascent` on batches, then `lbfgs` if it has not
  converged.
- Dense least squares: the normal equations, factored once for problems with equal rows and weights.

A batch is solved on the whole training matrix, where the rows outside a problem have weight 0.
"""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.codes.matrix import build_ovo_matrix, build_ovr_matrix
from bench.multiclass.engines.linear import dual_ascent, lbfgs, losses, newton
from bench.multiclass.engines.linear.design_matrix import DesignMatrix
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import (
    ParamPredicate,
    allow_any,
    allow_at_least,
    allow_at_most,
    allow_one_of,
    allow_positive,
    has_supported_params,
)
from bench.multiclass.errors import PrecisionError
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinkedScorer, ReorderedScorer, Scorer, average_scorers

_MAX_NARROW_FEATURES = 48  # up to this, Newton's method on one column at a time is fastest
_MAX_NEWTON_FEATURES = 400  # above this, a Hessian always costs more time than it saves
_MAX_NORMAL_EQUATION_FEATURES = 2000
_MAX_BATCH_SIZE = 32  # problems
# Limits on C times a sample weight, outside which the solvers were measured to lose accuracy.
_MAX_SCALED_C = 1e9  # times the median squared feature value
_SPARSE_C_RANGE = 1e-6, 1e7

# A large tol or a small max_iter stops early, at a point that only the learner's own solver finds.
_ITERATIVE_PARAMS = {
    "C": allow_positive,
    "tol": allow_at_most(1e-4),
    "max_iter": allow_at_least(100),
}


class SmoothLossEngine:
    """The base `Engine` of the linear learners. A subclass sets the class attributes.

    Attributes
    ----------
    loss : int
        A constant of `losses`.
    supported_params : dict
        The argument of `has_supported_params`.
    penalizes_intercept : bool
    max_unbatched_features : int
        With more features, problems on the rows of the training matrix are solved in batches.
    """

    loss: ClassVar[int]
    supported_params: ClassVar[dict[str, ParamPredicate]]
    penalizes_intercept: ClassVar[bool] = False
    max_unbatched_features: ClassVar[int] = _MAX_NARROW_FEATURES

    @classmethod
    def accepts(cls, learner: BaseEstimator, X: Matrix) -> bool:
        return has_supported_params(learner, cls.supported_params)

    def __init__(self, learner: BaseEstimator, X: Matrix, context: FitContext) -> None:
        self.learner, self.context, self.n_features = learner, context, X.shape[1]
        self.tol = min(max(30 * learner.tol, 1e-9), 3e-3)  # on the scores, not on the gradient
        is_dense = not self._should_use_sparse(X)
        self.design = DesignMatrix(X, is_dense=is_dense, is_centered=not self.penalizes_intercept)
        self.can_use_newton = is_dense and self.n_features <= _MAX_NEWTON_FEATURES
        self.penalty = np.full(self.n_features + 1, self.penalty_strength)
        self.penalty[-1] *= self.penalizes_intercept

    @property
    def penalty_strength(self) -> float:
        return 1 / self.learner.C

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        """Fit every bag and average the coefficients, since a mean of linear scores is linear."""
        by_bag = self._solve_columns(columns)
        return self.design.build_scorer(by_bag[0] if len(by_bag) == 1 else by_bag.mean(axis=0))

    def fit_native(self, bags: list[Sample]) -> Scorer:
        """Fit one-vs-rest, or a single column for two classes."""
        if (n_classes := len(bags[0].sum_weights_by_label())) == 2:
            return LinkedScorer(self.fit(_iter_columns(bags, build_ovo_matrix(2))), "binary_margin")
        return self.fit(_iter_columns(bags, build_ovr_matrix(n_classes)))

    def _should_use_sparse(self, X: Matrix) -> bool:
        if sparse.issparse(X) and self.n_features > _MAX_NEWTON_FEATURES:
            return True
        if self.n_features <= _MAX_NARROW_FEATURES:
            return False
        if self.loss not in (losses.LOGISTIC, losses.SQUARED_HINGE):
            return False
        values = X.data if sparse.issparse(X) else X
        is_mostly_zero = 2 * np.count_nonzero(values) <= X.shape[0] * self.n_features
        # Dual ascent is slow under a weak penalty, computes in float32, and cannot center features.
        has_suitable_params = self.penalty_strength >= 0.05 and self.tol >= 1e-3
        return is_mostly_zero and has_suitable_params and np.abs(values).max(initial=0) < 100

    def _solve_columns(self, columns: Iterable[list[Sample]]) -> Array:
        """Compute all coefficients, of shape (n_bags, n_columns, n_features + 1)."""
        solutions: dict[int, Array] = {}
        batch: dict[int, Sample] = {}

        def flush_batch() -> None:
            solutions.update(zip(batch, self._solve_batch(list(batch.values())), strict=True))
            batch.clear()

        for bags in columns:
            for bag in bags:
                self._check_conditioning(bag)
                problem_index = len(solutions) + len(batch)
                if self._should_batch(bag):
                    batch[problem_index] = bag
                else:
                    solutions[problem_index] = self._solve_single(bag)
                if len(batch) == _MAX_BATCH_SIZE:
                    flush_batch()
        if batch:
            flush_batch()
        coefficients = np.array([solutions[index] for index in sorted(solutions)])
        return coefficients.reshape(-1, len(bags), self.n_features + 1).swapaxes(0, 1)

    def _check_conditioning(self, sample: Sample) -> None:
        """Raise `PrecisionError` if rounding would lose the penalty or the loss."""
        max_weight = 1.0 if sample.weights is None else sample.weights.max()
        effective_c = max_weight / self.penalty_strength
        is_in_range = (
            self.design.is_dense or _SPARSE_C_RANGE[0] <= effective_c <= _SPARSE_C_RANGE[1]
        )
        if not is_in_range or effective_c * self._median_square > _MAX_SCALED_C:
            raise PrecisionError(
                "C, the feature scale or a weight is extreme, so engine=plain ran."
            )

    @cached_property
    def _median_square(self) -> float:
        """The median squared feature value in about 64 evenly spaced rows."""
        rows = self.design.A[:: max(self.design.A.shape[0] // 64, 1)]
        values = rows[:, :-1] if self.design.is_dense else rows.data[rows.indices < self.n_features]
        return float(np.median(np.square(values))) if values.size else 0.0

    def _should_batch(self, sample: Sample) -> bool:
        """Return whether to solve `sample` in a batch, which passes over all training rows."""
        is_large_subset = (
            sample.synthetic is None and 4 * len(sample.row_indices) >= self.design.A.shape[0]
        )
        return is_large_subset and (
            not self.can_use_newton or self.n_features > self.max_unbatched_features
        )

    def _solve_single(self, sample: Sample) -> Array:
        """Compute the coefficients of one problem, of shape (n_features + 1,)."""
        A, weights = self.design.select_rows(sample), sample.get_weights_or_ones()
        targets = sample.labels.astype(float)
        if not self.can_use_newton:
            return self._minimize_batched(self.loss, A, targets[None], weights[None])[0]
        beta, converged = newton.minimize(self.loss, A, targets, weights, self.penalty, self.tol)
        if not converged:
            self._warn_not_converged("Newton's method")
        return beta

    def _solve_batch(self, samples: list[Sample]) -> Array:
        """Compute the coefficients of several problems, of shape (n_problems, n_features + 1)."""
        n_rows = self.design.A.shape[0]
        targets = np.zeros((len(samples), n_rows))
        for sample_targets, sample in zip(targets, samples, strict=True):
            sample_targets[sample.row_indices] = sample.labels
        weights = np.array(
            [np.bincount(sample.row_indices, sample.weights, n_rows) for sample in samples], float
        )
        return self._minimize_batched(self.loss, self.design.A, targets, weights)

    def _minimize_batched(self, loss: int, A: Matrix, targets: Array, weights: Array) -> Array:
        """Run the batched solvers on `targets` and `weights` of shape (n_problems, n_rows)."""
        problem = loss, A, targets, weights, self.penalty, self.tol
        beta = np.zeros((len(targets), A.shape[1]))
        beta[:, -1] = losses.fit_intercepts(loss, targets, weights)
        if sparse.issparse(A) and loss != losses.POISSON:
            beta, converged = dual_ascent.minimize(*problem, beta[:, -1])
            if converged:
                return beta
        beta, converged = lbfgs.minimize(*problem, beta)
        if not converged:
            self._warn_not_converged("L-BFGS")
        return beta

    def _warn_not_converged(self, solver_name: str) -> None:
        remedy = "increase alpha" if self.loss == losses.SQUARED else "decrease C"
        message = (
            f"{solver_name} did not converge to tol={self.learner.tol:g} for "
            f"{type(self.learner).__name__}. Scale the features or {remedy}."
        )
        warnings.warn(message, ConvergenceWarning, 1)


class LogisticEngine(SmoothLossEngine):
    """The `Engine` for `LogisticRegression`."""

    loss = losses.LOGISTIC
    supported_params: ClassVar = _ITERATIVE_PARAMS | {
        "solver": allow_one_of("newton-cg", "newton-cholesky")
    }

    def fit_native(self, bags: list[Sample]) -> Scorer:
        """Fit multinomial logistic regression, or a single column for two classes."""
        if len(bags[0].sum_weights_by_label()) == 2:
            return average_scorers(
                [LinkedScorer(self.fit([[bag]]), "binary_logit") for bag in bags]
            )
        scorers = [self.design.build_scorer(self._solve_softmax(bag)) for bag in bags]
        return average_scorers([LinkedScorer(scorer, "logits") for scorer in scorers])

    def _solve_softmax(self, sample: Sample) -> Array:
        self._check_conditioning(sample)
        targets = 1.0 * (np.arange(len(sample.sum_weights_by_label()))[:, None] == sample.labels)
        weights = np.broadcast_to(sample.get_weights_or_ones(), targets.shape)
        return self._minimize_batched(
            losses.SOFTMAX, self.design.select_rows(sample), targets, weights
        )


class LogLinearEngine(SmoothLossEngine):
    """The `Engine` for `LogLinearClassifier`: Poisson regression on 0/1 targets."""

    loss = losses.POISSON
    supported_params = _ITERATIVE_PARAMS

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        """Fit a separate scorer per bag, since the log-odds of a log link are not linear."""
        return self._fit_with_link(columns, "log_probability")

    def fit_native(self, bags: list[Sample]) -> Scorer:
        if (n_classes := len(bags[0].sum_weights_by_label())) > 2:
            return self._fit_with_link(_iter_columns(bags, build_ovr_matrix(n_classes)), "logits")
        # The learner models the probability p of the greater label; the other has 1 - p.
        ranks = self.context.class_labels.argsort()
        scorers = [self.fit([[bag.binarize(2 * ranks - 1)]]) for bag in bags]
        return ReorderedScorer(
            average_scorers([LinkedScorer(scorer, "binary_logit") for scorer in scorers]), ranks
        )

    def _fit_with_link(self, columns: Iterable[list[Sample]], output_type: str) -> Scorer:
        return average_scorers(
            [
                LinkedScorer(self.design.build_scorer(coefficients), output_type)
                for coefficients in self._solve_columns(columns)
            ]
        )


class LinearSVMEngine(SmoothLossEngine):
    """The `Engine` for `LinearSVC` with the squared hinge loss."""

    loss = losses.SQUARED_HINGE
    supported_params: ClassVar = _ITERATIVE_PARAMS | {"dual": allow_any}
    penalizes_intercept = True  # as in liblinear
    # The discontinuous second derivative slows every method except Newton's.
    max_unbatched_features = _MAX_NEWTON_FEATURES


class LeastSquaresEngine(SmoothLossEngine):
    """The `Engine` for `RidgeClassifier`."""

    loss = losses.SQUARED
    supported_params: ClassVar = {
        "alpha": allow_positive,
        "solver": allow_one_of("cholesky", "svd"),
        "tol": allow_at_most(1e-4),
    }
    # The last design matrix and weights, and the Cholesky factor of their Gram matrix.
    _cached_factor: tuple[Array | None, Array | None, Array] = None, None, np.empty(0)

    @property
    def penalty_strength(self) -> float:
        return 2.0 * self.learner.alpha

    @property
    def _uses_normal_equations(self) -> bool:
        return self.design.is_dense and self.n_features <= _MAX_NORMAL_EQUATION_FEATURES

    def _check_conditioning(self, sample: Sample) -> None:
        if not self._uses_normal_equations:
            super()._check_conditioning(sample)

    def _should_batch(self, sample: Sample) -> bool:
        return not self._uses_normal_equations and super()._should_batch(sample)

    def _solve_single(self, sample: Sample) -> Array:
        if not self._uses_normal_equations:
            return super()._solve_single(sample)
        A, weights = self.design.select_rows(sample), sample.weights
        if A is not self._cached_factor[0] or weights is not self._cached_factor[1]:
            scaled = A if weights is None else A * np.sqrt(weights)[:, None]
            gram = scaled.T @ scaled
            # A ridge above the rounding error keeps a singular Gram matrix positive definite.
            gram.flat[:: len(gram) + 1] += np.maximum(self.penalty / 2, 1e-13 * gram.diagonal())
            self._cached_factor = A, weights, lapack.dpotrf(gram.T, overwrite_a=True)[0]
        signs = 2.0 * sample.labels - 1
        return lapack.dpotrs(
            self._cached_factor[2], (signs if weights is None else signs * weights) @ A
        )[0]


def _iter_columns(bags: list[Sample], code_matrix: Array) -> Iterator[list[Sample]]:
    """Yield the binary bags of each column of `code_matrix`."""
    return ([bag.binarize(column) for bag in bags] for column in code_matrix.T)
