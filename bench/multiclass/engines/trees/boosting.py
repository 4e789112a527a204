"""The fused engine for `HistGradientBoostingClassifier`.

It minimizes the weighted log loss by Newton boosting, starting from the log class priors. Each
iteration grows one tree for a binary problem, or one per class for a multiclass one, with
`boosting_grower`. A leaf's value is `-learning_rate * G / (H + l2)`, where G and H are the sums of
its rows' gradients and Hessians. Boosting stops after `max_iter` iterations, when no tree can be
split, or when the validation loss has not improved by `tol` in `n_iter_no_change` iterations.

References
----------
J. H. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of Statistics
29, 2001.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.supported_params import allow_any, allow_one_of, has_supported_params
from bench.multiclass.engines.trees.base import (
    BaseTreeEngine,
    apply_balanced_weights,
    is_numeric_table,
)
from bench.multiclass.engines.trees.binning import BinnedFeatures, bin_features
from bench.multiclass.engines.trees.boosting_grower import GrowerParams, TreeGrower
from bench.multiclass.engines.trees.histograms import FIRST_GRADIENT, HESSIAN
from bench.multiclass.engines.trees.prediction import concatenate_trees
from bench.multiclass.engines.trees.random_numbers import draw_seeds
from bench.multiclass.engines.trees.thread_pool import open_thread_pool
from bench.multiclass.sample import Sample
from bench.runtime.scorers.base import LinkedScorer, Scorer, average_scorers
from bench.runtime.scorers.trees import TreeEnsemble
from bench.utils.splitting import Fold

if TYPE_CHECKING:
    from sklearn.ensemble import HistGradientBoostingClassifier

_SUPPORTED_PARAMS = dict.fromkeys(
    (
        *("learning_rate", "max_iter", "max_leaf_nodes", "max_depth", "min_samples_leaf"),
        *("l2_regularization", "max_features", "max_bins"),
        *("early_stopping", "n_iter_no_change", "tol"),
    ),
    allow_any,
) | {
    "class_weight": allow_one_of("balanced"),
    "categorical_features": lambda features: features is None,
    "validation_fraction": lambda fraction: isinstance(fraction, float),
}
_MAX_LEAVES = 2**10
_AUTO_EARLY_STOPPING_ROWS = 10_000  # early_stopping="auto" is enabled above this


class BoostingEngine(BaseTreeEngine):
    """The `Engine` for `HistGradientBoostingClassifier` on dense numeric data."""

    @staticmethod
    def accepts(learner: HistGradientBoostingClassifier, X: Matrix) -> bool:
        is_supported_data = is_numeric_table(X) and not np.isinf(X).any(axis=None)
        return (
            is_supported_data
            and has_supported_params(learner, _SUPPORTED_PARAMS)
            and _resolve_max_leaves(learner) <= _MAX_LEAVES
        )

    def fit(self, columns: Iterable[list[Sample]]) -> Scorer:
        """Fit the columns in parallel, each on one thread and with its own seed."""

        def boost_column(task: tuple[list[Sample], Array]) -> list[TreeEnsemble]:
            bags, seed = task
            rng = np.random.default_rng(seed)
            return [self._boost_sample(bag, rng, n_threads=1) for bag in bags]

        with open_thread_pool(self.n_threads) as parallel_map:
            tasks = ((bags, draw_seeds(self.rng)) for bags in columns)
            by_column = list(parallel_map(boost_column, tasks))
        return average_scorers(
            [LinkedScorer(_stack_columns(bag), "log_odds") for bag in zip(*by_column, strict=True)]
        )

    def fit_native(self, bags: list[Sample]) -> Scorer:
        ensembles = [self._boost_sample(bag, self.rng, self.n_threads) for bag in bags]
        output_type = "logits" if len(ensembles[0].baseline) > 1 else "binary_logit"
        return average_scorers([LinkedScorer(trees, output_type) for trees in ensembles])

    @cached_property
    def _bins(self) -> BinnedFeatures:
        with open_thread_pool(self.n_threads) as parallel_map:
            return bin_features(self.X, self.learner.max_bins, parallel_map)

    def _boost_sample(
        self, sample: Sample, rng: np.random.Generator, n_threads: int
    ) -> TreeEnsemble:
        """Fit trees that give the log-odds of label 1 or, for more labels, a logit per label."""
        learner, labels = self.learner, sample.labels
        if sample.synthetic is None and np.array_equal(sample.row_indices, np.arange(len(self.X))):
            bins = self._bins
        else:  # fewer rows need fewer bins, which saves more time than binning again costs
            bins = bin_features(sample.get_features(self.X), learner.max_bins)
        if learner.class_weight:
            sample = apply_balanced_weights(sample, np.bincount(labels))
        weights = sample.get_weights_or_ones()
        fold = self._split_validation(sample, rng)
        held_out = fold.test
        log_priors = np.log(np.maximum(np.bincount(labels, weights), 1e-15))
        baseline = np.diff(log_priors) if len(log_priors) == 2 else log_priors - log_priors.mean()
        # Targets, scores and probabilities have shape (n_outputs, n_rows).
        targets = (labels == np.arange(len(log_priors))[-len(baseline) :, None]).astype(float)
        scores, losses = baseline[:, None].repeat(len(labels), axis=1), []
        trees: list[TreeEnsemble] = []
        with open_thread_pool(n_threads) as parallel_map:
            grower = TreeGrower(bins, _resolve_params(learner), 1, rng, parallel_map, n_threads)
            grower.set_training_rows(fold.train)
            for _ in range(learner.max_iter):
                probabilities, n_previous_trees = _compute_probabilities(scores), len(trees)
                if len(held_out):
                    losses.append(
                        _compute_log_loss(
                            probabilities[:, held_out], targets[:, held_out], weights[held_out]
                        )
                    )
                    if _should_stop(losses, learner.n_iter_no_change, learner.tol):
                        break
                gradients = (probabilities - targets) * weights
                hessians = (probabilities - probabilities * probabilities) * weights
                for output in range(len(baseline)):
                    grower.statistics[:, HESSIAN] = hessians[output]
                    grower.statistics[:, FIRST_GRADIENT] = gradients[output]
                    if (n_leaves := grower.grow()) > 1:
                        steps = learner.learning_rate * grower.compute_newton_steps(n_leaves)
                        scores[output] += steps.take(grower.leaf_of_row)
                        trees.append(grower.build_tree(steps[:, None].astype(np.float32), output))
                if len(trees) == n_previous_trees and learner.max_features == 1:
                    break  # without random draws, every further iteration would be the same
        return concatenate_trees(
            trees or [grower.build_tree(np.zeros((1, 1), np.float32))], baseline
        )

    def _split_validation(self, sample: Sample, rng: np.random.Generator) -> Fold:
        """Split off the validation rows, of which there are none without early stopping."""
        n_rows, early_stopping = len(sample.labels), self.learner.early_stopping
        if not (n_rows > _AUTO_EARLY_STOPPING_ROWS if early_stopping == "auto" else early_stopping):
            return Fold(np.arange(n_rows), np.arange(0))
        return self.split_holdout(sample.row_indices, n_rows, self.learner.validation_fraction, rng)


def _resolve_max_leaves(learner: HistGradientBoostingClassifier) -> int:
    depth_limit = 2 ** min(learner.max_depth or 30, 30)
    return int(min(learner.max_leaf_nodes or depth_limit, depth_limit))


def _resolve_params(learner: HistGradientBoostingClassifier) -> GrowerParams:
    return GrowerParams(
        max_leaves=_resolve_max_leaves(learner),
        max_depth=int(learner.max_depth or _MAX_LEAVES),
        min_rows=int(learner.min_samples_leaf),
        min_hessian=1e-3,
        l2=float(learner.l2_regularization),
        feature_fraction=float(learner.max_features),
    )


def _compute_probabilities(scores: Array) -> Array:
    """Apply the sigmoid to `scores` of shape (1, n_rows), or the softmax over more outputs."""
    if len(scores) == 1:
        return 1 / (1 + np.exp(np.minimum(-scores, 700)))
    exponentials = np.exp(scores - scores.max(axis=0))
    return exponentials / exponentials.sum(axis=0)


def _compute_log_loss(probabilities: Array, targets: Array, weights: Array) -> float:
    likelihoods = (
        1 - abs(probabilities - targets)[0]
        if len(probabilities) == 1
        else (probabilities * targets).sum(axis=0)
    )
    return float(np.average(-np.log(likelihoods + 1e-15), weights=weights))


def _should_stop(losses: list[float], n_iter_no_change: int, tol: float) -> bool:
    """Return whether none of the last `n_iter_no_change` losses improved on the one before them."""
    return (
        len(losses) > n_iter_no_change
        and min(losses[-n_iter_no_change:]) >= losses[-n_iter_no_change - 1] - tol
    )


def _stack_columns(columns: tuple[TreeEnsemble, ...]) -> TreeEnsemble:
    """Combine ensembles of one output each into one ensemble with a column for each."""
    shifted = [replace(trees, offsets=trees.offsets + j) for j, trees in enumerate(columns)]
    return concatenate_trees(shifted, np.concatenate([trees.baseline for trees in columns]))
