"""Converting fitted trees, forests and gradient boosting to the runtime's `TreeEnsemble`.

The converters take the parameters of `sklearn_learners.convert_estimator`.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier

from bench.runtime.operation import Array
from bench.runtime.scorers.base import LinkedScorer, Scorer
from bench.runtime.scorers.trees import TreeEnsemble


class _NodeArrays(NamedTuple):
    """One tree in scikit-learn's layout, in which each array has an entry for every node."""

    is_leaf: Array
    feature: Array
    threshold: Array
    missing_goes_left: Array
    children: Array
    values: Array


def convert_forest(
    model: DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier, is_binary: bool
) -> Scorer:
    """Convert a forest or a single decision tree."""
    node_arrays = [
        _NodeArrays(
            tree.children_left < 0,
            tree.feature,
            tree.threshold,
            tree.missing_go_to_left,
            np.column_stack([tree.children_left, tree.children_right]),
            tree.value[:, 0, 1:] if is_binary else tree.value[:, 0],
        )
        for tree in (member.tree_ for member in getattr(model, "estimators_", [model]))
    ]
    baseline = np.zeros(node_arrays[0].values.shape[1])
    trees = _build_ensemble(
        node_arrays, model.n_features_in_, np.zeros(len(node_arrays), np.int32), baseline
    )
    trees = replace(trees, scale=1 / len(node_arrays), uses_float32=True)
    if is_binary:
        return LinkedScorer(trees, "probability")
    leaf_probabilities = sparse.csr_array(trees.values)  # most leaves hold few classes
    return replace(
        trees,
        values=leaf_probabilities.data[:, None],
        leaf_starts=leaf_probabilities.indptr,
        leaf_columns=leaf_probabilities.indices,
    )


def convert_hist_boosting(model: HistGradientBoostingClassifier, is_binary: bool) -> Scorer | None:
    """Convert histogram gradient boosting. Return None if it has categorical splits."""
    if model.is_categorical_ is not None:
        return None
    node_arrays = [
        _NodeArrays(
            nodes["is_leaf"] > 0,
            nodes["feature_idx"],
            nodes["num_threshold"],
            nodes["missing_go_to_left"],
            np.column_stack([nodes["left"], nodes["right"]]),
            nodes["value"][:, None],
        )
        for nodes in (tree.nodes for trees in model._predictors for tree in trees)
    ]
    baseline = model._baseline_prediction.ravel()
    offsets = np.arange(len(node_arrays), dtype=np.int32) % len(baseline)
    trees = _build_ensemble(node_arrays, model.n_features_in_, offsets, baseline)
    return LinkedScorer(
        trees, "log_odds" if is_binary else "logits" if len(baseline) > 1 else "binary_logit"
    )


def convert_shared_boosting(model: Any, is_binary: bool) -> Scorer:
    """Extract the scorer that a fitted `SharedBoostingClassifier` already holds."""
    return LinkedScorer(model.scorer_.scorer, "log_odds") if is_binary else model.scorer_


def _build_ensemble(
    node_arrays: list[_NodeArrays], n_features: int, offsets: Array, baseline: Array
) -> TreeEnsemble:
    """Concatenate the trees, and number their splits and their leaves separately."""
    nodes = _NodeArrays(*map(np.concatenate, zip(*node_arrays, strict=True)))
    sizes = np.array([len(tree.is_leaf) for tree in node_arrays])
    root_indices, is_split = sizes.cumsum() - sizes, ~nodes.is_leaf
    references = np.where(is_split, is_split.cumsum() - 1, -nodes.is_leaf.cumsum()).astype(np.int32)
    return TreeEnsemble(
        n_features,
        references[root_indices],
        offsets,
        (2 * nodes.feature + (nodes.missing_goes_left == 0))[is_split].astype(np.int32),
        # The threshold is infinite where only missing values go to the right.
        nodes.threshold[is_split].clip(max=np.finfo(float).max),
        references[(nodes.children + root_indices.repeat(sizes)[:, None])[is_split]],
        nodes.values[nodes.is_leaf],
        baseline,
    )
