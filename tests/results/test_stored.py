"""Studies as earlier releases wrote them. Add one for each new format, and never edit one."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from bench.results.explanation import Explanation, Importance
from bench.results.record import RECORD_FORMAT
from bench.results.storage import serialize_record
from bench.results.study import Study
from tests.runner.harness import ROOT, search_mlflow_runs

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=range(1, RECORD_FORMAT + 1))
def study(request, working_directory):
    shutil.copytree(STORED, working_directory, dirs_exist_ok=True)
    return Study(f"format{request.param}")


def test_stored_study_reproduces_its_summary(study):
    before = pd.read_csv(study.summary_path, index_col="cell")
    records = study.write_summary()
    assert {record.status for record in records} >= {"ok", "skipped", "failed", "timeout"}
    after = pd.read_csv(study.summary_path, index_col="cell")
    pd.testing.assert_frame_equal(after[before.columns], before, check_like=True)


def test_stored_record_is_saved_with_unchanged_content(study):
    copy = Study("copy")
    for record in study.records():
        copy.save_record(record)
        expected = json.loads(study.get_record_path(record.cell).read_bytes())
        assert json.loads(copy.get_record_path(record.cell).read_bytes()) == expected
    assert copy.records() == study.records()


def test_manifest_translates_old_keys():
    manifest = Study("format2", STORED).manifest()
    (entry,), (race,) = manifest.planned, manifest.races
    assert (entry.timestamp[:10], entry.source_hash) == ("2027-01-04", "0d70ca3086fb")
    assert (race.elapsed_s, race.steps[0].elapsed_s) == (pytest.approx(1.86, abs=0.01), 1.73)
    (entry,) = Study("format3", STORED).manifest().planned
    assert (entry.file_hash, entry.read_options_hash) == ("bad453c54078", "7181a7bdb4fd")


def test_format2_records_get_kind_and_prune_reason():
    records = Study("format2", STORED).records()
    (ensemble,) = (record for record in records if record.is_ensemble)
    assert ensemble.members and len(ensemble.calibration.prior_weights) == 3
    assert {record.prune_reason for record in records if record.status == "pruned"} == {"behind"}


def test_explanation_translates_old_keys(tmp_path):
    importances = [{"column": "age", "drop": 0.2, "low": 0.1, "high": 0.3}]
    stored = {"cell": "c", "metric": "auc", "importances": importances, "n_columns": 4, "n_rows": 9}
    path = tmp_path / "explanation.json"
    path.write_text(json.dumps(stored | {"train_share": 0.5, "forward": 0.6, "shuffled": 0.7}))
    expected = Explanation("c", "auc", (Importance("age", 0.2, 0.1, 0.3),), 4, 9, 0.5, 0.6, 0.7)
    assert Explanation.load(path) == expected


def test_report_merges_studies_of_different_formats(bench, working_directory):
    shutil.copytree(STORED, working_directory, dirs_exist_ok=True)
    assert bench("report", "format1", "format2", "--no-mlflow").returncode == 0


def test_stored_study_is_reported_and_synchronized(study, bench):
    assert bench("report", study.name).returncode == 0
    assert "Does this study still open?" in (study.report_folder / "report.html").read_text()
    assert bench("sync", study.name).returncode == 0
    assert len(search_mlflow_runs(study=study.name)) == len(study.records())


def test_manual_describes_every_record_field():
    manual = (ROOT / "docs/records.md").read_text()
    section = manual.partition(f"## Format {RECORD_FORMAT}\n")[2].partition("\n## ")[0]
    described = re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)
    record = Study(f"format{RECORD_FORMAT}", STORED).records()[0]
    record = replace(record, kind="ensemble", prune_reason="behind")  # optional in the file
    assert sorted(described) == sorted(json.loads(serialize_record(record)[f"{record.cell}.json"]))
