"""New rows are parsed as the training rows were, both by the runtime and from files."""

from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from bench.data.table import Table, convert_to_table
from bench.models.export.batch_reader import BatchReader
from bench.models.export.table_input import parse_table
from bench.runtime.parsing import CategoryParser, DateParser, InputError, InputSchema, NumberParser
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from tests.data.samples import load_file, load_frame, make_sample_frame

N_ROWS = 60
FRAME = make_sample_frame(N_ROWS).assign(
    branch=np.resize(["007", "012", "A90", "A90"], N_ROWS),
    seen=pd.date_range("2024-01-05 08:30", periods=N_ROWS, freq="31h"),
    remark=[f"it was seen near the gate {i}" for i in range(N_ROWS)],
    size=np.resize(["S", "M", "L", None], N_ROWS),
)
GERMAN_CSV = FRAME.rename(columns={"price": " net  price "}).to_csv(
    index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
)
TYPED_FRAME = FRAME.rename(columns={"price": "net price"})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return load_file(
        tmp_path_factory.mktemp("a") / "a.csv",
        GERMAN_CSV,
        categorical=["branch"],
        ordinal={"size": ["S", "M", "L"]},
    )


def parse_file(schema, path, text):
    path.write_text(text, "utf-8")
    ((_, parsed),) = BatchReader(schema, path, DatasetSpec())
    return parsed


def test_parse_rows_reproduces_training_matrix_for_every_input_type(data, tmp_path):
    (path := tmp_path / "a.csv").write_text(GERMAN_CSV, "utf-8")
    text_frame, schema = pd.read_csv(path, sep=";", dtype=str), data.input_schema
    for parsed in (
        schema.parse_rows(text_frame.to_dict("records")),
        schema.parse_rows(TYPED_FRAME.to_dict("records")),
        schema.parse_rows({name: column.to_numpy() for name, column in TYPED_FRAME.items()}),
        schema.parse_rows(data.build_raw_rows(range(N_ROWS))),
        parse_table(schema, convert_to_table(TYPED_FRAME)),
        parse_file(schema, path, GERMAN_CSV),
        parse_file(schema, path, TYPED_FRAME.to_csv(date_format="%m/%d/%Y %H:%M")),
    ):
        np.testing.assert_array_equal(parsed.X, data.X)
        assert (list(parsed.texts[5]), parsed.unseen) == (list(FRAME.remark), {})
    assert data.raw_headers == {"net price": " net  price "}


def test_parse_rows_gives_same_result_for_single_row_and_batch(data):
    rows = data.build_raw_rows(range(4))
    rows[0] |= {"colour": "blue", "size": "XL", "remark": None, "length": "n/a"}
    batch = data.input_schema.parse_rows(rows)
    single_rows = [data.input_schema.parse_rows([row]) for row in rows]
    non_text_indices = [0, 1, 2, 3, 4, 6]
    np.testing.assert_array_equal(
        np.vstack([parsed.X for parsed in single_rows])[:, non_text_indices],
        batch.X[:, non_text_indices],
    )
    assert single_rows[0].unseen == batch.unseen == {2: 1, 6: 1}
    assert batch.X[0, 2] == len(data.features[2].levels)
    assert data.input_schema.find_empty_columns(single_rows[0]) == ["length", "remark", "size"]


@pytest.mark.parametrize(
    ("levels", "value", "expected_index"),
    [
        (("007", "012"), 12, 1),
        (("007", "012"), 12.0, 1),
        (("007", "012"), np.int64(7), 0),
        (("012", "12"), 12, 1),
        (("0012", "012"), 12, 2),
        (("1.10", "2"), 1.1, 0),
        (("1.1", "2"), "1.10", 2),
        (("false", "true"), True, 1),
        (("NA", "None"), "NA", 0),
        (("+1", "-1"), 1, 0),
        (("1.5", "2"), "1,5", 0),
    ],
)
def test_category_parser_matches_typed_value_if_unambiguous(levels, value, expected_index):
    assert CategoryParser(levels).parse_value(value) == expected_index


@pytest.mark.parametrize(
    "value",
    ["2024-03-04", "04/03/2024", 45355, date(2024, 3, 4), np.datetime64("2024-03-04"),
     datetime(2024, 3, 4, tzinfo=UTC), "2024-03-04T02:00+02:00", "4th March 2024"],
)  # fmt: skip
def test_date_parser_accepts_typed_and_string_dates(value, data):
    assert data.features[4].parser.parse_value(value) == (date(2024, 3, 4) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("parser", "value", "message"),
    [
        (NumberParser(), "many", "not a number"),
        (NumberParser(), "1,234", "decimals or thousands"),
        (NumberParser(units=("kg",), factors=(1,)), "5 lb", "kg"),
        (DateParser(), "03/04/2024", "day or (its|the) month"),
        (DateParser(), "soon", "not a date"),
    ],
)
def test_parse_error_names_row_and_column(parser, value, message, tmp_path):
    schema = InputSchema(("x",), (parser,))
    with pytest.raises(InputError, match=f"Row 2, column 'x'.*{message}"):
        schema.parse_rows([{"x": None}, {"x": value}])
    with pytest.raises(UserError, match=f"'x'.*{message}"):
        parse_file(schema, tmp_path / "a.csv", f"x;y\n{value};b\n")


@pytest.mark.parametrize("rows", [[{"y": 1}], {"x": 1}, [[1]], [{"x": [1]}], {" x ": "a"}])
def test_parse_rows_rejects_malformed_rows(rows):
    with pytest.raises(InputError):
        InputSchema(("x",), (NumberParser(),)).parse_rows(rows)


def test_sparse_schema_fills_omitted_columns_with_zero():
    X = sparse.random_array((N_ROWS, 30), density=0.1, format="csr", rng=0)
    data = load_frame(X, FRAME.label)
    narrow = parse_table(data.input_schema, convert_to_table(X[:, :25])).X.toarray()
    np.testing.assert_array_equal(narrow, X.toarray() * (np.arange(30) < 25))
    np.testing.assert_array_equal(
        data.input_schema.parse_rows(data.build_raw_rows(range(N_ROWS))).X.toarray(), X.toarray()
    )


def test_parse_rows_distinguishes_equal_values_of_different_types():
    schema = InputSchema(("x",), (CategoryParser(("1", "true")),))
    assert schema.parse_rows({"x": [1, True, 1.0]}).X.ravel().tolist() == [0, 1, 0]


def test_parse_rows_derives_two_features_from_one_source():
    number = NumberParser(on_invalid="missing")
    parsers = number, CategoryParser(("(number)", "varies"), number_parser=number)
    schema = InputSchema(("size", "size (word)"), parsers, sources=("size", "size"))
    rows = [{"size": value} for value in ("19.5", 3, "varies", "other", None)]
    expected = [[19.5, 0], [3, 0], [np.nan, 1], [np.nan, 2], [np.nan, np.nan]]
    np.testing.assert_array_equal(schema.parse_rows(rows).X, expected)
    np.testing.assert_array_equal([schema.parse_rows([row]).X[0] for row in rows], expected)


@settings(max_examples=150)
@given(
    text=st.text("0123456789.,+-e", min_size=1, max_size=7)
    | st.sampled_from(["+inf", "-nan", "NaN", "1e400", "2024-01-31T10", "9999-12-31"])
    | st.datetimes().map(str),
    parser=st.sampled_from([NumberParser(), NumberParser("."), NumberParser(","), DateParser()]),
)
def test_parse_table_agrees_with_runtime_on_values_that_arrow_casts(text, parser):
    schema = InputSchema(("x",), (parser,))
    table = Table({"x": pa.array([text])}, np.array([2]))
    try:
        expected = schema.parse_rows([{"x": text}]).X
    except InputError:
        with pytest.raises(InputError):
            parse_table(schema, table)
    else:
        np.testing.assert_allclose(parse_table(schema, table).X, expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("parser", "expected"),
    [
        (NumberParser(units=("%",), factors=(1.0,)), 28),
        (NumberParser(), 0.28),
        (NumberParser(max_abs=0.9), 0.28),
    ],
    ids=["format 2 trained on text", "format 2 trained on a workbook", "trained on fractions"],
)
def test_batch_reader_parses_excel_percentage_on_training_scale(parser, expected, tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["x", "y"], [0.28, 1]:
        workbook.active.append(row)
    workbook.active["A2"].number_format = "0%"
    workbook.save(path := tmp_path / "new.xlsx")
    ((_, parsed),) = BatchReader(InputSchema(("x",), (parser,)), path, DatasetSpec())
    assert parsed.X.tolist() == [[expected]]


def test_batch_reader_parses_fractional_excel_serial_as_date(tmp_path):
    pd.DataFrame({"x": [45355.5], "y": [1]}).to_excel(path := tmp_path / "new.xlsx", index=False)
    ((_, parsed),) = BatchReader(InputSchema(("x",), (DateParser(),)), path, DatasetSpec())
    assert parsed.X.tolist() == [[(date(2024, 3, 4) - date(1970, 1, 1)).days + 0.5]]
