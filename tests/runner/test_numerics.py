"""Predictions may change only together with `NUMERICS`, or stale records would be reused.

After incrementing it, regenerate pinned.json: python -m tests.runner.test_numerics
"""

import json
from pathlib import Path

import numpy as np
import pytest

from bench.spec.cell import NUMERICS
from tests.support import evaluate_command_line

PINNED = Path(__file__).with_name("pinned.json")
CELLS = [
    "strategy=ovo learner=logistic imbalance=smote",
    "strategy=native learner=logistic learner.encoding=splines",
    "strategy=ovr learner=svm_rbf imbalance=threshold",
    "strategy=ovo learner=svm_rbf imbalance=threshold imbalance.scope=global",
    "strategy=ecoc learner=svm_linear imbalance=class_weight",
    "strategy=ecoc_sparse learner=least_squares imbalance=easy_ensemble",
    "strategy=nested learner=lda imbalance=undersample",
    "strategy=ecoc_one learner=naive_bayes",
    "strategy=ovr learner=knn learner.encoding=quantiles imbalance=adasyn",
    "strategy=ecoc learner=tree",
    "strategy=native learner=forest",
    "strategy=ovr learner=extra_trees",
    "strategy=ovo learner=boosting",
    "strategy=native learner=boosting_shared",
]


def compute_predictions(cell):
    (record,) = evaluate_command_line(f"dataset=glass cv.folds=3 {cell}")
    predicted = "".join(map(str, record.predictions.predicted[0]))
    return {"predicted": predicted, "brier": round(record.metrics["brier"], 4)}


@pytest.mark.parametrize("cell", CELLS)
def test_predictions_match_pinned_numerics_version(cell):
    pinned = json.loads(PINNED.read_text())[str(NUMERICS)][cell]
    actual = compute_predictions(cell)
    # Rounding differs between processors, which can change a prediction near a tie.
    assert np.not_equal(list(actual["predicted"]), list(pinned["predicted"])).sum() <= 2
    assert actual["brier"] == pytest.approx(pinned["brier"], abs=0.002)


if __name__ == "__main__":
    PINNED.write_text(
        json.dumps({NUMERICS: {cell: compute_predictions(cell) for cell in CELLS}}, indent=1) + "\n"
    )
