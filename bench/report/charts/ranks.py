"""Plot the critical-difference diagram."""

from bench.analysis.ranking import Ranking
from bench.report.charts import style
from bench.report.charts.canvas import Canvas
from bench.report.document import Chart
from bench.report.formatting import format_option, slugify, truncate_labels


def plot_critical_difference(axis: str, ranking: Ranking) -> Chart:
    """Plot the mean rank of each option, with a bar over each group that no test separates.

    References
    ----------
    J. Demšar, "Statistical comparisons of classifiers over multiple data sets", JMLR 7, 2006.
    """
    ranks, cliques = ranking.mean_ranks, ranking.find_cliques()
    n_options = len(ranks)
    n_left_labels, first_label_y = (n_options + 1) // 2, 0.9 + 0.5 * len(cliques)
    max_y = first_label_y + n_left_labels - 0.4
    canvas = Canvas(0.45 + 0.17 * max_y)
    axes, padding = canvas.axes[0, 0], 0.04 * (n_options - 1)
    labels = truncate_labels([format_option(axis, option) for option in ranks.index], 28)
    for i, (option, rank) in enumerate(ranks.items()):
        is_left = i < n_left_labels
        y = first_label_y + (i if is_left else n_options - 1 - i)
        line_end = 1 - padding if is_left else n_options + padding
        color, marker = style.get_option_style(axis, option.name)
        axes.plot([rank, rank, line_end], [0, y, y], color=color, lw=1)
        axes.plot(rank, 0, marker, color=color, ms=4.5, clip_on=False, zorder=4)
        x = line_end - padding / 3 if is_left else line_end + padding / 3
        axes.text(x, y, f"{labels[i]} ({rank:.1f})", ha="right" if is_left else "left", va="center")
    for i, (first, last) in enumerate(cliques):
        bar_x = ranks.iloc[first] - padding / 4, ranks.iloc[last] + padding / 4
        bar_y = [0.6 + 0.5 * i] * 2
        axes.plot(bar_x, bar_y, color=style.TEXT_COLOR, lw=2.6, solid_capstyle="round")
    axes.set(xlim=(1 - 9 * padding, n_options + 9 * padding), ylim=(max_y, 0), yticks=[])
    axes.set_xticks(range(1, n_options + 1))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("Mean rank (1 is best)")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, n_options))
    caption = (
        f"Critical-difference diagram over {ranking.n_datasets} datasets. A thick bar joins the "
        "options that the tests do not separate"
    )
    if ranking.n_datasets < ranking.min_datasets:
        caption += ", which with so few datasets is all of them"
    return canvas.to_chart(f"{slugify(axis)}-ranks", f"{caption}.")
