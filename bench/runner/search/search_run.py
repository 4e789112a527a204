"""Running one dataset's race: choosing its folds, resuming it, and building its ensemble."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bench.data.splits import split_dataset
from bench.results.metrics.registry import find_metric
from bench.results.record import Record
from bench.runner import loop
from bench.runner.executors.protocol import Executor
from bench.runner.fold_cache import FoldedData
from bench.runner.search.budget import TimeBudget
from bench.runner.search.ensemble import (
    build_ensemble_cell,
    build_ensemble_record,
    compute_limit_fractions,
)
from bench.runner.search.race import Race
from bench.runner.search.space import SearchSpace
from bench.runner.task import Task
from bench.spec import CellSpec, CvSpec, Plan, compute_hash

_MAX_TEN_FOLD_ROWS = 1_000  # with so few rows, training on 80% underestimates the refit's score
_MAX_CV_ROWS = 15_000  # with more rows, one holdout ranks cells equally well
_MAX_TEST_ROWS = 20_000
_CANDIDATES_PER_LEARNER = 4  # for the ensemble
_REFIT_FRACTION = 0.6  # of the budget: the default limit on the members' total fit time


@dataclass(frozen=True)
class SearchRun:
    """One race of a plan.

    Attributes
    ----------
    plan : Plan
    ensemble_task : Task
        The data and folds of the race, and the ensemble's cell, whose slot identifies the race.
    planned_cells : sequence of CellSpec
        The plan's cells on this data.
    """

    plan: Plan
    ensemble_task: Task
    planned_cells: Sequence[CellSpec]

    @property
    def key(self) -> str:
        """A hash of the data, the fixed settings and the metric."""
        return compute_hash(
            [self.ensemble_task.compute_key(self.ensemble_task.cells[0]), self.plan.metric]
        )

    def run_race(
        self,
        earlier_records: Sequence[Record],
        budget: TimeBudget,
        executor: Executor,
        on_progress: loop.ProgressCallback | None,
    ) -> Iterator[Record]:
        """Resume from `earlier_records`, and yield each new record. The ensemble's is the last."""
        template = self.planned_cells[0].with_options(cv=self.ensemble_task.cells[0].cv)
        space = SearchSpace(self.plan, self.planned_cells, template)
        race = Race(self.plan, space, self.ensemble_task.data, budget, executor)
        race.resume(earlier_records)
        yield from loop.run_search(race, executor, on_progress)
        yield self._build_ensemble(
            race.leaderboard.select_top_records(_CANDIDATES_PER_LEARNER), budget.total_s
        )

    def _build_ensemble(self, records: list[Record], budget_s: float) -> Record:
        limits = self.plan.limits
        if records and limits.max_fit_s is None:  # so that the refit takes no longer than the race
            min_fit_s = min(record.metrics["fit_cpu_s"] for record in records)
            limits = replace(limits, max_fit_s=max(_REFIT_FRACTION * budget_s, 2 * min_fit_s))
        records.sort(key=lambda record: record.cell)
        limit_fractions = [compute_limit_fractions(record.metrics, limits) for record in records]
        if not any(max(fractions) <= 1 for fractions in limit_fractions):
            message = "No cell finished within the limits, so there is nothing to blend."
            return self.ensemble_task.create_record(
                self.ensemble_task.cells[0], "skipped", message=message, kind="ensemble"
            )
        return build_ensemble_record(
            self.ensemble_task, records, find_metric(self.plan.metric), limit_fractions
        )


def build_search_runs(plan: Plan, tasks: Sequence[Task]) -> list[SearchRun]:
    """Build one race for each combination of dataset, seed, protocol and costs in `tasks`."""
    groups: dict[tuple[FoldedData, object], list[CellSpec]] = defaultdict(list)
    for task in tasks:
        for cell in task.cells:
            groups[task.data, cell.decision].append(cell)
    runs = []
    for (data, _), cells in groups.items():
        template = cells[0]
        may_choose_cv = not any(key.split(".")[0] == "cv" for key in plan.overridden_keys)
        if may_choose_cv and (cv := _choose_cv(template.cv, len(data.dataset.y))):
            template = template.with_options(cv=cv)
            data = FoldedData(data.dataset, split_dataset(data.dataset, template.cv, template.seed))
        fixed_nodes = [
            template.config[key] for key in ("dataset", "cv", "seed", "decoder", "tune", "engine")
        ]
        slot = compute_hash(["ensemble", fixed_nodes])
        runs.append(SearchRun(plan, Task([build_ensemble_cell(template, slot)], data, {}), cells))
    return runs


def _choose_cv(cv: CvSpec, n_rows: int) -> CvSpec | None:
    """Choose the protocol for a dataset of `n_rows`, or return None to keep `cv`."""
    if cv.protocol == "holdout":
        return None
    if n_rows > _MAX_CV_ROWS:
        fraction = round(min(0.2, _MAX_TEST_ROWS / n_rows), 4)
        return CvSpec().with_values(
            name="holdout", protocol="holdout", official=False, test_fraction=fraction
        )
    return cv.with_values(folds=10) if n_rows <= _MAX_TEN_FOLD_ROWS else None
