"""Cross-fitting of second-level models (calibrators and ensembles) on out-of-fold scores.

The tested rows are partitioned into stages. Each stage is predicted by a model that was fitted to
other stages, so that no row's label influences its own probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.runtime.operation import Array
from bench.utils.splitting import Splitter

_MAX_STAGES = 10
_MAX_ELEMENTS = 150_000  # rows times classes, in a sample or a batch
_FIRST_FOLD_QUANTILES = (1 / 8, 1 / 4, 1 / 2)


@dataclass(frozen=True, eq=False)
class CrossFitStage:
    """One split of the tested rows.

    Attributes
    ----------
    fit_indices : ndarray of shape (n_fit_rows,)
        The rows to fit to. Empty for the earliest stage of forward validation.
    test_indices : ndarray of shape (n_test_rows,)
        The rows to predict.
    class_counts : ndarray of shape (n_classes,)
        The counts of all labels that this stage may use, including those of untested rows.
    """

    fit_indices: Array
    test_indices: Array
    class_counts: Array

    @property
    def priors(self) -> Array:
        """The class frequencies, with 0.5 added to each count."""
        return (self.class_counts + 0.5) / (self.class_counts + 0.5).sum()


@dataclass(frozen=True, eq=False)
class FoldAssignment:
    """The test fold of each row in one repeat of a cross-validation.

    Attributes
    ----------
    classes : sequence of str
    splitter : Splitter
        Holds the labels, groups and times of all rows.
    fold_indices : ndarray of shape (n_rows,)
        -1 for a row that was not tested.
    """

    classes: Sequence[str]
    splitter: Splitter
    fold_indices: Array

    @property
    def y_true(self) -> Array:
        return self.splitter.y

    @cached_property
    def tested_indices(self) -> Array:
        return np.flatnonzero(self.fold_indices >= 0)

    @cached_property
    def stages(self) -> list[CrossFitStage]:
        """The stages. Each is fitted to all others, or only to earlier ones if rows have times."""
        tested, time, stages = self.tested_indices, self.splitter.time, []
        if time is not None and np.isnan(time[tested]).any():  # a split column chose these rows
            time = None
        stage_ids = (
            self._assign_stages() if time is None else self._assign_temporal_stages(time[tested])
        )
        for stage_id in np.unique(stage_ids):
            test_indices = tested[stage_ids == stage_id]
            if time is None:
                fit_indices, known_labels = (
                    tested[stage_ids != stage_id],
                    np.delete(self.y_true, test_indices),
                )
            else:
                fit_indices, known_labels = (
                    tested[stage_ids < stage_id],
                    self.y_true[time < time[test_indices].min()],
                )
            stages.append(
                CrossFitStage(fit_indices, test_indices, self._count_classes(known_labels))
            )
        return stages

    @cached_property
    def final_stage(self) -> CrossFitStage:
        """The stage that is fitted to all tested rows, and applied to new data."""
        return CrossFitStage(
            self.tested_indices, self.tested_indices[:0], self._count_classes(self.y_true)
        )

    def subsample_rows(self, rows: Array) -> tuple[Array, Array]:
        """Select enough of `rows` to fit a few parameters.

        Half of the sample is divided equally among the classes, so a rare class keeps all its rows.

        Returns
        -------
        indices : ndarray of shape (n_selected,)
        sample_weight : ndarray of shape (n_selected,)
            The inverse of the sampling rate of each row's class.
        """
        max_rows = max(2000, _MAX_ELEMENTS // len(self.classes))
        if len(rows) <= max_rows:
            return rows, np.ones(len(rows))
        class_counts = self._count_classes(self.y_true[rows])
        quotas = max_rows / 2 * (class_counts / len(rows) + 1 / len(class_counts))
        sample_counts = np.ceil(quotas).clip(max=class_counts).astype(int)
        indices_by_class = np.split(
            rows[self.y_true[rows].argsort(kind="stable")], class_counts.cumsum()[:-1]
        )
        class_samples = [
            indices[np.arange(count) * len(indices) // count]
            for indices, count in zip(indices_by_class, sample_counts, strict=True)
        ]
        sample = np.concatenate(class_samples)
        return sample, (class_counts / sample_counts.clip(1))[self.y_true[sample]]

    def split_batches(self, rows: Array) -> list[Array]:
        """Split `rows` into batches, to bound the memory of their probabilities."""
        batch_size = max(100, _MAX_ELEMENTS // len(self.classes))
        return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]

    def _assign_stages(self) -> Array:
        """Assign each tested row to its fold's stage. A single holdout is split into 5 stages."""
        stage_ids = self.fold_indices[self.tested_indices] % _MAX_STAGES
        if len(stage_ids) > 1 and not np.ptp(stage_ids):
            for fold in self.splitter.take(self.tested_indices).make_folds(5, seed=0):
                stage_ids[fold.test] = fold.index
        return stage_ids

    def _assign_temporal_stages(self, time: Array) -> Array:
        """Assign stages in time order. The first fold has no earlier one, so it is subdivided."""
        stage_ids = self.fold_indices[self.tested_indices].astype(int)
        is_first_fold = stage_ids == stage_ids.min()
        cuts = np.quantile(time[is_first_fold], _FIRST_FOLD_QUANTILES)
        stage_ids[is_first_fold] += np.searchsorted(cuts, time[is_first_fold]) - len(cuts)
        return stage_ids

    def _count_classes(self, labels: Array) -> Array:
        return np.bincount(labels, minlength=len(self.classes))
