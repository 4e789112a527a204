"""Select one cell and refit it on all rows: the workflow of `bench.choose` and `bench export`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from bench.results.record import Record
from bench.spec import Limits
from bench.utils.errors import UserError

if TYPE_CHECKING:
    from bench.analysis import Recommendation
    from bench.data.dataset import Dataset
    from bench.models.export.refit import RefitResult


@dataclass(frozen=True)
class Selection:
    """A selected cell.

    Attributes
    ----------
    record : Record
    candidates : sequence of Record
        The records that it was selected from. They must include the members of an ensemble.
    metric : str
    recommendation : Recommendation or None
        None if the user named the cell.
    """

    record: Record
    candidates: Sequence[Record]
    metric: str
    recommendation: Recommendation | None = None

    @property
    def expected_scores(self) -> dict[str, float]:
        """The score on `metric` corrected for selection bias. Empty if the user named the cell."""
        return {self.metric: self.recommendation.expected_score} if self.recommendation else {}

    def refit(self, dataset: Dataset, n_workers: int | None = None) -> RefitResult:
        """Fit the cell, or each member of an ensemble, on all rows of `dataset`."""
        from bench.models.export.refit import refit_record

        return refit_record(self.record, dataset, self.candidates, n_workers)


def select_recommended_cell(
    records: Sequence[Record], metric: str, limits: Limits, alternative: str = ""
) -> Selection:
    """Select the cell that `bench.analysis.recommend` returns for the records of one dataset.

    If no cell is within `limits`, raise a `UserError`, which offers `alternative` as another fix.
    """
    from bench.analysis import recommend

    recommendation = recommend(records, metric, limits)
    if recommendation.cell is None:
        settings = ", ".join(
            f"{key}={limit:g}" for key, limit in asdict(limits).items() if limit is not None
        )
        fix = f"Increase the limits, or {alternative}" if alternative else "Increase the limits"
        raise UserError(f"No cell meets {settings}. {fix}.")
    record = next(record for record in records if record.cell == recommendation.cell)
    return Selection(record, records, metric, recommendation)


def select_cell_by_prefix(records: Sequence[Record], metric: str, prefix: str) -> Selection:
    """Select the only cell whose key starts with `prefix`. It must have the status "ok"."""
    matches = [record for record in records if record.cell.startswith(prefix)]
    if len(matches) != 1:
        raise UserError(
            f"{len(matches) or 'No'} cells start with '{prefix}'. "
            "Use a value of the column `cell` of summary.csv."
        )
    (record,) = matches
    if record.status != "ok":
        raise UserError(
            f"Cell {record.cell} has the status {record.status}. {record.message}".strip()
        )
    return Selection(record, records, metric)
