"""Type inference for a non-numeric column: categories or text, and aliases among spellings."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.data.schema import columns, values
from bench.data.schema.columns import ParsedColumn
from bench.data.schema.roles import ColumnRoles
from bench.data.table import Table
from bench.runtime.parsing.levels import fold_case
from bench.utils.formatting import format_list

_MAX_ALIAS_RATIO = 1 / 3  # row count of a misspelling, relative to the common spelling
MIN_DISTINCT_TEXTS = 21
_WORD = re.compile(r"(?<![\w@])[^\W\d_]{2,}(?![\w@])|[\u0900-\u0eff\u3040-\u9fff]+")
_NAME = re.compile(r"[^\W\d_]+([-_'.][^\W\d_]+)*\.?")


def infer_names(
    table: Table, name: str, roles: ColumnRoles, are_codes: bool = False
) -> ParsedColumn:
    """Parse the column as text if `is_free_text`, and otherwise as categories."""
    raw_column = table.columns[name]
    if not values.is_ordered(raw_column) and is_free_text(raw_column, are_codes):
        return columns.parse_text(table, name)
    return infer_categories(table, name, roles)


def infer_categories(table: Table, name: str, roles: ColumnRoles) -> ParsedColumn:
    """Parse the column as categories, and merge rare spellings unless the source declares them."""
    raw_column = table.columns[name]
    if name not in roles.keep and len(raw_column.unique()) > max(0.9 * len(raw_column), 1000):
        return columns.parse_categories(table, name, sort=False)  # screening will drop it
    column = columns.parse_categories(table, name)
    return column if values.is_categorical(raw_column) else _merge_spellings(column)


def is_free_text(raw_column: pa.Array, are_codes: bool = False) -> bool:
    """Whether the values are sentences, or so varied that new rows will often have unseen ones.

    With `are_codes`, values need not contain words: an unseen 106P shares n-grams with known codes.
    """
    texts, codes = values.factorize(raw_column)
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    if len(texts) < MIN_DISTINCT_TEXTS and len(texts) < len(raw_column):
        return False
    sample = values.to_strings(values.sample_evenly(texts, 500))
    if np.mean([text.count(" ") for text in sample]) >= 4:
        return True
    if (counts == 1).sum() < 0.1 * counts.sum():  # Good-Turing estimate of the unseen fraction
        return False
    # "Sample 12" and "AAT_ECOLI" are identifiers: their words are constant, or they have none.
    phrases = {_extract_words(text) for text in sample} - {""}
    return are_codes or len(phrases) > 0.3 * len(sample)


def _extract_words(text: str) -> str:
    if " " in text or not text.isascii():
        return " ".join(_WORD.findall(text))
    return text if _NAME.fullmatch(text) and not text.isupper() else ""


def _merge_spellings(column: ParsedColumn) -> ParsedColumn:
    """Merge a rare level into a common one that differs in case, final period or letter width."""
    name, levels = column.feature.name, column.feature.levels
    counts = np.bincount(column.values[~np.isnan(column.values)].astype(int), minlength=len(levels))
    variants_by_key = defaultdict(list)
    for spelling, count in zip(levels, counts.tolist(), strict=True):
        if len(spelling) > 1 or not spelling.isascii():  # a and A are often different codes
            variants_by_key[fold_case(spelling)].append((count, spelling))
    aliases: dict[str, str] = {}
    unmerged = []
    for variants in (variants for variants in variants_by_key.values() if len(variants) > 1):
        (max_count, common), *rare_variants = sorted(variants, reverse=True)
        if rare_variants[0][0] <= max(max_count * _MAX_ALIAS_RATIO, 1):
            aliases |= {spelling: common for _, spelling in rare_variants}
        else:
            unmerged += [spelling for _, spelling in variants]
    notes = []
    if aliases:
        pairs = format_list((f"{rare!r} as {common!r}" for rare, common in aliases.items()), 5)
        notes.append(f"Rare spellings in {name} are read as the common one: {pairs}.")
    if unmerged:
        notes.append(
            f"Alike in {name}, but all common and so kept apart: {format_list(unmerged, 6)}."
        )
    return replace(columns.apply_aliases(column, aliases), notes=tuple(notes))
