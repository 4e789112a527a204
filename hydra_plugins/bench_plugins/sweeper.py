"""The default sweeper of `bench run`, which leaves planning and running to its caller."""

from copy import copy

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class BenchSweeper(Sweeper):
    """Return the composed config to `bench.config.hydra_instance.open_multirun`, and run no job.

    `params` and `grids` are accepted and ignored. The planner reads them from the config of each
    experiment, because one sweep can include several experiments.
    """

    def __init__(self, params: object = None, grids: object = None) -> None:
        pass

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> tuple[DictConfig, object]:
        """Return the config, and the callbacks for the caller to notify after the last cell."""
        assert self.config is not None and self.hydra_context is not None
        # Hydra calls `on_multirun_end` as soon as this returns, so it is left with no callbacks.
        pending_callbacks = copy(self.hydra_context.callbacks)
        self.hydra_context.callbacks.callbacks = []
        return self.config, pending_callbacks
