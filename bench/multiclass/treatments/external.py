"""Adapt an imbalanced-learn sampler or a user's function to the treatment interface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bench.multiclass.arrays import Array, Matrix, to_dense
from bench.multiclass.errors import UnsuitableError, format_callable
from bench.multiclass.learner import clone_with_seed
from bench.multiclass.sample import Sample
from bench.multiclass.treatments.context import TreatmentContext

type Sampler = Any  # has `fit_resample`; imbalanced-learn is optional and untyped
type TreatFunction = Callable[[Matrix, Array, np.random.Generator], tuple[Matrix, ...]]


def apply_function(treat: TreatFunction, sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Call `treat(X, y, rng)`, which returns the `(X, y)` or `(X, y, weights)` to train on.

    `y` holds the user's labels in the global scope, and the sides 0 and 1 in a binary problem.
    """
    label_names = context.class_names if context.column is None else np.arange(2)
    X = sample.get_features(context.space.user_X)
    result = treat(X, label_names[sample.labels], context.rng)
    if not isinstance(result, tuple) or len(result) not in (2, 3):
        raise ValueError(f"{format_callable(treat)} must return (X, y) or (X, y, weights).")
    X, y, *weights = result
    labels = pd.Index(label_names).get_indexer(pd.Index(y))
    if (labels < 0).any() or any(np.shape(array)[0] != len(y) for array in (X, *weights)):
        raise ValueError(
            f"{format_callable(treat)} must return arrays of equal length, with one of the labels "
            "of its input y for each row."
        )
    if weights and not (np.asarray(weights[0]) > 0).all():
        raise ValueError(
            f"{format_callable(treat)} must return positive weights, got {np.min(weights[0])}."
        )
    return [_build_resampled_bag(treat, sample, context, X, labels, *weights)]


def apply_sampler(sampler: Sampler, sample: Sample, context: TreatmentContext) -> list[Sample]:
    """Call `fit_resample` on a seeded clone of `sampler`.

    It gets the user's labels. In a binary problem it gets the sides 0 and 1 instead, unless its
    `sampling_strategy` names classes.
    """
    sampler = clone_with_seed(sampler, int(context.rng.integers(2**31)))
    # The sampler gets `label_names[name_indices]`, and `sample_labels` translates each name back.
    label_names, name_indices = context.class_names, context.class_indices[sample.row_indices]
    sample_labels = np.arange(len(label_names))
    if context.column is not None:
        if _restrict_sampling_strategy(sampler, label_names[context.column == 0].tolist()):
            sample_labels = (context.column > 0).astype(int)
        else:
            label_names, name_indices = np.arange(2), sample.labels
    X, blocks = sample.get_features(context.space.user_X), context.space.categorical
    if hasattr(sampler, "categorical_encoder") and blocks is not None and not hasattr(X, "iloc"):
        X, y = _resample_with_category_codes(sampler, X, label_names[name_indices], blocks)
    else:
        X, y = sampler.fit_resample(X, label_names[name_indices])
    labels = sample_labels[pd.Index(label_names).get_indexer(pd.Index(y))]
    only_selects = hasattr(sampler, "sample_indices_") and not getattr(sampler, "shrinkage", None)
    if only_selects and len(np.unique(labels)) > sample.labels.max():
        return [sample.select_rows(sampler.sample_indices_)]
    return [_build_resampled_bag(sampler, sample, context, X, labels)]


def _build_resampled_bag(
    resampler: Sampler | TreatFunction,
    sample: Sample,
    context: TreatmentContext,
    X: Matrix,
    labels: Array,
    weights: ArrayLike | None = None,
) -> Sample:
    """Build a bag whose rows `X` all count as synthetic, or keep `sample` if a label vanished."""
    if len(missing_labels := np.setdiff1d(sample.labels, labels)):
        text = f"{format_callable(resampler)} would have removed every row, so it was not applied"
        context.add_note(int(missing_labels[0]), text)
        return sample
    if sample.weights is not None:
        raise UnsuitableError(
            f"{format_callable(resampler)} returns new rows, which have no sample weights. Remove "
            "sample_weight and class_weight, or use a built-in treatment."
        )
    weight_array = None if weights is None else np.array(weights, float)
    return Sample(sample.row_indices[:0], labels, weight_array, context.space.to_engine_format(X))


def _restrict_sampling_strategy(sampler: Sampler, absent_labels: list[object]) -> bool:
    """Remove `absent_labels` from each `sampling_strategy`; return whether any names classes."""
    strategies: dict[str, object] = {}
    for name, value in sampler.get_params().items():
        if name.endswith("sampling_strategy") and isinstance(value, Mapping):
            strategies[name] = {
                label: size for label, size in value.items() if label not in absent_labels
            }
        elif name.endswith("sampling_strategy") and isinstance(value, list):
            strategies[name] = [label for label in value if label not in absent_labels]
    sampler.set_params(**strategies)
    return bool(strategies)


def _resample_with_category_codes(
    sampler: Sampler, X: Matrix, y: Array, blocks: Sequence[Sequence[int]]
) -> tuple[Matrix, Array]:
    """Apply SMOTENC or SMOTEN to encoded rows, in which a categorical feature is a block.

    Each block of columns is collapsed to one column of integer codes, and expanded afterwards.
    """
    if hasattr(sampler, "categorical_features"):
        features = sampler.categorical_features  # "auto", names, indices or a boolean mask
        n_listed = 1 if isinstance(features, str) else sum(item is not False for item in features)
        if n_listed > len(blocks):
            raise UnsuitableError(
                f"{sampler} names more categorical features than the {len(blocks)} that there are. "
                "Declare them with dataset.categorical."
            )
        sampler.set_params(categorical_features=list(range(len(blocks))))
    categorical_columns = [column for block in blocks for column in block]
    numeric_columns = np.setdiff1d(np.arange(X.shape[1]), categorical_columns)
    factorized = [
        np.unique(to_dense(X[:, list(block)]), axis=0, return_inverse=True) for block in blocks
    ]
    stack_columns = _stack_sparse_columns if sparse.issparse(X) else np.hstack
    collapsed = stack_columns([*(codes[:, None] for _, codes in factorized), X[:, numeric_columns]])
    X, y = sampler.fit_resample(collapsed, y)
    new_codes = to_dense(X[:, : len(blocks)]).astype(int).T
    expanded = [levels[codes] for (levels, _), codes in zip(factorized, new_codes, strict=True)]
    column_order = np.argsort([*categorical_columns, *numeric_columns])
    return stack_columns([*expanded, X[:, len(blocks) :]])[:, column_order], y


def _stack_sparse_columns(blocks: list[Matrix]) -> Matrix:
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
