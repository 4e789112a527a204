"""Stored studies hold these fingerprints, so the same data must give them in every release."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from bench.data.replay import RecordedDataset
from bench.data.sources import load_as_recorded
from bench.spec import DatasetSpec
from tests.data.samples import load_bundled, load_file

RELEASED = json.loads(Path(__file__).with_name("fingerprints.json").read_text("utf-8"))


def make_frame(*columns):
    """Build 40 labeled rows. Each of `columns` maps a row index to a value."""
    names = [f"c{j}" for j in range(len(columns))]
    rows = [[*(make_value(i) for make_value in columns), "abc"[i * i % 7 % 3]] for i in range(40)]
    return pd.DataFrame(rows, columns=[*names, "label"])


def serialize_frame(frame, kind):
    getattr(frame, f"to_{kind}")(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def make_size(i):
    return i * 37 % 41 + 0.25 * (i % 4)


MIXED = make_frame(make_size, lambda i: ["red", "it's", "grün", None][i % 4], lambda i: i % 3 > 0)
LIBSVM = "".join(f"{i % 3} {i % 5 + 1}:{make_size(i)} 9:1\n" for i in range(40))
ARFF = "@relation r\n@attribute x real\n@attribute h {u,t}\n@attribute c {a,b}\n@data\n"
FILES = {
    "csv": (serialize_frame(MIXED, "csv"), {}),
    "excel": (serialize_frame(MIXED, "excel"), {}),
    "parquet": (serialize_frame(MIXED.astype({"c1": "category"}), "parquet"), {}),
    "no header": (MIXED.to_csv(index=False, header=False), {"target": 4}),
    "one feature": (serialize_frame(make_frame(make_size), "csv"), {}),
    "one level": (serialize_frame(make_frame(make_size, lambda i: "same"), "csv"), {}),
    "money": (serialize_frame(make_frame(lambda i: f"${make_size(i) * 99:,.2f}"), "csv"), {}),
    "ordinal": (serialize_frame(MIXED, "csv"), {"ordinal": {"c1": ["red", "grün", "it's"]}}),
    "group": (
        serialize_frame(make_frame(make_size, lambda i: f"p{i % 8}"), "csv"),
        {"group": "c1"},
    ),
    "split": (
        serialize_frame(make_frame(make_size, lambda i: "train" if i % 4 else "test"), "csv"),
        {"split": "c1"},
    ),
    "copies": (serialize_frame(pd.concat([MIXED, MIXED[:9]]), "csv"), {}),
    "subset": (serialize_frame(MIXED, "csv"), {"max_rows": 20}),
    "arff": (
        ARFF + "".join(f"{make_size(i)},{'ut'[i % 2]},{'aab'[i % 3]}\n" for i in range(40)),
        {},
    ),
    "libsvm": (LIBSVM, {}),
}


@pytest.mark.parametrize("name", RELEASED["bundled"])
def test_fingerprint_of_bundled_dataset_is_unchanged(name):
    assert load_bundled(name).fingerprint == RELEASED["bundled"][name]


@pytest.mark.parametrize("kind", FILES)
def test_fingerprint_of_file_is_unchanged(kind, tmp_path):
    content, options = FILES[kind]
    assert load_file(tmp_path / "a", content, **options).fingerprint == RELEASED["files"][kind]


def make_order_number(i):
    return i // 2 * 7 % 20


def make_date(i):
    return f"2024-{i * 5 % 12 + 1:02}-{i % 28 + 1:02}"


# Files whose columns the first release inferred differently.
FORMAT1_FILES = {
    "text and dates": (
        make_frame(make_size, make_date, lambda i: f"it was seen near gate {i}"),
        {},
    ),
    "kept date": (make_frame(make_size, make_date), {"keep": ["c1"]}),
    "codes": (
        make_frame(make_size, lambda i: f"{i % 4:03}", lambda i: "email" if i else "EMAIL"),
        {},
    ),
    "units": (
        make_frame(
            make_size, lambda i: f"{10 ** (i % 12):,}+", lambda i: 1e308 if i < 2 else i % 9
        ),
        {},
    ),
    "thousands": (make_frame(make_size, lambda i: ["160", "3.740"][i % 2]), {}),
    "key": (
        make_frame(make_size, make_order_number).assign(
            label=lambda frame: frame.c1 * frame.c1 % 3
        ),
        {},
    ),
    "id": (
        make_frame(make_size, make_date, lambda i: i - (i % 9 == 1)).rename(
            columns={"c2": "visit_id"}
        ),
        {},
    ),
}
FORMAT1_FILES = {
    name: (serialize_frame(frame, "csv"), options)
    for name, (frame, options) in FORMAT1_FILES.items()
}
FORMAT1_FILES["order of classes"] = FILES["arff"][0].replace("{a,b}", "{b,a}"), {}
FORMAT1_FILES["typed digits"] = (
    serialize_frame(make_frame(make_size, lambda i: str(i % 4)), "parquet"),
    {},
)


@pytest.mark.parametrize("kind", FORMAT1_FILES)
def test_load_as_recorded_reproduces_format1_fingerprint(kind, tmp_path):
    content, options = FORMAT1_FILES[kind]
    (path := tmp_path / "a").write_bytes(content.encode() if isinstance(content, str) else content)
    fingerprint, dropped = RELEASED["earlier"][kind]
    spec = DatasetSpec(source="file", path=str(path), **options)
    target, groups = "label", None
    if kind == "order of classes":
        target = "c"
    if kind == "id":
        groups = pd.factorize(pd.read_csv(path).visit_id)[0]
    recorded = RecordedDataset(1, fingerprint, target, (), dropped, attributes={"groups": groups})
    assert load_as_recorded(spec, 0, recorded).fingerprint == fingerprint
