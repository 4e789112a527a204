"""Create the files of docs/extending.md, and run its commands."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from bench.results.study import Study

GUIDE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")
COMMANDS = re.findall(r"^bench .*", GUIDE, re.MULTILINE)


@pytest.fixture(autouse=True)
def guide_files(working_directory, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    yield
    for module in ("mine", "parts"):
        sys.modules.pop(module, None)


def test_guide_commands_succeed_and_write_latex_table(bench):
    stdout_by_command = {}
    for command in COMMANDS:
        arguments = shlex.split(command)[1:]
        result = bench(*arguments, *(["cv.folds=2"] if arguments[0] == "run" else []))
        assert result.returncode == 0, result.stdout + result.stderr
        stdout_by_command[arguments[0]] = result.stdout
    assert [record.status for record in Study("paper").records()] == ["ok"] * 32
    table = Path(re.search(r"`(reports/\S+)`", GUIDE)[1]).read_text()
    assert "against mine" in table and table.count(r"\pm") > 32 and "Corrected p" in table
    assert len({record.metrics["parts.two_worst"] for record in Study("parts").records()}) == 2
    assert (
        "8 cells in both" in stdout_by_command["diff"]
        and "length 12 -> 24" in stdout_by_command["diff"]
    )
