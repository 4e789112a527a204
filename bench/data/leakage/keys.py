"""Candidate groupings from a column: its values, or the prefixes of its identifiers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.dataset import Feature
from bench.data.leakage.candidates import GroupingCandidate
from bench.data.leakage.comparison import AccuracyComparison
from bench.data.leakage.partitions import (
    count_groups,
    encode_groups,
    is_contiguous,
    is_underdispersed,
)
from bench.data.schema import column_names, values
from bench.data.schema.columns import ParsedColumn
from bench.utils.types import Floats, Indices

MIN_ROWS_PER_KEY = 1.25
_MAX_ROWS_PER_KEY = 50  # longer runs of one value indicate a file that is sorted by a category
_MAX_REPLICATES = 20  # mean rows per value of a scattered key without a known name
_MIN_UNNAMED_KEYS = 20
_MIN_NAMED_KEYS = 5
_MIN_KAPPA_CONTIGUOUS, _MIN_KAPPA_SCATTERED = 0.3, 0.6
_FILE_NAME_PATTERN = r"[^\s@]\.[A-Za-z][A-Za-z0-9]{1,3}$"
_SEPARATOR = r"[-_./\\:#| ]"
_LAST_PART_PATTERN = rf"^(.+){_SEPARATOR}[^-_./\\:#| ]+$|^(.*\d)[A-Za-z]+\d*$"
_FIRST_PART_PATTERN = rf"^()[^-_./\\:#| ]+{_SEPARATOR}(.+)$"
_MAX_PREFIX_DEPTH = 3


def detect_key_leakage(
    feature: Feature, codes: Indices, y: Indices, dates: Sequence[Floats]
) -> AccuracyComparison | None:
    """Test whether a column is a key that reveals the class if it is used as a feature.

    It compares the accuracy of a lookup from value to class on seen and on unseen values. A
    predictive category has the same gap, so the column must also be an identifier by its name, or
    be expected to have unseen values in new rows.

    Parameters
    ----------
    codes
        The rank of each row's value among the distinct values.
    dates
        The values of each date column, in days.

    Returns
    -------
    The comparison if the column is such a key, else None.
    """
    value_count = int(codes.max()) + 1
    if len(codes) < MIN_ROWS_PER_KEY * value_count or column_names.is_category(feature.name):
        return None
    if _has_dominant_value(codes):
        return None
    priors = np.bincount(y) / len(y)
    chance_error = 1 - float(priors @ priors)
    if (len(codes) - value_count) * chance_error < 10:
        return None
    last_class = np.empty(value_count, np.int64)
    last_class[codes] = y
    if value_count <= 2 * len(np.unique(last_class)):
        return None
    is_identifier = _is_identifier_column(feature)
    if not (is_identifier or _expects_unseen_values(feature, codes, dates)):
        return None
    order = codes.argsort(kind="stable")
    is_repeat = codes[order[1:]] == codes[order[:-1]]
    rows, siblings = order[1:][is_repeat], order[:-1][is_repeat]
    new_value_hits = priors[y[rows]]
    if not (is_identifier or feature.levels):
        # A measurement also predicts new values, from the adjacent ones.
        adjacent_hits = (last_class[codes[rows] - 1] == y[rows]).astype(float)
        new_value_hits = max(new_value_hits, adjacent_hits, key=np.mean)
    comparison = AccuracyComparison.from_hits(y[rows] == y[siblings], new_value_hits, codes[rows])
    min_kappa = _MIN_KAPPA_CONTIGUOUS if is_contiguous(codes) else _MIN_KAPPA_SCATTERED
    return comparison if comparison.is_inflated(min_kappa * chance_error) else None


def propose_key_grouping(column: ParsedColumn) -> Iterator[GroupingCandidate]:
    """Yield a grouping of the rows by value, if `column` is probably a repeated identifier."""
    feature, sample = column.feature, column.values[:1000]
    if feature.kind not in ("nominal", "numeric", "text") or column_names.is_category(feature.name):
        return
    if np.nansum(sample % 1) or _is_free_text(feature):
        return
    groups = encode_groups(column.values)
    codes = groups[~np.isnan(column.values)]
    value_count = count_groups(codes)
    if len(codes) < MIN_ROWS_PER_KEY * value_count or value_count < _MIN_NAMED_KEYS:
        return
    if _has_dominant_value(codes):
        return
    is_replicated = is_contiguous(codes)
    if feature.levels:
        has_small_groups = len(codes) <= _MAX_REPLICATES * value_count
        is_replicated |= is_underdispersed(codes) or (has_small_groups and _is_numbered(feature))
    if _is_identifier_column(feature) or (value_count >= _MIN_UNNAMED_KEYS and is_replicated):
        yield GroupingCandidate("key", groups, f"Rows with the same {feature.name}", feature.name)


def propose_affix_groupings(column: ParsedColumn) -> Iterator[GroupingCandidate]:
    """Propose each prefix of mostly unique codes, such as `283` of `283_1`, then the suffix."""
    feature = column.feature
    if len(feature.levels) <= len(column.values) / 2 or _is_free_text(feature):
        return
    identifiers = pa.array(feature.levels)
    codes = np.nan_to_num(column.values, nan=-1).astype(np.int64)
    for part, pattern, depth in (
        ("prefix", _LAST_PART_PATTERN, _MAX_PREFIX_DEPTH),
        ("suffix", _FIRST_PART_PATTERN, 1),
    ):
        stems, previous_count = identifiers, len(codes)
        for _ in range(depth):
            stems = pc.replace_substring_regex(stems, pattern, r"\1\2")
            groups = encode_groups(values.expand_to_rows(values.factorize(stems)[1], codes))
            if (group_count := count_groups(groups)) < 2 * _MIN_NAMED_KEYS:
                break
            if MIN_ROWS_PER_KEY * group_count <= previous_count:
                previous_count = group_count
                example = f"{stems[0].as_py()} in {identifiers[0].as_py()}"
                subject = f"Rows with the same {part} of {feature.name} ({example})"
                yield GroupingCandidate("prefix", groups, subject, feature.name)


def has_compound_identifiers(column: pa.Array) -> bool:
    """Test whether a raw column starts with codes that have a prefix, such as `283_1`."""
    sample = column[:50].drop_null()
    if not values.is_text(sample) or not len(sample):
        return False
    return bool(values.match_regex(sample, r"^\S*[-_/\\:#|]\S{0,20}\d\S*$|^\S*\d[A-Za-z]$").all())


def _is_identifier_column(feature: Feature) -> bool:
    """Whether the column has the name of an identifier, or file names as its values."""
    name, sample = feature.name, feature.levels[:50]
    if column_names.is_id(name) or column_names.is_person(name):
        return True
    if not _is_numbered(feature):
        return False
    return column_names.is_event(name) or bool(
        sample and values.match_regex(pa.array(sample), _FILE_NAME_PATTERN).all()
    )


def _expects_unseen_values(feature: Feature, codes: Indices, dates: Sequence[Floats]) -> bool:
    """Whether new rows should have new values: each has one short run of rows, or one date."""
    value_count = codes.max() + 1
    if value_count < _MIN_UNNAMED_KEYS or not _is_numbered(feature):
        return False
    has_small_groups = len(codes) <= _MAX_ROWS_PER_KEY * value_count
    if has_small_groups and (is_contiguous(codes) or column_names.may_be_document(feature.name)):
        return True
    return any(_is_date_constant_per_value(np.floor(days), codes) for days in dates)


def _has_dominant_value(codes: Indices) -> bool:
    """Whether one value, such as a zero amount, occurs in over a third of the rows."""
    return bool(np.bincount(codes).max() > len(codes) / 3)


def _is_date_constant_per_value(days: Floats, codes: Indices) -> bool:
    """Whether over 95% of the rows have their value's last date, among more than 10 dates."""
    last_day = np.empty(codes.max() + 1)
    last_day[codes] = days
    return len(np.unique(last_day)) > 10 and bool((last_day[codes] == days).mean() > 0.95)


def _is_numbered(feature: Feature) -> bool:
    return all(any(map(str.isdigit, level)) for level in feature.levels[:50])


def _is_free_text(feature: Feature) -> bool:
    sample = feature.levels[:50]
    has_spaces = sum(" " in level for level in sample) > len(sample) / 2
    return feature.kind == "text" and has_spaces and not column_names.is_id(feature.name)
