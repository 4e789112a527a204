"""Cross-validation of a recommendation without the dataset's suspect columns."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from bench.data.dataset import Dataset
from bench.data.splits import split_dataset
from bench.models.decision import build_fold_assignment, fit_ensemble, rescore_record
from bench.models.recorded_data import check_source_unchanged, require_recorded_dataset
from bench.results.ablation import Ablation
from bench.results.explanation import get_explanation_path
from bench.results.metrics.base import Metric
from bench.results.metrics.chance import compute_chance_score
from bench.results.metrics.registry import find_metric
from bench.results.record import Record
from bench.results.study import Study
from bench.results.trust import TrustStore
from bench.runner.fold_cache import FoldedData
from bench.runner.task import Task
from bench.runner.task_state import TaskState
from bench.spec import CellSpec, Plan
from bench.utils.errors import UserError
from bench.utils.splitting import Fold

_MAX_BUDGET_S = 4.0
_RACE_BUDGET_FRACTION = 0.15
_FIT_FRACTION = 0.7  # of the budget; the rest is for the recommendation and the ensemble
_TRIAL_OVERHEAD_S = 0.015
_MIN_TEST_ROWS = 1_000  # further folds are skipped
_MIN_TRAIN_ROWS = 500


def compute_ablation_budget(plan: Plan, race_count: int) -> float:
    """Compute the seconds for one dataset's ablation, which a race reserves from its budget."""
    if not race_count:
        return _MAX_BUDGET_S
    return min(_MAX_BUDGET_S, _RACE_BUDGET_FRACTION * plan.budget_s / race_count)


@dataclass(frozen=True)
class Ablator:
    """An `AblationProvider` that refits cells in this process.

    Attributes
    ----------
    studies : sequence of Study
        Where results are cached. Their cells are refitted only if `TrustStore` trusts them.
    datasets : mapping of str to Dataset
        The datasets that the running command has loaded, by fingerprint.
    budget_s : float
        The time for one ablation.
    """

    studies: Sequence[Study] = ()
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    budget_s: float = _MAX_BUDGET_S

    def __call__(self, record: Record, cells: Sequence[Record], metric: str) -> Ablation | None:
        """Load or compute the ablation of `record`. Return None if no cell can be refitted."""
        study = next(
            (study for study in self.studies if study.get_record_path(record.cell).exists()), None
        )
        key = "ablation", metric, asdict(record.spec.decision)
        path = study and get_explanation_path(study, record.cell, *key)
        if path and (cached := Ablation.load(path)):
            return cached
        if self.studies:
            trust = TrustStore()
            if not (trust.trusts_cell(record.spec) and trust.trusts_cell(cells[0].spec)):
                return None
            cells = [cell for cell in cells if trust.trusts_cell(cell.spec)]
        try:
            for cell in cells:
                check_source_unchanged(cell)
            dataset = self.datasets.get(record.data.fingerprint) or require_recorded_dataset(record)
            ablation = evaluate_ablation(cells, dataset, find_metric(metric), self.budget_s)
            if path:
                ablation.save(path)
        except UserError:  # the data or the code has changed, or every refit failed
            logging.getLogger("bench").debug("No ablation of %s", record.cell, exc_info=True)
            return None
        return ablation


def evaluate_ablation(
    records: Sequence[Record], dataset: Dataset, metric: Metric, budget_s: float
) -> Ablation:
    """Refit cells without their dataset's suspect columns, and score their ensemble.

    Parameters
    ----------
    records : sequence of Record
        Cells with the same folds. The first is always refitted, on a sample if it is slow. The
        others are refitted in order, where their recorded costs fit into `budget_s`.
    dataset : Dataset
        The data that `records` were scored on.
    metric : Metric
    budget_s : float

    Raises
    ------
    UserError
        If no refit succeeds.
    """
    first, *others = records
    suspects = first.data.suspect_columns
    columns = [
        j
        for j, feature in enumerate(dataset.features)
        if (feature.source or feature.name) not in suspects
    ]
    if not columns:
        return Ablation(compute_chance_score(first, metric), cell_count=0)
    features = tuple(dataset.features[j] for j in columns)
    folds = _select_folds(split_dataset(dataset, first.spec.cv, first.spec.seed))
    data = FoldedData(replace(dataset, X=dataset.X[:, columns], features=features), folds)

    fit_budget_s = _FIT_FRACTION * budget_s
    deadline = time.monotonic() + fit_budget_s
    cell, train_fraction = _limit_training_rows(first, folds, fit_budget_s)
    outcomes = [_cross_validate(cell, data)]
    for record in others:
        if time.monotonic() + _estimate_cost(record, folds) <= deadline:
            outcomes.append(_cross_validate(record.spec, data))
    if not (refitted := [outcome for outcome in outcomes if outcome.status == "ok"]):
        raise UserError(f"Cell {first.cell} failed without {suspects}: {outcomes[0].message}")
    return Ablation(_score_ensemble(refitted, metric), len(refitted), train_fraction)


def _select_folds(folds: Sequence[Fold]) -> list[Fold]:
    """Select the last folds of the first repeat that have `_MIN_TEST_ROWS` test rows in total."""
    folds = [fold for fold in folds if fold.repeat == 0]
    row_counts = np.cumsum([len(fold.test) for fold in reversed(folds)])
    selected = folds[-(int(row_counts.searchsorted(_MIN_TEST_ROWS)) + 1) :]
    return [replace(fold, index=index) for index, fold in enumerate(selected)]


def _estimate_cost(record: Record, folds: Sequence[Fold]) -> float:
    """Estimate the CPU seconds of a cell on `folds`. A trial predicts its test rows twice."""
    predict_s = 2e-6 * record.metrics["predict_us_per_row"] * sum(len(fold.test) for fold in folds)
    return len(folds) * (record.train_s + _TRIAL_OVERHEAD_S) + predict_s


def _limit_training_rows(
    record: Record, folds: Sequence[Fold], budget_s: float
) -> tuple[CellSpec, float]:
    """Return the cell with the `max_rows` that `budget_s` allows, and the fraction of its rows."""
    cell, row_count = record.spec, max(len(fold.train) for fold in folds)
    row_count = min(row_count, cell.learner.max_rows or row_count)
    max_rows = max(int(row_count * budget_s / _estimate_cost(record, folds)), _MIN_TRAIN_ROWS)
    if max_rows >= row_count:
        return cell, 1.0
    learner = cell.learner.with_values(max_rows=max_rows)
    return cell.with_options(learner=learner), max_rows / row_count


def _cross_validate(cell: CellSpec, data: FoldedData) -> Record:
    state, records = TaskState(Task([cell], data, {})), list[Record]()
    while state.has_pending_trial:
        job = state.create_next_job()
        records += state.handle_outcome(job, job.work(job.data, len))
    return records[0]


def _score_ensemble(records: Sequence[Record], metric: Metric) -> float:
    first = records[0]
    if len(records) == 1:
        return rescore_record(first, metric).metrics[metric.name]
    probabilities = [record.predictions.arrays["probabilities"][0] for record in records]
    folds = build_fold_assignment(first.predictions, first.data.classes)
    _, decisions = fit_ensemble(probabilities, folds, metric, first.spec.decision)
    return metric.score(decisions.scored_predictions)
