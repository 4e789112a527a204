"""`bench inspect`: show how a file is read, without training anything."""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bench.cli import print_warning
from bench.cli.dataset_flags import (
    add_dataset_flags,
    format_flags,
    get_read_options,
    translate_keys_to_flags,
)
from bench.utils.formatting import format_count, format_list

if TYPE_CHECKING:
    from rich.console import Console

    from bench.api.inspect import DatasetProfile, FeatureProfile
    from bench.data.dataset import Dataset

_MAX_TABLE_ROWS = 60  # --json has no limit


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "bench inspect",
        description="Show how a file is read. Each option is the dataset key of the same name.",
    )
    parser.add_argument("path", metavar="FILE")
    add_dataset_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args(arguments)
    read_options = get_read_options(options)

    from bench.api.inspect import build_dataset_profile, read_dataset

    with translate_keys_to_flags():
        dataset = read_dataset(options.path, read_options)
    profile = build_dataset_profile(dataset)
    if options.json:
        print(json.dumps(profile, indent=2))
        for note in dataset.notes:
            print_warning(format_flags(note))
    else:
        _print_profile(dataset, profile)
    return 0


def _print_profile(dataset: Dataset, profile: DatasetProfile) -> None:
    from bench.cli.printing import create_console

    console = create_console(soft_wrap=False)
    n_rows, n_features = profile["rows"], len(profile["features"])
    shape = f"{format_count(n_rows, 'row')}, {format_count(n_features, 'feature')}"
    target = f"{len(dataset.classes):,} classes in the target {dataset.target}"
    console.print(_escape_unprintable(f"{dataset.name}: {shape}, {target}"), soft_wrap=True)
    _print_table(console, ("class", "rows"), list(profile["classes"].items()))
    feature_rows = [
        (name, feature["type"], feature["missing"], _format_values(feature))
        for name, feature in profile["features"].items()
    ]
    _print_table(console, ("feature", "type", "missing", "values"), feature_rows)
    if profile["dropped"]:
        _print_table(console, ("dropped", "why (--keep overrules)"), [*profile["dropped"].items()])
    if dataset.notes:
        notes = (_escape_unprintable(f"- {format_flags(note)}") for note in dataset.notes)
        console.print("", *notes, sep="\n")


def _print_table(
    console: Console, headers: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    from rich.table import Table

    table = Table(*headers, box=None, pad_edge=False)
    for row in rows[:_MAX_TABLE_ROWS]:
        table.add_row(*(_escape_unprintable(str(value)) for value in row))
    if len(rows) > _MAX_TABLE_ROWS:
        table.add_row(f"and {len(rows) - _MAX_TABLE_ROWS:,} more")
    console.print("", table)


def _format_values(feature: FeatureProfile) -> str:
    if "levels" in feature:
        return format_list(feature["levels"], 6)
    if "texts" in feature:
        return format_count(feature["texts"], "different text")
    if "parts" in feature:
        return f"{feature['first']} to {feature['last']}; uses {format_list(feature['parts'])}"
    return "" if feature["mean"] is None else f"mean {feature['mean']:.4g}"


def _escape_unprintable(text: str) -> str:
    """Escape control characters, and characters that the terminal's encoding lacks."""
    escaped = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
