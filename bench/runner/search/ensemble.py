"""Building the record of a race's ensemble from its members' records, without refitting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bench.models.decision import (
    build_fold_assignment,
    collect_decision_arrays,
    fit_ensemble,
    rescore_record,
)
from bench.results.metrics.registry import METRICS, Metric
from bench.results.record import COST_METRICS, Record, get_training_s
from bench.runner.task import Task
from bench.spec import CellSpec, Limits, compute_hash

_ADDITIVE_METRICS = (*COST_METRICS, "tune_cpu_s", "n_models", "train_rows")


def build_ensemble_cell(template: CellSpec, slot: str) -> CellSpec:
    """Build the placeholder cell of an ensemble, with the data and folds of `template`."""
    config = template.config | {
        "learner": {"name": "ensemble", "estimator": {}},
        "strategy": {"name": "ensemble", "code": "ensemble"},
        "imbalance": {"name": "none", "scope": "binary", "treatment": "none"},
    }
    return CellSpec.from_config(config, slot)


def compute_limit_fractions(measures: Mapping[str, float], limits: Limits) -> list[float]:
    """Divide a cell's costs in `measures` by each limit that is set."""
    costs = {**measures, "train_s": get_training_s(measures)}
    return [costs.get(column, 0) / limit for column, limit in limits.to_column_limits().items()]


def build_ensemble_record(
    task: Task,
    records: Sequence[Record],
    metric: Metric,
    limit_fractions: Sequence[Sequence[float]],
) -> Record:
    """Fit an ensemble to stored probabilities, and build its record.

    Its costs are the sums of its members' costs. Its `calibration` stores the arguments, so that
    the record can be rebuilt.

    Parameters
    ----------
    task : Task
        Holds the cell from `build_ensemble_cell`.
    records : sequence of Record
        The candidates, all on the same folds.
    metric : Metric
    limit_fractions : nested sequence of shape (n_candidates, n_limits)
        The result of `compute_limit_fractions` for each candidate.
    """
    (cell,), fractions = task.cells, np.array(limit_fractions)
    first = records[0]
    probabilities_by_repeat = zip(
        *(record.predictions.arrays["probabilities"] for record in records), strict=True
    )
    fits = []
    for repeat, probabilities in enumerate(probabilities_by_repeat):
        assignment = build_fold_assignment(first.predictions, first.data.classes, repeat)
        fits.append(fit_ensemble(probabilities, assignment, metric, cell.decision, fractions))
    weights, decisions_by_repeat = fits[0][0], [decisions for _, decisions in fits]
    selected = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    members = [records[index] for index in selected]
    folds = [
        replace(
            member_folds[0], tuned={}, metrics=_sum_costs([fold.metrics for fold in member_folds])
        )
        for member_folds in zip(*(member.folds for member in members), strict=True)
    ]
    calibration = replace(
        decisions_by_repeat[0].calibration,
        candidates=[candidate.cell for candidate in records],
        limit_fractions=limit_fractions,
        metric=metric.name,
    )
    record = task.create_record(
        cell,
        "ok",
        engine="fused" if all(member.engine == "fused" for member in members) else "plain",
        metrics=_sum_costs([member.metrics for member in members]),
        folds=folds,
        predictions=first.predictions.with_arrays(
            probabilities=[decisions.probabilities for decisions in decisions_by_repeat],
            log_scores=None,
            **collect_decision_arrays(decisions_by_repeat),
        ),
        calibration=calibration,
        kind="ensemble",
        members={records[index].cell: float(weights[index]) for index in selected},
    )
    # The cross-fitted predictions depend on every candidate, including those with weight 0.
    rounded_weights = {key: round(weight, 6) for key, weight in record.members.items()}
    key = compute_hash(
        [record.cell, metric.name, [candidate.cell for candidate in records], rounded_weights]
    )
    return rescore_record(replace(record, cell=key), *{**METRICS, metric.name: metric}.values())


def _sum_costs(measures: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = (
        name
        for name in _ADDITIVE_METRICS
        if any(name in member_measures for member_measures in measures)
    )
    return {
        name: sum(member_measures.get(name, 0) for member_measures in measures) for name in names
    }
