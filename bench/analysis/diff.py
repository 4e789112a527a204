"""Match the cells of two studies, and list what differs between them, for `bench diff`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np

from bench.results.metrics.base import Metric
from bench.results.predictions import Predictions
from bench.results.record import Record
from bench.results.summary import LABEL_COLUMNS, find_varying_keys, get_cell_parameters
from bench.runtime.operation import Array

SCORE_TOLERANCE = 1e-6  # two machines may score the same probabilities this differently

_IGNORED_KEYS = ("dataset.path", "dataset.credit", "strategy.path")  # the content is compared


@dataclass(frozen=True)
class Change:
    """A difference in a setting, a file, a library or the machine.

    `before` and `after` are None for content that is too large to show, such as the data.
    """

    subject: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True, eq=False)
class RecordPair:
    """The records of corresponding cells in the two studies."""

    before: Record
    after: Record

    @cached_property
    def changes(self) -> list[Change]:
        """The differences in settings, content and environment that could affect the results."""
        before, after = self.before, self.after
        changes = _compare_settings(_get_settings(before), _get_settings(after))
        differs_by_subject = {
            "the release of bench": before.format != after.format,
            "the data": before.data.fingerprint != after.data.fingerprint,
            "the costs": _get_cost_values(before) != _get_cost_values(after),
            "the code matrix": before.spec.strategy.matrix != after.spec.strategy.matrix,
        }
        changes += [Change(subject) for subject, differs in differs_by_subject.items() if differs]
        old, new = _get_environment(before), _get_environment(after)
        shared_keys = old.keys() & new.keys()
        old, new = ({key: values[key] for key in shared_keys} for values in (old, new))
        for change in _compare_settings(old, new):
            # The version of a source file is a hash, which would tell the reader nothing.
            changes.append(Change(change.subject) if change.subject.endswith(".py") else change)
        return changes

    @cached_property
    def changed_fraction(self) -> float | None:
        """The fraction of tested rows whose prediction changed, or None if the rows differ."""
        old, new = self.before.predictions, self.after.predictions
        if not (old and new and self.before.data.classes == self.after.data.classes):
            return None
        is_tested = old.fold >= 0
        if not (np.array_equal(old.truth, new.truth) and np.array_equal(is_tested, new.fold >= 0)):
            return None
        return float((_mask_reviewed_rows(old) != _mask_reviewed_rows(new))[is_tested].mean())

    def compute_score_difference(self, metric: Metric) -> float | None:
        """Compute the later score minus the earlier one, or None if either is missing."""
        before, after = (record.metrics.get(metric.name) for record in (self.before, self.after))
        return None if before is None or after is None else after - before

    def is_same(self, metric: Metric) -> bool:
        """Test whether the status, every prediction and the score on `metric` are equal."""
        if self.before.status != "ok" or self.after.status != "ok":
            return self.before.status == self.after.status
        return (
            self.changed_fraction == 0
            and abs(self.compute_score_difference(metric) or 0) <= SCORE_TOLERANCE
        )


@dataclass(frozen=True)
class StudyDiff:
    """The result of `diff_studies`.

    Attributes
    ----------
    pairs : list of RecordPair
    removed, added : list of Record
        The cells that only the first or only the second study has.
    swept_keys : list of str
        The keys, other than `LABEL_COLUMNS`, that distinguish the cells within a study.
    """

    pairs: list[RecordPair]
    removed: list[Record]
    added: list[Record]
    swept_keys: list[str]

    @property
    def common_changes(self) -> list[Change]:
        """The changes that all pairs have."""
        changes = self.pairs[0].changes if self.pairs else []
        return [change for change in changes if all(change in pair.changes for pair in self.pairs)]


def diff_studies(before: Sequence[Record], after: Sequence[Record]) -> StudyDiff:
    """Pair the cells that agree on every key that either study sweeps.

    A key that is fixed within each study may differ between them, and is reported as a change.
    """
    keys = list(dict.fromkeys([*_find_swept_keys(before), *_find_swept_keys(after)]))

    def get_swept_values(record: Record) -> tuple[object, ...]:
        return tuple(map(_get_settings(record).get, keys))

    unmatched = defaultdict(list)
    for record in after:
        unmatched[get_swept_values(record)].append(record)
    pairs, removed = [], []
    for record in before:
        if candidates := unmatched[get_swept_values(record)]:
            candidates.sort(key=lambda candidate: candidate.slot == record.slot)
            pairs.append(RecordPair(record, candidates.pop()))
        else:
            removed.append(record)
    added = [record for candidates in unmatched.values() for record in candidates]
    return StudyDiff(pairs, removed, added, [key for key in keys if key not in LABEL_COLUMNS])


def _find_swept_keys(records: Iterable[Record]) -> list[str]:
    cells = [_get_settings(record) for record in records]
    swept_labels = [key for key in LABEL_COLUMNS if len({cell[key] for cell in cells}) > 1]
    return swept_labels + find_varying_keys(cells)


def _get_settings(record: Record) -> dict[str, object]:
    """Get the parameters that are set. Records of older releases lack some of the unset ones."""
    parameters = get_cell_parameters(record)
    settings = {key: value for key, value in parameters.items() if value not in (None, "[]")}
    if record.spec.strategy.path:
        settings["strategy.matrix"] = PurePath(record.spec.strategy.path).name
    return {key: value for key, value in settings.items() if key not in _IGNORED_KEYS}


def _get_environment(record: Record) -> dict[str, object]:
    return {**record.made.versions, **record.made.code, "machine": record.made.machine}


def _compare_settings(before: Mapping[str, object], after: Mapping[str, object]) -> list[Change]:
    """List the keys that differ, omitting the subkeys of a group whose option differs."""
    keys = [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]
    keys = [key for key in keys if "." not in key or key.partition(".")[0] not in keys]
    return [
        Change(key, str(before.get(key, "unset")), str(after.get(key, "unset"))) for key in keys
    ]


def _get_cost_values(record: Record) -> object:
    costs = record.spec.decision.costs
    return costs and (costs.matrix, costs.review)


def _mask_reviewed_rows(predictions: Predictions) -> Array:
    """Get the predicted classes, with -1 for the rows that are sent to review."""
    is_reviewed = False if predictions.review is None else predictions.review
    return np.where(is_reviewed, -1, predictions.predicted)
