import numpy as np
import pandas as pd
import pytest

from bench.models.preprocessing import ENCODINGS, encode_dataset, fit_encoder
from bench.runtime.encoding.dates import CalendarEncoder
from tests.models.preprocessing.tables import (
    compute_holdout_accuracy,
    make_dataset,
    make_date_column,
    split_in_half,
)

DAYS = np.random.default_rng(0).uniform(18_000, 20_000, 1600)
TIMESTAMPS = pd.to_datetime(DAYS, unit="D")


def test_calendar_encoder_matches_pandas():
    timestamps = pd.date_range("1899-12-25", "2101-03-05", freq="1013h").insert(0, pd.NaT)
    days = ((timestamps - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()[:, None]
    parts = CalendarEncoder(np.array([0]), np.empty((0, 2), int)).append_features(days)[:, 1:]
    expected = np.column_stack(
        [timestamps.month - 1, timestamps.day - 1, timestamps.day_of_week, timestamps.hour]
    )
    np.testing.assert_array_equal(np.floor(parts), expected)


@pytest.mark.parametrize("encoding", ["sparse", "dense", "trees"])
@pytest.mark.parametrize(
    "y",
    [(TIMESTAMPS.hour + 2) // 8 % 3, TIMESTAMPS.day_of_week % 3, TIMESTAMPS.month % 3],
    ids=list("hwm"),
)
def test_encoder_exposes_each_date_cycle(encoding, y):
    assert (
        compute_holdout_accuracy(make_dataset(np.array(y), make_date_column(DAYS)), encoding) > 0.95
    )


def test_encoder_omits_disabled_date_part():
    data = make_dataset(
        np.array(TIMESTAMPS.day_of_week % 3), make_date_column(DAYS, parts=("trend", "hour"))
    )
    assert compute_holdout_accuracy(data, "sparse") < 0.5


def test_encoder_exposes_difference_between_dates():
    delay_days = np.random.default_rng(1).uniform(0, 6, len(DAYS))
    data = make_dataset(
        (delay_days // 2).astype(int),
        make_date_column(DAYS),
        make_date_column(DAYS + delay_days, "closed"),
    )
    assert compute_holdout_accuracy(data, "trees") > 0.95


@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if name != "trees"])
def test_encoder_clips_future_dates_to_training_range(encoding):
    days = np.sort(DAYS[:100])
    train, future = split_in_half(
        make_dataset(np.arange(100) % 2, make_date_column(days, parts=("trend",)))
    )
    encoder, X = fit_encoder(train, encoding, 0)
    np.testing.assert_allclose(encode_dataset(encoder, future), X[[-1] * 50])


def test_encoder_uses_month_only_for_long_time_series():
    def count_outputs(n_days):
        days = np.arange(float(n_days))
        data = make_dataset(
            np.arange(n_days) % 2, make_date_column(days, parts=("trend", "month")), time=days
        )
        return fit_encoder(data, "sparse", 0)[0].n_outputs

    assert (count_outputs(300), count_outputs(800)) == (1, 13)
