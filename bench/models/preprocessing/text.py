"""Free text as TF-IDF of word and character n-grams."""

import numpy as np
from scipy import sparse

from bench.models.preprocessing.block import ColumnBlock
from bench.models.preprocessing.column_groups import ColumnGroups
from bench.multiclass.arrays import Array
from bench.runtime.encoding.text import (
    HASH_BITS,
    MAX_CHARACTERS,
    NgramEncoder,
    get_row_texts,
    hash_ngrams,
)
from bench.runtime.scorers.external import to_scipy

_NGRAMS_PER_ROW, _MIN_NGRAMS, _MAX_NGRAMS = 4, 20_000, 100_000
_MAX_CHARACTER_NGRAMS = 4_000_000  # per training set; above this, words alone score as well
_WORD_WEIGHT = 1.5  # offsets the several character n-grams that each word also produces
_CHUNK_CHARACTERS = 500_000


def fit_tfidf(groups: ColumnGroups, column: int, scale_by_word_count: bool) -> ColumnBlock:
    """Fit the TF-IDF encoder of one text column.

    Rows have an L2 norm of 1. With `scale_by_word_count`, the norm grows with the mean number of
    words, so that each word has about the weight of a one-hot category.
    """
    texts = get_row_texts(groups.X, groups.texts, column)
    lengths = np.minimum([len(text) + 1 for text in texts], MAX_CHARACTERS)
    ngram_sizes = next(
        sizes for sizes in ((3, 4), (4,), ()) if len(sizes) * lengths.sum() <= _MAX_CHARACTER_NGRAMS
    )
    chunk_sizes = np.unique(np.cumsum(lengths) // _CHUNK_CHARACTERS, return_counts=True)[1]
    hashed_chunks, counts = [], np.zeros(1 << HASH_BITS, np.int32)
    for end, n_rows in zip(np.cumsum(chunk_sizes), chunk_sizes, strict=True):
        rows, hashes = hash_ngrams(texts[end - n_rows : end], ngram_sizes)
        hashed_chunks.append((np.bincount(rows, minlength=n_rows), hashes.astype(np.int32)))
        np.add.at(counts, hashes, np.int32(1))
    max_ngrams = min(max(_NGRAMS_PER_ROW * len(texts), _MIN_NGRAMS), _MAX_NGRAMS)
    hashes = _select_most_frequent(counts, max_ngrams)
    idf = 1 + np.log((1 + len(texts)) / (1 + counts[hashes]))
    weights = idf * np.where(hashes & 1, _WORD_WEIGHT, 1)
    n_words = (1 + counts[1::2].sum() / len(texts)) / 2  # n words make n - 1 pairs
    row_norm = min(1.25 * float(np.sqrt(n_words)), 4.0) if scale_by_word_count else 1.0
    encoder, blocks = NgramEncoder(column, ngram_sizes, hashes, weights, row_norm), []
    while hashed_chunks:
        ngram_counts, hashes = hashed_chunks.pop(0)
        rows = np.arange(len(ngram_counts)).repeat(ngram_counts)
        blocks.append(to_scipy(encoder.apply_tfidf(rows, hashes, len(ngram_counts))))
    return ColumnBlock(encoder, sparse.vstack(blocks, "csr"))


def _select_most_frequent(counts: Array, max_ngrams: int) -> Array:
    """Select at most `max_ngrams` hashes. Those with equal counts are kept or dropped together."""
    observed = np.flatnonzero(counts > 0).astype(np.int32)
    if len(observed) <= max_ngrams:
        return observed
    return observed[
        counts[observed] > np.partition(counts[observed], -max_ngrams - 1)[-max_ngrams - 1]
    ]
