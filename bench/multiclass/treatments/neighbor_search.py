"""Euclidean nearest-neighbor search for the resampling treatments.

The method depends on the size of the problem:

- More than 4000 dense points of up to 10 features: an exact k-d tree.
- Up to `_MAX_EXACT_PAIRS` pairs of a query and a point: exact brute force, by matrix products.
- More pairs: an approximate inverted-file index. The points are grouped into clusters of about
  `_POINTS_PER_CLUSTER`, and a query is compared with the points of its `_N_PROBED_CLUSTERS`
  nearest clusters. A query with fewer than k points in those falls back to brute force.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bench.multiclass.arrays import Array, Matrix, to_dense
from bench.multiclass.compiled import compiled
from bench.multiclass.top_k import insert_sorted
from bench.runtime.scorers.base import split_row_blocks
from bench.runtime.scorers.points import compute_squared_norms

_MAX_EXACT_PAIRS = 50_000_000
_POINTS_PER_CLUSTER = 128
_N_PROBED_CLUSTERS = 16


def find_nearest_neighbors(points: Matrix, query_indices: Array, k: int) -> Array:
    """Find the k nearest other points of each of `points[query_indices]`.

    Parameters
    ----------
    points : ndarray or CSR matrix of shape (n_points, n_features)
    query_indices : ndarray of shape (n_queries,)
    k : int
        Less than `n_points`.

    Returns
    -------
    ndarray of shape (n_queries, k)
        Indices into `points`, nearest first.
    """
    return _search_neighbors(points[query_indices], points, k, excluded=query_indices)


def query_nearest_neighbors(queries: Matrix, points: Matrix, k: int = 1) -> Array:
    """Find the k nearest points of each query.

    Parameters
    ----------
    queries : ndarray or CSR matrix of shape (n_queries, n_features)
    points : ndarray or CSR matrix of shape (n_points, n_features)
    k : int, default=1

    Returns
    -------
    ndarray of shape (n_queries, k)
        Indices into `points`, nearest first.
    """
    return _search_neighbors(queries, points, k, excluded=np.full(queries.shape[0], -1))


def _search_neighbors(queries: Matrix, points: Matrix, k: int, excluded: Array) -> Array:
    """Find the neighbors of each query i other than point `excluded[i]`, which may be -1."""
    n_points, n_features = points.shape
    if not sparse.issparse(points):
        if n_features <= 10 and n_points > 4000:
            neighbors = KDTree(points).query(queries, k + 1)[1]
            excluded_last = np.argsort(neighbors == excluded[:, None], axis=1, kind="stable")
            return np.take_along_axis(neighbors, excluded_last[:, :k], axis=1)
        center = points.mean(axis=0)  # inner products lose precision far from the origin
        queries, points = queries - center, points - center
    n_queries = len(excluded)
    distances, neighbors = np.full((n_queries, k), np.inf), np.empty((n_queries, k), np.int64)
    half_norms, all_points = compute_squared_norms(points) / 2, np.arange(n_points)

    def compare_pairs(query_indices: Array, point_indices: Array) -> None:
        points_t = points[point_indices].T
        points_t = points_t.tocsr() if sparse.issparse(points_t) else np.ascontiguousarray(points_t)
        for block in split_row_blocks(len(query_indices), len(point_indices)):
            products = np.ascontiguousarray(to_dense(queries[query_indices[block]] @ points_t))
            _update_neighbors(
                products,
                half_norms[point_indices],
                query_indices[block],
                point_indices,
                excluded,
                distances,
                neighbors,
            )

    n_probed_points = _POINTS_PER_CLUSTER * _N_PROBED_CLUSTERS
    if n_queries * n_points > _MAX_EXACT_PAIRS and n_points > 3 * n_probed_points:
        centroids = _compute_centroids(points)
        n_clusters = centroids.shape[0]
        points_by_cluster = _group_by_cluster(
            query_nearest_neighbors(points, centroids), n_clusters
        )
        queries_by_cluster = _group_by_cluster(
            query_nearest_neighbors(queries, centroids, _N_PROBED_CLUSTERS), n_clusters
        )
        for query_indices, point_indices in zip(queries_by_cluster, points_by_cluster, strict=True):
            compare_pairs(query_indices, point_indices)
    if len(incomplete := np.flatnonzero(np.isinf(distances[:, -1]))):
        distances[incomplete] = np.inf
        compare_pairs(incomplete, all_points)
    return neighbors


def _compute_centroids(points: Matrix) -> Matrix:
    """Run one k-means iteration on a subsample, starting from evenly spaced points."""
    subsample, initial = points[:: _POINTS_PER_CLUSTER // 16], points[::_POINTS_PER_CLUSTER]
    clusters = np.unique(query_nearest_neighbors(subsample, initial)[:, 0], return_inverse=True)[1]
    weights = 1 / np.bincount(clusters)[clusters]
    return sparse.csr_array((weights, (clusters, np.arange(len(clusters))))) @ subsample


def _group_by_cluster(clusters: Array, n_clusters: int) -> list[Array]:
    """List for each cluster the rows of `clusters`, of shape (n_rows, k), that contain it."""
    rows = np.argsort(clusters, axis=None, kind="stable") // clusters.shape[1]
    return np.split(rows, np.bincount(clusters.ravel(), minlength=n_clusters).cumsum()[:-1])


@compiled("void(f8[:, ::1], f8[::1], i8[::1], i8[::1], i8[::1], f8[:, ::1], i8[:, ::1])")
def _update_neighbors(
    products: Array,
    half_norms: Array,
    query_indices: Array,
    point_indices: Array,
    excluded: Array,
    distances: Array,
    neighbors: Array,
) -> None:
    """Merge a block of points into the neighbor lists of a block of queries.

    Points p are ranked by `|p|**2 / 2 - p @ q`, which orders them as their distance to q does.

    Parameters
    ----------
    products : ndarray of shape (n_block_queries, n_block_points)
        The inner products.
    half_norms : ndarray of shape (n_block_points,)
        Half the squared norm of each point.
    query_indices : ndarray of shape (n_block_queries,)
    point_indices : ndarray of shape (n_block_points,)
    excluded : ndarray of shape (n_queries,)
        The point that each query skips, or -1.
    distances, neighbors : ndarray of shape (n_queries, k)
        The ranking values, ascending, and their point indices. Updated in place.
    """
    for i, query in enumerate(query_indices):
        row_products, top_distances, top_indices = products[i], distances[query], neighbors[query]
        bound = top_distances[-1]
        for j in range(len(point_indices)):
            distance = half_norms[j] - row_products[j]
            if distance < bound and point_indices[j] != excluded[query]:
                bound = insert_sorted(top_distances, top_indices, distance, point_indices[j])
