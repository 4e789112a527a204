"""Converting a fold's model to the exported form, on which latency and size are measured."""

import numpy as np

from bench.data.dataset import Dataset
from bench.models.export import conversion
from bench.models.pipeline import CellModel
from bench.multiclass import Rule
from bench.runtime import model as runtime
from bench.runtime.decoding.policy import N_CALIBRATION_FEATURES, Calibrator, DecisionPolicy
from bench.spec import CellSpec


def build_runtime_model(
    model: CellModel, rule: Rule, cell: CellSpec, data: Dataset
) -> runtime.RuntimeModel:
    """Convert `model`, with a placeholder calibrator and policy.

    The real ones depend on all folds. The placeholders have the same size and run the same code.
    """
    n_classes, decision = len(data.classes), cell.decision
    has_costs = decision.costs or cell.imbalance.is_global_threshold
    policy = DecisionPolicy(
        costs=1 - np.eye(n_classes) if has_costs else None,
        min_review_saving=0.0 if decision.review_limit else None,
    )
    calibrator = Calibrator(np.ones(N_CALIBRATION_FEATURES), np.zeros(n_classes))
    member = conversion.build_member(model.classifier, data.classes, rule, calibrator)
    return conversion.build_runtime_model(data, [model.encoder], [member], policy)
