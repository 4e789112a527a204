"""The types that Parquet, Excel, ARFF and LIBSVM files declare are respected."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from tests.data.samples import get_feature_names, load_file, load_frame, make_sample_frame

N_ROWS = 200
FRAME = make_sample_frame(N_ROWS)


def load_with_parquet_column(directory, values, **options):
    table = pa.Table.from_pandas(FRAME).replace_schema_metadata().append_column("x", values)
    parquet.write_table(table, directory / "a.parquet")
    return load_file(directory / "a.parquet", **options)


def test_parquet_long_ids_with_a_missing_value_stay_distinct(tmp_path):
    ids = pa.array([None, *(2**62 + i // 2 for i in range(1, N_ROWS))])
    assert len(set(load_with_parquet_column(tmp_path, ids, group="x").groups)) == N_ROWS // 2 + 1


@pytest.mark.parametrize("value", [b"\xff\x00", [1, 2], {"a": 1}])
@pytest.mark.parametrize("drop", [[], ["x"]])
def test_parquet_binary_and_nested_columns_are_dropped(value, drop, tmp_path):
    dataset = load_with_parquet_column(tmp_path, pa.array([value] * N_ROWS), drop=drop)
    assert dataset.dropped_columns == {
        "x": "listed in dataset.drop" if drop else "lists or binary data"
    }


def test_parquet_binary_ids_can_be_the_group(tmp_path):
    ids = pa.array([uuid.UUID(int=2**127 + i // 4).bytes for i in range(N_ROWS)])
    assert len(set(load_with_parquet_column(tmp_path, ids, group="x").groups)) == N_ROWS // 4


def test_parquet_durations_and_decimals_are_numeric(tmp_path):
    waits = pa.array(pd.to_timedelta(FRAME.length, "s").dt.round("ms"))
    np.testing.assert_allclose(load_with_parquet_column(tmp_path, waits).X[:, -1], FRAME.length)
    exact = pa.array([Decimal("1.125"), Decimal("2.250")] * (N_ROWS // 2))
    assert load_with_parquet_column(tmp_path, exact, decimal=",").X[0, -1] == 1.125


def test_digits_typed_as_text_are_categories(tmp_path):
    digits = ["101", "205", "330", "412"] * (N_ROWS // 4)
    assert load_with_parquet_column(tmp_path, pa.array(digits)).features[-1].kind == "nominal"
    assert load_frame(FRAME.assign(x=digits)).features[-1].kind == "nominal"
    assert load_frame(FRAME.assign(x=digits).astype(str)).features[-1].kind == "numeric"


@pytest.mark.parametrize("decimal", [None, ","])
def test_workbook_typed_numbers_ignore_the_decimal_option(decimal, tmp_path):
    frame = FRAME[:40].assign(typed=[1.125, 160] * 20, mixed=[1.125, "2,5", "NA", 7] * 10)
    frame.to_excel(path := tmp_path / "a.xlsx", index=False)
    X = load_file(path, decimal=decimal).X
    np.testing.assert_array_equal(X[:4, 3:].T, [[1.125, 160] * 2, [1.125, 2.5, np.nan, 7]])


def test_huge_values_in_sparse_data_are_missing():
    X = sparse.random_array((N_ROWS, 30), density=0.1, format="csr", rng=0)
    X.data[0] = 1e308
    dataset = load_frame(X, FRAME.label)
    assert np.isnan(dataset.X.data).sum() == 1 and "1 huge value" in " ".join(dataset.notes)


ARFF = """@relation r
@attribute x real
@attribute dose {1.0, 1}
@attribute risk {low, mid, unseen, high}
@data
"""


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,1,high\n2,1.0,low,{3}\n4,1,mid, {0.5} % heavy\n",
        "{0 1.5, 1 1, 2 high}\n{0 2}, {3}\n{0 4, 1 1, 2 mid},{0.5}\n",
    ],
)
def test_arff_keeps_class_order_and_levels_and_ignores_weights(rows, tmp_path):
    dataset = load_file(tmp_path / "a.arff", ARFF + rows)
    assert (dataset.classes, dataset.y.tolist()) == (("low", "mid", "high"), [2, 0, 1])
    assert [row["dose"] for row in dataset.build_raw_rows(range(3))] == ["1", "1.0", "1"]
    assert dataset.notes[0] == "The weights of 2 rows are not used."


def test_keel_uses_only_its_inputs(tmp_path):
    text = ARFF.replace("@data", "@inputs x\n@outputs risk\n@data") + "1.5,1,high\n2,1.0,low\n"
    dataset = load_file(tmp_path / "a.dat", text)
    assert (get_feature_names(dataset), dataset.dropped_columns) == (
        ["x"],
        {"dose": "not among the @inputs"},
    )


@pytest.mark.parametrize(
    "text",
    ["1.0e+00 1:2\n2.0e+00 2:3\n1.0e+00 1:4\n", "1\n2\n1\n2 2:3\n1 1:4\n", "1 1:2\n2 2:3\n1 1:4"],
)
def test_libsvm_accepts_float_labels_and_empty_rows(text, tmp_path):
    dataset = load_file(tmp_path / "a.txt", text)
    assert (dataset.classes, dataset.X.sum(axis=0)[get_feature_names(dataset).index("2")]) == (
        ("1", "2"),
        3,
    )
