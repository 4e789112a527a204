"""Render a table as LaTeX, for a document that loads the booktabs package."""

from collections.abc import Sequence

from bench.report.document import Table

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {chr(control): " " for control in [*range(32), 127]}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's end, [ and * would be read as its arguments
        "*": "{*}",
        "\N{NO-BREAK SPACE}": "~",
        "\N{MINUS SIGN}": "$-$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{MICRO SIGN}": r"$\mu$",
        "±": r"$\pm$",
        "•": r"$\bullet$",
        "◦": r"$\circ$",
        "†": r"\dag{}",
    }
)


def render_latex(table: Table) -> str:
    """Render all rows of `table` as a `tabular` environment, with the caption in a comment."""

    def render_row(texts: Sequence[str], row_index: int | None = None) -> str:
        entries = [text.translate(_ESCAPES) for text in texts]
        entries = [
            rf"\textbf{{{entry}}}" if (row_index, column_index) in table.bold_entries else entry
            for column_index, entry in enumerate(entries)
        ]
        return " & ".join(entries) + r" \\"

    alignment = "".join("r" if column.format_number else "l" for column in table.columns)
    lines = [f"% {table.caption.translate(_ESCAPES)}", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", render_row([column.heading for column in table.columns]), r"\midrule"]
    lines += [render_row(texts, row_index) for row_index, texts in enumerate(table.rows)]
    if table.footer:
        lines += [r"\midrule", *map(render_row, table.footer)]
    return "\n".join([*lines, r"\bottomrule", "\\end{tabular}\n"])
