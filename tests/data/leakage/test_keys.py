"""Key columns are detected from the data, and predictive categories stay features."""

import numpy as np
import pandas as pd
import pytest

from tests.data.samples import get_feature_names, load_frame

RNG = np.random.default_rng(0)
ORDER = np.repeat(np.arange(80), RNG.integers(2, 8, 80))
N_ROWS = len(ORDER)
STATUS = RNG.choice(["held", "sent", "lost"], 80)[ORDER]
LINES = pd.DataFrame({"amount": RNG.normal(size=N_ROWS), "label": STATUS})
SHUFFLED = RNG.permutation(N_ROWS)
DATES = (pd.Timestamp("2024") + pd.to_timedelta(RNG.integers(300, size=80), "D"))[ORDER]


def make_noisy_labels(fraction):
    return np.where(RNG.uniform(size=N_ROWS) < fraction, RNG.permutation(STATUS), STATUS)


KEY_CASES = {
    "runs of numbers": LINES.assign(k=5000 + ORDER),
    "mostly": LINES.assign(k=5000 + ORDER, label=make_noisy_labels(0.2)),
    "runs of codes": LINES.assign(k=[f"SO-{order}" for order in ORDER]),
    "nearly always": LINES.assign(k=5000 + ORDER, label=make_noisy_labels(0.04)),
    "scattered, by name": LINES.assign(ORDERNUMBER=5000 + ORDER).iloc[SHUFFLED],
    "scattered documents": LINES.assign(PO=[f"PO-{order}" for order in ORDER]).iloc[SHUFFLED],
    "scattered far apart": LINES.assign(shipment_no=5000 + 37 * ORDER).iloc[SHUFFLED],
    "scattered, by its date": LINES.assign(placed=DATES, k=5000 + ORDER).iloc[SHUFFLED],
}


@pytest.mark.parametrize("case", KEY_CASES)
@pytest.mark.parametrize("dropped", [False, True])
def test_key_detection_groups_the_lines_of_an_order(case, dropped):
    frame, key = KEY_CASES[case], KEY_CASES[case].columns[-1]
    dataset = load_frame(frame, drop=[key] if dropped else [])
    assert key in dataset.dropped_columns
    assert pd.factorize(dataset.groups)[0].tolist() == frame[key].factorize()[0].tolist()


def test_key_detection_keeps_an_order_total_as_a_feature():
    dataset = load_frame(LINES.assign(total=RNG.uniform(10, 900, 80).round(2)[ORDER]))
    assert (get_feature_names(dataset), len(set(dataset.groups))) == (["amount", "total"], 80)


CATEGORY_CASES = {
    "scattered": LINES.assign(k=[f"p{order}" for order in ORDER]).iloc[SHUFFLED],
    "sorted by its name": LINES.assign(product=[f"p{order}" for order in ORDER]),
    "sorted words": LINES.assign(k=[chr(97 + order % 9) + chr(97 + order // 9) for order in ORDER]),
    "not always": LINES.assign(k=5000 + ORDER, label=make_noisy_labels(0.8)),
    "few": LINES.assign(k=ORDER // 10, label=STATUS[ORDER // 10 * 9]),
    "the size of a loan": LINES.assign(loan=500 * ORDER, label=ORDER // 27).iloc[SHUFFLED],
    "a sorted measurement": LINES.assign(age=ORDER, label=ORDER // 27),
}


@pytest.mark.parametrize("case", CATEGORY_CASES)
def test_key_detection_ignores_a_predictive_category(case):
    dataset = load_frame(CATEGORY_CASES[case])
    assert (dataset.dropped_columns, dataset.groups) == ({}, None)


def test_key_detection_is_disabled_by_group_none_and_keep():
    frame = KEY_CASES["runs of numbers"]
    assert load_frame(frame, group="none").groups is None
    with_key = load_frame(frame, keep=["k"])
    assert (with_key.groups, get_feature_names(with_key)) == (None, ["amount", "k"])
