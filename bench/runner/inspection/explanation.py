"""Computing a stored cell's feature importances, by refitting it within a fixed time budget."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property

import numpy as np

from bench.data.dataset import Dataset
from bench.data.leakage.temporal_leakage import make_shuffled_folds
from bench.data.splits import split_dataset
from bench.models.decision import build_calibrator, build_policy, build_weighted_ensemble
from bench.models.pipeline import (
    CellModel,
    build_classifier,
    decide_over_classes,
    fit_model,
    sample_training_rows,
)
from bench.models.preprocessing import encode_dataset
from bench.models.recorded_data import (
    check_source_unchanged,
    get_member_records,
    require_recorded_dataset,
)
from bench.models.tuning import clone_with_params
from bench.multiclass.arrays import Array
from bench.results.explanation import Explanation, get_explanation_path
from bench.results.metrics.base import LabeledPredictions, Metric
from bench.results.metrics.registry import find_metric
from bench.results.record import Record
from bench.results.study import Study
from bench.results.trust import TrustStore
from bench.runner.inspection.importance import (
    HeldOutFold,
    compute_permutation_importances,
    concatenate_predictions,
    screen_columns,
)
from bench.runtime.decoding.policy import DecisionPolicy, combine_members
from bench.utils.splitting import Fold

MAX_COLUMNS = 40
_FIT_BUDGET_S = 0.8  # for the folds of the importances, and again for the shuffled folds
_MAX_FULL_FIT_S = 1.5  # a slower cell is refitted on a sample
_PREDICT_BUDGET_S = 1.0
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 500, 50_000
_MIN_TEST_ROWS, _MAX_TEST_ROWS = 200, 5_000
_MAX_SHUFFLES = 5


def create_explainer(studies: Sequence[Study]) -> Callable[[Record, str], Explanation | None]:
    """Create a function of `(record, metric)` that loads an explanation, or computes and stores it.

    The function returns None if the cell cannot be refitted. A study may come from an untrusted
    source, so only cells that `TrustStore` trusts are refitted.
    """
    trust = TrustStore()

    def get_explanation(record: Record, metric: str) -> Explanation | None:
        study = next(
            (study for study in studies if study.get_record_path(record.cell).exists()), studies[0]
        )
        path = get_explanation_path(study, record.cell, metric, asdict(record.spec.decision))
        if (explanation := Explanation.load(path)) or not record.calibration:
            return explanation
        try:
            members = get_member_records(
                record, (stored for study in studies for stored in study.records())
            )
            if all(trust.trusts_cell(member.spec) for member in (record, *members)):
                for member in members:
                    check_source_unchanged(member)
                explanation = explain_record(
                    record, members, require_recorded_dataset(record), find_metric(metric)
                )
                explanation.save(path)
        except Exception:  # missing data or a failing learner must not prevent the report
            logging.getLogger("bench").debug("No explanation of %s", record.cell, exc_info=True)
        return explanation

    return get_explanation


def explain_record(
    record: Record, members: Sequence[Record], data: Dataset, metric: Metric
) -> Explanation:
    """Compute permutation importances and, for time-ordered data, forward and shuffled scores.

    Parameters
    ----------
    record : Record
        Its recorded times determine the numbers of rows, folds and permutations.
    members : sequence of Record
        The members of an ensemble, or `[record]`.
    data : Dataset
        The data that `record` was scored on.
    metric : Metric
    """
    cell, refitter = record.spec, _Refitter(record, members)
    n_rows, fit_s = _choose_sample_size(refitter, len(data.y))
    train_fraction = n_rows / len(data.y)
    data = sample_training_rows(data, replace(cell, learner=replace(cell.learner, max_rows=n_rows)))
    folds = [fold for fold in split_dataset(data, cell.cv, cell.seed) if fold.repeat == 0]
    n_fits = max(1, int(_FIT_BUDGET_S / fit_s))
    fit_fold = cache(lambda fold: refitter.fit_fold(data, fold))
    forward_score = shuffled_score = None
    with warnings.catch_warnings(action="ignore"):  # they are already in `record.notes`
        columns = screen_columns(data, MAX_COLUMNS)
        n_predictions = int(
            1e6 * _PREDICT_BUDGET_S / record.metrics["predict_us_per_row"] / len(columns)
        )
        max_test_rows = int(np.clip(n_predictions, _MIN_TEST_ROWS, _MAX_TEST_ROWS))
        fitted_folds = _subsample_test_rows(
            [fit_fold(fold) for fold in _select_last_folds(folds, n_fits, max_test_rows)],
            max_test_rows,
        )
        n_tested = sum(len(fold.test_indices) for fold in fitted_folds)
        n_shuffles = int(np.clip(max_test_rows // n_tested, 1, _MAX_SHUFFLES))
        importances = compute_permutation_importances(
            data, fitted_folds, metric, columns, n_shuffles
        )
        if data.time is not None and data.is_test is None:
            forward_score = record.metrics.get(metric.name)
            if train_fraction < 1 or forward_score is None:
                forward_score = _score_folds(data, [fit_fold(fold) for fold in folds], metric)
            unordered_data = replace(data, time=None)
            n_folds = min(cell.cv.folds, max(3, n_fits))
            shuffled_folds = make_shuffled_folds(data, folds, n_folds, cell.seed)
            shuffled_score = _score_folds(
                data, [refitter.fit_fold(unordered_data, fold) for fold in shuffled_folds], metric
            )
    n_columns = len(data.features)
    return Explanation(
        record.cell,
        metric.name,
        importances,
        n_columns,
        n_tested,
        train_fraction,
        forward_score,
        shuffled_score,
    )


@dataclass(frozen=True)
class _Refitter:
    """Refits a record's models, reusing its tuned parameters, calibrators, weights and policy."""

    record: Record
    members: Sequence[Record]

    @cached_property
    def policy(self) -> DecisionPolicy:
        return build_policy(self.record)

    def fit_fold(self, data: Dataset, fold: Fold) -> HeldOutFold:
        train, models = data.take(fold.train), []
        for member in self.members:
            cell, tuned_params = member.spec, member.folds[fold.index % len(member.folds)].tuned
            classifier = clone_with_params(build_classifier(cell), tuned_params)
            models.append(fit_model(cell, classifier, sample_training_rows(train, cell)))
        return HeldOutFold(fold.test, lambda test: self._predict(models, test))

    def _predict(self, models: Sequence[CellModel], test: Dataset) -> LabeledPredictions:
        member_outputs = []
        for member, model in zip(self.members, models, strict=True):
            decision = decide_over_classes(
                model.classifier, encode_dataset(model.encoder, test), test.classes
            )
            calibrator = build_calibrator(member)
            assert calibrator is not None
            calibrated = calibrator.predict_proba(decision.clipped_log_scores)
            member_outputs.append((decision.predicted_indices, calibrated))
        ensemble = build_weighted_ensemble(self.record) if self.record.is_ensemble else None
        decoded, probabilities = combine_members(member_outputs, ensemble)
        predicted, review = self.policy.decide(probabilities, decoded)
        decision_spec = self.record.spec.decision
        log_scores = None if self.record.is_ensemble else decision.log_scores
        return LabeledPredictions(
            test.classes, test.y, predicted, probabilities, review, decision_spec, log_scores
        )


def _choose_sample_size(refitter: _Refitter, n_rows: int) -> tuple[int, float]:
    """Return the number of rows to use, and the estimated seconds to fit one fold of them."""
    fit_s = max(refitter.record.metrics["fit_cpu_s"], 1e-3)
    if fit_s <= _MAX_FULL_FIT_S and n_rows <= _MAX_SAMPLE_ROWS:
        return n_rows, fit_s
    n_fitted_rows = min(
        n_rows, *(member.spec.learner.max_rows or n_rows for member in refitter.members)
    )
    sample_size = int(
        np.clip(n_fitted_rows * _FIT_BUDGET_S / fit_s, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS)
    )
    return min(sample_size, n_rows), fit_s * min(sample_size / n_fitted_rows, 1)


def _select_last_folds(folds: list[Fold], max_folds: int, min_test_rows: int) -> list[Fold]:
    """Select the last folds, which under forward validation best resemble the exported model."""
    row_counts = np.cumsum([len(fold.test) for fold in reversed(folds)])
    return folds[-min(max_folds, int(row_counts.searchsorted(min_test_rows)) + 1) :]


def _subsample_test_rows(folds: list[HeldOutFold], max_rows: int) -> list[HeldOutFold]:
    rng = np.random.default_rng(0)
    fraction = max_rows / sum(len(fold.test_indices) for fold in folds)

    def subsample_indices(indices: Array) -> Array:
        return rng.permutation(indices)[: int(np.ceil(fraction * len(indices)))]

    return [replace(fold, test_indices=subsample_indices(fold.test_indices)) for fold in folds]


def _score_folds(data: Dataset, folds: Sequence[HeldOutFold], metric: Metric) -> float:
    return metric.score(
        concatenate_predictions([fold.predict(data.take(fold.test_indices)) for fold in folds])
    )
