"""The engine of `SharedBoostingClassifier`: one tree per round for all classes or code columns.

Each round:

1. Projects every row's gradients, one per column, onto `_N_PROJECTIONS` random sign vectors [1].
2. Grows a tree on those projections with `boosting_grower`, at a cost that does not depend on the
   number of columns.
3. Gives each leaf a Newton step for every column, from the exact gradients (see `losses`).

With early stopping, the validation loss is evaluated every `_VALIDATION_INTERVAL` rounds, and
boosting stops `n_iter_no_change` rounds after the best one. The trees up to the best round keep
their splits, and their leaf values are then recomputed from all rows.

References
----------
.. [1] L. Iosipoi and A. Vakhrushev, "SketchBoost: Fast gradient boosted decision tree for
   multioutput problems", NeurIPS, 2022.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.base import BaseEstimator

from bench.multiclass.arrays import Array, Matrix, stack_rows, take_rows
from bench.multiclass.engines.trees.base import BaseTreeEngine, apply_balanced_weights
from bench.multiclass.engines.trees.binning import bin_features
from bench.multiclass.engines.trees.boosting_grower import GrowerParams, TreeGrower
from bench.multiclass.engines.trees.histograms import FIRST_GRADIENT
from bench.multiclass.engines.trees.losses import BoostingState, ValidationMonitor
from bench.multiclass.engines.trees.prediction import concatenate_trees
from bench.multiclass.engines.trees.thread_pool import open_thread_pool
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.sample import Sample
from bench.multiclass.simd import LANES, allocate_aligned, round_up_to_lanes
from bench.runtime.scorers.base import LinkedScorer, Scorer, average_scorers
from bench.runtime.scorers.trees import TreeEnsemble

_N_PROJECTIONS = 3
_MAX_TARGETS = 2**27  # rows times columns, at 12 bytes each
_MAX_FEATURE_VALUES = 2**30  # rows times features, at 3 bytes each
_MAX_VALIDATION_ROWS, _MIN_VALIDATION_ROWS = 10_000, 20
_MAX_UNVALIDATED_ROUNDS = 100  # under early stopping, if too few rows can be held out
_VALIDATION_INTERVAL = 4  # rounds
_MIN_SELECTED_COLUMNS = 4  # per tree; with fewer, it could miss every feature interaction


class SharedBoostingEngine(BaseTreeEngine):
    """The `Engine` for `SharedBoostingClassifier`, whose own `fit` also calls it."""

    @staticmethod
    def accepts(learner: BaseEstimator, X: Matrix) -> bool:
        return True

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        """Fit every bag as a further column of the same trees, then average them in the leaves."""
        columns = list(columns)
        samples = self._normalize_weights([sample for bags in columns for sample in bags])
        row_indices, X, positions = self._merge_samples(samples)
        targets = _allocate_targets(X.shape[0], len(samples))
        for column, (sample, sample_positions) in enumerate(zip(samples, positions, strict=True)):
            signed_weights = (2 * sample.labels - 1) * sample.get_weights_or_ones()
            targets[:, column] = np.bincount(sample_positions, signed_weights, len(targets))
        trees = self._fit_targets(row_indices, X, targets, len(samples), is_softmax=False)
        shape = -1, len(columns), len(columns[0])
        values, baseline = trees.values.reshape(shape), trees.baseline.reshape(shape)
        return replace(trees, values=values.mean(axis=2), baseline=baseline.mean(axis=2)[0])

    def fit_native(self, bags: list[Sample]) -> Scorer:
        """Fit a softmax model per bag, or a single column for two classes."""
        if bags[0].labels.max() == 1:
            return average_scorers(
                [LinkedScorer(self.fit([[bag]]), "binary_logit") for bag in bags]
            )
        ensembles = [self._fit_softmax(*self._normalize_weights([bag])) for bag in bags]
        return average_scorers([LinkedScorer(trees, "logits") for trees in ensembles])

    def _fit_softmax(self, sample: Sample) -> TreeEnsemble:
        row_indices, X, (positions,) = self._merge_samples([sample])
        n_classes = int(sample.labels.max()) + 1
        targets = _allocate_targets(X.shape[0], n_classes)
        weights = np.bincount(positions, sample.weights)
        targets[:, :n_classes] = -weights[:, None]
        targets[positions, sample.labels] = weights[positions]
        return self._fit_targets(row_indices, X, targets, n_classes, is_softmax=True)

    def _normalize_weights(self, samples: list[Sample]) -> list[Sample]:
        """Apply `class_weight`, then scale to mean 1 so that the penalty is scale-invariant."""
        if self.learner.class_weight == "balanced":
            samples = [
                apply_balanced_weights(sample, sample.sum_weights_by_label()) for sample in samples
            ]
        mean_weight = np.mean([sample.get_weights_or_ones().mean() for sample in samples])
        return [
            replace(sample, weights=sample.get_weights_or_ones() / mean_weight)
            for sample in samples
        ]

    def _merge_samples(self, samples: list[Sample]) -> tuple[Array, Matrix, list[Array]]:
        """Build one matrix with the rows of all samples.

        Returns the indices of the training rows that are used; the matrix of those rows followed
        by all synthetic rows; and for each sample, the positions of its rows in that matrix.
        """
        is_used = np.zeros(self.X.shape[0], bool)
        for sample in samples:
            is_used[sample.row_indices] = True
        row_indices, position_of_row = np.flatnonzero(is_used), is_used.cumsum() - 1
        blocks = [self.X if is_used.all() else take_rows(self.X, row_indices)]
        n_rows, positions = len(row_indices), []
        for sample in samples:
            n_synthetic = len(sample.labels) - len(sample.row_indices)
            synthetic_positions = np.arange(n_rows, n_rows + n_synthetic)
            positions.append(
                np.concatenate([position_of_row[sample.row_indices], synthetic_positions])
            )
            if n_synthetic:
                blocks.append(sample.synthetic)
                n_rows += n_synthetic
        if n_rows * self.X.shape[1] > _MAX_FEATURE_VALUES:
            raise UnsuitableError(
                f"Shared boosting supports n_rows * n_features up to {_MAX_FEATURE_VALUES:,}, got "
                f"{n_rows:,} * {self.X.shape[1]:,}. Use fewer rows or fewer features."
            )
        return row_indices, stack_rows(blocks) if len(blocks) > 1 else blocks[0], positions

    def _fit_targets(
        self, row_indices: Array, X: Matrix, targets: Array, n_columns: int, is_softmax: bool
    ) -> TreeEnsemble:
        """Boost on the merged matrix `X`, whose leading rows are the training `row_indices`."""
        learner = self.learner
        with open_thread_pool(self.n_threads) as parallel_map:
            bins = bin_features(X, learner.max_bins, parallel_map)
            params = _resolve_params(learner, *bins.by_row.shape)
            n_gradients = min(n_columns, _N_PROJECTIONS)
            grower = TreeGrower(bins, params, n_gradients, self.rng, parallel_map, self.n_threads)
            state = BoostingState(
                targets,
                n_columns,
                is_softmax,
                learner.learning_rate,
                learner.l2_regularization,
                grower.statistics,
                parallel_map,
            )
            n_rounds = learner.max_iter
            if monitor := self._create_monitor(row_indices, targets, is_softmax):
                trees = self._boost_with_early_stopping(grower, state, monitor, targets)
                return concatenate_trees(trees, state.baseline)
            if learner.early_stopping:
                n_rounds = min(n_rounds, _MAX_UNVALIDATED_ROUNDS)
            trees = list(islice(self._iter_trees(grower, state), n_rounds))
            return concatenate_trees(trees, state.baseline)

    def _iter_trees(self, grower: TreeGrower, state: BoostingState) -> Iterator[TreeEnsemble]:
        """Yield one tree per round without end. `state` already includes the yielded tree."""
        state.update_scores(grower.leaf_of_row, self._draw_projection(len(state.baseline)))
        while True:
            grower.params = grower.params._replace(l2=state.split_l2)
            n_leaves = grower.grow()
            tree = grower.build_tree(state.compute_leaf_values(grower.leaf_of_row, n_leaves))
            state.update_scores(grower.leaf_of_row, self._draw_projection(len(state.baseline)))
            yield tree

    def _boost_with_early_stopping(
        self, grower: TreeGrower, state: BoostingState, monitor: ValidationMonitor, targets: Array
    ) -> list[TreeEnsemble]:
        """Select the number of trees on the validation rows, then refit the leaves on all rows."""
        learner, held_out = self.learner, grower.set_training_rows(monitor.fold.train)
        held_out_targets, targets[held_out] = targets[held_out], 0
        trees, leaf_assignments = [], []
        rounds = islice(self._iter_trees(grower, state), learner.max_iter)
        for n_rounds, tree in enumerate(rounds, 1):
            trees.append(tree)
            smallest_dtype = np.min_scalar_type(len(tree.values) - 1)
            leaf_assignments.append(grower.leaf_of_row.astype(smallest_dtype))
            if n_rounds % _VALIDATION_INTERVAL == 0 or n_rounds == learner.max_iter:
                monitor.record_round(state.probabilities, n_rounds, learner.tol)
                if n_rounds - monitor.best_round >= learner.n_iter_no_change:
                    break
        del trees[monitor.best_round :]
        targets[held_out] = held_out_targets
        state.reset()
        for tree, leaf_of_row in zip(trees, leaf_assignments, strict=False):
            state.update_scores(grower.leaf_of_row)
            grower.leaf_of_row[:] = leaf_of_row
            tree.values[:] = state.compute_leaf_values(grower.leaf_of_row, len(tree.values))
        return trees

    def _create_monitor(
        self, row_indices: Array, targets: Array, is_softmax: bool
    ) -> ValidationMonitor | None:
        """Hold out validation rows. Return None without early stopping, or if they are too few."""
        if not self.learner.early_stopping:
            return None
        max_fraction = _MAX_VALIDATION_ROWS / max(len(row_indices), 1)
        fraction = min(self.learner.validation_fraction, max_fraction)
        fold = self.split_holdout(row_indices, len(targets), fraction, self.rng)
        if len(fold.test) < _MIN_VALIDATION_ROWS:
            return None
        return ValidationMonitor(targets, fold, is_softmax)

    def _draw_projection(self, n_columns: int) -> Array:
        """Draw the map of shape (n_columns, LANES) from a row's gradients to its statistics.

        Up to `_N_PROJECTIONS` columns are passed through unchanged.
        """
        projection = np.zeros((n_columns, LANES), np.float32)
        gradient_part = projection[:, FIRST_GRADIENT : FIRST_GRADIENT + _N_PROJECTIONS]
        if n_columns <= _N_PROJECTIONS:
            np.fill_diagonal(gradient_part, 1)
        else:
            signs = self.rng.random(gradient_part.shape) - 0.5
            gradient_part[:] = np.copysign(_N_PROJECTIONS**-0.5, signs)
        return projection


def _allocate_targets(n_rows: int, n_columns: int) -> Array:
    if n_rows * n_columns > _MAX_TARGETS:
        raise UnsuitableError(
            f"Shared boosting supports n_rows * n_columns up to {_MAX_TARGETS:,}, got "
            f"{n_rows:,} * {n_columns:,}. Use a shorter code or fewer rows."
        )
    return allocate_aligned(n_rows, round_up_to_lanes(n_columns), dtype=np.float32)


def _resolve_params(learner: BaseEstimator, n_rows: int, n_binned_columns: int) -> GrowerParams:
    max_leaves = learner.max_leaf_nodes
    if max_leaves == "auto":
        max_leaves = min(max(round(n_rows**0.6 / 4), 6), 255)
    min_column_fraction = _MIN_SELECTED_COLUMNS / n_binned_columns
    return GrowerParams(
        max_leaves=int(max_leaves),
        max_depth=int(learner.max_depth or max_leaves),
        min_rows=int(learner.min_samples_leaf),
        min_hessian=0.0,
        l2=0.0,  # set for each tree from `BoostingState.split_l2`
        row_fraction=float(learner.subsample),
        column_fraction=float(min(max(learner.max_features, min_column_fraction), 1)),
        cut_fraction=float(learner.max_thresholds),
        centers_cuts=True,
    )
