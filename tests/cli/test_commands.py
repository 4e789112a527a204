"""The structure of the `bench` command."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from bench.cli import COMMANDS


def test_independence_contract_lists_every_command():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    (contract,) = (item for item in contracts if item["name"] == "No command imports another")
    assert set(contract["modules"]) == {f"bench.cli.{command}" for command in COMMANDS}


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_informational_command_imports_no_heavy_library(argument, working_directory):
    script = (
        "import sys; from bench.cli import run_command_line; "
        f"assert run_command_line([{argument!r}]) == 0; "
        "assert not {'hydra', 'mlflow', 'numpy', 'rich'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
