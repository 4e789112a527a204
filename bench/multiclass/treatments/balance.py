"""Treatments that drop, repeat or reweight existing rows."""

from dataclasses import replace

import numpy as np

from bench.multiclass.sample import Sample
from bench.multiclass.treatments.context import TreatmentContext


def keep_sample(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Return the sample unchanged, as the only bag."""
    return [sample]


def undersample(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Drop random rows until every label has the size of the smallest.

    References
    ----------
    N. Japkowicz and S. Stephen, "The class imbalance problem: a systematic study", Intelligent
    Data Analysis 6(5), 2002.
    """
    return draw_balanced_bags(sample, context, n_bags=1)


def draw_balanced_bags(sample: Sample, context: TreatmentContext, n_bags: int = 10) -> list[Sample]:
    """Draw `n_bags` undersampled bags, as EasyEnsemble does.

    Unlike the paper's independent draws, the bags cycle through one permutation of each label, so
    that no row is reused before all rows have been used.

    References
    ----------
    X.-Y. Liu, J. Wu and Z.-H. Zhou, "Exploratory undersampling for class-imbalance learning", IEEE
    Transactions on Systems, Man, and Cybernetics, Part B 39(2), 2009.
    """
    indices_by_label = sample.group_by_label()
    min_size = min(map(len, indices_by_label))
    for label, indices in enumerate(indices_by_label):
        if len(indices) == 1:
            context.add_note(label, "a single training row, so undersampling kept one of each side")
    draws_by_label = [
        np.resize(context.rng.permutation(indices), (n_bags, min_size))
        for indices in indices_by_label
    ]
    return [sample.select_rows(np.sort(bag)) for bag in np.hstack(draws_by_label)]


def oversample(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Repeat random rows until every label has the size of the largest.

    References
    ----------
    N. Japkowicz and S. Stephen, "The class imbalance problem: a systematic study", Intelligent
    Data Analysis 6(5), 2002.
    """
    indices_by_label = sample.group_by_label()
    max_size = max(map(len, indices_by_label))
    repeats = [context.rng.choice(indices, max_size - len(indices)) for indices in indices_by_label]
    return [sample.select_rows(np.concatenate([np.arange(len(sample.row_indices)), *repeats]))]


def balance_weights(sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Scale the sample weights so that all labels have the same total, keeping the overall sum.

    References
    ----------
    C. Elkan, "The foundations of cost-sensitive learning", IJCAI, 2001.
    """
    label_totals = sample.sum_weights_by_label()
    label_factors = label_totals.mean() / label_totals
    return [replace(sample, weights=sample.get_weights_or_ones() * label_factors[sample.labels])]
