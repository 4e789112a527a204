import gzip
import hashlib
import io
import json
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from bench.data.io import reader
from bench.data.sources import load_dataset
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from tests.data.io.tables import convert_to_dict, read_columns
from tests.data.samples import load_file, load_frame, make_sample_frame

FRAME = make_sample_frame()


def write_xlsx(directory):
    """Write the cells that formats.xls has."""
    book = openpyxl.Workbook()
    book.active.append(["rate", "literal", "duration"])
    for row in [0.05, 5, timedelta(hours=39, minutes=55)], [1, 6, timedelta(seconds=90)]:
        book.active.append(row)
    for rate, literal, _ in book.active.iter_rows(min_row=2):
        rate.number_format, literal.number_format = "0.0%", '0"%"'
    book.save(directory / "formats.xlsx")
    return directory / "formats.xlsx"


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_read_workbook_marks_percentages_and_converts_durations(suffix, tmp_path):
    path = write_xlsx(tmp_path) if suffix == "xlsx" else Path(__file__).with_name("formats.xls")
    table = reader.read_table(path, DatasetSpec())
    columns = {name: list(map(float, values)) for name, values in convert_to_dict(table).items()}
    assert columns == {"rate": [0.05, 1], "literal": [5, 6], "duration": [143_700, 90]}
    assert table.metadata.percentage_columns == {"rate"}


def test_read_arff_decodes_escapes(tmp_path):
    content = "@relation r\n@attribute t string\n@data\n'a\\nb\\tc \\\\n \\'d\\' \\u00e9 \\%'\n"
    assert read_columns(tmp_path, content) == {"t": ["a\nb\tc \\n 'd' é %"]}


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        ('"dd/MM/yyyy"', "01/02/2020", "2020-02-01"),
        ("MM/dd/yy % comment", "01/02/20", "2020-01-02"),
        ("\"yyyyMMdd'T'HHmm\"", "20200102T1730", "2020-01-02 17:30:00"),
        ("'d MMM yyyy h:mm a'", "'2 Jan 2020 5:30 PM'", "2020-01-02 17:30:00"),
        ("HH:mm", "17:30", "17:30:00"),
        ("", "2020-01-02T17:30:00", "2020-01-02T17:30:00"),
    ],
)
def test_read_arff_applies_the_date_format(pattern, value, expected, tmp_path):
    content = (
        f"@relation r\n@attribute d date {pattern}\n@attribute x real\n@data\n{value},1\n?,2\n"
    )
    assert read_columns(tmp_path, content)["d"] == [expected, None]


def test_read_arff_rejects_a_date_in_another_format(tmp_path):
    with pytest.raises(UserError, match=r"'01/13/2020' of the attribute 'd'.*dd/MM/yyyy"):
        read_columns(tmp_path, "@relation r\n@attribute d date dd/MM/yyyy\n@data\n01/13/2020\n")


@pytest.mark.parametrize("first_id", [10**18, 10**19, 9 * 10**19])
def test_read_parquet_decimal_ids_are_exact(first_id, tmp_path):
    ids = pa.array([Decimal(first_id), None, Decimal(first_id + 1)], pa.decimal128(20, 0))
    parquet.write_table(pa.table({"id": ids}), file := io.BytesIO())
    actual = read_columns(tmp_path, file.getvalue())["id"]
    assert [value and int(value) for value in actual] == [first_id, None, first_id + 1]


def test_load_parquet_integer_categorical_is_ordinal(tmp_path):
    frame = FRAME.assign(size=pd.Categorical([10, 2, 1, None] * 15, ordered=True))
    frame.to_parquet(path := tmp_path / "a.parquet")
    feature = load_file(path).features[-1]
    assert (feature.kind, feature.levels) == ("ordinal", ("1", "2", "10"))


@pytest.mark.parametrize("value", [[1, 2], {"a": 1}])
def test_load_arrow_backed_nested_column_is_dropped(value, tmp_path):
    frame = FRAME.assign(x=pd.arrays.ArrowExtensionArray(pa.array([value] * 59 + [None])))
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert (
        load_file(path).dropped_columns
        == load_frame(frame).dropped_columns
        == {"x": "lists or binary data"}
    )


def test_load_openml_keeps_numeric_and_boolean_levels_in_declared_order(tmp_path, monkeypatch):
    attributes = {"id": "real", "x": "real", "flag": "{true,false}", "grade": "{3,10,2}"}
    rows = [f"{i},{i * i / 7},{['true', 'false'][i % 2]},{[2, 3, 10][i % 3]}" for i in range(30)]
    header = [f"@attribute {name} {kind}" for name, kind in attributes.items()]
    content = "\n".join(["@relation toy", *header, "@data", *rows]).encode()
    features = [
        {
            "index": str(index),
            "name": name,
            "data_type": "numeric" if kind == "real" else "nominal",
            "is_target": str(name == "grade").lower(),
            "is_row_identifier": str(name == "id").lower(),
            "is_ignore": "false",
            "number_of_missing_values": "0",
        }
        for index, (name, kind) in enumerate(attributes.items())
    ]
    description = {"id": "7", "name": "toy", "version": "1", "status": "active", "format": "ARFF"}
    description |= {"file_id": "7", "description": "", "url": "https://openml.test/toy.arff"}
    description["md5_checksum"] = hashlib.md5(content).hexdigest()
    documents = {
        "/features/": {"data_features": {"feature": features}},
        "/qualities/": {"data_qualities": {"quality": []}},
        "/data/7": {"data_set_description": description},
    }

    class Response(io.BytesIO):
        def info(self):
            return {"Content-Encoding": "gzip"}

    def mock_urlopen(request, **_):
        bodies = (
            json.dumps(document).encode()
            for key, document in documents.items()
            if key in request.full_url
        )
        return Response(gzip.compress(next(bodies, content)))

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", mock_urlopen)
    dataset = load_dataset(DatasetSpec(source="openml", id=7), 0)
    assert (dataset.classes, dataset.y[:3].tolist()) == (("3", "10", "2"), [2, 0, 1])
    assert {feature.name: feature.kind for feature in dataset.features} == {
        "x": "numeric",
        "flag": "nominal",
    }
    assert not dataset.dropped_columns
    legacy = load_dataset(DatasetSpec(source="openml", id=7, legacy_reading=True), 0)
    assert (legacy.classes, len(legacy.y)) == (("10", "2", "3"), 30)
