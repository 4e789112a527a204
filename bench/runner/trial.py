"""A trial, the unit of work: fit one model on one fold, then predict and time each cell."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from bench.data.dataset import Dataset
from bench.models.pipeline import (
    CellModel,
    build_classifier,
    decide_over_classes,
    fit_encoded,
    fit_model,
    get_class_indices,
    select_encoding,
)
from bench.models.tuning import clone_with_params, search_best_params
from bench.multiclass import CodeClassifier, UnsuitableError
from bench.multiclass.arrays import Array
from bench.results.record import Status
from bench.runner.executors.compilation import LOADING
from bench.runner.executors.protocol import StageReporter
from bench.runner.fold_cache import EncodedFold, FoldedData
from bench.runner.runtime_model import build_runtime_model
from bench.runner.stopwatch import Stopwatch
from bench.spec import CellSpec, compute_hash
from bench.utils import plugins
from bench.utils.splitting import Fold

FITTED_STAGE = "fitted"  # a crash or timeout after this stage is caused by a single cell
_MAX_STORED_CODE_SIZE = 20_000


@dataclass(frozen=True)
class FoldResult:
    """One cell's output for the test rows of one fold.

    Attributes
    ----------
    predicted : ndarray of shape (n_test_rows,)
        Class indices.
    clipped_log_scores, log_scores : ndarray of shape (n_test_rows, n_classes)
        As in `FoldDecision`.
    measures : dict of str to float
        Times, sizes and counts.
    tuned_params : dict
    notes : list of str
        Warnings and fallbacks.
    engine : str
        The engine that ran.
    code : dict or None
        The code matrix by class label, unless there is none or it is very large.
    """

    predicted: Array
    clipped_log_scores: Array
    log_scores: Array
    measures: dict[str, float]
    tuned_params: dict[str, Any]
    notes: list[str]
    engine: str
    code: dict[str, list[int]] | None


@dataclass(frozen=True)
class CellTermination:
    """The status and the message of a cell that stops before its last fold."""

    status: Status
    message: str

    @classmethod
    def from_exception(cls, error: Exception) -> CellTermination:
        """Map `UnsuitableError` to the status "skipped", and any other error to "failed"."""
        if isinstance(error, UnsuitableError):
            return cls("skipped", str(error))
        return cls("failed", plugins.format_user_error(error))


@dataclass(frozen=True)
class TrialResult:
    """An outcome for each cell, and the wall seconds of the whole trial and of its fit."""

    outcomes: list[FoldResult | CellTermination]
    wall_s: float
    fit_s: float


@dataclass(frozen=True)
class _SharedFit:
    model: CellModel
    encoded: EncodedFold
    costs: dict[str, float]
    tuned_params: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Trial:
    """The picklable work of a job: `cells` that share a fit, on `data.folds[fold_index]`."""

    cells: Sequence[CellSpec]
    fold_index: int
    stopwatch: Stopwatch = Stopwatch()  # noqa: RUF009

    def __call__(self, data: FoldedData, report_stage: StageReporter = len) -> TrialResult:
        """Run the trial on one thread. A prediction error terminates only the affected cell."""
        first_cell, outcomes = self.cells[0], list[FoldResult | CellTermination]()
        try:
            classifier = build_classifier(first_cell)  # imports the learner
            report_stage("started")
            thread_pools = _warm_up(first_cell, classifier, data.dataset)
            started = _read_work_clock()
            with thread_pools.limit(limits=1):
                fit = self._fit_model(first_cell, classifier, data)
        except Exception as error:
            if isinstance(error, UnsuitableError) and len(self.cells) > 1:
                # The first cell's decoder may be the cause, so the others get their own fit.
                remaining = replace(self, cells=self.cells[1:])(data, report_stage)
                return replace(
                    remaining, outcomes=[CellTermination.from_exception(error), *remaining.outcomes]
                )
            return TrialResult([_describe_fit_error(first_cell, error)] * len(self.cells), 0.0, 0.0)
        fit_s = _read_work_clock() - started
        report_stage(FITTED_STAGE)
        with thread_pools.limit(limits=1):
            for cell in self.cells:
                try:
                    outcomes.append(self._evaluate_cell(fit, cell))
                except Exception as error:
                    outcomes.append(CellTermination.from_exception(error))
        return TrialResult(outcomes, _read_work_clock() - started, fit_s)

    def _fit_model(
        self, cell: CellSpec, classifier: CodeClassifier, data: FoldedData
    ) -> _SharedFit:
        classifier.set_params(random_state=_derive_fold_seed(cell, data.folds[self.fold_index]))
        encoded = data.get_encoded_fold(
            self.fold_index, cell, select_encoding(cell, classifier), self.stopwatch
        )
        train, (encoder, X) = encoded.train, encoded.encoder_fit.result
        costs, tuned_params = {}, {}
        if cell.tune.search:
            search = self.stopwatch.time_call(lambda: search_best_params(cell, classifier, train))
            costs["tune_cpu_s"], tuned_params = search.cpu_s, search.result
        tuned_classifier = (
            clone_with_params(classifier, tuned_params) if tuned_params else classifier
        )
        with _capture_warnings() as notes:
            fitted = self.stopwatch.time_call(
                lambda: fit_encoded(tuned_classifier, encoder, X, train)
            )
        costs["fit_cpu_s"] = encoded.encoder_fit.cpu_s + fitted.cpu_s
        costs["fit_wall_s"] = encoded.encoder_fit.wall_s + fitted.wall_s
        return _SharedFit(
            fitted.result, encoded, costs, tuned_params, fitted.result.classifier.notes_ + notes
        )

    def _evaluate_cell(self, fit: _SharedFit, cell: CellSpec) -> FoldResult:
        model, classifier, rule = fit.model, fit.model.classifier, build_classifier(cell).rule
        test, X = fit.encoded.test, fit.encoded.X_test
        runtime_model, row = build_runtime_model(model, rule, cell, test), test.build_raw_rows([0])
        with _capture_warnings() as notes:
            # Untimed calls come first, so that the first cell is not charged for filling caches.
            runtime_model.decide(runtime_model.parse_rows(row))
            decision = decide_over_classes(classifier, X, test.classes, rule)
            predicted, seconds_per_row = self.stopwatch.time_per_row(
                lambda batch: classifier.predict(batch, rule), X, X.__getitem__, len(test.y)
            )
            single_row = self.stopwatch.time_call(
                lambda: runtime_model.decide(runtime_model.parse_rows(row))
            )
        measures = fit.costs | {
            "predict_us_per_row": 1e6 * (fit.encoded.transform_s_per_row + seconds_per_row),
            "latency_us": 1e6 * single_row.cpu_s,
            "model_bytes": len(cloudpickle.dumps(runtime_model)),
            "n_models": classifier.n_models_,
            "train_rows": classifier.train_rows_,
            "code_distance": classifier.code_distance_,
            "tie_rate": decision.tied.mean(),
        }
        return FoldResult(
            predicted=get_class_indices(predicted, test.classes),
            clipped_log_scores=decision.clipped_log_scores,
            log_scores=decision.log_scores,
            measures={name: float(value) for name, value in measures.items() if value is not None},
            tuned_params=fit.tuned_params,
            notes=fit.notes + notes,
            engine=classifier.engine_,
            code=_get_code_by_class(classifier),
        )


def _read_work_clock() -> float:
    """Read a monotonic clock that excludes numba's compiling and loading."""
    return time.monotonic() - LOADING.seconds


def _describe_fit_error(cell: CellSpec, error: Exception) -> CellTermination:
    """Prefix the message with the code file's path, because a sweep may use several files."""
    termination = CellTermination.from_exception(error)
    if cell.strategy.path and termination.status == "failed":
        return CellTermination("failed", f"{cell.strategy.path}: {termination.message}")
    return termination


def _derive_fold_seed(cell: CellSpec, fold: Fold) -> int:
    return int(np.random.SeedSequence([cell.seed, fold.repeat, fold.index]).generate_state(1)[0])


def _get_code_by_class(classifier: CodeClassifier) -> dict[str, list[int]] | None:
    code = classifier.code_
    if code is None or code.size > _MAX_STORED_CODE_SIZE:
        return None
    return dict(zip(classifier.classes_, code.tolist(), strict=True))


@contextmanager
def _capture_warnings() -> Iterator[list[str]]:
    """Yield a list that, on exit, receives the first line of each warning."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    for warning in caught:
        first_line = str(warning.message).strip().splitlines()[:1]
        notes.append(": ".join([warning.category.__name__, *first_line]))


_warmed_up_keys: set[str] = set()


def _warm_up(cell: CellSpec, classifier: CodeClassifier, data: Dataset) -> ThreadpoolController:
    """Fit a few rows once per process and cell type, to exclude imports and JIT from the times."""
    options = cell.learner, cell.strategy, cell.decoder, cell.imbalance
    column_types = sorted({feature.kind for feature in data.features}), type(data.X).__name__
    key = compute_hash([[option.name for option in options], cell.engine, column_types])
    if key not in _warmed_up_keys:
        _warmed_up_keys.add(key)
        largest_classes = np.argsort(-np.bincount(data.y))[:3]
        rows = [
            np.flatnonzero(data.y == k)[: 16 - 4 * rank] for rank, k in enumerate(largest_classes)
        ]
        sample = data.take(np.concatenate(rows))
        # Any error will be raised again by the real fit.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            fit_model(cell, classifier, sample).predict(sample)
    return _find_thread_pools(cell.learner.name, cell.engine)


@cache
def _find_thread_pools(learner: str, engine: str) -> ThreadpoolController:
    """Find the thread pools once per learner and engine, whose imports may load further ones."""
    return ThreadpoolController()
