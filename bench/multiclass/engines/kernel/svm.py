"""The fused engine for `SVC` with an RBF, polynomial or linear kernel.

Each bag is solved by `smo`. The columns share one cache of kernel rows while they are fitted, and
one set of support vectors when they predict.
"""

import hashlib
import pickle
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from bench.multiclass.arrays import Array, Matrix, stack_rows, to_dense
from bench.multiclass.engines.kernel import smo
from bench.multiclass.engines.kernel.cache_reuse import reusable_caches
from bench.multiclass.engines.kernel.kernel_cache import Kernel, KernelRowCache, RowsWithNorms
from bench.multiclass.engines.kernel.scorer import CompiledKernelMachine
from bench.multiclass.engines.kernel.stored_rows import RowCollector
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import (
    allow_any,
    allow_at_most,
    allow_one_of,
    allow_positive,
    has_supported_params,
)
from bench.multiclass.errors import PrecisionError
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinearScorer, LinkedScorer, Scorer, average_scorers
from bench.runtime.scorers.points import compute_squared_norms

if TYPE_CHECKING:
    from sklearn.svm import SVC

SHARED_CACHE_BYTES = 700_000_000  # for kernel rows of the training matrix, used by all columns
PRIVATE_CACHE_BYTES = 200_000_000  # for one problem that is small or has synthetic rows
_MAX_FLOAT32_OPERAND = 1e20  # of gamma and squared norms; far from overflow and from underflow

_SUPPORTED_PARAMS = {
    "kernel": allow_one_of("poly", "linear"),
    "C": allow_positive,
    "degree": allow_positive,
    "tol": allow_at_most(1e-3),
    **dict.fromkeys(("gamma", "coef0", "cache_size", "shrinking"), allow_any),
    **dict.fromkeys(("decision_function_shape", "break_ties"), allow_any),
}


class SVMEngine:
    """The `Engine` for `SVC`. The learner's `gamma` must already be resolved to a number."""

    @staticmethod
    def accepts(learner: SVC, X: Matrix) -> bool:
        return has_supported_params(learner, _SUPPORTED_PARAMS)

    def __init__(self, learner: SVC, X: Matrix, context: FitContext) -> None:
        self.learner = learner
        self.kernel = {
            "rbf": Kernel(float(learner.gamma)),
            "poly": Kernel(float(learner.gamma), int(learner.degree), float(learner.coef0)),
            "linear": Kernel(1.0, 1),
        }[learner.kernel]
        # Only the polynomial SVM depends on the origin. The others lose precision far from it.
        can_center = learner.kernel != "poly" and not sparse.issparse(X)
        self.center = X.mean(axis=0) if can_center else None
        self.X = _subtract_center(X, self.center)
        max_norm = compute_squared_norms(self.X).max()
        is_extreme = max_norm > _MAX_FLOAT32_OPERAND or 0 < max_norm < 1 / _MAX_FLOAT32_OPERAND
        if learner.kernel == "linear" and is_extreme:  # its cached rows are float32 products
            raise PrecisionError("The feature scale is extreme, so engine=plain ran.")
        # float32 is twice as fast, and is used if its rounding error times C is well below tol.
        error_scale = learner.C * (1 + self.kernel.gamma * max_norm)
        is_in_range = max(max_norm, self.kernel.gamma) < _MAX_FLOAT32_OPERAND
        is_accurate = learner.kernel == "rbf" and is_in_range and error_scale * 1e-6 < learner.tol
        self.dtype = np.float32 if is_accurate else np.float64

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        collector, column_indices, row_ids, values, biases = RowCollector(self.X), [], [], [], []
        for column, bags in enumerate(columns):
            biases.append(0.0)
            for bag in map(self._center_synthetic_rows, bags):
                beta, bias = self._solve_dual(bag)
                row_ids.append(collector.add_sample(bag.select_rows(np.flatnonzero(beta))))
                column_indices.append(np.full(len(row_ids[-1]), column))
                values.append(beta[beta != 0] / len(bags))
                biases[-1] += bias / len(bags)
        support, index_of_id = collector.compact()
        entries = index_of_id[stack_rows(row_ids)], stack_rows(column_indices), stack_rows(values)
        return self._build_scorer(support, entries, np.array(biases))

    def fit_native(self, bags: list[Sample]) -> Scorer:
        """Fit as multiclass `SVC` does: one-vs-one with the lower class as +1, then voting."""
        if len(bags[0].sum_weights_by_label()) == 2:
            return LinkedScorer(self.fit([bags]), "binary_margin")
        return average_scorers(
            [LinkedScorer(self.fit(_iter_class_pairs(bag)), "pairwise_margins") for bag in bags]
        )

    def _center_synthetic_rows(self, sample: Sample) -> Sample:
        if sample.synthetic is None:
            return sample
        return replace(sample, synthetic=_subtract_center(sample.synthetic, self.center))

    def _build_scorer(
        self, support: Matrix, entries: tuple[Array, Array, Array], bias: Array
    ) -> Scorer:
        """Build the scorer from each dual coefficient's support vector index, column and value."""
        if self.learner.kernel != "linear":
            kernel = self.kernel.gamma, self.kernel.degree, self.kernel.coef0
            return CompiledKernelMachine.from_coefficients(
                kernel, self.center, support, entries, bias
            )
        vectors, columns, values = entries
        coefficients = sparse.csr_array((values, (columns, vectors)), (len(bias), support.shape[0]))
        weights = np.ascontiguousarray(to_dense(coefficients @ support).T)
        return LinearScorer(weights, bias if self.center is None else bias - self.center @ weights)

    def _solve_dual(self, sample: Sample) -> tuple[Array, float]:
        """Return the signed dual coefficient of each row of `sample`, and the bias."""
        n_rows = len(sample.labels)
        C = self.learner.C * sample.get_weights_or_ones()
        problem = 2.0 * sample.labels - 1, C, float(self.learner.tol)
        if n_rows <= smo.MAX_FULL_KERNEL_ROWS:
            solution = smo.solve_with_full_kernel(self.kernel, self._get_points(sample), *problem)
        elif sample.synthetic is None and n_rows >= 0.4 * self.X.shape[0]:
            solution = smo.solve_with_kernel_cache(self._shared_cache, sample.row_indices, *problem)
        else:
            cache = KernelRowCache(self.kernel, self._get_points(sample), self._private_buffer)
            solution = smo.solve_with_kernel_cache(cache, np.arange(n_rows), *problem)
        beta, bias, converged = solution
        if not converged:
            message = (
                f"The SVM solver did not converge to tol={self.learner.tol:g} with "
                f"C={self.learner.C:g}. Scale the features or decrease C."
            )
            warnings.warn(message, ConvergenceWarning, 1)
        return beta, bias

    def _get_points(self, sample: Sample) -> RowsWithNorms:
        return RowsWithNorms.from_matrix(sample.get_features(self.X), self.dtype)

    @cached_property
    def _shared_cache(self) -> KernelRowCache:
        """The cache of the whole training matrix; under `reuse_kernel_cache`, an earlier fit's."""
        caches, key = reusable_caches.get(), b""
        if caches is None:
            caches = {}
        else:
            key = hashlib.sha1(pickle.dumps((self.kernel, self.dtype, self.X))).digest()
        if key not in caches:
            caches.clear()
            buffer = np.empty(min(SHARED_CACHE_BYTES // 4, self.X.shape[0] ** 2), np.float32)
            caches[key] = KernelRowCache(
                self.kernel, RowsWithNorms.from_matrix(self.X, self.dtype), buffer
            )
        return caches[key]

    @cached_property
    def _private_buffer(self) -> Array:
        return np.empty(PRIVATE_CACHE_BYTES // 4, np.float32)  # pages are committed when written


def _iter_class_pairs(sample: Sample) -> Iterator[list[Sample]]:
    """Yield the one-vs-one problems, whose code matrix would not fit in memory at 1,000 classes."""
    for first, second in combinations(sample.group_by_label(), 2):
        pair = sample.select_rows(np.concatenate([first, second]))
        yield [replace(pair, labels=(pair.labels == pair.labels[0]).view(np.int8))]


def _subtract_center(X: Matrix, center: Array | None) -> Matrix:
    return X if center is None else to_dense(X) - center
