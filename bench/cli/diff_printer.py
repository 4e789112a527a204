"""Print the differences between two studies, for `bench diff` and `bench rerun`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from rich.console import Console
from rich.table import Table

from bench.analysis.diff import SCORE_TOLERANCE, Change, RecordPair, StudyDiff
from bench.api.diff import DiffResult
from bench.cli.printing import create_score_table
from bench.results.metrics.base import Metric
from bench.results.record import Record
from bench.results.summary import format_cell_name
from bench.utils.formatting import format_count, format_list

DEFAULT_MAX_ROWS = 30


def print_diff(
    console: Console, result: DiffResult, max_rows: int | None = DEFAULT_MAX_ROWS
) -> None:
    """Print the changed cells: first changes of status, then the largest changes of score."""
    diff, metric = result.diff, result.metric
    changed = [pair for pair in diff.pairs if not pair.is_same(metric)]
    console.print(f"A is {result.before_name}, and B is {result.after_name}.")
    console.print(
        f"{format_count(len(diff.pairs), 'cell')} in both: {len(diff.pairs) - len(changed):,} with "
        f"the same results, {len(changed):,} changed.",
        style="bold",
    )
    if common_changes := diff.common_changes:
        console.print(f"Different in all of them: {_format_changes(common_changes)}.")
    if changed:
        changed.sort(key=lambda p: -abs(np.nan_to_num(p.compute_score_difference(metric) or 0)))
        changed.sort(key=lambda p: p.before.status == p.after.status)
        console.print(_build_table(changed[:max_rows], diff, metric))
        if max_rows and len(changed) > max_rows:
            console.print(f"And {len(changed) - max_rows:,} more, which `bench diff --all` lists.")
    for line in _format_trends(diff.pairs, metric):
        console.print(line)
    for side, records in (("A", diff.removed), ("B", diff.added)):
        if names := sorted(format_cell_name(record, diff.swept_keys) for record in records):
            console.print(f"Only in {side}: {format_list(names, max_rows or len(names))}.")


def _build_table(pairs: Sequence[RecordPair], diff: StudyDiff, metric: Metric) -> Table:
    common_changes = diff.common_changes
    number_headers = (f"{metric.name} A".replace("_", "\n"), "B", "B - A", "answers\nchanged")
    table = create_score_table(["cell"], number_headers)
    for pair in pairs:
        causes = _format_changes(change for change in pair.changes if change not in common_changes)
        difference, changed_fraction = pair.compute_score_difference(metric), pair.changed_fraction
        name = format_cell_name(pair.after, diff.swept_keys)
        table.add_row(
            f"{name}\n  {causes}" if causes else name,
            _format_score(pair.before, metric),
            _format_score(pair.after, metric),
            "" if difference is None else f"{difference:+.4f}",
            "" if changed_fraction is None else f"{changed_fraction:.1%}",
        )
    return table


def _format_trends(pairs: Sequence[RecordPair], metric: Metric) -> Iterator[str]:
    """Yield a sentence on the mean change of score, and one on the median change of fit time."""
    differences = (pair.compute_score_difference(metric) for pair in pairs)
    gains = np.array([value * metric.sign for value in differences if value is not None])
    n_better, n_worse = (gains > SCORE_TOLERANCE).sum(), (gains < -SCORE_TOLERANCE).sum()
    if n_better or n_worse:
        yield (
            f"On {metric.name}, B is better in {format_count(n_better, 'cell')} and worse in "
            f"{n_worse:,}. The mean of B - A is {metric.sign * gains.mean():+.4f}."
        )
    time_ratios = [
        pair.after.metrics["fit_cpu_s"] / pair.before.metrics["fit_cpu_s"]
        for pair in pairs
        if pair.before.metrics.get("fit_cpu_s") and pair.after.metrics
        if pair.before.made.machine == pair.after.made.machine
    ]
    if time_ratios:
        yield f"A fit in B takes {np.median(time_ratios):.2f} times as long as in A, in the median."


def _format_score(record: Record, metric: Metric) -> str:
    if metric.name in record.metrics:
        return f"{record.metrics[metric.name]:.4f}"
    return "none" if record.status == "ok" else record.status


def _format_changes(changes: Iterable[Change]) -> str:
    return "; ".join(
        c.subject if c.before is None else f"{c.subject} {c.before} -> {c.after}" for c in changes
    )
