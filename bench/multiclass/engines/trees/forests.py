"""The fused engine for scikit-learn's decision trees, random forests and extra trees.

The features are ranked once for all columns and bags. `forest_grower` grows the trees in batches,
which are the tasks of the thread pool.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.engines.supported_params import allow_any, allow_one_of, has_supported_params
from bench.multiclass.engines.trees.base import (
    BaseTreeEngine,
    apply_balanced_weights,
    check_weight_range,
    is_numeric_table,
)
from bench.multiclass.engines.trees.binning import RankedFeatures, rank_features
from bench.multiclass.engines.trees.forest_grower import (
    TrainingRows,
    build_training_rows,
    grow_trees,
)
from bench.multiclass.engines.trees.prediction import concatenate_trees
from bench.multiclass.engines.trees.random_numbers import draw_seeds
from bench.multiclass.engines.trees.splits import COUNT_BITS, TreeParams
from bench.multiclass.engines.trees.thread_pool import open_thread_pool
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinkedScorer, Scorer, average_scorers, to_log_odds
from bench.runtime.scorers.trees import TreeEnsemble

_SUPPORTED_PARAMS = dict.fromkeys(
    (
        *("n_estimators", "bootstrap", "max_samples", "n_jobs", "criterion", "splitter"),
        *("max_depth", "max_features", "max_leaf_nodes", "min_impurity_decrease"),
        *("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"),
    ),
    allow_any,
) | {"class_weight": allow_one_of("balanced", "balanced_subsample")}
_MAX_BATCH_ROWS = 2**18  # summed over the trees of a batch
_UNLIMITED = 2**31 - 1


class ForestEngine(BaseTreeEngine):
    """The `Engine` for single decision trees and for forests of them, on dense numeric data."""

    def __init__(self, learner: BaseEstimator, X: Matrix, context: FitContext) -> None:
        super().__init__(learner, X, context)
        self._n_trees = getattr(learner, "n_estimators", 1)
        self._bootstrap = getattr(learner, "bootstrap", False)

    @staticmethod
    def accepts(learner: BaseEstimator, X: Matrix) -> bool:
        # scikit-learn rejects this combination, so the plain engine raises its error.
        is_invalid = getattr(learner, "max_samples", None) is not None and not learner.bootstrap
        fits_row_counter = X.shape[0] < 2**COUNT_BITS // 4  # a treatment may add rows
        return (
            has_supported_params(learner, _SUPPORTED_PARAMS)
            and is_numeric_table(X)
            and fits_row_counter
            and not is_invalid
        )

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        bags, n_columns = self._grow_columns(columns)
        baseline, scale = np.zeros(n_columns), 1 / self._n_trees
        if self._n_trees > 1:
            forests = [_to_binary_leaves(concatenate_trees(bag, baseline, scale)) for bag in bags]
            return average_scorers([LinkedScorer(forest, "probability") for forest in forests])
        # A single tree's log-odds can be stored in its leaves, so all bags form one ensemble.
        batches = [batch for bag in bags for batch in bag]
        trees = _to_binary_leaves(concatenate_trees(batches, baseline, 1 / len(bags)))
        return replace(trees, values=to_log_odds(trees.values.astype(float)).astype(np.float32))

    def fit_native(self, bags: list[Sample]) -> Scorer:
        batches = [batch for bag in self._grow_columns([bags])[0] for batch in bag]
        return concatenate_trees(batches, batches[0].baseline, 1 / (self._n_trees * len(bags)))

    @cached_property
    def _ranks(self) -> RankedFeatures:
        with open_thread_pool(self.n_threads) as parallel_map:
            return rank_features(self.X, parallel_map)

    def _grow_columns(
        self, columns: Iterable[list[Sample]]
    ) -> tuple[list[list[TreeEnsemble]], int]:
        """Return for each bag index the batches of trees of all columns, and the column count."""
        tasks = (
            (bag_index, (*batch, column))
            for column, samples in enumerate(columns)
            for bag_index, sample in enumerate(samples)
            for batch in self._iter_batches(sample)
        )
        bags: dict[int, list[TreeEnsemble]] = {}
        with open_thread_pool(self.n_threads) as parallel_map:
            results = parallel_map(lambda task: (task[0], grow_trees(*task[1])), tasks)
            for bag_index, trees in results:
                bags.setdefault(bag_index, []).append(trees)
        return list(bags.values()), int(bags[0][-1].offsets[0]) + 1

    def _iter_batches(
        self, sample: Sample
    ) -> Iterator[tuple[RankedFeatures, TrainingRows, TreeParams, Array]]:
        """Yield the leading arguments of `grow_trees` for each batch of the sample's trees."""
        n_rows, class_weight = len(sample.labels), self.learner.class_weight
        if n_rows >= 2**COUNT_BITS:
            raise ValueError(
                f"The fused tree engine supports fewer than {2**COUNT_BITS:,} rows, got "
                f'{n_rows:,}. Set engine="plain".'
            )
        if sample.synthetic is None:
            ranks, indices = self._ranks, sample.row_indices
        else:  # synthetic values lie between the ranked ones
            ranks, indices = rank_features(sample.get_features(self.X)), np.arange(n_rows)
        balances_draws = self._bootstrap and class_weight == "balanced_subsample"
        weights = sample.weights
        if class_weight and not balances_draws:
            # A forest balances the classes by total weight, and a single tree by row count.
            count_weights = weights if hasattr(self.learner, "bootstrap") else None
            label_totals = np.bincount(sample.labels, count_weights)
            weights = apply_balanced_weights(sample, label_totals).weights
        check_weight_range(weights)
        n_draws = self._count_bootstrap_draws(n_rows, weights)
        rows = build_training_rows(indices, sample.labels, weights, n_draws, bool(balances_draws))
        params, seeds = self._resolve_params(n_rows), draw_seeds(self.rng, self._n_trees)
        batch_size = max(min(_MAX_BATCH_ROWS // n_rows, self._n_trees), 1)
        for start in range(0, self._n_trees, batch_size):
            yield ranks, rows, params, seeds[start : start + batch_size]

    def _count_bootstrap_draws(self, n_rows: int, weights: Array | None) -> int:
        if not self._bootstrap:
            return 0
        if (max_samples := self.learner.max_samples) is None or isinstance(max_samples, Integral):
            return int(max_samples or n_rows)
        return max(int(max_samples * (n_rows if weights is None else weights.sum())), 1)

    def _resolve_params(self, n_rows: int) -> TreeParams:
        def to_row_count(value: float) -> int:
            return int(value) if isinstance(value, Integral) else math.ceil(value * n_rows)

        learner = self.learner
        is_extra_trees = isinstance(learner, ExtraTreesClassifier)
        return TreeParams(
            uses_entropy=learner.criterion != "gini",
            random_thresholds=is_extra_trees or getattr(learner, "splitter", None) == "random",
            max_features=_resolve_max_features(learner.max_features, self.X.shape[1]),
            max_depth=int(learner.max_depth or _UNLIMITED),
            max_leaf_nodes=int(learner.max_leaf_nodes or _UNLIMITED),
            min_samples_split=max(
                to_row_count(learner.min_samples_split), 2 * to_row_count(learner.min_samples_leaf)
            ),
            min_samples_leaf=to_row_count(learner.min_samples_leaf),
            min_weight_fraction_leaf=float(learner.min_weight_fraction_leaf),
            min_impurity_decrease=float(learner.min_impurity_decrease),
        )


def _resolve_max_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None or isinstance(max_features, Integral):
        return int(max_features or n_features)
    if isinstance(max_features, str):
        return max(int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)), 1)
    return max(int(max_features * n_features), 1)


def _to_binary_leaves(trees: TreeEnsemble) -> TreeEnsemble:
    """Convert sparse leaves of two labels to dense leaves that hold the fraction of label 1."""
    assert trees.leaf_starts is not None and trees.leaf_columns is not None
    last_entries = trees.leaf_starts[1:] - 1
    fractions = np.where(trees.leaf_columns[last_entries, None] == 1, trees.values[last_entries], 0)
    return replace(trees, values=fractions, leaf_starts=None, leaf_columns=None)
