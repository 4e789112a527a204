"""Operations on group labels, which are non-negative integers with one value per row."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bench.utils.types import Floats, Indices

_MIN_GROUPS = 10
_MAX_MERGED_FRACTION = 0.1  # half of a test fold in 5-fold cross-validation


def encode_groups(values: Floats) -> Indices:
    """Label equal values alike, in ascending order. Each NaN is a group of its own."""
    codes, distinct = pd.factorize(values, sort=True)
    is_missing = codes < 0
    return np.where(is_missing, len(distinct) + is_missing.cumsum() - 1, codes).astype(np.int64)


def count_groups(groups: Indices) -> int:
    """Count the distinct labels in `groups`."""
    return int(np.count_nonzero(np.bincount(groups)))


def count_split_groups(groups: Indices, partition: Indices) -> int:
    """Count the groups whose rows have more than one value of `partition`."""
    representative = np.empty(groups.max() + 1, partition.dtype)
    representative[groups] = partition
    return len(np.unique(groups[representative[groups] != partition]))


def find_components(sources: Indices, targets: Indices, node_count: int) -> Indices:
    """Label the connected components of an undirected graph that is given by its edges."""
    graph = sparse.coo_array((np.ones(len(sources)), (sources, targets)), (node_count, node_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def merge_groups(existing: Indices | None, added: Indices) -> Indices:
    """Merge the `existing` groups that an `added` group links, without splitting any of them.

    Links can chain all rows into one group, which cannot be held out. A merge is therefore
    skipped if its result would exceed a tenth of the rows, unless an input group is as large.
    """
    if existing is None:
        return added
    offset = added.max() + 1
    merged = find_components(added, offset + existing, int(offset + existing.max()) + 1)[added]
    largest_existing, largest_added = (
        int(np.bincount(groups).max()) for groups in (existing, added)
    )
    max_size = max(_MAX_MERGED_FRACTION * len(added), largest_existing)
    if largest_existing < largest_added <= len(added) / 2:
        max_size = max(max_size, min(largest_added + largest_existing, len(added) / 2))
    if np.bincount(merged).max() <= max_size:
        return merged
    return _merge_up_to_size(existing, added, max_size)


def _merge_up_to_size(existing: Indices, added: Indices, max_size: float) -> Indices:
    """Union-find over the links, those of the smallest `added` groups first."""
    anchors = np.empty(added.max() + 1, np.int64)
    anchors[added] = existing
    order = np.bincount(added)[added].argsort(kind="stable")
    links = pd.DataFrame({"source": anchors[added[order]], "target": existing[order]})
    sizes = np.bincount(existing).tolist()
    parents = list(range(len(sizes)))

    def find_root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    for source, target in links.drop_duplicates().to_numpy().tolist():
        source, target = find_root(source), find_root(target)
        if source != target and sizes[source] + sizes[target] <= max_size:
            parents[target] = source
            sizes[source] += sizes[target]
    return np.array([find_root(group) for group in range(len(parents))], np.int64)[existing]


def is_contiguous(groups: Indices) -> bool:
    """Test whether 80% of the repeats of an average group directly follow a row of that group."""
    repeat_counts = np.bincount(groups) - 1
    adjacent_counts = np.bincount(groups[1:], groups[1:] == groups[:-1], len(repeat_counts))
    is_repeated = repeat_counts > 0
    if is_repeated.sum() < _MIN_GROUPS:
        return False
    return bool((adjacent_counts[is_repeated] / repeat_counts[is_repeated]).mean() >= 0.8)


def is_underdispersed(groups: Indices) -> bool:
    """Test whether the group sizes are too uniform for independently sampled rows.

    Independent sampling gives Poisson or more variable counts, with a variance of at least
    their mean. A fixed number of replicates or copies gives far less.
    """
    sizes = np.bincount(groups)
    sizes = sizes[sizes > 0]
    sizes = np.minimum(sizes, np.quantile(sizes, 0.9))  # a few groups coincide by chance
    return bool(len(sizes) >= _MIN_GROUPS and sizes.var() < (sizes.mean() - 1) / 4)
