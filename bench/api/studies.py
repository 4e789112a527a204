"""Find the studies of the working directory, and load their records for a comparison."""

import hashlib
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bench.results.active_records import deduplicate_records
from bench.results.record import Record
from bench.results.study import Study
from bench.results.trust import TrustStore
from bench.spec import Limits, Plan
from bench.utils.errors import UserError
from bench.utils.formatting import format_list

type WarningHandler = Callable[[str], None]

_MAX_STUDY_NAME_LENGTH = 80


@dataclass(frozen=True)
class SelectionCriteria:
    """What to rank and filter cells by. Each None keeps the value of the study's last run.

    Attributes
    ----------
    metric : str or None
    costs : Path or None
        A CSV file of misclassification costs. It makes "cost" the default metric.
    max_review : float or None
        The maximum fraction of rows to send to manual review.
    limits : Limits
    """

    metric: str | None = None
    costs: Path | None = None
    max_review: float | None = None
    limits: Limits = field(default_factory=Limits)

    @property
    def changes_decisions(self) -> bool:
        return bool(self.costs) or self.max_review is not None


@dataclass(frozen=True)
class ScoredRecords:
    """Records whose decisions and scores follow some criteria, with the metric and the limits.

    `incomplete_warning` names the planned cells that have not run. It is empty if all have.
    """

    records: list[Record]
    metric: str
    limits: Limits
    incomplete_warning: str


def find_study(name: str | None = None) -> Study:
    """Find the study `name` in the working directory, by default the one that ran last."""
    studies = {study.name: study for study in Study.find_all()}
    if not studies:
        raise UserError(
            "There are no results in this directory. Start with `bench run experiment=quickstart`."
        )
    if name is None:
        return max(studies.values(), key=get_modification_time)
    name = name.removeprefix("results/").rstrip("/")  # a shell completes a name to its directory
    if name not in studies:
        raise UserError(f"There is no study '{name}' here. Choose from {format_list(studies, 30)}.")
    return studies[name]


def get_modification_time(study: Study) -> float:
    """Get the time at which a record of `study` was last written or archived."""
    return (study.directory / "cells").stat().st_mtime


def get_merged_study(studies: Sequence[Study]) -> Study:
    """Get the study that holds the joint report of `studies`. Its name is `a+b`."""
    name = "+".join(study.name for study in studies)
    if len(name) > _MAX_STUDY_NAME_LENGTH:
        suffix = f"+{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        name = name[: _MAX_STUDY_NAME_LENGTH - len(suffix)] + suffix
    return Study(name)


def select_trusted_metric(stored_metric: str, on_fallback: WarningHandler | None) -> str:
    """Return the metric that a study names, unless that would run untrusted code.

    In that case warn through `on_fallback` and return the default metric, or if `on_fallback` is
    None, raise a `UserError`.
    """
    if TrustStore().trusts_metric(stored_metric):
        return stored_metric
    message = (
        f"The study's metric {stored_metric!r} is code that you have not run in this directory, "
        f"or that has changed since. If you trust it, add --metric {shlex.quote(stored_metric)}."
    )
    if on_fallback is None:
        raise UserError(f"{message} Otherwise add --metric {Plan.metric}.")
    on_fallback(f"{message} Using {Plan.metric} instead.")
    return Plan.metric


def load_scored_records(
    studies: Sequence[Study],
    criteria: SelectionCriteria,
    on_metric_fallback: WarningHandler | None = None,
) -> ScoredRecords:
    """Merge the records of `studies`, and apply `criteria` to their stored predictions.

    Parameters
    ----------
    studies : sequence of Study
    criteria : SelectionCriteria
    on_metric_fallback : callable, optional
        As `on_fallback` of `select_trusted_metric`.

    Returns
    -------
    ScoredRecords
    """
    from bench.analysis.study_metadata import StudyMetadata
    from bench.models.decision import reapply_decision_settings, rescore_record
    from bench.results.metrics.registry import METRICS, find_metric

    records = deduplicate_records(record for study in studies for record in study.records())
    if not records:
        names = format_list(f"'{study.name}'" for study in studies)
        raise UserError(f"No cell of {names} has finished. Run some with `bench run`.")
    metadata = StudyMetadata.from_studies(records, studies)
    stored_metric = "cost" if criteria.costs else metadata.manifest.metric
    metric = find_metric(
        criteria.metric or select_trusted_metric(stored_metric, on_metric_fallback)
    )
    successful = [record for record in records if record.status == "ok"]
    if criteria.changes_decisions and successful and not any(r.calibration for r in successful):
        raise UserError(
            "--costs and --max-review need probabilities, which the first release did not store. "
            "Run the study again."
        )
    records = [reapply_decision_settings(r, criteria.costs, criteria.max_review) for r in records]
    is_built_in = metric.name in METRICS  # a custom metric may have changed since the run
    records = [
        record if is_built_in and metric.name in record.metrics else rescore_record(record, metric)
        for record in records
    ]
    if successful and not any(metric.name in record.metrics for record in records):
        if metric.input_kind == "decision":
            raise UserError(f"No cell has {metric.name}, which needs --costs or --max-review.")
        raise UserError(
            f"No cell has {metric.name}, which needs probabilities. "
            "Run the study again to store them."
        )
    overrides = {key: limit for key, limit in asdict(criteria.limits).items() if limit is not None}
    limits = replace(metadata.manifest.limits, **overrides)
    return ScoredRecords(records, metric.name, limits, metadata.format_incomplete_warning())
