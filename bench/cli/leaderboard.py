"""Print the end of a sweep: the best cells of each dataset, and the commands to export them."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console

from bench.analysis.recommendation import recommend_per_dataset
from bench.api.sweep import Sweep
from bench.cli.printing import create_score_table
from bench.results.dataset_names import qualify_dataset_names
from bench.results.metrics.registry import find_metric
from bench.results.record import Record, ResolvedCell
from bench.results.study import Study
from bench.results.summary import find_varying_keys, format_cell_name, get_cell_parameters
from bench.spec import CvSpec

_TARGET_ROW_COUNT = 12
_MAX_ROWS_PER_DATASET = 5


def print_best_cells(console: Console, records: Sequence[Record], metric: str) -> None:
    """Print the best scores of each dataset. Only the report tests whether they differ."""
    by_dataset = defaultdict(list)
    for record, qualified in zip(records, qualify_dataset_names(records), strict=True):
        if metric in record.metrics:
            by_dataset[qualified.data.name].append(record)
    if not by_dataset:
        if any(record.status == "ok" for record in records):
            console.print(f"No cell has probabilities, so none has {metric}.")
        return
    varying_keys = find_varying_keys([get_cell_parameters(record) for record in records])
    number_headers = (metric.replace("_", "\n"), "training", "predict\none row")
    table = create_score_table(["dataset", "best cells"], number_headers)
    sign = find_metric(metric).sign
    rows_per_dataset = max(1, min(_MAX_ROWS_PER_DATASET, _TARGET_ROW_COUNT // len(by_dataset)))
    for name, dataset_records in sorted(by_dataset.items()):
        dataset_records.sort(key=lambda r: (-sign * r.metrics[metric], r.metrics["fit_cpu_s"]))
        for rank, record in enumerate(dataset_records[:rows_per_dataset]):
            table.add_row(
                "" if rank else name,
                _format_cell(record, varying_keys),
                f"{record.metrics[metric]:.3f}",
                _format_duration(record.train_s),
                _format_duration(record.metrics["latency_us"] / 1e6),
            )
    console.print(table)


def print_export_commands(console: Console, sweep: Sweep, study: Study) -> None:
    """Print an export command for each dataset on which the races of `sweep` have a score."""
    plan, raced_splits = sweep.plan, set(map(_get_split_key, sweep.planned.values()))
    by_dataset = defaultdict(list)
    for record in qualify_dataset_names(study.records()):
        by_dataset[record.data.name].append(record)
    for name, records in by_dataset.items():
        scored = [r for r in records if r.status == "ok" and _get_split_key(r) in raced_splits]
        if not scored:
            continue
        selectors = [["--dataset", name] if len(by_dataset) > 1 else []]
        if len(set(map(_get_split_key, records))) > 1:
            # `--dataset` is ambiguous between subsets, seeds and protocols.
            cells = recommend_per_dataset(scored, plan.metric, plan.limits)
            selectors = [["--cell", cell] for cell in cells]
        for selector in selectors:
            command = shlex.join(["bench", "export", study.name, *selector, "--out", "model"])
            console.print(f"Export   {command}", style="bold")


def _get_split_key(cell: ResolvedCell) -> tuple[str, int, CvSpec]:
    """Get a key that is equal for cells with the same rows and folds."""
    return cell.data.fingerprint, cell.spec.seed, cell.spec.cv


def _format_cell(record: Record, varying_keys: Sequence[str]) -> str:
    if record.is_ensemble:
        return f"ensemble of {len(record.members)}"
    return format_cell_name(record, varying_keys).removeprefix(f"{record.data.name} ")


def _format_duration(seconds: float) -> str:
    for unit, unit_s in (("us", 1e-6), ("ms", 1e-3), ("s", 1)):
        if seconds / unit_s < 999.5:
            return f"{seconds / unit_s:.3g} {unit}"
    return f"{seconds:,.0f} s"
