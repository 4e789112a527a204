"""The searcher of `search=race`: a local search over cells within a time budget.

1. Run the starting points of `SearchSpace`, on a sample of the rows where all rows are too slow.
2. Try moves from each learner's best cell: an adjacent parameter value, another strategy or
   treatment, or more rows. Learners with a lower loss get more of the time.
3. After each fold, prune a cell that cannot win, exceeds a limit or would not finish in time.
4. Run the best cell under every other strategy, with time reserved for that.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from bench.results.metrics.registry import find_metric
from bench.results.record import PruneReason, Record
from bench.runner.aggregation import calibrate_completed_folds
from bench.runner.executors.protocol import Executor
from bench.runner.fold_cache import FoldedData
from bench.runner.search.budget import TimeBudget
from bench.runner.search.ensemble import compute_limit_fractions
from bench.runner.search.forecast import DurationModel
from bench.runner.search.leaderboard import Leaderboard
from bench.runner.search.space import SearchSpace
from bench.runner.task import Task
from bench.runner.task_state import TaskState
from bench.runner.trial import CellTermination
from bench.spec import CellSpec, Plan, compute_hash
from bench.utils import plugins

_PRUNE_MESSAGES: dict[PruneReason, str] = {
    "behind": "Behind the best cell of its learner, or far behind the best.",
    "too_slow": "It would not have finished within the budget.",
    "over_limit": "Over a limit on latency, training time or size.",
}

# The maximum fractions of the workers' total time for one cell: a starting point, and the best
# cell under another strategy.
_START_FRACTION, _VARIANT_FRACTION = 0.08, 0.15
_SAMPLE_SIZES = tuple(3_000 * 2**step for step in range(13))  # of training rows
_MIN_FINISHED_LEARNERS = 3  # before the best one gets more rows ahead of further starts
_MORE_ROWS = "more rows"


@dataclass(frozen=True)
class _Candidate:
    cell: CellSpec
    move: str = ""
    is_strategy_variant: bool = False  # needed to compare strategies, so never pruned by score


class Race:
    """A `Searcher` for one dataset. `leaderboard` holds the cells that have finished."""

    def __init__(
        self,
        plan: Plan,
        space: SearchSpace,
        data: FoldedData,
        budget: TimeBudget,
        executor: Executor,
    ) -> None:
        self._plan, self._space, self._data = plan, space, data
        self._budget, self._executor = budget, executor
        self.leaderboard = Leaderboard(find_metric(plan.metric))
        self._durations = DurationModel(data)
        for cell, reference_fit_s in space.starts.items():
            self._durations.set_prior(cell, reference_fit_s)
        self._starts, self._get_versions = list(space.starts), cache(plugins.get_code_versions)
        self._running: dict[TaskState, _Candidate] = {}
        # By config hash: whether the cell finished, or was started as a strategy variant.
        self._tried: dict[str, bool] = {}
        self._spent_s: dict[str, float] = defaultdict(float)

    def resume(self, records: Iterable[Record]) -> None:
        """Restore the state from an earlier run's records. Cells pruned for time may run again."""
        # A leader is replaced only by a clearly better cell, so the original order matters.
        for record in sorted(records, key=lambda record: record.finished):
            cell = record.spec
            is_current = (
                self._space.contains_cell(cell)
                and self.create_task(cell).compute_key(cell) == record.cell
            )
            if is_current and (record.is_reusable or record.prune_reason == "behind"):
                self._tried[compute_hash(cell.config)] = record.is_reusable
                for fold in record.folds:
                    self._durations.observe(cell, fold.metrics["fit_wall_s"])
                if record.status == "ok":
                    self.leaderboard.add_record(record)

    def create_task(self, cell: CellSpec) -> Task:
        """Create the single-cell task of `cell` on this race's data."""
        return Task([cell], self._data, self._get_versions(frozenset(cell.iter_targets())))

    def ask(self) -> TaskState | None:
        """Return the task whose next fold should start, or None.

        A running task precedes a new candidate if none of its folds is running, or if it would
        otherwise need over half of the remaining budget.
        """
        n_running_jobs = sum(len(state.running_jobs) for state in self._running)
        if n_running_jobs >= self._executor.n_workers:
            return None
        ready = [state for state in self._running if state.has_pending_trial]
        for state in ready:
            needs_parallel_folds = (
                state.trial_durations_s
                and self._estimate_remaining_s(state) > self._budget.remaining_s / 2
            )
            if not state.running_jobs or needs_parallel_folds:
                return state
        if candidate := next(self._iter_candidates(), None):
            return self._start_candidate(candidate)
        return next((state for state in ready if state.trial_durations_s), None)

    def tell(self, state: TaskState | None, records: list[Record]) -> list[Record]:
        """Handle an event, and return the records of the cells that finish or are pruned.

        With `state=None` only time has passed. With empty `records` one fold of `state` has
        finished, and otherwise its cell has.
        """
        self._budget.clock.tick(self._executor.is_compiling)
        if state is None:
            is_budget_exhausted = self._budget.remaining_s <= 0 and self.leaderboard.by_learner
            return [
                record
                for running in list(self._running)
                if is_budget_exhausted
                for record in self._prune_candidate(running, "too_slow")
            ]
        if state not in self._running:
            return records
        if not records:
            self._durations.observe(self._running[state].cell, state.trial_durations_s[-1])
            reason = self._find_prune_reason(state)
            return self._prune_candidate(state, reason) if reason else []
        (record,) = records
        if record.status == "timeout" and state.timeout_s != self._plan.timeout_s:
            self._durations.observe(record.spec, 2 * state.timeout_s)
            message = _PRUNE_MESSAGES["too_slow"]
            record = replace(record, status="pruned", message=message, prune_reason="too_slow")
        return [self._finish_candidate(state, record)]

    def _iter_candidates(self) -> Iterator[_Candidate]:
        """Yield the candidates that could start now, in order of priority."""
        if self._budget.remaining_s <= 0 and self.leaderboard.by_learner:
            return
        variants = self._list_strategy_variants()
        needed_s = sum(self._durations.predict_duration(candidate.cell) for candidate in variants)
        if (
            1.5 * needed_s / self._executor.n_workers
            > self._budget.remaining_s - 0.1 * self._budget.total_s
        ):
            yield from variants
        moves = self._list_moves()
        if len(self.leaderboard.by_learner) >= _MIN_FINISHED_LEARNERS:
            best_learner = self.leaderboard.best_entry.record.spec.learner.name
            yield from (
                candidate
                for candidate in moves
                if (candidate.move, candidate.cell.learner.name) == (_MORE_ROWS, best_learner)
            )
        starts = [
            self._select_initial_cell(cell) for cell in self._starts if self._is_untried(cell)
        ]
        starts = [cell for cell in starts if self._is_untried(cell)]
        starts.sort(
            key=lambda cell: (
                self._durations.predict_duration(cell) > self._to_worker_seconds(_START_FRACTION)
            )
        )
        if not (self.leaderboard.by_learner or self._running):  # run one, whatever its duration
            yield from map(_Candidate, starts[:1])
        yield from (_Candidate(cell) for cell in starts if self._is_within_budget(cell))
        yield from moves
        if not self._running:  # the best cell can no longer change
            yield from variants

    def _list_strategy_variants(self) -> list[_Candidate]:
        """List the best cell under each other strategy that is still to run, fastest first."""
        if not self.leaderboard.by_learner:
            return []
        cells = sorted(
            self._space.get_strategy_variants(self.leaderboard.best_record.spec),
            key=self._durations.predict_duration,
        )
        return [
            _Candidate(cell, cell.strategy.name, is_strategy_variant=True)
            for cell in cells
            if not self._tried.get(compute_hash(cell.config))
            and not any(
                candidate.cell.config == cell.config for candidate in self._running.values()
            )
            and self._durations.predict_duration(cell) < self._to_worker_seconds(_VARIANT_FRACTION)
            and self._is_within_budget(cell)
        ]

    def _list_moves(self) -> list[_Candidate]:
        """List each learner's next move, ordered by the learner's time spent over its weight."""
        prioritized = []
        for learner, results in self.leaderboard.by_learner.items():
            if not (time_weight := self.leaderboard.compute_time_weight(learner)):
                continue
            cell = results.leader.record.spec
            moves = list(self._space.iter_neighbors(cell))
            if not self._is_running_more_rows(learner):
                moves.append((_MORE_ROWS, self._increase_max_rows(cell)))
            moves.sort(key=lambda move: (move[0] != _MORE_ROWS, results.failed_moves[move[0]]))
            for move, neighbor in moves:
                if self._is_untried(neighbor) and self._is_within_budget(neighbor):
                    total_s = self._spent_s[learner] + self._durations.predict_duration(neighbor)
                    prioritized.append((total_s / time_weight, _Candidate(neighbor, move)))
                    break
        return [candidate for _, candidate in sorted(prioritized, key=lambda pair: pair[0])]

    def _list_subsampled_cells(self, cell: CellSpec) -> list[CellSpec]:
        """List copies of `cell` with increasing `max_rows`. The last one uses all rows."""
        sample_sizes = [
            n_rows for n_rows in _SAMPLE_SIZES if 1.3 * n_rows < self._durations.n_train_rows
        ]
        return [self._space.with_max_rows(cell, n_rows) for n_rows in (*sample_sizes, None)]

    def _select_initial_cell(self, cell: CellSpec) -> CellSpec:
        """Use all rows if that is fast enough, or else a small sample: only leaders get more."""
        sized_cells = self._list_subsampled_cells(cell)
        if self._durations.predict_duration(sized_cells[-1]) < self._to_worker_seconds(
            _START_FRACTION
        ):
            return sized_cells[-1]
        return (
            self._select_largest_sample(sized_cells, self._to_worker_seconds(_START_FRACTION) / 8)
            or sized_cells[0]
        )

    def _increase_max_rows(self, cell: CellSpec) -> CellSpec:
        """Return `cell` with the largest `max_rows` that takes up to 70% of the remaining budget.

        The limit is 15% until the growth of the learner's time with the rows has been measured.
        """
        count_rows, remaining_s = self._durations.count_train_rows, self._budget.remaining_s
        larger = [
            sized_cell
            for sized_cell in self._list_subsampled_cells(cell)
            if count_rows(sized_cell) > count_rows(cell)
        ]
        max_duration_s = remaining_s * (
            0.7 if self._durations.estimate_exponent(cell.learner.name) else 0.15
        )
        return self._select_largest_sample(larger, max_duration_s) or (larger or [cell])[0]

    def _select_largest_sample(
        self, sized_cells: list[CellSpec], max_duration_s: float
    ) -> CellSpec | None:
        return next(
            (
                cell
                for cell in reversed(sized_cells)
                if self._durations.predict_duration(cell) < max_duration_s
            ),
            None,
        )

    def _is_running_more_rows(self, learner: str) -> bool:
        candidates = self._running.values()
        return any(
            (candidate.move, candidate.cell.learner.name) == (_MORE_ROWS, learner)
            for candidate in candidates
        )

    def _is_untried(self, cell: CellSpec) -> bool:
        return compute_hash(cell.config) not in self._tried

    def _is_within_budget(self, cell: CellSpec) -> bool:
        return 1.1 * self._durations.predict_duration(cell) < self._budget.remaining_s

    def _to_worker_seconds(self, fraction: float) -> float:
        return fraction * self._budget.total_s * self._executor.n_workers

    def _estimate_remaining_s(self, state: TaskState) -> float:
        return len(state.pending_folds) * min(state.trial_durations_s)

    def _start_candidate(self, candidate: _Candidate) -> TaskState:
        self._tried[compute_hash(candidate.cell.config)] = candidate.is_strategy_variant
        full_size_config = self._space.with_max_rows(candidate.cell, None).config
        self._starts = [cell for cell in self._starts if cell.config != full_size_config]
        expected_s = self._durations.predict_duration(candidate.cell)
        self._spent_s[candidate.cell.learner.name] += expected_s
        timeout_s = self._plan.timeout_s
        if self.leaderboard.by_learner and not timeout_s:
            timeout_s = max(3 * expected_s, self._to_worker_seconds(_VARIANT_FRACTION))
        self._running[state := TaskState(self.create_task(candidate.cell), timeout_s)] = candidate
        return state

    def _find_prune_reason(self, state: TaskState) -> PruneReason | None:
        candidate = self._running[state]
        results = state.results[candidate.cell]
        fractions = compute_limit_fractions(results[min(results)].measures, self._plan.limits)
        if max(fractions, default=0) > 1:
            return "over_limit"
        if not self.leaderboard.by_learner:
            return None
        if self._estimate_remaining_s(state) > self._executor.n_workers * self._budget.remaining_s:
            return "too_slow"
        # After half of the folds, pruning saves little, and the ensemble may use the cell.
        if candidate.is_strategy_variant or len(results) > len(state.pending_folds):
            return None
        calibrated = calibrate_completed_folds(results, self._data)
        return (
            None if self.leaderboard.can_win(candidate.cell.learner.name, *calibrated) else "behind"
        )

    def _prune_candidate(self, state: TaskState, reason: PruneReason) -> list[Record]:
        termination = CellTermination("pruned", _PRUNE_MESSAGES[reason])
        record = state.terminate_cell(self._running[state].cell, termination)
        record = replace(record, prune_reason=reason)
        return [self._finish_candidate(state, record)]

    def _finish_candidate(self, state: TaskState, record: Record) -> Record:
        """Add `record` to the leaderboard and the duration model, and update `failed_moves`."""
        candidate, is_new_leader = self._running.pop(state), False
        if record.status == "ok":
            self._tried[compute_hash(candidate.cell.config)] = True
            self._durations.observe(
                candidate.cell, sum(state.trial_durations_s) / len(state.trial_durations_s)
            )
            is_new_leader = self.leaderboard.add_record(record)
        if results := self.leaderboard.by_learner.get(candidate.cell.learner.name):
            results.failed_moves[candidate.move] = (
                -1 if is_new_leader else max(results.failed_moves[candidate.move], 0) + 1
            )
        return record
