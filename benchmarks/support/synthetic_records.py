"""Synthetic records for studies of any size, built by modifying one real record."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from bench.models.decision import rescore_record
from bench.results.metrics.registry import METRICS
from bench.results.predictions import Predictions
from bench.results.record import FoldScore
from bench.spec import CellSpec, compute_hash
from benchmarks.support.cells import evaluate_command_line

AXES = {
    "strategy": "ovo ovr ecoc native ecoc_sparse ecoc_complete ecoc_ternary ecoc_hadamard ecoc_bch "
    "ecoc_tree ecoc_forest ecoc_one ordinal nested custom",
    "learner": "logistic svm_rbf tree least_squares log_linear lda svm_linear svm_poly naive_bayes "
    "knn forest boosting mlp",
    "imbalance": "none undersample smote threshold easy_ensemble oversample borderline_smote "
    "adasyn smote_tomek class_weight",
}
_METRICS = [METRICS[name] for name in ("accuracy", "balanced_accuracy", "f1_macro", "worst_recall")]


@dataclass(frozen=True)
class SyntheticLabels:
    name: str
    y: np.ndarray
    classes: list
    arrays: dict


@cache
def run_cached_sweep(command_line):
    return evaluate_command_line(command_line)


def make_labels(class_counts, name="made_up", classes=None, **arrays):
    """Make the labels of a dataset. `arrays` are its `groups`, `time` or `baseline`."""
    y = np.repeat(range(len(class_counts)), class_counts)
    return SyntheticLabels(
        name, y, list(classes or (f"c{k}" for k in range(len(class_counts)))), arrays
    )


def simulate_predictions(labels, correct_fraction, rng):
    """Predict the true class on `correct_fraction` of the rows, and a random one elsewhere."""
    guesses = rng.integers(len(labels.classes), size=len(labels.y))
    return np.where(rng.random(len(labels.y)) < correct_fraction, labels.y, guesses)


def make_synthetic_record(
    labels, predicted, cost=1.0, machine=None, engine_used="fused", search="grid", **options
):
    """Make the record of a cell with these predictions in five folds.

    Each of `options` is an option's name, or a dict of overrides for its config node.
    """
    (template,) = run_cached_sweep("dataset=iris cv.folds=2")
    config = template.config | {
        "dataset": template.config["dataset"] | {"name": labels.name},
        "cv": template.config["cv"] | {"folds": 5},
    }
    for axis, value in options.items():
        node = {"name": value} if isinstance(value, str) else value
        config[axis] = config[axis] | node if isinstance(config.get(axis), dict) else value
    n_rows, counts = len(labels.y), np.bincount(labels.y).tolist()
    metrics = {"fit_cpu_s": cost, "fit_wall_s": cost, "predict_us_per_row": 5 * cost}
    metrics |= {"latency_us": 100 * cost, "model_bytes": 1e6 * cost, "n_models": 3}
    metrics |= {"train_rows": n_rows, "code_distance": 2, "tie_rate": 0}
    dataset_info = {
        "name": labels.name,
        "fingerprint": compute_hash([labels.name, counts]),
        "rows": n_rows,
    }
    dataset_info |= {"classes": labels.classes, "counts": counts, "notes": []}
    machine = replace(template.made.machine, **machine or {})
    fold, key = np.arange(n_rows) % 5, compute_hash([config, dataset_info])
    record = replace(
        template.with_data(**dataset_info).with_provenance(machine=machine, search=search),
        cell=key,
        spec=CellSpec.from_config(config, slot=key),
        engine=engine_used,
        metrics=metrics,
        folds=[FoldScore(0, k, n_rows - n_rows // 5, n_rows // 5, {}, metrics) for k in range(5)],
        predictions=Predictions.from_arrays(
            truth=labels.y, fold=[fold], predicted=[predicted], **labels.arrays
        ),
        code=None,
        calibration=None,
    )
    return rescore_record(record, *_METRICS)


def make_grid_records(datasets, n_strategies, n_learners, n_treatments):
    """Make a record for each combination of options. Earlier strategies score higher."""
    rng, records = np.random.default_rng(0), []
    option_counts = dict(zip(AXES, (n_strategies, n_learners, n_treatments), strict=True))
    axes = [list(enumerate(AXES[axis].split()[:count])) for axis, count in option_counts.items()]
    for labels, (i, strategy), (j, learner), (k, imbalance) in product(datasets, *axes):
        correct_fraction = 0.75 - 0.12 * i / n_strategies - 0.02 * (j % 5) + 0.03 * np.sin(k)
        cost = 0.01 * (1 + i) * 2 ** (j % 6) * (1 + k / 3) * rng.uniform(0.8, 1.2)
        engine = "plain" if strategy == "native" or learner in ("tree", "forest") else "fused"
        names = {"strategy": strategy, "learner": learner, "imbalance": imbalance}
        predicted = simulate_predictions(labels, correct_fraction, rng)
        records.append(make_synthetic_record(labels, predicted, cost, engine_used=engine, **names))
    return records
