"""Proposing candidate groupings, testing each against shuffled folds, and applying the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bench.data.dataset import Dataset
from bench.data.leakage.candidates import GroupingCandidate
from bench.data.leakage.comparison import AccuracyComparison
from bench.data.leakage.duplicates import find_crossing_copies, find_duplicates, propose_duplicates
from bench.data.leakage.embedding import build_embedding
from bench.data.leakage.exclusion import encode_mask
from bench.data.leakage.interpolation import find_interpolated_rows
from bench.data.leakage.keys import propose_affix_groupings, propose_key_grouping
from bench.data.leakage.near_duplicates import propose_near_duplicates
from bench.data.leakage.neighbors import NeighborProbe
from bench.data.leakage.partitions import (
    count_groups,
    count_split_groups,
    encode_groups,
    is_underdispersed,
    merge_groups,
)
from bench.data.leakage.runs import propose_runs
from bench.data.schema import values
from bench.data.schema.columns import ParsedColumn
from bench.data.table import Table
from bench.utils.errors import UserError
from bench.utils.formatting import format_count
from bench.utils.splitting import Grouping, GroupingKind
from bench.utils.types import Indices, Mask

_MIN_INFLATION = 0.02
_MIN_ROWS = 40
_MIN_TEXT_WORDS = 8
_OVERRIDE = "dataset.group=none"


def group_by_column(
    dataset: Dataset,
    table: Table,
    name: str,
    kind: GroupingKind,
    comparison: AccuracyComparison | None = None,
) -> Dataset:
    """Keep the rows of each value of column `name` in one fold. An empty value is no group."""
    groups = encode_groups(values.encode_levels(table.columns[name], ("",))[0])
    if count_groups(groups) < 2:
        raise UserError(f"All rows are in one group of {name!r}, so none can be held out.")
    candidate = GroupingCandidate(kind, groups, f"Rows with the same {name}", name)
    return _apply_grouping(dataset, candidate, comparison)


def _apply_grouping(
    dataset: Dataset, candidate: GroupingCandidate, comparison: AccuracyComparison | None
) -> Dataset:
    """Keep the candidate's groups in one fold, and record why. `comparison` is its test result."""
    groups = merge_groups(dataset.groups, candidate.groups)
    group_count = count_groups(candidate.groups)
    note = f"{candidate.subject} stay in one fold: {group_count:,} groups."
    if split_count := count_split_groups(candidate.groups, groups):
        note += (
            f" The exceptions are {split_count:,} of them, which overlap other groups that are too "
            "large to merge."
        )
    grouping = Grouping(candidate.kind, candidate.column)
    if comparison:
        grouping = _add_accuracies(grouping, comparison)
        note += (
            f" Shuffling them inflates the score: a quick model gets "
            f"{comparison.shuffled_accuracy:.0%} of shuffled rows right, and "
            f"{comparison.strict_accuracy:.0%} of rows in new groups. {_OVERRIDE} shuffles them."
        )
    return replace(dataset, groups=groups, groupings=(*dataset.groupings, grouping)).with_notes(
        note
    )


def detect_dependent_rows(
    dataset: Dataset,
    columns: Sequence[ParsedColumn],
    order_columns: Sequence[ParsedColumn],
    may_exclude_rows: bool,
) -> Dataset:
    """Apply each candidate grouping without which shuffled folds inflate the probe's accuracy.

    Each candidate is tested with the groups accepted before it held out, so it is applied only
    for the inflation that those leave.

    Parameters
    ----------
    columns
        The columns that may be keys or identifiers, including dropped ones.
    order_columns
        The columns that may give the order in which the rows were recorded.
    may_exclude_rows
        Whether rows that no grouping can separate may be excluded. They are only recorded in
        `groupings`, for `exclude_rows` to remove.
    """
    if len(dataset.y) < _MIN_ROWS:
        return dataset
    detector = _Detector(dataset)
    for candidate in _propose_candidates(dataset, columns, order_columns, detector.duplicates):
        groups = detector.dataset.groups
        if groups is None or count_split_groups(candidate.groups, groups):
            detector.evaluate_candidate(candidate, detector.get_probe(candidate.ignored_columns))
    if may_exclude_rows:
        detector.exclude_crossing_copies()
    text_columns = [j for j, feature in enumerate(dataset.features) if feature.kind == "text"]
    if text_columns or sparse.issparse(dataset.X) or _count_fine_columns(dataset) >= 3:
        if may_exclude_rows and detector.exclude_interpolated_rows():
            return detector.dataset
        detector.evaluate_near_duplicates()
    if len(dataset.features) > 1 and not sparse.issparse(dataset.X):
        for column in text_columns:
            detector.evaluate_near_duplicate_texts(column)
    return detector.dataset


class _Detector:
    """Holds the dataset with the groupings accepted so far, and the probes that tests share."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.duplicates = find_duplicates(dataset)
        self._probes: dict[frozenset[int], NeighborProbe] = {}

    def get_probe(self, ignored_columns: frozenset[int] = frozenset()) -> NeighborProbe:
        if ignored_columns not in self._probes:
            embedding = build_embedding(self.dataset, ignored_columns)
            self._probes[ignored_columns] = NeighborProbe(embedding, self.dataset.y)
        return self._probes[ignored_columns]

    def get_baseline(self, *others: Indices) -> list[Indices]:
        """Return the groupings that both sides of a test hold out: the accepted, and `others`."""
        return [groups for groups in (self.dataset.groups, *others) if groups is not None]

    def evaluate_candidate(
        self, candidate: GroupingCandidate, probe: NeighborProbe, *held_out: Indices
    ) -> None:
        """Duplicates have their own test, and do not count in favor of another candidate."""
        if candidate.kind != "duplicates":
            held_out = (*held_out, self.duplicates)
        comparison = probe.compare(candidate.groups, self.get_baseline(*held_out))
        if _is_inflated(comparison):
            self.dataset = _apply_grouping(self.dataset, candidate, comparison)

    def evaluate_near_duplicates(self) -> None:
        probe, baseline = self.get_probe(), self.get_baseline(self.duplicates)
        for candidate in propose_near_duplicates(probe, baseline, _MIN_INFLATION, None):
            self.evaluate_candidate(candidate, probe)

    def evaluate_near_duplicate_texts(self, column: int) -> None:
        """Test a column of long texts alone, as the other features can hide its templates."""
        feature = self.dataset.features[column]
        sample = feature.levels[:: 1 + len(feature.levels) // 100]
        if sum(text.count(" ") + 1 for text in sample) < _MIN_TEXT_WORDS * max(len(sample), 1):
            return
        probe = self.get_probe(frozenset(range(len(self.dataset.features))) - {column})
        texts = encode_groups(self.dataset.X[:, column])
        # Equal texts may be a category, such as a product's description.
        held_out = [] if is_underdispersed(texts) else [texts]
        baseline = self.get_baseline(self.duplicates, *held_out)
        for candidate in propose_near_duplicates(probe, baseline, _MIN_INFLATION, feature.name):
            self.evaluate_candidate(candidate, probe, *held_out)

    def exclude_crossing_copies(self) -> None:
        """Groups are never split, so copies that merging cannot keep together are excluded."""
        if self.dataset.groups is None:
            return
        is_crossing = find_crossing_copies(self.dataset, self.duplicates)
        if not is_crossing.any():
            return
        merged = merge_groups(self.dataset.groups, self.duplicates)
        comparison = self.get_probe().compare(self.duplicates, [merged])
        if _is_inflated(comparison):
            reason = "with the same features as an earlier row of another group"
            advice = f" {_OVERRIDE} keeps these rows, and shuffles all groups."
            self._exclude_rows("crossing", is_crossing, comparison, reason, advice)

    def exclude_interpolated_rows(self) -> bool:
        """Interpolated rows link a whole class into one group, so they are excluded instead."""
        probe = self.get_probe()
        if (is_interpolated := find_interpolated_rows(self.dataset, probe)) is None:
            return False
        rows = np.flatnonzero(~is_interpolated)
        original_probe = NeighborProbe(probe.embedding.take(rows), self.dataset.y[rows])
        # Collinearity already rules out chance, so the standard error is not needed.
        comparison = AccuracyComparison(
            _score_balanced(probe), _score_balanced(original_probe), 0.0
        )
        if not comparison.is_inflated(_MIN_INFLATION / 2):
            return False
        reason = "interpolated between two others of the same class, as by SMOTE"
        advice = f" imbalance=smote resamples within each fold, and {_OVERRIDE} keeps these rows."
        self._exclude_rows("interpolated", is_interpolated, comparison, reason, advice)
        return True

    def _exclude_rows(
        self,
        kind: GroupingKind,
        mask: Mask,
        comparison: AccuracyComparison,
        reason: str,
        advice: str,
    ) -> None:
        grouping = _add_accuracies(Grouping(kind, excluded_rows=encode_mask(mask)), comparison)
        note = (
            f"Left out {format_count(int(mask.sum()), 'row')} {reason}. They inflate the score: "
            f"a quick model scores {comparison.shuffled_accuracy:.0%} with them, and "
            f"{comparison.strict_accuracy:.0%} without.{advice}"
        )
        groupings = (*self.dataset.groupings, grouping)
        self.dataset = replace(self.dataset, groupings=groupings).with_notes(note)


def _is_inflated(comparison: AccuracyComparison) -> bool:
    """Require an inflation of half the error rate, clipped to [0.02, 0.04]."""
    half_error = (1 - comparison.shuffled_accuracy) / 2
    return comparison.is_inflated(np.clip(half_error, _MIN_INFLATION, 2 * _MIN_INFLATION))


def _count_fine_columns(dataset: Dataset) -> int:
    """Count the numeric features with over 20 values. Coarser ones form clusters by nature."""
    sample = dataset.X[:: 1 + len(dataset.y) // 1000, :256]
    numeric = [j for j, feature in enumerate(dataset.features[:256]) if feature.kind == "numeric"]
    value_counts = 1 + (np.diff(np.sort(sample[:, numeric], axis=0), axis=0) > 0).sum(axis=0)
    return int((value_counts > 20).sum())


def _propose_candidates(
    dataset: Dataset,
    columns: Sequence[ParsedColumn],
    order_columns: Sequence[ParsedColumn],
    duplicates: Indices,
) -> Iterator[GroupingCandidate]:
    for column in columns:
        for candidate in (*propose_key_grouping(column), *propose_affix_groupings(column)):
            yield replace(candidate, ignored_columns=_find_group_attributes(dataset, candidate))
    yield from propose_duplicates(dataset, duplicates)
    yield from propose_runs(dataset, np.arange(len(dataset.y)), None)
    for order_column in order_columns:
        if not (np.diff(order_column.values) >= 0).all():
            yield from propose_runs(
                dataset, order_column.values.argsort(kind="stable"), order_column.feature.name
            )


def _find_group_attributes(dataset: Dataset, candidate: GroupingCandidate) -> frozenset[int]:
    """Indices of the candidate's own column, and of the features that are constant in a group."""
    names = [feature.source or feature.name for feature in dataset.features]
    attributes = {j for j, name in enumerate(names) if name == candidate.column}
    if not sparse.issparse(dataset.X):
        order = candidate.groups.argsort(kind="stable")
        is_repeat = np.diff(candidate.groups[order]) == 0
        step = 1 + is_repeat.sum() // 1000
        first, second = (dataset.X[rows[is_repeat][::step]] for rows in (order[1:], order[:-1]))
        attributes.update(np.flatnonzero((abs(first - second) > 0).mean(axis=0) < 0.01).tolist())
    return frozenset(attributes)


def _score_balanced(probe: NeighborProbe) -> float:
    """Compute the probe's balanced accuracy with no grouping held out."""
    y = probe.y[probe.queries]
    counts = np.bincount(y)
    return float((np.bincount(y, probe.compute_hits([]))[counts > 0] / counts[counts > 0]).mean())


def _add_accuracies(grouping: Grouping, comparison: AccuracyComparison) -> Grouping:
    return replace(
        grouping,
        shuffled_accuracy=comparison.shuffled_accuracy,
        grouped_accuracy=comparison.strict_accuracy,
    )
