"""The cells that a race may try: its starting points, and the neighbors of a cell."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

from bench.results.metrics.registry import find_metric
from bench.runner.search.starts import StartingPoint, load_starting_points
from bench.spec import CellSpec, LearnerSpec, Plan
from bench.spec.options import OptionSpec

_STRATEGIES = ("native", "ovr", "ovo", "ecoc")
# A race starts with the first treatment.
_TREATMENTS = ("threshold", "class_weight", "smote")
_TREATMENTS_FOR_ROW_WEIGHTED_METRICS = ("none", "class_weight")
_DEFAULT_FIT_S = 0.3  # the reference time of a learner that is not in starts.yaml


def list_race_options(metric: str, overridden_keys: Collection[str]) -> dict[str, Sequence[str]]:
    """List the option names that a race tries, for each group that is not in `overridden_keys`."""
    is_row_weighted = find_metric(metric).class_weighting in ("by_row", "chance_corrected")
    names_by_group: dict[str, Sequence[str]] = {
        "learner": list(dict.fromkeys(start.learner for start in load_starting_points())),
        "strategy": _STRATEGIES,
        "imbalance": _TREATMENTS_FOR_ROW_WEIGHTED_METRICS if is_row_weighted else _TREATMENTS,
    }
    return {group: names for group, names in names_by_group.items() if group not in overridden_keys}


class SearchSpace:
    """The variations of learner, strategy and imbalance treatment on one dataset.

    Parameters
    ----------
    plan : Plan
        Its `overridden_keys` are never varied. Its `race_options` provide the other options.
    planned_cells : sequence of CellSpec
        The plan's cells on this dataset.
    template : CellSpec
        Provides everything that is not varied, including the race's `cv`.
    """

    def __init__(self, plan: Plan, planned_cells: Sequence[CellSpec], template: CellSpec) -> None:
        self._overridden_keys = plan.overridden_keys
        self._planned_cells, self._template = planned_cells, template
        default_names = list_race_options(plan.metric, plan.overridden_keys)
        self._options = dict(plan.race_options.get(planned_cells[0].problem_hash, {}))
        self._names: dict[str, Sequence[str]] = {}
        for group in ("learner", "strategy", "imbalance"):
            planned: list[OptionSpec] = [getattr(cell, group) for cell in planned_cells]
            # The first planned cell with an option takes precedence.
            self._options |= {(group, option.name): option for option in reversed(planned)}
            planned_names = list(dict.fromkeys(option.name for option in planned))
            self._names[group] = default_names.get(group, planned_names)

    @cached_property
    def starts(self) -> dict[CellSpec, float]:
        """The starting cells in the order in which to try them, each with its reference time."""
        points = load_starting_points()
        starts = {
            self._build_start(point): point.fit_s
            for point in points
            if point.learner in self._names["learner"]
        }
        if any(key.partition(".")[0] == "learner" for key in self._overridden_keys):
            reference_s = {point.learner: point.fit_s for point in reversed(points)}
            for cell in self._planned_cells:
                fit_s = reference_s.get(cell.learner.name, _DEFAULT_FIT_S)
                start = self._build_start(StartingPoint(cell.learner.name, "native", fit_s))
                starts[start.with_options(learner=cell.learner)] = fit_s
        return starts

    def iter_neighbors(self, cell: CellSpec) -> Iterator[tuple[str, CellSpec]]:
        """Yield each cell that differs from `cell` by one move, with the name of the move."""
        for key, values in self._get_base_learner(cell).search_space.items():
            if self._may_vary(key):
                settings = _get_settings(cell.resolve_references("learner").learner)
                for direction, value in _find_adjacent(settings.get(key, values[0]), values):
                    yield f"{key} {direction}", self._with_settings(cell, {key: value})
        for group in ("imbalance", "strategy"):
            for name in self._names[group]:
                yield name, self._with_option(cell, group, name)

    def contains_cell(self, cell: CellSpec) -> bool:
        """Check whether this race could have produced `cell`. Its data is not compared."""
        if _get_fixed_nodes(cell) != _get_fixed_nodes(self._template):
            return False
        if cell.learner.name not in {start.learner.name for start in self.starts}:
            return False
        return (
            cell.strategy.name in self._names["strategy"]
            and cell.imbalance.name in self._names["imbalance"]
            and all(
                self._may_vary(key) or cell.learner.estimator.get(key) == value
                for key, value in self._get_base_learner(cell).estimator.items()
            )
        )

    def get_strategy_variants(self, cell: CellSpec) -> list[CellSpec]:
        """Return `cell` under each strategy of the race, including its own."""
        return [self._with_option(cell, "strategy", name) for name in self._names["strategy"]]

    def with_max_rows(self, cell: CellSpec, max_rows: int | None) -> CellSpec:
        """Return `cell` with this `learner.max_rows`, unless the user has set that key."""
        if "learner.max_rows" in self._overridden_keys:
            return cell
        return cell.with_options(learner=cell.learner.with_values(max_rows=max_rows))

    def _build_start(self, point: StartingPoint) -> CellSpec:
        strategies = self._names["strategy"]
        strategy = point.strategy if point.strategy in strategies else strategies[0]
        cell = self._with_option(self._template, "learner", point.learner)
        cell = self._with_option(cell, "strategy", strategy)
        cell = self._with_option(cell, "imbalance", self._names["imbalance"][0])
        settings = {**point.parameters, "encoding": point.encoding}
        settings = {key: value for key, value in settings.items() if value and self._may_vary(key)}
        return self._with_settings(cell, settings)

    def _may_vary(self, key: str) -> bool:
        return not {f"learner.{key}", f"learner.estimator.{key}"} & self._overridden_keys

    def _get_base_learner(self, cell: CellSpec) -> LearnerSpec:
        """Get the learner of `cell` as it was composed, before any move."""
        return cast(LearnerSpec, self._options["learner", cell.learner.name])

    def _with_option(self, cell: CellSpec, group: str, name: str) -> CellSpec:
        option = self._options[group, name]
        is_threshold = (group, name) == ("imbalance", "threshold")
        if is_threshold and "imbalance.scope" not in self._overridden_keys:
            option = option.with_values(scope="global")  # needs no additional fit
        return cell.with_options(**{group: option})

    def _with_settings(self, cell: CellSpec, changes: Mapping[str, Any]) -> CellSpec:
        """Change estimator parameters or the encoding.

        If the learner's file omits a key, the key's first search value is its default. It is
        omitted again at that value, so that one model has one cell key.
        """
        base = self._get_base_learner(cell)
        base_settings = _get_settings(base)
        defaults = {
            key: values[0] for key, values in base.search_space.items() if key not in base_settings
        }
        settings = {
            key: value
            for key, value in (_get_settings(cell.learner) | dict(changes)).items()
            if key not in defaults or value != defaults[key]
        }
        encoding = settings.pop("encoding", None)
        learner = cell.learner.with_values(estimator=settings, encoding=encoding)
        return cell.with_options(learner=learner)


def _get_fixed_nodes(cell: CellSpec) -> dict[str, object]:
    excluded = ("dataset", "learner", "strategy", "imbalance")
    return {key: node for key, node in cell.config.items() if key not in excluded}


def _get_settings(learner: LearnerSpec) -> dict[str, Any]:
    """Get the values that a race can vary: the estimator's parameters, and the encoding."""
    return {**learner.estimator, **({"encoding": learner.encoding} if learner.encoding else {})}


def _find_adjacent(current: Any, values: Sequence[Any]) -> list[tuple[str, Any]]:
    """Find the next value "up" and "down" from `current`, which need not be in `values`."""
    if current in values:
        index = values.index(current)
        below, above = values[:index], values[index + 1 :]
    elif all(isinstance(value, int | float) for value in (current, *values)):
        below = [value for value in values if value < current]
        above = [value for value in values if value > current]
    else:
        below, above = [], values
    return [*(("up", value) for value in above[:1]), *(("down", value) for value in below[-1:])]
