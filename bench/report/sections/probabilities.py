"""The sections on the recommended model's calibration, and on passing rows to human review."""

import numpy as np
import pandas as pd

from bench.analysis.score_table import MARGIN
from bench.models.decision import compute_reliability_table, compute_review_curve
from bench.report.charts.series import Panel, Series, plot_series
from bench.report.document import Block, Column, Finding, Section, Table
from bench.report.formatting import ScoreFormatter, format_number, format_percent
from bench.results.record import Record
from bench.utils.formatting import format_count

# In the CSV files, these name the mean predicted probability and the observed frequency.
_PREDICTED, _OBSERVED = "promised", "happened"


def build_calibration_section(record: Record, name_suffix: str) -> Section | None:
    """Build reliability diagrams by confidence and by class, or None without probabilities."""
    if (reliability := compute_reliability_table(record)) is None:
        return None
    bins = pd.DataFrame(
        {
            "rows": reliability.bin_counts,
            _PREDICTED: reliability.bin_confidence,
            _OBSERVED: reliability.bin_accuracy,
        }
    )
    classes = pd.DataFrame(
        {
            "name": record.data.classes,
            _PREDICTED: reliability.mean_probability,
            _OBSERVED: reliability.class_frequency,
            "verdict": np.where(reliability.is_miscalibrated, "badly calibrated", ""),
        }
    )
    positive = classes[(classes[_PREDICTED] > 0) & (classes[_OBSERVED] > 0)]  # for the log axes
    is_calibrated = positive["verdict"] == ""
    calibrated, miscalibrated = positive[is_calibrated], positive[~is_calibrated]
    bin_titles = bins["rows"].map(lambda count: format_count(count, "row"))
    bin_series = [_make_diagonal(bins), _make_series("", "line_with_markers", bins, bin_titles)]
    class_series = [
        _make_diagonal(positive),
        _make_series("a class", "scatter", calibrated, calibrated["name"]),
        _make_series("badly calibrated", "warning", miscalibrated, miscalibrated["name"]),
    ]
    panels = [
        Panel("Probability of the likeliest class (%)", "Right (%)", bin_series),
        Panel(
            "Mean probability of a class (%)",
            "Its share of rows (%)",
            class_series,
            is_logarithmic=True,
        ),
    ]
    caption = "Reliability of the choice, on rows that its calibration did not see."
    metrics = record.metrics
    finding = Finding(
        f"Its confidence is off by {100 * metrics['calibration_error']:.1f} points on average.",
        f"The Brier score is {metrics['brier']:.3f} and the log loss {metrics['log_loss']:.3f}.",
    )
    rate_columns = [
        Column(_PREDICTED, "Mean probability", format_percent),
        Column(_OBSERVED, "Seen", format_percent),
    ]
    bin_columns = [Column("rows", "Rows", format_number), *rate_columns]
    class_columns = [Column("name", "Class"), *rate_columns, Column("verdict", "Verdict")]
    name = f"reliability{name_suffix}"
    blocks: list[Block] = [
        plot_series(name, caption, panels),
        Table(name, "By the highest probability.", bins, bin_columns, max_pdf_rows=0),
        Table(f"calibration{name_suffix}", "By class.", classes, class_columns, max_pdf_rows=0),
    ]
    return Section("Probabilities", [finding], blocks)


def build_review_section(record: Record, name_suffix: str) -> Section | None:
    """Build the curves of cost and error by fraction reviewed, or None without a `cost` score."""
    if "cost" not in record.metrics or (curve := compute_review_curve(record)) is None:
        return None
    fractions, mean_costs, error_rates = curve.review_fraction, curve.mean_cost, curve.error_rate
    format_cost = ScoreFormatter("cost", MARGIN * (mean_costs[0] or 1)).format_score
    policy_fraction = record.metrics["review_share"]
    tooltips = [
        f"{fraction:.0%} passed\ncost {format_cost(cost)} a row, "
        f"{format_percent(error_rate)} of the rest wrong"
        for fraction, cost, error_rate in zip(fractions, mean_costs, error_rates, strict=True)
    ]
    policy_cost = float(np.interp(policy_fraction, fractions, mean_costs))
    policy_error_rate = float(np.interp(policy_fraction, fractions, error_rates))
    panels = [
        Panel(
            "Rows passed to a person (%)",
            y_label,
            [
                Series("", "line", 100 * fractions, y, tooltips),
                Series("the policy", "star", [100 * policy_fraction], [policy_y]),
            ],
        )
        for y_label, y, policy_y in (
            ("Cost per row", mean_costs, policy_cost),
            ("Errors among the rest (%)", 100 * error_rates, 100 * policy_error_rate),
        )
    ]
    without_review = (
        f"a row costs {format_cost(mean_costs[0])}, and {format_percent(error_rates[0])} are wrong."
    )
    if policy_fraction:
        finding = Finding(
            f"The policy passes {format_percent(policy_fraction)} of rows to a person.",
            f"A row then costs {format_cost(record.metrics['cost'])}, and "
            f"{format_percent(policy_error_rate)} of those that the model keeps are wrong. "
            f"With no review {without_review}",
        )
    else:
        detail = f"So {without_review} Try --max-review 0.1."
        finding = Finding("No row is passed to a person.", detail)
    caption = "Cost and error of the choice as more rows are passed, those that gain most first."
    costs = record.spec.decision.costs
    if costs is None:
        caption += " An error costs 1."
    if costs is None or not costs.review:
        caption += " A review counts as free."
    frame = pd.DataFrame({"share": fractions, "cost": mean_costs, "error": error_rates})
    columns = [
        Column("share", "Passed", format_percent),
        Column("cost", "Cost per row", format_cost),
        Column("error", "Errors among the rest", format_percent),
    ]
    name = f"review{name_suffix}"
    table = Table(name, "The points of these curves.", frame, columns, max_pdf_rows=0)
    return Section("Costs and review", [finding], [plot_series(name, caption, panels), table])


def _make_series(label: str, style_name: str, rates: pd.DataFrame, titles: pd.Series) -> Series:
    """Make a series of observed frequency against predicted probability, in percent."""
    x, y = rates[_PREDICTED], rates[_OBSERVED]
    tooltips = [
        f"{title}\n{format_percent(predicted)} promised, {format_percent(observed)} seen"
        for title, predicted, observed in zip(titles, x, y, strict=True)
    ]
    return Series(label, style_name, 100 * x, 100 * y, tooltips)


def _make_diagonal(rates: pd.DataFrame) -> Series:
    """Make the line of perfect calibration, over the range of `rates`."""
    limits = 100 * np.quantile(rates[[_PREDICTED, _OBSERVED]], [0, 1])
    return Series("as promised", "reference_line", limits, limits)
