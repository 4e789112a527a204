"""Rows that lie on the segment between two others of their class, as SMOTE generates them."""

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.leakage.embedding import Embedding, standardize
from bench.data.leakage.neighbors import NeighborProbe, find_neighbors
from bench.utils.types import Floats, Floats32, Indices, Mask

_MIN_COLUMNS, _MAX_COLUMNS = 3, 64
_MIN_DISTINCT_VALUES = 50  # values on a coarse grid are collinear by chance
_TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
_MIN_FRACTION, _MAX_CHANCE_FRACTION = 0.05, 0.005  # of the queries
_NEIGHBOR_COUNTS = (64, 128, 384)  # of each pass; the nearest eighth may be the near endpoint
_MAX_QUERIES, _BATCH_SIZE = 200, 64


def _find_continuous_columns(dataset: Dataset) -> list[int]:
    """Find the indices of numeric features with many distinct values, some of them fractional."""
    if sparse.issparse(dataset.X):
        return []
    sample = dataset.X[:: 1 + len(dataset.y) // 1000]
    columns = [j for j, feature in enumerate(dataset.features) if feature.kind == "numeric"]
    return [
        j
        for j in columns[: 4 * _MAX_COLUMNS]
        if np.nansum(sample[:, j] % 1) and len(np.unique(sample[:, j])) >= _MIN_DISTINCT_VALUES
    ][:_MAX_COLUMNS]


def find_interpolated_rows(dataset: Dataset, probe: NeighborProbe) -> Mask | None:
    """Mark the interpolated rows, or return None if the probe's queries show too few.

    In few dimensions, rows are collinear by chance. The tolerance used is the largest at which
    slightly displaced queries are not. Smooth trajectories are collinear too, but in every class,
    whereas oversampling leaves the largest class unchanged.
    """
    if len(columns := _find_continuous_columns(dataset)) < _MIN_COLUMNS:
        return None
    points, y = standardize(dataset.X[:, columns]), dataset.y
    step = -(-len(probe.queries) // _MAX_QUERIES)
    rows, neighbors = probe.queries[::step], probe.neighbors[::step]
    offsets = _measure_offsets(points, y, rows, neighbors)
    if (offsets <= _TOLERANCES[0]).mean() < _MIN_FRACTION:
        return None
    # Differences of random rows stay within the span of the data.
    first, second = np.random.default_rng(0).integers(len(y), size=(2, len(rows)))
    directions = points[first] - points[second]
    lengths = np.linalg.norm(points[neighbors[:, -1]] - points[rows], axis=1) / 5
    displacements = directions * (lengths / (np.linalg.norm(directions, axis=1) + 1e-9))[:, None]
    chance_offsets = _measure_offsets(points, y, rows, neighbors, displacements)
    for tolerance in _TOLERANCES:
        is_specific = (chance_offsets <= tolerance).mean() <= _MAX_CHANCE_FRACTION
        if is_specific and (offsets <= tolerance).mean() >= _MIN_FRACTION:
            is_interpolated = _mark_rows(points, y, tolerance)
            is_oversampled = np.bincount(y, is_interpolated) > 0
            return is_interpolated if is_oversampled.any() and not is_oversampled.all() else None
    return None


def _mark_rows(points: Floats32, y: Indices, tolerance: float) -> Mask:
    is_interpolated = np.zeros(len(y), bool)
    for label in np.flatnonzero(np.bincount(y) >= 3):
        rows = np.flatnonzero(y == label)
        is_interpolated[rows] = _mark_class(points[rows], tolerance)
    return is_interpolated


def _mark_class(points: Floats32, tolerance: float) -> Mask:
    """Removing the marked rows brings distant endpoints among the neighbors of the next pass."""
    is_interpolated = np.zeros(len(points), bool)
    sample = np.random.default_rng(0).permutation(len(points))[:_MAX_QUERIES]
    offsets = _search_segments(points, sample, _NEIGHBOR_COUNTS[0])
    if (offsets <= tolerance).mean() < _MIN_FRACTION:
        return is_interpolated
    # Rounding sets the true offsets. A tolerance near them spares rows that are close by chance.
    tolerance = min(tolerance, max(10 * np.median(offsets[offsets <= tolerance]), _TOLERANCES[-1]))
    for neighbor_count in _NEIGHBOR_COUNTS:
        rows = np.flatnonzero(~is_interpolated)
        if len(rows) < 3:
            break
        offsets = _search_segments(points[rows], np.arange(len(rows)), neighbor_count)
        is_interpolated[rows] = offsets <= tolerance
    return is_interpolated


def _search_segments(points: Floats32, rows: Indices, neighbor_count: int) -> Floats:
    """Measure the offsets of `rows` among `points`, which are all of one class."""
    embedding = Embedding(points, sparse.csr_array((len(points), 0), dtype=np.float32))
    y, offsets = np.zeros(len(points), np.int64), []
    for batch in np.array_split(rows, -(-len(rows) // _BATCH_SIZE)):
        neighbors = find_neighbors(embedding, batch, neighbor_count)[0]
        offsets.append(_measure_offsets(points, y, batch, neighbors))
    return np.concatenate(offsets)


def _measure_offsets(
    points: Floats32,
    y: Indices,
    rows: Indices,
    neighbors: Indices,
    displacements: Floats32 | float = 0.0,
) -> Floats:
    """Measure each row's minimum distance to a segment between two neighbors.

    The distance is relative to the length of the segment. `displacements` shifts the rows first.
    """
    vectors = points[neighbors].astype(float) - (points[rows] + displacements)[:, None]
    vectors[y[neighbors] != y[rows, None]] = 0
    squared = np.einsum("ijk,ijk->ij", vectors, vectors)
    # Rows that differ in fewer columns are collinear by chance.
    squared[np.count_nonzero(vectors, axis=2) < _MIN_COLUMNS] = np.nan
    near_count = max(neighbors.shape[1] // 8, 8)
    products = vectors[:, :near_count] @ vectors.transpose(0, 2, 1)
    near, far = squared[:, :near_count, None], squared[:, None, :]
    is_between = products < -0.95 * np.sqrt(near * far)
    areas = np.sqrt((near * far - products**2).clip(0))
    offsets = np.full(products.shape, np.inf)
    np.divide(areas, near + far - 2 * products, out=offsets, where=is_between)
    return offsets.min(axis=(1, 2))
