"""Candidate groupings from small, isolated clusters of rows, such as the texts of a template."""

from collections.abc import Iterator, Sequence

import numpy as np

from bench.data.leakage.candidates import GroupingCandidate
from bench.data.leakage.embedding import Embedding
from bench.data.leakage.neighbors import NeighborProbe
from bench.data.leakage.partitions import find_components
from bench.utils.types import Indices, Mask

_GAP_RATIO = 1.5
_MIN_ISOLATED_FRACTION = 0.8
_MAX_EXACT_ROWS = 4000
_LEAF_SIZE, _TREE_COUNT = 256, 12


def propose_near_duplicates(
    probe: NeighborProbe, baseline: Sequence[Indices], min_inflation: float, column: str | None
) -> Iterator[GroupingCandidate]:
    """Propose the clusters of rows that a gap in distance separates from all other rows.

    Similar rows of ordinary data lie at all distances, so that no radius has such a gap.
    Clustering all rows is skipped unless the probe's queries show `min_inflation`.
    `column` names the only feature that the probe sees, if it does not see all.
    """
    is_allowed = probe.find_allowed_neighbors(baseline)
    if (radius := _select_radius(probe, is_allowed)) is None:
        return
    is_match = probe.y[probe.neighbors] == probe.y[probe.queries, None]
    queries = np.arange(len(is_match))
    shuffled_hits = is_match[queries, is_allowed.argmax(axis=1)]
    strict_hits = is_match[queries, (is_allowed & (probe.distances > radius)).argmax(axis=1)]
    if shuffled_hits.mean() - strict_hits.mean() >= min_inflation:
        groups = cluster_rows(probe.embedding, radius)
        subject = f"Rows with nearly the same {column or 'features'}"
        yield GroupingCandidate("near_duplicates", groups, subject, column)


def _select_radius(probe: NeighborProbe, is_allowed: Mask) -> float | None:
    """The radius that isolates the most queries: a neighbor within it, and none just beyond."""
    distances = probe.distances
    nearest = np.where(is_allowed, distances, np.inf).min(axis=1)
    best_radius, best_count = None, 0
    for radius in np.median(distances[:, -1]) * np.geomspace(0.02, 1, 48):
        is_linked = nearest <= radius
        linked = distances[is_linked]
        next_distances = np.where(linked > radius, linked, np.inf).min(axis=1)
        count = np.count_nonzero(
            np.isfinite(next_distances) & (next_distances > _GAP_RATIO * radius)
        )
        if count > best_count and count >= _MIN_ISOLATED_FRACTION * len(linked):
            best_radius, best_count = float(radius), int(count)
    # The middle of the gap also links the outlying members of a cluster.
    return best_radius and best_radius * _GAP_RATIO**0.5


def cluster_rows(embedding: Embedding, radius: float) -> Indices:
    """Label the connected components of the graph that links rows within `radius`.

    Large tables are searched approximately, within the leaves of random projection trees.
    """
    row_count = len(embedding.dense)
    sources, targets = [], []
    for rows in _generate_leaves(embedding):
        is_close = embedding.take(rows).compute_squared_distances(np.arange(len(rows))) <= radius**2
        first, second = np.nonzero(np.triu(is_close, 1))
        sources.append(rows[first])
        targets.append(rows[second])
    return find_components(np.concatenate(sources), np.concatenate(targets), row_count)


def _generate_leaves(embedding: Embedding) -> Iterator[Indices]:
    row_count, rng = len(embedding.dense), np.random.default_rng(0)
    if row_count <= _MAX_EXACT_ROWS:
        yield np.arange(row_count)
        return
    depth = int(np.ceil(np.log2(row_count / _LEAF_SIZE)))
    for _ in range(_TREE_COUNT):
        projections = sum(
            block @ rng.standard_normal((block.shape[1], depth), np.float32)
            for block in (embedding.dense, embedding.tokens)
        )
        leaves = [np.arange(row_count)]
        for projection in np.transpose(projections):
            leaves = [
                half
                for rows in leaves
                for half in np.array_split(rows[projection[rows].argsort()], 2)
            ]
        yield from leaves
