import gzip
import hashlib
import io
import json
import re
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import yaml

from bench.data.sources import load_dataset
from bench.spec import DatasetSpec
from bench.utils.config_groups import BUILT_IN_ROOT, list_group_options
from bench.utils.errors import UserError
from tests.data.samples import load_bundled, load_file, make_sample_frame

BUNDLED = sorted(set(list_group_options("dataset")) - {"file", "openml", "synthetic"})


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_dataset_matches_its_description_and_is_credited(name):
    dataset, sizes = (
        load_bundled(name),
        re.findall(r"\d+", list_group_options("dataset")[name].replace(",", "")),
    )
    counts = np.bincount(dataset.y)
    actual = [*dataset.X.shape, len(counts), *sorted({counts.min(), counts.max()})]
    assert (actual, dataset.dropped_columns) == (list(map(int, sizes)), {})
    credit = yaml.safe_load((BUILT_IN_ROOT / "conf/dataset" / f"{name}.yaml").read_text())["credit"]
    assert credit.partition(": ")[2] in (BUILT_IN_ROOT / "docs" / "data.md").read_text("utf-8")


def test_bundled_values_equal_those_of_pandas():
    frame = pd.read_csv(BUILT_IN_ROOT / "bench/data/bundle/segment.csv.gz")
    dataset = load_bundled("segment")
    assert np.array_equal(dataset.X, frame.drop(columns="class"))
    assert np.array(dataset.classes)[dataset.y].tolist() == frame["class"].astype(str).tolist()


def test_bundled_labels_and_levels_are_preserved():
    assert {"hid", "hId"} <= set(load_bundled("vowel").classes)
    soybean = load_bundled("soybean")
    assert np.isnan(soybean.X).sum() == 2337
    assert any("none" in feature.levels for feature in soybean.features)
    assert load_bundled("car").features[0].levels == ("low", "med", "high", "vhigh")


def test_synthetic_dataset_has_the_requested_shape_and_is_seeded():
    dataset = load_bundled("synthetic", n_classes=3, n_rows=111, n_features=7, imbalance_ratio=100)
    assert (dataset.X.shape, np.bincount(dataset.y).tolist()) == ((111, 7), [100, 10, 1])
    assert load_bundled("synthetic").fingerprint == load_bundled("synthetic", seed=0).fingerprint
    assert load_bundled("synthetic").fingerprint != load_bundled("synthetic", seed=1).fingerprint


def test_subsets_are_seeded_and_nested():
    three_classes, six_classes = (
        load_bundled("vowel", n_classes=3),
        load_bundled("vowel", n_classes=6),
    )
    assert set(three_classes.classes) < set(six_classes.classes)
    assert three_classes.classes != load_bundled("vowel", seed=1, n_classes=3).classes
    counts = np.bincount(load_bundled("vowel", n_classes=3, imbalance_ratio=9).y)
    assert sorted(counts) == [10, 30, 90]
    small, large = load_bundled("ecoli", max_rows=50), load_bundled("ecoli", max_rows=200)
    assert (len(small.y), len(large.y), len(set(small.y))) == (50, 200, 8)
    assert set(map(tuple, small.X)) < set(map(tuple, large.X))


@pytest.mark.parametrize(
    "override",
    [
        {"n_classes": 7},
        {"n_classes": 1},
        {"imbalance_ratio": 0.5},
        {"imbalance_ratio": 99},
        {"max_rows": 3},
        {"max_rows": "many"},
    ],
)
def test_subset_rejects_an_impossible_option(override):
    with pytest.raises(UserError, match=next(iter(override))):
        load_bundled("glass", **override)


def test_file_dataset_name_includes_the_directory(working_directory):
    for name in "ab":
        (working_directory / name).mkdir()
    actual = [
        load_file(working_directory / name / "d.csv", make_sample_frame().to_csv()).name
        for name in "ab"
    ]
    assert actual == ["a/d.csv", "b/d.csv"]


def test_openml_uses_the_cache_offline_and_reports_a_cache_miss(tmp_path, monkeypatch):
    rows = "".join(f"{i * i / 7},{'ab'[i % 2]}\n" for i in range(20))
    arff = f"@relation toy\n@attribute x real\n@attribute kind {{a,b}}\n@data\n{rows}".encode()
    description = {"id": "7", "name": "toy", "version": "1", "status": "active", "format": "ARFF"}
    description |= {"file_id": "7", "description": "", "url": "https://openml.test/toy.arff"}
    description |= {"md5_checksum": hashlib.md5(arff).hexdigest()}
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": "0", "name": "x", "data_type": "numeric", "is_target": "false"} | flags,
        {"index": "1", "name": "kind", "data_type": "nominal", "is_target": "true"} | flags,
    ]
    documents = {
        "/list/": {"data": {"dataset": [{"did": 7, "name": "toy", "version": 1}]}},
        "/features/": {"data_features": {"feature": features}},
        "/qualities/": {"data_qualities": {"quality": []}},
        "/data/7": {"data_set_description": description},
    }

    class Response(io.BytesIO):
        def info(self):
            return {"Content-Encoding": "gzip"}

    def urlopen_online(request, **_):
        actual = [
            json.dumps(document).encode()
            for key, document in documents.items()
            if key in request.full_url
        ]
        return Response(gzip.compress(actual[0] if actual else arff))

    def urlopen_offline(request, **_):
        raise URLError("no route")

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.time.sleep", bool)
    for urlopen in urlopen_online, urlopen_offline:
        monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
        for dataset_id in 7, "toy":
            dataset = load_dataset(DatasetSpec(source="openml", id=dataset_id), 0)
            assert (dataset.name, dataset.target, dataset.X.shape) == (
                "toy (OpenML 7)",
                "kind",
                (20, 1),
            )
    with pytest.raises(UserError, match="Cannot reach OpenML"):
        load_dataset(DatasetSpec(source="openml", id=8), 0)


LOADERS = """
import pandas as pd
from sklearn.datasets import make_blobs

def load_arrays(n_rows, n_classes):
    return make_blobs(n_rows, centers=n_classes, random_state=0)

def load_frame(n_rows):
    X, y = load_arrays(n_rows, 3)
    return pd.DataFrame(X).assign(kind=y, id=range(n_rows))

def raise_error(n_rows):
    return 1 / 0

def return_text(n_rows):
    return "rows"
"""


def test_loader_function_in_the_working_directory_is_called(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(working_directory)
    (working_directory / "user_loaders.py").write_text(LOADERS)

    def load_with_function(function, **overrides):
        node = {"name": "mine", "_target_": f"user_loaders.{function}", "n_rows": 60}
        return load_dataset(DatasetSpec.from_config(node | overrides), 0)

    assert np.bincount(load_with_function("load_arrays", n_classes=4).y).tolist() == [15] * 4
    dataset = load_with_function("load_frame", target="kind", n_classes=2)
    assert (dataset.name, dataset.X.shape, list(dataset.dropped_columns)) == (
        "mine",
        (40, 2),
        ["id"],
    )
    with pytest.raises(UserError, match=r"(?s)ZeroDivisionError.*user_loaders\.py, line 13"):
        load_with_function("raise_error")
    with pytest.raises(UserError, match="must return a DataFrame"):
        load_with_function("return_text")
