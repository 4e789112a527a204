import json

import pytest

from bench.data.table import ColumnHints
from tests.data.io.tables import convert_to_dict, read_batches, read_columns
from tests.data.samples import get_feature_names, load_file

AREAS, MODES = ["North", "South"] * 15, ["Bus", "Car", "Bike"] * 10
SURVEY_ROWS = "".join(f"{area},{mode}\n" for area, mode in zip(AREAS, MODES, strict=True))
AGES = list(range(20, 50))
RATINGS = "quality,age\n" + "".join(f"{['Good', 'Poor'][age % 2]},{age}\n" for age in AGES)


def test_read_qualtrics_export_skips_both_extra_headers(tmp_path):
    header = 'Q1,Q2\nWhere?,How?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    expected = {"Q1": AREAS * 10, "Q2": MODES * 10}
    assert read_columns(tmp_path, header + SURVEY_ROWS * 10) == expected
    assert convert_to_dict(*read_batches(tmp_path, header + SURVEY_ROWS * 10, 200)) == expected


def test_read_survey_monkey_export_merges_its_headers(tmp_path):
    rows = "".join(f"{index},{mode},Lock,Pump\n" for index, mode in enumerate(MODES))
    columns = read_columns(tmp_path, "Respondent,How?,Own?,\n,Response,Lock,Pump\n" + rows)
    assert (list(columns), columns["How?"]) == (["Respondent", "How?", "Own?", "Pump"], MODES)


def test_inspect_second_header_names_the_row_and_the_flag(bench, working_directory):
    (working_directory / "a.csv").write_text(
        "Q1,label\nWhere do you live?,How?\n" + SURVEY_ROWS * 2
    )
    result = bench("inspect", "a.csv")
    assert result.returncode == 2
    assert "Row 2 looks like more of the header" in result.stderr
    assert "--header-rows 2" in result.stderr
    for header_rows, row_count in (2, 60), (1, 61):
        output = bench("inspect", "a.csv", "--json", "--header-rows", header_rows).stdout
        assert json.loads(output)["rows"] == row_count


def test_read_first_row_with_one_rare_value_is_data(tmp_path):
    assert len(read_columns(tmp_path, "Q1,label\nEast,Bus\n" + SURVEY_ROWS * 2)["Q1"]) == 61


@pytest.mark.parametrize("last_row", ["Average,40", "Total,35", "Average,"])
def test_batches_last_row_with_an_aggregate_name_is_data(last_row, tmp_path):
    tables = read_batches(tmp_path, f"quality,age\nGood,30\nPoor,50\n{last_row}\n")
    assert convert_to_dict(*tables)["quality"] == ["Good", "Poor", last_row.split(",")[0]]


@pytest.mark.parametrize(
    ("footer", "row_count"),
    [
        (f"Total,{sum(AGES)}", 30),
        ("Average,34.5", 30),
        (f"Total,{sum(AGES)}\nMean,34.5", 30),
        ("Average,41", 31),
    ],
)
def test_read_totals_row_must_hold_an_aggregate(footer, row_count, tmp_path):
    assert len(read_columns(tmp_path, f"{RATINGS}{footer}\n")["age"]) == row_count


def test_read_totals_row_is_skipped_under_a_column_named_total(tmp_path):
    content = RATINGS.replace("age", "Total", 1) + f"Total,{sum(AGES)}\n"
    assert len(read_columns(tmp_path, content)["Total"]) == 30


def test_batches_hinted_level_is_never_a_totals_row(tmp_path):
    hints = ColumnHints(frozenset({"quality"}), lambda name, text: text == "Average")
    tables = read_batches(tmp_path, RATINGS + "Average,34.5\n", hints=hints)
    assert convert_to_dict(*tables)["quality"][-1] == "Average"


@pytest.mark.parametrize(("last_row", "row_count"), [("7,,", 4), (",red,", 4), ("Source: us,,", 3)])
def test_batches_last_row_with_one_value_is_data_if_it_fits(last_row, row_count, tmp_path):
    content = f"x,colour,y\n1,red,2\n3,blue,4\n5,red,6\n{last_row}\n"
    assert len(convert_to_dict(*read_batches(tmp_path, content))["x"]) == row_count


@pytest.mark.parametrize(
    ("side_values", "expected"),
    [(["x: size", "in cm"], ["x"]), (["left", "right"] * 15, ["x", "Key"])],
)
def test_load_legend_beyond_an_empty_column_is_no_feature(side_values, expected, tmp_path):
    side_values = side_values + [""] * (30 - len(side_values))
    rows = [f"{i * i / 7},{MODES[i]},,{value}\n" for i, value in enumerate(side_values)]
    assert (
        get_feature_names(load_file(tmp_path / "a.csv", "x,label,,Key\n" + "".join(rows)))
        == expected
    )
