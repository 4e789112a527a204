from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.data.leakage.target_leakage import find_suspect_columns
from bench.data.sources import load_dataset, load_from_memory
from bench.spec import DatasetSpec
from tests.models.preprocessing.tables import (
    make_categorical_column,
    make_dataset,
    make_numeric_column,
)

RNG = np.random.default_rng(0)
ROW_COUNT = 600
Y = RNG.integers(4, size=ROW_COUNT)
SUBCLASS = 3 * Y + RNG.integers(3, size=ROW_COUNT)
FEATURES = (
    make_numeric_column(RNG.normal(Y), "signal"),
    make_categorical_column(RNG.integers(3, size=ROW_COUNT)),
)


def replace_randomly(values, fraction, replacement):
    return np.where(np.random.default_rng(1).random(ROW_COUNT) < fraction, replacement, values)


@pytest.mark.parametrize(
    "columns",
    [
        {"agent": replace_randomly(SUBCLASS, 0.15, 99)},
        {"agent": replace_randomly(SUBCLASS, 0.15, np.nan)},
        {"code": replace_randomly(SUBCLASS, 0.05, SUBCLASS[::-1]) * 7 % 12 / 10},
        {"unbinned_target": Y + RNG.random(ROW_COUNT)},
        {"first_part": Y // 2, "second_part": Y % 2},
        {"code": SUBCLASS, "code_copy": -SUBCLASS},
    ],
)
def test_find_suspect_columns_detects_columns_derived_from_target(columns):
    dataset = make_dataset(
        Y, *FEATURES, *(make_numeric_column(values, name) for name, values in columns.items())
    )
    assert find_suspect_columns(dataset) == tuple(columns)
    assert find_suspect_columns(replace(dataset, X=sparse.csr_array(dataset.X))) == tuple(columns)
    assert find_suspect_columns(dataset, exempt=columns) == ()


@pytest.mark.parametrize(
    "values",
    [
        replace_randomly(SUBCLASS, 0.4, SUBCLASS[::-1]),
        RNG.normal(4 * Y),
        RNG.permutation(ROW_COUNT),
        Y // 2,
    ],
    ids=["strong category", "strong measurement", "unique values", "superclass"],
)
def test_find_suspect_columns_ignores_informative_feature(values):
    assert (
        find_suspect_columns(make_dataset(Y, *FEATURES, make_numeric_column(values, "feature")))
        == ()
    )


def test_load_reports_suspect_columns_unless_kept():
    frame = pd.DataFrame({"signal": RNG.normal(Y), "code": SUBCLASS})
    assert load_from_memory(frame, Y, None, DatasetSpec(), 0).suspect_columns == ("code",)
    assert load_from_memory(frame, Y, None, DatasetSpec(keep=["code"]), 0).suspect_columns == ()


def test_find_suspect_columns_ignores_majority_class():
    assert find_suspect_columns(make_dataset(replace_randomly(0, 0.01, 1), *FEATURES)) == ()


@pytest.mark.parametrize("name", ["car", "soybean", "balance_scale", "segment"])
def test_find_suspect_columns_ignores_bundled_dataset(name):
    assert find_suspect_columns(load_dataset(DatasetSpec(source="bundle", table=name), 0)) == ()
