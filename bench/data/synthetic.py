"""Synthetic datasets, for experiments that vary one property of the data at a time."""

import numpy as np

from bench.data.dataset import Dataset, Feature
from bench.data.io.limits import check_limit
from bench.data.subsets import apportion_rows, compute_geometric_sizes, get_numeric_option
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

_MIN_VALUES = {
    "n_classes": 2,
    "n_rows": 2,
    "n_features": 1,
    "imbalance_ratio": 1.0,
    "n_clusters": 1,
    "separation": 0.0,
}


def generate_dataset(spec: DatasetSpec, seed: int) -> Dataset:
    """Draw each class from `spec.n_clusters` Gaussians of unit variance.

    The centers are about `spec.separation` apart, and the class sizes decrease geometrically by
    `spec.imbalance_ratio` overall.
    """
    options = {key: get_numeric_option(spec, key, minimum) for key, minimum in _MIN_VALUES.items()}
    if unset := [key for key, value in options.items() if value is None]:
        raise UserError(f"dataset=synthetic needs a number for dataset.{unset[0]}.")
    n_classes, n_rows, n_features, ratio, n_clusters, separation = options.values()
    check_limit("classes", n_classes)
    check_limit("rows", n_rows)
    check_limit("columns", n_features)
    check_limit("values", max(n_rows, n_classes * n_clusters) * n_features)
    rng = np.random.default_rng(seed)
    sizes = apportion_rows(compute_geometric_sizes(n_classes, ratio), n_rows, "n_rows")
    center_std = separation / np.sqrt(2 * n_features)
    centers = rng.normal(0, center_std, (n_classes, n_clusters, n_features))
    y = rng.permutation(np.repeat(np.arange(n_classes), sizes))
    X = centers[y, rng.integers(n_clusters, size=n_rows)] + rng.normal(size=(n_rows, n_features))
    features = tuple(Feature(f"x{j + 1}") for j in range(n_features))
    return Dataset(spec.name, X, y, tuple(map(str, range(n_classes))), features)
