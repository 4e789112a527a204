import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from bench.results.active_records import deduplicate_records, select_active_records
from bench.results.record import RECORD_FORMAT, DataInfo, Provenance, Record
from bench.results.storage import DamagedRecordError, parse_record, serialize_record
from bench.results.study import Study
from bench.spec import CellSpec
from bench.utils.errors import UserError

STORED = Path(__file__).with_name("stored")
TEMPLATE = json.loads((STORED / "results/format1/cells/00a7dbfd84b3.json").read_text())


def make_record(cell, slot=None, day=1, status="skipped", fingerprint="a", seed=0, **dataset_keys):
    config = TEMPLATE["config"] | {"dataset": {"name": "d"} | dataset_keys, "seed": seed}
    finished = f"2027-01-0{day}T00:00:00.000000+00:00"
    return Record(
        cell,
        CellSpec.from_config(config, slot or cell),
        DataInfo.from_dict(TEMPLATE["dataset"] | {"name": "d", "fingerprint": fingerprint}),
        Provenance.from_dict(TEMPLATE["provenance"] | {"finished": finished}),
        status,
    )


@pytest.mark.parametrize(
    ("active", "superseded"),
    [
        (make_record("x", day=2), make_record("x", day=1)),
        (make_record("x", day=1), make_record("x", day=2, status="timeout")),
        (make_record("y", "slot", day=2, status="failed"), make_record("x", "slot", day=1)),
        (make_record("y", day=2, fingerprint="b"), make_record("x", day=1)),
        (make_record("y", day=2, fingerprint="b", path="f", seed=1), make_record("x", path="f")),
    ],
    ids=["later", "reusable", "slot", "fingerprint", "fingerprint under another seed"],
)
def test_select_active_records_excludes_superseded_record(active, superseded):
    assert select_active_records([active, superseded]) == [active]
    assert select_active_records([superseded, active]) == [active]


@pytest.mark.parametrize(
    "other",
    [
        make_record("y", fingerprint="b", path="g", max_rows=9),
        make_record("y", fingerprint="b", path="f", max_rows=8),
        make_record("y", fingerprint="b", path="f", max_rows=9, seed=1),
    ],
)
def test_select_active_records_keeps_other_files_and_subsets(other):
    records = [make_record("x", day=2, path="f", max_rows=9), other]
    assert select_active_records(records) == records


def test_deduplicate_records_keeps_two_contents_of_one_file():
    earlier = make_record("x", "slot", path="f")
    later = make_record("y", "slot", day=2, fingerprint="b", path="f")
    assert deduplicate_records([earlier, later]) == [earlier, later]


@pytest.mark.parametrize(
    "name",
    ["", "..", "../x", "a/b", "/tmp", "a\\b", "C:x", ".x", "x.", "x ", "a\nb", "a\n", "x" * 81],
)
def test_study_rejects_invalid_directory_name(name):
    with pytest.raises(UserError, match="not a valid directory name"):
        Study(name)


def test_study_name_may_contain_unicode_and_glob_characters(tmp_path):
    Study("größe [v1.2] 100%", tmp_path).save_record(make_record("x"))
    assert [study.records() for study in Study.find_all(tmp_path)] == [[make_record("x")]]


def test_study_reloads_replaced_record(tmp_path):
    study = Study("s", tmp_path)
    for day in (1, 2, 3):
        Study("s", tmp_path).save_record(make_record("x", day=day))
        assert study.records() == [make_record("x", day=day)]


def test_study_rejects_newer_record_format(tmp_path):
    study, newer_format = Study("s", tmp_path), RECORD_FORMAT + 1
    study.save_record(make_record("x"))
    study.get_record_path("y").write_text(json.dumps({"format": newer_format, "anything": "else"}))
    with pytest.raises(UserError, match=rf"y\.json has record format {newer_format}.*Upgrade"):
        study.records()


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"\0" * 9, b"\xff", b"[]", b"7", b"{}", b'{"format":1}'),
        pytest.param(serialize_record(make_record("x"))["x.json"], id="another cell"),
    ],
)
def test_study_skips_damaged_file_with_warning(tmp_path, caplog, content):
    study = Study("s", tmp_path)
    study.save_record(make_record("x"))
    study.get_record_path("y").write_bytes(content)
    assert study.records() == [make_record("x")]
    assert "y.json is damaged" in caplog.text


def test_parse_record_rejects_path_as_cell_key():
    with pytest.raises(DamagedRecordError, match="is not a valid key"):
        parse_record(serialize_record(make_record("../x"))["../x.json"], Path(), "a run")


@pytest.mark.parametrize("study_name", ["format1", "format2"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda stored: stored["metrics"].update(balanced_accuracy=7.5),
        lambda stored: stored["metrics"].update(balanced_accuracy="high"),
        lambda stored: stored["metrics"].update(fit_cpu_s=-1),
        lambda stored: stored["metrics"].update(accuracy=float("nan")),
        lambda stored: stored["metrics"].pop("latency_us"),
        lambda stored: stored["config"].pop("learner"),
        lambda stored: stored["dataset"].pop("classes"),
        lambda stored: stored["provenance"].update(finished="yesterday"),
        lambda stored: stored["predictions"].update(predicted=[[0, 1]]),
        lambda stored: stored["predictions"].clear(),
        lambda stored: stored["folds"][0].pop("metrics"),
        lambda stored: stored.update(status="fine"),
    ],
)
def test_parse_record_rejects_impossible_values(study_name, corrupt):
    directory = STORED / "results" / study_name / "cells"
    candidates = (json.loads(path.read_text()) for path in directory.glob("*.json"))
    stored = next(candidate for candidate in candidates if candidate["metrics"])
    assert parse_record(json.dumps(stored), directory, "x.json").status == "ok"
    corrupt(stored)
    with pytest.raises(DamagedRecordError):
        parse_record(json.dumps(stored), directory, "x.json")


def test_parse_record_names_invalid_metric():
    stored = TEMPLATE | {"metrics": TEMPLATE["metrics"] | {"accuracy": 7.5}}
    message = r"Invalid record x\.json: metrics\['accuracy'\]=7\.5 is outside \[0, 1\]"
    with pytest.raises(DamagedRecordError, match=message):
        parse_record(json.dumps(stored), Path(), "x.json")


@pytest.mark.parametrize(
    "changes", [{"kind": "ensemble"}, {"status": "pruned", "prune_reason": "behind"}]
)
def test_kind_and_prune_reason_are_stored(tmp_path, changes):
    record = replace(make_record("x"), message="Any text.", **changes)
    Study("s", tmp_path).save_record(record)
    assert Study("s", tmp_path).records() == [record] != [make_record("x")]


def test_dict_views_follow_changed_fields():
    record = make_record("x").with_data(name="other").with_provenance(command="bench run")
    record = record.with_config(record.config | {"seed": 7})
    assert (record.dataset["name"], record.provenance["command"]) == ("other", "bench run")
    assert (record.spec.seed, record.config["seed"], record.slot) == (7, 7, "x")
    assert parse_record(serialize_record(record)["x.json"], Path(), "x.json") == record


def test_remove_orphan_files_keeps_recent_file(tmp_path):
    study = Study("s", tmp_path)
    study.save_record(make_record("x"))
    old_path, new_path = study.directory / ".old.tmp", study.directory / ".new.tmp"
    old_path.touch()
    new_path.touch()
    os.utime(old_path, (0, 0))
    study.remove_orphan_files()
    assert (old_path.exists(), new_path.exists()) == (False, True)


@pytest.mark.parametrize("status", ["failed", "timeout", "pruned"])
def test_unfinished_record_never_overwrites_reusable_record(tmp_path, status):
    study = Study("s", tmp_path)
    reusable, unfinished = make_record("x"), make_record("x", day=2, status=status)
    study.save_record(reusable)
    study.save_record(unfinished)
    assert study.records() == [reusable]
    for _ in range(2):  # as in two runs with force=true that fail
        study.archive_record(study.get_record_path("x"))
        study.save_record(unfinished)
    assert study.records() == [unfinished]
    assert study.restore_record("x") == reusable
