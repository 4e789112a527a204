"""Operations on one raw Arrow column: factorization, level encoding and regex matching."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.runtime.parsing.levels import MISSING_STRINGS, normalize_level, normalize_text
from bench.utils.types import Floats, Indices, Mask

_NUMBER, _DIGITS = re.compile(r"-?\d+([.,]\d+)?"), re.compile(r"\d+")


def factorize(column: pa.Array) -> tuple[pa.Array, Indices]:
    """Encode a column as indices into its distinct values.

    Returns
    -------
    texts : pyarrow.Array of shape (n_distinct,)
        The distinct values, as strings.
    codes : ndarray of shape (n_rows,)
        Indices into `texts`, or -1 for null.
    """
    encoded = column if is_categorical(column) else column.dictionary_encode()
    codes = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return encoded.dictionary.cast(pa.string()), codes


def expand_to_rows(
    values: Iterable[float], codes: Indices, fill_value: float = np.nan
) -> NDArray[Any]:
    """Return `values[codes]`, with `fill_value` where a code is -1."""
    return np.append(values if isinstance(values, np.ndarray) else list(values), fill_value)[codes]


def parse_distinct(column: pa.Array, parse: Callable[[str], float]) -> tuple[Floats, Mask]:
    """Call `parse` once per distinct value. Return the values, and a mask of its ValueErrors."""
    texts, codes = factorize(column)
    parsed, is_rejected = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    for index, text in enumerate(to_strings(texts)):
        try:
            parsed[index] = parse(text)
        except ValueError:
            is_rejected[index] = True
    return expand_to_rows(parsed, codes), expand_to_rows(is_rejected, codes, False)


def list_spellings(column: pa.Array, selected: Mask) -> tuple[str, ...]:
    """List the distinct non-null values of the `selected` rows as sorted strings."""
    texts, codes = factorize(column.filter(selected).drop_null())
    return tuple(sorted(to_strings(texts.take(np.unique(codes)))))


def to_strings(texts: pa.Array) -> list[str]:
    return texts.to_numpy(zero_copy_only=False).tolist()


def normalize_texts(texts: pa.Array, normalize: Callable[[str], str]) -> list[str]:
    """Apply `normalize`, which is `normalize_text` or `normalize_level`, to each text.

    A regex selects the texts that it could change, which avoids a Python call for the others.
    """
    normalized = to_strings(texts)
    for index in np.flatnonzero(match_regex(texts, r"[^ -~]|  |^[ +]| $|^-?\d+[.,]")).tolist():
        normalized[index] = normalize(normalized[index])
    return normalized


def encode_levels(
    column: pa.Array, missing_strings: Collection[str] = MISSING_STRINGS, sort: bool = True
) -> tuple[Floats, tuple[str, ...]]:
    """Encode a column as indices into its normalized levels.

    Declared categories ignore `missing_strings`, are never merged, and keep a declared order.

    Parameters
    ----------
    column : pyarrow.Array of shape (n_rows,)
    missing_strings : collection of str
        The normalized values that mean a missing value.
    sort : bool, default=True
        Whether to put the levels in natural order, such as c2 before c10.

    Returns
    -------
    codes : ndarray of shape (n_rows,)
        Indices into `levels`, or NaN for a missing value.
    levels : tuple of str
        The levels that occur.
    """
    texts, codes = factorize(column)
    normalized, is_declared = normalize_texts(texts, normalize_level), is_categorical(column)
    if is_declared and len(set(normalized)) < len(normalized):
        normalized = normalize_texts(texts, normalize_text)
    used_codes = np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()
    present = dict.fromkeys(normalized[code] for code in used_codes)
    names = [name for name in present if is_declared or name not in missing_strings]
    if sort and not is_ordered(column):
        names.sort(key=_compute_sort_key)
    return recode(codes, normalized, names), tuple(names)


def recode(codes: Floats | Indices, old_levels: Iterable[str], new_levels: Iterable[str]) -> Floats:
    """Convert indices into `old_levels` to indices into `new_levels`, or NaN if there is none."""
    new_indices = {name: index for index, name in enumerate(new_levels)}
    return expand_to_rows(
        [new_indices.get(name, np.nan) for name in old_levels],
        np.nan_to_num(codes, nan=-1).astype(int),
    )


def is_categorical(column: pa.Array) -> bool:
    return pa.types.is_dictionary(column.type)


def is_ordered(column: pa.Array) -> bool:
    return is_categorical(column) and column.type.ordered


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type)


def sample_evenly(column: pa.Array, max_size: int) -> pa.Array:
    """Select at most `max_size` values at evenly spaced indices."""
    return (
        column
        if len(column) <= max_size
        else column.take(np.arange(max_size) * len(column) // max_size)
    )


def match_regex(texts: pa.Array, pattern: str) -> Mask:
    """Mark the texts that contain a match of `pattern`, which is in RE2 syntax."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def is_in(column: pa.Array, texts: Iterable[str]) -> Mask:
    return to_mask(pc.is_in(column.cast(pa.string()), pa.array(texts, pa.string())))


def to_mask(flags: pa.Array) -> Mask:
    """Convert Arrow booleans to a NumPy mask, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _compute_sort_key(name: str) -> tuple[float, list[str]]:
    """Order numbers by value, and then texts with their digit runs by value: c2 before c10."""
    if _NUMBER.fullmatch(name):
        return float(name.replace(",", ".")), [name]
    return np.inf, [_DIGITS.sub(lambda digits: digits[0].zfill(20), name), name]
