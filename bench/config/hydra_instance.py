"""Create Hydra's application object and start a multirun, on Hydra 1.3 and 1.4."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from bench.utils.config_groups import BUILT_IN_ROOT, EXTRA_CONFIG_DIRECTORY

if TYPE_CHECKING:
    from hydra._internal.hydra import Hydra

type HydraApplication = Hydra  # Hydra does not export this class

_IS_HYDRA_1_3 = hydra.__version__.startswith("1.3.")
# Hydra 1.3 warns if `version_base` is omitted, and Hydra 1.4 warns if it is passed.
_VERSION_BASE = {"version_base": "1.3"} if _IS_HYDRA_1_3 else {}


def create_hydra(
    config_path: Path | None = None, extra_directory: Path | None = None
) -> HydraApplication:
    """Create a private instance, and leave the caller's global instance, if any, unchanged.

    `config_path` replaces the built-in configs, and `extra_directory` is searched after them.
    """
    global_hydra = GlobalHydra.instance()
    caller_instance = global_hydra.hydra
    global_hydra.clear()
    try:
        with EXTRA_CONFIG_DIRECTORY.set(extra_directory):
            directory = str(config_path or BUILT_IN_ROOT / "conf")
            hydra.initialize_config_dir(directory, job_name="bench", **_VERSION_BASE)
        assert global_hydra.hydra is not None
        return global_hydra.hydra
    finally:
        global_hydra.hydra = caller_instance


@contextmanager
def open_multirun(
    application: HydraApplication, config_name: str, overrides: list[str]
) -> Iterator[DictConfig]:
    """Start a multirun under `BenchSweeper`, yield its config, and end it after the block.

    On entry Hydra configures logging and calls the `on_multirun_start` callbacks. On exit the
    `on_multirun_end` callbacks are called as the installed Hydra would: after an exception only
    from 1.4 on, which also keeps `HydraConfig` set during a multirun.
    """
    # The task function is never called: `BenchSweeper.sweep` launches no job.
    config, callbacks = application.multirun(config_name, lambda config: None, overrides)
    if _IS_HYDRA_1_3:
        yield config
        callbacks.on_multirun_end(config=config, config_name=config_name)
        return
    hydra_config = HydraConfig.instance()
    previous_config = hydra_config.cfg
    hydra_config.set_config(config)
    try:
        yield config
    finally:
        callbacks.on_multirun_end(config=config, config_name=config_name)
        hydra_config.cfg = previous_config
