"""Parse Hydra's flags, which `bench run` accepts in addition to overrides."""

import argparse
import re
from typing import NoReturn

import hydra

from bench.utils.config_groups import CONFIG_GROUPS
from bench.utils.errors import UserError

_COMMON_KEYS = (
    *CONFIG_GROUPS,
    "experiment",
    "study",
    "seed",
    "metric",
    "engine",
    "workers",
    "force",
)
_KEY_AS_FLAG = re.compile(rf"--({'|'.join(_COMMON_KEYS)})\b")
_INFO_CHOICES = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class HydraFlagParser(argparse.ArgumentParser):
    """Replaces the parser of `hydra.main`, which reads `sys.argv` and fails on Python 3.14."""

    def __init__(self) -> None:
        super().__init__("bench run", add_help=False, allow_abbrev=False)
        add, switch = self.add_argument, "store_true"
        add("overrides", nargs="*", help="key=value, or key=a,b to sweep")
        add("--help", "-h", action=switch, help="Show the options and keys")
        add("--hydra-help", action=switch, help="Show these flags")
        add("--version", action="version", version=f"Hydra {hydra.__version__}", help="Hydra's")
        add("--multirun", "-m", "--run", "-r", action=switch, help="No effect: every run sweeps")
        add("--cfg", "-c", choices=("job", "hydra", "all"), help="Show the config: job, hydra, all")
        add("--resolve", action=switch, help="With --cfg, resolve interpolations")
        add("--package", "-p", help="With --cfg, show only this node")
        info_help = f"Show {', '.join(_INFO_CHOICES)}"
        add("--info", "-i", nargs="?", const="all", choices=_INFO_CHOICES, help=info_help)
        add("--config-name", "-cn", default="config", help="The primary config")
        add("--config-dir", "-cd", help="Another directory of configs")
        add("--config-path", "-cp", help="A directory of configs, in place of the built-in one")

    def parse_arguments(self, arguments: list[str]) -> argparse.Namespace:
        """Parse flags and overrides in any order. Reject a config key written as a flag."""
        for argument in arguments:
            if flag := _KEY_AS_FLAG.match(argument):
                raise UserError(f"bench run takes options without dashes, as in {flag[1]}=VALUE.")
        return self.parse_intermixed_args(arguments)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. `bench run --help` lists the keys, which take no dashes.")
