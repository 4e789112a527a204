"""A Euclidean embedding of rows with mixed column types."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bench.data.dataset import Dataset
from bench.utils.types import Floats, Floats32, Indices

_MAX_COLUMNS = 256
_MAX_WORDS = 200  # per text
_SEPARATORS = " \t!\"#$%&'()*+,-./:;<=>?@[]^_`{|}~"


@dataclass(frozen=True, eq=False)
class Embedding:
    """Standardized numbers in `dense`; one-hot categories and TF-IDF vectors in `tokens`."""

    dense: Floats32
    tokens: sparse.csr_array

    @cached_property
    def squared_norms(self) -> Floats32:
        return np.einsum("ij,ij->i", self.dense, self.dense) + self.tokens.power(2).sum(axis=1)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.dense[rows], self.tokens[rows])

    def compute_squared_distances(self, rows: Indices) -> Floats32:
        """Compute the distances from `rows` to all rows, of shape (len(rows), n_samples)."""
        distances = (-2 * self.dense[rows]) @ self.dense.T
        if self.tokens.nnz:
            distances += ((-2 * self.tokens[rows]) @ self._transposed_tokens).toarray()
        distances += self._jittered_norms
        distances += self.squared_norms[rows, None]
        return distances

    @cached_property
    def _jittered_norms(self) -> Floats32:
        """The jitter breaks ties at random, where they would follow the order of the file."""
        jitter = np.random.default_rng(0).random(len(self.dense), np.float32)
        return self.squared_norms + np.float32(1e-4) * jitter

    @cached_property
    def _transposed_tokens(self) -> sparse.csr_array:
        return self.tokens.T.tocsr()


def build_embedding(dataset: Dataset, ignored_columns: frozenset[int]) -> Embedding:
    """Embed all features except dates and the indices in `ignored_columns`."""
    row_count, features = len(dataset.y), dataset.features
    columns = [
        j
        for j, feature in enumerate(features)
        if feature.kind != "date" and j not in ignored_columns
    ]
    if sparse.issparse(dataset.X):
        matrix = dataset.X[:, columns]
        matrix.data = np.arcsinh(np.nan_to_num(matrix.data))
        return Embedding(np.empty((row_count, 0), np.float32), _normalize_rows(matrix))
    columns = columns[:: 1 + len(columns) // _MAX_COLUMNS]
    blocks = [sparse.csr_array((row_count, 0), dtype=np.float32)]
    for j in columns:
        if features[j].kind == "text":
            blocks.append(_encode_texts(features[j].levels, dataset.X[:, j]))
        elif features[j].kind == "nominal":
            codes = np.nan_to_num(dataset.X[:, j] + 1).astype(int)
            ones = np.ones(row_count, np.float32)
            blocks.append(sparse.csr_array((ones, codes, np.arange(row_count + 1))))
    numeric_columns = [j for j in columns if features[j].kind in ("numeric", "ordinal")]
    return Embedding(standardize(dataset.X[:, numeric_columns]), sparse.hstack(blocks, "csr"))


def standardize(X: Floats) -> Floats32:
    """Scale each column to mean 0 and variance 1, with 0 for a missing value."""
    is_missing = np.isnan(X)
    centered = np.where(is_missing, 0, X)
    centered -= centered.sum(axis=0) / np.maximum(len(X) - is_missing.sum(axis=0), 1)
    centered[is_missing] = 0
    deviations = np.sqrt(np.einsum("ij,ij->j", centered, centered) / len(X))
    centered /= np.where(deviations > 0, deviations, 1)
    return centered.astype(np.float32)


def split_words(texts: Sequence[str]) -> tuple[Indices, Indices]:
    """Tokenize in lower case. Returns the index of its text and an integer code for each word."""
    lowered = pc.utf8_lower(pa.array(texts, pa.large_string()))
    lists = pc.list_slice(pc.ascii_split_whitespace(lowered, max_splits=_MAX_WORDS), 0, _MAX_WORDS)
    words = pc.ascii_trim(lists.flatten(), _SEPARATORS).dictionary_encode()
    text_indices = pc.list_parent_indices(lists).to_numpy()
    return text_indices, words.indices.to_numpy().astype(np.int64)


def _encode_texts(texts: Sequence[str], codes: Floats) -> sparse.csr_array:
    """Binary TF-IDF. A word of one text only, such as an order number, gets the weight 1."""
    text_indices, words = split_words(texts)
    shape = len(texts) + 1, words.max(initial=0) + 1  # the last row encodes a missing text
    matrix = sparse.csr_array((np.ones(len(words), np.float32), (text_indices, words)), shape)
    frequencies = np.bincount(matrix.indices)[matrix.indices]
    matrix.data = np.where(frequencies > 1, np.log((len(texts) + 1) / frequencies), 1)
    return _normalize_rows(matrix)[np.nan_to_num(codes, nan=len(texts)).astype(int)]


def _normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    scales = np.repeat(np.where(norms > 0, norms, 1), np.diff(matrix.indptr))
    data = (matrix.data / scales).astype(np.float32)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
