"""Read the command line of `bench run` with Hydra, and plan its sweep.

With the default sweeper, `plan_command_line` gives its caller the plans to run. With any other
sweeper, such as `hydra/sweeper=basic`, Hydra chooses the jobs, so it gives an `ExternalSweep`.
"""

import argparse
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from bench.config.composer import Choices, ComposedConfig, Composer
from bench.config.errors import translate_hydra_errors
from bench.config.expansion import Combination, check_keys, expand_axes
from bench.config.flags import HydraFlagParser
from bench.config.hydra_instance import HydraApplication, create_hydra, open_multirun
from bench.config.overrides import Axis, parse_axes, parse_override
from bench.config.planning import build_plans
from bench.config.secret_overrides import move_secrets_to_environment, redact_sweep_config
from bench.spec import Plan
from bench.utils.errors import UserError
from bench.utils.redaction import redact_secrets

type JobFunction = Callable[[Plan], float]  # runs a plan of one cell, and returns its score


@dataclass(frozen=True)
class ExternalSweep:
    """A sweep whose jobs another Hydra sweeper chooses, and a Hydra launcher runs."""

    hydra: HydraApplication
    config_name: str
    overrides: list[str]
    command: str

    def launch(self, run_job: JobFunction) -> None:
        """Run all jobs. `run_job` must be picklable, as a launcher can use other processes."""
        self.hydra.multirun(self.config_name, _JobTask(run_job, self.command), self.overrides)


@dataclass(frozen=True)
class _JobTask:
    """The Hydra task function of an `ExternalSweep`: plans one job's cell, and runs it."""

    run_job: JobFunction
    command: str
    start_time: datetime = field(default_factory=datetime.now)

    def __call__(self, config: DictConfig) -> float:
        hydra_config = cast(DictConfig, HydraConfig.get())
        is_first_job = not hydra_config.job.get("num")
        if is_first_job:
            redact_sweep_config(Path(hydra_config.runtime.cwd, hydra_config.sweep.dir))
        composed = ComposedConfig.from_hydra(config, hydra_config)
        overrides = {
            override.key_or_group: override.value()
            for override in map(parse_override, hydra_config.overrides.task)
        }
        values = {key: value for key, value in overrides.items() if key not in composed.choices}
        with translate_hydra_errors():
            combination = Combination(composed, values, overrides, self.start_time)
            (plan,) = build_plans([combination], self.command)
        return self.run_job(plan)


@contextmanager
def plan_command_line(
    arguments: list[str], on_expanded: Callable[[int], None] | None = None
) -> Iterator[list[Plan] | ExternalSweep]:
    """Plan the sweep of a `bench run` command line.

    Run the result inside the `with` block. There, the environment holds the command line's
    secrets and its `tracking_uri`, and Hydra's `on_multirun_end` callbacks are still pending.

    Parameters
    ----------
    arguments : list of str
        Overrides and Hydra flags, without `bench run`.
    on_expanded : callable, optional
        Called with the number of combinations before they are planned, which can be slow.

    Yields
    ------
    list of Plan or ExternalSweep
        The list is empty after a flag such as `--help` or `--cfg`, whose text Hydra prints.
    """
    with move_secrets_to_environment(arguments) as redacted_arguments, translate_hydra_errors():
        flags = HydraFlagParser().parse_arguments(redacted_arguments)
        hydra_overrides = tuple(
            override for override in flags.overrides if parse_override(override).is_hydra_override()
        )
        task_overrides = [item for item in flags.overrides if item not in hydra_overrides]
        hydra = create_hydra(
            _resolve_directory("--config-path", flags.config_path),
            _resolve_directory("--config-dir", flags.config_dir),
        )
        composer = Composer(hydra.config_loader, flags.config_name, hydra_overrides)
        command = _format_stored_command(redacted_arguments)
        axes = parse_axes(task_overrides, composer)
        experiment = _get_first_experiment(axes)
        is_info_request = flags.help or flags.hydra_help or flags.cfg or flags.info

        if not is_info_request and composer.get_sweeper_name(experiment) == "bench":
            overrides = list(composer.format_overrides(experiment))
            with open_multirun(hydra, flags.config_name, overrides) as config:
                _check_launcher(config)
                composer.cache_composition(experiment, config)
                combinations = expand_axes(composer, axes)
                if on_expanded:
                    on_expanded(len(combinations))
                yield build_plans(combinations, command)
            return

        check_keys(composer, axes)
        overrides = [*hydra_overrides, *_force_value_overrides(task_overrides, axes)]
        if is_info_request:
            _print_info(hydra, flags, overrides)
            yield []
        else:
            yield ExternalSweep(hydra, flags.config_name, overrides, command)


def _check_launcher(config: DictConfig) -> None:
    if (launcher := config.hydra.runtime.choices["hydra/launcher"]) != "basic":
        raise UserError(f"To use the {launcher} launcher, add hydra/sweeper=basic.")


def _force_value_overrides(overrides: list[str], axes: dict[str, Axis]) -> list[str]:
    """Prefix `++`, without which Hydra rejects keys that no file lists, as most parameters are."""
    value_keys = {key for key, axis in axes.items() if not axis.is_group}
    return [f"++{item}" if item.partition("=")[0] in value_keys else item for item in overrides]


def _print_info(hydra: HydraApplication, flags: argparse.Namespace, overrides: list[str]) -> None:
    if flags.help or flags.hydra_help:
        print_help = hydra.app_help if flags.help else hydra.hydra_help
        help_flags = argparse.Namespace(overrides=overrides, resolve=False)
        print_help(flags.config_name, HydraFlagParser(), help_flags)
    elif flags.cfg:
        hydra.show_cfg(flags.config_name, overrides, flags.cfg, flags.package, flags.resolve)
    else:
        hydra.show_info(flags.info, flags.config_name, overrides)


def _get_first_experiment(axes: dict[str, Axis]) -> Choices:
    """Get the choice of the first experiment, whose config selects the sweeper."""
    return {"experiment": axes["experiment"].values[0]} if "experiment" in axes else {}


def _resolve_directory(flag: str, path: str | None) -> Path | None:
    if path and not Path(path).is_dir():
        raise UserError(f"{flag} must be a directory of configs, got {path}.")
    return Path(path).resolve() if path else None


def _format_stored_command(arguments: list[str]) -> str:
    """Format the command for the records, without server addresses, which are not portable."""
    portable = (item for item in arguments if not re.match(r"\+*(tracking_uri|executor\.)", item))
    return redact_secrets(shlex.join(["bench", "run", *portable]))
