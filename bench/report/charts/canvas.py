"""A page-wide Matplotlib figure that renders to a `Chart`, and helpers for axes and legends."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from bench.report.charts import style
from bench.report.document import Chart, NumberFormat
from bench.report.formatting import format_option, truncate_label, truncate_labels

type PlotOptions = dict[str, Any]  # keyword arguments for Matplotlib

WIDTH_INCHES = 6.85
_OMITTED_SVG_METADATA = ("Creator", "Date", "Format", "Type")


class Canvas:
    """A figure with a grid of panels, and the tooltips of their data points.

    Parameters
    ----------
    height : float
        In inches.
    n_rows, n_columns : int
        The shape of the grid, and of the attribute `axes`.
    **subplot_options
        Passed to `Figure.subplots`.
    """

    def __init__(
        self, height: float, n_rows: int = 1, n_columns: int = 1, **subplot_options: Any
    ) -> None:
        self.figure = Figure((WIDTH_INCHES, height), dpi=72)
        FigureCanvasSVG(self.figure)
        self._is_laid_out = False
        self.axes = self.figure.subplots(n_rows, n_columns, squeeze=False, **subplot_options)
        self._tooltips: list[tuple[Axes, float, float, str]] = []

    def add_tooltips(
        self, axes: Axes, x: Iterable[float], y: Iterable[float], texts: Iterable[str]
    ) -> None:
        """Attach a text to each point, given in the data coordinates of `axes`."""
        self._tooltips += [(axes, *tooltip) for tooltip in zip(x, y, texts, strict=True)]

    def add_legend(
        self, handles: Sequence[Artist], side: Literal["upper", "lower"] = "upper"
    ) -> None:
        """Add a legend above or below the panels, in the fewest rows that fit the width."""
        location: Any = f"outside {side} center"
        for n_rows in range(1, len(handles) + 1):
            n_columns = -(-len(handles) // n_rows)
            legend = self.figure.legend(handles=handles, loc=location, ncols=n_columns)
            if legend.get_window_extent().width < 0.98 * self.figure.bbox.width:
                break
            legend.remove()

    def apply_layout(self) -> None:
        """Fix the positions of the panels. Only the first call has an effect."""
        if not self._is_laid_out:
            engine = ConstrainedLayoutEngine(w_pad=0.04, h_pad=0.04, hspace=0.06, wspace=0.04)
            engine.execute(self.figure)
            self._is_laid_out = True

    def to_chart(self, name: str, caption: str) -> Chart:
        """Render the figure as SVG, and convert the tooltips' positions to percent of its size."""
        self.apply_layout()
        svg = io.StringIO()
        metadata = dict.fromkeys(_OMITTED_SVG_METADATA)
        self.figure.savefig(svg, format="svg", metadata=metadata, dpi=200)
        display_to_figure, tooltips = self.figure.transFigure.inverted(), []
        for axes, x, y, text in self._tooltips:
            x_fraction, y_fraction = display_to_figure.transform(axes.transData.transform((x, y)))
            tooltips.append((100 * x_fraction, 100 - 100 * y_fraction, text))
        return Chart(name, caption, svg.getvalue(), tooltips)


def make_marker_handle(
    label: str, color: str = style.MUTED_COLOR, marker: str = "o", ls: str = "", **options: Any
) -> Artist:
    """Make a legend entry with a marker, a line or both. `options` are passed to `Line2D`."""
    label = truncate_label(label, 44)
    return Line2D([], [], label=label, color=color, marker=marker, ls=ls, **options)


def make_patch_handle(label: str, color: str) -> Artist:
    """Make a legend entry with a filled rectangle."""
    return Patch(color=color, label=truncate_label(label, 44), lw=0)


def make_strategy_handles(strategies: Iterable[str]) -> list[Artist]:
    """Make a legend entry for the color of each distinct strategy."""
    return [
        make_patch_handle(format_option("strategy", name), style.get_strategy_color(name))
        for name in sorted(set(strategies), key=style.get_sort_key)
    ]


def make_treatment_handles(treatments: Iterable[str]) -> list[Artist]:
    """Make a legend entry for the marker of each distinct treatment."""
    return [
        make_marker_handle(
            format_option("imbalance", name), marker=style.get_treatment_marker(name), ms=4.5
        )
        for name in sorted(set(treatments), key=style.get_sort_key)
    ]


def set_log_axis(
    axes: Axes,
    which: str,
    values: ArrayLike,
    format_tick: NumberFormat,
    max_ticks: int = 5,
    padding: tuple[float, float] = (0.08, 0.08),
) -> None:
    """Make an axis logarithmic, with limits around `values` and ticks at round numbers.

    Parameters
    ----------
    which : {"x", "y"}
    values : array-like
        The limits span these values, and at least half a decade.
    padding : (float, float)
        Added below and above, as fractions of that span.
    """
    values = np.asarray(values)
    low, high = np.log10(np.clip([np.nanmin(values), np.nanmax(values)], 1e-9, None))
    widening = max(0.0, 0.5 - (high - low)) / 2
    low, high = low - widening, high + widening
    low, high = low - padding[0] * (high - low), high + padding[1] * (high - low)
    decades = 10.0 ** np.arange(np.floor(low), high)
    tick_sets = [  # from dense to sparse
        np.outer(decades, steps).ravel() for steps in ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,))
    ]
    tick_sets = [ticks[(ticks >= 10**low) & (ticks <= 10**high)] for ticks in tick_sets]
    thinned_decades = tick_sets[-1][:: len(tick_sets[-1]) // max_ticks + 1]
    ticks = next((ticks for ticks in tick_sets if len(ticks) <= max_ticks), thinned_decades)
    axes.set(**{f"{which}scale": "log", f"{which}lim": (10**low, 10**high)})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(ticks, [format_tick(tick) for tick in ticks])


def set_score_axis(axes: Axes, max_intervals: int = 5) -> None:
    """Give the y axis round ticks and grid lines."""
    axes.yaxis.set_major_locator(MaxNLocator(max_intervals, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")


def set_row_labels(axes: Axes, names: Sequence[str]) -> None:
    """Label y = 0, 1, ... with `names`, from the top down."""
    axes.set_yticks(range(len(names)), truncate_labels(names, 40), size=7.5)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)


def mark_better_corner(axes: Axes, sign: int) -> None:
    """Point to the corner of low cost and good score. `sign` is +1 if higher scores are better."""
    is_top = sign > 0
    axes.text(
        0.015,
        0.985 if is_top else 0.015,
        f"{'↖' if is_top else '↙'} better",
        va="top" if is_top else "bottom",
        color=style.MUTED_COLOR,
        size=7,
        bbox={"fc": "white", "lw": 0, "pad": 0.5},
        zorder=1.8,
        transform=axes.transAxes,
    )


def set_row_title(axes: Axes, text: str) -> None:
    """Title the first panel of a row with a text that may extend over the other panels."""
    axes.set_title(" ")  # reserves the height in the layout
    axes.annotate(
        truncate_label(text, 100),
        (0, 1),
        (0, 6),
        "axes fraction",
        "offset points",
        weight="bold",
        size=8,
        in_layout=False,
    )
