"""Test for differences between options across datasets, given one score per dataset and option.

The procedure is Friedman's omnibus test, followed by Wilcoxon signed-rank tests of pairs with
Holm's correction. The pairwise tests do not use mean ranks, so the result for two options does not
depend on the scores of a third.

References
----------
J. Demsar, "Statistical comparisons of classifiers over multiple data sets", Journal of Machine
Learning Research 7, 2006.

A. Benavoli, G. Corani and F. Mangili, "Should we really use post-hoc tests based on mean-ranks?",
Journal of Machine Learning Research 17, 2016.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count
from math import comb

import numpy as np
import pandas as pd
from scipy import stats

from bench.analysis.pairing import Option
from bench.results.dataset_names import get_source_parameters
from bench.runtime.operation import Array
from bench.spec import CellSpec

ALPHA = 0.05  # the significance level
_PLURAL_BY_AXIS = {
    "strategy": "strategies",
    "imbalance": "treatments",
    "decoder": "decoders",
    "learner": "learners",
}


@dataclass(frozen=True)
class PairTest:
    """The signed-rank test of the option `first` against `second`.

    Attributes
    ----------
    difference : float
        The mean over the datasets of the score of `first` minus that of `second`.
    wins, ties, losses : int
        The numbers of datasets on which `first` is better, within the margin, and worse.
    p_value : float
        After Holm's correction over the pairs that were tested.
    winner : Option or None
        The option with the larger sum of signed ranks, if the difference is significant.
    """

    first: Option
    second: Option
    difference: float
    wins: int
    ties: int
    losses: int
    p_value: float
    winner: Option | None

    def reverse(self) -> PairTest:
        """Return the same test with `first` and `second` swapped."""
        swapped = self.second, self.first, -self.difference, self.losses, self.ties, self.wins
        return PairTest(*swapped, self.p_value, self.winner)


@dataclass(frozen=True)
class Ranking:
    """The result of `rank_options`.

    Attributes
    ----------
    mean_ranks : Series
        The mean rank of each option, best first. The best possible rank is 1.
    pairs : list of PairTest
        `first` is the reference if there is one, and otherwise the better ranked option.
    friedman_statistic, friedman_p : float
        Friedman's chi-square, with n_options - 1 degrees of freedom, and its p-value.
    n_datasets : int
    min_datasets : int
        The number of datasets below which no pair can differ significantly.
    """

    mean_ranks: pd.Series
    pairs: list[PairTest]
    friedman_statistic: float
    friedman_p: float
    n_datasets: int
    min_datasets: int

    def get_tests_against(self, option: Option) -> dict[Option, PairTest]:
        """Map each option that was tested against `option` to a test in which it is `first`."""
        both_orders = [*self.pairs, *(pair.reverse() for pair in self.pairs)]
        return {pair.first: pair for pair in both_orders if pair.second == option}

    def find_cliques(self) -> list[tuple[int, int]]:
        """Find the maximal runs of adjacent options in which no two differ significantly.

        These are the bars of a critical difference diagram. Each is given by its first and last
        index into `mean_ranks`.
        """
        options = list(self.mean_ranks.index)
        significant = {(pair.first, pair.second) for pair in self.pairs if pair.winner is not None}
        cliques: list[tuple[int, int]] = []
        for first in range(len(options)):
            last = max(
                end
                for end in range(first, len(options))
                if significant.isdisjoint(combinations(options[first : end + 1], 2))
            )
            if last > max(first, cliques[-1][1] if cliques else 0):
                cliques.append((first, last))
        return cliques


def rank_options(
    scores: pd.DataFrame, sign: int, margin: float, reference: Option | None = None
) -> Ranking:
    """Rank the options, and run Friedman's test and the pairwise signed-rank tests.

    With more than two options, a pair is significant only if Friedman's test is too.

    Parameters
    ----------
    scores : DataFrame of shape (n_datasets, n_options)
    sign : {1, -1}
        1 if a greater score is better, -1 if a smaller one is.
    margin : float
        Smaller differences are counted as ties. It does not affect the p-values.
    reference : Option, optional
        If given, only the pairs with this column are tested, which needs a smaller correction.

    Returns
    -------
    Ranking
    """
    ranks = rank_within_datasets(scores, sign)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    option_pairs = list(combinations(mean_ranks.index, 2))
    if reference is not None:
        option_pairs = [(reference, other) for other in mean_ranks.index if other != reference]
    statistic = _compute_friedman_statistic(ranks.to_numpy())
    friedman_p = float(stats.chi2.sf(statistic, len(mean_ranks) - 1))
    differences_by_pair = [
        (scores[first] - scores[second]).to_numpy().round(12) for first, second in option_pairs
    ]
    raw_p_values = np.array(list(map(compute_wilcoxon_p_value, differences_by_pair)))
    tests = []
    for (first, second), differences, p_value in zip(
        option_pairs, differences_by_pair, apply_holm_correction(raw_p_values), strict=True
    ):
        gains, winner = sign * differences, None
        wins, losses = int(np.sum(gains >= margin)), int(np.sum(gains <= -margin))
        if p_value < ALPHA and (friedman_p < ALPHA or len(mean_ranks) == 2):
            nonzero = gains[gains != 0]
            winner = first if np.sign(nonzero) @ stats.rankdata(abs(nonzero)) > 0 else second
        counts = wins, len(differences) - wins - losses, losses
        tests.append(PairTest(first, second, differences.mean(), *counts, p_value, winner))
    min_datasets = compute_min_datasets(len(tests))
    return Ranking(mean_ranks, tests, statistic, friedman_p, len(scores), min_datasets)


def rank_within_datasets(scores: pd.DataFrame, sign: int) -> pd.DataFrame:
    """Rank each row of `scores` from 1 for the best. Tied options get their average rank."""
    return (-sign * scores).round(12).rank(axis=1)


def compute_wilcoxon_p_value(differences: Array) -> float:
    """Compute the exact two-sided p-value of the signed-rank test, ignoring zero differences.

    The null distribution of the rank sum is built by convolution, one rank at a time. Unlike
    SciPy's exact method, this allows ties: their half-integer ranks are doubled.

    References
    ----------
    F. Wilcoxon, "Individual comparisons by ranking methods", Biometrics Bulletin 1(6), 1945.
    """
    differences = differences[differences != 0]
    doubled_ranks = (2 * stats.rankdata(abs(differences))).astype(int)
    null_distribution = np.zeros(doubled_ranks.sum() + 1)
    null_distribution[0] = 1
    for rank in doubled_ranks:
        null_distribution = (null_distribution + np.roll(null_distribution, rank)) / 2
    statistic = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    return min(1.0, 2 * null_distribution[: statistic + 1].sum())


def apply_holm_correction(p_values: Array) -> Array:
    """Adjust `p_values` for the family-wise error rate by the step-down method.

    References
    ----------
    S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of
    Statistics 6(2), 1979.
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]


def compute_min_datasets(n_pairs: int) -> int:
    """Compute the fewest datasets on which one of `n_pairs` corrected tests can be significant.

    The smallest possible p-value, if one option wins on every dataset, is 2 / 2**n_datasets.
    """
    return next(n_datasets for n_datasets in count(1) if n_pairs * 2 / 2**n_datasets < ALPHA)


def format_dataset_count_warning(
    cells: Sequence[CellSpec], focus: Sequence[str] | None = None
) -> str:
    """Warn before a run if it has several datasets, but too few for a significant difference.

    Parameters
    ----------
    cells : sequence of CellSpec
        The planned cells.
    focus : sequence of str, optional
        The axes that the study is about. Only the first axis that varies is checked.

    Returns
    -------
    str
        The warning, or an empty string.
    """
    n_datasets = len({_identify_dataset(cell) for cell in cells})
    for axis in [axis for axis in (*(focus or ()), *_PLURAL_BY_AXIS) if axis in _PLURAL_BY_AXIS]:
        if (n_options := len({getattr(cell, axis).name for cell in cells})) == 1:
            continue
        min_datasets = compute_min_datasets(comb(n_options, 2))
        if not 1 < n_datasets < min_datasets:
            break
        hint = ""
        if (min_with_reference := compute_min_datasets(n_options - 1)) < min_datasets:
            hint = f", or {min_with_reference} with `bench report --reference`"
        return (
            f"{n_datasets} datasets are too few for any difference between {n_options} "
            f"{_PLURAL_BY_AXIS[axis]} to be significant across datasets. "
            f"That takes {min_datasets}{hint}."
        )
    return ""


def _identify_dataset(cell: CellSpec) -> tuple[object, ...]:
    """Identify a dataset before it is loaded. A numeric loader argument only gives a variant."""
    arguments = get_source_parameters(cell.config["dataset"]).items()
    selectors = sorted((key, value) for key, value in arguments if isinstance(value, str))
    return cell.dataset.name, cell.dataset.path, cell.dataset.id, *selectors


def _compute_friedman_statistic(ranks: Array) -> float:
    """Compute the tie-corrected statistic. Unlike SciPy's, it allows two options, and all ties.

    References
    ----------
    M. Friedman, "The use of ranks to avoid the assumption of normality implicit in the analysis of
    variance", Journal of the American Statistical Association 32(200), 1937.
    """
    centered = ranks - ranks.mean()
    if not (sum_of_squares := (centered**2).sum()):
        return 0.0
    return (ranks.shape[1] - 1) * (centered.sum(axis=0) ** 2).sum() / sum_of_squares
