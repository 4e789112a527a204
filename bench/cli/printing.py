"""Create the rich console and tables that the commands print with."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def create_console(soft_wrap: bool = True) -> Console:
    """Create a console that interprets no markup. With `soft_wrap`, paths stay on one line."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=soft_wrap)


def create_score_table(text_headers: Sequence[str], number_headers: Sequence[str]) -> Table:
    """Create a table whose text columns wrap to fit the terminal, and whose numbers never do."""
    return Table(
        *(Column(header, overflow="fold") for header in text_headers),
        *(Column(header, justify="right", no_wrap=True) for header in number_headers),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
