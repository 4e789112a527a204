"""Add the working directory's conf/ to the search path, and experiments/ as `experiment`."""

from pathlib import Path

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf

from bench.utils.config_groups import BUILT_IN_ROOT, EXTRA_CONFIG_DIRECTORY
from bench.utils.errors import UserError


class OptionSource(ConfigSource):
    """A directory of configs. Unlike Hydra's file source, its errors name the invalid file."""

    @staticmethod
    def scheme() -> str:
        return "options"

    def available(self) -> bool:
        return Path(self.path).is_dir()

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._resolve_file(config_path)
        try:
            header = self._get_header_dict(path.read_text(encoding="utf-8"))
            config = OmegaConf.load(path)
        except RecursionError:
            raise UserError(f"{path} is nested too deeply.") from None
        except (OSError, ValueError, AssertionError) as error:
            raise UserError(f"Cannot read {path} as YAML in UTF-8: {error}") from error
        if not isinstance(config, DictConfig):
            raise UserError(f"{path} must contain a mapping, got a list.")
        return ConfigResult(self.provider, self.full_path(), config, header)

    def is_config(self, config_path: str) -> bool:
        return self._resolve_file(config_path).is_file()

    def is_group(self, config_path: str) -> bool:
        return self._resolve_path(config_path).is_dir()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        names: list[str] = []
        for path in self._resolve_path(config_path).iterdir():
            self._list_add_result(names, f"{config_path}/{path.name}", path.name, results_filter)
        return sorted(set(names))

    def _resolve_path(self, config_path: str) -> Path:
        return Path(self.path, config_path.lstrip("/"))

    def _resolve_file(self, config_path: str) -> Path:
        return self._resolve_path(config_path.removesuffix(".yaml") + ".yaml")


class ExperimentSource(OptionSource):
    """Exposes `ROOT/experiments`, and nothing else of ROOT, as the group `experiment`."""

    @staticmethod
    def scheme() -> str:
        return "experiments"

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        result.header["package"] = "_global_"  # in any other package its keys have no effect
        return result

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("experiment/") and super().is_config(config_path)

    def is_group(self, config_path: str) -> bool:
        return config_path == "experiment" and super().is_group(config_path)

    def _resolve_path(self, config_path: str) -> Path:
        return super()._resolve_path(config_path.replace("experiment", "experiments", 1))


class BenchSearchPath(SearchPathPlugin):
    """Add the project's sources if the application is bench, and any `--config-dir`."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if any(str(BUILT_IN_ROOT / "conf") in entry.path for entry in search_path.get_path()):
            _add_project_sources(search_path)
        if directory := EXTRA_CONFIG_DIRECTORY.get():
            search_path.append("command-line", f"file://{directory}")


def _add_project_sources(search_path: ConfigSearchPath) -> None:
    search_path.append("bench", f"experiments://{BUILT_IN_ROOT}")
    search_path.prepend("working directory", f"experiments://{Path.cwd()}")
    if Path("conf").is_dir():
        search_path.prepend("working directory", f"options://{Path.cwd() / 'conf'}")
