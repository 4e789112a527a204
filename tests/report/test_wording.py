"""Headlines claim only what their intervals support, and truncated labels stay distinct."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bench.analysis.comparison import OptionSummary
from bench.analysis.effect import Effect
from bench.analysis.pairing import Option
from bench.report.formatting import MINUS, ScoreFormatter, truncate_labels
from bench.report.sections.axis import format_headline

interval_widths = st.floats(0, 0.03) | st.just(float("nan"))


@st.composite
def draw_effect(draw):
    difference, below = draw(st.floats(-0.03, 0.03)), draw(interval_widths)
    above = below * draw(st.floats(0.5, 2))
    return Effect(
        difference, difference - below, difference + above, draw(st.sampled_from([1, -1])), 0.01
    )


def get_displayed_values(effect):
    """Get the gain and its interval in points, rounded as the report shows them."""
    texts = map(
        ScoreFormatter("accuracy").format_difference, (effect.difference, effect.low, effect.high)
    )
    gain, *bounds = (effect.sign * float(text.replace(MINUS, "-")) for text in texts)
    return gain, min(bounds), max(bounds)


def is_claim_supported(claim, gain, min_gain, max_gain):
    allowed = {
        "beats": min_gain > 0 and gain >= 1,
        "slightly ahead": min_gain > 0 and 0 < gain <= 1,
        "practically level": min_gain >= -1 and max_gain <= 1,
        "not clearly different": not (min_gain > 0.1 or max_gain < -0.1),
        "slightly behind": max_gain < 0 and -1 <= gain < 0,
        "loses to": max_gain < 0 and gain <= -1,
    }
    (is_supported,) = [is_allowed for phrase, is_allowed in allowed.items() if phrase in claim]
    return is_supported


@settings(max_examples=300)
@given(st.lists(draw_effect(), min_size=1, max_size=3))
def test_headline_claims_only_what_each_interval_supports(effects):
    effects_by_option = {Option(f"X{i}"): effect for i, effect in enumerate(effects)}
    claims = format_headline("strategy", OptionSummary(Option("mine"), effects_by_option)).split(
        ";"
    )
    for option, effect in effects_by_option.items():
        (claim,) = [claim for claim in claims if option.name in claim]
        assert is_claim_supported(claim, *get_displayed_values(effect)), claim


@given(st.lists(draw_effect(), min_size=4, max_size=6), st.booleans())
def test_headline_beats_every_other_requires_beating_each(effects, has_unpaired):
    effects_by_option = {
        Option(f"X{i}"): effect.shift(0.04 * effect.sign) for i, effect in enumerate(effects)
    }
    summary = OptionSummary(
        Option("mine"), effects_by_option, unpaired=(Option("rare"),) if has_unpaired else ()
    )
    if "every other" in format_headline("strategy", summary):
        assert not has_unpaired
        assert all(
            is_claim_supported("beats", *get_displayed_values(effect))
            for effect in effects_by_option.values()
        )


def test_headline_reports_conflict_of_mean_score_and_rank():
    effects_by_option = {Option("ovr"): Effect(0.02, 0.01, 0.03, 1, 0.01)}
    headline = format_headline(
        "strategy", OptionSummary(Option("custom"), effects_by_option, best_ranked=Option("ovr"))
    )
    assert headline == "Custom has the best mean score, but OvR the best mean rank."


@given(st.sets(st.text("ab \n", max_size=3), min_size=2), st.integers(0, 60), st.integers(0, 60))
def test_truncate_labels_keeps_names_distinct(middles, prefix_length, suffix_length):
    names = [f"{'x' * prefix_length}{middle}{'y' * suffix_length}" for middle in middles]
    labels = truncate_labels(names, 30)
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= 35
