import pickle
import subprocess
import sys

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import bench
from bench.results.metrics.registry import METRICS
from bench.utils.errors import UserError
from tests.data.samples import make_sample_frame
from tests.support import evaluate_command_line, make_class_blobs


def test_compare_matches_run_on_file(working_directory, capsys):
    frame = make_sample_frame().assign(id=range(60))
    table = bench.compare(frame.drop(columns="label"), frame.label.values, workers=1)
    assert list(working_directory.iterdir()) == []
    assert table.attrs["dropped"] == {"id": "an identifier"}
    assert "Dropped id" in capsys.readouterr().out
    frame.to_csv("a.csv", index=False)
    records = evaluate_command_line("dataset=file dataset.path=a.csv strategy=ecoc,ovo,ovr")
    names = [name for name in METRICS if METRICS[name].input_kind != "decision"]
    assert table[names].to_numpy().tolist() == [
        [record.metrics[name] for name in names] for record in records
    ]


@pytest.mark.parametrize("convert", [lambda X: X.tolist(), sparse.csr_matrix])
def test_compare_sweeps_any_key(convert):
    X, y = make_class_blobs([30, 20, 10])
    options = {"learner__estimator__C": [0.1, 1], "dataset__n_classes": [2, 3], "cv.folds": 2}
    table = bench.compare(convert(X), y, groups=range(60), strategy="ovo", workers=1, **options)
    assert sorted(table.n_models) == [1, 1, 3, 3]
    assert set(table["learner.estimator.C"]) == {0.1, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": ["ovx"]}, "Unknown strategy"),
        ({"strategy": []}, "no cells"),
        ({"lerner": "tree"}, "Did you mean learner"),
        ({"seed": LogisticRegression()}, "not a LogisticRegression"),
        ({"groups": [1, 2]}, "60 rows"),
    ],
)
def test_compare_rejects_invalid_options(options, message):
    with pytest.raises(UserError, match=message):
        bench.compare(*make_class_blobs([30, 20, 10]), **options)


def test_package_import_loads_no_heavy_library():
    script = "import sys, bench; sys.exit(bool({'hydra', 'mlflow', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_compare_accepts_objects_and_names():
    X, y = make_class_blobs([30, 20, 10])

    def design_ovr(X, y, length, rng):
        return 2 * np.eye(len(np.unique(y))) - 1

    table = bench.compare(
        X,
        y,
        strategy=["ovr", design_ovr],
        learner=["logistic", {"mine": LogisticRegression(max_iter=1000)}],
        imbalance=RandomUnderSampler(random_state=0),
        cv__folds=2,
    )
    assert sorted(zip(table.strategy, table.learner, strict=True)) == [
        (strategy, learner)
        for strategy in ("design_ovr", "ovr")
        for learner in ("logistic", "mine")
    ]
    assert set(table.imbalance) == {"RandomUnderSampler(random_state=0)"}
    assert table.balanced_accuracy.nunique() == 1


@pytest.mark.parametrize("names", [["10", "2", "x"], [10, 2, 7], [10.0, 2.0, 7.0]])
def test_choose_preserves_label_values_and_types(names, working_directory):
    X, y = make_class_blobs([60, 40, 30], spread=0.5)
    labels = np.array(names)[y]
    model = bench.choose(X[::2], labels[::2], budget_s=600, learner="lda", strategy="ovr")
    assert list(working_directory.iterdir()) == []
    assert model.classes_.tolist() == sorted(names)
    assert model.score(X[1::2], labels[1::2]) > 0.9
    most_probable = model.classes_[model.predict_proba(X).argmax(axis=1)]
    assert (most_probable == labels).mean() > 0.9
    assert model.cell_ in set(model.cells_.cell)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


def test_compare_accepts_numeric_labels_in_sampling_strategy():
    X, y = make_class_blobs([40, 30, 20])
    sampler = SMOTE(sampling_strategy={3: 100})
    table = bench.compare(X, y + 1, strategy="native", imbalance=sampler, cv__folds=2, workers=1)
    assert table["train_rows"].tolist() == [20 + 15 + 100]


def test_compare_accepts_numeric_labels_in_class_weight():
    X, y = make_class_blobs([40, 30, 20])
    learners = {repr(key): LogisticRegression(class_weight={key: 50}) for key in (3, 3.0, "3")}
    table = bench.compare(X, y + 1, strategy="native", learner=learners, cv__folds=2, workers=1)
    assert table["status"].tolist() == ["ok"] * 3
    assert table["log_loss"].nunique() == 1
