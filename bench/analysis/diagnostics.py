"""Break down the score of one cell by class and by time, and describe code matrices."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench.analysis.bootstrap import assign_time_blocks
from bench.analysis.pairing import get_options, select_competitors
from bench.analysis.score_table import ScoreTable
from bench.results.metrics.base import Metric
from bench.results.metrics.registry import compute_confusion_matrix
from bench.results.metrics.scoring import get_predictions_by_repeat, rescore_record, score_or_nan
from bench.results.record import Record
from bench.runtime.operation import Array

_PREFERRED_N_CLASSES = 8  # a code matrix with this many rows is the most legible in a figure
_ROWS_PER_PERIOD, _MIN_PERIODS, _MAX_PERIODS = 150, 2, 12


@dataclass(frozen=True)
class ClassScore:
    """The numbers of tested and of correctly classified rows of a class, per repeat."""

    name: str
    n_rows: int
    n_correct: int

    @property
    def recall(self) -> float:
        return self.n_correct / self.n_rows

    @property
    def is_failing(self) -> bool:
        return self.recall < 0.5


def compute_mean_confusion(record: Record) -> pd.DataFrame:
    """Compute the confusion matrix averaged over repeats, with the true class as the index."""
    predicted, classes = record.predictions.predicted, record.data.classes
    y_true, is_tested = np.broadcast_to(record.predictions.truth, predicted.shape), predicted >= 0
    counts = compute_confusion_matrix(y_true[is_tested], predicted[is_tested], len(classes))
    return pd.DataFrame(counts / len(predicted), classes, classes)


def compute_class_scores(record: Record) -> list[ClassScore]:
    """Compute the score of each tested class, in ascending order of recall."""
    confusion = compute_mean_confusion(record)
    totals = zip(confusion.index, confusion.sum(axis=1), np.diag(confusion), strict=True)
    scores = [
        ClassScore(name, max(round(n_rows), 1), round(n_correct))
        for name, n_rows, n_correct in totals
        if n_rows
    ]
    return sorted(scores, key=lambda score: (score.recall, -score.n_rows))


def tabulate_recall_by_treatment(score_table: ScoreTable, cell: str) -> pd.DataFrame:
    """Tabulate the recalls of `cell` and of the cells that differ from it only in treatment.

    Returns
    -------
    DataFrame of shape (n_classes, n_treatments)
        The first column is that of `cell`, and the others follow best first. Without other
        treatments, the only column is named None.
    """
    cells = select_competitors(score_table.select_comparable(), "imbalance")
    if cell not in cells.index:
        return pd.DataFrame({None: score_table.records[cell].recall})
    block = score_table.sort_best_first(cells[cells["block"] == cells.at[cell, "block"]])
    option_by_cell = block.loc[[cell, *block.index], "option"].drop_duplicates()
    return pd.DataFrame(
        {option: score_table.records[key].recall for key, option in option_by_cell.items()}
    )


def pair_with_baseline(record: Record, metric: Metric) -> list[Record] | None:
    """Score the cell and the `dataset.baseline` column on the tested rows where that has a class.

    Returns
    -------
    list of Record or None
        The cell's record and one for the baseline, both restricted to those rows. None if there
        are no such rows.
    """
    stored = record.predictions
    if stored.baseline is None:
        return None
    is_comparable = (stored.baseline >= 0) & (stored.fold >= 0)
    if not is_comparable.any():
        return None
    model_predictions = stored.with_arrays(
        fold=np.where(is_comparable, stored.fold, -1),
        predicted=np.where(is_comparable, stored.predicted, -1),
    )
    baseline_predictions = model_predictions.with_arrays(
        predicted=np.where(is_comparable, stored.baseline, -1),
        review=None,
        probabilities=None,
        log_scores=None,
    )
    fold_indices = model_predictions.fold
    folds = [fold for fold in record.folds if (fold_indices[fold.repeat] == fold.fold).any()]
    return [
        rescore_record(replace(record, predictions=predictions, folds=folds), metric)
        for predictions in (model_predictions, baseline_predictions)
    ]


def compute_scores_over_time(record: Record, metric: Metric) -> pd.DataFrame:
    """Score the tested rows of the first repeat in consecutive periods of about equal size.

    The dataset must have a time column.

    Returns
    -------
    DataFrame
        One row per period in which `metric` is defined, with the columns `start`, `end`, `rows`,
        `score` and `accuracy`.
    """
    assert record.predictions.time is not None
    time = record.predictions.time[record.predictions.is_tested]
    predictions = get_predictions_by_repeat(record)[0]
    n_periods = np.clip(len(time) // _ROWS_PER_PERIOD, _MIN_PERIODS, _MAX_PERIODS)
    period_indices, rows = assign_time_blocks(time, n_periods), []
    for period in np.unique(period_indices):
        is_in_period = period_indices == period
        subset, times = predictions.take(is_in_period), time[is_in_period]
        accuracy = np.mean(subset.y_true == subset.predicted)
        with warnings.catch_warnings(action="ignore"):
            score = score_or_nan(metric, subset)
        rows.append((times.min(), times.max(), len(times), score, accuracy))
    return pd.DataFrame(rows, columns=["start", "end", "rows", "score", "accuracy"]).dropna()


def summarize_codes(score_table: ScoreTable) -> pd.DataFrame:
    """Describe the longest first-fold code of each strategy, on the dataset nearest to 8 classes.

    Returns
    -------
    DataFrame
        One row per strategy, with the columns `cell`, `option`, `data`, `length`, `distance` and
        `corrects`, the number of correctable errors. Empty if no record has a code.
    """
    strategies = get_options(score_table, "strategy", "strategy.length")
    table = score_table.table.assign(option=strategies)
    table = table[[score_table.records[cell].code is not None for cell in table.index]]
    if table.empty:
        return table
    n_classes = pd.Series({cell: len(score_table.records[cell].recall) for cell in table.index})
    variant_name = table.at[(n_classes - _PREFERRED_N_CLASSES).abs().idxmin(), "data"]
    table = table[table["data"] == variant_name]
    table = table.sort_values("n_models").drop_duplicates("option", keep="last")
    records = [score_table.records[cell] for cell in table.index]
    matrices = [np.array([*(record.code or {}).values()]) for record in records]
    return (
        table[["option", "data"]]
        .reset_index()
        .assign(
            length=[matrix.shape[1] for matrix in matrices],
            distance=[record.folds[0].metrics["code_distance"] for record in records],
            corrects=list(map(count_correctable_errors, matrices)),
        )
    )


def count_correctable_errors(code: Array) -> int:
    """Count the binary errors that a code of shape (n_classes, n_columns) always corrects.

    This is (d - 1) // 2, where d is the minimum number of columns in which two classes have
    opposite signs. A zero adds to the Hamming distance, but does not separate two classes.

    References
    ----------
    T. G. Dietterich and G. Bakiri, "Solving multiclass learning problems via error-correcting
    output codes", Journal of Artificial Intelligence Research 2, 1995.
    """
    n_opposite = (np.abs(code) @ np.abs(code).T - code @ code.T) // 2
    return int(n_opposite[np.triu_indices(len(code), 1)].min() - 1) // 2
