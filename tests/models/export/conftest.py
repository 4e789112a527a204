import contextlib
import shutil

import pytest

from bench.cli import run_command_line
from tests.models.export.tickets import make_tickets, save_ticket_study


@pytest.fixture
def tickets_csv(working_directory):
    make_tickets().to_csv("tickets.csv", index=False)


@pytest.fixture(scope="session")
def export_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    with contextlib.chdir(directory):
        make_tickets(400).to_csv("tickets.csv", index=False)
        save_ticket_study("strategy=ovr")
        for output_name, flags in {"model": [], "review_model": ["--max-review", "0.2"]}.items():
            assert run_command_line(["export", "--out", output_name, "--no-mlflow", *flags]) == 0
    return directory


@pytest.fixture
def export_directory(export_template, working_directory):
    """A working directory with a study, its `model`, and `review_model`, which has max_review."""
    shutil.copytree(export_template, working_directory, dirs_exist_ok=True)
    return working_directory
