"""Typeset a document, and each of its figures, as PDF with Typst.

The content reaches `templates/report.typ` as JSON, so that no text is parsed as markup.
"""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import typst

from bench.report.document import Block, Chart, Document, Table
from bench.report.fonts import BUNDLED_FONT_DIRECTORY, select_font_families


def write_pdfs(document: Document, directory: Path) -> list[str]:
    """Write report.pdf and a PDF per figure, and return their paths relative to `directory`.

    `directory` must already hold the figures as `figures/<name>.svg`.
    """
    numbers = document.assign_numbers()
    sections = [
        {
            "title": section.title,
            "blocks": [
                _serialize_block(block, numbers)
                for block in section.visible_blocks
                if not isinstance(block, Table) or block.max_pdf_rows
            ],
        }
        for section in document.sections
    ]
    content = vars(document) | {"sections": sections, "fonts": select_font_families()}
    (directory / "document.json").write_text(json.dumps(content), encoding="utf-8")
    template = files("bench.report").joinpath("templates/report.typ")
    sources: dict[str, Any] = {"report.pdf": template.read_bytes()}  # typst's stubs reject bytes
    for chart in document.charts:
        figure_source = (
            f'#set page(width: auto, height: auto, margin: 2pt)\n#image("figures/{chart.name}.svg")'
        )
        sources[f"figures/{chart.name}.pdf"] = figure_source.encode()
    fonts = typst.Fonts(font_paths=[BUNDLED_FONT_DIRECTORY])
    for name, source in sources.items():
        # Tags for screen readers would double the size; the HTML report serves them.
        pdf = typst.compile(source, root=directory, font_paths=fonts, pdf_tags=False)
        (directory / name).write_bytes(pdf)
    return list(sources)


def _serialize_block(block: Block, numbers: dict[str, dict[str, int]]) -> dict[str, object]:
    """Convert a block to the JSON object that the template reads."""
    if not isinstance(block, Chart | Table):
        return vars(block) | {"kind": block.kind}
    number = numbers[block.kind][block.name]
    fields = {"kind": block.kind, "name": block.name, "caption": block.caption, "number": number}
    if isinstance(block, Chart):
        return fields
    rows = [list(map(_insert_break_points, row)) for row in block.rows[: block.max_pdf_rows]]
    if len(rows) < len(block.frame):
        fields["caption"] = (
            f"{block.caption} These are the first {len(rows)} of {len(block.frame):,} rows; "
            f"the HTML report and tables/{block.name}.csv have all."
        )
    text_columns = zip(*rows, *block.footer, strict=True)
    return fields | {
        "headings": [column.heading for column in block.columns],
        "is_numeric": [column.format_number is not None for column in block.columns],
        "rows": rows,
        "footer": block.footer,
        "highlighted_rows": list(block.highlighted_rows),
        "bold_entries": list(block.bold_entries),
        # The template measures only these for the column widths.
        "longest_entries": [sorted(dict.fromkeys(texts), key=len)[-4:] for texts in text_columns],
    }


def _insert_break_points(text: str) -> str:
    """Insert zero-width spaces into very long words, so that they wrap within their column."""
    return re.sub(r"(\w{22})(?=\w)", "\\1\u200b", text)
