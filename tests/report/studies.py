"""The synthetic records and studies that tests of the analysis and the report use."""

from dataclasses import replace

import numpy as np

from bench.analysis.score_table import build_score_table
from benchmarks.support.synthetic_records import (
    AXES,
    make_grid_records,
    make_labels,
    make_synthetic_record,
    run_cached_sweep,
    simulate_predictions,
)

__all__ = [
    "AXES",
    "HOSTILE_CLASSES",
    "HOSTILE_TITLE",
    "make_accuracy_table",
    "make_ensemble_record",
    "make_grid_records",
    "make_labels",
    "make_record_with_accuracy",
    "make_synthetic_record",
    "run_cached_sweep",
    "simulate_predictions",
]

HOSTILE_TITLE = '<img src=x onerror="window.hit=1"> *bold*'
HOSTILE_CLASSES = [
    "猫",
    "Кошка",
    "<script>window.hit=1</script>",
    "=1+1",
    "$x^2$ #panic() \\input{x}",
    *(
        f"Billing and payments for customers in {side} Europe\x01, escalated tickets"
        for side in "NS"
    ),
]


def make_record_with_accuracy(score, cost=1.0, dataset="made_up", n_rows=1000, **options):
    """Make a record with accuracy `score`, whose errors include those of every better one."""
    labels = make_labels([n_rows // 2, n_rows // 2], dataset)
    order = np.arange(n_rows).reshape(2, -1).T.ravel().argsort()
    return make_synthetic_record(
        labels, np.where(order < round(n_rows * score), labels.y, 1 - labels.y), cost, **options
    )


def make_ensemble_record(record, members):
    weights = {member.cell: 1 / len(members) for member in members}
    return replace(record, kind="ensemble", members=weights)


def make_accuracy_table(records):
    return build_score_table(records, "accuracy")
