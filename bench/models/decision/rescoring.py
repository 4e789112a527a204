"""Rebuilding decisions, calibrators and policies from a stored record, without refitting."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.io.costs_file import read_costs
from bench.models.decision.cross_fitting import FoldAssignment
from bench.models.decision.thresholding import OutOfFoldDecisions, decide_out_of_fold
from bench.results.metrics.registry import METRICS
from bench.results.metrics.scoring import rescore_record
from bench.results.predictions import Predictions
from bench.results.record import Record
from bench.runtime.decoding.policy import Calibrator, DecisionPolicy, WeightedEnsemble
from bench.utils.splitting import Splitter


def reapply_decision_settings(
    record: Record, costs: Path | None = None, max_review: float | None = None
) -> Record:
    """Rescore `record` as if its cell had run with other costs or another review limit.

    Tuned parameters and ensemble weights are not recomputed, and a custom metric is removed.

    Parameters
    ----------
    record : Record
        Returned unchanged if it has no probabilities.
    costs : Path, optional
        A costs file. None keeps the record's costs.
    max_review : float, optional
        None keeps the record's limit.
    """
    changes: dict[str, Any] = {} if costs is None else {"costs": read_costs(costs)}
    if max_review is not None:
        changes["max_review"] = max_review
    if not (changes and record.calibration):
        return record
    builtin_metrics = {name: value for name, value in record.metrics.items() if "." not in name}
    record = replace(record.with_config(record.config | changes), metrics=builtin_metrics)
    if cost_matrix := record.spec.decision.costs:
        cost_matrix.check_classes(
            record.data.classes, is_complete=record.spec.dataset.n_classes is None
        )
    decisions_by_repeat = recompute_decisions(record)
    predictions = record.predictions.with_arrays(**collect_decision_arrays(decisions_by_repeat))
    return rescore_record(replace(record, predictions=predictions), *METRICS.values())


def collect_decision_arrays(decisions_by_repeat: Sequence[OutOfFoldDecisions]) -> dict[str, Any]:
    """Collect the `predicted` and `review` arrays of `Predictions` from each repeat."""
    allows_review = decisions_by_repeat[0].decision.review_limit > 0
    return {
        "predicted": [decisions.predicted for decisions in decisions_by_repeat],
        "review": [decisions.review for decisions in decisions_by_repeat]
        if allows_review
        else None,
    }


def recompute_decisions(record: Record) -> list[OutOfFoldDecisions]:
    """Recompute each repeat's decisions from the record's probabilities and `spec.decision`."""
    decision, balance = record.spec.decision, record.require_calibration().balance
    predictions, probabilities = record.predictions, record.predictions.arrays["probabilities"]
    return [
        decide_out_of_fold(
            repeat_probabilities,
            predicted,
            build_fold_assignment(predictions, record.data.classes, repeat),
            decision,
            balance,
        )
        for repeat, (repeat_probabilities, predicted) in enumerate(
            zip(probabilities, predictions.predicted, strict=True)
        )
    ]


def build_fold_assignment(
    predictions: Predictions, classes: Sequence[str], repeat: int = 0
) -> FoldAssignment:
    """Build the fold assignment of one repeat of stored `predictions`."""
    return FoldAssignment(
        classes,
        Splitter(predictions.truth, predictions.groups, predictions.time),
        predictions.fold[repeat],
    )


def build_policy(record: Record) -> DecisionPolicy:
    """Build the decision policy for new rows."""
    return recompute_decisions(record)[0].policy if record.calibration else DecisionPolicy()


def build_calibrator(record: Record) -> Calibrator | None:
    """Build the calibrator for the refitted cell. Return None for an ensemble or in format 1."""
    if record.is_ensemble or not record.calibration:
        return None
    return Calibrator(np.array(record.calibration.slopes), np.array(record.calibration.offsets))


def build_weighted_ensemble(record: Record) -> WeightedEnsemble:
    """Build the combiner of the members' probabilities, in the order of `record.members`."""
    return WeightedEnsemble(
        np.array(list(record.members.values())),
        np.array(record.require_calibration().prior_weights),
    )
