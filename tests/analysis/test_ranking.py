import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats

from bench.analysis import format_dataset_count_warning
from bench.analysis.ranking import compute_wilcoxon_p_value, rank_options
from tests.support import plan_command_line


def rank_scores(scores, sign=1, reference=None):
    return rank_options(scores, sign, 0.01, reference)


def make_scores(n_datasets, option_effects, seed=0):
    rng, n_options = np.random.default_rng(seed), len(option_effects)
    dataset_effects = rng.uniform(0.5, 0.9, (n_datasets, 1))
    values = dataset_effects + rng.normal(option_effects, 0.01, (n_datasets, n_options))
    return pd.DataFrame(values, columns=[*"abcde"][:n_options])


@pytest.mark.parametrize("seed", range(4))
def test_pairwise_p_values_match_scikit_posthocs(seed):
    scores = make_scores(14, [0, 0.004, 0.01, 0.03], seed)
    p_values = scikit_posthocs.posthoc_wilcoxon(scores.melt(), "value", "variable", p_adjust="holm")
    pairs = rank_scores(scores).pairs
    expected = [p_values.at[pair.first, pair.second] for pair in pairs]
    assert [pair.p_value for pair in pairs] == pytest.approx(expected)


def test_holm_correction_covers_only_pairs_with_reference():
    scores = make_scores(14, [0, 0.004, 0.01, 0.03])
    pairs = sorted(rank_scores(scores, reference="b").pairs, key=lambda pair: pair.p_value)
    raw_p_values = sorted(stats.wilcoxon(scores["b"], scores[other]).pvalue for other in "acd")
    expected = np.maximum.accumulate(np.multiply(raw_p_values, [3, 2, 1]))
    assert [pair.p_value for pair in pairs] == pytest.approx(expected)
    assert (pairs[0].first, pairs[0].winner) == ("b", "d")


@pytest.mark.parametrize("n_decimals", [2, 9], ids=["tied", "distinct"])
def test_friedman_test_matches_scipy(n_decimals):
    scores = make_scores(12, [0, 0.004, 0.01]).round(n_decimals)
    ranking, expected = rank_scores(scores), stats.friedmanchisquare(*scores.T.values)
    assert (ranking.friedman_statistic, ranking.friedman_p) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_wilcoxon_with_ties_and_zeros_matches_permutation_test(seed):
    differences = np.random.default_rng(seed).integers(-2, 5, 8).astype(float)
    expected = stats.wilcoxon(differences, method=stats.PermutationMethod()).pvalue
    assert compute_wilcoxon_p_value(differences) == pytest.approx(expected)


@pytest.mark.parametrize(("n_options", "expected"), [(3, 7), (5, 9), (10, 11)])
def test_min_datasets_grows_with_option_count(n_options, expected):
    assert rank_scores(pd.DataFrame(0.5, range(2), range(n_options))).min_datasets == expected


@pytest.mark.parametrize(("n_datasets", "is_warned"), [(1, False), (6, True), (7, False)])
def test_dataset_count_warning_is_given_below_minimum(n_datasets, is_warned):
    names = ["iris", "wine", "glass", "ecoli", "yeast", "car", "vowel"][:n_datasets]
    (plan,) = plan_command_line(f"dataset={','.join(names)} strategy=ovo,ovr,ecoc")
    assert ("That takes 7" in format_dataset_count_warning(plan.cells)) == is_warned


def test_no_pair_is_significant_below_min_datasets():
    assert all(pair.winner for pair in rank_scores(make_scores(7, [0, 0.1, 0.2])).pairs)
    assert not any(pair.winner for pair in rank_scores(make_scores(6, [0, 0.1, 0.2])).pairs)


def test_equal_options_form_one_clique():
    ranking = rank_scores(pd.DataFrame(0.5, range(9), [*"abc"]))
    assert (ranking.friedman_p, ranking.find_cliques()) == (1, [(0, 2)])
    assert {pair.ties for pair in ranking.pairs} == {9}


def test_cliques_join_options_without_significant_difference():
    assert rank_scores(make_scores(15, [0.2, 0.2, 0.1, 0, 0])).find_cliques() == [(0, 1), (3, 4)]


def test_negative_sign_ranks_lowest_score_first():
    pair = rank_scores(make_scores(9, [0.2, 0]), sign=-1).pairs[0]
    assert (pair.first, pair.winner, pair.wins, pair.losses) == ("b", "b", 9, 0)
