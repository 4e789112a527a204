"""Compare two studies cell by cell."""

from dataclasses import dataclass
from pathlib import Path

from bench.analysis.diff import StudyDiff, diff_studies
from bench.api.studies import WarningHandler, find_study, select_trusted_metric
from bench.models.decision import rescore_record
from bench.results.metrics.base import Metric
from bench.results.metrics.registry import find_metric
from bench.results.record import Record
from bench.results.study import Study


@dataclass(frozen=True)
class DiffResult:
    """The differences between two studies, and the metric on which to compare their scores."""

    before_name: str
    after_name: str
    diff: StudyDiff
    metric: Metric

    @property
    def is_reproduced(self) -> bool:
        """Whether the second study has every cell of the first, with the same results."""
        return not self.diff.removed and all(pair.is_same(self.metric) for pair in self.diff.pairs)


def compare_studies(
    before_name: str,
    after_name: str,
    metric_name: str | None = None,
    on_metric_fallback: WarningHandler | None = None,
) -> DiffResult:
    """Pair the cells of two studies, and find what changed.

    Parameters
    ----------
    before_name, after_name : str
        A study of the working directory, or the path of any `results/NAME`.
    metric_name : str, optional
        By default the metric of the second study's last run.
    on_metric_fallback : callable, optional
        As `on_fallback` of `select_trusted_metric`.

    Returns
    -------
    DiffResult
    """
    before, after = _locate_study(before_name), _locate_study(after_name)
    metric = find_metric(
        metric_name or select_trusted_metric(after.manifest().metric, on_metric_fallback)
    )
    diff = diff_studies(_load_records(before, metric), _load_records(after, metric))
    return DiffResult(before_name, after_name, diff, metric)


def _load_records(study: Study, metric: Metric) -> list[Record]:
    """Load the records of `study`, and compute `metric` for those that lack it."""
    return [r if metric.name in r.metrics else rescore_record(r, metric) for r in study.records()]


def _locate_study(name_or_path: str) -> Study:
    directory = Path(name_or_path).resolve()
    if directory.parent.name == "results" and (directory / "cells").is_dir():
        return Study(directory.name, directory.parent.parent)
    return find_study(name_or_path)
