"""Reconcile a plan with its study, run the remaining cells, and save a record for each."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.results.active_records import select_active_records, select_latest_entries
from bench.results.manifest import PlannedCell, RaceLog
from bench.results.record import Record, ResolvedCell
from bench.results.study import Study
from bench.results.summary import format_cell_name
from bench.results.trust import TrustStore
from bench.runner import loop
from bench.runner.executors.protocol import Executor
from bench.runner.inspection.ablation import Ablator, compute_ablation_budget
from bench.runner.provenance import get_utc_timestamp
from bench.runner.search.budget import RaceClock, TimeBudget
from bench.runner.search.grid import GridSearcher
from bench.runner.search.search_run import SearchRun, build_search_runs
from bench.runner.task import DatasetLoader, Task, build_tasks, load_cell_dataset
from bench.spec import Plan


@dataclass(frozen=True)
class Sweep:
    """A plan that is ready to run. `prepare_sweep` builds it.

    Attributes
    ----------
    plan : Plan
    study : Study or None
        Where records are saved. With None, nothing is written.
    planned : dict
        Every planned cell, by its key. A race plans only its ensemble.
    tasks : list of Task
        The cells that still have to run.
    search_runs : list of SearchRun
        The races of the plan. Empty for a grid.
    resumed : list of Record
        Stored records that are reused. For a race, the earlier records on its dataset.
    outdated : list of Record
        Records that were archived because their config, code or data changed.
    damaged : list of Path
        Record files that were archived because they are unreadable.
    trust : TrustStore
        Gets an entry for the code of each cell that the user runs.
    """

    plan: Plan
    study: Study | None
    planned: dict[str, ResolvedCell]
    tasks: list[Task]
    search_runs: list[SearchRun] = field(default_factory=list)
    resumed: list[Record] = field(default_factory=list)
    outdated: list[Record] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)
    trust: TrustStore = field(default_factory=TrustStore)

    @property
    def ablation_budget_s(self) -> float:
        """The seconds, per dataset, for refitting a recommendation without `suspect_columns`."""
        return compute_ablation_budget(self.plan, len(self.search_runs))

    def build_ablator(self) -> Ablator:
        """Build an `Ablator` that reuses the loaded datasets and the time that a race reserved."""
        datasets = {task.data.dataset.fingerprint: task.data.dataset for task in self.tasks}
        return Ablator([self.study] if self.study else [], datasets, self.ablation_budget_s)

    def run(
        self, on_tick: loop.ProgressCallback | None = None, clock: RaceClock | None = None
    ) -> Generator[Record]:
        """Run `tasks`, and yield each record after saving it. Closing this stops the workers.

        Parameters
        ----------
        on_tick : callable, optional
            Called periodically with the running tasks, and whether a worker is compiling.
        clock : RaceClock, optional
            Started with the command, so that the first race's budget includes start-up time.
        """
        if not self.tasks:
            return
        with closing(loop.create_executor(self.plan, self.tasks)) as executor:
            if self.plan.search == "grid":
                searcher = GridSearcher(self.tasks, self.plan.timeout_s)
                yield from map(self._save_record, loop.run_search(searcher, executor, on_tick))
            for search_run in self.search_runs:
                yield from self._run_race(search_run, executor, on_tick, clock or RaceClock())
                clock = None

    def _run_race(
        self,
        search_run: SearchRun,
        executor: Executor,
        on_tick: loop.ProgressCallback | None,
        clock: RaceClock,
    ) -> Iterator[Record]:
        """Run or resume one race. The plan's budget is divided equally between its races."""
        dataset = search_run.ensemble_task.data.dataset
        budget_s = self.plan.budget_s / len(self.search_runs)
        log = RaceLog(dataset.name, dataset.fingerprint, budget_s, key=search_run.key)
        if self.study and not self.plan.force:
            log = next((race for race in self.study.manifest().races if race.key == log.key), log)
        resumed = [r for r in self.resumed if r.data.fingerprint == dataset.fingerprint]
        reserved_s = self.ablation_budget_s if dataset.suspect_columns else 0
        budget = TimeBudget(budget_s - reserved_s, clock, log.elapsed_s)
        log = replace(log, budget_s=budget_s)
        for record in search_run.run_race(resumed, budget, executor, on_tick):
            record = self._save_record(record)
            log = log.with_record(record, budget.spent_s, self.plan.metric)
            if self.study:
                self.study.log_race(log)
            yield record

    def _save_record(self, record: Record) -> Record:
        """Add the command to the record's provenance, and save it if there is a study."""
        record = record.with_provenance(command=self.plan.command, search=self.plan.search)
        if self.study:
            self.trust.add_cell(record.spec)  # a race runs variants of the planned cells
            if self.plan.force and record.is_failure:  # do not overwrite a successful record
                self.study.archive_record(self.study.get_record_path(record.cell))
            self.study.save_record(record)
        return record


def prepare_sweep(
    plan: Plan, study: Study | None = None, loader: DatasetLoader = load_cell_dataset
) -> Sweep:
    """Load the datasets of `plan`, and find the cells that have no reusable record.

    Parameters
    ----------
    plan : Plan
    study : Study, optional
        Its manifest gets the planned cells, and its outdated and damaged records are archived.
    loader : callable, default=load_cell_dataset
        Loads the dataset of a cell.

    Returns
    -------
    Sweep
    """
    tasks = build_tasks(plan.cells, loader)
    search_runs = [] if plan.search == "grid" else build_search_runs(plan, tasks)
    if search_runs:
        tasks = [search_run.ensemble_task for search_run in search_runs]
    cells = [task.resolve_cell(spec) for task in tasks for spec in task.cells]
    # Two files with the same content give the same key, and that cell runs once.
    planned = {cell.cell: cell for cell in cells}
    sweep = Sweep(plan, study, planned, tasks, search_runs)
    if study:
        for spec in plan.cells:
            sweep.trust.add_cell(spec)
        with study.lock("records"):
            sweep = _reconcile_with_study(sweep, study, cells)
    resumed_keys = {record.cell for record in sweep.resumed}
    pending = {planned[key].spec for key in planned.keys() - resumed_keys}
    tasks = [replace(task, cells=[s for s in task.cells if s in pending]) for task in tasks]
    return replace(sweep, tasks=[task for task in tasks if task.cells])


def _reconcile_with_study(sweep: Sweep, study: Study, cells: Sequence[ResolvedCell]) -> Sweep:
    """Add the plan to the manifest, archive the records it outdates, and restore those it needs."""
    plan, manifest = sweep.plan, study.manifest()
    records, damaged = study.read_records()
    # The new entries must be the latest, even if a record's machine has a clock that is ahead.
    timestamp = max([get_utc_timestamp(), *(record.finished for record in records)])
    entries = [*manifest.planned]
    entries += [
        PlannedCell.from_cell(cell, timestamp, plan.command, format_cell_name(cell))
        for cell in cells
    ]
    for path in damaged:
        study.archive_record(path)
    missing_keys = sweep.planned.keys() - {record.cell for record in records}
    restored = filter(None, map(study.restore_record, missing_keys))
    active = select_active_records([*records, *restored], entries)
    active_keys = {record.cell for record in active}
    outdated = [record for record in records if record.cell not in active_keys]
    # A command without a question that only adds cells to a study keeps the study's question.
    replaces_question = plan.question or active_keys <= sweep.planned.keys()
    latest_entries = set(select_latest_entries([*map(PlannedCell.from_record, records), *entries]))
    manifest = replace(
        manifest,
        question=plan.question if replaces_question else manifest.question,
        metric=plan.metric,
        limits=plan.limits,
        planned=[entry for entry in entries if entry in latest_entries],
    )
    for record in outdated:
        study.archive_record(study.get_record_path(record.cell))
    study.save_manifest(manifest)
    study.remove_orphan_files()
    resumed = _select_resumable_records(sweep, active)
    return replace(sweep, resumed=resumed, outdated=outdated, damaged=damaged)


def _select_resumable_records(sweep: Sweep, records: Sequence[Record]) -> list[Record]:
    """Select a grid's planned cells, or the single models that a race has run on its datasets.

    For a race, `sweep.planned` holds only the ensembles, which are always rebuilt.
    """
    if sweep.plan.force:
        return []
    if sweep.plan.search == "grid":
        return [record for record in records if record.cell in sweep.planned and record.is_reusable]
    fingerprints = {planned_cell.data.fingerprint for planned_cell in sweep.planned.values()}
    return [
        record
        for record in records
        if record.cell not in sweep.planned and not record.is_ensemble
        if record.data.fingerprint in fingerprints and not record.is_failure
        if sweep.trust.trusts_cell(record.spec)  # a race fits variants of the resumed cells
    ]
