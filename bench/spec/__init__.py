"""Frozen, typed descriptions of cells and plans, parsed from configs and validated once."""

from bench.spec.cell import CellSpec, compute_hash
from bench.spec.decision import DecisionSpec
from bench.spec.options import (
    CvSpec,
    DatasetSpec,
    DecoderSpec,
    ImbalanceSpec,
    LearnerSpec,
    StrategySpec,
    TuneSpec,
)
from bench.spec.plan import Limits, Plan, Question

__all__ = [
    "CellSpec",
    "CvSpec",
    "DatasetSpec",
    "DecisionSpec",
    "DecoderSpec",
    "ImbalanceSpec",
    "LearnerSpec",
    "Limits",
    "Plan",
    "Question",
    "StrategySpec",
    "TuneSpec",
    "compute_hash",
]
