"""Seeded subsets of a dataset. For one seed, a smaller subset is contained in a larger one."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.data.dataset import Dataset
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.types import Floats, Indices


def get_numeric_option(spec: DatasetSpec, key: str, minimum: float) -> Any:
    """Return the validated option `key` of `spec`, or None if it is unset.

    The value must be at least `minimum`, and an integer if `minimum` is one.
    """
    value, kind = getattr(spec, key), "an integer" if type(minimum) is int else "a number"
    if value is not None and not (type(value) in (int, type(minimum)) and minimum <= value < 2**53):
        raise UserError(f"dataset.{key} must be {kind} >= {minimum:g}, got {value!r}.")
    return value


def subsample_dataset(dataset: Dataset, spec: DatasetSpec, seed: int) -> Dataset:
    """Reduce `dataset` to `spec.n_classes`, then to `imbalance_ratio`, then to `max_rows`."""
    rng, full_sizes = np.random.default_rng(seed), np.bincount(dataset.y)
    classes = rng.permutation(len(full_sizes))
    if n_classes := get_numeric_option(spec, "n_classes", 2):
        if n_classes > len(classes):
            raise UserError(
                f"dataset.n_classes is {n_classes}, and {dataset.name} has only {len(classes)}."
            )
        classes = classes[:n_classes]
    classes = classes[np.argsort(-full_sizes[classes], kind="stable")]
    sizes = full_sizes[classes]
    if ratio := get_numeric_option(spec, "imbalance_ratio", 1.0):
        if ratio > sizes[0]:
            raise UserError(
                f"dataset.imbalance_ratio={ratio} would leave a class with no rows: the largest "
                f"class of {dataset.name} has {sizes[0]}."
            )
        target_sizes = min(sizes[0], sizes[-1] * ratio) * compute_geometric_sizes(len(sizes), ratio)
        sizes = np.minimum(sizes, target_sizes.round().astype(int))
    if (max_rows := get_numeric_option(spec, "max_rows", 2)) and max_rows < sizes.sum():
        sizes = apportion_rows(sizes, max_rows, "max_rows")
    if sizes.sum() == len(dataset.y):
        return dataset
    row_order = rng.permutation(len(dataset.y))
    subset = dataset.take(sample_rows_per_class(dataset.y, row_order, classes, sizes))
    selected_classes, y = np.unique(subset.y, return_inverse=True)
    note = (
        f"A seeded subset: {len(y):,} of {len(dataset.y):,} rows, in {len(selected_classes)} of "
        f"{len(full_sizes)} classes of {sizes.min():,} to {sizes.max():,} rows."
    )
    names = tuple(dataset.classes[k] for k in selected_classes)
    if subset.baseline is not None:
        is_selected = np.isin(subset.baseline, selected_classes)
        subset = replace(
            subset,
            baseline=np.where(is_selected, selected_classes.searchsorted(subset.baseline), -1),
        )
    return replace(subset, y=y, classes=names).with_notes(note)


def sample_rows_per_class(
    y: Indices, row_order: Indices, classes: Indices, sizes: Indices
) -> Indices:
    """Select the first rows of each class in `row_order`.

    Parameters
    ----------
    y : ndarray of shape (n_rows,)
        The class index of each row.
    row_order : ndarray of shape (n_rows,)
        A permutation of the row indices.
    classes, sizes : ndarray of shape (n_selected_classes,)
        The class indices to select from, and the maximum row count of each.

    Returns
    -------
    ndarray
        The selected row indices, sorted.
    """
    labels = y[row_order]
    rows = [row_order[labels == k][:size] for k, size in zip(classes, sizes, strict=True)]
    return np.sort(np.concatenate(rows))


def compute_geometric_sizes(n_classes: int, ratio: float) -> Floats:
    """Compute relative class sizes that decrease geometrically from 1 to `1 / ratio`."""
    return np.geomspace(1, 1 / ratio, n_classes)


def apportion_rows(weights: Floats | Indices, n_rows: int, key: str) -> Indices:
    """Divide `n_rows` among the classes in proportion to `weights`, with at least 1 for each.

    Parameters
    ----------
    weights : ndarray of shape (n_classes,)
    n_rows : int
    key : str
        The `dataset` option that set `n_rows`, for the error message.

    Returns
    -------
    ndarray of shape (n_classes,)
        Class sizes that sum to `n_rows`.
    """
    if n_rows < len(weights):
        raise UserError(f"dataset.{key}={n_rows} is too few rows for {len(weights)} classes.")
    sizes = np.maximum(1, weights * n_rows // weights.sum()).astype(int)
    while (n_unassigned := n_rows - sizes.sum()) > 0:
        sizes[np.argmax(weights / (sizes + 1))] += 1
    for _ in range(-n_unassigned):
        sizes[sizes.argmax()] -= 1
    return sizes
