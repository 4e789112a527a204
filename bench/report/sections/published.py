"""The section that compares a paper's test errors with the measured ones."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from bench.analysis.published import CLOSE_PCT
from bench.report.charts.published import plot_published_errors
from bench.report.document import Block, Column, Finding, Section, Table
from bench.report.formatting import MINUS, capitalize_first, format_option, join_with_and
from bench.utils.formatting import format_count

_VERDICT_PHRASES = {
    "same": "came back to the digit",
    "close": f"came within {CLOSE_PCT} points",
    "differs": "did not reproduce",
    "not run": "had no finished cell to compare with",
}


def build_published_section(comparison: pd.DataFrame) -> Section:
    """Build the section from the result of `compare_with_published`."""
    frame = comparison.assign(
        method=comparison["key"].map(_format_method),
        interval=[
            "" if math.isnan(low) else f"{low:.2f} to {high:.2f}"
            for low, high in zip(comparison["low"], comparison["high"], strict=True)
        ],
    )
    columns = [
        Column("dataset", "Dataset"),
        Column("method", "Method"),
        Column("published", "Published", "{:.2f}".format),
        Column("measured", "Measured", "{:.2f}".format),
        Column("difference", "Difference", _format_difference),
        Column("interval", "95% interval", str),
        Column("verdict", "Verdict"),
    ]
    caption = (
        "Test error in percent. The interval, Wilson's, shows what other test rows might give. It "
        "excuses no gap: on the same rows, the same method gives the same error."
    )
    measured = frame[frame["verdict"] != "not run"]
    blocks: list[Block] = [plot_published_errors(measured)] if len(measured) else []
    blocks.append(Table("published", caption, frame.drop(columns="key"), columns))
    return Section("Published and measured", list(_describe_verdicts(frame)), blocks)


def _describe_verdicts(frame: pd.DataFrame) -> Iterator[Finding]:
    """Count the exact matches, and then the rows of each other verdict that occurs."""
    for verdict, phrase in _VERDICT_PHRASES.items():
        rows = frame[frame["verdict"] == verdict]
        names = [f"{row.method} on {row.dataset}" for row in rows.itertuples()]
        if verdict in ("close", "differs"):
            names = [
                f"{name} ({row.measured:.2f}% against a published {row.published:.2f}%)"
                for name, row in zip(names, rows.itertuples(), strict=True)
            ]
        detail = f"{capitalize_first(join_with_and(names, 8))}." if names else ""
        if verdict == "same":
            total = format_count(len(frame), "published error")
            yield Finding(f"{len(rows)} of {total} {phrase}.", detail)
        elif names:
            yield Finding(f"{len(rows)} {phrase}.", detail)


def _format_method(options: Mapping[str, object]) -> str:
    """Format options by axis as "first with second, third"."""
    names = [format_option(axis, value) for axis, value in options.items() if value != "auto"]
    return " with ".join([*names[:1], *filter(None, [", ".join(names[1:])])])


def _format_difference(difference: float) -> str:
    return f"{difference:+.2f}".replace("-", MINUS) if abs(difference) > 0.005 else "0.00"
