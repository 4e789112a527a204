"""Read a file as a sweep would, and describe the result."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.sources import load_dataset
from bench.runtime.parsing import DateParser
from bench.spec import DatasetSpec

type FeatureProfile = dict[str, Any]  # "type", "missing", and keys that depend on the type


class DatasetProfile(TypedDict):
    """The JSON object of `bench inspect --json`."""

    rows: int
    target: str | None
    classes: dict[str, int]
    features: dict[str, FeatureProfile]
    dropped: Mapping[str, str]


def read_dataset(path: str, read_options: Mapping[str, Any]) -> Dataset:
    """Read and screen the file at `path`. `read_options` are keys of `DatasetSpec`."""
    return load_dataset(DatasetSpec(source="file", path=path, **read_options), seed=0)


def build_dataset_profile(dataset: Dataset) -> DatasetProfile:
    """Describe the classes and features. The same data gives the same profile in any format."""
    X, n_rows = dataset.X, len(dataset.y)
    if sparse.issparse(X):
        missing_counts = np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1])
        sums = np.bincount(X.indices, np.nan_to_num(X.data), X.shape[1])
    else:
        missing_counts, sums = np.isnan(X).sum(axis=0), np.nansum(X, axis=0)
    features = {}
    for j, feature in enumerate(dataset.features):
        n_missing = int(missing_counts[j])
        details: FeatureProfile = {"levels": feature.levels}
        if feature.kind == "numeric":
            # Ten digits hide the rounding differences between dense and sparse sums.
            mean = float(f"{sums[j] / (n_rows - n_missing):.10g}") if n_missing < n_rows else None
            details = {"mean": mean}
        elif feature.kind == "text":
            details = {"texts": len(feature.levels)}
        elif isinstance(parser := feature.parser, DateParser):
            days = X[:, [j]].toarray() if sparse.issparse(X) else X[:, j]
            first, last = parser.format_days(np.nanmin(days)), parser.format_days(np.nanmax(days))
            details = {"first": first, "last": last, "parts": feature.date_parts}
        features[feature.name] = {"type": feature.kind, "missing": n_missing} | details
    return {
        "rows": n_rows,
        "target": dataset.target,
        "classes": dict(zip(dataset.classes, np.bincount(dataset.y).tolist(), strict=True)),
        "features": features,
        "dropped": dataset.dropped_columns,
    }
