"""The values of `learner.encoding`, and the default for each type of estimator."""

from dataclasses import dataclass
from typing import Any, Literal

from sklearn.utils import get_tags

from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.learners import get_class_info


@dataclass(frozen=True)
class Encoding:
    """How numeric columns are transformed, and the `layout` of text, dates and categories."""

    numeric_transform: Literal["standard", "splines", "quantiles"]
    layout: Literal["sparse", "dense", "trees"]


ENCODINGS = {
    "sparse": Encoding("standard", "sparse"),
    "splines": Encoding("splines", "sparse"),
    "dense": Encoding("standard", "dense"),
    "quantiles": Encoding("quantiles", "dense"),
    "trees": Encoding("standard", "trees"),
}


def find_encoding(name: str) -> Encoding:
    """Look up `name` in `ENCODINGS`, or raise a `UserError`."""
    if not isinstance(name, str) or name not in ENCODINGS:
        raise UserError(f"learner.encoding is {name!r}. Use one of: {format_list(ENCODINGS)}.")
    return ENCODINGS[name]


def get_default_encoding(estimator: Any) -> str:
    """Return the registered encoding, or else "trees" if `estimator` accepts NaN, or "dense"."""
    for estimator_class in type(estimator).__mro__:
        if encoding := get_class_info(estimator_class).encoding:
            return encoding
    return "trees" if get_tags(estimator).input_tags.allow_nan else "dense"
