"""Tabulate records with one row per cell, as in `summary.csv`, and name cells for display."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bench.results.metrics.registry import METRICS
from bench.results.record import COST_METRICS, COUNT_METRICS, Record, ResolvedCell
from bench.spec import CellSpec, compute_hash
from bench.utils.formatting import escape_formula, format_setting

# The parameters that every summary has as columns, whether or not they vary.
LABEL_COLUMNS = ("dataset", "strategy", "decoder", "learner", "imbalance", "scope", "engine")
_COLUMN_BY_KEY = {"imbalance.scope": "scope"}
_DEFAULT_LABELS = {"decoder": "auto", "scope": "binary", "engine": "fused"}


def get_cell_parameters(cell: ResolvedCell) -> dict[str, Any]:
    """Flatten the config of `cell` to dotted keys, such as `learner.estimator.C`.

    The name of an option is stored under its group: `learner`, not `learner.name`. Lists become
    strings, so that every value is hashable.
    """
    flat_config = _flatten(cell.config | _abbreviate_matrices(cell.spec))
    parameters = {
        _COLUMN_BY_KEY.get(key, key.removesuffix(".name")): value
        for key, value in flat_config.items()
    }
    return parameters | {"dataset": cell.data.name}


def _abbreviate_matrices(cell: CellSpec) -> dict[str, object]:
    """Get the config nodes that hold a matrix, with its file name or a hash in its place."""
    nodes: dict[str, object] = {}
    if (matrix := cell.strategy.matrix) is not None:
        label = None if cell.strategy.path else f"matrix {compute_hash(matrix)[:6]}"
        nodes["strategy"] = cell.config["strategy"] | {"matrix": label}
    if cell.decision.costs:
        nodes["costs"] = cell.decision.costs.name
    return nodes


def format_cell_name(cell: ResolvedCell, varying_keys: Sequence[str] = ()) -> str:
    """Format a name such as `iris ovo logistic none C=10`.

    It has the dataset, strategy, learner and treatment, any other label that is not the default,
    and the values of `varying_keys`.
    """
    parameters = get_cell_parameters(cell)
    words = [str(parameters[key]) for key in ("dataset", "strategy", "learner", "imbalance")]
    words += [
        str(parameters[key])
        for key, default in _DEFAULT_LABELS.items()
        if parameters[key] != default
    ]
    words += [
        f"{key.rpartition('.')[2]}={format_setting(parameters[key])}"
        for key in varying_keys
        if key in parameters
    ]
    return " ".join(words)


def find_varying_keys(cells: Sequence[Mapping[str, object]]) -> list[str]:
    """Find the keys, other than `LABEL_COLUMNS`, that are needed to distinguish the cells.

    A dotted key is included only if it varies within one option of its group:
    `learner.estimator.C` does not vary merely because two learners have different defaults.

    Parameters
    ----------
    cells : sequence of mapping
        The result of `get_cell_parameters` for each cell.
    """
    keys = dict.fromkeys(key for cell in cells for key in cell if key not in LABEL_COLUMNS)
    varying_keys = []
    for key in keys:
        group, dot, _ = key.partition(".")
        values_by_option = defaultdict(set)
        for cell in cells:
            # The grid is in the config only when it is searched, which `tune` already shows.
            if key in cell or not key.startswith("learner.grid."):
                values_by_option[cell.get(group) if dot else None].add(repr(cell.get(key)))
        if any(len(values) > 1 for values in values_by_option.values()):
            varying_keys.append(key)
    return varying_keys


def build_summary(records: Sequence[Record]) -> pd.DataFrame:
    """Build the table of `summary.csv`, sorted by `LABEL_COLUMNS`.

    The columns are `cell`, the labels, the varying keys, `status`, `message`, the metrics, the
    costs, the counts and `engine_used`, in this order.
    """
    cells = [get_cell_parameters(record) for record in records]
    parameter_columns = [*LABEL_COLUMNS, *find_varying_keys(cells)]
    rows = [
        {"cell": record.cell, "status": record.status, "message": record.message}
        | {"engine_used": record.engine}
        | {key: parameters.get(key) for key in parameter_columns}
        | record.metrics
        for record, parameters in zip(records, cells, strict=True)
    ]
    tuning_costs = ["tune_cpu_s"] if any("tune_cpu_s" in row for row in rows) else []
    custom_metrics = dict.fromkeys(
        name for record in records for name in record.metrics if "." in name
    )
    metric_columns = [*METRICS, *custom_metrics, *COST_METRICS, *tuning_costs, *COUNT_METRICS]
    columns = ["cell", *parameter_columns, "status", "message", *metric_columns, "engine_used"]
    table = pd.DataFrame(rows, columns=columns)
    return table.sort_values([*LABEL_COLUMNS, "cell"], ignore_index=True)


def to_csv(table: pd.DataFrame) -> str:
    """Format `table` as CSV, escaping the text that a spreadsheet would evaluate as a formula."""
    escaped = table.map(escape_formula).rename(columns=escape_formula)
    return escaped.to_csv(index=False, lineterminator="\n")


def _flatten(node: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in node.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = str(value) if isinstance(value, list) else value
    return flat
