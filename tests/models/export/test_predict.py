import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.models.export import batch_reader
from bench.runtime import files
from tests.models.export.tickets import (
    make_tickets,
    parse_csv_output,
    save_ticket_study,
    to_row_dicts,
)

NEW_TICKETS = make_tickets(40, seed=1)

NUMPY_ONLY_SCRIPT = """
import json, runpy, sys
sys.path.append(sys.argv[1])
rows = json.load(sys.stdin)
models = [runpy.run_path(f"{name}/predict.py")["load"](name) for name in sys.argv[2:]]
outputs = [[m.predict(rows), m.review(rows), m.predict_proba(rows).tolist()] for m in models]
print(json.dumps(outputs))
"""
IMPORT_LIST_SCRIPT = """
import sys
from bench.cli import run_command_line
assert run_command_line(["predict", "model", "new.csv", "--out", "actual.csv"]) == 0
print(*{name.partition(".")[0] for name in sys.modules})
"""


@pytest.fixture(autouse=True)
def new_csv(working_directory):
    NEW_TICKETS.to_csv("new.csv", index=False)


def test_predict_script_needs_only_numpy_and_matches_command(bench, export_directory):
    (export_directory / "packages").mkdir()
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (export_directory / "packages" / path.name).symlink_to(path)
    (runtime,) = export_directory.glob("review_model/code/*")
    runtime.rename(runtime.with_name("bench_runtime_of_another_version"))
    command = [sys.executable, "-IS", "-c", NUMPY_ONLY_SCRIPT, "packages", "model", "review_model"]
    result = subprocess.run(
        command, input=json.dumps(to_row_dicts(NEW_TICKETS)), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    no_review_output, (labels, review, probabilities) = json.loads(result.stdout)
    actual = parse_csv_output(bench("predict", "review_model", "new.csv", "--probabilities"))
    assert list(actual) == ["row", "prediction", "review", "p(billing)", "p(fraud)", "p(shipping)"]
    assert (
        actual.prediction.tolist() == labels == no_review_output[0]
        and actual.review.tolist() == review
    )
    np.testing.assert_allclose(actual.filter(like="p("), probabilities)
    assert (actual.prediction == NEW_TICKETS.team).mean() > 0.6 and any(review)


def test_predict_imports_no_training_library_or_model_code(export_directory):
    for path in export_directory.glob("model/**/*.py"):
        path.write_text("raise SystemExit('ran')")
    result = subprocess.run(
        [sys.executable, "-c", IMPORT_LIST_SCRIPT], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert not {"sklearn", "numba", "mlflow", "skops", "hydra"} & set(result.stdout.split())


def test_predict_ignores_column_order_file_format_and_batch_size(
    bench, export_directory, monkeypatch
):
    expected = parse_csv_output(bench("predict", "model", "new.csv", "--probabilities"))
    rearranged = NEW_TICKETS.drop(columns="team").iloc[:, ::-1].assign(extra=1)
    rearranged.to_csv("other.csv", index=False, sep=";", decimal=",")
    monkeypatch.setattr(batch_reader, "BATCH_ROWS", 7)
    actual = parse_csv_output(bench("predict", "model", "other.csv", "--probabilities"))
    pd.testing.assert_frame_equal(actual, expected)
    rearranged.to_parquet("other.parquet")
    actual = parse_csv_output(bench("predict", "model", "other.parquet", "--probabilities"))
    pd.testing.assert_frame_equal(actual.drop(columns="row"), expected.drop(columns="row"))


def test_predict_reports_unseen_levels_and_empty_columns(bench, export_directory):
    result = bench("predict", "model", "new.csv")
    assert (result.returncode, result.stderr) == (0, "")
    NEW_TICKETS.assign(age=np.nan, branch=["ZZZ"] * 3 + ["A90"] * 37).to_csv(
        "irregular.csv", index=False
    )
    assert bench("predict", "model", "irregular.csv").stderr.splitlines() == [
        "Column 'branch' has an unseen level in 3 of 40 rows.",
        "1 column is empty: 'age'.",
    ]


def test_predict_rejects_invalid_file_and_keeps_existing_output(bench, export_directory):
    NEW_TICKETS.drop(columns="amount").to_csv("less.csv", index=False)
    NEW_TICKETS.assign(age=[1] * 39 + ["old"]).to_csv("word.csv", index=False)
    NEW_TICKETS[:0].to_csv("none.csv", index=False)
    Path("out.csv").write_text("earlier")
    messages = {"less": "missing: amount", "word": "Row 41, column 'age'", "none": "no rows"}
    for name, message in (messages | {"out": "overwrite"}).items():
        result = bench("predict", "model", f"{name}.csv", "--out", "out.csv")
        assert result.returncode == 2 and message in result.stderr
    assert Path("out.csv").read_text() == "earlier" and not list(export_directory.glob(".*.tmp"))
    assert "not a directory that" in bench("predict", "results", "new.csv").stderr


def test_predict_escapes_formula_labels(bench):
    make_tickets().replace({"team": {"fraud": "=1+1"}}).to_csv("tickets.csv", index=False)
    save_ticket_study()
    assert bench("export", "--out", "model", "--no-mlflow").returncode == 0
    actual = set(parse_csv_output(bench("predict", "model", "tickets.csv")).prediction)
    assert actual == {"billing", "'=1+1", "shipping"}


def test_predict_rejects_truncated_array_unless_output_is_unchanged(bench, export_directory):
    data_directory = Path("model/data/bench")
    arrays, metadata = dict(np.load(data_directory / "arrays.npz")), files.read_json(data_directory)

    def predict_with_arrays(replacements):
        np.savez(data_directory / "arrays.npz", **arrays | replacements)
        files.write_json(data_directory, metadata)  # valid checksums, so that validation runs
        return bench("predict", "model", "new.csv", "--probabilities")

    expected, n_rejected = predict_with_arrays({}), 0
    assert len(parse_csv_output(expected)) == len(NEW_TICKETS)
    for name, array in arrays.items():
        if array.size > 1:
            result = predict_with_arrays({name: array[:-1]})
            if result.returncode == 0:
                assert result.stdout == expected.stdout, (name, array)
            else:
                assert result.returncode == 2 and "is damaged" in result.stderr
                assert "checksum" not in result.stderr
                n_rejected += 1
    assert n_rejected > 0


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("arrays.npz", lambda data: data[:-50], "is damaged"),
        ("arrays.npz", lambda data: data[:8000] + b"flipped" + data[8007:], "is damaged"),
        ("model.json", lambda data: data[:-50], "is damaged"),
    ],
)
def test_predict_reports_damaged_file_in_one_line(name, damage, message, bench, export_directory):
    path = Path("model/data/bench", name)
    path.write_bytes(damage(path.read_bytes()))
    result = bench("predict", "model", "new.csv")
    assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1
