"""Compose the config of every cell of a sweep with few calls to Hydra, which is slow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.default_element import ResultDefault
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import MISSING, Container, DictConfig, OmegaConf, read_write

from bench.utils.config_groups import CONFIG_GROUPS
from bench.utils.errors import UserError

type Config = dict[str, Any]  # plain YAML data
type Choices = Mapping[str, str | None]  # the option of each group, by its command-line key
type _Overrides = tuple[str, ...]


@dataclass(frozen=True)
class ComposedConfig:
    """The result of a composition.

    Attributes
    ----------
    config : dict
        The config without its `hydra` node. Interpolations are not resolved.
    choices : dict
        The selected option of each group, or None.
    hydra : DictConfig
        The `hydra` node.
    """

    config: Config
    choices: dict[str, str | None]
    hydra: DictConfig = field(repr=False)

    @classmethod
    def from_hydra(cls, config: DictConfig, hydra: DictConfig) -> Self:
        plain_config = _to_dict(config)
        plain_config.pop("hydra", None)
        choices = {
            group: option
            for group, option in hydra.runtime.choices.items()
            if group.split("/")[0] != "hydra"
        }
        return cls(plain_config, dict.fromkeys((*CONFIG_GROUPS, "experiment")) | choices, hydra)

    def get_sweep_params(self, include_grids: bool) -> list[Config]:
        """Get `hydra.sweeper.params`, merged with each of its `grids` if `include_grids`."""
        sweeper = _to_dict(self.hydra.sweeper)
        params, grids = sweeper.get("params") or {}, sweeper.get("grids") or [{}]
        if not isinstance(grids, list) or not all(
            isinstance(grid, dict) for grid in (params, *grids)
        ):
            raise UserError(
                "hydra.sweeper.params must be a mapping, and hydra.sweeper.grids a list of "
                "mappings."
            )
        return [params | grid for grid in grids] if include_grids else [params]


class Composer:
    """Compose configs as Hydra does, with one call to Hydra for each experiment.

    An option of a built-in group is selected by replacing that group's node in the experiment's
    config. Where an option can change anything outside its node, Hydra composes the whole config.

    Parameters
    ----------
    loader : ConfigLoader
    config_name : str, default="config"
        The primary config.
    hydra_overrides : tuple of str, default=()
        Overrides of Hydra's settings, such as its search path. They apply to every composition.
    """

    def __init__(
        self, loader: ConfigLoader, config_name: str = "config", hydra_overrides: _Overrides = ()
    ) -> None:
        self.loader, self.config_name, self.hydra_overrides = loader, config_name, hydra_overrides
        self._compositions: dict[_Overrides, ComposedConfig] = {}
        self.get_options = cache(self._list_options)
        self._get_defaults = cache(self._compute_defaults)
        self._get_file = cache(self._load_file)
        self._get_node = cache(self._merge_node)

    def compose(self, choices: Choices) -> ComposedConfig:
        """Compose the config that has these options."""
        base_overrides = self.format_overrides(
            {group: option for group, option in choices.items() if group not in CONFIG_GROUPS}
        )
        built_in_choices = {
            group: option for group, option in choices.items() if group in CONFIG_GROUPS
        }
        nodes = {
            group: self._get_node(base_overrides, group, option)
            for group, option in built_in_choices.items()
        }
        if None in nodes.values():
            return self._compose_with_hydra(self.format_overrides(choices))
        base = self._compose_with_hydra(base_overrides)
        return replace(base, config=base.config | nodes, choices=base.choices | built_in_choices)

    def format_overrides(self, choices: Choices) -> _Overrides:
        """Format `choices` as Hydra overrides, after `hydra_overrides`."""
        overrides = (
            f"~{group}" if option is None else f"{group}='{option}'"
            for group, option in choices.items()
        )
        return (*self.hydra_overrides, *overrides)

    def get_sweeper_name(self, choices: Choices) -> str | None:
        """Get the option of `hydra/sweeper` in the config that has these options."""
        _, all_choices = self._get_defaults(self.format_overrides(choices))
        return all_choices.get("hydra/sweeper")

    def cache_composition(self, choices: Choices, config: DictConfig) -> None:
        """Store a config that Hydra has already composed for `choices`."""
        self._compositions[self.format_overrides(choices)] = _to_shared_config(config)

    def _compose_with_hydra(self, overrides: _Overrides) -> ComposedConfig:
        if overrides not in self._compositions:
            config = self.loader.load_configuration(
                self.config_name, [*overrides], RunMode.MULTIRUN
            )
            self._compositions[overrides] = _to_shared_config(config)
        return self._compositions[overrides]

    def _list_options(self, group: str) -> list[str]:
        search_paths = [item for item in self.hydra_overrides if "hydra.searchpath" in item]
        # The primary config is read again only if it can extend the search path.
        config_name = self.config_name if search_paths or self.config_name != "config" else None
        return self.loader.get_group_options(group, config_name=config_name, overrides=search_paths)

    def _compute_defaults(self, overrides: _Overrides) -> tuple[list[ResultDefault], Choices]:
        """Compute the defaults list without Hydra's own entries, and the option of every group."""
        result = self.loader.compute_defaults_list(self.config_name, [*overrides], RunMode.MULTIRUN)
        defaults = [item for item in result.defaults if str(item.package).split(".")[0] != "hydra"]
        return defaults, result.overrides.known_choices

    def _merge_node(self, overrides: _Overrides, group: str, option: str | None) -> Config | None:
        """Merge the node of `group` with `option`. Return None if it needs a full composition."""
        layers, is_replaced = [], False
        defaults, _ = self._get_defaults(overrides)
        for default in defaults:
            file = self._get_file(str(default.config_path))
            if file is None or "${" in str(_to_dict(file.config).get("defaults")):
                return None
            if default.override_key == group:
                option_file = self._get_file(f"{group}/{option}")
                if option_file is None or not all(map(_is_group_local, (file, option_file))):
                    return None
                layers.append(_to_dict(option_file.config))
                is_replaced = default.package == group
            elif default.package == "":
                layers.append(_to_dict(file.config).get(group, {}))
            elif str(default.package).split(".")[0] == group:
                return None
        if not is_replaced or not all(isinstance(layer, dict) for layer in layers):
            return None
        return _to_dict(OmegaConf.merge(*layers))

    def _load_file(self, path: str) -> ConfigResult | None:
        sources = (source for source in self.loader.get_sources() if source.is_config(path))
        source = next(sources, None)
        return source.load_config(path) if source else None


def _to_shared_config(config: DictConfig) -> ComposedConfig:
    """Convert a composition that several cells will share."""
    with read_write(config.hydra.job):
        config.hydra.job.override_dirname = MISSING  # the sweep's value is wrong for every cell
    return ComposedConfig.from_hydra(config, config.hydra)


def _to_dict(config: Container) -> Config:
    return cast(Config, OmegaConf.to_container(config))


def _is_group_local(file: ConfigResult) -> bool:
    """Check that an option file sets keys in the node of its group only."""
    return file.header["package"] is None and "defaults" not in file.config
