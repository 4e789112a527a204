"""The last section: a table of every cell that has a score."""

import pandas as pd

from bench.analysis.study_analysis import StudyAnalysis
from bench.report.document import Column, Section, Table
from bench.report.formatting import (
    ScoreFormatter,
    format_bytes,
    format_latency,
    format_microseconds,
    format_option,
    format_percent,
    format_seconds,
    format_settings,
)

_MAX_ROWS_FOR_FULL_PDF_TABLE = 150  # three pages
_TRUNCATED_PDF_ROWS = 30


def build_all_cells_section(analysis: StudyAnalysis) -> Section:
    """Tabulate the cells by their rank within their dataset, without the constant columns."""
    formatter, frame = ScoreFormatter.from_table(analysis.score_table), _build_frame(analysis)
    is_shown = {
        "data": frame["data"].nunique() > 1,
        "settings": any(frame["settings"]),
        "accuracy": formatter.metric != "accuracy",
        "machine": frame["machine"].nunique() > 1,
    }
    columns = [
        Column("data", "Dataset"),
        Column("score", "Score", formatter.format_score),
        Column("strategy", "Strategy"),
        Column("learner", "Learner"),
        Column("imbalance", "Treatment"),
        Column("settings", "Settings"),
        Column("accuracy", "Accuracy", format_percent),
        Column("train_s", "Training", format_seconds),
        Column("latency_us", "Latency", format_microseconds),
        Column("model_bytes", "Size", format_bytes),
        Column("engine_used", "Engine"),
        Column("machine", "Machine"),
        Column("cell", "Cell"),
        Column("note", "Note"),
    ]
    scope = "of each dataset " if is_shown["data"] else ""
    caption = f"The cells by {formatter.metric_name}, the best {scope}first."
    if frame["is_recommended"].any():
        caption += " A shaded row is recommended."
    if frame["same_as"].notna().any():
        caption += ' A cell marked "=" makes exactly the predictions of the one named.'
    is_truncated = len(frame) > _MAX_ROWS_FOR_FULL_PDF_TABLE or frame["is_raced"].any()
    table = Table(
        "cells",
        caption,
        frame.drop(columns=["prediction_hash", "resampled_index", "row", "status", "message"]),
        [column for column in columns if is_shown.get(column.key, True)],
        max_pdf_rows=_TRUNCATED_PDF_ROWS if is_truncated else len(frame),
        highlighted_rows=frame.index[frame["is_recommended"]].tolist(),
        keywords=list(frame["strategy"] + " " + frame["learner"] + " " + frame["imbalance"]),
    )
    return Section("All cells", [], [table])


def _build_frame(analysis: StudyAnalysis) -> pd.DataFrame:
    """Add the rank, display names and a note to the score table, and sort it by that rank."""
    score_table = analysis.score_table
    table = score_table.sort_best_first(score_table.table)
    recommended = [dataset.record.cell for dataset in analysis.datasets if dataset.record]
    # The column `prediction_hash` is equal for cells whose predictions are identical.
    first_identical = (
        table.reset_index().groupby(["data", "prediction_hash"])["cell"].transform("first")
    )
    frame = table.assign(
        place=table.groupby("data").cumcount() + 1,
        same_as=first_identical.where(first_identical != table.index).to_numpy(),
        settings=[format_settings(score_table, row) for row in table.to_dict("records")],
        is_recommended=table.index.isin(recommended),
        latency_us_text=[format_latency(score_table, cell) for cell in table.index],
    )
    frame = frame.sort_values(["place", "row"]).reset_index()
    for axis in ("strategy", "learner", "imbalance"):
        names = frame[axis].map(lambda name, axis=axis: format_option(axis, name))
        frame[f"{axis}_text"] = names.mask(frame["is_ensemble"] & (axis != "learner"), "")
    frame["note"] = ("= " + frame["same_as"].astype("str").str[:6]).fillna("")
    frame["note"] = frame["note"].mask(frame["is_collapsed"], "collapsed")
    frame["note"] = frame["note"].mask(frame["is_recommended"], "recommended")
    return frame
