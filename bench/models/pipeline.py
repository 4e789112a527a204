"""Building, fitting and applying a cell's model: an encoder followed by a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

from bench.data.dataset import Dataset
from bench.data.subsets import apportion_rows, sample_rows_per_class
from bench.models.preprocessing import encode_dataset, fit_encoder, get_default_encoding
from bench.multiclass import CodeClassifier, Rule, UnsuitableError
from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.boosters import clone_learner, iter_params, limit_threads
from bench.runtime.encoding.encoder import TableEncoder
from bench.runtime.model import expand_log_scores
from bench.runtime.parsing.levels import normalize_level
from bench.spec import CellSpec
from bench.utils import plugins

_LABEL_MAPPING_PARAMS = ("class_weight", "class_weights", "sampling_strategy")
_LABEL_LIST_PARAMS = ("class_names", "sampling_strategy")


@dataclass(frozen=True)
class CellModel:
    """A fitted encoder, and the classifier that was fitted to its output."""

    encoder: TableEncoder
    classifier: CodeClassifier

    def predict(self, dataset: Dataset, rule: Rule | None = None) -> Array:
        """Predict an index into `dataset.classes` for each row. `rule` overrides the decoder."""
        labels = self.classifier.predict(encode_dataset(self.encoder, dataset), rule)
        return get_class_indices(labels, dataset.classes)


def build_classifier(cell: CellSpec) -> CodeClassifier:
    """Build the unfitted classifier of `cell`. This imports and instantiates its targets."""
    cell = cell.resolve_references("learner", "strategy", "decoder", "imbalance")
    strategy, imbalance = cell.strategy, cell.imbalance
    treatment = (
        "none" if imbalance.is_global_threshold else imbalance.sampler or imbalance.treatment
    )
    if strategy.path and isinstance(strategy.matrix, str):
        raise ValueError(strategy.matrix)
    return CodeClassifier(
        _prepare_estimator(plugins.instantiate(cell.learner.estimator)),
        code=strategy.matrix or plugins.instantiate_callable(strategy.code),
        length=strategy.length,
        decoder=plugins.instantiate_callable(cell.decoder.rule),
        weighted=cell.decoder.weighted,
        imbalance=_prepare_estimator(plugins.instantiate_callable(treatment)),
        scope=imbalance.scope,
        calibrate=cell.learner.calibrate,
        engine=cell.engine,
        random_state=cell.seed,
    )


def _prepare_estimator[T](estimator: T) -> T:
    """Limit `estimator` to one thread, and convert labels in its parameters to fitted strings."""
    if hasattr(estimator, "get_params"):
        estimator = clone_learner(estimator)  # the user's own object may be fitted
    limit_threads(estimator)
    for model, parameters in iter_params(estimator):
        for name, value in parameters.items():
            if name in _LABEL_MAPPING_PARAMS and isinstance(value, Mapping):
                by_label = {normalize_level(label): value[label] for label in value}
                model.set_params(**{name: by_label})
            elif name in _LABEL_LIST_PARAMS and isinstance(value, list):
                model.set_params(**{name: [normalize_level(label) for label in value]})
    return estimator


def select_encoding(cell: CellSpec, classifier: CodeClassifier) -> str:
    """Return `learner.encoding`, or else the default encoding for the base estimator."""
    return cell.learner.encoding or get_default_encoding(classifier.estimator)


def sample_training_rows(
    data: Dataset, cell: CellSpec, candidate_indices: Array | None = None
) -> Dataset:
    """Select the rows that `cell` trains on: a stratified sample of at most `learner.max_rows`.

    The sample is drawn from `candidate_indices`, or from all rows if that is None. Every class
    keeps at least one row.
    """
    indices = np.arange(len(data.y)) if candidate_indices is None else candidate_indices
    max_rows = cell.learner.max_rows
    if max_rows is None or max_rows >= len(indices):
        return data if candidate_indices is None else data.take(indices)
    present_classes, class_counts = np.unique(data.y[indices], return_counts=True)
    quotas = apportion_rows(class_counts, max(max_rows, len(class_counts)), "max_rows")
    shuffled_indices = np.random.default_rng(cell.seed).permutation(indices)
    return data.take(sample_rows_per_class(data.y, shuffled_indices, present_classes, quotas))


def fit_model(cell: CellSpec, classifier: CodeClassifier, train: Dataset) -> CellModel:
    """Fit an encoder to `train`, and then a clone of `classifier` to the encoded rows."""
    encoder, X = fit_encoder(train, select_encoding(cell, classifier), cell.seed)
    return fit_encoded(classifier, encoder, X, train)


def fit_encoded(
    classifier: CodeClassifier, encoder: TableEncoder, X: Matrix, train: Dataset
) -> CellModel:
    """Fit a clone of `classifier` to rows that are already encoded.

    Parameters
    ----------
    classifier : CodeClassifier
    encoder : TableEncoder
    X : array or sparse matrix of shape (n_rows, n_outputs)
        `encoder` and `X` are the result of `fit_encoder(train, ...)`.
    train : Dataset
        Provides the labels, groups and times.

    Raises
    ------
    UnsuitableError
        If `X` is sparse and the base estimator requires dense input.
    """
    if sparse.issparse(X) and not get_tags(classifier).input_tags.sparse:
        raise UnsuitableError(f"{type(classifier.estimator).__name__} does not take sparse data.")
    classifier = clone(classifier)
    if isinstance(classifier.code, list) and len(classifier.code) == len(train.classes):
        # Key the rows by label: a fold may lack a class, and "10" sorts before "2".
        classifier.code = dict(zip(train.classes, classifier.code, strict=True))
    classifier.categorical = encoder.categorical_groups
    y = pd.Categorical.from_codes(train.y, pd.Index(train.classes, object), ordered=True)
    return CellModel(encoder, classifier.fit(X, y, groups=train.groups, time=train.time))


def get_class_indices(labels: Array, classes: tuple[str, ...]) -> Array:
    """Return the index in `classes` of each label, or -1 for an unknown label."""
    return pd.Index(classes, object).get_indexer(labels)


class FoldDecision(NamedTuple):
    """A classifier's output, with columns for all classes of the dataset.

    Attributes
    ----------
    predicted_indices : ndarray of shape (n_rows,)
    clipped_log_scores : ndarray of shape (n_rows, n_classes)
        Uncalibrated log-probabilities with a lower bound. They are the calibrator's input.
    tied : ndarray of shape (n_rows,)
        Whether the decoder had to break a tie.
    log_scores : ndarray of shape (n_rows, n_classes)
        The same scores without the lower bound, for ranking metrics.
    """

    predicted_indices: Array
    clipped_log_scores: Array
    tied: Array
    log_scores: Array


def decide_over_classes(
    classifier: CodeClassifier, X: Matrix, classes: tuple[str, ...], rule: Rule | None = None
) -> FoldDecision:
    """Apply `classifier` to `X`. Those of `classes` that it was not trained on score -inf."""
    (predicted_indices, clipped, tied), log_scores = classifier.decide_with_scores(X, rule)
    if np.isnan(clipped).any():
        raise ValueError("The learner returned scores that are not numbers (NaN).")
    fitted_classes = get_class_indices(classifier.classes_, classes)
    all_clipped = expand_log_scores(clipped, fitted_classes, len(classes))
    all_log_scores = expand_log_scores(log_scores, fitted_classes, len(classes), np.float32)
    return FoldDecision(fitted_classes[predicted_indices], all_clipped, tied, all_log_scores)
