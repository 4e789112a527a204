from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from bench.data.dataset import Dataset, Feature
from bench.data.splits import split_dataset
from bench.spec import CvSpec, DatasetSpec
from bench.utils.errors import UserError
from tests.data.samples import load_frame, make_sample_frame

FOLDS, HOLDOUT = CvSpec(), CvSpec(protocol="holdout")
Y = np.repeat([0, 1, 2], [120, 60, 20])


def make_dataset(y, groups=None):
    return Dataset(
        "data", np.zeros((len(y), 1)), np.array(y), tuple("abcd"), (Feature("x"),), groups
    )


def test_split_dataset_equals_stratified_kfold():
    expected = StratifiedKFold(5, shuffle=True, random_state=3).split(Y, Y)
    for fold, (_, test) in zip(split_dataset(make_dataset(Y), FOLDS, 3), expected, strict=True):
        assert fold.test.tolist() == test.tolist()


@pytest.mark.parametrize("groups", [None, np.arange(200) // 2, np.arange(200) % 20])
def test_split_dataset_stratifies_and_differs_by_repeat_and_seed(groups):
    dataset, cv = make_dataset(Y, groups), CvSpec(repeats=2)
    folds = split_dataset(dataset, cv, 0) + split_dataset(dataset, cv, 1)
    assert {tuple(np.bincount(Y[fold.test])) for fold in folds} == {(24, 12, 4)}
    assert len({tuple(fold.test) for fold in folds}) == 20


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2), st.booleans())
def test_split_dataset_partitions_any_labels_and_groups(rows, is_grouped):
    y, groups = np.array(rows).T
    folds = split_dataset(make_dataset(y, groups if is_grouped else None), CvSpec(folds=3), 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(y)))
    for fold in folds:
        assert len(fold.train) and len(fold.test) and len(fold.train) + len(fold.test) == len(y)
        if is_grouped and len(set(groups)) > 1:
            assert not set(groups[fold.train]) & set(groups[fold.test])


@pytest.mark.parametrize("groups", [None, np.arange(200) % 20])
def test_holdout_is_a_stratified_fraction(groups):
    (fold,) = split_dataset(make_dataset(Y, groups), HOLDOUT, 0)
    assert np.bincount(Y[fold.test]).tolist() == [30, 15, 5]
    assert groups is None or not set(groups[fold.train]) & set(groups[fold.test])


@pytest.mark.parametrize(("column", "options"), [("split", {}), ("part", {"split": "part"})])
def test_holdout_follows_the_split_column(column, options):
    dataset = load_frame(
        make_sample_frame().assign(**{column: ["train"] * 50 + ["Test"] * 10}), **options
    )
    assert split_dataset(dataset, HOLDOUT, 0)[0].test.tolist() == list(range(50, 60))
    assert len(split_dataset(dataset, replace(HOLDOUT, official=False), 0)[0].test) == 15
    assert dataset.X.shape[1] == 3


def test_holdout_rejects_a_fraction_that_selects_no_rows():
    with pytest.raises(UserError, match="test_fraction"):
        split_dataset(make_dataset(Y), replace(HOLDOUT, test_fraction=0.0001), 0)


@pytest.mark.parametrize(
    ("cv", "expected"), [(HOLDOUT, True), (replace(HOLDOUT, official=False), False), (FOLDS, False)]
)
def test_dataset_spec_uses_official_split_only_for_official_holdout(cv, expected):
    assert DatasetSpec.from_config({"source": "file"}, cv).uses_official_split is expected
