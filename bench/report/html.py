"""Render a document as one self-contained HTML file."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.report.document import Chart, Document, Table


def render_html(document: Document) -> str:
    """Render `document` with its styles, script and figures inline, so that it opens offline."""
    environment = Environment(
        loader=PackageLoader("bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        document=document,
        numbers=document.assign_numbers(),
        inline_svg=_inline_svg,
        build_sortable_rows=_build_sortable_rows,
    )


def _inline_svg(chart: Chart) -> Markup:
    """Strip the XML prolog, and the group ids, which would repeat from one chart to the next."""
    svg_element = chart.svg[chart.svg.index("<svg") :]
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg_element))  # Matplotlib has escaped the text


def _build_sortable_rows(table: Table) -> list[list[tuple[str, str | None]]]:
    """Pair each entry's text with its sort key: None in a text column, "" to parse the text."""
    key_columns = [
        [
            _format_sort_key(value) if column.format_number else None
            for value in table.frame[column.key]
        ]
        for column in table.columns
    ]
    rows = zip(table.rows, zip(*key_columns, strict=True), strict=True)
    return [list(zip(texts, sort_keys, strict=True)) for texts, sort_keys in rows]


def _format_sort_key(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else ""
