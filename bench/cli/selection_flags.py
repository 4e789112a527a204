"""The flags that set the metric, costs and limits, for `bench report` and `bench export`."""

import argparse
import math
from pathlib import Path

from bench.api.studies import SelectionCriteria
from bench.spec import Limits

_LIMIT_FLAGS = {
    "--max-latency-us": "most microseconds to predict one row",
    "--max-fit-s": "most CPU seconds to train, tuning included",
    "--max-model-mb": "most megabytes of model",
}


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to judge by").add_argument
    add("--metric", metavar="M", help="such as f1_macro or cost (default: that of the last run)")
    add("--costs", type=Path, metavar="FILE", help="decide by these costs; implies --metric cost")
    review_help = "review at most this fraction of rows"
    add("--max-review", type=_parse_fraction, metavar="FRACTION", help=review_help)
    for flag, help_text in _LIMIT_FLAGS.items():
        add(flag, type=_parse_limit, metavar="N", help=help_text)


def get_selection_criteria(options: argparse.Namespace) -> SelectionCriteria:
    limits = Limits(options.max_latency_us, options.max_fit_s, options.max_model_mb)
    return SelectionCriteria(options.metric, options.costs, options.max_review, limits)


def _parse_limit(text: str) -> float:
    if not _parse_float_or_nan(text) > 0:
        raise argparse.ArgumentTypeError(f"must be a number above zero, got '{text}'")
    return float(text)


def _parse_fraction(text: str) -> float:
    if not 0 <= _parse_float_or_nan(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be a number from 0 to 1, got '{text}'")
    return float(text)


def _parse_float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
