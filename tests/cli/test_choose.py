import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from bench import choose
from bench.api.sweep import prepare_sweep
from bench.results.study import Study
from tests.support import plan_command_line

CELL = "learner=naive_bayes strategy=native imbalance=none engine=plain workers=1 cv.folds=3"
CHOOSE = f"choose tickets.csv --target team --budget 600 report=false {CELL}"
RUN = f"dataset=file dataset.path=tickets.csv dataset.target=team {CELL}"


@pytest.fixture(autouse=True)
def tickets(working_directory):
    """`agent` belongs to one team, and `amount` is weakly informative."""
    rng = np.random.default_rng(0)
    team = rng.integers(3, size=240)
    agent = [f"agent{number}" for number in 2 * team + rng.integers(2, size=240)]
    table = pd.DataFrame({"amount": rng.normal(team), "agent": agent, "team": team})
    table.to_csv("tickets.csv", index=False)
    return table


def run_printed_export(bench, output):
    (command,) = re.findall(r"^Export +bench (.*)", output, re.MULTILINE)
    return bench(*shlex.split(command), "--no-mlflow")


def run_sweep(overrides):
    study = Study("default")
    for plan in plan_command_line(f"{RUN} {overrides}"):
        list(prepare_sweep(replace(plan, command=overrides), study).run())
    return sorted(tuple(record.spec.dataset.drop) for record in study.records())


def test_choose_replaces_records_with_earlier_read_options(bench):
    bench(*CHOOSE.split())
    second = bench(*CHOOSE.split(), "--drop", "agent")
    assert {record.data.features for record in Study("choose").records()} == {1}
    assert run_printed_export(bench, second.stdout).returncode == 0


def test_choose_prints_valid_export_command_beside_other_seed(bench):
    bench(*CHOOSE.split())
    second = bench(*CHOOSE.split(), "seed=1")
    assert run_printed_export(bench, second.stdout).returncode == 0


def test_sweep_keeps_only_read_options_of_last_command():
    assert run_sweep("dataset.drop=[],[agent]") == [(), ("agent",)]
    assert run_sweep("dataset.drop=[amount]") == [("amount",)]
    assert run_sweep("dataset.drop=[] dataset.path=./tickets.csv") == [()]
    assert run_sweep("dataset.max_rows=99") == [(), ()]
    assert run_sweep("dataset.drop=[agent] dataset.name=other") == [(), (), ("agent",)]
    assert Study("default").missing() == []


def test_sweep_keeps_read_options_of_separate_hydra_jobs(bench):
    bench("run", *RUN.split(), "dataset.drop=[],[agent]", "hydra/sweeper=basic", "report=false")
    assert len(Study("default").records()) == 2


def test_choose_prints_and_reports_score_without_suspect_column(bench, tickets):
    output = bench(*CHOOSE.split()).stdout
    assert "agent nearly determines the class" in output
    expected, ablated = re.search(r"Expect (\S+) with it, and (\S+) without", output).groups()
    reference = cross_val_score(GaussianNB(), tickets[["amount"]], tickets["team"]).mean()
    assert (float(expected), float(ablated)) == pytest.approx((1, reference), abs=0.05)
    assert f"and {ablated} without" in run_printed_export(bench, output).stdout

    Path("tickets.csv").unlink()  # the result is cached
    bench("report", "--no-mlflow")
    first_section = Path("reports/choose/report.html").read_text().split("</section>")[0]
    assert "Without agent" in first_section
    assert f"and {float(ablated):.1%} without" in first_section


def test_choose_api_prints_dataset_notes(tickets, capsys):
    options = {"learner": "naive_bayes", "strategy": "native", "imbalance": "none", "cv__folds": 3}
    table = tickets.assign(id=range(len(tickets)), constant=1)
    model = choose(table, "team", budget_s=600, workers=1, **options)
    output = capsys.readouterr().out
    assert output == "".join(f"{note}\n" for note in model.notes_)
    for note in ("Dropped id", "constant", "agent nearly determines the class", "`drop`"):
        assert note in output
