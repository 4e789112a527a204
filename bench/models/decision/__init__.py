"""Calibration, cost-sensitive decisions and ensembles, computed from out-of-fold scores."""

from bench.data.io.costs_file import read_costs
from bench.models.decision.calibration import calibrate_out_of_fold
from bench.models.decision.cross_fitting import FoldAssignment
from bench.models.decision.curves import (
    ReliabilityTable,
    ReviewCurve,
    compute_reliability_table,
    compute_review_curve,
)
from bench.models.decision.ensemble import compute_row_losses, fit_ensemble
from bench.models.decision.rescoring import (
    build_calibrator,
    build_fold_assignment,
    build_policy,
    build_weighted_ensemble,
    collect_decision_arrays,
    reapply_decision_settings,
)
from bench.models.decision.thresholding import OutOfFoldDecisions, calibrate_and_decide
from bench.results.metrics.scoring import (
    compute_score_fields,
    get_predictions_by_repeat,
    rescore_record,
)

__all__ = [
    "FoldAssignment",
    "OutOfFoldDecisions",
    "ReliabilityTable",
    "ReviewCurve",
    "build_calibrator",
    "build_fold_assignment",
    "build_policy",
    "build_weighted_ensemble",
    "calibrate_and_decide",
    "calibrate_out_of_fold",
    "collect_decision_arrays",
    "compute_reliability_table",
    "compute_review_curve",
    "compute_row_losses",
    "compute_score_fields",
    "fit_ensemble",
    "get_predictions_by_repeat",
    "read_costs",
    "reapply_decision_settings",
    "rescore_record",
]
