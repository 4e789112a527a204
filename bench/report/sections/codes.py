"""The section on the code matrices that the strategies built for one dataset."""

from bench.analysis.diagnostics import summarize_codes
from bench.analysis.score_table import ScoreTable
from bench.report.charts.codes import plot_codes
from bench.report.document import Column, Section, Table
from bench.report.formatting import format_number, format_option

_MAX_PLOTTED_CODES = 6


def build_codes_section(score_table: ScoreTable) -> Section | None:
    """Build the section, or return None for fewer than two codes, or for only OvO and OvR."""
    frame = summarize_codes(score_table)
    if len(frame) < 2 or all(option.name in ("ovo", "ovr") for option in frame["option"]):
        return None
    frame["option"] = [format_option("strategy", option) for option in frame["option"]]
    columns = [
        Column("option", "Strategy"),
        Column("length", "Binary problems", format_number),
        Column("distance", "Distance", "{:g}".format),
        Column("corrects", "Wrong learners it always corrects", format_number),
    ]
    dataset_name, plotted = frame["data"].iloc[0], frame.head(_MAX_PLOTTED_CODES)
    records = [score_table.records[cell] for cell in plotted["cell"]]
    chart = plot_codes(records, list(plotted["option"]), dataset_name)
    caption = f"The codes on {dataset_name}, in the first fold."
    max_pdf_rows = 40 if len(frame) > len(plotted) else 0
    return Section("The codes", [], [chart, Table("codes", caption, frame, columns, max_pdf_rows)])
