"""Fitting a `TableEncoder` to a training set, and applying it to other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.models.preprocessing import categorical, numeric
from bench.models.preprocessing.block import ColumnBlock
from bench.models.preprocessing.column_groups import ColumnGroups, group_columns
from bench.models.preprocessing.encodings import ENCODINGS, Encoding, find_encoding
from bench.models.preprocessing.target_encoding import build_class_targets, fit_target_encoder
from bench.models.preprocessing.text import fit_tfidf
from bench.multiclass.arrays import Matrix, to_dense
from bench.runtime.encoding.encoder import TableEncoder
from bench.runtime.scorers.external import to_scipy

_MAX_ONE_HOT_LEVELS = 64  # in a dense matrix
_MAX_RANKED_LEVELS = 12  # for trees; the ranks use the labels and are not cross-fitted
_CHUNK_ROWS = 5_000


def fit_encoder(train: Dataset, encoding: str, seed: int) -> tuple[TableEncoder, Matrix]:
    """Fit the transformers of all columns of `train`.

    Parameters
    ----------
    train : Dataset
    encoding : str
        A key of `ENCODINGS`. A sparse dataset always uses "sparse".
    seed : int
        For the folds of target encoding.

    Returns
    -------
    encoder : TableEncoder
    X : array or CSR matrix of shape (n_rows, n_outputs)
        The matrix to train on. Its target-encoded columns are cross-fitted, so it can differ from
        `encode_dataset(encoder, train)`.
    """
    settings, groups = find_encoding(encoding), group_columns(train)
    if groups.sparse_scaler is not None:
        settings = ENCODINGS["sparse"]
    max_levels = _MAX_RANKED_LEVELS if settings.layout == "trees" else _MAX_ONE_HOT_LEVELS
    low_cardinality, high_cardinality = categorical.split_by_cardinality(groups, max_levels)
    blocks = list(_fit_numeric_blocks(groups, settings))
    if settings.layout == "sparse":
        blocks += _fit_sparse_blocks(groups)
    elif settings.layout == "dense":
        blocks += _fit_dense_blocks(groups, low_cardinality, high_cardinality, train, seed)
    else:
        blocks += _fit_tree_blocks(groups, low_cardinality, high_cardinality, train, seed)
    if not sum(block.X.shape[1] for block in blocks) and groups.sparse_scaler is None:
        blocks = [numeric.build_constant_block(groups.X)]
    is_wide = settings.layout == "sparse" and bool(high_cardinality or groups.texts)
    return _concatenate_blocks(
        groups, blocks, len(train.features), is_wide or sparse.issparse(train.X)
    )


def encode_dataset(encoder: TableEncoder, dataset: Dataset) -> Matrix:
    """Encode the rows of `dataset` as an array or a CSR matrix. Text is encoded in chunks."""
    parsed_rows = dataset.parsed_rows
    if not parsed_rows.texts or len(dataset.y) <= _CHUNK_ROWS:
        return to_scipy(encoder.transform(parsed_rows))
    chunks = [
        to_scipy(
            encoder.transform(replace(parsed_rows, X=parsed_rows.X[start : start + _CHUNK_ROWS]))
        )
        for start in range(0, len(dataset.y), _CHUNK_ROWS)
    ]
    return sparse.vstack(chunks, "csr") if encoder.is_sparse else np.vstack(chunks)


def _fit_numeric_blocks(groups: ColumnGroups, settings: Encoding) -> Iterator[ColumnBlock]:
    is_trees = settings.layout == "trees"
    if not (columns := groups.numeric + groups.cycles if is_trees else groups.numeric):
        return
    if settings.numeric_transform == "splines":
        block = numeric.fit_splines(groups.X, columns)
    elif settings.numeric_transform == "quantiles":
        block = numeric.fit_quantile_transform(groups.X, columns)
    else:
        block = numeric.fit_standard_scaler(groups.X, columns, groups.trends, keep_missing=is_trees)
    output_indices = [np.flatnonzero(block.transformer.columns == j) for j in groups.ordinal]
    yield replace(
        block, category_spans=[(indices[0], indices[-1] + 1) for indices in output_indices]
    )


def _fit_sparse_blocks(groups: ColumnGroups) -> Iterator[ColumnBlock]:
    if columns := groups.nominal + groups.cycles:
        yield categorical.fit_one_hot(groups.X, columns)
    for j in groups.texts:
        yield fit_tfidf(groups, j, scale_by_word_count=True)


def _fit_dense_blocks(
    groups: ColumnGroups,
    low_cardinality: list[int],
    high_cardinality: list[int],
    train: Dataset,
    seed: int,
) -> Iterator[ColumnBlock]:
    if low_cardinality:
        yield categorical.fit_one_hot(groups.X, low_cardinality)
    if inputs := _fit_target_encoder_inputs(groups, high_cardinality + groups.cycles):
        yield from fit_target_encoder(
            inputs, build_class_targets(train.y, seed), train.splitter, seed
        )


def _fit_tree_blocks(
    groups: ColumnGroups,
    low_cardinality: list[int],
    high_cardinality: list[int],
    train: Dataset,
    seed: int,
) -> Iterator[ColumnBlock]:
    if not (groups.nominal or groups.texts):
        return
    targets = build_class_targets(train.y, seed)
    if low_cardinality:
        yield categorical.fit_category_ranks(groups.X, low_cardinality, targets)
    if high_cardinality:
        yield categorical.fit_frequencies(groups.X, high_cardinality)
    if inputs := _fit_target_encoder_inputs(groups, high_cardinality):
        if low_cardinality:  # trees approximate a sum of many small effects poorly
            inputs.append(categorical.fit_one_hot(groups.X, low_cardinality))
        yield from fit_target_encoder(inputs, targets, train.splitter, seed)


def _fit_target_encoder_inputs(
    groups: ColumnGroups, categorical_columns: list[int]
) -> list[ColumnBlock]:
    text_blocks = [fit_tfidf(groups, j, scale_by_word_count=False) for j in groups.texts]
    return text_blocks + [categorical.fit_one_hot(groups.X, [j]) for j in categorical_columns]


def _concatenate_blocks(
    groups: ColumnGroups, blocks: Sequence[ColumnBlock], n_columns: int, is_sparse: bool
) -> tuple[TableEncoder, Matrix]:
    transformers = tuple(block.transformer for block in blocks)
    matrices = [block.X for block in blocks]
    sparse_matrices = [] if groups.X_sparse is None else [groups.X_sparse]
    n_sparse_outputs = sum(X.shape[1] for X in sparse_matrices)
    starts = np.cumsum([n_sparse_outputs, *(X.shape[1] for X in matrices)])[:-1]
    spans = [
        np.array(block.category_spans, int).reshape(-1, 2) + start
        for block, start in zip(blocks, starts, strict=True)
    ]
    category_ranges = np.vstack(spans) if spans else np.empty((0, 2), int)
    encoder = TableEncoder(
        n_columns, groups.sparse_scaler, groups.calendar, transformers, is_sparse, category_ranges
    )
    if is_sparse:
        matrices = [sparse.csr_array(X) for X in (*sparse_matrices, *matrices)]
        return encoder, sparse.hstack(matrices, "csr")
    arrays = [to_dense(X) for X in matrices]
    return encoder, arrays[0] if len(arrays) == 1 else np.hstack(arrays)
