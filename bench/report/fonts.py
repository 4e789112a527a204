"""Select the fonts of the figures and the PDF, and find characters that no font covers."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

BUNDLED_FONT_DIRECTORY = Path(matplotlib.get_data_path(), "fonts", "ttf")

# These have the same glyph widths, so a figure keeps its layout on another system.
LATIN_FAMILIES = ("Arial", "Liberation Sans", "Helvetica")
_CJK_FAMILIES = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans",
)


@cache
def select_font_families() -> list[str]:
    """Select installed families, in order of preference. Matplotlib bundles DejaVu Sans."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    latin = [family for family in LATIN_FAMILIES if family in installed]
    cjk = [family for family in _CJK_FAMILIES if family in installed]
    return [*latin[:1], "DejaVu Sans", *cjk[:1]]


def find_missing_glyphs(text: str) -> list[str]:
    """Find the characters of `text` that no font on this system has, in sorted order."""
    missing = {char for char in set(text) if char.isprintable() and ord(char) > 126}
    for path in _iter_font_paths():
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot open
            font = FT2Font(path)
            missing = {char for char in missing if not font.get_char_index(ord(char))}
        if not missing:
            break
    return sorted(missing)


def _iter_font_paths() -> Iterator[str]:
    yield str(BUNDLED_FONT_DIRECTORY / "DejaVuSans.ttf")
    yield from font_manager.findSystemFonts()  # Matplotlib's cached list lacks newly installed ones
