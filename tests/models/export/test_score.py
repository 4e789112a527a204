import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss, recall_score

from bench.models.monitoring.drift import DriftMonitor, build_profiles
from bench.results.study import Study
from bench.runtime.parsing import CategoryParser, InputSchema, NumberParser
from tests.models.export.tickets import make_tickets, parse_csv_output

NEW_TICKETS = make_tickets(600, seed=1)


@pytest.fixture
def run_score(bench, export_directory):
    def run(frame, *flags, model="model"):
        frame.to_csv("new.csv", index=False)
        result = bench("score", model, "new.csv", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout) if "--json" in flags else result.stdout + result.stderr

    return run


def test_score_reports_no_degradation_or_drift_on_training_distribution(run_score, bench):
    output = run_score(NEW_TICKETS, "--json", model="review_model")
    predictions = parse_csv_output(bench("predict", "review_model", "new.csv", "--probabilities"))
    assert output["rows"] == 600 and output["expected"].keys() == output["metrics"].keys()
    assert {
        name: output["metrics"][name] for name in ("balanced_accuracy", "log_loss", "review_share")
    } == pytest.approx(
        {
            "balanced_accuracy": balanced_accuracy_score(NEW_TICKETS.team, predictions.prediction),
            "log_loss": log_loss(NEW_TICKETS.team, predictions.filter(like="p(")),
            "review_share": predictions.review.mean(),
        }
    )
    (record,) = Study("mine").records()
    assert output["expected"]["accuracy"] == record.metrics["accuracy"]
    fraud = output["recall"]["fraud"]
    assert fraud["score"] == recall_score(NEW_TICKETS.team, predictions.prediction, average=None)[1]
    assert fraud["low"] < fraud["score"] < fraud["high"] and not fraud["worse"]
    assert len(output["drift"]) == 7 and not any(
        drift["drifted"] for drift in output["drift"].values()
    )
    assert "not clearly worse" in run_score(NEW_TICKETS)


def test_score_flags_class_with_lower_recall(run_score):
    team = NEW_TICKETS.team.mask(
        (NEW_TICKETS.team == "billing") & (NEW_TICKETS.index % 2 == 0), "shipping"
    )
    recall = run_score(NEW_TICKETS.assign(team=team), "--json")["recall"]
    assert [name for name, observed in recall.items() if observed["worse"]] == ["shipping"]


def test_score_flags_drifted_columns_without_labels(run_score):
    shifted = NEW_TICKETS.drop(columns="team").assign(
        age=NEW_TICKETS.age + 8,
        branch=NEW_TICKETS.branch.replace("A90", "B1"),
        subject=NEW_TICKETS.subject.str.replace("please|help|order", "bitte", regex=True),
        created=NEW_TICKETS.created.str[:11] + "09:00:00",
    )
    output = run_score(shifted, "--json")
    drifted = {name: drift["change"] for name, drift in output["drift"].items() if drift["drifted"]}
    assert drifted.keys() == {"age", "branch", "subject", "created"} and output["metrics"] == {}
    assert drifted["branch"].startswith("new levels: 0% in training")
    assert "Drifted: 4 of 7 columns" in run_score(shifted)


def test_score_counts_unseen_class_as_errors_and_skips_unlabeled_rows(run_score):
    team = NEW_TICKETS.team.mask(NEW_TICKETS.index < 200, "legal").mask(NEW_TICKETS.index >= 590)
    relabeled = NEW_TICKETS.drop(columns="team").assign(owner=team)
    output = run_score(relabeled, "--json", "--target", "owner")
    assert output["verdict"]["worse"] and output["verdict"]["rows"] == 590
    assert output["recall"]["legal"]["score"] == 0
    assert "lacks count as errors: legal" in run_score(relabeled, "--target", "owner")


@pytest.mark.parametrize("n_new", [5, 40, 3000])
def test_drift_monitor_has_low_false_positive_rate(n_new):
    rng, n_false_positives = np.random.default_rng(0), 0

    def draw_columns(n_rows):
        skewed = rng.zipf(1.3, n_rows).astype(str)
        return {
            "skewed": skewed,
            "number": rng.normal(size=n_rows),
            "count": rng.poisson(1, n_rows),
        }

    for _ in range(30):
        train = draw_columns(300)
        levels = CategoryParser(tuple(np.unique(train["skewed"]).tolist()))
        schema = InputSchema(tuple(train), (levels, NumberParser(), NumberParser()))
        monitor = DriftMonitor(schema, build_profiles(schema, schema.parse_rows(train)))
        monitor.add_batch(schema.parse_rows(draw_columns(n_new)))
        n_false_positives += any(drift.drifted for drift in monitor.compute_drift().values())
    assert n_false_positives <= 2


def test_drift_monitor_gives_p_value_one_for_repeated_training_rows():
    schema = InputSchema(("x",), (NumberParser(),))
    for n_rows in range(11, 200):  # for some, rounding makes the G statistic negative
        parsed = schema.parse_rows({"x": np.arange(n_rows) % 7})
        monitor = DriftMonitor(schema, build_profiles(schema, parsed))
        for _ in range(3):
            monitor.add_batch(parsed)
        assert monitor.compute_drift()["x"].p_value == pytest.approx(1, abs=1e-6)
