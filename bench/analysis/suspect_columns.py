"""Warn if a recommendation's score depends on columns that may be derived from the class."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.analysis.alternatives import DatasetAnalysis
from bench.analysis.score_table import build_score_table
from bench.results.ablation import Ablation, AblationProvider
from bench.results.record import Record
from bench.spec import Limits
from bench.utils.formatting import format_count, format_list

CONFIG_KEYS = "dataset.drop", "dataset.keep"  # accepted by `bench run` and `bench choose`
_MIN_LOSS_IN_MARGINS = 2


@dataclass(frozen=True)
class LeakageWarning:
    """Suspect columns that the expected score depends on.

    Attributes
    ----------
    dataset : str
        The name of the dataset, with its subset or seed if the study has several.
    columns : sequence of str
    expected_score : float
        With the columns.
    ablation : Ablation or None
        Without them. None if no cell could be refitted.
    """

    dataset: str
    columns: Sequence[str]
    expected_score: float
    ablation: Ablation | None

    def format_message(self, drop_option: str, keep_option: str) -> str:
        """Format the warning for a terminal."""
        detail = self.format_detail("{:.3f}".format, drop_option, keep_option)
        return f"Possible target leakage in {self.dataset}: {self.format_headline()}\n{detail}"

    def format_headline(self) -> str:
        verb = "determines" if len(self.columns) == 1 else "determine"
        return f"{format_list(self.columns, last_separator=' and ')} nearly {verb} the class."

    def format_detail(
        self, format_score: Callable[[float], str], drop_option: str, keep_option: str
    ) -> str:
        """Format both scores and the fix, with the options of the interface in use."""
        pronoun, subject = ("it", "it is") if len(self.columns) == 1 else ("them", "they are")
        scores = f"Expect {format_score(self.expected_score)} with {pronoun}"
        if self.ablation is None:
            scores += f"; no model could be refitted without {pronoun}"
        else:
            method = _format_method(self.ablation)
            scores += f", and {format_score(self.ablation.score)} without ({method})"
        return (
            f"{scores}. If {subject} not known before the class is, add {pronoun} to "
            f"{drop_option}; otherwise to {keep_option}."
        )


def _format_method(ablation: Ablation) -> str:
    if not ablation.cell_count:
        return "chance, as no other feature is left"
    method = f"{format_count(ablation.cell_count, 'cell')} refitted"
    if ablation.train_fraction < 1:
        method += f" on {100 * ablation.train_fraction:.2g}% of the training rows"
    return method


def check_suspect_columns(
    analysis: DatasetAnalysis, ablate: AblationProvider | None
) -> LeakageWarning | None:
    """Warn of a dataset's suspect columns, unless the score is about as good without them.

    `ablate` refits without those columns. If it is None or fails, the warning is always given.
    """
    record, score_table = analysis.record, analysis.score_table
    expected_score = analysis.recommendation.expected_score
    if record is None or not record.data.suspect_columns:
        return None
    ablation = (
        ablate(record, _rank_cells(analysis, record), score_table.metric.name) if ablate else None
    )
    min_loss = _MIN_LOSS_IN_MARGINS * score_table.margin
    if ablation and score_table.sign * (expected_score - ablation.score) < min_loss:
        return None
    return LeakageWarning(
        analysis.variant_name, record.data.suspect_columns, expected_score, ablation
    )


def find_leakage_warnings(
    records: Sequence[Record], metric: str, limits: Limits, ablate: AblationProvider
) -> list[LeakageWarning]:
    """Apply `check_suspect_columns` to the recommendation for each dataset of `records`."""
    if not any(record.data.suspect_columns for record in records):
        return []
    if (score_table := build_score_table(records, metric)) is None:
        return []
    analyses = (
        DatasetAnalysis(score_table.select_variant(name), limits) for name in score_table.resampled
    )
    warnings = (check_suspect_columns(analysis, ablate) for analysis in analyses)
    return [warning for warning in warnings if warning]


def _rank_cells(analysis: DatasetAnalysis, record: Record) -> list[Record]:
    """Rank the cells to refit: the recommended ones, then each learner's best cell of a race.

    The best learner with the suspect columns need not be the best without them.
    """
    cells = [cell for cell, _ in Counter(record.members).most_common()] or [record.cell]
    if analysis.is_raced:
        table = analysis.score_table.sort_best_first(analysis.eligible.table)
        is_other_learner = ~table["learner"].isin(analysis.score_table.table.loc[cells, "learner"])
        cells += list(table[is_other_learner].drop_duplicates("learner").index)
    return [analysis.score_table.records[cell] for cell in cells]
