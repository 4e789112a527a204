"""Synthetic support tickets with every type of column, and helpers for studies of them."""

import io

import numpy as np
import pandas as pd

from bench.results.study import Study
from bench.results.trust import TrustStore
from tests.support import evaluate_command_line

TEAMS = np.array(["billing", "fraud", "shipping"])
TEAM_WORDS = [
    ["invoice", "charge", "vat"],
    ["stolen", "unknown", "card"],
    ["parcel", "late", "courier"],
]
FILLER_WORDS = [
    "please",
    "help",
    "with",
    "my",
    "order",
    "again",
    "today",
    "about",
    "the",
    "problem",
]
DATASET_OVERRIDES = (
    "dataset=file dataset.path=tickets.csv dataset.target=team dataset.time=none cv.folds=2"
)
COSTS_CSV = (
    "team,billing,fraud,shipping,review\nbilling,0,1,1,0.3\nfraud,9,0,9,0.3\nshipping,1,1,0,0.3\n"
)


def make_tickets(n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    team = rng.choice(3, n_rows, p=[0.5, 0.15, 0.35])

    def draw_noisy_teams():
        return np.where(rng.random(n_rows) < 0.5, team, rng.choice(3, n_rows))

    seconds = rng.integers(0, 300 * 86400, n_rows)
    return pd.DataFrame(
        {
            "subject": [
                " ".join([*rng.choice(FILLER_WORDS, 5), rng.choice(TEAM_WORDS[k])])
                for k in draw_noisy_teams()
            ],
            "amount": [f"${amount:,.2f}" for amount in rng.lognormal(6 + 0.5 * team, 0.5)],
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 9, n_rows).round(1)),
            "branch": np.array(["012", "12", "A90"])[draw_noisy_teams()],
            " cover  type": np.array(["None", "basic", "full"])[draw_noisy_teams()],
            "seats": rng.integers(1, 5, n_rows),
            "created": (pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s")).astype(str),
            "team": TEAMS[team],
        }
    )


def to_row_dicts(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def save_ticket_study(overrides=""):
    """Evaluate tickets.csv in the working directory, and save the records as the study `mine`."""
    records = evaluate_command_line(f"{DATASET_OVERRIDES} dataset.categorical=[seats] {overrides}")
    for record in records:
        Study("mine").save_record(record)
        TrustStore().add_cell(record.spec)  # as `bench run` does
    return records


def parse_csv_output(result):
    """Assert that a command succeeded, and parse its standard output as CSV."""
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))
