"""Plot code matrices."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap

from bench.report.charts import style
from bench.report.charts.canvas import Canvas
from bench.report.document import Chart
from bench.report.formatting import truncate_labels
from bench.results.record import Record
from bench.utils.formatting import format_count

_MAX_VECTOR_ENTRIES = 600  # a larger matrix is drawn as a bitmap


def plot_codes(records: Sequence[Record], titles: Sequence[str], dataset_name: str) -> Chart:
    """Plot the code matrix of each record in its own panel. Every record must have a code."""
    classes = records[0].data.classes
    n_columns = 2 if len(records) == 4 else min(len(records), 3)
    n_rows = -(-len(records) // n_columns)
    height = 0.25 + n_rows * (0.4 + np.clip(0.115 * len(classes), 0.6, 1.5))
    canvas = Canvas(height, n_rows, n_columns)
    panels = zip(canvas.axes.flat, records, truncate_labels(titles), strict=False)
    for axes, record, title in panels:
        code, strategy = record.code or {}, record.spec.strategy.name
        class_names = [name for name in classes if name in code]
        matrix = np.array([code[name] for name in class_names])
        if strategy in ("ovo", "ovr"):  # sort the columns by class, which shows the pattern
            is_member = matrix != 0 if strategy == "ovo" else matrix > 0
            matrix = matrix[:, np.lexsort(~is_member[::-1])]
        colormap = ListedColormap(["#c9d0d9", "white", style.get_strategy_color(strategy)])
        if matrix.size <= _MAX_VECTOR_ENTRIES:
            axes.pcolormesh(matrix, cmap=colormap, vmin=-1, vmax=1, edgecolors="white", lw=0.4)
        else:
            axes.imshow(
                matrix,
                colormap,
                vmin=-1,
                vmax=1,
                aspect="auto",
                extent=(0, matrix.shape[1], len(matrix), 0),
                interpolation="nearest",
            )
        has_labels = len(class_names) <= 13 and axes.get_subplotspec().is_first_col()
        labels = truncate_labels(class_names, 16) if has_labels else []
        axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
        axes.set(xticks=[], ylim=(len(matrix), 0))
        axes.spines[:].set_visible(False)
        axes.set_title(title)
        distance = record.folds[0].metrics["code_distance"]
        axes.set_xlabel(f"{format_count(matrix.shape[1], 'learner')}, distance {distance:g}")
    for axes in canvas.axes.flat[len(records) :]:
        axes.remove()
    return canvas.to_chart(
        "codes",
        f"The codes on {dataset_name}, in the first fold. A row is a class and a column is a "
        "binary learner: colour is its positive side, grey its negative side, and white is left "
        "out. Distance is that between the two closest rows.",
    )
