"""Format option names, scores, costs and labels for display."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bench.analysis.effect import Effect, Outcome
from bench.analysis.pairing import Option, format_option_setting
from bench.analysis.score_table import MARGIN, ScoreTable, format_setting_value
from bench.results.metrics.registry import METRICS
from bench.utils.formatting import format_count, format_list
from bench.utils.learners import DISPLAY_NAMES

TIMES, MINUS, NBSP = "\N{MULTIPLICATION SIGN}", "\N{MINUS SIGN}", "\N{NO-BREAK SPACE}"
FORMAT1_LATENCY_NOTE = (
    "†: timed by the first release, without reading a raw row. The exported model is slower, and "
    "the two measures are never compared."
)
OUTCOME_VERBS = {
    Outcome.BETTER: "beats",
    Outcome.SLIGHTLY_BETTER: "is slightly ahead of",
    Outcome.EQUIVALENT: "is practically level with",
    Outcome.INCONCLUSIVE: "is not clearly different from",
    Outcome.SLIGHTLY_WORSE: "is slightly behind",
    Outcome.WORSE: "loses to",
}

_OPTION_NAMES = {
    "strategy": {
        "ovo": "OvO",
        "ovr": "OvR",
        "ecoc": "ECOC",
        "ecoc_sparse": "sparse ECOC",
        "ecoc_complete": "complete ECOC",
        "ecoc_ternary": "ternary ECOC",
        "ecoc_hadamard": "Hadamard ECOC",
        "ecoc_bch": "BCH ECOC",
        "ecoc_tree": "tree ECOC",
        "ecoc_forest": "forest ECOC",
        "ecoc_one": "ECOC-ONE",
    },
    "learner": DISPLAY_NAMES,
    "imbalance": {
        "none": "no treatment",
        "undersample": "undersampling",
        "easy_ensemble": "EasyEnsemble",
        "oversample": "oversampling",
        "smote": "SMOTE",
        "borderline_smote": "borderline SMOTE",
        "adasyn": "ADASYN",
        "smote_tomek": "SMOTE-Tomek",
        "class_weight": "class weights",
        "threshold": "threshold moving",
    },
    "scope": {"binary": "binary scope", "global": "global scope"},
    "tune": {"none": "no tuning", "grid": "grid search"},
    "engine": {"plain": "the plain engine", "fused": "the fused engine"},
}
_AXIS_NAMES = {
    "engine_used": "engine",
    "dataset.n_classes": "number of classes",
    "dataset.imbalance_ratio": "imbalance ratio",
    "dataset.max_rows": "number of rows",
    "strategy.length": "code length",
    "tune": "tuning",
    "imbalance": "treatment",
}
_METRIC_NAMES = {
    "f1_macro": "macro F1",
    "gmean": "G-mean",
    "kappa": "Cohen's kappa",
    "mcc": "MCC",
    "auc": "AUC",
    "brier": "Brier score",
    "cost": "cost per row",
}
_PERCENT_METRICS = (
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "gmean",
    "worst_recall",
    "review_share",
)
_MODEL_AXES = ("strategy", "learner", "imbalance")


def format_option(axis: str, value: object) -> str:
    """Format an `Option` or a config value of `axis` by its display name, with its settings."""
    option = value if isinstance(value, Option) else Option(format_setting_value(value))
    display_name = _OPTION_NAMES.get(axis, {}).get(option.name, option.name)
    return str(Option(display_name, option.settings))


def format_axis(axis: str) -> str:
    """Format a config key by its display name, such as "code length" for `strategy.length`."""
    return _AXIS_NAMES.get(axis, axis.removeprefix("learner.estimator."))


def format_model(score_table: ScoreTable, cell: str) -> str:
    """Format a cell's strategy, learner and treatment, such as "OvO with RBF SVM and SMOTE"."""
    record = score_table.records[cell]
    if record.is_ensemble:
        return f"an ensemble of {format_count(len(record.members), 'model')}"
    strategy, learner, treatment = (
        format_option(axis, getattr(record.spec, axis).name) for axis in _MODEL_AXES
    )
    if strategy == "native":
        return f"native {learner} with {treatment}"
    return f"{strategy} with {learner} and {treatment}"


def format_settings(score_table: ScoreTable, row: Mapping[str, object]) -> str:
    """Format the varied settings of a row of `score_table.table` that `format_model` omits."""
    varied_keys = score_table.swept_keys + score_table.dependent_keys
    return ", ".join(
        f"{row[key]} scope" if key == "scope" else format_option_setting(key, row[key])
        for key in varied_keys
        if key not in _MODEL_AXES and pd.notna(row[key]) and not row["is_ensemble"]
    )


def describe_cell(score_table: ScoreTable, cell: str) -> str:
    """Format a cell's model, followed by its varied settings."""
    model = format_model(score_table, cell)
    settings = format_settings(score_table, score_table.table.loc[cell])
    return f"{model}, {settings}" if settings else model


def format_latency(score_table: ScoreTable, cell: str) -> str:
    """Format a cell's latency, with the dagger of `FORMAT1_LATENCY_NOTE` where that applies."""
    record = score_table.records[cell]
    return format_microseconds(record.metrics["latency_us"]) + ("†" if record.format == 1 else "")


@dataclass(frozen=True)
class ScoreFormatter:
    """Formats the scores of one metric, and differences between them.

    Metrics such as accuracy are shown in percent, and their differences in points. All values are
    rounded to about a tenth of `margin`.

    Attributes
    ----------
    metric : str
    margin : float
        The difference below which two scores count as practically equal.
    """

    metric: str
    margin: float = MARGIN

    @classmethod
    def from_table(cls, score_table: ScoreTable) -> Self:
        return cls(score_table.metric.name, score_table.margin)

    @property
    def metric_name(self) -> str:
        """The display name. A custom metric keeps the name that the user gave it."""
        if self.metric not in METRICS:
            return self.metric
        return _METRIC_NAMES.get(self.metric, self.metric.replace("_", " "))

    @property
    def factor(self) -> int:
        """The multiplier from a score to its displayed value."""
        return 100 if self.metric in _PERCENT_METRICS else 1

    @property
    def axis_label(self) -> str:
        return capitalize_first(self.metric_name) + (" (%)" if self.factor > 1 else "")

    @property
    def unit_suffix(self) -> str:
        """The suffix for a heading over differences."""
        return " (points)" if self.factor > 1 else ""

    def format_margin(self, fraction: float = 1) -> str:
        """Format `fraction * margin`, such as "1 point"."""
        text = format_number(fraction * self.factor * self.margin)
        return f"{text}{NBSP}point{'' if text == '1' else 's'}" if self.factor > 1 else text

    def format_unitless(self, score: float) -> str:
        """Format a score without its unit, such as "91.2"."""
        n_decimals = max(0, 1 - int(np.floor(np.log10(self.factor * self.margin) + 1e-9)))
        return f"{self.factor * score:z,.{n_decimals}f}".replace("-", MINUS)

    def format_score(self, score: float) -> str:
        """Format a score with its unit, such as "91.2%"."""
        return self.format_unitless(score) + ("%" if self.factor > 1 else "")

    def format_difference(self, difference: float) -> str:
        """Format a difference with its sign, such as "+1.5". One that rounds to 0 has no sign."""
        text = self.format_unitless(difference)
        return f"+{text}" if difference > 0 and text != self.format_unitless(0) else text

    def format_points(self, difference: float) -> str:
        """Format a difference with its sign and unit, such as "+1.5 points"."""
        return self.format_difference(difference) + (f"{NBSP}points" if self.factor > 1 else "")

    def format_interval(self, low: float, high: float) -> str:
        """Format the interval of a score, such as "89.0 to 93.4%", or "none" if it is NaN."""
        if not np.isfinite(low):
            return "none"
        return f"{self.format_unitless(low)} to {self.format_score(high)}"

    def format_effect_interval(self, effect: Effect) -> str:
        """Format the interval of a difference, such as "+0.4 to +2.6", or "none" if it is NaN."""
        if not np.isfinite(effect.low):
            return "none"
        return f"{self.format_difference(effect.low)} to {self.format_difference(effect.high)}"

    def format_effect(self, effect: Effect, with_unit: bool = True) -> str:
        """Format a difference and any interval, such as "+1.5 points (+0.4 to +2.6)"."""
        text = (self.format_points if with_unit else self.format_difference)(effect.difference)
        if not np.isfinite(effect.low):
            return text
        return f"{text} ({self.format_effect_interval(effect)})"


def format_seconds(seconds: float) -> str:
    return _format_quantity(seconds, {"s": 1, "ms": 1e-3, "\N{MICRO SIGN}s": 1e-6})


def format_microseconds(microseconds: float) -> str:
    return format_seconds(microseconds / 1e6)


def format_bytes(n_bytes: float) -> str:
    return _format_quantity(n_bytes, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def format_ratio(ratio: float) -> str:
    return format_number(ratio) + TIMES


def format_number(value: float) -> str:
    """Round to an integer from 10 upwards, and to two significant digits below."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def format_p_value(p_value: float) -> str:
    if p_value < 0.001:
        return "<0.001"
    return f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def join_with_and(items: Iterable[object], max_items: int = 6) -> str:
    """Join as in "a, b and c". Items beyond `max_items` are only counted."""
    return format_list(items, max_items, " and ")


def capitalize_first(text: str) -> str:
    """Capitalize the first letter, unless `text` starts with "k-NN" or with an identifier."""
    return text if re.match(r"k-NN|\w+[._]\w", text) else text[:1].upper() + text[1:]


def truncate_label(text: str, max_length: int = 40) -> str:
    """Shorten `text` to one line. The middle is cut, as the end often distinguishes names."""
    line = "".join(character if character.isprintable() else " " for character in text)
    if len(line) <= max_length:
        return line
    tail_length = max_length // 3
    return f"{line[: max_length - tail_length - 1]}…{line[-tail_length:]}"


def truncate_labels(names: Sequence[str], max_length: int = 40) -> list[str]:
    """Shorten `names`, and keep them distinct.

    Names whose labels would be equal show the part in which they first differ. Labels that are
    still equal get their position as a suffix, which can exceed `max_length`.
    """
    labels = [truncate_label(name, max_length) for name in names]
    for duplicate in [label for label, count in Counter(labels).items() if count > 1]:
        indices = [i for i, label in enumerate(labels) if label == duplicate]
        aligned_characters = zip(*(names[i] for i in indices), strict=False)
        first_difference = next(
            (j for j, characters in enumerate(aligned_characters) if len({*characters}) > 1), 0
        )
        start = max(first_difference - max_length // 5, 0)
        for i in indices if start else ():
            head, middle = names[i][: max_length // 4], names[i][start : start + max_length // 2]
            labels[i] = truncate_label(f"{head}…{middle}…", max_length)
    return [
        f"{label} ({number})" if labels.count(label) > 1 else label
        for number, label in enumerate(labels, 1)
    ]


def slugify(text: str) -> str:
    """Convert `text` for use in a file name or an HTML id."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text)


# For each cost column of a score table: its label, and the function that formats its values.
COST_FORMATS = {
    "train_s": ("Training time", format_seconds),
    "predict_us_per_row": ("Prediction time per row", format_microseconds),
    "latency_us": ("Latency", format_microseconds),
    "model_bytes": ("Model size", format_bytes),
}


def _format_quantity(value: float, unit_sizes: dict[str, float]) -> str:
    """Format `value` in the largest unit that it reaches. `unit_sizes` is in descending order."""
    smallest_unit = [*unit_sizes][-1]
    unit = next(
        (name for name, size in unit_sizes.items() if value >= 0.9995 * size), smallest_unit
    )
    return f"{format_number(value / unit_sizes[unit])}{NBSP}{unit}"
