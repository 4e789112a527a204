"""Codes built from binary trees of classes: each column splits the classes of one node in two."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix, to_coordinates, to_dense
from bench.multiclass.codes.matrix import compute_column_keys, count_classes, prune_columns

_MAX_NESTED_TREES = 5


def design_discriminant_tree(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design discriminant ECOC: one tree that splits the classes where their means differ most.

    The paper searches each split by mutual information. Here it is the best cut along the first
    three principal axes of the class means.

    References
    ----------
    O. Pujol, P. Radeva and J. Vitrià, "Discriminant ECOC: a heuristic method for application
    dependent design of error correcting output codes", IEEE TPAMI 28(6), 2006.
    """
    return design_discriminant_forest(X, y, length, rng, n_trees=1)


def design_discriminant_forest(
    X: Matrix, y: Array, length: int | None, rng: Generator, n_trees: int = 3
) -> Array:
    """Design Forest-ECOC: `n_trees` discriminant trees that avoid the splits of earlier ones.

    References
    ----------
    S. Escalera, O. Pujol and P. Radeva, "Boosted landmarks of contextual descriptors and
    Forest-ECOC: a novel framework to detect and classify objects in cluttered scenes", Pattern
    Recognition Letters 28(13), 2007.
    """
    means = _compute_class_means(X, np.unique(y, return_inverse=True)[1])
    n_classes, used_keys = len(means), set()

    def split_node(classes: Array) -> Array:
        candidates = _build_columns(n_classes, classes, _rank_splits(means[classes]))
        keys = compute_column_keys(candidates)
        best_index = next((j for j, key in enumerate(keys) if key not in used_keys), 0)
        used_keys.add(keys[best_index])
        return candidates[:, best_index]

    return prune_columns(np.hstack([_build_tree(n_classes, split_node) for _ in range(n_trees)]))


def design_nested_dichotomies(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design an ensemble of nested dichotomies: up to five random trees, with adjacent columns.

    No two trees share a column, so there are fewer trees when there are few classes.

    References
    ----------
    E. Frank and S. Kramer, "Ensembles of nested dichotomies for multi-class problems", ICML, 2004.
    """
    n_classes = count_classes(y)

    def split_node(classes: Array) -> Array:
        side_size = rng.integers(1, len(classes))
        return _build_columns(n_classes, classes, rng.permutation(len(classes)) < side_size)[:, 0]

    trees, used_keys = [], set[bytes]()
    for _ in range(10 * _MAX_NESTED_TREES):
        tree = _build_tree(n_classes, split_node)
        if used_keys.isdisjoint(compute_column_keys(tree)):
            trees.append(tree)
            used_keys.update(compute_column_keys(tree))
        if len(trees) == min(_MAX_NESTED_TREES, n_classes):
            break
    return np.hstack(trees)


def _build_tree(n_classes: int, split_node: Callable[[Array], Array]) -> Array:
    """Build `n_classes - 1` columns depth first. `split_node` maps a node's classes to a column."""
    nodes, columns = [np.arange(n_classes)], []
    while nodes:
        columns.append(column := split_node(nodes.pop()))
        sides = (np.flatnonzero(column == sign) for sign in (1, -1))
        nodes += [side for side in sides if len(side) > 1]
    return np.column_stack(columns)


def _build_columns(n_classes: int, classes: Array, side_masks: Array) -> Array:
    """Convert boolean splits of `classes` to columns: +1 on the smaller side, 0 for all others."""
    side_masks = side_masks.reshape(len(classes), -1)
    columns = np.zeros((n_classes, side_masks.shape[1]), np.int8)
    columns[classes] = np.where(side_masks ^ (2 * side_masks.sum(axis=0) > len(classes)), 1, -1)
    return columns


def _rank_splits(means: Array) -> Array:
    """List all cuts along the first three principal axes, by decreasing between-side variance.

    Returns boolean masks of shape (len(means), n_cuts).
    """
    centered, n_classes = means - means.mean(axis=0), len(means)
    left_vectors, _, _ = np.linalg.svd(centered, full_matrices=False)
    # The signs of singular vectors are arbitrary, so fix them.
    projections = left_vectors[:, :3] * np.where(left_vectors[0, :3] < 0, -1, 1)
    ranks = projections.argsort(axis=0, kind="stable").argsort(axis=0)
    side_masks = (ranks[:, :, None] < np.arange(1, n_classes)).reshape(n_classes, -1)
    sizes = side_masks.sum(axis=0)
    variances = np.square(centered.T @ side_masks).sum(axis=0) / (sizes * (n_classes - sizes))
    return side_masks[:, np.argsort(-variances, kind="stable")]


def _compute_class_means(X: Matrix, y: Array) -> Array:
    """Compute class means in within-class standard deviations, in at most n_classes dimensions."""
    X, counts = to_coordinates(X), np.bincount(y)
    X = sparse.csr_array(X) if sparse.issparse(X) else X - X.mean(axis=0)
    averaging_matrix = sparse.csr_array((1 / counts[y], (y, np.arange(len(y)))))
    means = to_dense(averaging_matrix @ X)
    within_variances = (to_dense(averaging_matrix @ X**2) - means**2).mean(axis=0).clip(0)
    scales = np.sqrt(within_variances + 0.01 * means.var(axis=0))
    scaled_means = means / np.where(scales > 0, scales, 1)
    left_vectors, singular_values, _ = np.linalg.svd(scaled_means, full_matrices=False)
    return left_vectors * singular_values
