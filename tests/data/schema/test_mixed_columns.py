"""A column with both numbers and words gives a numeric and a categorical feature."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bench.utils.errors import UserError
from tests.data.samples import get_feature_names, load_file, load_frame

ROW_COUNT = 400
LABELS = np.random.default_rng(0).choice(["a", "b", "c"], ROW_COUNT)
INTEGERS = np.random.default_rng(1).integers(20, 80, ROW_COUNT)


def load_column(values, **options):
    return load_frame(pd.DataFrame({"x": values, "label": LABELS}, dtype=object), **options)


def get_levels_by_row(dataset, index):
    return [dataset.features[index].levels[int(code)] for code in dataset.X[:, index]]


@pytest.mark.parametrize("word_count", [1, 20, 40, 200, 380])
def test_infer_column_keeps_numbers_and_words_at_any_word_fraction(word_count):
    is_word = np.arange(ROW_COUNT) < word_count
    dataset = load_column(np.where(is_word, "Varies", [f"{n}M" for n in INTEGERS]))
    assert get_feature_names(dataset) == ["x", "x (words)"]
    np.testing.assert_array_equal(dataset.X[:, 0], np.where(is_word, np.nan, INTEGERS))
    assert get_levels_by_row(dataset, 1) == np.where(is_word, "Varies", "(number)").tolist()
    assert f"x is not a number in {word_count} row" in " ".join(dataset.notes)


@pytest.mark.parametrize("code_count", [12, 40, 200])
def test_infer_column_keeps_each_code_as_a_level(code_count):
    codes = [f"V5{n % 3}" if row < code_count else f"{n}.01" for row, n in enumerate(INTEGERS)]
    dataset = load_column(codes)
    assert get_feature_names(dataset) == ["x", "x (number)"]
    assert get_levels_by_row(dataset, 0) == codes
    np.testing.assert_array_equal(dataset.X[:, 1], pd.to_numeric(codes, errors="coerce"))


def test_infer_column_extracts_the_number_before_a_name():
    boards = [f"{n} {['DOCKS', 'HILLS'][n % 2]}" for n in INTEGERS]
    dataset = load_column(boards)
    assert get_levels_by_row(dataset, 0) == boards
    assert dataset.X[:, 1].tolist() == INTEGERS.tolist()


def test_infer_column_treats_damaged_numbers_as_words():
    values = [f"-{n}.{n}9.711.123" if row % 4 == 0 else f"-{n}.5" for row, n in enumerate(INTEGERS)]
    dataset = load_column(values)
    expected = np.where(np.arange(ROW_COUNT) % 4 == 0, np.nan, -INTEGERS - 0.5)
    np.testing.assert_array_equal(dataset.X[:, 0], expected)
    assert "x is not a number in 100 rows" in " ".join(dataset.notes)
    assert get_levels_by_row(dataset, 1) == values
    assert [row["x"] for row in dataset.build_raw_rows(range(ROW_COUNT))] == values


@pytest.mark.parametrize("padded", ["00", "07"])
def test_infer_column_ignores_a_single_leading_zero(padded):
    dataset = load_column([padded, *map(str, INTEGERS[1:])])
    assert get_feature_names(dataset) == ["x"]
    assert dataset.X[:, 0].tolist() == [int(padded), *INTEGERS[1:]]


def test_infer_column_uses_zero_padded_integers_as_levels_and_numbers():
    dataset = load_column(padded := [f"{n:03}" for n in INTEGERS])
    assert get_levels_by_row(dataset, 0) == padded
    assert dataset.X[:, 1].tolist() == INTEGERS.tolist()


@pytest.mark.parametrize("distinct_count", [3, 60])
def test_infer_column_parses_percentages_as_fractions(distinct_count):
    percentages = INTEGERS % distinct_count
    assert load_column([f"{n}%" for n in percentages]).X[:, 0].tolist() == list(percentages / 100)


def test_infer_column_drops_identifiers_that_are_sometimes_all_digits():
    hashes = [f"{n:05x}" for n in np.random.default_rng(0).choice(16**5, ROW_COUNT, replace=False)]
    dataset = load_frame(pd.DataFrame({"x": hashes, "z": INTEGERS, "label": LABELS}))
    assert (get_feature_names(dataset), dataset.dropped_columns) == (["z"], {"x": "an identifier"})


def test_infer_column_accepts_many_words_among_dates():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(INTEGERS, "D")
    words = [f"open {letter}" for letter in np.resize(list("abcdefghijklmn"), ROW_COUNT)]
    is_word = np.arange(ROW_COUNT) % 3 == 0
    dataset = load_column(np.where(is_word, words, days.strftime("%Y-%m-%d")), time="none")
    assert dataset.features[0].kind == "date"
    assert np.isnan(dataset.X[:, 0]).tolist() == is_word.tolist()


def test_companion_name_differs_from_existing_columns():
    frame = pd.DataFrame({"x": ["?!", *INTEGERS[1:]], "x (words)": INTEGERS[::-1], "label": LABELS})
    assert len(set(get_feature_names(load_frame(frame)))) == 3


@pytest.mark.parametrize("word", ["Studio", "5more"])
def test_runtime_parses_training_rows_as_training_did(word):
    values = [word if n % 4 == 0 else str(n % 7) for n in INTEGERS]
    dataset = load_column(values)
    for rows in {"x": values}, dataset.build_raw_rows(range(ROW_COUNT)):
        np.testing.assert_array_equal(dataset.input_schema.parse_rows(rows).X, dataset.X)


def test_numeric_option_makes_unseen_words_missing():
    assert np.isnan(
        load_column(INTEGERS / 4, numeric=["x"]).input_schema.parse_rows({"x": ["oops"]}).X
    ).all()


def test_infer_target_lists_fractional_labels(tmp_path):
    frame = pd.DataFrame({"pulse": 60 + INTEGERS % 4, "x": INTEGERS / 7, "risk": INTEGERS % 3 / 2})
    with pytest.raises(UserError, match=r"pulse \(4 values\), risk \(3 values\)"):
        load_file(tmp_path / "a.csv", frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("labels", "expected"), [(["-1", "+1"], ("-1", "+1")), (["-1", "+1", "1"], ("-1", "1"))]
)
def test_labels_keep_a_plus_sign_that_every_row_has(labels, expected):
    frame = pd.DataFrame({"x": INTEGERS, "label": np.resize(labels, ROW_COUNT)})
    assert load_frame(frame).classes == expected


@pytest.mark.parametrize(("offset", "has_note"), [(45_000, True), (60_000, False)])
def test_infer_column_notes_numbers_that_may_be_excel_dates(offset, has_note):
    assert ("dataset.dates" in " ".join(load_column(INTEGERS + offset).notes)) == has_note


def test_infer_column_gives_excel_percentages_the_parser_of_csv_percentages(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["x", "label"])
    for row, (percentage, label) in enumerate(zip(INTEGERS, LABELS, strict=True), 2):
        workbook.active.append([percentage / 100, str(label)])
        workbook.active.cell(row, 1).number_format = "0%"
    workbook.save(tmp_path / "a.xlsx")
    actual, expected = load_file(tmp_path / "a.xlsx"), load_column([f"{n}%" for n in INTEGERS])
    assert actual.fingerprint == expected.fingerprint
    assert actual.input_schema.parse_rows({"x": ["150%"]}).X.tolist() == [[1.5]]
