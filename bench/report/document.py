"""The document model that the HTML, PDF and LaTeX renderers share.

A `Document` has sections, and a section has blocks. All strings are plain text, which each
renderer escapes. The templates choose a layout by the `kind` of a block.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import pandas as pd

type NumberFormat = Callable[[float], str]


class Finding(NamedTuple):
    """A conclusion in one short sentence, and the numbers that support it."""

    headline: str
    detail: str = ""
    is_warning: bool = False


class Tile(NamedTuple):
    """A key figure of a `Banner`."""

    label: str
    value: str
    note: str = ""


class Column(NamedTuple):
    """A column of a `Table`. One with `format_number` is right-aligned and sorted numerically."""

    key: str
    heading: str
    format_number: NumberFormat | None = None


@dataclass(frozen=True)
class Text:
    """A paragraph, a subheading, a note in small type, or a code block."""

    text: str
    kind: Literal["text", "heading", "note", "code"] = "text"


@dataclass(frozen=True)
class Findings:
    """A list of findings."""

    items: Sequence[Finding]
    kind = "findings"


@dataclass(frozen=True)
class Banner:
    """The highlighted box that names the recommended model and its key figures."""

    label: str
    text: str
    detail: str = ""
    tiles: Sequence[Tile] = ()
    kind = "banner"


@dataclass(frozen=True)
class Chart:
    """A rendered figure.

    Attributes
    ----------
    name : str
        The stem of its file names, and part of its HTML id.
    caption, svg : str
    tooltips : sequence of (x, y, text)
        `x` and `y` are in percent of the image, from its top left corner.
    """

    name: str
    caption: str
    svg: str
    tooltips: Sequence[tuple[float, float, str]] = ()
    kind = "chart"


@dataclass(frozen=True)
class Table:
    """A table. Put the main columns first, as a phone shows only those without scrolling.

    Attributes
    ----------
    name : str
        The stem of its file names, and part of its HTML id.
    caption : str
    frame : DataFrame
        The content of the CSV file. If it has a column `<key>_text`, that column is displayed in
        place of the formatted values of `<key>`.
    columns : sequence of Column
        The displayed columns of `frame`.
    max_pdf_rows : int
        With 0, the table is left out of the PDF and collapsed in the HTML.
    highlighted_rows : collection of int
        The positions of the recommended rows.
    bold_entries : collection of (row index, column index)
    footer : sequence of sequence of str
        Rows that stay at the bottom when the table is sorted.
    keywords : sequence of str
        For each row, additional words that the HTML filter matches.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    columns: Sequence[Column]
    max_pdf_rows: int = 40
    highlighted_rows: Collection[int] = ()
    bold_entries: Collection[tuple[int, int]] = ()
    footer: Sequence[Sequence[str]] = ()
    keywords: Sequence[str] = ()
    kind = "table"

    @cached_property
    def rows(self) -> list[list[str]]:
        """The displayed text of each entry, row by row."""
        return [list(row) for row in zip(*map(self._format_column, self.columns), strict=True)]

    def _format_column(self, column: Column) -> list[str]:
        if f"{column.key}_text" in self.frame:
            return list(self.frame[f"{column.key}_text"].fillna(""))
        format_value = column.format_number or str
        return ["" if pd.isna(value) else format_value(value) for value in self.frame[column.key]]


type Block = Text | Findings | Banner | Chart | Table


@dataclass(eq=False)
class Section:
    """A titled part of the report, which shows its `findings` above its `blocks`."""

    title: str
    findings: list[Finding] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    @property
    def visible_blocks(self) -> list[Block]:
        """The findings and the blocks in display order, without empty lists of findings."""
        blocks: list[Block] = [Findings(self.findings), *self.blocks]
        return [block for block in blocks if not isinstance(block, Findings) or block.items]


@dataclass(frozen=True)
class Document:
    """A complete report, independent of the output format."""

    title: str
    subtitle: str
    question: str
    sections: list[Section]

    @property
    def charts(self) -> list[Chart]:
        return [block for block in self._blocks if isinstance(block, Chart)]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self._blocks if isinstance(block, Table)]

    @property
    def _blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.visible_blocks]

    def collect_text(self) -> str:
        """Concatenate the text that the PDF shows, to check the fonts for its characters."""
        parts = [self.title, self.subtitle, self.question]
        for block in self._blocks:
            if isinstance(block, Table):
                parts += [text for row in block.rows[: block.max_pdf_rows] for text in row]
            else:
                parts.append(block.svg + block.caption if isinstance(block, Chart) else str(block))
        return "".join(parts)

    def assign_numbers(self) -> dict[str, dict[str, int]]:
        """Number the charts and the tables of the PDF from 1, by block kind and then by name."""
        pdf_tables = [table for table in self.tables if table.max_pdf_rows]
        return {
            "chart": {chart.name: number for number, chart in enumerate(self.charts, 1)},
            "table": {table.name: number for number, table in enumerate(pdf_tables, 1)},
        }
