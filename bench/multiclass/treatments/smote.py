"""SMOTE and its variants, which add synthetic rows until each label has the size of the largest.

A synthetic row is interpolated between a seed row and one of its five nearest neighbors of the same
label. The variants differ in the probability with which each row is drawn as a seed.
"""

from collections.abc import Callable

import numpy as np

from bench.multiclass.arrays import Array, stack_rows, to_coordinates
from bench.multiclass.sample import Sample
from bench.multiclass.treatments.context import TreatmentContext
from bench.multiclass.treatments.neighbor_search import (
    find_nearest_neighbors,
    query_nearest_neighbors,
)

_N_NEIGHBORS = 5


def apply_smote(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Oversample with seeds that are drawn uniformly.

    References
    ----------
    N. Chawla, K. Bowyer, L. Hall and W. Kegelmeyer, "SMOTE: synthetic minority over-sampling
    technique", JAIR 16, 2002.
    """
    return [_add_synthetic_rows(sample, context, lambda indices: np.ones(len(indices)))]


def apply_borderline_smote(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Oversample from the rows of which 5 to 9 of the 10 nearest neighbors have another label.

    References
    ----------
    H. Han, W.-Y. Wang and B.-H. Mao, "Borderline-SMOTE: a new over-sampling method in imbalanced
    data sets learning", ICIC, 2005.
    """

    def is_borderline(indices: Array) -> Array:
        fractions = _compute_other_label_fractions(sample, indices, context, 2 * _N_NEIGHBORS)
        return (fractions >= 0.5) & (fractions < 1)

    return [_add_synthetic_rows(sample, context, is_borderline)]


def apply_adasyn(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Oversample from each row in proportion to its nearest neighbors that have another label.

    References
    ----------
    H. He, Y. Bai, E. Garcia and S. Li, "ADASYN: adaptive synthetic sampling approach for
    imbalanced learning", IJCNN, 2008.
    """

    def compute_difficulty(indices: Array) -> Array:
        return _compute_other_label_fractions(sample, indices, context, _N_NEIGHBORS)

    return [_add_synthetic_rows(sample, context, compute_difficulty)]


def apply_smote_tomek(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Apply SMOTE, then drop each Tomek link: two mutual nearest neighbors of different labels.

    References
    ----------
    G. Batista, R. Prati and M. Monard, "A study of the behavior of several methods for balancing
    machine learning training data", SIGKDD Explorations 6(1), 2004.
    """
    (oversampled,) = apply_smote(sample, context)
    points = to_coordinates(oversampled.get_features(context.space.X))
    labels, indices_by_label = oversampled.labels, oversampled.group_by_label()
    # One end of each link is, among the rows of lower labels, the nearest to the other end. Few
    # rows are such candidates, so only they need a search among all rows.
    candidates_by_label = []
    for label, indices in enumerate(indices_by_label[1:], 1):
        lower_indices = stack_rows(indices_by_label[:label])
        nearest = query_nearest_neighbors(points[indices], points[lower_indices])[:, 0]
        candidates_by_label.append(lower_indices[nearest])
    candidates = np.unique(stack_rows(candidates_by_label))
    neighbors = find_nearest_neighbors(points, candidates, 1)[:, 0]
    is_mutual = find_nearest_neighbors(points, neighbors, 1)[:, 0] == candidates
    is_link = is_mutual & (labels[neighbors] != labels[candidates])
    is_dropped = np.zeros(len(labels), bool)
    is_dropped[candidates[is_link]] = is_dropped[neighbors[is_link]] = True
    for label, indices in enumerate(indices_by_label):
        if is_dropped[indices].all():
            is_dropped[indices] = False
            context.add_note(label, "every row is in a Tomek link, so none was dropped")
    return [oversampled.select_rows(np.flatnonzero(~is_dropped))]


def _compute_other_label_fractions(
    sample: Sample, indices: Array, context: TreatmentContext, n_neighbors: int
) -> Array:
    """Compute, for the rows at `indices`, the fraction of neighbors that have another label."""
    points = context.space.points[sample.row_indices]
    n_neighbors = min(n_neighbors, len(sample.row_indices) - 1)
    neighbors = find_nearest_neighbors(points, indices, n_neighbors)
    return (sample.labels[neighbors] != sample.labels[indices, None]).mean(axis=1)


def _add_synthetic_rows(
    sample: Sample, context: TreatmentContext, compute_seed_weights: Callable[[Array], Array]
) -> Sample:
    """Balance `sample`. `compute_seed_weights` maps one label's indices to sampling weights."""
    indices_by_label, rng = sample.group_by_label(), context.rng
    max_size = max(map(len, indices_by_label))
    seeds_by_label, neighbors_by_label = [], []
    for label, indices in enumerate(indices_by_label):
        if not (n_synthetic := max_size - len(indices)):
            continue
        if len(indices) == 1:
            context.add_note(label, "SMOTE had a single training row, and repeated it")
            seeds_by_label.append(indices.repeat(n_synthetic))
            neighbors_by_label.append(seeds_by_label[-1])
            continue
        if (k := min(_N_NEIGHBORS, len(indices) - 1)) < _N_NEIGHBORS:
            context.add_note(
                label, f"SMOTE had too few rows for {_N_NEIGHBORS} neighbours, and used all"
            )
        seed_weights = compute_seed_weights(indices).astype(float)
        if not seed_weights.any():
            context.add_note(label, "no row lies at a border with a rival, so plain SMOTE was used")
            seed_weights += 1
        draws = rng.choice(len(indices), n_synthetic, p=seed_weights / seed_weights.sum())
        unique_draws, inverse = np.unique(draws, return_inverse=True)
        label_points = context.space.points[sample.row_indices[indices]]
        nearest = find_nearest_neighbors(label_points, unique_draws, k)
        seeds_by_label.append(indices[draws])
        neighbors_by_label.append(indices[nearest[inverse, rng.integers(k, size=n_synthetic)]])
    if not seeds_by_label:
        return sample
    seeds, neighbors = stack_rows(seeds_by_label), stack_rows(neighbors_by_label)
    # A synthetic row has the label and the weight of its seed.
    extended = sample.select_rows(np.concatenate([np.arange(len(sample.row_indices)), seeds]))
    synthetic = context.space.interpolate_rows(
        sample.row_indices[seeds], sample.row_indices[neighbors], rng
    )
    return Sample(sample.row_indices, extended.labels, extended.weights, synthetic)
