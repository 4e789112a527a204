"""Dependent rows stay in one fold, and independent rows are shuffled."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from bench.data.leakage.embedding import Embedding
from bench.data.leakage.exclusion import exclude_rows
from bench.data.leakage.neighbors import NeighborProbe, find_neighbors
from bench.data.leakage.partitions import merge_groups
from bench.data.splits import split_dataset
from bench.spec import CvSpec
from bench.utils.errors import UserError
from bench.utils.splitting import Grouping
from benchmarks.support import leakage_tables as tables
from tests.data.samples import get_feature_names, load_bundled, load_frame

ROW_COUNT = 400
RUN_OVERRIDES = [
    "dataset=file",
    "dataset.path=a.csv",
    "strategy=native",
    "learner=naive_bayes",
    "study=s",
    "workers=1",
]
GROUPED_TABLES = [name for name in tables.DEPENDENT_TABLES if name != "oversampled rows"]


def generate_table(generator, row_count=ROW_COUNT):
    frame = generator(np.random.default_rng(7), row_count)
    return frame.drop(columns="unit"), frame["unit"].to_numpy()


def count_crossing_units(dataset, units):
    folds = split_dataset(dataset, CvSpec(), 0)
    return len(
        {unit for fold in folds for unit in np.intersect1d(units[fold.train], units[fold.test])}
    )


def embed_points(X):
    return Embedding(X.astype(np.float32), sparse.csr_array((len(X), 0), dtype=np.float32))


@pytest.mark.parametrize("name", GROUPED_TABLES)
def test_detection_keeps_dependent_rows_in_one_fold(name):
    frame, units = generate_table(tables.DEPENDENT_TABLES[name])
    dataset = load_frame(frame)
    assert count_crossing_units(dataset, units) == 0
    assert len(set(dataset.groups)) > len(set(units)) / 2
    assert "dataset.group=none" in " ".join(dataset.notes)


@pytest.mark.parametrize("name", tables.DEPENDENT_TABLES)
def test_group_none_disables_detection(name):
    frame, _ = generate_table(tables.DEPENDENT_TABLES[name])
    dataset = load_frame(frame, group="none")
    assert (dataset.groups, len(dataset.y)) == (None, len(frame))


@pytest.mark.parametrize("name", tables.INDEPENDENT_TABLES)
def test_detection_ignores_independent_rows(name):
    frame = tables.INDEPENDENT_TABLES[name](np.random.default_rng(7), ROW_COUNT)
    dataset = load_frame(frame)
    assert [item for item in dataset.groupings if item.shuffled_accuracy is not None] == []
    assert (set(dataset.dropped_columns) - {"sample"}, len(dataset.y)) == (set(), ROW_COUNT)


def test_detection_drops_a_key_unless_it_is_kept():
    frame, _ = generate_table(tables.generate_subjects)
    assert "participant" not in get_feature_names(load_frame(frame))
    with_key = load_frame(frame, keep=["participant"])
    assert (get_feature_names(with_key)[-1], with_key.groups) == ("participant", None)


@pytest.mark.parametrize("template", ["{unit}_{copy}", "r{copy}-M{unit}", "data/{unit}/{copy}.png"])
def test_detection_uses_parts_of_a_dropped_identifier(template):
    frame, units = generate_table(tables.generate_replicate_ids)
    copies = frame.groupby(units).cumcount()
    frame["sample"] = [
        template.format(unit=unit, copy=copy) for unit, copy in zip(units, copies, strict=True)
    ]
    assert count_crossing_units(load_frame(frame, drop=["sample"]), units) == 0


def test_near_duplicates_are_found_by_approximate_search():
    frame, units = generate_table(tables.generate_jittered_rows, 4200)
    assert count_crossing_units(load_frame(frame), units) == 0


def test_interpolated_rows_are_excluded():
    frame, units = generate_table(tables.generate_oversampled_rows, 240)
    dataset = load_frame(frame)
    assert np.array_equal(dataset.X, frame[units >= 0].drop(columns="label"))
    assert f"Left out {np.sum(units < 0)} rows interpolated" in dataset.notes[0]


def test_exclude_rows_repeats_a_stored_exclusion():
    frame, _ = generate_table(tables.generate_oversampled_rows, 240)
    dataset = load_frame(frame)
    stored = json.loads(json.dumps([asdict(grouping) for grouping in dataset.groupings]))
    restored = exclude_rows(load_frame(frame, group="none"), [Grouping(**item) for item in stored])
    assert restored.fingerprint == dataset.fingerprint


def test_given_split_loses_no_row_and_counts_divided_groups():
    frame, _ = generate_table(tables.generate_oversampled_rows, 240)
    parts = np.resize(["train", "test"], len(frame))
    frame = frame.assign(part=parts, site=np.arange(len(frame)) // 10)
    dataset = load_frame(frame, split="part", group="site")
    assert len(dataset.y) == len(frame)
    assert f"The given split divides {len(frame) // 10} groups" in " ".join(dataset.notes)


def test_named_group_is_not_split_when_duplicates_chain_all_groups():
    frame = tables.generate_plain_rows(np.random.default_rng(0), ROW_COUNT)
    frame["site"] = np.arange(ROW_COUNT) // 25
    frame.iloc[::25, :6] = 0.0
    dataset = load_frame(frame, group="site")
    assert count_crossing_units(dataset, frame["site"].to_numpy()) == 0
    assert len(split_dataset(dataset, CvSpec(), 0)) == 5
    assert "may cross the folds" in " ".join(dataset.notes)


def test_copies_across_large_named_groups_are_excluded():
    frame, _ = generate_table(tables.generate_jittered_rows)
    frame = frame.assign(label=frame["label"].sample(frac=1, random_state=0).to_numpy())
    sites = np.arange(ROW_COUNT) % 4
    doubled = pd.concat([frame.assign(site=sites), frame.assign(site=(sites + 1) % 4)])
    dataset = load_frame(doubled, group="site")
    assert np.array_equal(dataset.X, frame.drop(columns="label"))
    assert count_crossing_units(dataset, sites) == 0


def test_subset_within_one_named_group_is_refused():
    frame = tables.generate_plain_rows(np.random.default_rng(0), ROW_COUNT)
    with pytest.raises(UserError, match="subset are in one group of site"):
        load_frame(frame.assign(site=np.arange(ROW_COUNT) == 0), group="site", max_rows=8)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 40)), min_size=2, max_size=120))
def test_merge_groups_neither_splits_nor_collapses_existing_groups(pairs):
    existing, added = np.array(pairs).T
    merged = merge_groups(existing, added)
    assert pd.Series(merged).groupby(existing).nunique().max() == 1
    assert len(set(merged)) >= min(len(set(existing)), 2)


def test_probe_equals_leave_one_group_out():
    rng = np.random.default_rng(0)
    groups, y = np.arange(300) // 100, rng.integers(3, size=300)
    X = 10 * rng.normal(size=(300, 3)) + 60 * np.eye(3)[groups]
    probe = NeighborProbe(embed_points(X), y)
    expected = cross_val_predict(
        KNeighborsClassifier(1), X, y, groups=groups, cv=LeaveOneGroupOut()
    )
    assert np.array_equal(probe.compute_hits([groups]), (expected == y)[probe.queries])


@pytest.mark.parametrize("row_count", [500, 9000])
def test_find_neighbors_equals_a_full_sort(row_count):
    X, rows = np.random.default_rng(0).normal(size=(row_count, 8)), np.arange(row_count)[-20:]
    distances = find_neighbors(embed_points(X), rows, 64)[1]
    assert np.allclose(distances, np.sort(cdist(X[rows], X))[:, 1:65], atol=1e-3)


@pytest.mark.parametrize("name", ["car", "soybean", "balance_scale"])
def test_sorted_bundled_dataset_gets_no_tested_grouping(name):
    assert {grouping.kind for grouping in load_bundled(name).groupings} <= {"duplicates"}


def test_time_row_validates_forward_in_file_order():
    frame = tables.generate_plain_rows(np.random.default_rng(0), ROW_COUNT)
    dataset = load_frame(frame, time="row")
    folds = split_dataset(dataset, CvSpec(), 0)
    assert [fold.train.tolist() for fold in folds] == [list(range(fold.test[0])) for fold in folds]
    assert [len(fold.train) for fold in folds] == [160, 208, 256, 304, 352]


def test_time_row_prefers_a_column_of_that_name():
    frame = tables.generate_plain_rows(np.random.default_rng(0), ROW_COUNT)
    dataset = load_frame(frame.assign(Row=-np.arange(ROW_COUNT)), time="row")
    assert dataset.time.tolist() == (-np.arange(ROW_COUNT)).tolist()


def test_export_refits_without_the_excluded_rows(bench):
    frame, units = generate_table(tables.generate_oversampled_rows, 240)
    frame.to_csv("a.csv", index=False)
    bench("run", *RUN_OVERRIDES, "report=false")
    result = bench("export", "s", "--out", "model", "--no-mlflow")
    assert result.returncode == 0, result.stderr
    assert f"on {np.sum(units >= 0)} rows" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("site", "stratified 3-fold cross-validation, with groups kept whole"),
        ("none", "stratified 5-fold cross-validation, and cells"),
    ],
)
def test_report_describes_the_folds_that_were_used(bench, group, expected):
    frame = tables.generate_plain_rows(np.random.default_rng(0), 90)
    frame.assign(site=np.arange(90) // 30).to_csv("a.csv", index=False)
    bench("run", *RUN_OVERRIDES, f"dataset.group={group}", "report=false")
    bench("report", "s")
    page = next(Path().rglob("*.html")).read_text("utf-8")
    assert expected in page
    assert ("groups kept whole" in page) == (group == "site")
