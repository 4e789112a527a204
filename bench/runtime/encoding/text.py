"""TF-IDF encoding of text, over hashed word and character n-grams.

Stored models contain the hashes, so a change to tokenization or hashing needs a new `kind`.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from ..operation import Array, Operation, require, require_indices, require_shape
from ..sparse import SparseRows

type Texts = Mapping[int, Sequence[str]]  # see `ParsedRows.texts`

HASH_BITS = 20
MAX_CHARACTERS = 20_000  # a longer text is truncated

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words. Each character is
# then a token, and token bigrams take the role of words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Combining marks, which belong to a word although \w does not match them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(f"(?:[^\\W{_UNSPACED}]+|[{_MARKS}]+)+|\\S")
_EMPTY_TEXT_TOKENS = ["\0"]  # an empty text is informative, so it has a token
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


@dataclass(frozen=True, eq=False)
class NgramEncoder(Operation, kind="ngrams"):
    """Encodes one text column as sparse TF-IDF features, with binary term frequencies.

    Attributes
    ----------
    column : int
        The index of the input column.
    character_sizes : tuple of int
        The lengths of character n-grams. Word unigrams and bigrams are always used.
    hashes, weights : ndarrays of shape (n_outputs,)
        The hash of each output column's n-gram, and its value in a text that contains it.
    row_norm : float
        The Euclidean norm to which each output row is then scaled.
    """

    column: int
    character_sizes: tuple[int, ...]
    hashes: Array
    weights: Array
    row_norm: float

    def check(self) -> None:
        require(
            all(1 < size < 9 for size in self.character_sizes),
            f"NgramEncoder.character_sizes must be in [2, 8], got {self.character_sizes}",
        )
        is_vector = self.hashes.ndim == 1 and self.hashes.dtype.kind == "i"
        require(is_vector, "NgramEncoder.hashes must be a 1-dimensional array of signed integers")
        require_shape("NgramEncoder.weights", self.weights, self.hashes.shape)
        require_indices("NgramEncoder.hashes", self.hashes, 1 << HASH_BITS)

    @property
    def n_outputs(self) -> int:
        return len(self.hashes)

    @property
    def columns(self) -> Array:
        return np.array([self.column])

    @cached_property
    def _column_numbers(self) -> Array:
        """For every possible hash, its output column plus 1, or 0 if it has none."""
        column_numbers = np.zeros(1 << HASH_BITS, np.min_scalar_type(self.n_outputs))
        column_numbers[self.hashes] = np.arange(1, self.n_outputs + 1)
        return column_numbers

    def apply(self, X: Array, texts: Texts) -> SparseRows:
        rows, hashes = hash_ngrams(get_row_texts(X, texts, self.column), self.character_sizes)
        return self.apply_tfidf(rows, hashes, len(X))

    def apply_tfidf(self, rows: Array, hashes: Array, n_rows: int) -> SparseRows:
        """Convert the result of `hash_ngrams` to a matrix of shape (n_rows, n_outputs)."""
        column_numbers = self._column_numbers.take(hashes)
        in_vocabulary = column_numbers.nonzero()[0]
        rows, columns = rows.take(in_vocabulary), column_numbers.take(in_vocabulary) - np.intp(1)
        values = self.weights.take(columns)
        values *= self.row_norm / np.sqrt(np.bincount(rows, values * values)).take(rows)
        indptr = rows.searchsorted(np.arange(n_rows + 1))
        return SparseRows(values, columns, indptr, (n_rows, self.n_outputs))


def get_row_texts(X: Array, texts: Texts, column: int) -> list[str]:
    """Look up each row's string in the text feature `column`, with "" for a missing value."""
    strings = texts[column]
    return [strings[int(code)] if code == code else "" for code in X[:, column].tolist()]


def hash_ngrams(texts: Sequence[str], character_sizes: Sequence[int]) -> tuple[Array, Array]:
    """Hash the distinct n-grams of each text, after NFKC normalization and case folding.

    Parameters
    ----------
    texts : sequence of str
    character_sizes : sequence of int
        The lengths of character n-grams. Word unigrams and bigrams are always included.

    Returns
    -------
    rows, hashes : int ndarrays of shape (n_ngrams,)
        The text index and the hash of each n-gram, sorted by both in that order. Hashes are below
        `2**HASH_BITS`, odd for word n-grams and even for character n-grams.
    """
    tokens = [
        _TOKEN.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())
        or _EMPTY_TEXT_TOKENS
        for text in texts
    ]
    lines = [f" {' '.join(text_tokens)} " for text_tokens in tokens]
    joined = "".join(lines)
    symbols = np.array(list(map(crc32, joined.encode(errors="replace").split())), np.uint64)
    key_arrays = [keys | 1 for keys in _iter_ngram_keys(symbols, list(map(len, tokens)), (1, 2))]
    if character_sizes:
        symbols = np.frombuffer(joined.encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
        lengths = list(map(len, lines))
        key_arrays += [keys & -2 for keys in _iter_ngram_keys(symbols, lengths, character_sizes)]
    keys = np.concatenate(key_arrays)
    keys.sort()
    keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
    return keys >> HASH_BITS, keys & ((1 << HASH_BITS) - 1)


def _iter_ngram_keys(symbols: Array, lengths: list[int], sizes: Sequence[int]) -> Iterator[Array]:
    """For each n in `sizes`, yield `text_index << HASH_BITS | hash` of every n-gram of a text.

    `symbols` is the concatenation of texts with the given `lengths`.
    """
    is_batch = len(lengths) > 1
    if is_batch:
        row_bits = (np.arange(len(lengths)) << HASH_BITS).repeat(lengths)
    rolling_hashes = symbols * _HASH_MULTIPLIER
    for size in range(1, max(sizes) + 1):
        if size > 1:
            rolling_hashes = (rolling_hashes[:-1] + symbols[size - 1 :]) * _HASH_MULTIPLIER
        if size in sizes:
            keys = (rolling_hashes >> (64 - HASH_BITS)).view(np.int64)
            if is_batch:  # drop the n-grams that span two texts
                start_row_bits = row_bits[: len(keys)]
                keys = (keys | start_row_bits)[start_row_bits == row_bits[size - 1 :]]
            yield keys
