"""Run a sweep from Python keywords on data in memory, without a study."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from bench.analysis.suspect_columns import LeakageWarning, find_leakage_warnings
from bench.api.object_options import ObjectOptions
from bench.api.sweep import prepare_sweep
from bench.config.keywords import build_plans_from_keywords
from bench.data.dataset import Dataset
from bench.data.sources import load_from_memory
from bench.results.record import Record
from bench.results.summary import build_summary
from bench.runner.executors.fork_server import prestart_fork_server
from bench.runner.search.budget import RaceClock
from bench.spec import CellSpec, Plan
from bench.utils.errors import UserError

type FeatureTable = Any  # the user's DataFrame, array-like or sparse matrix

_PLACEHOLDER_DATASET = {"dataset": "file", "dataset.path": "memory", "dataset.name": "data"}
# Roles that list columns. They bypass Hydra, which would sweep the list.
_MULTI_COLUMN_ROLES = ("drop", "keep", "categorical", "numeric", "text", "dates", "ordinal")
_SINGLE_COLUMN_ROLES = ("time", "split", "baseline")


@dataclass
class InMemoryResult:
    """The plans of `run_in_memory`, and what running them gave."""

    plans: list[Plan]
    records: list[Record] = field(default_factory=list)
    datasets: dict[str, Dataset] = field(default_factory=dict)  # by fingerprint
    leakage_warnings: list[LeakageWarning] = field(default_factory=list)

    def build_table(self) -> pd.DataFrame:
        """Build the summary, with the dropped columns and every note in its `attrs`."""
        table, records = build_summary(self.records), self.records
        dropped = {
            name: reason for record in records for name, reason in record.data.dropped.items()
        }
        notes = dict.fromkeys(
            note for record in records for note in (*record.data.notes, *record.notes)
        )
        table.attrs = {"dropped": dropped, "notes": [*notes, *self._format_leakage_warnings()]}
        return table

    def format_dataset_notes(self) -> list[str]:
        """Format the dropped columns, the notes and the suspect columns of each dataset."""
        lines = []
        for dataset in self.datasets.values():
            dropped = dataset.dropped_columns
            lines += [f"Dropped {name}: {reason}." for name, reason in dropped.items()]
            lines += dataset.notes
        return [*dict.fromkeys(lines), *self._format_leakage_warnings()]

    def _format_leakage_warnings(self) -> list[str]:
        return [warning.format_message("`drop`", "`keep`") for warning in self.leakage_warnings]


def run_in_memory(
    X: FeatureTable,
    y: ArrayLike | str,
    groups: ArrayLike | str | None,
    keywords: Mapping[str, Any],
    command: str,
) -> InMemoryResult:
    """Plan and run `keywords`, which like `X`, `y` and `groups` are as for `bench.compare`.

    `command` is the name of the calling function, for error messages and the records.
    """
    if "dataset" in keywords:
        raise UserError(f"{command} takes its data from X and y. Remove the dataset argument.")
    clock: RaceClock | None = RaceClock()
    prestart_fork_server()
    roles = {role: keywords[role] for role in _MULTI_COLUMN_ROLES if keywords.get(role) is not None}
    config_keywords = {
        f"dataset.{key}" if key in _SINGLE_COLUMN_ROLES else key: value
        for key, value in keywords.items()
        if key not in _MULTI_COLUMN_ROLES
    }
    object_options = ObjectOptions(_PLACEHOLDER_DATASET | config_keywords)
    plans = build_plans_from_keywords(object_options.keywords, command)
    result = InMemoryResult([object_options.add_to_plan(plan) for plan in plans])

    def load_dataset(cell: CellSpec) -> Dataset:
        dataset = load_from_memory(X, y, groups, replace(cell.dataset, **roles), cell.seed)
        result.datasets[dataset.fingerprint] = dataset
        return dataset

    for plan in result.plans:
        sweep = prepare_sweep(plan, loader=load_dataset)
        with closing(sweep.run(clock=clock)) as new_records:
            records = _select_last_records(new_records)
        ablator = sweep.build_ablator()
        result.leakage_warnings += find_leakage_warnings(records, plan.metric, plan.limits, ablator)
        result.records += records
        clock = None
    result.records = _select_last_records(result.records)
    return result


def _select_last_records(records: Iterable[Record]) -> list[Record]:
    """Keep the last record of each cell: a race can prune a cell, and later run it in full."""
    return list({record.cell: record for record in records}.values())
