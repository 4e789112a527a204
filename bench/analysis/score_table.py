"""Build the input of every analysis: a table of the scored cells, with their resampled scores.

A dataset can occur in several variants, such as subsets, seeds or fold assignments. The cells of
one variant were tested on the same rows in the same folds, so their scores can be paired.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bench.analysis.bootstrap import N_DRAWS, ResampledScores, compute_interval, resample_scores
from bench.analysis.collapse import find_collapsed_cells
from bench.analysis.effect import Effect
from bench.results.dataset_names import qualify_dataset_names
from bench.results.metrics.base import Metric
from bench.results.metrics.registry import METRICS, find_metric
from bench.results.metrics.scoring import rescore_record
from bench.results.record import Record
from bench.results.summary import LABEL_COLUMNS, build_summary, get_cell_parameters
from bench.runtime.operation import Array
from bench.utils.formatting import format_setting

MARGIN = 0.01  # closer scores are practically equal; see `compute_margin`
COST_COLUMNS = ["train_s", "predict_us_per_row", "latency_us", "model_bytes"]


@dataclass(frozen=True)
class ScoreTable:
    """The cells that have a score on one metric.

    Attributes
    ----------
    metric : Metric
    margin : float
        Scores that differ by less are practically equal.
    table : DataFrame
        The columns of `build_summary`, indexed by cell key, and these:

        - `score`, and `spread`, its standard deviation over the folds;
        - `data`, the name of the dataset variant;
        - `train_s`, the CPU time of fitting and tuning, and `machine`;
        - `prediction_hash`, a hash of the predicted classes;
        - `is_ensemble`, `is_raced`, `is_collapsed` and `has_old_latency` (of record format 1);
        - `row`, the cell's index in `draws`, and `resampled_index`, that in `resampled[data]`.
    setting_keys : list of str
        The columns that identify a cell within a variant.
    swept_keys : list of str
        Those of `setting_keys` that have several values.
    dependent_keys : list of str
        The columns that vary, but are determined by the labels.
    variant_keys : list of str
        The columns that distinguish the variants of a dataset.
    records : dict of str to Record
        By cell key.
    resampled : dict of str to ResampledScores
        By the name of the variant.
    draws : ndarray of shape (n_cells, N_DRAWS)
        The resampled scores of all cells. Selecting rows of `table` leaves it complete.
    """

    metric: Metric
    margin: float
    table: pd.DataFrame
    setting_keys: list[str]
    swept_keys: list[str]
    dependent_keys: list[str]
    variant_keys: list[str]
    records: dict[str, Record]
    resampled: dict[str, ResampledScores]
    draws: Array

    @property
    def sign(self) -> int:
        """1 if a greater score is better, -1 if a smaller one is."""
        return self.metric.sign

    def select(self, mask: pd.Series) -> Self:
        """Select rows of `table` by a boolean mask."""
        return replace(self, table=self.table[mask])

    def select_variant(self, name: str) -> Self:
        """Select the cells of one dataset variant, and recompute the margin for it."""
        table = self.table[self.table["data"] == name]
        return replace(self, table=table, margin=compute_margin(self.metric, table))

    def select_comparable(self) -> Self:
        """Exclude ensembles and collapsed cells, which must not enter pairs and averages."""
        return self.select(~(self.table["is_ensemble"] | self.table["is_collapsed"]))

    def sort_best_first(self, table: pd.DataFrame, column: str = "score") -> pd.DataFrame:
        """Sort any `table` by a column of scores or differences on this metric."""
        return table.sort_values(column, ascending=self.sign < 0, kind="stable")

    @cached_property
    def score_bounds(self) -> tuple[float, float]:
        """The range of the metric.

        A user-defined metric is assumed to end at 0 if no fold's score is negative, and at 1 if
        it is maximized and no fold's score exceeds 1.
        """
        name = self.metric.name
        if name in METRICS:
            return self.metric.bounds
        folds = (fold for record in self.records.values() for fold in record.folds)
        fold_scores = (fold.metrics.get(name, np.nan) for fold in folds)
        scores = np.array([*self.table["score"], *fold_scores])
        is_unit_score = self.sign > 0 and not (scores > 1).any() and (scores > 0).any()
        return -np.inf if (scores < 0).any() else 0, 1 if is_unit_score else np.inf

    def compute_score_interval(self, draws: Array) -> Array:
        """Compute the 95% interval of a score, clipped to the range of the metric."""
        return compute_interval(draws).clip(*self.score_bounds)

    def build_effect(self, difference: float, draws: Array) -> Effect:
        """Build an `Effect` from an observed difference and its draws, of shape (n_draws,)."""
        low, high = compute_interval(draws)
        return Effect(difference, low, high, self.sign, self.margin)

    def compare_cells(self, cell: str, other: str) -> Effect:
        """Compute the score of `cell` minus that of `other`, with a paired interval."""
        table = self.table
        difference = table.at[cell, "score"] - table.at[other, "score"]
        draws = self.draws[table.at[cell, "row"]] - self.draws[table.at[other, "row"]]
        return self.build_effect(difference, draws)


def build_score_table(
    records: Sequence[Record], metric_name: str, study_names: Mapping[str, str] | None = None
) -> ScoreTable | None:
    """Tabulate and resample the scores of `records`.

    Parameters
    ----------
    records : sequence of Record
        Of any number of datasets and studies. Those without a finite score are omitted.
    metric_name : str
        A metric that a record lacks is computed from its stored predictions.
    study_names : mapping of str to str, optional
        The name of each cell's study, which distinguishes different datasets of one name.

    Returns
    -------
    ScoreTable or None
        None if no cell has a score.
    """
    metric, records = find_metric(metric_name), qualify_dataset_names(records)
    if not (scored := _select_scored_records(records, metric)):
        return None
    table, parameter_keys = _summarize_records(list(scored.values()))
    variant_keys = [key for key in parameter_keys if key.startswith(("dataset.", "cv", "seed"))]
    table["dataset"], table["data"] = _name_variants(table, variant_keys, scored, study_names or {})
    numeric_keys = [key for key in variant_keys if pd.api.types.is_numeric_dtype(table[key])]
    table = table.sort_values(["dataset", *numeric_keys, "data"], kind="stable")
    ordered = [scored[cell] for cell in table.index]
    raced_fingerprints = {
        record.data.fingerprint
        for record in records
        if record.is_ensemble or record.made.search != "grid"
    }
    table = table.assign(
        scope=table["scope"].where(table["imbalance"] != "none"),
        score=[record.metrics[metric_name] for record in ordered],
        spread=[_compute_fold_std(record, metric_name) for record in ordered],
        train_s=[record.train_s for record in ordered],
        machine=[str(record.made.machine) for record in ordered],
        prediction_hash=[_hash_content(record.predictions.predicted) for record in ordered],
        is_ensemble=[record.is_ensemble for record in ordered],
        is_raced=[record.data.fingerprint in raced_fingerprints for record in ordered],
        has_old_latency=[record.format == 1 for record in ordered],
        row=np.arange(len(table)),
        resampled_index=table.groupby("data").cumcount(),
    )
    # The latency of format 1 omits parsing the row, so it is not comparable with a later one.
    is_old = table["has_old_latency"]
    is_incomparable = is_old & ~is_old.groupby(table["data"]).transform("all")
    table["latency_us"] = table["latency_us"].mask(is_incomparable)

    resampled, draws = {}, np.empty((len(table), N_DRAWS))
    is_collapsed = np.zeros(len(table), bool)
    for name, rows in table.groupby("data", sort=False)["row"]:
        variant_records = [ordered[row] for row in rows]
        resampled[name] = resample_scores(variant_records, metric)
        draws[rows] = resampled[name].draws
        is_collapsed[rows] = find_collapsed_cells(variant_records, metric, resampled[name].draws)
    table["is_collapsed"] = is_collapsed

    singles = table[~table["is_ensemble"]]
    by_labels = singles.groupby(["data", *LABEL_COLUMNS], dropna=False)
    other_keys = [key for key in parameter_keys if key not in (*LABEL_COLUMNS, *variant_keys)]
    dependent_keys = [
        key
        for key in other_keys
        if not raced_fingerprints and by_labels[key].nunique(dropna=False).max() == 1
    ]
    setting_keys = [
        key for key in parameter_keys if key not in ("dataset", *variant_keys, *dependent_keys)
    ]
    return ScoreTable(
        metric=metric,
        margin=compute_margin(metric, table),
        table=table,
        setting_keys=setting_keys,
        swept_keys=[key for key in setting_keys if singles[key].nunique(dropna=key == "scope") > 1],
        dependent_keys=dependent_keys,
        variant_keys=variant_keys,
        records=scored,
        resampled=resampled,
        draws=draws,
    )


def compute_margin(metric: Metric, table: pd.DataFrame) -> float:
    """Compute the margin of practical equivalence for the `score` column of `table`.

    It is `MARGIN`, except for `cost` and user-defined metrics, whose units are arbitrary. For
    those it is `MARGIN` times the median over the variants of the best score.
    """
    if metric.name in METRICS and metric.name != "cost":
        return MARGIN
    best_score = (metric.sign * table["score"]).groupby(table["data"]).max().abs().median()
    return MARGIN * (best_score or table["score"].abs().mean() or 1)


def assign_blocks(table: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Give the same integer to the rows that agree on `keys`, counting missing values as equal."""
    return table.groupby(list(keys), dropna=False, sort=False).ngroup()


def format_setting_value(value: object) -> str:
    """Format a value as on the command line, or a long list, such as a matrix, as a short hash."""
    text = format_setting(value)
    is_long_list = text.startswith("[") and len(text) > 40
    return f"#{_hash_content(text.encode())[:4]}" if is_long_list else text


def _select_scored_records(records: Sequence[Record], metric: Metric) -> dict[str, Record]:
    """Map cell keys to the records with a finite score, computing it where it is not stored."""
    rescored = (
        record if metric.name in record.metrics else rescore_record(record, metric)
        for record in records
        if record.status == "ok"
    )
    return {
        record.cell: record
        for record in rescored
        if np.isfinite(record.metrics.get(metric.name, np.nan))
    }


def _summarize_records(records: Sequence[Record]) -> tuple[pd.DataFrame, list[str]]:
    """Build the summary indexed by cell key, and list its parameter columns."""
    # The config of an ensemble is a placeholder, so it must not make a key appear to vary.
    table = build_summary([record for record in records if not record.is_ensemble] or records)
    parameter_keys = list(table.columns[1 : table.columns.get_loc("status")])
    if ensembles := [record for record in records if record.is_ensemble]:
        table = pd.concat([table, build_summary(ensembles)])[table.columns].drop_duplicates("cell")
    return table.set_index("cell"), parameter_keys


def _name_variants(
    table: pd.DataFrame,
    variant_keys: Sequence[str],
    records: Mapping[str, Record],
    study_names: Mapping[str, str],
) -> tuple[pd.Series, pd.Series]:
    """Name the dataset and the variant of each cell, as in `iris` and `iris (seed=1)`."""
    variant_ids = pd.Series([_hash_variant(records[cell]) for cell in table.index], table.index)
    first_records = {variant_ids[cell]: records[cell] for cell in table.index[::-1]}
    rows = [get_cell_parameters(record) for record in first_records.values()]
    parameters = pd.DataFrame(rows, [*first_records], dtype=object)
    parameters = parameters.reindex(columns=["dataset", *variant_keys])
    parameters = parameters.mask(parameters == "[]")  # format 1 lacks some keys of lists
    keys = [key for key in variant_keys if key not in ("dataset.path", "dataset.credit")]
    is_varying = parameters.groupby("dataset")[keys].nunique(dropna=False) > 1
    qualifiers = {
        variant_id: [
            f"{key.removeprefix('dataset.')}={format_setting_value(row[key])}"
            for key in keys
            if is_varying.at[row["dataset"], key] and pd.notna(row[key])
        ]
        for variant_id, row in parameters.iterrows()
    }
    dataset_names = parameters["dataset"].to_dict()
    # Variants that still have equal names get the first kind of tag that distinguishes them all.
    for _, duplicates in parameters.groupby(
        [parameters["dataset"], pd.Series(qualifiers).map(str)]
    ):
        if len(duplicates) == 1:
            continue
        examples = [first_records[variant_id] for variant_id in duplicates.index]
        tag_lists = (
            [study_names.get(record.cell) for record in examples],
            [record.spec.dataset.path for record in examples],
            [f"#{variant_id[:4]}" for variant_id in duplicates.index],
        )
        unique_tag_lists = (tags for tags in tag_lists if len({*tags} - {None}) == len(examples))
        tags = next(unique_tag_lists, duplicates.index)
        is_different_data = len({record.data.fingerprint for record in examples}) > 1
        for variant_id, tag in zip(duplicates.index, tags, strict=True):
            if is_different_data:
                dataset_names[variant_id] += f" ({tag})"
            else:
                qualifiers[variant_id].append(str(tag))
    variant_names = {
        variant_id: dataset_names[variant_id] + (f" ({', '.join(parts)})" if parts else "")
        for variant_id, parts in qualifiers.items()
    }
    return variant_ids.map(dataset_names), variant_ids.map(variant_names)


def _hash_variant(record: Record) -> str:
    """Compute a hash that is equal for cells that were tested on the same rows and folds."""
    source = f"{record.data.name} {record.data.fingerprint} {record.spec.seed}"
    return _hash_content(source.encode() + record.predictions.fold.astype(np.int64).tobytes())


def _compute_fold_std(record: Record, metric_name: str) -> float:
    scores = [fold.metrics.get(metric_name, np.nan) for fold in record.folds]
    return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan


def _hash_content(content: bytes | Array) -> str:
    encoded = content if isinstance(content, bytes) else content.astype(np.int32).tobytes()
    return hashlib.sha256(encoded).hexdigest()[:16]
