import os
import subprocess

import pytest
from hypothesis import settings

from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT

# As in a worker. Otherwise parallel test processes oversubscribe the cores.
os.environ.update(SINGLE_THREAD_ENVIRONMENT)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def state_directory(tmp_path_factory):
    """Keep the trust markers of tests out of the user's home directory."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to an empty temporary directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """Run a `bench` command in this process, in an empty working directory."""
    from bench.cli import run_command_line

    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        try:
            exit_code = run_command_line([str(argument) for argument in arguments])
        except SystemExit as error:
            exit_code = error.code
        return subprocess.CompletedProcess(arguments, exit_code, *capsys.readouterr())

    return run_command
