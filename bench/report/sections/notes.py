"""The section on the datasets, with warnings, missing cells and cells without a score."""

from collections.abc import Iterable, Sequence

import pandas as pd

from bench.analysis.score_table import ScoreTable
from bench.report.document import Column, Section, Table
from bench.report.formatting import ScoreFormatter, format_number
from bench.results.manifest import PlannedCell
from bench.results.record import Record
from bench.utils.redaction import redact_secrets

_AXES = ("strategy", "decoder", "learner", "imbalance")
_COUNT_COLUMNS = ("rows", "features", "classes", "largest class", "smallest class")


def build_notes_section(
    records: Sequence[Record], score_table: ScoreTable | None, missing: Sequence[PlannedCell]
) -> Section:
    """Tabulate the datasets, their notes, the warnings of `records`, and the `missing` cells."""
    variant_names = score_table.table["data"].to_dict() if score_table else {}
    by_fingerprint: dict[str, Record] = {}
    for record in sorted(records, key=lambda record: record.cell not in variant_names):
        by_fingerprint.setdefault(record.data.fingerprint, record)  # a scored record, if any
    dataset_rows, notes = [], []
    for record in by_fingerprint.values():
        data, name = record.data, variant_names.get(record.cell, record.data.name)
        counts = data.rows, data.features, len(data.classes), max(data.counts), min(data.counts)
        dataset_rows.append((name, *counts, record.spec.dataset.credit))
        dropped = [f"Dropped the column {key}: {reason}" for key, reason in data.dropped.items()]
        notes += [(data.name, note) for note in (*dropped, *data.notes)]
    frame = pd.DataFrame(dataset_rows, columns=["dataset", *_COUNT_COLUMNS, "credit"])
    columns = [Column("dataset", "Dataset")]
    columns += [Column(key, key.capitalize(), format_number) for key in _COUNT_COLUMNS]
    if frame["credit"].notna().any():
        columns.append(Column("credit", "Source"))
    frame = frame.sort_values("dataset", key=_pad_numbers)
    section = Section("Data and notes", [], [Table("datasets", "The data.", frame, columns)])
    if notes:
        frame = pd.DataFrame(sorted(dict.fromkeys(notes)), columns=["dataset", "note"])
        columns = [Column("dataset", "Dataset"), Column("note", "Note")]
        caption = "How the data was read."
        section.blocks.append(Table("data-notes", caption, frame, columns, max_pdf_rows=25))
    fallbacks = [(note, record) for record in records for note in record.notes]
    caption = "Fallbacks and warnings, with the number of cells that met each."
    section.blocks += _tabulate_messages("fallbacks", caption, fallbacks)
    if missing:
        rows = [(planned.label, planned.cell) for planned in missing]
        frame = pd.DataFrame(rows, columns=["label", "cell"])
        columns = [Column("label", "Options"), Column("cell", "Cell")]
        caption = "The cells that were planned and have not run."
        section.blocks.append(Table("missing", caption, frame, columns, max_pdf_rows=15))
    return section


def tabulate_unscored_cells(records: Sequence[Record], metric: str) -> list[Table]:
    """Count `records`, which have no score on `metric`, by reason. Return one table or none."""

    def format_reason(record: Record) -> str:
        if record.status == "ok":
            return f"No {ScoreFormatter(metric).metric_name} can be had from its record."
        if record.status == "pruned":
            return "Pruned by the race. summary.csv tells why."
        return f"{record.status.capitalize()}: {record.message}"

    reasons = [(format_reason(record), record) for record in records]
    return _tabulate_messages("unfinished", "The cells without a score, by reason.", reasons)


def _tabulate_messages(
    name: str, caption: str, messages: Iterable[tuple[str, Record]]
) -> list[Table]:
    """Count the records of each message, and name the options that they have in common."""
    by_message: dict[str, list[Record]] = {}
    for message, record in messages:
        by_message.setdefault(redact_secrets(message), []).append(record)
    rows = []
    for message, records in sorted(by_message.items(), key=lambda item: (-len(item[1]), item[0])):
        name_sets = [{record.data.name for record in records}]
        name_sets += [
            {getattr(record.spec, axis).name for record in records} - {"auto"} for axis in _AXES
        ]
        options = "; ".join(", ".join(sorted(names)) for names in name_sets if 0 < len(names) < 3)
        rows.append({"message": message[:400], "cells": len(records), "where": options})
    columns = [
        Column("cells", "Cells", format_number),
        Column("message", "What happened"),
        Column("where", "Where"),
    ]
    return [Table(name, caption, pd.DataFrame(rows), columns, max_pdf_rows=15)] if rows else []


def _pad_numbers(names: pd.Series) -> pd.Series:
    """Zero-pad the numbers in `names`, so that "d2" sorts before "d10"."""
    return names.str.replace(r"\d+", lambda digits: digits[0].zfill(9), regex=True)
