"""Export, rerun and explanation apply the schema that a record stores."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from bench.data import assembly
from bench.data.drop_reasons import DropReason
from bench.data.replay import RecordedDataset
from bench.data.schema import type_inference
from bench.data.sources import load_as_recorded, load_dataset
from bench.results.study import Study
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

FIXTURES = Path(__file__).parents[1] / "stored_models" / "format2_studies"
OPTIONS = {
    "numbers.csv": {"numeric": ["grade"], "ordinal": {"size": ["S", "M", "L"]}},
    "dates.csv": {},
    "keys.csv": {},
    "drift.csv": {},
    "roles.csv": {"group": "site", "drop": ["note"], "max_rows": 80},
    "sheet.xlsx": {},
    "typed.parquet": {},
    "declared.arff": {},
}


def disable_inference(monkeypatch):
    def fail(*arguments):
        raise AssertionError("type inference was called")

    monkeypatch.setattr(type_inference, "infer_column", fail)
    monkeypatch.setattr(assembly, "infer_column", fail)


def record_dataset(path, **options):
    spec = DatasetSpec(source="file", path=str(path), target="label", **options)
    dataset = load_dataset(spec, 0)
    stored = json.loads(json.dumps(dataset.describe()))
    keys = "fingerprint", "target", "classes", "dropped", "notes", "schema"
    attributes = {"groups": dataset.groups, "time": dataset.time}
    typed = {key: stored[key] for key in ("drop_codes", "label_type")}
    return spec, dataset, RecordedDataset(3, *(stored[key] for key in keys), attributes, **typed)


@pytest.mark.parametrize("data_file", OPTIONS)
def test_load_as_recorded_rebuilds_the_dataset_without_inference(data_file, monkeypatch):
    spec, expected, recorded = record_dataset(FIXTURES / data_file, **OPTIONS[data_file])
    disable_inference(monkeypatch)
    actual = load_as_recorded(spec, 0, recorded)
    assert actual.fingerprint == expected.fingerprint
    assert repr(actual.input_schema) == repr(expected.input_schema)


@pytest.mark.parametrize("edit", [(" kg", "1 kg"), ("\nT1007", "\n#T1007"), ("mass", "weight")])
def test_load_as_recorded_detects_changed_data(edit, tmp_path):
    path = Path(shutil.copy(FIXTURES / "numbers.csv", tmp_path))
    spec, _, recorded = record_dataset(path)
    lines = path.read_text().replace(*edit, 1).splitlines()
    path.write_text("\n".join(line for line in lines if not line.startswith("#")))
    assert load_as_recorded(spec, 0, recorded) is None


@pytest.mark.parametrize("schema", [{"kind": "numeric"}, {"kind": "image"}, [], {}])
def test_load_as_recorded_rejects_an_invalid_schema(schema):
    spec, _, recorded = record_dataset(FIXTURES / "numbers.csv")
    recorded.schema["mass"] = schema
    with pytest.raises(UserError, match="invalid schema for column 'mass'"):
        load_as_recorded(spec, 0, recorded)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"dropped": {"note": "reworded"}}, DropReason.REQUESTED),
        ({"dropped": {"note": "an identifier"}, "drop_codes": {}}, DropReason.IDENTIFIER),
        ({"dropped": {"note": "reworded"}, "drop_codes": {}}, DropReason.UNKNOWN),
        ({"drop_codes": {"note": "from_a_later_release"}}, DropReason.UNKNOWN),
    ],
)
def test_load_as_recorded_prefers_the_drop_code_to_the_description(stored, expected):
    spec, _, recorded = record_dataset(FIXTURES / "roles.csv", **OPTIONS["roles.csv"])
    dataset = load_as_recorded(spec, 0, replace(recorded, **stored))
    assert dataset.drop_reasons == {"note": expected}
    assert dataset.dropped_columns == {"note": expected.description}


@pytest.mark.parametrize(("stored", "expected"), [("str", "str"), (None, "int")])
def test_load_as_recorded_infers_the_label_type_only_if_none_is_stored(stored, expected, tmp_path):
    (path := tmp_path / "a.csv").write_text("x,label\n0.5,1\n0.7,2\n0.1,1\n")
    spec, dataset, recorded = record_dataset(path)
    assert dataset.label_type == recorded.label_type == "int"
    assert load_as_recorded(spec, 0, replace(recorded, label_type=stored)).label_type == expected


def test_schema_omits_plain_numbers_and_levels():
    schema = record_dataset(FIXTURES / "roles.csv")[2].schema
    assert "x" not in schema and schema["legacy"] == {"kind": "nominal"}


def test_export_and_rerun_apply_the_stored_schema(bench, monkeypatch):
    shutil.copy(FIXTURES / "numbers.csv", ".")
    options = "dataset=file dataset.path=numbers.csv strategy=native engine=plain cv.folds=2"
    assert bench("run", "study=s", "report=false", "workers=1", *options.split()).returncode == 0
    assert [record.format for record in Study("s").records()] == [3]
    disable_inference(monkeypatch)
    assert bench("export", "s", "--out", "model", "--no-mlflow").returncode == 0
    assert bench("rerun", "s", "--workers", 1).returncode == 0


def test_rerun_format2_study_uses_its_recorded_columns(bench):
    shutil.copy(FIXTURES / "numbers.csv", ".")
    shutil.copytree(FIXTURES / "results" / "numbers", "results/numbers")
    bench("rerun", "numbers", "--workers", 1)
    (expected,), (actual,) = Study("numbers").records(), Study("numbers-rerun").records()
    assert actual.data.fingerprint == expected.data.fingerprint
    assert actual.data.schema["hour"] == {"kind": "nominal"}


def test_export_format3_study_gives_stored_predictions(bench):
    stored = Path(__file__).parents[1] / "results" / "stored"
    shutil.copy(FIXTURES / "numbers.csv", ".")
    shutil.copytree(stored / "results" / "format3", "results/format3")
    assert bench("export", "format3", "--out", "model", "--no-mlflow").returncode == 0
    bench("predict", "model", "numbers.csv", "--probabilities", "--out", "actual.csv")
    expected = pd.read_csv(stored / "format3_predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("actual.csv"), expected, rtol=1e-5, atol=1e-6)
