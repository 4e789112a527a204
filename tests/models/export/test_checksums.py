import json
import re
import runpy
from pathlib import Path

import mlflow
import numpy as np
import pytest

from bench.runtime import files
from tests.models.export.tickets import make_tickets

DATA = Path("model/data/bench")
JSON_PATH = DATA / "model.json"


def change_stored_float():
    """Flip one bit in the first decimal of the first float of the model."""
    content = bytearray(JSON_PATH.read_bytes())
    content[re.compile(rb"\d\.\d").search(content, content.index(b'"model": {')).end() - 1] ^= 1
    JSON_PATH.write_bytes(content)


@pytest.mark.parametrize("command", ["predict", "score"])
def test_command_rejects_flipped_bit(command, bench, export_directory):
    change_stored_float()
    result = bench(command, "model", "tickets.csv")
    assert result.returncode == 2 and "checksum mismatch in model.json" in result.stderr


def test_exported_loaders_reject_flipped_bit(export_directory):
    change_stored_float()
    for load_model in (runpy.run_path("model/predict.py")["load"], mlflow.pyfunc.load_model):
        with pytest.raises(ValueError, match=r"checksum mismatch in model\.json"):
            load_model("model")


def test_read_json_rejects_every_bit_flip_that_changes_a_value(tmp_path):
    files.write_json(tmp_path, {"model": {"slope": 0.25, "classes": ["a", "é"]}})
    path = tmp_path / files.JSON_FILE
    original = path.read_bytes()
    for index, bit in np.ndindex(len(original), 8):
        content = bytearray(original)
        content[index] ^= 1 << bit
        path.write_bytes(content)
        try:
            metadata = files.read_json(tmp_path)
        except files.ModelError as error:
            assert "is damaged" in str(error)
        else:
            assert metadata == json.loads(original)


def test_predict_rejects_arrays_of_another_model(bench, export_directory):
    arrays = dict(np.load(DATA / "arrays.npz"))
    np.savez(
        DATA / "arrays.npz",
        **{name: -array if array.dtype == float else array for name, array in arrays.items()},
    )
    assert "checksum mismatch in arrays.npz" in bench("predict", "model", "tickets.csv").stderr


def test_predict_accepts_reformatted_json(bench, export_directory):
    make_tickets(20).to_csv("new.csv", index=False)
    expected = bench("predict", "model", "new.csv", "--probabilities").stdout
    JSON_PATH.write_text(json.dumps(json.loads(JSON_PATH.read_text()), indent=2, sort_keys=True))
    assert bench("predict", "model", "new.csv", "--probabilities").stdout == expected != ""


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": {"kind": "os.system", "fields": {}}}, "unknown operation"),
        ({"format": files.FORMAT + 1}, "Upgrade"),
    ],
)
def test_predict_rejects_unsupported_model_with_valid_checksums(
    changes, message, bench, export_directory
):
    files.write_json(DATA, json.loads(JSON_PATH.read_text()) | changes)
    result = bench("predict", "model", "tickets.csv")
    assert result.returncode == 2 and message in result.stderr
