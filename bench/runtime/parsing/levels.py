"""Parsing categorical and text columns, and normalizing their strings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan
from typing import TYPE_CHECKING

from ..operation import Operation, require

if TYPE_CHECKING:
    from .numbers import NumberParser

# Categorical and text columns match these case-sensitively, since "none" or "-" may be a level.
MISSING_STRINGS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"}
)

NUMBER_LEVEL = "(number)"

_WORD_SEPARATOR = re.compile(r"(?<=[^\W_])[-_ ./]+(?=[^\W_])")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_INTEGER = re.compile(r"\+?(-?\d+)(?:\.0*|,0{1,2})?")


@dataclass(frozen=True, eq=False)
class CategoryParser(Operation, kind="levels_column"):
    """Parses a categorical column to level indices.

    Attributes
    ----------
    levels : tuple of str
        The normalized levels of the training data.
    ordered : bool
        Whether the column is ordinal.
    number_parser : NumberParser or None
        For a column of numbers and words, the parser of its numeric feature. Every value that it
        accepts has the level `NUMBER_LEVEL`, or is missing if `levels` lacks that.
    """

    levels: tuple[str, ...]
    ordered: bool = False
    number_parser: NumberParser | None = None

    def check(self) -> None:
        require(all(isinstance(name, str) for name in self.levels), "levels must be strings")
        is_parser = getattr(self.number_parser, "kind", None) == "number_column"
        require(self.number_parser is None or is_parser, "number_parser must be a NumberParser")

    def parse_value(self, value: object) -> float:
        """Return the index of the level: `len(levels)` if it is unseen, and NaN if it is missing.

        An exact match has priority. Another spelling matches only if it fits a single level.
        """
        if type(value) is str and (index := self._indices_by_name.get(value)) is not None:
            return index
        if self.number_parser is not None and not isnan(self.number_parser.parse_value(value)):
            return self._indices_by_name.get(NUMBER_LEVEL, nan)
        name = normalize_level(to_text(value))
        if (index := self._indices_by_name.get(name)) is not None:
            return index
        if name in MISSING_STRINGS:
            return nan
        if isinstance(value, float) and (index := self._indices_by_number.get(value)) is not None:
            return index
        return self._indices_by_loose_name.get(_to_loose_name(name), len(self.levels))

    def suggest_level(self, name: str) -> str | None:
        """Return the only level that differs from `name` just in case and word separators."""
        index = self._indices_by_joined_words.get(_join_words(name))
        return None if index is None else self.levels[index]

    @cached_property
    def _indices_by_joined_words(self) -> dict[Hashable, int]:
        return _drop_ambiguous_keys(
            (_join_words(name), index) for name, index in self._indices_by_name.items()
        )

    @cached_property
    def _indices_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.levels)}

    @cached_property
    def _indices_by_loose_name(self) -> dict[Hashable, int]:
        return _drop_ambiguous_keys(
            (_to_loose_name(name), index) for name, index in self._indices_by_name.items()
        )

    @cached_property
    def _indices_by_number(self) -> dict[Hashable, int]:
        numbers = []
        for name, index in self._indices_by_name.items():
            with suppress(ValueError):
                numbers.append((float(name.replace(",", ".")), index))
        return _drop_ambiguous_keys(numbers)


@dataclass(frozen=True, eq=False)
class TextParser(Operation, kind="text_column"):
    """Parses a free-text column."""

    def parse_text(self, value: object) -> str | None:
        """Return the normalized text of `value`, or None if it is missing."""
        text = normalize_text(to_text(value))
        return None if text in MISSING_STRINGS else text


def to_text(value: object) -> str:
    """Format a typed value as a CSV file would hold it. None, NaN and NaT give ""."""
    if type(value) is str:
        return value
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    return "" if text in ("None", "nan", "NaT", "<NA>") and not isinstance(value, str) else text


def normalize_text(text: str) -> str:
    """Apply Unicode NFC normalization, strip the ends and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def normalize_level(text: object) -> str:
    """Like `normalize_text`, and also write an integer such as "2.0" or "+2" as "2"."""
    name = normalize_text(str(text))
    return integer[1] if (integer := _INTEGER.fullmatch(name)) else name


def fold_case(name: str) -> str:
    """Remove differences of letter case, character width and a trailing period."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _to_loose_name(name: str) -> str:
    """Remove what parsing a code as a number can change: plus sign, zeros and decimal mark."""
    name = fold_case(normalize_level(name))
    if name.isdecimal():
        return name.lstrip("0") or "0"
    return name.replace(",", ".") if _DECIMAL_COMMA.fullmatch(name) else name


def _join_words(name: str) -> str:
    return _WORD_SEPARATOR.sub("", fold_case(name))


def _drop_ambiguous_keys(pairs: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    """Build a dict from the pairs whose key occurs exactly once."""
    pairs = list(pairs)
    key_counts = Counter(key for key, _ in pairs)
    return {key: index for key, index in pairs if key_counts[key] == 1}
