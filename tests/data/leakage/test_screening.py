import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.data.sources import load_from_memory
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from tests.data.samples import get_feature_names, load_file, load_frame, make_sample_frame

N_ROWS = 300
FRAME = make_sample_frame(N_ROWS).sort_values("label", ignore_index=True)
CODES = FRAME.label.factorize()[0]
RNG = np.random.default_rng(1)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 40, N_ROWS), "D")

LEAKING_COLUMNS = {
    "counter": (np.arange(N_ROWS), "counter"),
    "by tens": (10 * np.arange(N_ROWS), "counter"),
    "shuffled": (RNG.permutation(N_ROWS), "counter"),
    "restarting": (np.arange(N_ROWS) % 200, "counter"),
    "filtered": (np.sort(RNG.choice(2 * N_ROWS, N_ROWS, replace=False)), "identifier"),
    "by class": (1000 * CODES + np.arange(N_ROWS), "counter"),
    "customer_id": (RNG.integers(10**9, size=N_ROWS), "identifier"),
    "tag": ([f"s{i // 1.05:.0f}" for i in range(N_ROWS)], "identifier"),
    "coded": (7.5 * CODES, "copy of the target"),
    "renamed": (FRAME.label.str.upper(), "copy of the target"),
    "nothing": (np.nan, "empty"),
}
VALID_COLUMNS = {
    "strong": CODES + RNG.uniform(0, 0.5, N_ROWS),
    "nearly the class": np.where(np.arange(N_ROWS) % 10, CODES, (CODES + 1) % 3),
    "one class's mark": (CODES == 1).astype(int),
    "sorted": np.sort(RNG.normal(size=N_ROWS)),
    "sorted salary": np.sort(RNG.choice(10**6, N_ROWS, replace=False)),
    "sorted age": np.sort(RNG.integers(18, 90, N_ROWS)),
    "hour": np.arange(N_ROWS) % 24,
    "paid": RNG.integers(10**6, size=N_ROWS),
    "pipe_ID": RNG.uniform(size=N_ROWS),
    "constant": 1,
}


@pytest.mark.parametrize("name", LEAKING_COLUMNS)
def test_screening_drops_a_leaking_column_with_its_reason(name):
    values, reason = LEAKING_COLUMNS[name]
    dataset = load_frame(FRAME.assign(**{name: values}))
    assert reason in dataset.dropped_columns[name]
    assert get_feature_names(dataset) == ["length", "price", "colour"]


@pytest.mark.parametrize("name", VALID_COLUMNS)
def test_screening_keeps_a_measurement(name):
    assert load_frame(FRAME.assign(**{name: VALID_COLUMNS[name]})).dropped_columns == {}


def test_keep_option_disables_screening():
    dataset = load_frame(
        FRAME.assign(counter=np.arange(N_ROWS), seen=DAYS), keep=["counter", "seen"]
    )
    assert dataset.dropped_columns == {}
    assert dataset.X[0, -1] == (DAYS[0] - pd.Timestamp(0)).days


def test_screening_drops_a_one_hot_copy_of_the_target():
    assert list(
        load_frame(FRAME.join(pd.get_dummies(FRAME.label, dtype=int))).dropped_columns
    ) == sorted(set(FRAME.label))


def test_screening_drops_a_counter_in_sparse_data():
    X = sparse.hstack(
        [np.arange(1, N_ROWS + 1)[:, None], sparse.random_array((N_ROWS, 40), density=0.1, rng=0)]
    )
    dataset = load_frame(X, CODES)
    assert (dataset.dropped_columns, dataset.X.shape) == ({"1": "a row counter"}, (N_ROWS, 40))


def test_screening_groups_by_a_repeated_id():
    dataset = load_frame(FRAME.assign(patient_id=np.arange(N_ROWS) // 5))
    assert "patient_id" in dataset.dropped_columns
    assert dataset.groups.tolist() == (np.arange(N_ROWS) // 5).tolist()


def test_screening_keeps_levels_that_resemble_numbers():
    frame = FRAME.assign(doors=np.resize(["2", "3", "4", "5more"], N_ROWS))
    assert load_frame(frame).features[3].levels == ("2", "3", "4", "5more")


def test_ordinal_option_must_list_every_level():
    order = ["none", "grün", "dark red"]
    dataset = load_frame(FRAME, ordinal={"colour": order})
    assert dataset.X[:, 2].tolist() == FRAME.colour.map(order.index).tolist()
    with pytest.raises(UserError, match="'none' is not in"):
        load_frame(FRAME, ordinal={"colour": order[1:]})


def test_parse_labels_keeps_na_and_letter_case(tmp_path):
    labels = np.resize(["NA", "None", "hid", "hId", "", "?"], N_ROWS)
    dataset = load_file(tmp_path / "a.csv", FRAME.assign(label=labels).to_csv(index=False))
    assert (dataset.classes, len(dataset.y)) == (("NA", "None", "hId", "hid"), 200)
    assert "Left out 100 rows without a label: row 6, 7," in dataset.notes[0]
    assert "none" in dataset.features[2].levels


def test_parse_labels_sorts_and_normalizes_numbers():
    dataset = load_frame(FRAME.assign(label=np.resize(["10", "2", "2.0", "-1", "NA"], N_ROWS)))
    assert dataset.classes == ("-1", "2", "10")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (FRAME.length, "continuous"),
        (RNG.integers(200, size=N_ROWS), "continuous"),
        ([f"n{i}" for i in range(N_ROWS)], "identifier"),
        ("cat", "only one class"),
        (None, "no labels"),
    ],
)
def test_parse_labels_rejects_a_target_without_classes(target, message):
    with pytest.raises(UserError, match=message):
        load_frame(FRAME.assign(label=target))


def test_target_error_lists_candidates_or_a_similar_name():
    with pytest.raises(UserError, match=r"Candidates: colour \(3 values\), kind \(3 values\)"):
        load_frame(FRAME.rename(columns={"label": "kind"}), None)
    with pytest.raises(UserError, match="Did you mean 'label'"):
        load_frame(FRAME, "lable")


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_group_duplicates_skips_natural_repeats(to_matrix):
    X = RNG.normal(size=(N_ROWS, 30)) * (RNG.uniform(size=(N_ROWS, 30)) < 0.3)
    rows = np.r_[:N_ROWS, :50]
    groups = load_frame(to_matrix(X[rows]), CODES[rows]).groups
    assert (len(set(groups)), groups[N_ROWS:].tolist()) == (N_ROWS, groups[:50].tolist())
    coarse = load_frame(to_matrix(RNG.uniform(size=(N_ROWS, 5)) < 0.3), CODES)
    assert coarse.groups is None
    assert "repeats are natural" in coarse.notes[-1]


def test_group_duplicates_merges_existing_groups():
    rows = np.r_[:N_ROWS, 0]
    dataset = load_from_memory(
        FRAME.iloc[rows], "label", np.arange(N_ROWS + 1) // 10, DatasetSpec(), 0
    )
    assert len(set(dataset.groups)) == N_ROWS // 10
    assert dataset.groups[-1] == dataset.groups[9]


def test_screening_notes_a_column_filled_for_one_class():
    reason = np.where(CODES == 1, RNG.choice(["late", "rude"], N_ROWS), None)
    assert "filled in only where the class is dog" in load_frame(FRAME.assign(why=reason)).notes[0]
    rarely_filled = load_frame(FRAME.assign(why=["late", "rude", *[None] * (N_ROWS - 2)]))
    assert "filled in" not in " ".join(rarely_filled.notes)


def test_parse_labels_rejects_an_integer_measurement():
    X = RNG.normal(size=(3000, 2))
    for measured in RNG.lognormal(5, 0.8, 3000), RNG.uniform(0, 500, 3000):
        with pytest.raises(UserError, match="continuous"):
            load_frame(X, measured.astype(int))
    assert len(load_frame(X, RNG.integers(100, size=3000)).classes) == 100
    assert len(load_frame(X, np.unique(RNG.zipf(1.9, 3000), return_inverse=True)[1]).classes) > 40


def test_baseline_is_not_a_feature_and_is_recoded_in_a_subset():
    predictions = ["fish", None, *FRAME.label[:-2]]
    dataset = load_frame(FRAME.assign(today=predictions), baseline="today")
    assert (get_feature_names(dataset), dataset.baseline.tolist()) == (
        get_feature_names(load_frame(FRAME)),
        [-1, -1, *CODES[:-2]],
    )
    assert "names no class in 2 rows" in dataset.notes[0]
    assert dataset.fingerprint != load_frame(FRAME).fingerprint
    subset = load_frame(FRAME.assign(today=FRAME.label), baseline="today", n_classes=2)
    assert subset.baseline.tolist() == subset.y.tolist()
    with pytest.raises(UserError, match="must hold predicted classes"):
        load_frame(FRAME, baseline="colour")


def test_group_duplicates_ignores_dates():
    rows = np.r_[:N_ROWS, :50]
    dataset = load_frame(FRAME.iloc[rows].assign(seen=pd.date_range("2024", periods=N_ROWS + 50)))
    assert dataset.groups[N_ROWS:].tolist() == dataset.groups[:50].tolist()
