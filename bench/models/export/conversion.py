"""Converting fitted classifiers to a `RuntimeModel`, for export and for measuring latency."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.data.dataset import Dataset
from bench.data.labels import decode_labels
from bench.models.export.sklearn_learners import convert_estimator
from bench.multiclass import CodeClassifier
from bench.multiclass.engines.plain import EstimatorScorer
from bench.multiclass.rule import Rule
from bench.runtime.decoding.policy import Calibrator, DecisionPolicy, WeightedEnsemble
from bench.runtime.encoding.encoder import TableEncoder
from bench.runtime.model import Label, Member, RuntimeModel
from bench.runtime.scorers.base import Scorer
from bench.runtime.storage import copy_as_stored


def build_member(
    classifier: CodeClassifier,
    classes: Sequence[str],
    rule: Rule | None = None,
    calibrator: Calibrator | None = None,
    encoder_index: int = 0,
) -> Member:
    """Convert a fitted classifier to the NumPy operations that loading its export would give.

    Parameters
    ----------
    classifier : CodeClassifier
    classes : sequence of str
        All classes of the dataset, including any that `classifier` did not see.
    rule : Rule, optional
        The decoding rule. The default is that of `classifier`.
    calibrator : Calibrator, optional
    encoder_index : int
        The index of the member's encoder in the model.
    """
    indices_by_class = {name: index for index, name in enumerate(classes)}
    class_indices = np.array([indices_by_class[name] for name in classifier.classes_])
    scorer, decoding = _to_runtime_scorer(classifier.scorer_), classifier.get_decoding(rule)
    return copy_as_stored(Member(encoder_index, scorer, decoding, class_indices, calibrator))


def build_runtime_model(
    data: Dataset,
    encoders: Sequence[TableEncoder],
    members: Sequence[Member],
    policy: DecisionPolicy | None = None,
    ensemble: WeightedEnsemble | None = None,
) -> RuntimeModel:
    """Assemble a model with the input schema and classes of `data`.

    The default `policy` has no costs and no review. Several `members` require an `ensemble`.
    """
    components = tuple(encoders), tuple(members), ensemble, policy or DecisionPolicy()
    labels: tuple[Label, ...] = decode_labels(data.classes, data.label_type)
    return RuntimeModel(data.input_schema, labels, *components)


def _to_runtime_scorer(scorer: Any) -> Scorer:
    return scorer.to_operation(convert_estimator) if isinstance(scorer, EstimatorScorer) else scorer
