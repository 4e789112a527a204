"""New rows through `bench predict`, `bench score`, predict.py, MLflow and Python."""

import contextlib
import csv
import io
import runpy
from datetime import date, timedelta
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bench.cli import run_command_line
from bench.models.export import batch_reader
from bench.models.export.loader import load_model_directory
from bench.results.study import Study
from bench.runtime.encoding import text
from bench.runtime.parsing import columns as parsing_columns
from tests.models.export.tickets import parse_csv_output
from tests.support import evaluate_command_line

CLASSES = ["-0.5", "+1", "very_low"]
ROW = {
    "amount": "9,500",
    "rate": "28%",
    "fraction": "0.25",
    "dose": "2.5",
    "grade": "3.1",
    "opened": "25/03/2024",
    "branch": "012",
    "size": "19",
    "quality": "Good",
    "remark": "the parcel is late again",
}
VALUES = {
    "amount": ["9,500", "1,128", "950", "9500", "$7,452.50", "7452.5", "1e3", "NA", ""],
    "rate": ["28%", "5 %", "0.28", "0", "7.5%", "-", ""],
    "fraction": ["0.25", ".5", "10%", "+0.75", "1e40", "inf", ""],
    "dose": ["2.5", "<0.5", "≥7", "3.740", "(1.5)", "nan", ""],
    "grade": ["3.1", "2", "absent", "pending", "5 lb", ""],
    "opened": ["25/03/2024", "01/02/2024", "2024-01-31", "3 May 2024", "9999-12-31", "45355", ""],
    "branch": ["012", "12", "A90", "a90", "B7", ""],
    "size": ["19", "250", "Varies", "V57", ""],
    "quality": ["Good", "Average", "POOR", "Total", "Very Good", ""],
    "remark": ["the parcel is late again", "refund, please", 'say "hello"', "12", ""],
}
rows_strategy = st.lists(
    st.fixed_dictionaries(
        {name: st.sampled_from(values) for name, values in VALUES.items()}
    ).filter(lambda row: any(row.values())),
    min_size=1,
    max_size=6,
)
property_settings = settings(
    max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def make_training_frame(n_rows=150):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    signals = np.clip((y + rng.normal(0.5, 0.6, (7, n_rows))) / 3, 0.01, 0.99)
    words = ["the", "parcel", "is", "late", "again", "refund", "please", "card", "invoice"]
    dates = [date(2024, 1, 1) + timedelta(int(360 * signal)) for signal in signals[5]]
    frame = pd.DataFrame(
        {
            "amount": [f"{9900 * signal:,.0f}" for signal in signals[0]],
            "rate": [f"{30 * signal:.0f}%" for signal in signals[1]],
            "fraction": signals[2].round(2),
            "dose": [f"{9 * signal:.1f}" if signal > 0.06 else "<0.5" for signal in signals[3]],
            "grade": [f"{4 * signal:.2f}" for signal in signals[4]],
            "opened": [f"{day:%d/%m/%Y}" for day in dates],
            "branch": np.array(["012", "12", "A90"])[(3 * signals[6]).astype(int)],
            "size": [
                f"{signal:.0f}" if signal > 90 else "Varies"
                for signal in rng.uniform(0, 300, n_rows)
            ],
            "quality": rng.choice(["Good", "Average", "Poor", "very_good"], n_rows),
            "remark": [" ".join(rng.choice(words, 6)) for _ in y],
            "label": np.array(CLASSES)[y],
        }
    )
    frame.loc[5, "grade"], frame.loc[7, "opened"] = "absent", "9999-12-31"
    return frame


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("new_rows")
    with contextlib.chdir(directory):
        make_training_frame().to_csv("train.csv", index=False)
        overrides = "dataset.target=label dataset.numeric=[grade] dataset.time=none cv.folds=2"
        overrides += " dataset.categorical=[branch]"
        for record in evaluate_command_line(
            f"dataset=file dataset.path=train.csv strategy=ovr {overrides}"
        ):
            Study("mine").save_record(record)
        assert run_command_line(["export", "--out", "model", "--no-mlflow"]) == 0
    return directory / "model"


@pytest.fixture(scope="module")
def model(model_directory):
    return load_model_directory(model_directory).model


@pytest.fixture(scope="module")
def standalone_model(model_directory):
    return runpy.run_path(model_directory / "predict.py")["load"](model_directory)


@pytest.fixture(scope="module")
def mlflow_model(model_directory):
    return mlflow.pyfunc.load_model(str(model_directory))


@pytest.fixture
def predict_file(bench, model_directory):
    def predict_file(rows, *flags):
        with Path("new.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return bench("predict", model_directory, "new.csv", "--probabilities", *flags)

    return predict_file


def make_rows(**columns):
    return [
        ROW | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]


def assert_probabilities(result, expected):
    table = result if isinstance(result, pd.DataFrame) else parse_csv_output(result)
    np.testing.assert_allclose(table.filter(like="p("), expected, rtol=1e-9, atol=1e-12)


@property_settings
@given(rows=rows_strategy)
@example(rows=make_rows(opened=["2024-01-31", "9999-12-31"], dose=["<0.5", "2"]))
def test_predict_gives_one_result_through_every_interface(
    rows, predict_file, model, standalone_model, mlflow_model
):
    expected = standalone_model.predict_proba(rows)
    frame = pd.DataFrame(rows)
    assert_probabilities(predict_file(rows), expected)
    for request in (frame, frame.to_dict("list"), rows):
        np.testing.assert_allclose(model.predict_proba(request), expected, rtol=1e-9, atol=1e-12)
        assert_probabilities(mlflow_model.predict(request, {"probabilities": True}), expected)


@property_settings
@given(
    rows=rows_strategy,
    batch_size=st.integers(1, 4),
    ignored=st.lists(st.sampled_from(["3,7", "1.234,5", "12/31/2024", "x", ""]), min_size=6),
)
@example(rows=make_rows(fraction=["1"], dose=["2"], grade=["3"]), batch_size=1, ignored=["3,7"])
def test_predict_is_independent_of_batch_and_ignored_columns(
    rows, batch_size, ignored, predict_file, model, monkeypatch
):
    expected = np.vstack([model.predict_proba([row]) for row in rows])
    rows = [row | {"tags": value} for row, value in zip(rows, ignored, strict=False)]
    monkeypatch.setattr(batch_reader, "BATCH_ROWS", batch_size)
    assert_probabilities(predict_file(rows), expected)
    assert_probabilities(predict_file(rows[::-1]), expected[::-1])
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=1e-9, atol=1e-12)


def test_predict_accepts_its_training_file(bench, model_directory, standalone_model):
    result = bench(
        "predict", model_directory, model_directory.parent / "train.csv", "--probabilities"
    )
    assert_probabilities(result, standalone_model.predict_proba(make_training_frame()))


@pytest.mark.parametrize("max_lookahead_bytes", [0, 2**20])
@pytest.mark.parametrize(
    ("column", "written", "intended"),
    [
        ("opened", ["02/11/2024", "03/25/2024"], ["2024-02-11", "2024-03-25"]),
        ("amount", ["1.128", "950,5"], [1128, 950.5]),
    ],
)
def test_predict_decides_notation_once_per_file(
    column, written, intended, max_lookahead_bytes, predict_file, model, monkeypatch
):
    monkeypatch.setattr(batch_reader, "BATCH_ROWS", 20)
    monkeypatch.setattr(batch_reader, "MAX_LOOKAHEAD_BYTES", max_lookahead_bytes)
    indices = [0] * 250 + [1] + [0] * 50
    result = predict_file(make_rows(**{column: [written[i] for i in indices]}))
    assert_probabilities(result, model.predict_proba(make_rows(**{column: intended}))[indices])
    assert f"because of {written[1]!r} in row 252" in result.stderr


def test_predict_takes_changed_decimal_mark_from_another_input_column(predict_file, model):
    german = {"amount": "9.500", "fraction": "0,25", "dose": "2,5", "grade": "3,1"}
    assert_probabilities(predict_file([ROW | german]), model.predict_proba([ROW]))


@pytest.mark.parametrize(
    ("flags", "intended"),
    [([], "2024-11-02"), (["--day-first"], "2024-11-02"), (["--month-first"], "2024-02-11")],
)
def test_predict_applies_day_order_flag(flags, intended, predict_file, model):
    result = predict_file(make_rows(opened=["02/11/2024"]), *flags)
    assert_probabilities(result, model.predict_proba(make_rows(opened=[intended])))
    assert ("no date shows its order" in result.stderr) == (not flags)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"dose": ["1", "10 kg"]}, "Row 3, column 'dose': '10 kg' has the unit 'kg'"),
        ({"dose": ["10%"]}, "Row 2, column 'dose': '10%' has the unit '%'"),
        ({"amount": ["9.5k"]}, "'9.5k' has the unit 'k'"),
        ({"rate": ["28"]}, "write 28% or 0.28"),
        ({"dose": ["1,234"], "fraction": ["1"]}, "Pass --decimal"),
        ({"amount": ["9.500"], "dose": ["1"], "fraction": ["1"]}, "Pass --decimal"),
        ({"amount": ["9,500"], "dose": ["2,5"], "fraction": ["0,5"]}, "holds '9,500' in row 2"),
        ({"amount": ["9.500", "1.5", "2,5"]}, "mixes decimal point ('1.5' in row 3) and"),
        ({"opened": ["25/03/2024", "03/25/2024"]}, "Pass --day-first or --month-first"),
    ],
)
def test_predict_rejects_unknown_unit_or_ambiguous_value(columns, message, predict_file):
    result = predict_file(make_rows(**columns))
    assert result.returncode == 2 and message in result.stderr


def test_predict_converts_between_percentage_and_fraction(predict_file, model):
    expected = model.predict_proba([ROW])
    assert_probabilities(predict_file([ROW | {"rate": "0.28", "fraction": "25%"}]), expected)


def test_predict_reads_excel_percentages(bench, model_directory, model):
    workbook = openpyxl.Workbook()
    workbook.active.append(list(ROW))
    workbook.active.append(list((ROW | {"rate": 0.28, "fraction": 0.25}).values()))
    workbook.active["B2"].number_format = workbook.active["C2"].number_format = "0%"
    workbook.save("new.xlsx")
    result = bench("predict", model_directory, "new.xlsx", "--probabilities")
    assert_probabilities(result, model.predict_proba([ROW]))


def test_predict_parses_word_as_missing_in_column_declared_numeric(predict_file, model):
    result = predict_file(make_rows(grade=["withdrawn", "3.1"]))
    assert_probabilities(result, model.predict_proba(make_rows(grade=[None, 3.1])))
    assert "'grade' has an invalid value, parsed as missing, in 1 of 2 rows" in result.stderr


def test_predict_and_score_apply_on_invalid_missing(predict_file, bench, model_directory, model):
    rows = make_rows(dose=["high", "2"], opened=["2024-01-31", "soon"], label=CLASSES[:2])
    assert "pass --on-invalid missing" in predict_file(rows).stderr
    result = predict_file(rows, "--on-invalid", "missing")
    expected = model.predict_proba(make_rows(dose=[None, 2], opened=["2024-01-31", None]))
    assert_probabilities(result, expected)
    result = bench("score", model_directory, "new.csv", "--on-invalid", "missing", "--month-first")
    assert "on 2 rows" in result.stdout and result.stderr.count("parsed as missing") == 2


def test_predict_keeps_last_row_whose_level_is_named_like_totals(bench, model_directory):
    frame = pd.DataFrame(make_rows(quality=["Good", "Poor", "Good", "Average"]))
    frame.set_index("quality").to_csv("new.csv")
    assert parse_csv_output(bench("predict", model_directory, "new.csv")).row.tolist() == [
        2,
        3,
        4,
        5,
    ]


def test_predict_returns_signed_labels_as_given(bench, model_directory):
    result = bench("predict", model_directory, model_directory.parent / "train.csv")
    assert {row["prediction"] for row in csv.DictReader(io.StringIO(result.stdout))} == {*CLASSES}


def test_score_suggests_matching_class_and_level(predict_file, bench, model_directory):
    predict_file(make_rows(label=["Very Low", "1", "other"], quality=["Very Good", "Good", "Bad"]))
    assert bench("score", model_directory, "new.csv").stderr.splitlines() == [
        "Column 'quality' has an unseen level in 2 of 3 rows. "
        "Did you mean 'very_good' for 'Very Good'?",
        "Classes that the model lacks count as errors: Very Low, other. "
        "Did you mean 'very_low' for 'Very Low'?",
    ]


@pytest.mark.parametrize("column", ["branch", "quality", "amount", "opened", "remark"])
def test_mlflow_accepts_categorical_and_all_missing_columns(column, mlflow_model, model):
    frame = pd.DataFrame(make_rows(branch=["012", "12"]))
    for request in (frame.astype({column: "category"}), frame.assign(**{column: np.nan})):
        expected = model.predict_proba(request.to_dict("records"))
        assert_probabilities(mlflow_model.predict(request, {"probabilities": True}), expected)


def test_model_encodes_long_texts_in_bounded_batches(model, monkeypatch):
    rows = make_training_frame().to_dict("records")
    expected_labels, expected = model.predict(rows), model.predict_proba(rows)
    character_counts, hash_ngrams = [], text.hash_ngrams

    def count_and_hash(texts, sizes):
        character_counts.append(sum(map(len, texts)))
        return hash_ngrams(texts, sizes)

    monkeypatch.setattr(text, "hash_ngrams", count_and_hash)
    monkeypatch.setattr(parsing_columns, "MAX_BATCH_CHARACTERS", 500)
    assert model.predict(rows) == expected_labels
    np.testing.assert_allclose(model.predict_proba(rows), expected)
    assert 0 < max(character_counts) <= 500


def test_predict_writes_through_symbolic_link_and_keeps_mode(predict_file):
    target = Path("private.csv")
    target.touch(0o600)
    Path("link.csv").symlink_to(target)
    predict_file([ROW], "--out", "link.csv")
    assert Path("link.csv").is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert target.read_text() == predict_file([ROW]).stdout
