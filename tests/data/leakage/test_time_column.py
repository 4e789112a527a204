"""Forward validation: its folds, and when it is enabled."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

from bench.data.leakage.comparison import AccuracyComparison
from bench.data.splits import split_dataset
from bench.spec import CvSpec
from bench.utils.errors import UserError
from bench.utils.splitting import Splitter
from tests.data.samples import load_frame
from tests.support import evaluate_command_line

N_ROWS = 900


def make_events(change="none", seed=0, span_days=365):
    """Make dated rows whose class depends on the shop, drifts over time, or occurs in bursts."""
    rng = np.random.default_rng(seed)
    times, shop = rng.uniform(size=N_ROWS), rng.integers(12, size=N_ROWS)
    label = {
        "none": shop % 3,
        "drift": (shop + (times * 5).astype(int) * (shop < 8)) % 3,
        "bursts": rng.integers(3, size=80)[(times * 80).astype(int)],
    }[change]
    return pd.DataFrame(
        {
            "opened": pd.Timestamp("2020") + pd.to_timedelta(times * span_days, "D").round("s"),
            "shop": [f"s{k}" for k in shop],
            "size": rng.normal(size=N_ROWS),
            "label": np.where(rng.uniform(size=N_ROWS) < 0.2, rng.integers(3, size=N_ROWS), label),
        }
    )


def test_forward_folds_equal_time_series_split():
    time = np.random.default_rng(0).permutation(100)
    expected = TimeSeriesSplit(5, test_size=12).split(time)
    actual = Splitter(time % 3, None, time * 1.0).make_folds(5, 0)
    for fold, (train, test) in zip(actual, expected, strict=True):
        assert (sorted(time[fold.train]), sorted(time[fold.test])) == (list(train), list(test))


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 12), st.sampled_from([*range(6), np.nan])),
        min_size=2,
    ),
    st.booleans(),
)
def test_forward_folds_train_on_earlier_rows_other_groups_and_two_classes(rows, is_grouped):
    y, groups, time = map(np.array, zip(*rows, strict=True))
    splitter = Splitter(y, groups if is_grouped else None, time * 1.0)
    folds = splitter.make_forward_folds(3, 0)
    for fold in folds:
        assert time[fold.train].max() < time[fold.test].min()
        assert len(set(y[fold.train])) > 1
        assert not (is_grouped and set(groups[fold.train]) & set(groups[fold.test]))
    tested = [row for fold in folds for row in fold.test]
    assert len(tested) == len(set(tested))
    assert splitter.make_folds(3, 0)


def test_forward_folds_with_recurring_groups_have_enough_rows():
    rows = np.arange(1000)
    for fold in Splitter(rows % 3, rows % 20, rows * 1.0).make_folds(5, 0):
        assert len(fold.train) >= 190 and len(fold.test) >= 50


def test_holdout_tests_the_latest_rows_including_ties():
    time = np.repeat([1.0, 2, 3], [30, 30, 40])
    fold = Splitter(np.arange(100) % 2, None, time).make_holdout(0.25, 0)
    assert (len(fold.train), set(time[fold.test])) == (60, {3})


@pytest.mark.parametrize("change", ["drift", "bursts"])
def test_detect_time_column_validates_forward_if_shuffling_inflates(change):
    dataset = load_frame(make_events(change))
    timing = dataset.describe()["time"]
    assert (timing["column"], timing["forward"], timing["detected"]) == ("opened", True, True)
    assert timing["shuffled_accuracy"] > timing["forward_accuracy"] + 0.1
    assert "dataset.time=none" in " ".join(dataset.notes)
    folds = split_dataset(dataset, CvSpec(repeats=3), 0)
    assert [dataset.time[fold.train].max() < dataset.time[fold.test].min() for fold in folds] == [
        True
    ] * 5


def test_detect_time_column_ignores_an_irrelevant_date():
    assert [load_frame(make_events(seed=seed)).time for seed in range(10)] == [None] * 10


def test_is_inflated_is_serializable_with_a_numpy_threshold():
    assert json.dumps(AccuracyComparison(0.9, 0.8, 0.001).is_inflated(np.float64(0.02))) == "true"


def test_detect_time_column_ignores_a_date_of_birth():
    assert load_frame(make_events("drift").rename(columns={"opened": "DateOfBirth"})).timing is None
    assert load_frame(make_events("drift", span_days=60 * 365)).timing is None
    assert load_frame(make_events("drift", span_days=60 * 365).sort_values("opened")).timing.forward


def test_detect_time_column_prefers_the_latest_date():
    frame = make_events("drift")
    frame.insert(0, "joined", frame.opened.sample(frac=1).to_numpy() - pd.Timedelta(days=900))
    assert load_frame(frame).timing.column == "opened"


def test_time_and_split_options_override_detection():
    drifting = make_events("drift").assign(part=np.resize(["train", "test"], N_ROWS))
    assert load_frame(drifting, drop=["opened"]).timing.forward
    assert load_frame(drifting, time="none").time is None
    assert load_frame(drifting, split="part").time is None
    by_step = load_frame(make_events().assign(step=np.arange(N_ROWS)), time="step")
    assert (by_step.time.tolist(), by_step.timing.is_date) == (list(range(N_ROWS)), False)
    with pytest.raises(UserError, match="needs dates or numbers"):
        load_frame(drifting, time="shop")


def test_notes_list_undated_rows_and_late_classes():
    frame = make_events().sort_values("opened", ignore_index=True)
    frame.loc[:9, "opened"], frame.loc[N_ROWS - 40 :, "label"] = pd.NaT, 3
    dataset = load_frame(frame, time="opened")
    assert "leave out 10 rows without a time" in " ".join(dataset.notes)
    assert dataset.notes[-1].endswith("trained on: 3.")
    assert min(min(*fold.train, *fold.test) for fold in split_dataset(dataset, CvSpec(), 0)) == 10


def test_time_and_split_options_imply_their_protocol(working_directory):
    make_events().assign(part=["train"] * 800 + ["test"] * 100).to_csv("a.csv", index=False)
    base_overrides = "dataset=file dataset.path=a.csv strategy=native learner=naive_bayes"
    for overrides, n_train in {
        "dataset.time=opened cv.folds=2": [360, 630],
        "cv=forward cv.folds=2": [360, 630],
        "dataset.split=part": [800],
    }.items():
        assert [
            fold.n_train for fold in evaluate_command_line(f"{base_overrides} {overrides}")[0].folds
        ] == n_train
    with pytest.raises(UserError, match=r"dataset\.time=COLUMN"):
        evaluate_command_line("dataset=iris cv=forward")


def test_temporal_leakage_is_independent_of_row_order():
    frame = make_events("drift")
    newest_first = frame.sort_values("opened", ascending=False)
    assert load_frame(frame).timing == load_frame(newest_first).timing
