"""Run all analyses of a study: a recommendation per dataset, and a comparison per swept axis."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.comparison import AxisComparison, compare_options
from bench.analysis.curves import AxisCurves, compute_axis_curves, find_numeric_axes
from bench.analysis.pairing import get_options
from bench.analysis.score_table import ScoreTable
from bench.spec import Limits
from bench.utils.errors import UserError
from bench.utils.formatting import format_list

_AXIS_ORDER = ("strategy", "imbalance", "scope", "decoder", "learner")
_AXIS_ALIASES = {"treatment": "imbalance", "imbalance.scope": "scope"}


@dataclass(frozen=True)
class StudyAnalysis:
    """The result of `analyze_study`, from which the report is rendered.

    Attributes
    ----------
    score_table : ScoreTable
    datasets : list of DatasetAnalysis
        One per dataset variant.
    axes : dict of str to AxisComparison or AxisCurves
        One per categorical or numeric axis that the study varies, `focus_axes` first.
    focus_axes : list of str
        The keys of `axes` that the user selected by `focus` or by a reference.
    """

    score_table: ScoreTable
    datasets: list[DatasetAnalysis]
    axes: dict[str, AxisComparison | AxisCurves]
    focus_axes: list[str]

    @property
    def beats_chance(self) -> bool:
        """Whether a cell beats chance on any dataset."""
        return any(dataset.recommendation.beats_chance for dataset in self.datasets)

    def select_weakest_datasets(self, max_datasets: int) -> list[DatasetAnalysis]:
        """Select the variant of each dataset whose recommended cell has the lowest worst recall.

        They are in ascending order of that recall. If there are more than `max_datasets`, only
        the first is returned.
        """
        recalls = [
            (dataset.record.metrics["worst_recall"], dataset)
            for dataset in self.datasets
            if dataset.record
        ]
        by_name: dict[str, DatasetAnalysis] = {}
        for _, dataset in sorted(recalls, key=lambda pair: pair[0]):
            by_name.setdefault(dataset.score_table.table["dataset"].iloc[0], dataset)
        return list(by_name.values())[: 1 if len(by_name) > max_datasets else max_datasets]


def analyze_study(
    score_table: ScoreTable, limits: Limits, focus: Sequence[str] = (), reference: str | None = None
) -> StudyAnalysis:
    """Analyze each dataset variant and each swept axis.

    Parameters
    ----------
    score_table : ScoreTable
    limits : Limits
        The maximum costs of a recommended cell.
    focus : sequence of str
        The axes to put first.
    reference : str, optional
        An option to test the others of its axis against, as in "mine" or "strategy=mine".

    Returns
    -------
    StudyAnalysis

    Raises
    ------
    UserError
        If `reference` is not an option that can be paired with another.
    """
    datasets = [
        DatasetAnalysis(score_table.select_variant(name), limits) for name in score_table.resampled
    ]
    cells = score_table.select_comparable()
    focus_axes = [_AXIS_ALIASES.get(axis, axis) for axis in focus]
    if all(dataset.is_raced for dataset in datasets):
        # A race has no grid: only the strategies of its best learner are run on equal settings.
        cells, numeric_axes, swept_axes = _select_best_learners(cells, datasets), [], ["strategy"]
    else:
        cells = cells.select(~cells.table["is_raced"])
        numeric_axes, swept_axes = find_numeric_axes(cells), cells.swept_keys
    categorical_axes = [axis for axis in swept_axes if axis not in numeric_axes]
    order = [*focus_axes, *_AXIS_ORDER, *categorical_axes, *numeric_axes]
    categorical_axes.sort(key=order.index)
    reference_axis, reference_name = (
        _resolve_reference(cells, categorical_axes, reference) if reference else ("", None)
    )
    axes: dict[str, AxisComparison | AxisCurves] = {}
    for axis in dict.fromkeys([reference_axis, *order]):
        name = reference_name if axis == reference_axis else None
        if axis in categorical_axes and (comparison := compare_options(cells, axis, name)):
            axes[axis] = comparison
        elif axis in numeric_axes and (curves := compute_axis_curves(cells, axis)):
            axes[axis] = curves
    result = axes.get(reference_axis)
    if reference and not (isinstance(result, AxisComparison) and result.has_user_reference):
        raise UserError(f"No other option was run with the same settings as {reference}.")
    analyzed_focus_axes = [axis for axis in axes if axis in (reference_axis, *focus_axes)]
    return StudyAnalysis(score_table, datasets, axes, analyzed_focus_axes)


def _select_best_learners(cells: ScoreTable, datasets: Sequence[DatasetAnalysis]) -> ScoreTable:
    """Select, in each variant, the cells that have the learner of its best single model."""
    table = cells.table
    learner_by_variant = {
        dataset.variant_name: table["learner"].get(dataset.recommendation.best)
        for dataset in datasets
    }
    return cells.select(table["learner"] == table["data"].map(learner_by_variant))


def _resolve_reference(cells: ScoreTable, axes: Sequence[str], reference: str) -> tuple[str, str]:
    """Split `reference` into the first of `axes` that has such an option, and the option's name."""
    prefix, _, name = reference.partition("=")
    if (prefix := _AXIS_ALIASES.get(prefix, prefix)) in axes:
        axes, reference = [prefix], name
    options_by_axis = {
        axis: get_options(cells.select(cells.table[axis].notna()), axis) for axis in axes
    }
    for axis, options in options_by_axis.items():
        if any(reference in (option.name, str(option)) for option in options):
            return axis, reference
    names = dict.fromkeys(
        option.name for options in options_by_axis.values() for option in sorted(options)
    )
    hint = f"Choose from {format_list(names, 30)}." if names else "It compares none."
    raise UserError(
        f"The reference '{reference}' is not an option that this study compares. {hint}"
    )
