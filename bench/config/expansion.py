"""Expand the axes of a sweep into combinations, each with one value of every axis."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice, product
from typing import Any

from hydra.core.override_parser.types import IntervalSweep

from bench.config.composer import Choices, ComposedConfig, Composer, Config
from bench.config.interpolation import resolve_config
from bench.config.overrides import MAX_CELLS, Axis, build_unknown_name_error, parse_sweep_params
from bench.config.values import list_settable_keys, with_value
from bench.utils.config_groups import CONFIG_GROUPS
from bench.utils.errors import UserError

type ValueOverrides = dict[str, Any]  # by dotted key; the options of groups are not included


@dataclass(frozen=True)
class Combination:
    """One value of every axis.

    Attributes
    ----------
    composed : ComposedConfig
        The config with `value_overrides` applied.
    value_overrides : dict
        The overrides that apply to the selected options.
    overridden_keys : collection of str
        Every key and group that the command or its experiment sets.
    start_time : datetime
        The value of `${now:...}`.
    grid : AxisGrid or None
        The grid that contains the combination. None for a job of an external sweeper.
    """

    composed: ComposedConfig
    value_overrides: ValueOverrides
    overridden_keys: Collection[str]
    start_time: datetime
    grid: AxisGrid | None = None

    @property
    def choices(self) -> Choices:
        return self.composed.choices

    def resolve_config(self) -> Config:
        """Return the config with its interpolations resolved."""
        return resolve_config(self.composed, self.start_time)

    def with_options(self, **options: str) -> Combination:
        """Return the combination with other options, and the overrides that apply to them."""
        if self.grid is None:
            raise UserError("search=race selects its own cells. Remove the hydra/sweeper override.")
        return self.grid.select_combination({**self.choices, **self.value_overrides, **options})


@dataclass
class _KeyUsage:
    """The keys that applied to some config, and for each other key the configs that lack it."""

    applied_keys: set[str] = field(default_factory=set)
    configs_without_key: dict[str, list[Config]] = field(default_factory=lambda: defaultdict(list))

    def check_applies(self, axis: Axis, config: Config) -> bool:
        """Return whether `axis` can be set in `config`, and record the result."""
        if axis.adds_key or axis.key in list_settable_keys(config, axis.key):
            self.applied_keys.add(axis.key)
            return True
        if axis.key not in self.applied_keys:
            self.configs_without_key[axis.key].append(config)
        return False

    def reject_unused_keys(self) -> None:
        for key, configs in self.configs_without_key.items():
            if key not in self.applied_keys:
                raise _build_unknown_key_error(key, configs)


@dataclass(frozen=True)
class AxisGrid:
    """The Cartesian product of `axes`.

    A value axis multiplies only the options that have its key. Other options occur once.
    """

    composer: Composer
    axes: Mapping[str, Axis]
    start_time: datetime

    def iter_combinations(self, usage: _KeyUsage) -> Iterator[Combination]:
        options_by_group = {
            _format_group_key(axis): axis.values for axis in self.axes.values() if axis.is_group
        }
        value_axes = [axis for axis in self.axes.values() if not axis.is_group]
        _check_size(math.prod(map(len, options_by_group.values())))
        may_exceed_limit = math.prod(len(axis.values) for axis in value_axes) > MAX_CELLS
        for options in product(*options_by_group.values()):
            composed = self.composer.compose(dict(zip(options_by_group, options, strict=True)))
            if may_exceed_limit:
                applicable = (a for a in value_axes if usage.check_applies(a, composed.config))
                _check_size(math.prod(len(axis.values) for axis in applicable))
            for config, overrides in _apply_value_axes(composed.config, value_axes, {}, usage):
                yield Combination(
                    replace(composed, config=config), overrides, self.axes, self.start_time, self
                )

    def select_combination(self, values: Mapping[str, object]) -> Combination:
        """Build the combination that has `values`, and the first value of every other axis."""
        axes = {
            key: replace(axis, values=[values.get(key, axis.values[0])])
            for key, axis in self.axes.items()
        }
        axes |= {
            group: Axis(group, [values[group]], is_group=True)
            for group in CONFIG_GROUPS
            if values.get(group)
        }
        combination = next(replace(self, axes=axes).iter_combinations(_KeyUsage()))
        return replace(combination, overridden_keys=self.axes, grid=self)


def expand_axes(composer: Composer, axes: Mapping[str, Axis]) -> list[Combination]:
    """List the combinations of the command's `axes` and the sweeps of its experiments.

    Raises
    ------
    UserError
        If a key applies to no option, or there are more than `MAX_CELLS` combinations.
    """
    grids, usage = list(_iter_grids(composer, axes)), _KeyUsage()
    for axis in (axis for grid in grids for axis in grid.axes.values()):
        if isinstance(axis.values[0], IntervalSweep):
            raise UserError(
                f"An interval of {axis.key} has no fixed values. List them, or use range()."
            )
    all_combinations = (item for grid in grids for item in grid.iter_combinations(usage))
    combinations = list(islice(all_combinations, MAX_CELLS + 1))
    _check_size(len(combinations))
    usage.reject_unused_keys()
    return combinations


def check_keys(composer: Composer, axes: Mapping[str, Axis]) -> None:
    """Raise a `UserError` for a key that applies to no option, without expanding its values."""
    usage = _KeyUsage()
    for grid in _iter_grids(composer, axes):
        single_value_axes = {
            key: axis if axis.is_group else replace(axis, values=axis.values[:1])
            for key, axis in grid.axes.items()
        }
        list(replace(grid, axes=single_value_axes).iter_combinations(usage))
    usage.reject_unused_keys()


def _iter_grids(composer: Composer, axes: Mapping[str, Axis]) -> Iterator[AxisGrid]:
    """Yield the grids of each experiment. An axis in `axes` replaces the experiment's."""
    start_time = datetime.now()
    experiments = axes.get("experiment")
    for name in experiments.values if experiments else [None]:
        experiment_axis = {"experiment": replace(experiments, values=[name])} if experiments else {}
        composed = composer.compose({"experiment": name} if experiments else {})
        search = axes["search"].values[0] if "search" in axes else composed.config.get("search")
        for params in composed.get_sweep_params(include_grids=search == "grid"):
            grid_axes = {**parse_sweep_params(params, composer), **axes, **experiment_axis}
            yield AxisGrid(composer, grid_axes, start_time)


def _check_size(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise UserError(
            f"This sweep has over {MAX_CELLS:,} cells. Sweep fewer values, or split it into "
            "several commands with one study=NAME."
        )


def _format_group_key(axis: Axis) -> str:
    """Keep the `+` of a user's group only: built-in groups are always in the defaults list."""
    is_built_in = axis.key in (*CONFIG_GROUPS, "experiment")
    return f"+{axis.key}" if axis.adds_key and not is_built_in else axis.key


def _apply_value_axes(
    config: Config, axes: Sequence[Axis], overrides: ValueOverrides, usage: _KeyUsage
) -> Iterator[tuple[Config, ValueOverrides]]:
    """Yield `config` with each combination of the applicable `axes`, and the values set."""
    if not axes:
        yield config, overrides
    elif usage.check_applies(axis := axes[0], config):
        for value in axis.values:
            updated = with_value(config, axis.key.split("."), axis, value)
            yield from _apply_value_axes(updated, axes[1:], overrides | {axis.key: value}, usage)
    else:
        yield from _apply_value_axes(config, axes[1:], overrides, usage)


def _build_unknown_key_error(key: str, configs: list[Config]) -> UserError:
    group, _, name = key.partition(".")
    for node in ("estimator", "code", "rule", "treatment", "sampler"):
        nested_key = f"{group}.{node}.{name}"
        if any(nested_key in list_settable_keys(config, nested_key) for config in configs):
            return UserError(f"Unknown key '{key}'. The {group}'s parameter is {nested_key}.")
    valid_keys = {other: None for config in configs for other in list_settable_keys(config, key)}
    return build_unknown_name_error("key", key, valid_keys if name else [*valid_keys, "experiment"])
