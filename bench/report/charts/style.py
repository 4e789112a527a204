"""The colors, markers and Matplotlib settings that all figures share.

A strategy has the same color in every figure, and a treatment the same marker.
"""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.colors import LinearSegmentedColormap

from bench.report.fonts import LATIN_FAMILIES, select_font_families

TEXT_COLOR = "#1c2430"
MUTED_COLOR = "#5b6675"
LIGHT_COLOR = "#aab3bf"
GRID_COLOR = "#e4e8ed"
BAND_COLOR = "#eaf1f8"
ACCENT_COLOR = "#14507d"

# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
_STRATEGY_COLORS = {
    "ovo": "#0072b2",
    "ovr": "#d55e00",
    "ecoc": "#009e73",
    "native": "#4d4d4d",
    "ecoc_sparse": "#cc79a7",
    "ecoc_hadamard": "#e69f00",
    "ecoc_bch": "#56b4e9",
    "ecoc_complete": "#332288",
    "ecoc_ternary": "#882255",
    "ecoc_tree": "#999933",
    "ecoc_forest": "#225522",
    "ecoc_one": "#aa4499",
    "ordinal": "#ddcc77",
    "nested": "#663300",
    "custom": "#ee8866",
    "ensemble": TEXT_COLOR,
}
_FALLBACK_COLORS = ("#44aa99", "#cc6677", "#6699cc", "#997700", "#000000")
_TREATMENT_MARKERS = {
    "none": "o",
    "undersample": "v",
    "easy_ensemble": "<",
    "oversample": ">",
    "smote": "^",
    "borderline_smote": "p",
    "adasyn": "X",
    "smote_tomek": "P",
    "class_weight": "D",
    "threshold": "s",
    "ensemble": "*",
}
_FALLBACK_MARKERS = ("8", "h", "d")

DIVERGING_COLORMAP = LinearSegmentedColormap.from_list("gain", ["#b35806", "#f7f7f7", "#542788"])
SEQUENTIAL_COLORMAP = LinearSegmentedColormap.from_list(
    "amount", ["#f7f9fb", "#9dbbd4", ACCENT_COLOR]
)

_RC_PARAMS = {
    "font.size": 7.5,
    "text.color": TEXT_COLOR,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bench",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": LIGHT_COLOR,
    "axes.linewidth": 0.6,
    "axes.labelcolor": TEXT_COLOR,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed position saves Matplotlib a slow search
    "axes.titlepad": 5,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.5,
    "xtick.color": LIGHT_COLOR,
    "ytick.color": LIGHT_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 0,
    "xtick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.columnspacing": 1.3,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 1.5,
    "legend.borderaxespad": 0.1,
}


def get_strategy_color(strategy: str) -> str:
    return _STRATEGY_COLORS.get(strategy) or _choose_by_hash(_FALLBACK_COLORS, strategy)


def get_treatment_marker(treatment: str) -> str:
    return _TREATMENT_MARKERS.get(treatment) or _choose_by_hash(_FALLBACK_MARKERS, treatment)


def get_option_style(axis: str, name: str) -> tuple[str, str]:
    """Get the color and the marker of an option of any axis."""
    color = get_strategy_color(name) if axis == "strategy" else TEXT_COLOR
    return color, get_treatment_marker(name) if axis == "imbalance" else "o"


def get_sort_key(name: str) -> tuple[int, str]:
    """Order built-in strategies and treatments as listed here, then other names, then "native"."""
    built_in = [*_STRATEGY_COLORS, *_TREATMENT_MARKERS]
    if name == "native":
        return 99, name
    return built_in.index(name) if name in built_in else 98, name


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's Matplotlib settings in place of the user's matplotlibrc."""
    families = select_font_families()
    font_params = {
        "font.family": ["sans-serif", *families[families.index("DejaVu Sans") :]],
        "font.sans-serif": [*LATIN_FAMILIES, "DejaVu Sans"],
    }
    with matplotlib.style.context(["default", _RC_PARAMS | font_params]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the report has its own note
        yield


def _choose_by_hash(choices: tuple[str, ...], name: str) -> str:
    return choices[zlib.crc32(name.encode()) % len(choices)]
