"""Refitting a cell, or the members of an ensemble, on all rows."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from bench.data.dataset import Dataset
from bench.models.decision import build_calibrator, build_policy, build_weighted_ensemble
from bench.models.export import conversion
from bench.models.pipeline import (
    build_classifier,
    fit_encoded,
    sample_training_rows,
    select_encoding,
)
from bench.models.preprocessing import fit_encoder
from bench.models.recorded_data import check_source_unchanged, get_member_records
from bench.models.tuning import clone_with_params, search_best_params
from bench.multiclass import CodeClassifier
from bench.multiclass.arrays import Matrix
from bench.multiclass.engines import find_fused_engine
from bench.results.record import Record
from bench.runtime.encoding.encoder import TableEncoder
from bench.runtime.model import RuntimeModel
from bench.spec import CellSpec

type _EncodingKey = tuple[str, int | None, int]  # encoding, max_rows, seed


@dataclass(frozen=True)
class RefitResult:
    """A refitted model, the parameters that tuning selected, and the notes of the fit."""

    model: RuntimeModel
    tuned_params: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class _EncodedData:
    encoder_index: int
    rows: Dataset
    encoder: TableEncoder
    X: Matrix


def refit_record(
    record: Record,
    data: Dataset,
    other_records: Iterable[Record] = (),
    n_workers: int | None = None,
) -> RefitResult:
    """Fit a record's cell on all of `data`, with the recorded calibrator and decision policy.

    Parameters
    ----------
    record : Record
        A cell or an ensemble. A cell's hyperparameter search runs again.
    data : Dataset
    other_records : iterable of Record
        For an ensemble, records that include its members.
    n_workers : int, optional
        The number of cores, which the members divide between them. The default is all.

    Returns
    -------
    RefitResult
        Its `tuned_params` are empty for an ensemble.
    """
    member_records, n_cores = (
        get_member_records(record, other_records),
        n_workers or joblib.cpu_count(),
    )
    for member in member_records:
        check_source_unchanged(member)
    encodings: dict[_EncodingKey, _EncodedData] = {}
    jobs = [
        (member, _get_or_fit_encoding(member.spec, data, encodings)) for member in member_records
    ]
    for member, encoded in jobs:  # import the engines now: concurrent imports are unsafe
        find_fused_engine(build_classifier(member.spec).estimator, encoded.X)
    n_threads = min(n_cores, len(jobs))
    longest_first = sorted(
        range(len(jobs)), key=lambda j: -member_records[j].metrics.get("fit_cpu_s", 0)
    )
    # The fits release the GIL. Unlike those of an executor, these threads do not outlive Ctrl-C.
    with (
        ThreadPool(n_threads) as pool,
        threadpool_limits(n_cores // n_threads),
        warnings.catch_warnings(action="ignore"),  # they are already in the notes of the record
    ):
        results = {
            j: pool.apply_async(_fit_member, (*jobs[j], n_cores // n_threads))
            for j in longest_first
        }
        fits = [results[j].get() for j in range(len(jobs))]
    members = [
        conversion.build_member(
            fitted, data.classes, None, build_calibrator(member), encoded.encoder_index
        )
        for member, (_, encoded), (fitted, _) in zip(member_records, jobs, fits, strict=True)
    ]
    encoders = [encoded.encoder for encoded in encodings.values()]
    ensemble = build_weighted_ensemble(record) if record.is_ensemble else None
    model = conversion.build_runtime_model(data, encoders, members, build_policy(record), ensemble)
    notes = list(dict.fromkeys(note for fitted, _ in fits for note in fitted.notes_))
    return RefitResult(model, {} if record.is_ensemble else fits[0][1], notes)


def _get_or_fit_encoding(
    cell: CellSpec, data: Dataset, encodings: dict[_EncodingKey, _EncodedData]
) -> _EncodedData:
    """Cache in `encodings`, so that members with equal settings use a single encoder."""
    encoding = select_encoding(cell, build_classifier(cell))
    key = encoding, cell.learner.max_rows, cell.seed
    if key not in encodings:
        rows = sample_training_rows(data, cell)
        encodings[key] = _EncodedData(len(encodings), rows, *fit_encoder(rows, encoding, cell.seed))
    return encodings[key]


def _fit_member(
    record: Record, data: _EncodedData, n_jobs: int
) -> tuple[CodeClassifier, dict[str, Any]]:
    cell, classifier = record.spec, build_classifier(record.spec)
    if record.format == 1 and cell.imbalance.is_global_threshold:  # format 1 has no policy
        classifier.set_params(imbalance="threshold")
    tuned_params = search_best_params(cell, classifier, data.rows) if cell.tune.search else {}
    tuned_classifier = clone_with_params(classifier, tuned_params).set_params(n_jobs=n_jobs)
    return fit_encoded(tuned_classifier, data.encoder, data.X, data.rows).classifier, tuned_params
